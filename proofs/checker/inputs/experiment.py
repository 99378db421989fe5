"""A few calls in a row, with a description of each argument, and what running them gives."""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from proofs.checker.call.layouts import Dataset, labelled
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import (
    GLOBALS,
    Array,
    Constant,
    Container,
    Number,
    Path,
    Result,
    Same,
    Specs,
    Upstream,
    as_array,
    draw,
)
from proofs.checker.load.seeds import reseed
from proofs.checker.load.submission import is_installed
from proofs.checker.load.time_limits import TooSlow, cpu_limit

Values = dict[Path, Any]
Invoke = Callable[[Callable[[], Any]], Any]
STATE = "state"  # starts the path of an array that an object or the module holds
UPSTREAM_FACTOR = ("upstream",)  # among the values, a factor for every upstream gradient
CALL_SECONDS = 0.5
_DEEPEST, _WIDEST = 5, 40


@dataclass(frozen=True)
class Step:
    routine: Routine
    receiver: int | None = None  # the step that makes its object


class Failure(Exception):
    """A step raised an error."""

    def __init__(self, step: int, error: BaseException, run: Run) -> None:
        self.step, self.error, self.run = step, error, run


@dataclass(frozen=True, eq=False)
class Experiment:
    steps: tuple[Step, ...] = ()
    specs: Specs = field(default_factory=dict)
    strangeness: float = 0  # how far the search had to stray from what the code suggests

    def then(self, routine: Routine) -> Experiment:
        """With a further call, on the object that is there already if it is the right one."""
        steps, receiver = self.steps, None
        if routine.maker:
            if routine.maker not in self.routines:
                steps += (Step(routine.maker),)
            receiver = [step.routine for step in steps].index(routine.maker)
        return replace(self, steps=(*steps, Step(routine, receiver)))

    def changed(self, changes: Specs, strangeness: float = 0) -> Experiment:
        """What was inside a changed argument goes with it."""
        emptied = [path for path in changes if isinstance(self.specs.get(path), Container)]
        kept = self.specs
        if emptied:
            kept = {p: s for p, s in kept.items() if not any(p[: len(e)] == e for e in emptied)}
        return Experiment(self.steps, kept | changes, self.strangeness + strangeness)

    @property
    def routines(self) -> list[Routine]:
        return [step.routine for step in self.steps]

    @property
    def last(self) -> int:
        return len(self.steps) - 1

    @property
    def arrays(self) -> dict[Path, Array]:
        """Those that have an axis."""
        return {p: spec for p, spec in self.specs.items() if isinstance(spec, Array) and spec.shape}

    @cached_property
    def key(self) -> Any:
        return self.steps, frozenset(self.specs.items())

    @cached_property
    def children(self) -> dict[Path, list[Path]]:
        found: dict[Path, list[Path]] = {}
        for path in self.specs:
            found.setdefault(path[:-1], []).append(path)
        return found

    @cached_property
    def library(self) -> str:
        return max((routine.library for routine in self.routines), key=lambda n: n != "numpy")

    @cached_property
    def data(self) -> dict[str, Any]:
        """The global arrays that it may use."""
        arrays = self.steps[-1].routine.submission.data
        return {n: a for n, a in arrays.items() if any(n in r.words for r in self.routines)}

    @cached_property
    def _mutable_defaults(self) -> list[Any]:
        """What a call leaves in these must not reach the next experiment."""
        defaults = (p.default for routine in self.routines for p in routine.parameters.values())
        return [default for default in defaults if type(default) in (list, dict)]

    def values(self, seed: int) -> Values:
        drawn = ((p, s) for p, s in self.specs.items() if isinstance(s, Array | Number))
        return {path: draw(spec, path[1:], seed) for path, spec in drawn}

    def run(
        self, values: Values, last: int | None = None, seed: int = 0, invoke: Invoke | None = None
    ) -> Run:
        """Up to the step `last`, which `invoke` may call in a way of its own. Raises `Failure`."""
        run = Run(self, values, seed)
        last = self.last if last is None else last
        space = run.space
        before, defaults = dict(space), [(own, own.copy()) for own in self._mutable_defaults]
        try:
            with cpu_limit(CALL_SECONDS * (1 if self.library == "numpy" else 6)):
                reseed()
                run.prepare(space, GLOBALS)
                for index in range(last + 1):
                    run.step(index, invoke if index == last else None)
                run.space_after = dict(space)
        except (Exception, SystemExit, TooSlow) as error:
            raise Failure(min(len(run.results), last), error, run) from None
        finally:
            for name in space.keys() - before.keys():
                del space[name]
            space |= before
            for own, items in defaults:
                own.clear()
                (own.extend if isinstance(own, list) else own.update)(items)
        return run


@dataclass
class Run:
    experiment: Experiment
    values: Values
    seed: int = 0
    results: list[Any] = field(default_factory=list)
    arguments: dict[Path, Any] = field(default_factory=dict)  # as the calls have left them
    upstreams: dict[Path, Any] = field(default_factory=dict)  # by the path of each result
    space_after: dict[str, Any] = field(default_factory=dict)

    @property
    def space(self) -> dict[str, Any]:
        function = self.experiment.steps[-1].routine.function
        return function.__globals__ if function else {}

    def step(self, index: int, invoke: Invoke | None) -> None:
        step, given = self.experiment.steps[index], {}
        for path in self.experiment.children.get((index,), ()):
            if not path[1].startswith("."):
                given[path[1]] = self.arguments[path] = self._built(path)
        function = step.routine.target
        if step.receiver is not None and not step.routine.is_unbound:
            function = getattr(self.results[step.receiver], step.routine.own_name)
        set_up = step.routine.set_up
        later = {n: given[n] for n in set_up.parameters if n in given} if set_up else {}
        for name in later.keys() - step.routine.own_parameters.keys():
            del given[name]
        ordered = []  # by position where possible, since `jax.grad` takes no keywords
        for name, parameter in step.routine.parameters.items():
            if name not in given or parameter.kind == parameter.KEYWORD_ONLY:
                break
            ordered.append(given.pop(name))
        result = (
            invoke(lambda: function(*ordered, **given)) if invoke else function(*ordered, **given)
        )
        if set_up:
            getattr(result, set_up.own_name)(**later)
        self.results.append(result)
        if step.routine.is_maker:
            self.prepare(result, index)

    def prepare(self, holder: Any, index: int) -> None:
        """Gives an object, or the module, the attributes and the state that it is to have."""
        if index == GLOBALS:
            holder |= {name: array.copy() for name, array in self.experiment.data.items()}
        for path in self.experiment.children.get((index,), ()):
            if index == GLOBALS or path[1].startswith("."):
                put(holder, (path[1],), self._built(path))
        for path, value in self.values.items():
            if path[:2] == (STATE, index):
                put(holder, path[2:], value, in_place=True)

    def state(self) -> Values:
        """The real numbers that the objects and the module hold."""
        steps = self.experiment.steps
        objects = {
            i: self.results[i] for i in range(len(self.results)) if steps[i].routine.is_maker
        }
        shared = {name: self.space_after.get(name) for name in self.experiment.data}
        return {
            path: array
            for index, holder in (*objects.items(), (GLOBALS, shared))
            for path, array in leaves(holder, (STATE, index))
        }

    def result(self, path: Path) -> Any:
        return fetched(self.results, path)

    def _built(self, path: Path) -> Any:
        match spec := self.experiment.specs[path]:
            case Constant(value):
                return value if callable(value) else copy.deepcopy(value)
            case Same(source):
                return self._built(source)
            case Result(source):
                return self.result(source)
            case Upstream(source):
                shape = as_array(self.result(source)).shape
                self.upstreams[source] = draw(Array(shape), source, self.seed)
                scaled = self.upstreams[source] * self.values.get(UPSTREAM_FACTOR, 1)
                return self._handed(np.asarray(scaled), is_tensor=True)
            case Container(kind):
                items = {p[-1]: self._built(p) for p in self.experiment.children.get(path, ())}
                return _CONTAINERS[kind](items)
        if isinstance(spec, Array) and spec.is_frame:
            return labelled(self.values[path].copy())
        if isinstance(spec, Array) and spec.is_matrix and spec.shape:
            return np.matrix(self.values[path])
        value = self._handed(self.values[path], isinstance(spec, Array))
        routine = self.experiment.routines[-1]
        is_read = "backward" in routine.words and f"{path[-1]}.grad" in routine.submission.code
        is_a_leaf = is_read and hasattr(value, "requires_grad_") and value.is_floating_point()
        return value.requires_grad_() if is_a_leaf else value  # as a loop's own weights do

    def _handed(self, array: Any, is_tensor: bool) -> Any:
        if not isinstance(array, np.ndarray):
            return array  # a tracer, or a tensor that is being differentiated
        library = self.experiment.library
        if library == "torch" and is_tensor:
            return sys.modules["torch"].tensor(array)
        if not array.ndim:
            return array[()] if is_tensor else array.item()
        return sys.modules["jax"].numpy.asarray(array) if library == "jax" else array.copy()


_CONTAINERS: dict[str, Callable[[dict[Any, Any]], Any]] = {
    "dict": dict,
    "list": lambda items: [items[key] for key in sorted(items)],
    "tuple": lambda items: tuple(items[key] for key in sorted(items)),
    "dataset": lambda items: Dataset(items["label"], None),
    "record": lambda items: SimpleNamespace(**items),
}


def profiled(observer: Callable[..., Any], call: Callable[[], Any]) -> Any:
    """The result of a call, while the observer sees each function begin and return."""
    earlier = sys.getprofile()
    sys.setprofile(observer)
    try:
        return call()
    finally:
        sys.setprofile(earlier if callable(earlier) else None)


def fetched(holder: Any, path: Path) -> Any:
    for key in path:
        is_attribute = isinstance(key, str) and key.startswith(".")
        holder = getattr(holder, key[1:]) if is_attribute else holder[key]
    return holder


def put(holder: Any, path: Path, value: Any, in_place: bool = False) -> None:
    """In place where it can be, so that whatever else holds the array sees the change."""
    holder, key = fetched(holder, path[:-1]), path[-1]
    if in_place:
        old = fetched(holder, (key,))
        if hasattr(old, "requires_grad"):
            old.data = sys.modules["torch"].tensor(value)
            return
        if isinstance(old, np.ndarray) and old.dtype == float:
            old[...] = value
            return
        value = np.array(value) if np.ndim(value) else float(value)
        value = value.tolist() if isinstance(old, list) else value
    if isinstance(key, str) and key.startswith("."):
        setattr(holder, key[1:], value)
    elif not isinstance(holder, tuple):
        holder[key] = value


def leaves(value: Any, path: Path, depth: int = 0) -> Iterator[tuple[Path, Any]]:
    """Each array or number inside a value, with its path."""
    items: Any = ()
    if (array := as_array(value)) is not None:
        if array.size and not isinstance(value, bool):
            yield path, array
    elif depth > _DEEPEST or isinstance(value, type | ModuleType | str) or inspect.isroutine(value):
        return
    elif isinstance(value, Mapping):
        items = value.items()
    elif isinstance(value, list) and (table := _table(value)) is not None:
        yield path, table
    elif isinstance(value, tuple | list):
        items = enumerate(value)
    elif hasattr(value, "named_parameters"):
        items = [
            (f".{name}", item)
            for name, item in (
                vars(value).get("_parameters", {}) | vars(value).get("_modules", {})
            ).items()
        ]
    elif hasattr(value, "__dict__") and not _is_a_library_s(type(value)):
        items = [(f".{name}", item) for name, item in vars(value).items()]
    for _, (key, item) in zip(range(_WIDEST), items, strict=False):
        yield from leaves(item, (*path, key), depth + 1)


def _table(items: list[Any]) -> Any:
    """A list of numbers, or of equally long lists of them, as an array."""
    if items and all(isinstance(item, list | tuple) for item in items):
        rows = [_table(list(item)) for item in items]
        is_even = all(row is not None and row.shape == np.shape(rows[0]) for row in rows)
        return np.array(rows) if is_even else None
    is_flat = items and all(isinstance(item, int | float | np.number) for item in items)
    return np.array(items) if is_flat else None


def _is_a_library_s(kind: type) -> bool:
    home = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind is not SimpleNamespace and is_installed(home or "")
