"""Decides what the first step of training shows, on inputs that it ran on."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from proofs.checker.consistency import training_faults as faults
from proofs.checker.consistency.judgement import Judgement, located
from proofs.checker.consistency.large_scores import breakdown, overflow
from proofs.checker.consistency.training_round import CALLED, NETWORK, RETURNED, USUAL
from proofs.checker.consistency.training_step import (
    TrainingStep,
    cosine,
    is_a_weight,
    is_of_labels,
    name_of,
)
from proofs.checker.discover import model_names, names
from proofs.checker.inputs import objectives
from proofs.checker.inputs.earlier_calls import label
from proofs.checker.inputs.experiment import Experiment, Failure
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import Path
from proofs.checker.load import script_loops
from proofs.checker.load.assignments import variables_in
from proofs.checker.report.findings import Finding

OWN_LOSS = "against the loss that it computes"
OWN_GRADIENT = "with the Hessian against its own gradient"
ONLY_LOWERS = "which was only seen to lower the loss"
_RESHAPE_A_STEP = {"sqrt", "sign", "clip", "solve", "inv", "pinv"}
_BENDS = _RESHAPE_A_STEP | {"norm", "maximum", "minimum", "where", "abs"}  # or only the loss


def judged_step(
    experiment: Experiment, judged: Mapping[Routine, Judgement], skipped: int = 0
) -> Judgement | None:
    """None if it moves no weights there. `judged` has what is known of its callees."""
    with suppress(Failure, KeyError, ValueError):
        steps = [
            step for seed in range(2) if (step := TrainingStep(experiment, seed, skipped)).start
        ]
        if len(steps) == 2 and all(np.isfinite(s.descent(s.base)).all() for s in steps):
            return replace(_Evidence(steps, judged).judgement(), steps=steps)
    return None


class _Evidence:
    """What the step follows at two points. A key names a number that its round computes."""

    def __init__(self, steps: list[TrainingStep], judged: Mapping[Routine, Judgement]) -> None:
        self.steps, self.judged = steps, judged
        self.first, self.routine = first, routine = steps[0], steps[0].routine
        self.keys = keys = [key for key in first.derivatives if key and key in steps[1].derivatives]
        signs = {key: {s.follows(s.derivatives[key]) for s in steps} for key in keys}
        ways = {key: max(own) for key, own in signs.items() if own in ({-1}, {1})}
        self.by_chance = {key for key in ways if not all(s.keeps_pace(key) for s in steps)}
        # A layer with a small gradient may go anywhere, and the whole step still seem to follow.
        self.ways = {
            key: way
            for key, way in ways.items()
            if not (key in self.by_chance or faults.astray(steps, key))
        }
        self.losses = [key for key in keys if key[0] != USUAL and _is_a_loss(key, routine)]
        # An error may be watched while another loss is lowered.
        self.objectives = [key for key in self.losses if not _is_an_error(_name(key, routine))]
        self.usual = next((k[1] for k, way in self.ways.items() if k[0] == USUAL and way < 0), None)
        self.offered = [dict(step.offered_gradients()) for step in steps]
        pairs = [*zip(steps, self.offered, strict=True)]
        self.followed = [
            n for n in self.offered[0] if all(n in own and s.follows(own[n]) for s, own in pairs)
        ]
        self.is_newton = first.hessian(first.base) is not None
        self.is_plain = not first.has_batches and not routine.words & _BENDS

    def judgement(self) -> Judgement:
        return (
            self._of_idle_weights()
            or self._of_the_penalty()
            or self._of_newton_s_method()
            or self._along_its_loss()
            or self._of_single_arrays()
            or self._along_something_else()
            or self._without_a_loss()
        )

    @property
    def _meant(self) -> list[Path]:
        """The losses that it is meant to lower. One that only stops the loop need not be."""
        return [k for k in self.objectives if not (self.usual and _only_steers(k, self.routine))]

    def _of_idle_weights(self) -> Judgement | None:
        if frozen := next(self.first.left_out(), None):
            text = f"it is given a gradient for {frozen}, but never updates it"
            return self._wrong("missing-term", text)
        if not (unmoved := faults.never_moved(self.steps)):
            return None
        still, cancels = unmoved
        if not cancels:
            return self._doubt(f"its first step adds nothing to {still}", is_opposed=True)
        text = f"what it adds to {still} is always 0, so {still} never learns"
        return self._wrong("always-zero", text)

    def _of_the_penalty(self) -> Judgement | None:
        keys = [] if self.is_newton else self.losses
        ratios = {k: r for k in keys if (r := faults.penalty_ratio(self.steps, k)) is not None}
        if not ratios or any(abs(ratio - 1) < 0.05 for ratio in ratios.values()):
            return None
        mistake, text = _misweighed(*ratios.popitem())
        if self.first.has_batches:
            return self._doubt(text, is_opposed=True)
        return self._wrong(mistake, text)

    def _of_newton_s_method(self) -> Judgement | None:
        if not self.is_newton:
            return None
        has_its_gradient = self.usual or self.followed
        if fault := faults.hessian_fault(self.steps):
            is_shown = has_its_gradient or self.ways.keys() & self.losses or fault[0]
            return self._wrong(*fault, "hessian") if is_shown else self._doubt(fault[1])
        return self._right(OWN_GRADIENT) if has_its_gradient else None

    def _along_its_loss(self) -> Judgement | None:
        keys, text = [k for k in self.losses if k in self.ways], self.routine.submission.parsed.text
        for key in keys:
            is_negative = self.first.numbers[key][0] < 0
            is_a_likelihood = "likel" in text.lower() or names.speaks_of_likelihood(
                _name(key, self.routine)
            )
            if self.ways[key] < 0 or "ascent" in text.lower() or (is_negative and is_a_likelihood):
                return self._right(OWN_LOSS)
            if is_negative:
                why = f"training raises {_title(key)}, as is right only for a likelihood"
                return self._doubt(why)
        if not keys:
            return None
        if self.usual:
            text = f"{_title(keys[0])} has the wrong sign: it rises as the {self.usual} loss falls"
            return self._wrong("sign", text, "loss")
        text = f"its step goes straight up the gradient of {_title(keys[0])}"
        is_a_script = script_loops.is_one(self.routine.name)
        is_an_attack = is_a_script and not any(map(is_a_weight, self.first.start))  # on the inputs
        may_maximise = self.routine.called_parameters and not names.descends(self.routine.own_name)
        return (
            self._doubt(text)
            if is_an_attack or may_maximise
            else self._wrong("does-not-learn", text)
        )

    def _of_single_arrays(self) -> Judgement | None:
        """Where some arrays of weights follow a loss, and another does not."""
        steps = self.steps
        for key in self.objectives:
            if climber := next(filter(None, (s.climbing(s.derivatives[key]) for s in steps)), None):
                text = f"it moves {name_of(climber)} up the gradient of {_title(key)}"
                return self._wrong("sign", f"{text}, and the other weights down it")
        of_outputs = [key for key in self.keys if key[-1] == NETWORK]
        for key in [] if self.usual else [*self.losses, *of_outputs]:
            if parted := faults.astray(steps, key):
                loss = f"the {key[1]} loss" if key in of_outputs else _title(key)
                follower, stray = map(name_of, parted)
                text = f"{follower} moves down the gradient of {loss}, but {stray} does not"
                reshapes = self.routine.words & _RESHAPE_A_STEP - {"sqrt"}  # it may scale the start
                if reshapes or faults.may_stray(steps, key, parted[1], self.keys):
                    return self._doubt(text, is_opposed=True)
                return self._wrong(None, text)
        return None

    def _along_something_else(self) -> Judgement | None:
        first, usual, followed, meant = self.first, self.usual, self.followed, self._meant
        if (is_of_a_loss := self.by_chance & {*self.losses}) or (self.by_chance and not usual):
            why = "its step has a loss's direction, but no steady pace along it"
            return self._doubt(why, is_opposed=bool(is_of_a_loss) or not first.has_batches)
        is_known = self.is_plain or usual or (followed and not first.has_batches)
        if not (meant and is_known and _has_one_set(first) and all(map(_is_short, self.steps))):
            return None
        other = f"what {followed[0]} gives" if followed else "another direction"
        other = f"the {usual} loss" if usual else other
        text = f"its step follows {other}, which is not the gradient of {_title(meant[-1])}"
        has_rates = any(
            all(s.is_downhill_by_array(s.derivatives[key]) for s in self.steps) for key in meant
        )
        # If no name says which are the labels, the shapes that were found may not suit the code.
        has_labels = any(map(is_of_labels, first.base.before))
        is_blind = script_loops.is_one(self.routine.name) or not has_labels
        is_handed = any(
            map(objectives.order_of, self.routine.called_parameters)
        )  # they may not belong together
        is_unexplained = is_handed or (is_blind and not (usual or followed))
        if has_rates or is_unexplained:
            return self._doubt(text)
        return replace(self._wrong("other-loss", text), loss=usual)

    def _without_a_loss(self) -> Judgement:
        """Against a usual loss, or a gradient that was compared."""
        first, routine, steps = self.first, self.routine, self.steps
        if self.usual:
            for key in (k for k in first.numbers if k and k[0] != USUAL and _is_a_loss(k, routine)):
                if not any(np.isfinite(s.numbers.get(key, 0)) for s in steps):
                    return self._doubt(f"{_title(key)} is not finite at ordinary weights")
            return self._right(f"against the {self.usual} loss")
        agreeing = [other for other, own in self.judged.items() if own.agrees]
        trusted = {other.own_name for other in agreeing} | objectives.NAMES
        if callee := next((name for name in self.followed if name in trusted), None):
            if first.follows(self.offered[0][callee]) < 0:
                return self._right(f"against {callee}")
        of_a_line = [key for key in self.keys if key[0] == USUAL and key[-1] != NETWORK]
        if self.is_plain and any(faults.adds_one_number(steps, key) for key in of_a_line):
            text = "it adds one and the same number to the gradient of every weight"
            return self._wrong("penalty-form", text)
        # Nearly any backward pass lowers the loss, so this serves only beside a compared one.
        keys = self.losses * any(map(routine.calls, agreeing)) + of_a_line * first.has_batches
        for key in keys if first.has_batches or routine.words & _RESHAPE_A_STEP else ():
            if all(cosine(s.change(s.base), s.derivatives[key]) < -0.5 for s in steps):
                return self._right(ONLY_LOWERS)
        why = "its step is not along the gradient of any loss that was found"
        return self._doubt(
            why, is_opposed=self._is_exact or bool(self._meant and not first.has_batches)
        )

    @property
    def _is_exact(self) -> bool:
        """Whether nothing in the code would turn a right step away from the gradient."""
        return self.is_plain or self.is_newton

    def _wrong(self, mistake: str | None, text: str, part: str = "training") -> Judgement:
        name, weights = self.routine.name, name_of(next(iter(self.first.start)))
        finding = Finding("wrong-value", mistake, f"{name} is wrong: {text}", part, function=name)
        return Judgement("by one step", ["training"], [located(finding, self.routine, (), weights)])

    def _right(self, how: str) -> Judgement:
        if [(array.size, bool(array.ndim)) for array in self.first.start.values()] == [(1, True)]:
            return self._doubt("its step was right for a single weight, but for no more")
        found = Judgement(f"by one step, {how}", ["training"], loss=self.usual)
        for key in (key for key in self.losses if key in self.ways):
            if broken := breakdown(partial(self.first.scaled, key)):
                finding = overflow(self.routine, _title(key), broken)
                return replace(found, findings=[located(finding, self.routine)])
        return found

    def _doubt(self, why: str, is_opposed: bool | None = None) -> Judgement:
        is_opposed = self._is_exact if is_opposed is None else is_opposed
        why = f"{why}, so read it by hand"
        return Judgement(parts=["training"], doubt=why, is_opposed=is_opposed)


def _is_short(step: TrainingStep) -> bool:
    """Whether a loss after the step has nearly the gradient that it had before."""
    length, size = map(np.linalg.norm, (step.change(step.base), step.sampled(step.start)))
    return bool(length < 0.02 * size)


def _misweighed(key: Path, ratio: float) -> tuple[str, str]:
    loss = _title(key)
    if abs(ratio) < 0.005:
        return "missing-penalty", f"its step leaves out the penalty that {loss} has"
    if ratio < 0:
        text = f"its step and {loss} disagree in the sign of the penalty or of the data's term"
        return "penalty-sign", text
    text = f"the penalty weighs {ratio:.3g} times as much in its step as in {loss}"
    return "penalty-scale", text


def _has_one_set(step: TrainingStep) -> bool:
    """Whether all its samples are for training, as far as its arguments show."""
    data = {p: a for p, a in step.values.items() if model_names.any_role_of(name_of(p)) != "w"}
    records = [path[:2] for path, array in data.items() if path[2:] and array.ndim]
    return sum(a.squeeze().ndim > 1 for a in data.values()) < 2 and len({*records}) < 2


def _only_steers(key: Path, routine: Routine) -> bool:
    """Whether it is a variable that is neither returned, kept nor shown."""
    outlets = (n for n in ast.walk(routine.node) if isinstance(n, ast.Return | ast.Expr))
    shown = routine.sources({*routine.stored}.union(*map(variables_in, outlets)))
    return key[0] not in (RETURNED, CALLED, "self") and key[0] not in shown


def _is_a_loss(key: Path, routine: Routine) -> bool:
    """A number that is named as one, or that the routine returns."""
    name = _name(key, routine)
    if key[0] == RETURNED:
        return not name or model_names.any_role_of(name) not in ("w", "b")
    return "loss" in names.parts_of(name) or _is_an_error(name)


def _is_an_error(name: str) -> bool:
    return bool({"error", "errors", "err", "rmse"} & {*names.words(name)})


def _name(key: Path, routine: Routine) -> str:
    if key[0] == RETURNED:
        return label(routine, key[1:])
    return key[1] if key[0] == CALLED else name_of(key)


def _title(key: Path) -> str:
    if key[0] == CALLED:
        return "the objective that it is given" if key[1] in objectives.NAMES else key[1]
    return "the loss that it returns" if key[0] == RETURNED else name_of(key)
