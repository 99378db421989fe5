"""Inputs beyond the usual ones, each a small change to them. `adequacy` chooses among these."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, repeat
from types import FunctionType
from typing import Any

from proofs.checker.inputs.experiment import Experiment
from proofs.checker.inputs.hints import TINY
from proofs.checker.inputs.specs import GLOBALS, Array, Number, Path, Specs, constant
from proofs.checker.inputs.written_shapes import written_shapes
from proofs.checker.load.assignments import variables_in
from proofs.checker.solution.geometry import Geometry, grown
from proofs.checker.solution.inputs import SolutionInputs
from proofs.checker.solution.key import GIVEN, GUESSED, OPTIONAL
from proofs.checker.solution.optional_arguments import candidates
from proofs.checker.solution.other_sizes import NEAR, SPREAD, OtherSizes
from proofs.checker.solution.own_calls import other_calls
from proofs.checker.solution.questions import name_of
from proofs.checker.solution.slips import BOUNDS, OF_CASES, OF_LAYOUT, OF_REPEATS, OF_SIZES, Slips
from proofs.checker.solution.variations import runs, samplers

_MOST_AXES = 10  # of one size, whose subsets are tried
_RANGES = {"large": (4, 30), "small": (0.1, 0.003)}
_WIDE_GUARDS = (5.0, 0.2)
_REDUCTIONS = ["mean", "sum", "none"]


@dataclass(frozen=True)
class Variation:
    text: str
    experiment: Experiment
    standing: int = OPTIONAL
    planted: dict[Path, int] = field(default_factory=dict)
    arguments: frozenset[str] = frozenset()  # those that have been varied to reach it


@dataclass(frozen=True)
class Group:
    """Alternatives with one purpose, the likeliest first."""

    title: str
    variations: Iterable[Variation]
    aims: Slips | None = None  # if given, it is asked only to tell the solution from such a slip
    argument: str = ""  # the one that it varies
    is_optional: bool = False  # whether that has a default
    takes_several: bool = False
    is_required: bool = False  # even if it shows nothing new in the solution


class FurtherInputs:
    def __init__(self, experiment: Experiment, forward: int, inputs: SolutionInputs) -> None:
        self.experiment, self.inputs = experiment, inputs
        self.geometry = Geometry(experiment, forward)
        self.hints = [inputs.partners.hints(routine) for routine in experiment.routines]
        self.arrays = {p: s for p, s in experiment.specs.items() if isinstance(s, Array)}
        self.nodes = [node for routine in experiment.routines for node in routine.nodes]

    def __iter__(self) -> Iterator[Group]:
        yield from self._switches()
        yield from self._other_functions()
        yield from self._absent_arguments()
        yield from self._omitted_arguments()
        yield from self._planted()
        yield from self._repeats()
        yield from self._integers()
        yield from self._pairs()
        yield from self._guards()
        yield from self._second_call()
        yield from self._oblongs()
        yield from self._parted_sizes()
        yield from self._split_axes()
        yield from self._scales()
        yield from self._thresholds()

    @cached_property
    def _defaults(self) -> dict[Path, Any]:
        return {
            (index, name): parameter.default
            for index, routine in enumerate(self.experiment.routines)
            for name, parameter in routine.parameters.items()
            if parameter.default is not parameter.empty
        }

    @cached_property
    def _settings(self) -> dict[Path, Any]:
        """The present value of each argument or item that the teacher has not fixed."""
        now = self._defaults | {p: getattr(s, "value", s) for p, s in self.experiment.specs.items()}
        return {p: value for p, value in now.items() if p[0] != GLOBALS and self._is_free(p)}

    def _is_free(self, path: Path) -> bool:
        return not self.hints[0].is_settled(name_of(path))

    def _of_type(self, *types: type) -> Iterator[tuple[Path, Any]]:
        """One path for each name, since a forward and a backward pass may both take it."""
        found = {name_of(p): (p, v) for p, v in self._settings.items() if type(v) in types}
        return iter(found.values())

    def _set(self, path: Path, value: Any) -> Specs:
        alike = (p for p, v in self._settings.items() if type(v) is type(self._settings[path]))
        return {p: constant(value) for p in alike if name_of(p) == name_of(path)}

    def _with(self, text: str, change: Specs, standing: int = OPTIONAL) -> Variation:
        return Variation(text, self.experiment.changed(change), standing)

    def _of(self, path: Path, title: str, variations: Iterable[Variation]) -> Group:
        is_integer = type(self._settings[path]) is int  # other values may tell more mutants
        return Group(title, variations, None, name_of(path), path in self._defaults, is_integer)

    def calls(self) -> Iterator[Group]:
        for text, called in other_calls(self.experiment, self.inputs.distinct_calls):
            omitted = (name_of(p) for p, spec in called.specs.items() if spec == constant(None))
            own = Variation(text, called, GIVEN, arguments=frozenset(omitted) & self._given)
            yield Group(text, [own], is_required=True)

    @property
    def _given(self) -> set[str]:
        return {name_of(path) for path, value in self._settings.items() if value is not None}

    def sizes(self) -> Iterator[Group]:
        """A size that a docstring names is surely free. Any other may be the assignment's."""
        sizes = OtherSizes(self.geometry, self._is_free)
        sets = [(sizes.named, SPREAD, GIVEN), (sizes.named, NEAR, GIVEN)]
        sets += [(sizes.free, SPREAD, GUESSED)] * (sizes.free != sizes.named)
        for number, (own, growths, standing) in enumerate(sets):
            varied = map(self._resized, sizes.changes(own, growths), repeat(standing))
            yield Group(f"sizes {number}", varied, is_required=True)

    def _switches(self) -> Iterator[Group]:
        for path, now in self._of_type(bool, str):
            name = name_of(path)
            named = (c for hints in self.hints for c in hints.choices(name))
            others = [not now] if type(now) is bool else [vars(c)["value"] for c in named]
            for other in (own for own in dict.fromkeys(others) if own != now):
                text = f"{name} is {other!r}"
                yield self._of(path, text, [self._with(text, self._set(path, other), GIVEN)])
            # A word may fall to the last `else`, or be handed on to a library.
            written = re.findall(r"""['"](\w+)['"]""", self.experiment.routines[path[0]].doc)
            words = (written + _REDUCTIONS * (now in _REDUCTIONS)) * (type(now) is str)
            for other in (own for own in dict.fromkeys(words) if own not in (now, *others)):
                text = f"{name} is {other!r}"
                group = self._of(path, text, [self._with(text, self._set(path, other), GUESSED)])
                yield replace(group, aims=OF_CASES if others else None)

    def _other_functions(self) -> Iterator[Group]:
        """For an argument that is a function, each other of the solution's that takes the same."""
        routines = [own for own in self.inputs.survey.routines if not own.maker]
        for path, now in self._of_type(FunctionType):
            takes = next((own.required for own in routines if own.name == now.__name__), None)
            for other in (r for r in routines if r.required == takes and r.name != now.__name__):
                text = f"{name_of(path)} is {other.name}"
                change = self._set(path, other.target) | samplers(other, path[0])
                yield self._of(path, text, [self._with(text, change, GIVEN)])

    def _absent_arguments(self) -> Iterator[Group]:
        for path, _ in self._of_type(type(None)):
            found = candidates(self.experiment, path, self.hints[path[0]])
            given = (Variation(text, own, standing) for text, own, standing in found)
            yield self._of(path, f"{name_of(path)} is given", given)

    def _omitted_arguments(self) -> Iterator[Group]:
        """Such as the labels, without which a network gives its scores."""
        for path, default in self._defaults.items():
            if default is None and self._settings.get(path) is not None:
                text = f"{name_of(path)} is None"
                omitted = self._with(text, {path: constant(None)})
                yield Group(text, [omitted], OF_CASES, name_of(path))

    def _planted(self) -> Iterator[Group]:
        """Labels that hold a value with a meaning of its own, such as the one to ignore."""
        tests = (n for n in self.nodes if isinstance(n, ast.Compare))
        sides = (ast.unparse(side) for n in tests for side in (n.left, *n.comparators))
        compared = [int(side) for side in sides if side.removeprefix("-").isdecimal()]
        for value in dict.fromkeys([*(value for _, value in self._of_type(int)), *compared]):
            for path in (p for p, s in self.arrays.items() if s.bound and s.shape):
                text = f"{name_of(path)} holds {value}"
                planted = Variation(text, self.experiment, OPTIONAL, {path: value})
                yield Group(text, [planted], OF_CASES)

    def _repeats(self) -> Iterator[Group]:
        for path, spec in self.arrays.items():
            if spec.kind.startswith("index") and spec.shape:
                text, fewer = f"{name_of(path)} repeats an index", replace(spec, bound=2)
                yield Group(text, [self._with(text, {path: fewer})], OF_REPEATS)

    def _integers(self) -> Iterator[Group]:
        """For each a smaller and a larger value, and 0 where that is no empty count."""
        for path, now in self._of_type(int):
            is_a_width = self.experiment.routines[path[0]].is_maker and path not in self._defaults
            if is_a_width and not self.geometry.stacks:
                continue
            zero = [0] * (now < 0 or (now > 0 and bool(self.geometry.stacks)))
            smaller, larger = range(now - 1, 0, -1)[:3], range(now + 1, now + 4 * (now >= 0))
            for way, values in {"smaller": smaller, "larger": larger, "0": zero}.items():
                varied = (own for n in values for own in self._with_integer(path, n))
                yield self._of(path, f"{name_of(path)} is {way}", varied)

    def _with_integer(self, path: Path, value: int) -> Iterator[Variation]:
        text, change = f"{name_of(path)} is {value}", self._set(path, value)
        geometry, now = self.geometry, self._settings[path]
        if geometry.shape(change) != geometry.shape({}):
            yield from (self._with(text, own) for own in geometry.fitted(change))
        elif path in self._defaults or len(path) > 2:
            is_empty = value == 0 < now
            if not is_empty and (not geometry.stacks or geometry.fits(change, must_reshape=False)):
                yield self._with(text, change)
        elif value and not any(now in spec.shape for spec in self.arrays.values()):
            yield self._with(text, change, GUESSED)  # else right code may read it off an array

    def _pairs(self) -> Iterator[Group]:
        """Settings such as two rates of decay, or the height and the width of a window."""
        for path, now in self._of_type(tuple):
            if path in self._defaults and (kinds := {*map(type, now)}) in ({float}, {int}):
                other = (*now[:-1], now[-1] + 1) if int in kinds else (*(x / 2 for x in now),)
                text = f"{name_of(path)} is {other}"
                varied = self._with(text, self._set(path, other), GUESSED)
                yield self._of(path, text, [varied])

    def _guards(self) -> Iterator[Group]:
        """An epsilon that is added in a divisor or under a root shows only once it is large."""
        divisors = [n.right for n in self.nodes if isinstance(getattr(n, "op", 0), ast.Div)
                    if isinstance(n, ast.BinOp)]  # fmt: skip
        roots = [n for n in self.nodes if "sqrt" in getattr(getattr(n, "func", 0), "attr", "")]
        added = {
            str(getattr(getattr(term, "slice", None), "value", name)).lstrip(".")
            for whole in (*divisors, *roots)
            for node in ast.walk(whole)
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)
            for term in (node.left, node.right)
            for name in variables_in(term)
        }
        for path, spec in self._of_type(Number):
            if spec.size <= 2 * TINY and name_of(path) in added:
                text = f"{name_of(path)} is large"
                wide = (self._with(text, {path: Number(size)}, GUESSED) for size in _WIDE_GUARDS)
                yield Group(text, wide)

    def _second_call(self) -> Iterator[Group]:
        """A method may start from what its last call left on the object."""
        experiment, last = self.experiment, self.experiment.last
        if last == 1 and experiment.routines[0].is_maker:
            again = {(2, *path[1:]): s for path, s in experiment.specs.items() if path[0] == 1}
            twice = experiment.then(experiment.routines[-1]).changed(again)
            text = "it is called a second time"
            yield Group(text, [Variation(text, twice, GUESSED)])

    def _oblongs(self) -> Iterator[Group]:
        for path, spec in self.geometry.stacks.items():
            for axis in range(2, len(spec.shape)) if self._is_free(path) else ():
                if spec.shape[axis - 1] == spec.shape[axis]:
                    changes: list[Specs] = [{path: grown(spec, [axis], k)} for k in (1, 2, 3)]
                    varied = (self._shaped(c, OPTIONAL) for c in changes if self.geometry.fits(c))
                    yield Group(f"{path} is oblong at {axis}", varied)

    def _parted_sizes(self) -> Iterator[Group]:
        """Sizes that are equal in a call need not be, unless a docstring gives them one name."""
        axes = [(p, axis) for p, s in self.arrays.items() for axis in range(len(s.shape))]
        for size in sorted({n for spec in self.arrays.values() for n in spec.shape} - {1}):
            alike = [(p, axis) for p, axis in axes if self.arrays[p].shape[axis] == size]
            if 1 < len(alike) <= _MOST_AXES:
                yield Group(f"{size} is parted", self._parted(alike), OF_SIZES, takes_several=True)

    def _parted(self, alike: list[tuple[Path, int]]) -> Iterator[Variation]:
        for some in (s for k in range(1, len(alike) // 2 + 1) for s in combinations(alike, k)):
            moved, kept = ({*map(self._symbol, own)} for own in (some, {*alike} - {*some}))
            if moved & kept <= {""} and all(self._is_free(path) for path, _ in some):
                change: Specs = {
                    p: grown(self.arrays[p], [axis for own, axis in some if own == p], 2)
                    for p, _ in some
                }
                if runs(self.experiment.changed(change)) and self.geometry.fits(change, False):
                    yield self._shaped(change, GUESSED)

    def _symbol(self, place: tuple[Path, int]) -> str:
        path, axis = place
        return "".join(self._written(path)[axis : axis + 1])

    def _written(self, path: Path) -> list[str]:
        routine = self.experiment.routines[path[0]]
        return written_shapes(routine).get(name_of(path), [])

    def _split_axes(self) -> Iterator[Group]:
        """A reshape does nothing to an array that is flat already."""
        for path, spec in self.arrays.items():
            if len(spec.shape) == 2 and self._is_free(path) and not self._written(path):
                rows, width = spec.shape
                # The other arrays keep up with the width, which must have two factors.
                wider: Specs = {
                    p: grown(s, [k for k, n in enumerate(s.shape) if n == width], width)
                    for p, s in self.arrays.items()
                    if width in s.shape and self._is_free(p)
                }
                split = wider | {path: replace(spec, shape=(rows, 2, width))}
                text = f"{name_of(path)} has three axes"
                yield Group(text, [self._with(text, split, GUESSED)], OF_LAYOUT)

    def _scales(self) -> Iterator[Group]:
        real = {p: s for p, s in self.arrays.items() if s.kind == "real"}
        for name in dict.fromkeys(path[1] for path in real):
            for word, bounds in _RANGES.items():
                text, own = f"{name} is {word}", [path for path in real if path[1] == name]
                changes: Iterator[Specs] = (
                    {p: replace(real[p], kind="wide", bound=bound) for p in own}  # type: ignore[arg-type]
                    for bound in bounds
                )
                yield Group(text, [self._with(text, c, GUESSED) for c in changes], OF_CASES)

    def _thresholds(self) -> Iterator[Group]:
        """A number that is compared with something may need another order of magnitude."""
        tests = [n for n in self.nodes if isinstance(n, ast.Compare) or _is_a_bound(n)]
        compared = {name.lstrip(".") for test in tests for name in variables_in(test)}
        written: list[Any] = [
            getattr(node, "value", None) for test in tests for node in ast.walk(test)
        ]
        given = [getattr(v, "size", v) for p, v in self._settings.items() if name_of(p) in compared]
        marks = sorted({n for n in written + given if type(n) in (int, float) and n > TINY})
        for path, spec in self._of_type(Number):
            is_compared = name_of(path) in compared and spec.size > 2 * TINY
            for word, k in {"large": 5, "small": 0.2}.items() if is_compared else ():
                text, sizes = f"{name_of(path)} is {word}", [spec.size * k, spec.size * k**3]
                sizes += [mark * k for mark in marks if (mark > spec.size) == (k > 1)]
                scaled = [self._with(text, {path: Number(size)}, GUESSED) for size in sizes]
                yield Group(text, scaled, OF_CASES)

    def _resized(self, change: Specs, standing: int) -> Variation:
        shapes = {name_of(path): getattr(spec, "shape", ()) for path, spec in change.items()}
        said = (f"{name} {'×'.join(map(str, shape))}" for name, shape in shapes.items() if shape)
        return self._with(f"it is given {', '.join(said)}", change, standing)

    def _shaped(self, change: Specs, standing: int) -> Variation:
        said = (f"{name_of(path)} has shape {vars(s)['shape']}" for path, s in change.items())
        return self._with(" and ".join(said), change, standing)


def _is_a_bound(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in BOUNDS
