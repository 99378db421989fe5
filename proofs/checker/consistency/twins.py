"""Finds functions that take a loss's arguments, and are nearly it or may be its derivative."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np

from proofs.checker.consistency import purpose
from proofs.checker.consistency.survey import Survey
from proofs.checker.consistency.trials import returned
from proofs.checker.discover import model_names, names
from proofs.checker.inputs.experiment import Experiment, Failure, Step
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import CONTINUOUS, Array, Number

_SAY_WHY = {"sum", "total", "mean", "avg", "average", "mse", "sse", "rss", "half", "likelihood"}


def disagreeing_twins(survey: Survey, checked: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """For the later of each two, how they differ. Either may be the wrong one."""
    losses = [
        r
        for r in survey.routines
        if not r.maker
        and (
            "loss" in checked.get(r.name, ())
            or (r in survey.through and model_names.claims_a_value(r.name) and len(r.required) > 2)
        )
    ]
    found = {}
    for first, second in combinations(losses, 2):
        said = {*names.words(first.name)} ^ {*names.words(second.name)}
        is_explained = said & _SAY_WHY or names.is_penalised_twin(second.name, first.name)
        if first.required == second.required and not (
            is_explained or first.calls(second) or second.calls(first)
        ):
            for experiment, _ in survey.partners.forward(first).runs[:1]:
                with suppress(Failure, StopIteration):
                    if how := _difference(experiment, second):
                        found[second.name] = (
                            f"it takes the same arguments as {first.name}, but {how}; read "
                            "both by hand"
                        )
    return found


def look_alikes(
    survey: Survey, checked: Mapping[str, Sequence[str]], lacks_db: bool
) -> dict[str, str]:
    """Those with no telling name that take all of a loss's arguments, and return arrays.

    Where nothing gives db, one that returns a number may, and need not take the penalty.
    """
    losses = [r for r in survey.routines if {"loss", "gradient"} & {*checked.get(r.name, ())}]
    found = {}
    for routine in survey.routines:
        name = routine.own_name
        if (
            routine.name in checked
            or names.parts_of(name)
            or names.has_another_job(name)
            or routine.moves_weights
        ):
            continue
        alike = (r for r in losses if r.maker is routine.maker and len(r.required) > 2)
        alike = (r for r in alike if not purpose.has_rules(r))  # its derivative is in its rule
        if loss := next(
            (r for r in alike if len({*r.required} - {*routine.parameters}) <= lacks_db), None
        ):
            runs = survey.partners.forward(routine).runs[:1]
            results = [
                a for e, run in runs for _, a in returned(run, e.last) if a.size > 1 or lacks_db
            ]
            arrays = (s for e, _ in runs for s in e.specs.values() if isinstance(s, Array))
            labels = {spec.shape[:1] for spec in arrays if spec.kind not in CONTINUOUS}
            is_per_sample = routine.required == loss.required and all(
                a.shape[:1] in labels for a in results
            )
            if not runs or (results and not is_per_sample):
                found[routine.name] = f"it may be a derivative of {loss.name}, so read it by hand"
    return found


def _difference(experiment: Experiment, other: Routine) -> str | None:
    settings = [path for path, spec in experiment.specs.items() if isinstance(spec, Number)]

    def both(seed: int, is_penalised: bool) -> np.ndarray:
        values = experiment.values(seed) | dict.fromkeys(
            settings * (not is_penalised), np.asarray(0.0)
        )
        runs = (own.run(values) for own in (experiment, replace(experiment, steps=(Step(other),))))
        return np.array(
            [next(a.item() for _, a in returned(run, 0, 1) if a.size == 1) for run in runs]
        )

    pairs = np.array([both(seed, False) for seed in range(3)])
    bare, ratios, gaps = pairs[0], np.divide(*pairs.T), np.subtract(*pairs.T)
    if np.ptp(gaps) < 1e-6 * min(abs(gaps[0]), np.ptp(pairs[:, 0])) and not np.isclose(*bare):
        return f"they always differ by {abs(gaps[0]):.4g}"
    if not np.allclose(ratios, ratios[0], rtol=1e-4, atol=0):
        return None
    sizes = {
        size for spec in experiment.specs.values() if isinstance(spec, Array) for size in spec.shape
    }
    factors = [
        (k * size) ** power for size in sizes - {1} for k in (1, 2, 0.5) for power in (1, -1)
    ]
    if np.isclose(ratios[0], factors, rtol=1e-4).any():
        return "one of them is a sum and the other a mean"
    is_ignored = np.isclose(both(0, True), bare, rtol=1e-9)
    return (
        "only one of them has the penalty" if np.isclose(*bare) and is_ignored.sum() == 1 else None
    )
