"""Tries a model's own forward computation at large scores, where no named loss can be asked."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from proofs.checker.consistency.comparison import Comparison
from proofs.checker.consistency.recognition import plain_output
from proofs.checker.consistency.trials import Trial
from proofs.checker.inputs.experiment import Failure, Values
from proofs.checker.inputs.routines import Routine
from proofs.checker.report.findings import Example, Finding

_EXPONENTIATE = {"exp", "expit", "sigmoid", "softmax"}


def instability(comparison: Comparison, is_a_known_loss: bool) -> list[Finding]:
    """For a loss, a booster's derivatives or an activation that exponentiates."""
    trial, output = plain_output(comparison)
    partner, is_booster = trial.partner, comparison.trial.is_booster
    forward = trial.experiment.routines[: trial.forward + 1]
    has_exp = any(routine.words & _EXPONENTIATE for routine in forward)
    is_a_number = output and trial.outputs(trial.point(0), 0)[output].size == 1
    is_simple = not comparison.trial.upstreams or len(partner.required) == 1 or is_a_number
    if not (output and (is_a_known_loss or is_booster or (has_exp and is_simple))):
        return []

    def loss(values: Values) -> list[Any]:
        return [a for path, a in trial.outputs(values, 0).items() if is_booster or path == output]

    def gradients(values: Values) -> list[Any]:
        claims = comparison.trial.claims(0, values)
        return [claims[link.claim] for link in comparison.agreed if link.claim in claims]

    if broken := breakdown(partial(_scaled, trial, loss)):
        what = "a derivative" if is_booster else "the loss" if partner.required[1:] else "its value"
        return [overflow(partner, what, broken)]
    if trial.experiment.library == "numpy" and "exp" in comparison.trial.routine.words:
        broken = breakdown(partial(_scaled, comparison.trial, gradients))
    return (
        [overflow(comparison.trial.routine, "its gradient", broken, "gradient")] if broken else []
    )


def _scaled(trial: Trial, results: Callable[[Values], list[Any]], scale: float) -> float:
    """The size of some results, with every real array that many times as large."""
    values, specs = trial.point(0), trial.experiment.specs
    real = [
        p
        for p in trial.variables(0)
        if values[p].ndim and getattr(specs.get(p), "kind", "real") == "real"
    ]
    total = 0.0
    for sign in (1, -1):  # the true class may happen to lead
        scaled = {p: values[p] * scale * (sign if p == real[0] else 1) for p in real}
        total += sum(float(abs(array).sum()) for array in results(values | scaled))
    return total / 2


def breakdown(loss: Callable[[float], float]) -> tuple[float, float, float] | None:
    """The scale at which a loss stops being finite, its value there, and its value just before.

    No usual loss leaps from a moderate value past the largest float, so the arithmetic has failed.
    """

    def at(scale: float) -> float:
        try:
            return loss(scale)
        except Failure as failure:
            is_arithmetic = isinstance(failure.error, ArithmeticError) or "domain" in str(
                failure.error
            )
            return np.nan if is_arithmetic else 0.0

    if not np.isfinite(at(2)):
        return None
    high = next((2.0**k for k in range(2, 12) if not np.isfinite(at(2.0**k))), None)
    if high is None:
        return None
    low = high / 2
    for _ in range(8):
        middle = (low + high) / 2
        low, high = (middle, high) if np.isfinite(at(middle)) else (low, middle)
    events: list[str] = []
    with np.errstate(all="call", under="ignore", call=lambda event, _: events.append(event)):
        got = at(high)
    is_outside_its_domain = events[:1] == ["invalid value"]
    return (high, got, at(low)) if abs(at(low)) < 1e12 and not is_outside_its_domain else None


def overflow(
    routine: Routine, what: str, broken: tuple[float, float, float], part: str = "loss"
) -> Finding:
    scale, got, before = broken
    text = (
        f"{routine.name} is unstable: {what} is not finite at a large score: exp overflows, or a "
        "rounded probability of 0 or 1 reaches a logarithm or a divisor"
    )
    example = Example({"inputs": f"random ones times {scale:.3g}"}, str(got), f"about {before:.4g}")
    return Finding("unstable", "overflow", text, part, example, function=routine.name)
