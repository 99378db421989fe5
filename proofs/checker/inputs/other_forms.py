"""The same experiment with its data in another form, which the author may have meant."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from proofs.checker.inputs.experiment import Experiment
from proofs.checker.inputs.hints import K, N
from proofs.checker.inputs.specs import (
    CONTINUOUS,
    Array,
)


def with_other_labels(experiment: Experiment) -> Iterator[Experiment]:
    """With the labels in each other coding. Code is seldom right for all, and need not be."""
    for path, spec in experiment.specs.items():
        if isinstance(spec, Array) and spec.kind not in CONTINUOUS and spec.shape:
            one_hot = ["one-hot", "column one-hot"][: 1 + (len(spec.shape) == 2)]
            kinds = ["signs", "binary", "real", *one_hot * (min(spec.shape) > 1 < len(spec.shape))]
            yield from (
                experiment.changed({path: Array(spec.shape, k)}) for k in kinds if k != spec.kind
            )


def with_several_outputs(experiment: Experiment) -> Iterator[Experiment]:
    """With a row for each sample, where flat scores and labels may have been taken for one."""
    arrays = experiment.arrays
    if len(arrays) == 2 and all(spec.shape == (N,) for spec in arrays.values()):
        kinds = {"binary": "one-hot", "probability": "simplex"}
        yield experiment.changed(
            {p: Array((N, K), kinds.get(s.kind, s.kind)) for p, s in arrays.items()}
        )


def with_one_hot_labels(experiment: Experiment) -> Iterator[Experiment]:
    """With labels shaped like a matrix of scores that they were only broadcast against."""
    arrays = experiment.arrays
    shapes = {s.shape for s in arrays.values() if len(s.shape) == 2 and min(s.shape) > 1}
    for path, spec in arrays.items():
        if spec.kind in ("binary", "signs") and len(arrays) == 2:
            for shape, kind in product(shapes - {spec.shape}, ("one-hot", "column one-hot")):
                yield experiment.changed({path: Array(shape, kind)})
