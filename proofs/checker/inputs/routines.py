"""A submission's functions and methods, and what their syntax shows."""

from __future__ import annotations

import ast
import dis
import inspect
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

from proofs.checker.discover.model_names import claims_a_derivative, claims_a_value
from proofs.checker.load.assignments import assignments, moves, scatter, stored_names, variables_in
from proofs.checker.load.submission import Submission, is_installed

Definition = ast.FunctionDef | ast.Lambda
_ARITHMETIC = (ast.BinOp, ast.AugAssign, ast.UnaryOp, ast.Compare)
_DRAW_WEIGHTS = {"zeros", "ones", "random", "randn", "rand", "normal", "uniform"}


@dataclass(frozen=True, eq=False)
class Routine:
    """A function; a method, with the routine that makes its object; or such a maker."""

    name: str
    target: Any  # for a method, as its class holds it
    submission: Submission
    maker: Routine | None = None
    is_maker: bool = False

    @property
    def own_name(self) -> str:
        return self.name.rpartition(".")[2]

    @cached_property
    def function(self) -> Any:
        """The Python function inside any decorators. For a class, its constructor."""
        return plain_function(self.target.__init__ if self.is_class else self.target)

    @property
    def is_class(self) -> bool:
        return inspect.isclass(self.target)

    @cached_property
    def set_up(self) -> Routine | None:
        """The method that a class's users must call to make its weights, as Keras has `build`."""
        methods = [*methods_of(self)] if self.is_class and self.is_maker else []
        passes = [
            m for m in methods if claims_a_value(m.own_name) or claims_a_derivative(m.own_name)
        ]
        given = {
            name
            for function in self._reached
            if passes
            for targets, value in assignments(definition(function, self.submission))
            if not _is_placeholder(value)
            for name in stored_names(targets[0])
        }
        read = {name for m in passes for node in m.nodes for name in _read_attribute(node)}
        lacking = read - given - {name for method in passes for name in method.stored}
        makers = [
            method
            for method in methods
            if method.words & _DRAW_WEIGHTS and lacking & _made_by(method)
            if not (any(moves(method.node)) or any(map(method.calls, passes)))
        ]
        public = [m for m in makers if not any(other.calls(m) for other in methods)]
        chosen = public or [method for method in makers if not method.parameters]
        return chosen[0] if len(chosen) == 1 else None

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        return self.own_parameters | (self.set_up.parameters if self.set_up else {})

    @cached_property
    def own_parameters(self) -> dict[str, inspect.Parameter]:
        if self.is_class and not (self.function and is_own(self.function)):
            if not hasattr(self.target, "__dataclass_fields__"):
                return {}
        try:
            found = list(inspect.signature(self.target).parameters.values())
        except (TypeError, ValueError):
            return {}
        if self.maker and self.maker.is_class and not self.is_unbound:
            found = found[isinstance(self._as_stored, FunctionType) :]
        spread = [own for p in found for own in self._spread(p) if own.kind != own.VAR_KEYWORD]
        return {p.name: p for p in spread}

    def _spread(self, parameter: inspect.Parameter) -> list[inspect.Parameter]:
        """For `*args`, the names that it is unpacked into, as SciPy's objectives do."""
        if parameter.kind != parameter.VAR_POSITIONAL:
            return [parameter]
        own = (t[0] for t, v in assignments(self.node) if getattr(v, "id", 0) == parameter.name)
        items = next((target.elts for target in own if isinstance(target, ast.Tuple)), [])
        kind = parameter.POSITIONAL_ONLY
        return [inspect.Parameter(n.id, kind) for n in items if isinstance(n, ast.Name)]

    @cached_property
    def is_unbound(self) -> bool:
        """Whether it is a plain function that a class merely holds, and is called through that."""
        if not (self.maker and self.maker.is_class and isinstance(self.target, FunctionType)):
            return False
        return (
            "." not in self.target.__qualname__ and "self" not in self.target.__code__.co_varnames
        )

    @property
    def _as_stored(self) -> Any:
        assert self.maker
        stored = inspect.getattr_static(self.maker.target, self.own_name)
        is_bound = not isinstance(stored, staticmethod | classmethod)
        return self.function if is_bound else stored

    @property
    def required(self) -> list[str]:
        return [name for name, p in self.parameters.items() if p.default is p.empty]

    @cached_property
    def node(self) -> Definition:
        return definition(self.function, self.submission)

    @cached_property
    def doc(self) -> str:
        docs = (self.target.__doc__, getattr(self.function, "__doc__", None))
        return "\n".join(dict.fromkeys(doc for doc in docs if isinstance(doc, str)))

    @cached_property
    def reached(self) -> list[FunctionType]:
        """Its function, and those of the author's that it may call, the nearest first."""
        return self._reached + (self.set_up.reached if self.set_up else [])

    @cached_property
    def _reached(self) -> list[FunctionType]:
        owner = self.maker.target if self.maker else self.target if self.is_class else None
        found = [self.function] if self.function else []
        if self.maker and not self.maker.is_class:  # its neighbours inside the same function
            inner = self.submission.factories[self.maker.name][1]
            owner = SimpleNamespace(**{function.__name__: function for function in inner})
        for function in found:
            bare = _globals_in(function.__code__)  # np.tanh is not the author's tanh
            for name in sorted(names_in(function.__code__)):
                shared = function.__globals__.get(name) if name in bare else None
                for value in (shared, getattr(owner, name, None)):
                    members = vars(value).values() if inspect.isclass(value) else [value]
                    for callee in map(plain_function, members):
                        if callee and callee not in found and is_own(callee):
                            found.append(callee)
        return found

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """All the syntax that it may run."""
        return [n for f in self.reached for n in ast.walk(definition(f, self.submission))]

    @cached_property
    def words(self) -> set[str]:
        """The globals and attributes that it may use."""
        return {name for function in self.reached for name in names_in(function.__code__)}

    def calls(self, other: Routine) -> bool:
        return other.function in self.reached[1:]

    @cached_property
    def library(self) -> str:
        """Whose arrays it takes: "torch", "jax" or "numpy"."""
        used = [f.__globals__.get(n) for f in self.reached for n in names_in(f.__code__)]
        used += [type(self.target), *getattr((self.maker or self).target, "__mro__", ())]
        homes = (v.__name__ if inspect.ismodule(v) else getattr(v, "__module__", "") for v in used)
        packages = {str(home).partition(".")[0] for home in homes}
        if (
            "torch" in self.submission.imports
            and "torch" in sys.modules
            and not packages & {"numpy", "jax", "jaxlib"}
        ):
            return "torch"
        return next((name for name in ("torch", "jax") if name in packages), "numpy")

    @cached_property
    def is_stub(self) -> bool:
        """Whether it has no body yet, returns a placeholder, or says that it is not implemented."""
        body = self.node.body if isinstance(self.node, ast.FunctionDef) else []
        last = next((s for s in body if isinstance(s, ast.Raise | ast.Return)), None)
        if last and re.search("(?i)not.?implemented", ast.unparse(last)):
            return True
        results = [s.value for s in body if isinstance(s, ast.Return) and s.value]
        for first in (getattr(result, "elts", None) or [result] for result in results):
            name = getattr(first[0], "id", None)
            given = [
                v for targets, v in assignments(self.node) if name in stored_names(targets[-1])
            ]
            if name not in self.parameters and all(map(_is_placeholder, given or first[:1])):
                return bool(name) or getattr(first[0], "value", None) is Ellipsis or not body[2:]
        return bool(body) and all(
            isinstance(s, ast.Pass | ast.Raise) or _is_placeholder(s) for s in body
        )

    @cached_property
    def computes(self) -> bool:
        """Whether it does any arithmetic, and hands the result over in some way."""
        own = list(ast.walk(self.node))
        gives = isinstance(self.node, ast.Lambda) or any(
            (isinstance(n, ast.Return) and n.value)
            or isinstance(n, ast.AugAssign)
            or scatter(n)
            or (isinstance(n, ast.Attribute) and n.attr == self.own_name)  # it asks its parts
            or (isinstance(n, ast.Attribute | ast.Subscript) and isinstance(n.ctx, ast.Store))
            or (isinstance(n, ast.Expr) and ast.unparse(n).startswith("self."))
            for n in own
        )
        return gives and not self.is_stub

    @cached_property
    def has_arithmetic(self) -> bool:
        return any(isinstance(n, _ARITHMETIC) for n in self.nodes)

    @cached_property
    def called_parameters(self) -> dict[str, list[str]]:
        """Those that are functions, each with the arguments that it is given."""
        calls = {
            n.func.id: [*map(ast.unparse, n.args), *(str(k.arg) for k in n.keywords)]
            for n in self.nodes
            if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)
        }
        return {
            p: calls[name] for p in self.parameters for name in self.aliases(p) if name in calls
        }

    def aliases(self, name: str) -> set[str]:
        """What a variable is called in the functions that it is handed to."""
        found = [name]
        for own in found:
            found += [alias for alias in self._handed.get(own, ()) if alias not in found]
        return set(found)

    @cached_property
    def _handed(self) -> dict[str, list[str]]:
        callees = {
            f.__name__: [v for v in f.__code__.co_varnames[: f.__code__.co_argcount] if v != "self"]
            for f in self.reached
        }
        handed: dict[str, list[str]] = {}
        for call in (node for node in self.nodes if isinstance(node, ast.Call)):
            names = callees.get(
                getattr(call.func, "id", None) or getattr(call.func, "attr", ""), ()
            )
            keywords = ((k.arg, k.value) for k in call.keywords if k.arg in names)
            for alias, value in (*zip(names, call.args, strict=False), *keywords):
                if isinstance(value, ast.Name):
                    handed.setdefault(value.id, []).append(str(alias))
        return handed

    @cached_property
    def moves_weights(self) -> bool:
        """Whether it may add to an argument or an attribute, as a step of training does."""
        moved = {name for names, _ in moves(self.node) for name in names}
        unpacked = (
            n
            for t, v in assignments(self.node)
            if isinstance(v, ast.Subscript | ast.Name)
            for n in stored_names(t[0])
        )
        own = moved & {*self.parameters, *self.stored, *unpacked, *self.submission.data}
        is_delegated = any(
            isinstance(n, ast.Attribute) and n.attr in ("update", "step") for n in self.nodes
        )
        return bool(own) or is_delegated

    @cached_property
    def most_results(self) -> int:
        """The length of the longest tuple or list that it returns."""
        values = [n.value for n in ast.walk(self.node) if isinstance(n, ast.Return)]
        returns = values + [
            v for n in values if isinstance(n, ast.IfExp) for v in (n.body, n.orelse)
        ]
        inner = any(
            isinstance(n, ast.FunctionDef) for n in ast.walk(self.node) if n is not self.node
        )
        lengths = (len(v.elts) for v in returns if isinstance(v, ast.Tuple | ast.List) and v.elts)
        return 1 if inner else max(lengths, default=1)

    @property
    def returns_a_function(self) -> bool:
        """Whether one of its inner functions may be in its result, and not merely used for it."""
        inner = {n.name for n in ast.walk(self.node) if isinstance(n, ast.FunctionDef)}
        results = [s.value for s in ast.iter_child_nodes(self.node) if isinstance(s, ast.Return)]
        items = (
            item for value in results if value for item in (value, *ast.iter_child_nodes(value))
        )
        return any(getattr(item, "id", None) in inner for item in items)

    @cached_property
    def stored(self) -> list[str]:
        """The attributes that it assigns, as in ".output", the last first."""
        targets = [t for targets, _ in assignments(self.node) for t in targets]
        names = (n for t in sorted(targets, key=lambda t: -t.lineno) for n in stored_names(t))
        return [name for name in dict.fromkeys(names) if name.startswith(".")]

    def sources(self, names: Iterable[str]) -> set[str]:
        """These variables, and all that they are computed from. `self.w` counts as ".w"."""
        found, size = set(names), 0
        while size < len(found):
            size = len(found)
            found = found.union(*(self._assigned.get(name, ()) for name in found))
        return found

    @cached_property
    def _assigned(self) -> dict[str, set[str]]:
        assigned: dict[str, set[str]] = {}
        for targets, value in assignments(self.node):
            for name in (name for target in targets for name in stored_names(target)):
                assigned.setdefault(name, set()).update(variables_in(value))
        return assigned


def _read_attribute(node: ast.AST) -> set[str]:
    is_read = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load)
    return variables_in(node) if is_read else set()


def _made_by(method: Routine) -> set[str]:
    """The attributes that it assigns whole, by itself or through others."""
    nodes = (n for n in method.nodes if isinstance(n, ast.Attribute) and type(n.ctx) is ast.Store)
    return set().union(*map(variables_in, nodes))


def _is_placeholder(node: ast.AST) -> bool:
    if isinstance(node, ast.Tuple):
        return all(map(_is_placeholder, node.elts))
    if isinstance(node, ast.Expr | ast.Return):
        return node.value is None or (
            isinstance(node.value, ast.Constant) and node.value.value not in (0, 1)
        )
    return isinstance(node, ast.Constant) and node.value in (None, Ellipsis)


def names_in(code: CodeType) -> set[str]:
    inner = (names_in(c) for c in code.co_consts if isinstance(c, CodeType))
    return set(code.co_names).union(*inner)


@lru_cache(maxsize=512)
def _globals_in(code: CodeType) -> set[str]:
    own = {i.argval for i in dis.get_instructions(code) if i.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    return own.union(*(_globals_in(c) for c in code.co_consts if isinstance(c, CodeType)))


def plain_function(value: Any) -> FunctionType | None:
    if not (callable(value) or isinstance(value, classmethod)) or inspect.isclass(value):
        return None
    try:
        value = inspect.unwrap(getattr(value, "__func__", value))
    except ValueError:  # a mock, which has every attribute
        return None
    return value if isinstance(value, FunctionType) else None


def is_own(function: FunctionType) -> bool:
    """Whether it is the author's, and no library's."""
    return not is_installed(function.__code__.co_filename)


def definition(function: FunctionType | None, submission: Submission) -> Definition:
    """Its syntax, with the lines that it has in its file. It is empty if that cannot be had."""
    code = function and function.__code__
    if code and code not in submission.definitions:
        tree, name = submission.parsed.tree, code.co_name
        if code.co_filename != submission.path:
            try:
                tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
                ast.increment_lineno(tree, code.co_firstlineno - 1)
            except (OSError, SyntaxError, TypeError):
                tree = ast.Module([], [])
        for node in ast.walk(tree):
            if isinstance(node, Definition) and getattr(node, "name", "<lambda>") == name:
                first = [*getattr(node, "decorator_list", ()), node][0]
                if first.lineno == code.co_firstlineno:
                    submission.definitions[code] = node
    return submission.definitions.get(code) or _UNKNOWN


_UNKNOWN: Any = ast.parse("lambda: unknown + 1", mode="eval").body


def methods_of(maker: Routine) -> Iterator[Routine]:
    for name in dict.fromkeys(name for base in maker.target.__mro__ for name in vars(base)):
        if name == "__call__" or not name.startswith("__"):
            function = plain_function(inspect.getattr_static(maker.target, name, None))
            if function and is_own(function):
                target = getattr(maker.target, name)
                yield Routine(f"{maker.name}.{name}", target, maker.submission, maker)
