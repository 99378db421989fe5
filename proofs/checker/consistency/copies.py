"""Data made of copies of one sample, on which it does not matter which samples the code draws."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from proofs.checker.discover import model_names
from proofs.checker.inputs.experiment import Experiment, Failure
from proofs.checker.inputs.specs import Copies

_MIXED = ((0, 1), (0, 0, 1), (1, 1, 0, 1, 0))  # orders in which two samples are repeated


def with_copies_of_a_sample(experiment: Experiment) -> Iterator[Experiment]:
    roles = {p: model_names.any_role_of(str(p[-1]).lstrip(".")) for p in experiment.arrays}
    data = {path: spec for path, spec in experiment.arrays.items() if roles[path] in ("X", "y")}
    if {"X", "y"} <= {*roles.values()}:
        for count in set.intersection(*({*spec.shape} for spec in data.values())) - {1}:
            yield experiment.changed(
                {p: replace(s, copies=Copies(s.shape.index(count))) for p, s in data.items()}
            )


def has_copies(experiment: Experiment) -> bool:
    return any(spec.copies for spec in experiment.arrays.values())


def is_a_mixture(experiment: Experiment, gradient: Callable[[Experiment], Any]) -> bool:
    """Whether the gradient on copies of two samples lies between those on copies of either.

    Copies of one would hide features that are paired with the labels of other samples.
    """

    def on(order: tuple[int, ...]) -> Any:
        arrays = ((p, s, s.copies) for p, s in experiment.arrays.items() if s.copies)
        changes = {p: replace(s, copies=Copies(own.axis, order)) for p, s, own in arrays}
        return np.ravel(gradient(experiment.changed({**changes})))

    with suppress(Failure, KeyError, ValueError):
        first = on((0,))
        apart = on((1,)) - first
        for mixed in (on(order) - first for order in _MIXED):
            share = np.clip(mixed @ apart / (apart @ apart), 0, 1)
            if not np.linalg.norm(mixed - share * apart) < 0.01 * np.linalg.norm(apart):
                return False
        return True
    return False
