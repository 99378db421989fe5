"""Keeps windows fitting their arrays, with nothing left over, as strides and sizes change."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from proofs.checker.inputs.experiment import Experiment, Failure, leaves
from proofs.checker.inputs.specs import Array, Path, Specs

_MOST_GROWTH = 6


class Geometry:
    """How the shape of a forward pass's result follows from its integers and its arrays' sizes."""

    def __init__(self, experiment: Experiment, forward: int) -> None:
        self.experiment, self.forward = experiment, forward
        specs = experiment.specs.items()
        self.stacks = {p: s for p, s in specs if isinstance(s, Array) and len(s.shape) > 2}

    def fitted(self, change: Specs) -> Iterator[Specs]:
        """The change alone, and then with more and more room for windows in the first stack."""
        yield from [change] * self.fits(change)
        for path, spec in [*self.stacks.items()][:1]:
            free = [k for k in range(1, len(spec.shape)) if self.shape({path: grown(spec, [k], 6)})]
            for more in range(1, _MOST_GROWTH * bool(free)):
                roomier = change | {path: grown(spec, free, more)}
                yield from [roomier] * self.fits(roomier)

    def fits(self, change: Specs, must_reshape: bool = True) -> bool:
        shape = self.shape(change)
        if shape is None or (must_reshape and shape == self.shape({})):
            return False
        return self._full_axes(change) >= self._usually_full

    @cached_property
    def _usually_full(self) -> set[tuple[Path, int]]:
        return self._full_axes({})

    def _full_axes(self, change: Specs) -> set[tuple[Path, int]]:
        """Those of the first stack along which one entry less would give another shape, or none."""
        shape, specs = self.shape(change), self.experiment.changed(change).specs
        return {
            (path, axis)
            for path, spec in specs.items()
            if path in [*self.stacks][:1] and isinstance(spec, Array)
            for axis in range(len(spec.shape))
            if self.shape(change | {path: grown(spec, [axis], -1)}) != shape
        }

    def shape(self, change: Specs) -> tuple[int, ...] | None:
        experiment = self.experiment.changed(change)
        with suppress(Failure, ZeroDivisionError):  # an empty array cannot be drawn
            result = experiment.run(experiment.values(0), self.forward).results[-1]
            return next((array.shape for _, array in leaves(result, ())), None)
        return None


def grown(spec: Array, axes: Collection[int], more: int) -> Array:
    return replace(spec, shape=tuple(n + more * (k in axes) for k, n in enumerate(spec.shape)))
