"""The changes to a guess that may mend an error, or lead from one run to a better one."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import product
from types import SimpleNamespace
from typing import Any

import numpy as np

from proofs.checker.discover import model_names
from proofs.checker.inputs.blame import compared_in, culprits_in, guard_at, own_frames, variables_at
from proofs.checker.inputs.earlier_calls import candidates
from proofs.checker.inputs.experiment import Experiment, Failure, Run, leaves
from proofs.checker.inputs.hints import LAYOUTS, Hints, objects_with
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import (
    CONTINUOUS,
    GLOBALS,
    Array,
    Constant,
    Container,
    Number,
    Path,
    Result,
    Same,
    Spec,
    Specs,
    Upstream,
    constant,
)
from proofs.checker.inputs.written_shapes import D, H, K
from proofs.checker.load.stand_ins import Nothing

Move = tuple[float, Specs]  # how unlikely a change is, and the change
_LARGEST = 20_000  # entries in an array
_RECORD = Container("record")
_OF_FRAMES = ("values", "iloc", "loc", "to_numpy", "columns", "index", "iterrows")


class Moves:
    """The changes that may mend a failure, or lead from one run to a better one."""

    def __init__(
        self,
        experiment: Experiment,
        outcome: Failure | Run,
        hints: Callable[[Routine], Hints],
        made: Callable[[], list[Specs]],
    ) -> None:
        self.experiment, self.specs, self.made = experiment, experiment.specs, made
        self.failure = outcome if isinstance(outcome, Failure) else None
        self.run = outcome.run if isinstance(outcome, Failure) else outcome
        self.index = self.failure.step if self.failure else experiment.last
        self.routine, self._hints = experiment.steps[self.index].routine, hints
        self.blamed: set[str] = set()
        self.inner: set[str] = set()
        self.culprits: set[Path] = set()
        self._compared: list[tuple[Any, Any]] = []
        said = str(self.failure.error)[:400] if self.failure else ""
        if self.failure and (frames := own_frames(self.failure)):
            if guard := guard_at(self.routine, frames[-1][0].f_code, frames[-1][1]):
                self._compared = [*compared_in(guard, frames[-1][0])]
                said += ast.unparse(guard)
            self.blamed = variables_at(self.routine, frames[0][0].f_code, frames[0][1])
            self.inner = variables_at(self.routine, frames[-1][0].f_code, frames[-1][1])
            self.culprits = culprits_in(self.failure, frames[-1][0], self.inner)
            if frames[-1][0].f_locals.get("self") is not frames[0][0].f_locals.get("self"):
                self.inner = {name for name in self.inner if name[0] != "."}  # another object's
        self._is_of_shapes = bool(
            re.search("shape|broadcast|aligned|mismatch|size|dim|axis|len\\(", said)
        )
        self._is_of_integers = bool(re.search(r"integer|[Ll]ong|int64", said))
        self._is_of_lists = bool(re.search(r"not iterable|no len|'append'|concatenate list", said))
        self.sources = self.routine.sources(self.blamed) | self.inner

    def hints(self, path: Path) -> Hints:
        is_held = path[0] == GLOBALS or path[1].startswith(".")
        return self._hints(self.routine if is_held else self.experiment.steps[path[0]].routine)

    def __iter__(self) -> Iterator[Move]:
        yield from self._additions()
        free = [
            path
            for path in self.specs
            if not isinstance(getattr(self.specs[path], "value", None), Nothing)
            if path[0] <= self.index and not self.hints(path).is_settled(path[1])
        ]
        suspicion = {path: self._distance(path) for path in free}
        for path, distance in suspicion.items():
            for cost, change in self._of(path):
                yield distance + cost, change
        if self.failure:
            yield from self._resizings(suspicion)
            yield from self._reshapings(suspicion)
            yield from self._replacements(suspicion)
            yield from self._one_hot_labels(suspicion)
        elif not self._is_finite:  # a logarithm or a root may need positive inputs
            real = {
                p: s
                for p in free
                if isinstance(s := self.specs[p], Array) and s.kind in ("real", "binary")
            }
            inside: Specs = {path: replace(spec, kind="probability") for path, spec in real.items()}
            yield from ((0, {path: spec}) for path, spec in inside.items())
            yield 0.1, inside

    def _distance(self, path: Path) -> float:
        """From the expression that failed."""
        if not self.failure:
            return 0.5
        if path in self.culprits:
            return 0
        own = {key.lstrip(".") for key in path[1:] if isinstance(key, str)}
        is_here = path[0] == self.index
        last = next(key for key in reversed(path) if isinstance(key, str)).lstrip(".")
        if last in {name.lstrip(".") for name in self.blamed | self.inner}:
            return 0 if is_here else 0.3
        if own & {name.lstrip(".") for name in self.sources}:
            return 0.7 if is_here else 1
        return 3 if is_here and self.blamed else 1.5

    def _of(self, path: Path) -> Iterator[Move]:
        spec, hints = self.specs[path], self.hints(path)
        if len(path) == 2 and path[0] > 0 and not path[1].startswith("."):
            for cost, wire in wirings(self.experiment, self.run, path):
                yield 0.5 + cost / 2, {path: wire}
        if isinstance(spec, Same | Result | Upstream):
            if self.failure:
                yield from ((2 + i / 4, {path: o}) for i, o in enumerate(hints.options(path)[:6]))
            return
        is_a_setting = isinstance(spec, Number) or self._is_a_constructor_s(path)
        if isinstance(spec, Number) and self._is_of_integers:
            yield 0.2, {path: constant(2)}
        if is_a_setting and path in self.culprits:
            yield from ((place / 16, {path: o}) for place, o in enumerate(self._sizes(path)))
        if isinstance(spec, Array):
            for cost, array in _variants(spec, self.specs):
                is_reshaped, is_integer = array.shape != spec.shape, array.kind.startswith("index")
                is_apt = (
                    is_reshaped if self._is_of_shapes else is_integer or not self._is_of_integers
                )
                yield (
                    cost + 1.2 * (not is_apt) - 0.6 * (is_integer and self._is_of_integers),
                    {path: array},
                )
        elif isinstance(spec, Number) and not self.failure and not self._is_finite:
            yield 0.5, {path: constant(2)}  # perhaps an exponent, on a negative base
        elif not self.failure and not isinstance(spec, Number):
            is_size = isinstance(spec, Constant) and type(spec.value) is int
            if is_size:  # such as the number of samples, which only divides
                yield 0.3, {path: Number()}  # or a slope, as in m x + c
                for size in self._axes - {1}:
                    yield 1.5, {path: constant(size)}
            return
        is_list = isinstance(spec, Array) and "ambiguous" not in str(
            self.failure and self.failure.error
        )
        for place, option in enumerate(hints.options(path)):
            if (
                self.failure
                or (isinstance(option, Array) and is_list)
                or _is_size(option, self._axes, spec)
            ):
                cost = (1 if self.failure else 2) + math.log2(1 + place) / 2
                is_flattened = isinstance(spec, Array) and not getattr(option, "shape", ())
                cost += 1.5 * (
                    is_flattened and self._is_of_shapes and hints.role(path[1]) in ("X", "w", "y")
                )
                yield cost, hints.filled(path, option, LAYOUTS[0])
        if self.failure and len(path) == 2 and not isinstance(spec, Constant | Number):
            for place, made in enumerate(self.made()):
                cost = (0.2 if isinstance(spec, Container) else 2) + place / 8
                yield cost, {(*path, *inner): own for inner, own in made.items()}

    def _is_a_constructor_s(self, path: Path) -> bool:
        return path[0] != GLOBALS and self.experiment.steps[path[0]].routine.is_maker

    def _sizes(self, path: Path) -> list[Spec]:
        """The sizes of layers, where the error asks for an integer or for a list."""
        outputs = fitting_layouts(self.experiment)[0]["scores"].shape
        last = K if K in outputs else 1
        if self._is_of_lists:
            return [constant(sizes) for sizes in ([H, last], [D, H, last], [H, 4])]
        if not self._is_of_integers or not self._is_a_constructor_s(path):
            return []
        taken = [getattr(spec, "value", None) for spec in self.specs.values()]
        return [constant(size) for size in sorted((D, last, H), key=taken.count)]

    @cached_property
    def _is_finite(self) -> bool:
        return all(np.isfinite(array).all() for _, array in leaves(self.run.results[-1], ()))

    @cached_property
    def _axes(self) -> set[int]:
        return {size for s in self.specs.values() if isinstance(s, Array) for size in s.shape}

    def _additions(self) -> Iterator[Move]:
        """What the code asked for and did not find, and what has so far kept its default."""
        error, receiver = (
            self.failure and self.failure.error,
            self.experiment.steps[self.index].receiver,
        )
        wanted: list[tuple[float, Path]] = []
        if isinstance(error, KeyError) and error.args and isinstance(error.args[0], str | int):
            tables = [p for p, spec in self.specs.items() if spec == Container("dict")]
            wanted += [(self._distance(p), (*p, error.args[0])) for p in tables]
        elif isinstance(error, AttributeError) and isinstance(error.obj, SimpleNamespace):
            wanted += [(0, (*p, error.name)) for p, s in self.specs.items() if s == _RECORD]
        elif isinstance(error, NameError) and error.name in self.routine.submission.variables:
            wanted.append((0, (GLOBALS, error.name)))
        elif isinstance(error, NameError) and error.name in self.routine.submission.failures:
            yield 0, {(GLOBALS, error.name): constant(Nothing())}  # it may only log or plot
        elif error and receiver is not None:
            held = self.run.results[receiver]
            lacked = getattr(error, "name", None) if getattr(error, "obj", None) is held else None
            for name in sorted(self.sources | {f".{lacked}"} - {".None"}):
                is_absent = name.startswith(".") and getattr(held, name[1:], None) is None
                if is_absent and not self._is_made_elsewhere(name):
                    wanted.append((0 if name in self.blamed | self.inner else 1, (receiver, name)))
        for cost, path in wanted:
            for place, layout in enumerate(
                fitting_layouts(self.experiment)[:4] * (path not in self.specs)
            ):
                yield cost + place / 4, self.hints(path).guess(path, layout)
        for index, step in enumerate(self.experiment.steps[: self.index + 1]):
            for name, parameter in step.routine.parameters.items():
                path, hints = (index, name), self._hints(step.routine)
                if path in self.specs or (not error and self.experiment.last > index):
                    continue
                if error or parameter.default is None or parameter.default is False:
                    wires = [wire for _, wire in wirings(self.experiment, self.run, path)]
                    for place, option in enumerate([*wires[:3], *hints.options(path)[:8]]):
                        yield (
                            1.5 + self._distance(path) + place / 4,
                            hints.filled(path, option, LAYOUTS[0]),
                        )

    def _is_made_elsewhere(self, attribute: str) -> bool:
        """A cache that a forward pass leaves must come from there, and is never made up."""
        return (
            model_names.any_role_of(attribute[1:]) not in ("w", "b", "l2", *("n", "d", "classes"))
            and self.experiment.last > 1
        )

    def _replacements(self, suspicion: Mapping[Path, float]) -> Iterator[Move]:
        """Where a value lacks a method, a data frame or an object of the author's may have it."""
        assert self.failure
        error, submission = self.failure.error, self.routine.submission
        lacked = "__call__" if "not callable" in str(error) else getattr(error, "name", None)
        if not (lacked and isinstance(error, AttributeError | TypeError)):
            return
        arrays = {p: s for p in suspicion if isinstance(s := self.specs[p], Array) and s.shape}
        if lacked in _OF_FRAMES:
            frames: Specs = {path: replace(spec, is_frame=True) for path, spec in arrays.items()}
            yield from ((suspicion[path], {path: frame}) for path, frame in frames.items())
        elif not hasattr(np.ndarray, lacked) and self._is_read(lacked):
            for path in (path for path in self.culprits & suspicion.keys() if len(path) == 2):
                if path in arrays and not model_names.any_role_of(lacked):  # as in `x.value`
                    yield 0, {path: _RECORD, (*path, lacked): arrays[path]}
                yield 0.1, {path: _RECORD} | self.hints(path).guess((*path, lacked), LAYOUTS[1])
        for place, value in enumerate(objects_with(submission, lacked)[:4]):
            yield from ((far + place / 4, {path: value}) for path, far in suspicion.items())

    def _is_read(self, attribute: str) -> bool:
        """Whether it is used as a setting in a record is, and is never called."""
        calls = (node.func for node in self.routine.nodes if isinstance(node, ast.Call))
        return attribute != "__call__" and all(getattr(f, "attr", "") != attribute for f in calls)

    def _one_hot_labels(self, suspicion: Mapping[Path, float]) -> Iterator[Move]:
        """Labels that do not broadcast with a matrix of outputs may have to be shaped like it."""
        assert self.failure
        said = str(self.failure.error)[:400]
        shapes = [(int(a), int(b)) for a, b in re.findall(r"\((\d+), ?(\d+)\)", said)]
        for path, distance in suspicion.items() if "broadcast" in said else ():
            spec, name = self.specs[path], str(path[-1]).lstrip(".")
            if isinstance(spec, Array) and self.hints(path).role(name) == "y":
                for shape in (s for s in shapes if min(s) > 1 and {*s} & {*spec.shape}):
                    kind = "one-hot" if shape[0] in spec.shape else "column one-hot"
                    yield distance + 0.3, {path: Array(shape, kind)}

    def _reshapings(self, suspicion: Mapping[Path, float]) -> Iterator[Move]:
        """Where a guard wants two shapes to be equal, one of them may have to become the other."""
        for (old, new), (path, distance) in product(self._compared, suspicion.items()):
            spec = self.specs[path]
            if isinstance(spec, Array) and spec.shape == old and 0 < np.prod(new) <= _LARGEST:
                is_paired = len(new) == 2 and min(new) > 1 and spec.kind not in CONTINUOUS
                kind = "one-hot" if is_paired else spec.kind.replace("one-hot", "binary")
                yield distance, {path: Array(tuple(new), kind.removeprefix("column "), spec.bound)}

    def _resizings(self, suspicion: Mapping[Path, float]) -> Iterator[Move]:
        """Where an error names two sizes, one of them may have to become the other."""
        assert self.failure
        sizes = [size for size, _ in self._compared if not np.ndim(size)]
        sizes = sizes or _sizes_in(str(self.failure.error))
        is_too_short = isinstance(self.failure.error, IndexError) and len(sizes) == 1
        wanted = sorted(self._axes) if is_too_short else sizes
        if "too many values" in str(self.failure.error):  # it says only how many it expects
            sizes = sorted(self._axes)
        for old, new in ((a, b) for a in sizes for b in wanted if a != b and b):
            everywhere: Specs = {}
            for path, distance in suspicion.items():
                spec = self.specs[path]
                for resized in _resized(spec, old, new):
                    everywhere.setdefault(path, resized)
                    yield distance + 0.4 + (new == 1) / 2, {path: resized}
                for resized in _resized(spec, old - 1, new - 1) if min(old, new) > 2 else ():
                    yield distance + 0.7, {path: resized}  # the code appends a bias to it
                if (
                    isinstance(spec, Array)
                    and spec.shape
                    and max(spec.shape) == math.prod(spec.shape)
                ):
                    length = max(spec.shape) + new - old  # it is cut into pieces
                    if 1 < length < _LARGEST and distance < 1:
                        shape = tuple(length if size > 1 else 1 for size in spec.shape)
                        yield distance + (0.6 if old else 0), {path: replace(spec, shape=shape)}
            if len(everywhere) > 1:
                yield 0.6 + (new == 1), everywhere


def fitting_layouts(experiment: Experiment) -> list[dict[str, Array]]:
    """The layouts, with those first that have most in common with an experiment."""
    present = set(experiment.specs.values())
    return sorted(LAYOUTS, key=lambda layout: -len(present & {*layout.values()}))


def _is_size(option: Spec, axes: set[int], spec: Spec) -> bool:
    value = getattr(option, "value", None)
    return isinstance(spec, Number) and type(value) is int and value in axes - {1}


def _sizes_in(message: str) -> list[int]:
    message = re.sub(
        r"\((dim|axis) \d\)|(axis|dimension|operand|dim) \d+|(float|int)\d+|\d-?D\b",
        "",
        message[:400],
    )
    sizes = [
        int(number)
        for number in re.findall(r"(?<![\w.])\d{1,5}(?![\w.])", message.replace("x", " "))
    ]
    if re.search(r"reshape|invalid for", message):
        shapes = re.findall(r"[(\[]([\d, ]+)[)\]]", message)
        sizes = [math.prod(map(int, re.findall(r"\d+", shape))) for shape in shapes] + sizes
    return list(dict.fromkeys(sizes))[:6]


def _resized(spec: Spec, old: int, new: int) -> Iterator[Spec]:
    if isinstance(spec, Constant) and type(spec.value) is int and spec.value == old:
        yield constant(new)
    if not isinstance(spec, Array):
        return
    if spec.bound and spec.bound > min(old, new) > 1:
        yield replace(spec, bound=min(old, new))
    for axis in (axis for axis, size in enumerate(spec.shape) if size == old):
        shape = (*spec.shape[:axis], new, *spec.shape[axis + 1 :])
        if math.prod(shape) <= _LARGEST:
            yield replace(spec, shape=shape)


def _variants(spec: Array, specs: Specs) -> Iterator[tuple[float, Array]]:
    """The same argument with other entries, or turned another way."""
    shape = spec.shape
    axes = [size for s in specs.values() if isinstance(s, Array) for size in s.shape if size > 1]
    kinds = ["binary", "probability", "real", "signs", "mask"] if shape else ["real"]
    if sum(size > 1 for size in shape) > 1 or (len(shape) == 1 and len(set(axes)) < 3):
        kinds += ["one-hot", "simplex"]
    kinds += ["column one-hot", "column simplex"] * (len(shape) == 2 and shape[0] > 1)
    for place, kind in enumerate(kinds):
        yield 0.8 + place / 16, Array(shape, kind, is_frame=spec.is_frame)
    for bound in dict.fromkeys([spec.bound or 2, *axes[::-1], 2]):
        yield 1, Array(shape, "index", bound)
        yield 1.3, Array(shape, "index from 1", bound)
    squeezed = tuple(size for size in shape if size > 1)
    kind = spec.kind.removeprefix("column ")
    turned = kind if kind != spec.kind or kind not in ("one-hot", "simplex") else f"column {kind}"
    yield 1, replace(spec, shape=shape[::-1], kind=turned)
    flat = spec.kind if kind not in ("one-hot", "simplex") else "binary"
    others = [squeezed, (*squeezed, 1), (1, *squeezed), shape[1:], shape[:-1]]
    others += [(*shape[:i], 1, *shape[i + 1 :]) for i in range(len(shape))]
    for other in others:
        yield 1.1, replace(spec, shape=other, kind=flat)
    for size in dict.fromkeys(axes):
        yield 1.8, replace(spec, shape=(size,), kind=flat)
        if len(shape) < 3:
            yield 2, replace(spec, shape=(*shape, size))
            yield 2, replace(spec, shape=(size, *shape))


def wirings(experiment: Experiment, run: Run, path: Path) -> list[tuple[float, Spec]]:
    """What an argument may take from the earlier calls, each with how unlikely that is."""
    taken = {spec for other, spec in experiment.specs.items() if other[0] == path[0]}
    return [(cost, spec) for cost, spec in candidates(experiment, run, path) if spec not in taken]
