"""Finds the functions and methods to check, and what each of their arguments might be."""

from __future__ import annotations

import dis
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations
from types import CodeType
from typing import Any

import numpy as np

from proofs.checker import names
from proofs.checker.source import Submission
from proofs.checker.truth import Truth

Roles = Mapping[str, str | float]  # for each argument, what it stands for, or a fixed value
_MAX_GUESSED = 5


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    target: Any  # the function; or the class or factory that makes it
    roles: Roles
    method: str | None = None
    setup: Roles | None = None  # the arguments of the class or factory
    attributes: Roles = field(default_factory=dict)  # set on an instance, or as globals
    optional: frozenset[str] = frozenset()
    required: frozenset[str] = frozenset()
    is_guessed: bool = False
    is_chosen: bool = False

    @cached_property
    def inputs(self) -> dict[str, str]:
        """For each role that it takes, the name that it uses."""
        everything = {**(self.setup or {}), **self.attributes, **self.roles}
        found = {role: name for name, role in everything.items() if isinstance(role, str)}
        return found | ({"X": "X", "y": "y"} if {"batch", "pairs"} & found.keys() else {})

    @cached_property
    def claims(self) -> list[str]:
        owner, _, own = self.name.rpartition(".")
        return names.parts_of(owner if own == "__call__" else own)

    @property
    def is_pointwise(self) -> bool:
        return "X" not in self.inputs

    @property
    def is_booster(self) -> bool:
        """Boosting libraries hand over raw scores, and want two derivatives for each sample."""
        return self.is_pointwise and "dataset" in self.inputs

    @property
    def is_complete(self) -> bool:
        inputs = self.inputs.keys()
        has_scores = {"w", "X"} <= inputs or bool(inputs & {"scores", "outputs"})
        needs_labels = self.claims[:1] not in (["prediction"], ["hessian"])
        has_scores |= self.claims[:1] == ["hessian"] and "X" in inputs  # least squares needs no w
        has_labels = bool(inputs & {"y", "dataset"})
        return (
            self.required <= self.roles.keys() and has_scores and (has_labels or not needs_labels)
        )

    @property
    def arity(self) -> int:
        return len(self.required)

    def takes_penalty(self, name: str, facts: Mapping[str, str]) -> bool:
        role = "l2" if name == "penalty" else "l1"
        return role in self.inputs or any(key.startswith(name) for key in facts)

    @property
    def speaks_of_likelihood(self) -> bool:
        return any(map(names.speaks_of_likelihood, (self.name, self.doc)))

    @property
    def stated_sign(self) -> str | None:
        return names.stated_sign(self.name, self.doc)

    @property
    def is_link(self) -> bool:
        return names.is_link(self.name.rpartition(".")[2])

    @property
    def definition(self) -> Any:
        return getattr(self.target, self.method) if self.method else self.target

    @property
    def doc(self) -> str:
        return inspect.getdoc(self.definition) or ""

    @cached_property
    def calls(self) -> set[str]:
        return {name for code in _code(self.definition) for name in code.co_names}

    def __call__(self, values: Mapping[str, Any]) -> Any:
        function = self.target
        if self.setup is not None:
            function = apply(function, self.setup, values)
            if isinstance(function, tuple):  # such as a loss and its gradient, made together
                return tuple(apply(each, self.roles, values) for each in function)
        if self.method:
            for name, role in self.attributes.items():
                setattr(function, name, values.get(role, role))  # type: ignore[arg-type]
            # A layer's backward pass reads what its forward pass kept.
            if "gradient" in self.claims and callable(
                forward := getattr(function, "forward", None)
            ):
                earlier = {name: names.role_of(name) for name in arguments(forward)}
                apply(forward, {n: r for n, r in earlier.items() if r and r in values}, values)
            function = getattr(function, self.method)
        elif self.attributes:
            space = inspect.unwrap(function).__globals__
            space |= {name: values[str(role)] for name, role in self.attributes.items()}
        return apply(function, self.roles, values)


def apply(function: Callable[..., Any], roles: Roles, values: Mapping[str, Any]) -> Any:
    """By position where possible, since `jax.grad` takes no keyword for its variable."""
    given = {name: values[role] if isinstance(role, str) else role for name, role in roles.items()}
    ordered = []
    for name, argument in arguments(function).items():
        if name not in given or argument.kind == argument.KEYWORD_ONLY:
            break
        ordered.append(given.pop(name))
    return function(*ordered, **given)


def arguments(function: Any) -> dict[str, inspect.Parameter]:
    try:
        found = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}
    return {n: a for n, a in found.items() if a.kind not in (a.VAR_POSITIONAL, a.VAR_KEYWORD)}


def _code(function: Any) -> Iterator[CodeType]:
    function = function if isinstance(function, CodeType) else inspect.unwrap(function)
    if isinstance(code := getattr(function, "__code__", function), CodeType):
        yield code
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                yield from _code(inner)


def _methods(owner: type) -> list[str]:
    bases = [base for base in owner.__mro__ if base.__module__ == owner.__module__]
    found = dict.fromkeys(name for base in bases for name in vars(base))
    return [name for name in found if inspect.isroutine(getattr(owner, name, None))]


class Finder:
    def __init__(self, submission: Submission, truth: Truth, given: Roles) -> None:
        self.submission, self.truth, self.given = submission, truth, given

    def candidates(self) -> Iterator[list[Function]]:
        """For each function, the ways to fill its arguments: one if their names settle it."""
        seen: list[Any] = []
        for name, target in self.submission.objects.items():
            if not callable(target) or any(target is other for other in seen):
                continue
            seen += [] if "." in name else [target]
            if inspect.isclass(target):
                owner, _, only = name.partition(".")
                for method in [only] if only else _methods(target):
                    if only or self._is_worth_trying(method):
                        yield self._of_method(f"{owner}.{method}", target, method, bool(only))
            elif made := self._of_factory(name, target):
                yield made
            elif self.submission.is_chosen or not names.has_another_job(name):
                base = Function(name, target, {}, is_chosen=self.submission.is_chosen)
                base = replace(base, attributes=self._global_data(base))
                yield self._bindings(base, arguments(target))

    def _global_data(self, function: Function) -> Roles:
        """For a function of the weights alone, as in a notebook, the globals that hold its data."""
        taken = {self.role(name) for name in arguments(function.target)}
        if "w" not in taken or taken & {"X", "y", "dataset"}:
            return {}
        space = getattr(inspect.unwrap(function.target), "__globals__", {})
        used = function.calls | {
            name
            for callee in function.calls
            for code in _code(space.get(callee))
            for name in code.co_names
        }
        roles = {name: self.role(name) for name in sorted(used - {"T", "size"})}
        return {n: r for n, r in roles.items() if r in ("X", "y", "n") and space}

    def _is_worth_trying(self, method: str) -> bool:
        is_special = method.startswith("__") and method != "__call__"
        return not is_special and not names.has_another_job(method)

    def role(self, name: str) -> str | float | None:
        if name in self.given:
            return self.given[name]
        plain = name.strip("_").lower()
        known = {parameter.strip("_").lower(): parameter for parameter in self.truth.parameters}
        return f"={known[plain]}" if plain in known else names.role_of(name)

    def setup(self, maker: Any, skip: int = 0) -> dict[str, str | float]:
        """Arguments for a constructor. Its settings for training keep their defaults."""
        wanted = dict(list(arguments(maker).items())[skip:])
        # `alpha` is a penalty only beside a learning rate, and with no other penalty.
        others = [name for name in wanted if name != "alpha"]
        is_rate = not any(name in ("lr", "eta") or "rate" in name for name in others)
        found: dict[str, str | float] = {}
        for name, role in self._named(wanted, is_linear=True).items():
            is_count = role == "n" and wanted[name].default is not wanted[name].empty
            if not is_count and not (name == "alpha" and is_rate and role == "l2"):
                found[name] = "d" if role == "n" else role
        for name, argument in wanted.items():
            if name not in found and argument.default is argument.empty:
                found[name] = 200 if names.is_iterations(name) else 0.1
        return {n: r for n, r in found.items() if r not in ("scores", "outputs", "dataset")}

    def _named(self, wanted: Mapping[str, inspect.Parameter], is_linear: bool) -> dict[str, Any]:
        roles: dict[str, Any] = {}
        # Of two names for a penalty, `alpha` is the one that may be something else.
        for name in sorted(wanted, key=lambda n: n in ("alpha", "weights", "weight")):
            role, default = self.role(name), wanted[name].default
            if name in self.given:
                roles[name] = role
            elif isinstance(default, bool | str):
                continue
            elif role == "w" and "w" in roles.values():
                roles[name] = "weights"
            elif role and role not in roles.values():
                roles[name] = role
        if len(self.truth.parameters) == 1:
            own = f"={next(iter(self.truth.parameters))}"
            spare = [
                name
                for name, argument in wanted.items()
                if names.PARAMETER.fullmatch(name.lower()) and name not in self.given
                if roles.get(name) not in ("outputs", "l2", "C")
                or (isinstance(argument.default, float) and not (is_linear and name == "C"))
                or (name == "alpha" and not is_linear)
            ]
            if spare and own not in roles.values():
                roles[spare[0]] = own
        return roles

    def _of_method(self, name: str, owner: type, method: str, chosen: bool) -> list[Function]:
        wanted = arguments(getattr(owner, method))
        if inspect.isfunction(inspect.getattr_static(owner, method)):
            wanted = dict(list(wanted.items())[1:])
        setup = self.setup(owner)
        stored = {
            step.argval
            for other in _methods(owner)
            for code in _code(getattr(owner, other))
            for step in dis.get_instructions(code)
            if step.opname == "STORE_ATTR"
        } | set(getattr(owner, "__annotations__", ()))
        read = self._reached(owner, method)
        settings = arguments(owner)
        attributes = {
            attribute: role
            for attribute in sorted(stored & read)
            if (role := self.role(attribute)) in ("w", "b", "X", "y", "n", "d", "classes")
            if attribute not in settings or attribute in setup
        }
        base = Function(name, owner, {}, method, setup, attributes, is_chosen=chosen)
        # A penalty that the constructor takes belongs only to the methods that could use it.
        if not {"w"} & {*attributes.values(), *map(self.role, wanted)}:
            base = replace(
                base, setup={n: 0.0 if r in ("l2", "l1") else r for n, r in setup.items()}
            )
        return self._bindings(base, wanted)

    def _reached(self, owner: type, method: str) -> set[str]:
        """The names that a method uses, itself or through the others."""
        methods, reached, size = _methods(owner), {method}, 0
        if "backward" in method:
            reached.add("forward")
        while size < len(reached):
            size = len(reached)
            for name in reached & set(methods):
                reached |= {n for code in _code(getattr(owner, name)) for n in code.co_names}
        return reached

    def _of_factory(self, name: str, maker: Any) -> list[Function]:
        """Such as `focal_objective(gamma)`, which returns the function to check."""
        is_nested = len(list(_code(maker))) > 1
        roles = {self.role(argument) for argument in arguments(maker)}
        if not is_nested or roles & {"w", "scores", "outputs"} or names.has_another_job(name):
            return []
        setup = self.setup(maker)
        values: dict[str, Any] = {"X": np.ones((2, 2)), "y": np.ones(2), "d": 2, "classes": 2}
        values |= {f"={key}": value for key, value in self.truth.parameters.items()}
        try:
            made = apply(maker, setup, dict.fromkeys(names.ROLES, 1.0) | values)
        except (Exception, SystemExit):
            return []
        base = Function(name, maker, {}, setup=setup, is_chosen=self.submission.is_chosen)
        made = made if isinstance(made, tuple) and made else (made,)
        return self._bindings(base, arguments(made[0])) if all(map(callable, made)) else []

    def _bindings(self, base: Function, wanted: Mapping[str, inspect.Parameter]) -> list[Function]:
        required = [name for name, a in wanted.items() if a.default is a.empty]
        base = replace(
            base, optional=frozenset(wanted.keys() - required), required=frozenset(required)
        )
        if base.is_link:
            return [self._link(base, required[0])] if len(required) == 1 else []
        present = {*base.inputs, *map(self.role, wanted)}
        is_linear = {"w", "X"} <= present or {"w", "dataset"} <= present
        roles = self._named(wanted, is_linear)
        if not is_linear and "X" not in present:
            roles = {n: "weights" if r == "w" else r for n, r in roles.items() if r != "l2"}
            if self.truth.is_binary:
                roles = {n: "balance" for n in wanted if names.is_balance(n)} | roles
                if base.setup is not None:
                    weighs = {n: "balance" for n in arguments(base.target) if names.is_balance(n)}
                    base = replace(base, setup={**base.setup, **weighs})
        elif is_linear:
            roles = {n: r for n, r in roles.items() if n in required or r not in ("outputs", "n")}
            if "X" not in present and "y" in present:
                roles = {n: "X" if r == "dataset" else r for n, r in roles.items()}
            elif "X" not in present:
                roles = {n: "batch" if r == "dataset" else r for n, r in roles.items()}
        roles = {n: r for n, r in roles.items() if r != "threshold" or n in required}
        roles |= {
            n: True
            for n, a in wanted.items()
            if a.default is False and names.asks_for_derivatives(n)
        }
        named = replace(base, roles=roles)
        if named.is_complete:
            paired = {n: "pairs" if r == "batch" else r for n, r in roles.items()}
            return [named] + [replace(base, roles=paired)] * (paired != roles)
        guesses = list(self._guesses(base, roles, required))
        kept = {n: r for n, r in roles.items() if n in self.given or str(r).startswith("=")}
        guesses += self._guesses(base, kept, required)
        distinct = {tuple(sorted(guess.roles.items())): guess for guess in guesses}
        return list(distinct.values()) or [replace(named, is_guessed=True)]

    def _link(self, base: Function, argument: str) -> Function:
        setup = base.setup and {n: 1 if isinstance(r, str) else r for n, r in base.setup.items()}
        return replace(base, roles={argument: "scores"}, attributes={}, setup=setup)

    def _guesses(self, base: Function, known: Roles, required: list[str]) -> Iterator[Function]:
        unknown = [name for name in required if name not in known]
        taken = {*known.values(), *base.attributes.values()}
        parameters = [f"={name}" for name in self.truth.parameters]
        for pool in (("w", "X", "y", "b", "l2"), ("outputs", "y", "dataset")):
            free = [role for role in (*pool, *parameters) if role not in taken]
            for choice in permutations(free, len(unknown)) if len(unknown) <= _MAX_GUESSED else ():
                roles = {**known, **dict(zip(unknown, choice, strict=True))}
                if (guess := replace(base, roles=roles, is_guessed=True)).is_complete:
                    yield guess
