"""Tries a derivative that disagrees on the narrower inputs that its author may count on.

Made-up arrays are independent and unconstrained. Real ones may be symmetric, sum to 1, or be 0
wherever a mask is, and right code may rely on that without saying so.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from proofs.checker.consistency.comparison import CAREFULLY, Comparison, compare
from proofs.checker.consistency.judgement import Judgement, judged
from proofs.checker.consistency.links import Link
from proofs.checker.consistency.trials import Trial
from proofs.checker.inputs.experiment import Failure
from proofs.checker.inputs.specs import Array, Path, constant, draw

_ITERATIONS = 60  # enough to halve an interval down to rounding
# Any other mistake reproduces the code's output, which a broken precondition would not do.
_INCONCLUSIVE = (None, "missing-path", "transposed", "penalty-form", "diagonal-only")


def under_preconditions(judgement: Judgement, comparison: Comparison) -> Judgement:
    """The judgement without its findings, if narrower inputs are rid of them."""
    if any(finding.mistake not in _INCONCLUSIVE for finding in judgement.findings):
        return judgement
    trial, (seeds, _) = comparison.trial, CAREFULLY
    if _agrees_once_settled(trial):
        doubt = "it agrees only once its iterations have settled, so read it by hand"
        return replace(judgement, findings=[], doubt=doubt, is_of_a_setting=True)
    by_seed = [dict(_preconditions(comparison, seed)) for seed in seeds]
    for when in by_seed[0]:
        points = {s: trial.point(s) | own[when] for s, own in zip(seeds, by_seed, strict=True)}
        with suppress(Failure, KeyError, ValueError):
            narrowed = compare(replace(trial, changes={}, _points=points), *CAREFULLY)
            if (found := judged(narrowed)) and found.agrees:
                if found.notes and "probabilities" in when and not trial.is_booster:
                    return found  # it is a lawful form, such as the gradient behind a softmax
                if {*map(_pair, comparison.opposed)} & {*map(_pair, narrowed.agreed)}:
                    doubt = f"it agrees only if {when}, so read it by hand"
                    return replace(judgement, findings=[], doubt=doubt, is_of_a_setting=True)
    return judgement


def _pair(link: Link) -> tuple[Path, Path]:
    return link.claim, link.variable


def _agrees_once_settled(trial: Trial) -> bool:
    """A rule may be that of a fixed point, which the search's single iteration does not reach."""
    specs = trial.experiment.specs
    counts = [p for p in specs if p[0] == trial.forward and trial.role_of(p) == "iterations"]
    longer = trial.experiment.changed(dict.fromkeys(counts, constant(_ITERATIONS)))
    with suppress(Failure):
        other = type(trial)(longer, trial.forward, trial.roles)
        return bool(counts) and compare(other, *CAREFULLY).is_agreement
    return False


def _preconditions(comparison: Comparison, seed: int) -> Iterator[tuple[str, dict[Path, Any]]]:
    """Each in words, with the arrays that change to meet it."""
    trial = comparison.trial
    given = trial.point(seed).items()
    arrays = {p: a for p, a in given if p in trial.experiment.specs and a.size > 1}
    reals = {path: array for path, array in arrays.items() if array.dtype.kind == "f"}
    variables = {link.variable for link in comparison.opposed}

    def drawn(path: Path, kind: str) -> Any:
        return draw(Array(arrays[path].shape, kind), path, seed)

    inside = {}
    if "log" in trial.partner.words and (inputs := variables & reals.keys()):
        inside = {path: drawn(path, "probability") for path in inputs}
        yield "its inputs are probabilities", inside
    for path, array in reals.items():
        name = trial.name_of(path)
        if array.ndim == 2 and len(array) == array.shape[1]:
            yield f"{name} is positive definite", {path: array @ array.T + np.eye(len(array))}
        if path in variables or any(link.variable == path for link in comparison.agreed):
            continue
        if array.ndim == 2:
            yield f"{name} starts with ones", {path: np.c_[np.ones(len(array)), array[:, 1:]]}
        may_be_labels = trial.role_of(path) not in ("X", "w", "b")
        for kind in ("one-hot", "column one-hot", "binary", "signs") * may_be_labels:
            yield f"{name} is {kind}", {path: drawn(path, kind)}
            yield f"{name} is {kind}, beside probabilities", {path: drawn(path, kind)} | inside
    for path in (path for path in arrays if path not in variables):
        mask = drawn(path, "binary").astype(arrays[path].dtype)
        for other in (other for other in reals if other != path):
            if reals[other].shape == mask.shape[mask.ndim - reals[other].ndim :]:
                when = f"{trial.name_of(other)} is 0 wherever {trial.name_of(path)} is"
                yield when, {path: mask, other: mask * reals[other]}
