"""Judges training in another process: by its first step, or by where it ends."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from proofs.checker.call.layouts import Layout
from proofs.checker.call.outputs import Crash
from proofs.checker.checks.trainers import Trainer, TrainingRun
from proofs.checker.checks.training_outcome import Training
from proofs.checker.confirm.channel import Channel
from proofs.checker.confirm.own_derivatives import arrays
from proofs.checker.consistency.large_scores import breakdown
from proofs.checker.consistency.training_faults import hessian_fault
from proofs.checker.consistency.training_round import RETURNED, USUAL, Round
from proofs.checker.consistency.training_step import TrainingStep, cosine
from proofs.checker.diagnose.reference_loss import Probe, ReferenceLoss
from proofs.checker.inputs.experiment import Values
from proofs.checker.inputs.specs import Path
from proofs.checker.load.plain_data import decoded
from proofs.checker.load.time_limits import TooSlow
from proofs.checker.report.findings import Finding

_DOWNHILL = -0.5  # the cosine of a step on one batch, or of one that was rescaled


@dataclass(frozen=True)
class Descent:
    """What the first step of training was seen to go down."""

    steps: Sequence[TrainingStep]

    @staticmethod
    def of(proposals: Sequence[Any], channel: Channel) -> Descent:
        first, second = (_Step(proposal, channel) for proposal in proposals)
        return Descent([first, second])

    def _lowers(self, key: Path) -> bool:
        gradients = ((step, step.derivatives.get(key)) for step in self.steps)
        return all(
            g is not None and (step.follows(g) < 0 or cosine(step.change(step.base), g) < _DOWNHILL)
            for step, g in gradients
        )

    def _follows(self, key: Path) -> bool:
        return all(key in s.derivatives and s.follows(s.derivatives[key]) for s in self.steps)

    @property
    def _keys(self) -> list[Path]:
        return [key for key in self.steps[0].derivatives if key]

    @property
    def is_sound(self) -> bool:
        """Whether it updates every weight, and inverts no matrix but the Hessian."""
        first = self.steps[0]
        is_newton = first.hessian(first.base) is not None
        return not (any(first.left_out()) or (is_newton and hessian_fault([*self.steps])))

    @cached_property
    def usual_losses(self) -> set[str]:
        """Those of a linear model. They are computed here, from the loop's data and weights."""
        keys = (key for key in self._keys if key[0] == USUAL and self._lowers(key))
        return {key[1] for key in keys if self._follows(key)}

    @property
    def follows_a_callee(self) -> bool:
        return all(any(s.follows(g) < 0 for _, g in s.offered_gradients()) for s in self.steps)

    @property
    def follows_its_own_number(self) -> bool:
        return any(self._lowers(key) or self._follows(key) for key in self._keys)

    @property
    def is_unstable(self) -> bool:
        losses = (k for k in self._keys if k[0] in (RETURNED, "self") and self._follows(k))
        return any(breakdown(partial(self.steps[0].scaled, key)) for key in losses)


def outcome_findings(
    name: str, proposal: Any, channel: Channel, truth: ReferenceLoss
) -> list[Finding]:
    return Training(_Trainer(name, proposal, channel, truth)).findings()


class _Step(TrainingStep):
    def __init__(self, proposal: Any, channel: Channel) -> None:
        self.ask = partial(channel, proposal["round"])
        self.start, self.values = (arrays(decoded(proposal[key])) for key in ("start", "values"))
        self.base = self.round(self.start)

    def round(self, weights: Values) -> Round:
        *held, matrices = self.ask(weights)
        before, after, given = map(arrays, held)
        return Round(None, weights, before | weights, after, given, matrices)  # type: ignore[arg-type]

    def scaled(self, key: Path, scale: float) -> float:
        try:
            return super().scaled(key, scale)
        except Crash:
            return 0.0


class _Trainer(Trainer):
    has_pace = takes_strength = False

    def __init__(self, name: str, proposal: Any, channel: Channel, truth: ReferenceLoss) -> None:
        self.name, self.proposal, self.channel = name, proposal, channel
        self.truth, self.submission = truth, channel.submission
        self.has_pace, self.takes_strength = proposal["has_pace"], proposal["takes_strength"]

    def layouts(self) -> Iterator[Layout]:
        return (Layout(**layout) for layout in self.proposal["layouts"])

    def run(
        self, layout: Layout, problem: Probe, length: float = 1, step: float = 1
    ) -> TrainingRun:
        try:
            run = TrainingRun(**self.channel(self.proposal["run"], layout, problem, length, step))
        except Crash as crash:
            raise TooSlow if crash.mistake == "too-slow" else crash from None
        is_scored = run.scores is None or np.shape(run.scores) == problem.z.shape
        if not is_scored or np.shape(run.decisions) != problem.y.shape:
            raise ValueError("it gives no prediction for each sample")
        return run
