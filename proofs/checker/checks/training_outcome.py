"""Judges code that shows no gradient, by what any training must do."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from proofs.checker.call.layouts import Layout
from proofs.checker.checks.trainers import Trainer, TrainingRun
from proofs.checker.diagnose.reference_loss import Array, Probe, ReferenceLoss
from proofs.checker.discover import names
from proofs.checker.load.execution import described
from proofs.checker.load.time_limits import TooSlow
from proofs.checker.report.findings import Example, Finding

_SAMPLES, _FEATURES = 60, 3
_DATA = {"data": f"{_SAMPLES} noisy samples of {_FEATURES} standardised features"}
# Its settings suit other data. So before training is called wrong, it gets these multiples of its
# iterations and of its learning rate.
_SECOND_CHANCES = {"more iterations": (20, 1), "a smaller learning rate": (20, 0.01)}
_FLIPPED = 0.85  # of the predictions; a random start leaves some near the boundary unflipped
_REACHED = 1e-8  # the least loss is itself known no better
_SHORTFALL = 0.25  # of the way from zero weights down to the least loss


class Training:
    def __init__(self, trainer: Trainer) -> None:
        self.trainer, self.name, self.truth = trainer, trainer.name, trainer.truth
        self.problem = _problem(self.truth)
        self.facts: dict[str, str] = {}
        self.notes: list[str] = []

    def findings(self) -> list[Finding]:
        """Under the first layout that leaves none, or else the first that runs."""
        outcomes = []
        for layout in self.trainer.layouts():
            try:
                found = list(self._judge(layout))
            except TooSlow:
                return [self._finding("error", "too-slow", "fails: it does not finish")]
            except (Exception, SystemExit) as error:
                found = [self._finding("error", "crash", f"fails: it raises {described(error)}")]
            if not found:
                self.facts = {"X": layout.samples, "y": layout.targets}
                self.facts |= {"labels": layout.labels} if self.truth.is_binary else {}
                return []
            outcomes.append(found)
        self.notes = []
        return min(outcomes, key=lambda found: found[0].kind == "error")

    def _finding(self, kind: str, mistake: str, text: str, shown: Example | None = None) -> Finding:
        return Finding(kind, mistake, f"{self.name} {text}", "training", shown, function=self.name)

    def _wrong(self, mistake: str, text: str, got: float | str, expected: float | str) -> Finding:
        shown = Example(_DATA, got, expected)
        return self._finding("wrong-value", mistake, f"is wrong: {text}", shown)

    def _judge(self, layout: Layout) -> Iterator[Finding]:
        self.notes = []
        run = self.trainer.run(layout, self.problem)
        if run.changed:
            yield self._finding("side-effect", "changed-input", "changes the caller's X or y")
        if fault := self._fault(layout, run):
            if need := self._remedy(layout):
                self.notes.append(f"{self.name} needs {need} on lossproof's data")
            else:
                yield fault
        elif run.scores is not None:
            excess = self._loss(run) - self._least_loss(has_intercept=True)
            place = f"{excess:.2g} above" if excess > _REACHED else "at"
            self.notes.append(f"{self.name} ends {place} the least unpenalised loss")
            with suppress(TooSlow):
                yield from self._wrong_optimum(layout, run)
                yield from self._rewarded_weights(layout, run)

    def _remedy(self, layout: Layout) -> str | None:
        for need, pace in _SECOND_CHANCES.items():
            with suppress(TooSlow):
                run = self.trainer.run(layout, self.problem, *pace)
                # A few small steps lower the loss even if one weight is climbing.
                if not self._fault(layout, run, *pace) and (pace[1] == 1 or self._is_near(run)):
                    return need
        return None

    def _fault(self, layout: Layout, run: TrainingRun, *pace: float) -> Finding | None:
        if not (end := self._loss(run)) < (start := self._untrained_loss(run)):
            measure = "loss" if run.scores is not None else "error rate"
            text = f"training does not lower the {measure}, as with a wrong sign or step"
            got = end if np.isfinite(end) else str(end)
            return self._wrong("does-not-learn", text, got, f"less than {start:.6g}")
        if self.truth.is_binary:
            flipped = replace(self.problem, y=sum(self.truth.labels) - self.problem.y)
            other = self.trainer.run(layout, flipped, *pace)
            if (share := float(np.mean(other.decisions != run.decisions))) < _FLIPPED:
                text = "flipping the labels does not flip the predictions"
                return self._wrong("not-symmetric", text, f"{share:.0%} flipped", "nearly all")
        return None

    def _wrong_optimum(self, layout: Layout, run: TrainingRun) -> Iterator[Finding]:
        """Training has settled if neither more iterations nor a smaller step moves it."""
        code = self.trainer.submission.code
        if self._is_near(run) or not code or names.may_stop_short(code):
            return
        first, second = (self.trainer.run(layout, self.problem, *p) for p in ((4, 1), (10, 0.5)))
        if first.scores is None or second.scores is None or self._is_near(first):
            return
        is_settled = abs(first.scores - second.scores).max() < 1e-4 * np.ptp(first.scores)
        if is_settled and self.trainer.has_pace:
            text = "training settles far from the least loss, so it follows another gradient"
            least = self._least_loss(has_intercept=True)
            yield self._wrong("wrong-optimum", text, self._loss(first), least)

    def _rewarded_weights(self, layout: Layout, run: TrainingRun) -> Iterator[Finding]:
        """Weights that grow in step with a small strength are no accident of the optimiser."""
        if not self.trainer.takes_strength:
            return
        stronger = (replace(self.problem, strength=k * self.problem.strength) for k in (2, 3))
        runs = [run, *(self.trainer.run(layout, problem) for problem in stronger)]
        scores = [own.scores for own in runs if own.scores is not None]
        if len(scores) < len(runs):
            return
        inverse = np.linalg.pinv(self.problem.X)  # the features are centred, so b drops out
        sizes = [float(np.linalg.norm(inverse @ z)) for z in scores]
        first, second = np.diff(sizes)
        if first > 1e-5 * sizes[0] and 0.9 * first < second < 1.5 * first:
            text = "a stronger penalty makes the weights larger, so it has the wrong sign"
            yield self._wrong("penalty-sign", text, sizes[-1], f"less than {sizes[0]:.6g}")

    def _is_near(self, run: TrainingRun) -> bool:
        if run.scores is None:
            return True
        least = self._least_loss(has_intercept=False)
        return self._loss(run) <= least + _SHORTFALL * (self._untrained_loss(run) - least)

    def _loss(self, run: TrainingRun) -> float:
        y = self.problem.y
        if run.scores is None:
            return float(np.mean(run.decisions != (y if self.truth.per_class else y > 0)))
        return float(np.mean(self.truth(0, run.scores, y, {})))

    def _untrained_loss(self, run: TrainingRun) -> float:
        if run.scores is not None:
            return self._loss(replace(run, scores=np.zeros_like(run.scores)))
        constant = self._loss(replace(run, decisions=np.zeros_like(run.decisions)))
        return min(constant, 0.4)  # of the samples are misclassified; chance gives half

    def _least_loss(self, has_intercept: bool) -> float:
        from scipy.optimize import minimize

        design, y = np.c_[self.problem.X, np.full(_SAMPLES, has_intercept)], self.problem.y
        shape = (_FEATURES + 1, *self.truth.per_class)

        def objective(flat: Array) -> tuple[float, Array]:
            z = design @ flat.reshape(shape)
            gradients = self.truth(1, z, y, {})
            return self.truth(0, z, y, {}).mean(), (design.T @ gradients).ravel() / _SAMPLES

        return float(minimize(objective, np.zeros(shape).ravel(), jac=True).fun)


def _problem(truth: ReferenceLoss) -> Probe:
    """Each label is the best one for a noisy score, so that there is something to learn."""
    random = np.random.default_rng(0)
    X = random.normal(size=(_SAMPLES, _FEATURES))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    w = random.normal(size=(_FEATURES, *truth.per_class))
    noise = random.normal(0, 0.5, (_SAMPLES, *truth.per_class))
    z = X @ w / np.linalg.norm(w, axis=0) + 0.25 + noise
    losses = [truth(0, z, np.full(_SAMPLES, y), {}) for y in truth.labels]
    if not truth.is_binary and not truth.per_class:
        losses = [abs(truth(1, z, np.full(_SAMPLES, y), {})) for y in truth.labels]
    y = np.array(truth.labels)[np.argmin(np.nan_to_num(losses, nan=np.inf), axis=0)]
    return Probe(0 * w, np.zeros(truth.per_class), X, y, strength=0.01)
