"""Puts a question to anyone's code, in the process that has loaded it. It judges nothing."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from importlib import import_module
from types import FunctionType
from typing import Any

import numpy as np

from proofs.checker.consistency.judgement import located
from proofs.checker.consistency.trials import Autodiff
from proofs.checker.inputs.earlier_calls import label
from proofs.checker.inputs.experiment import (
    STATE,
    Experiment,
    Failure,
    Run,
    Step,
    Values,
    fetched,
    leaves,
    put,
)
from proofs.checker.inputs.inventory import routines
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import GLOBALS, Array, Path, Upstream, as_array
from proofs.checker.load.exceptions import explained, is_unavoidable, line_of
from proofs.checker.load.plain_data import Resolve, decoded, encoded
from proofs.checker.load.seeds import random_state, set_random_state
from proofs.checker.load.submission import MODULE, Submission, is_installed
from proofs.checker.load.time_limits import TooSlow
from proofs.checker.report.findings import Finding
from proofs.checker.solution.key import ARGUMENT, GRADIENT, Call, Case

Exchange = Callable[[Any], Any]  # sends plain data to the marker, and gives its next message
_ABSENT = object()


class _Unordered(LookupError):
    """The results have names and no order, so nothing says which is which."""


@dataclass(eq=False)
class _Gradients(Autodiff):
    """In the arguments that a question asks about, whatever their roles."""

    wanted: Values = field(default_factory=dict)

    def variables(self, seed: int) -> Values:
        return self.wanted


class Replay:
    def __init__(self, submission: Submission) -> None:
        self.submission = submission

    def experiment(self, case: Case, values: Values | None = None) -> Experiment:
        """With `values`, the upstream gradients are theirs, whatever the code's output is."""
        if case.library != "numpy":
            import_module(case.library)
        steps: list[Step] = []
        for call in case.calls:
            maker = None if call.receiver is None else steps[call.receiver].routine
            routine = self._routine(call, maker)
            kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
            asked = {n: inspect.Parameter(n, kinds[is_kw]) for n, is_kw in call.parameters.items()}
            vars(routine).update(parameters=asked, library=case.library)
            steps.append(Step(routine, call.receiver))
        specs = decoded(case.specs, self.resolve)
        if values is not None:
            specs |= {
                p: Array(values[p].shape) for p, s in specs.items() if isinstance(s, Upstream)
            }
        return Experiment(tuple(steps), specs)

    def resolve(self, name: str) -> Any:
        module, _, qualified = name.partition(":")
        first, *rest = qualified.split(".")
        space = self.submission.space if module == MODULE else vars(import_module(module))
        return reduce(getattr, rest, space[first])

    def _routine(self, call: Call, maker: Routine | None = None) -> Routine:
        target = self.resolve(f"{MODULE}:{call.name}")
        if inspect.isclass(target) and not call.is_maker:  # an `autograd.Function`
            return routines(replace(self.submission, objects={call.name: target}))[0]
        return Routine(call.name, target, self.submission, maker, call.is_maker)

    def outputs(self, case: Case, values: Values, paths: Sequence[Path]) -> Values:
        """An array for each path, or None. Raises `Failure`, or LookupError for a lacking name."""
        try:
            experiment = self.experiment(case, values)
        except AttributeError as error:
            raise LookupError(error.name) from None
        run = experiment.run(values)
        places = {p[1] for p in paths if p[0] == experiment.last and p[1:] and type(p[1]) is int}
        if isinstance(result := run.results[-1], dict) and len(result) >= len(places) > 1:
            if places.isdisjoint(result):
                raise _Unordered
        wanted = {path[1]: values[path[1]] for path in paths if path[0] == GRADIENT}
        found = (
            _Gradients(experiment, experiment.last, wanted=wanted).claims(0, values)
            if wanted
            else {}
        )
        gradients = {(GRADIENT, path): np.zeros(x.shape) for path, x in wanted.items()} | found
        return {p: gradients[p] if p[0] == GRADIENT else _output(run, p) for p in paths}

    def answer(self, case: Case, values: Values, paths: Sequence[Path]) -> dict[str, Any]:
        """As plain data: the outputs, an error of the code's, or a doubt whose fault it is."""
        try:
            return {"outputs": encoded([*self.outputs(case, values, paths).values()])}
        except _Unordered:
            return {"doubt": "it returns a dictionary, where a tuple is expected"}
        except LookupError as lack:
            return {"doubt": f"it can be tried only with {lack.args[0]}, which is not defined"}
        except Failure as failure:
            return self._explained(failure)

    def _explained(self, failure: Failure) -> dict[str, Any]:
        error, experiment = failure.error, failure.run.experiment
        name = experiment.routines[failure.step].name
        said, line = explained(error, self.submission), line_of(error)
        if isinstance(error, TooSlow):
            return {"doubt": f"{name} does not finish in time on small inputs"}
        if isinstance(error, NameError | ImportError | OSError):
            if not is_unavoidable(error, self.submission):
                return {"doubt": f"{name} needs something that is not here: it {said}"}
        # With no line of the author's, it arose as the object was being given its weights.
        is_made_up = any(path[1].startswith(".") for path in experiment.specs)
        if (isinstance(error, AttributeError) and is_made_up) or not (
            line or isinstance(error, TypeError | IndexError | ValueError)
        ):
            return {"doubt": f"it does not keep its values where the solution does: it {said}"}
        return {
            "error": f"{'it' if failure.step == experiment.last else name} {said}",
            "line": line,
            "is_unavoidable": is_unavoidable(error, self.submission),
        }

    def line(self, case: Case, path: Path, name: str, reached: set[int]) -> int | None:
        """Where the code makes an output, among the lines reached. The solution calls it `name`."""
        routine = self.experiment(case).routines[-1]
        is_returned = isinstance(path[0], int)
        name, claim = (label(routine, path[1:]), path) if is_returned else (name, ())
        return located(Finding("", None, ""), routine, claim, name, reached).line

    def reached(self, case: Case, values: Values) -> set[int]:
        """The lines that run, of the file that has the last function."""
        try:
            lines, function = set(), self.experiment(case).routines[-1].function
        except (LookupError, AttributeError):  # an earlier function is missing
            return set()
        file, earlier = function and function.__code__.co_filename, sys.gettrace()

        def trace(frame: Any, *_: Any) -> Any:
            lines.add(frame.f_lineno * (frame.f_code.co_filename == file))
            return trace if frame.f_code.co_filename == file else None

        sys.settrace(trace)
        try:
            with suppress(Failure):
                self.outputs(case, values, ())
        finally:
            sys.settrace(earlier)
        return lines

    def is_stub(self, name: str) -> bool:
        return self._routine(Call(name, {}, None, False)).is_stub

    @contextmanager
    def helped(
        self, names: Sequence[str], keeps_caches: bool, exchange: Exchange
    ) -> Iterator[None]:
        """With the solution's results for those functions. Its code never enters this process."""
        modules = [vars(m) for m in [*sys.modules.values()] if _is_the_author_s(m)]
        with ExitStack() as stack:
            for name in names:
                top, _, method = name.partition(".")
                stand_ins: dict[int, Any] = {}
                spaces = [s for s in modules if top in s or s is self.submission.space]
                for holder in (
                    {id(s.get(top)): s.get(top) for s in spaces}.values() if method else spaces
                ):
                    key = f".{method}" if method else top
                    if holder is not None and (method or not inspect.isclass(holder.get(top))):
                        own = _held(holder, key)
                        stack.callback(_restore, holder, key, own)
                        if id(own) not in stand_ins:
                            kept = _copied(own) if keeps_caches and own is not _ABSENT else None
                            stand_ins[id(own)] = _stand_in(name, kept, exchange, self.resolve)
                            stack.enter_context(_diverted(own, stand_ins[id(own)]))
                        put(holder, (key,), stand_ins[id(own)])
            yield


def _copied(function: Any) -> Any:
    if not inspect.isfunction(function):
        return function
    parts = function.__globals__, None, function.__defaults__, function.__closure__
    copy = FunctionType(function.__code__, *parts)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


@contextmanager
def _diverted(function: Any, target: Callable[..., Any]) -> Iterator[None]:
    """Sends a function's calls elsewhere, even from a default argument or a table that holds it."""

    def forward(*arguments: Any, _target: Any, **named: Any) -> Any:
        return _target(*arguments, **named)

    is_own = inspect.isfunction(function) and not is_installed(function.__code__.co_filename)
    if not is_own or function.__closure__:
        yield
        return
    before = function.__code__, function.__kwdefaults__
    function.__code__, function.__kwdefaults__ = forward.__code__, {"_target": target}
    try:
        yield
    finally:
        function.__code__, function.__kwdefaults__ = before


def _is_the_author_s(module: Any) -> bool:
    file = vars(module).get("__file__") if inspect.ismodule(module) else None
    return isinstance(file, str) and not is_installed(file)


def _held(holder: Any, key: str) -> Any:
    return getattr(holder, key[1:], _ABSENT) if key[0] == "." else holder.get(key, _ABSENT)


def _restore(holder: Any, key: str, own: Any) -> None:
    if own is not _ABSENT:
        put(holder, (key,), own)
    elif key[0] == ".":
        delattr(holder, key[1:])
    else:
        del holder[key]


def _stand_in(name: str, own: Any, exchange: Exchange, resolve: Resolve) -> Callable[..., Any]:
    """If there is an `own` function, its cache is kept, and only its outputs are put right."""

    def stand_in(*arguments: Any, **named: Any) -> Any:
        request = {"call": name, "arguments": encoded([arguments, named])}
        request["random"] = encoded(random_state())
        if own:
            result = own(*arguments, **named)
            request["own"] = encoded([result, arguments])
        if (reply := exchange(request)) is None:
            raise ValueError(f"{name} is given arguments that it cannot take")
        right, after, caches, state = decoded(reply, resolve)
        set_random_state(state)
        if any(hasattr(type(argument), "requires_grad") for argument in arguments):
            right = as_tensors(right)
        if own:
            pairs = [*_corrections(right, result, caches)]
            if "." in name:  # a method keeps its cache on its object
                vars(arguments[0]).update(_mended(vars(arguments[0]), pairs))
            return _with_caches(right, _mended(result, pairs), caches)
        for argument, changed in zip(arguments, after, strict=True):
            _update(argument, changed)
        return right

    return stand_in


def as_tensors(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(as_tensors, value))
    return import_module("torch").tensor(value) if isinstance(value, np.ndarray) else value


def _corrections(right: Any, own: Any, caches: Sequence[Path]) -> Iterator[tuple[Any, Any]]:
    """Each of the student's outputs, with the solution's."""
    for path, _ in outputs_in(right, caches):
        with suppress(LookupError, TypeError, AttributeError):
            yield as_array(fetched(own, path)), fetched(right, path)


def outputs_in(result: Any, caches: Sequence[Path]) -> Iterator[tuple[Path, Any]]:
    return ((p, a) for p, a in leaves(result, ()) if not any(p[: len(c)] == c for c in caches))


def _mended(value: Any, corrections: Sequence[tuple[Any, Any]]) -> Any:
    """A cache often holds the output itself, which is put right there too."""
    if type(value) in (tuple, list):
        return type(value)(_mended(item, corrections) for item in value)
    if type(value) is dict:
        return {key: _mended(item, corrections) for key, item in value.items()}
    array = as_array(value)
    alike = (
        right for own, right in corrections if array is not None and np.array_equal(own, array)
    )
    return next(alike, value)


def _with_caches(right: Any, own: Any, caches: Sequence[Path]) -> Any:
    if () in caches:
        return own
    if not (caches and isinstance(right, tuple | dict)):
        return right
    items = right.items() if isinstance(right, dict) else enumerate(right)
    mixed = {key: own[key] if (key,) in caches else item for key, item in items}
    return mixed if isinstance(right, dict) else tuple(mixed.values())


def _update(old: Any, new: Any) -> None:
    """Repeats what the solution did to its copy of an argument."""
    if isinstance(old, np.ndarray) and old.shape == np.shape(new):
        if not np.array_equal(old, new):
            old[...] = new
    elif isinstance(old, dict) and isinstance(new, dict):
        old.update({k: v for k, v in new.items() if encoded(old.get(k)) != encoded(v)})
    elif hasattr(old, "__dict__") and type(old) is type(new):
        _update(vars(old), vars(new))


def _output(run: Run, path: Path) -> Any:
    with suppress(LookupError, AttributeError, TypeError, ValueError):
        if path[0] == ARGUMENT:
            value = fetched(run.arguments[path[1:3]], path[3:])
        elif path[0] == STATE:
            value = fetched(
                run.space_after if path[1] == GLOBALS else run.results[path[1]], path[2:]
            )
        else:
            value = run.result(path)
        array = as_array(np.array(value) if isinstance(value, list | tuple) else value)
        return None if array is None else array.copy()
    return None
