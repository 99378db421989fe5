"""The usual inputs at other sizes, so that no size passes for a constant or for another size."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from proofs.checker.inputs.specs import Array, Path, Same, Specs, constant
from proofs.checker.inputs.written_shapes import written_shapes
from proofs.checker.solution.geometry import Geometry
from proofs.checker.solution.questions import name_of
from proofs.checker.solution.variations import runs

Growth = Callable[[int, int], int]  # of a size and its rank among the sizes
# Each keeps the sizes' order and parity. The later ones keep ties such as d + 1, 2d and n - k + 1.
SPREAD: tuple[Growth, ...] = (
    lambda size, rank: size + 2 * rank + 4,
    lambda size, _: size + 4,
    lambda size, _: 3 * size,
    lambda size, _: 3 * size - 2,
)
NEAR: tuple[Growth, ...] = (
    lambda size, _: size + 2,
    lambda size, _: 5 * size,
    lambda size, _: 5 * size - 4,
)
_MOST_ENTRIES, _MOST_IN_LOOPS = 1500, 400  # of one array, since a student's call has a time limit


class OtherSizes:
    def __init__(self, geometry: Geometry, is_free: Callable[[Path], bool]) -> None:
        self.geometry, self.experiment = geometry, geometry.experiment
        self.arrays = self.experiment.arrays
        sizes = {size for spec in self.arrays.values() for size in spec.shape}
        fixed = {n for p, spec in self.arrays.items() if not is_free(p) for n in spec.shape}
        written = [*self._written()]
        fixed |= {size for size, axis in written if axis.isdecimal()}
        self.sizes, self.free = sizes, sorted(sizes - fixed - {1, *self._counts(is_free)})
        self.named = [size for size in self.free if size in dict(written)]

    def changes(self, sizes: list[int], growths: Collection[Growth]) -> Iterator[Specs]:
        """Those that suit the solution, and move as many of the sizes as can be moved."""
        runs_of = (sizes[:count] for count in range(len(sizes), 0, -1))
        for some in dict.fromkeys([*map(tuple, runs_of), *((size,) for size in sizes)]):
            for grow in growths:
                new = {size: grow(size, rank) for rank, size in enumerate(some)}
                is_apart = len({new.get(size, size) for size in self.sizes}) == len(self.sizes)
                if is_apart and self._suits(change := self._resized(new)):
                    yield change

    def _written(self) -> Iterator[tuple[int, str]]:
        """Each size that a docstring describes, with what it says."""
        for path, spec in self.experiment.specs.items():
            array = self.arrays.get(spec.path if isinstance(spec, Same) else path)
            axes = written_shapes(self.experiment.routines[path[0]]).get(name_of(path), [])
            if array and len(axes) == len(array.shape):
                yield from zip(array.shape, axes, strict=True)

    def _counts(self, is_free: Callable[[Path], bool]) -> Iterator[int]:
        """Integers among the inputs that may or may not be a size, which is then left alone."""
        for path, spec in self.experiment.specs.items():
            value = getattr(spec, "value", None)
            if not (self._is_a_width(path) and is_free(path)):
                items = value if isinstance(value, list | tuple) else [value]
                yield from (item for item in items if type(item) is int)
            if isinstance(spec, Array) and spec.kind.startswith("index"):
                beyond = self.experiment.changed({path: replace(spec, bound=999)})
                yield from [spec.bound] * runs(beyond, must_be_finite=False)

    def _is_a_width(self, path: Path) -> bool:
        routine, spec = self.experiment.routines[path[0]], self.experiment.specs[path]
        is_an_integer = type(getattr(spec, "value", None)) is int and len(path) == 2
        is_required = routine.is_maker and path[1] in routine.required
        return is_an_integer and is_required and not self.geometry.stacks

    def _resized(self, new: dict[int, int]) -> Specs:
        change: Specs = {}
        for path, spec in self.experiment.specs.items():
            if isinstance(spec, Array):
                bound = new.get(spec.bound, spec.bound) if "index" in spec.kind else spec.bound
                shape = tuple(new.get(size, size) for size in spec.shape)
                change[path] = replace(spec, shape=shape, bound=bound)
            elif self._is_a_width(path):
                change[path] = constant(new.get(size := vars(spec)["value"], size))
        return {path: spec for path, spec in change.items() if spec != self.experiment.specs[path]}

    def _suits(self, change: Specs) -> bool:
        nodes = (node for routine in self.experiment.routines for node in routine.nodes)
        has_loops = any(isinstance(node, ast.For | ast.While) for node in nodes)
        most = _MOST_IN_LOOPS if has_loops and self.geometry.stacks else _MOST_ENTRIES
        for path, spec in self.experiment.changed(change).arrays.items():
            now, before = math.prod(spec.shape), math.prod(self.arrays[path].shape)
            lacks_a_class = now < spec.bound and self.arrays[path].bound <= before
            if lacks_a_class or now > max(most, before):
                return False
        return runs(self.experiment.changed(change)) and self.geometry.fits(change, False)
