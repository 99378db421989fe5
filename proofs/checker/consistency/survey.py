"""Compares all that can be compared in a file, and says what became of each function."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any

from proofs.checker.consistency import purpose
from proofs.checker.consistency.examination import Examination
from proofs.checker.consistency.judgement import Judgement
from proofs.checker.consistency.partners import Partners
from proofs.checker.consistency.step_verdict import OWN_LOSS
from proofs.checker.consistency.training_loop import judged_training
from proofs.checker.consistency.trials import Trial
from proofs.checker.demands import Demands
from proofs.checker.inputs.experiment import Failure, profiled
from proofs.checker.inputs.inventory import routines
from proofs.checker.inputs.routines import Routine
from proofs.checker.load.execution import described
from proofs.checker.load.submission import Submission
from proofs.checker.load.time_limits import OUT_OF_TIME, SECONDS

_SHARE_OF_EACH = 0.4  # of the survey's time, that one routine may take
_FAR_FETCHED = 3  # inputs stranger than this cannot overrule what a loop was seen to do
_BENDS_A_STEP = (None, "sign", "always-zero", "missing-path", "wrong-activation", "transposed")


class Survey:
    def __init__(self, submission: Submission, demands: Demands) -> None:
        self.submission, self.all = submission, routines(submission)
        self.routines = [
            routine
            for routine in self.all
            if routine.computes and not purpose.is_abstract(routine, self.all)
            if routine.parameters or routine.maker or routine.words & submission.data.keys()
        ]
        self.partners = Partners(submission, self.routines, demands)
        self.judgements: dict[Routine, Judgement] = {}
        self.through: dict[Routine, Routine] = {}  # the helpers, each with a caller that agrees
        # These are slow to search for, and the second witness often settles them.
        self._put_off = {
            r
            for r in self.routines
            if not _only_trains(r)
            if purpose.wholes(r, self.routines)
            or (purpose.is_a_hessian(r) and not demands.is_loss_assumed)
        }

    def run(self, seconds: float = SECONDS) -> None:
        """Callers go first: one that agrees vouches for its helpers, whatever their conventions."""
        attend = partial(self._attend, time.process_time() + seconds, seconds * _SHARE_OF_EACH)
        for routine in sorted(self.routines, key=self._order):
            if not (_only_trains(routine) or routine in self._put_off):
                attend(routine, self._examine)
        for routine in sorted(self.routines, key=lambda routine: len(routine.reached)):
            if purpose.is_trainer(routine) and routine not in self.judgements:
                attend(routine, self._train)
        self._tidy()

    def finish(self, right: Collection[str], seconds: float) -> None:
        """Examines what was put off, unless it is `right` for a named loss or serves what is."""
        attend = partial(self._attend, time.process_time() + seconds, seconds * _SHARE_OF_EACH)
        late = [r for r, own in self.judgements.items() if own.doubt == OUT_OF_TIME]
        for routine in sorted({*self._put_off, *late}, key=self._order):
            if routine.name in right or routine in self.judgements.keys() - late:
                continue
            self.judgements.pop(routine, None)
            confirmed, wholes = self.confirmed, purpose.wholes(routine, self.routines)
            if whole := next((r for r in wholes if r.name in right or r in confirmed), None):
                self.through.setdefault(routine, whole)
            else:
                attend(routine, self._train if _only_trains(routine) else self._examine)
        for routine in filter(purpose.is_a_hessian, self._put_off):
            own = self.judgements.get(routine, Judgement())
            users = (r for r in self.routines if r.name in right and purpose.is_a_hessian(r))
            if own.doubt and (whole := next((r for r in users if r.calls(routine)), None)):
                self.through[routine] = whole  # the named loss has shown what differences could not
                del self.judgements[routine]
        self._tidy()

    def _order(self, routine: Routine) -> tuple[int, ...]:
        is_named, place = purpose.claims_a_derivative(routine), self.routines.index(routine)
        # Each pass of a linear layer is the other's derivative.
        is_likely = purpose.may_hold_a_derivative(routine)
        return not is_named, not routine.has_arithmetic, -len(routine.reached), not is_likely, place

    def _tidy(self) -> None:
        """Drops the doubts that the other routines' results have settled."""
        for routine, own in list(self.judgements.items()):
            is_unexplained = own.findings and not any(f.mistake for f in own.findings)
            is_a_loss = (
                is_unexplained
                and routine in self.forwards
                and purpose.claims_a_value(routine)
                and routine.most_results == 1
            )
            if (
                is_a_loss
                or (own.doubt and not own.parts[1:] and self._needs_no_comparison(routine, own))
                or (is_unexplained and self._only_drives_another(routine))
            ):
                del self.judgements[routine]
            elif trainer := self._acquitter(routine, own):
                self.through[routine] = trainer
                del self.judgements[routine]
            elif self._may_be_for_another_loss(routine, own) or self._is_aside(routine, own):
                why = own.findings[0].message.partition(": ")[2]
                own.doubt, own.findings = f"{why}, so read it by hand", []
        for routine in self.all:
            own = self.judgements.get(routine, Judgement(doubt="it was not compared"))
            is_blank = own.doubt and routine not in self.through and purpose.is_a_template(routine)
            if is_blank or purpose.is_unfinished(routine, self.all):
                self.judgements[routine] = Judgement(doubt="it is not written yet")

    @property
    def forwards(self) -> dict[Routine, Routine]:
        """What was differentiated, each with the first derivative that was compared with it."""
        found: dict[Routine, Routine] = {}
        for routine, own in self.judgements.items():
            if own.comparison and not own.doubt:
                trial = own.comparison.trial
                for forward in trial.experiment.routines[: trial.forward + 1]:
                    if forward in self.routines and forward is not routine:
                        found.setdefault(forward, routine)
        return found

    def vouching_for(self, routine: Routine, loss: str | None = None) -> Routine | None:
        """A trainer that uses it, and was seen to descend its own loss or else this usual one.

        That saw the routine on the inputs that it is really given, in all but scale and penalty.
        """
        for trainer, own in self.judgements.items():
            is_seen = own.witness.endswith(OWN_LOSS) or (loss and own.loss == loss)
            if (
                is_seen
                and own.is_right
                and getattr(routine.function, "__code__", 0) in own.steps[0].executed
            ):
                return trainer if trainer is not routine else None
        return None

    @property
    def confirmed(self) -> set[Routine]:
        """What agrees with its own derivative or forward computation, or serves what does."""
        judgements = self.judgements.items()
        agreeing = {r for r, own in judgements if own.agrees and "training" not in own.parts}
        return agreeing | {f for f, by in self.forwards.items() if by in agreeing} | {*self.through}

    def _attend(
        self,
        deadline: float,
        seconds: float,
        routine: Routine,
        examine: Callable[[Routine], Judgement | None],
    ) -> None:
        """A routine that uses up its time costs only its own result."""
        if not self._is_open(routine):
            return
        self.partners.deadline = min(deadline, time.process_time() + seconds)
        try:
            judgement = examine(routine) if time.process_time() < deadline else None
        except Exception as error:  # its objects may do anything, even when they are only looked at
            judgement = Judgement(
                doubt=f"comparing it raised {described(error)}, so read it by hand"
            )
        if judgement:
            self._record(routine, judgement)
        elif time.process_time() > self.partners.deadline:
            kinds = purpose.claims_a_derivative, purpose.is_trainer, purpose.may_hold_a_derivative
            if any(is_of_kind(routine) for is_of_kind in kinds):
                self.judgements[routine] = Judgement(doubt=OUT_OF_TIME)

    def _is_open(self, routine: Routine) -> bool:
        submission, maker = self.submission, routine.maker
        if (
            submission.is_chosen
            and maker
            and not {routine.name, maker.name} & {*submission.objects}
        ):
            return False
        is_vouched_for = routine in self.through and not purpose.has_rules(routine)
        return not (is_vouched_for or self._is_judged_elsewhere(routine))

    def _is_judged_elsewhere(self, method: Routine) -> bool:
        """Whether another class has the same method, and the same forward computation."""
        twins = (other for other in self.judgements if other.reached == method.reached)
        return any(self._values_of(other) == self._values_of(method) for other in twins)

    def _values_of(self, method: Routine) -> set[Any]:
        """The losses and forward passes of a method's class."""
        alike = (other for other in self.routines if other.maker is method.maker)
        return {other.function for other in alike if purpose.claims_a_value(other)}

    def _examine(self, routine: Routine) -> Judgement | None:
        is_an_optimiser = purpose.takes_a_derivative(routine) and routine.moves_weights
        is_a_forward_pass = routine in self.forwards and routine.most_results < 2
        is_named = purpose.claims_a_derivative(routine)
        if purpose.is_a_getter(routine, self.all) or purpose.takes_differences(routine):
            return None
        if purpose.is_a_rule(routine) or (not is_named and (is_an_optimiser or is_a_forward_pass)):
            return None
        return Examination(routine, self.partners, purpose.is_trainer(routine)).judgement()

    def _train(self, routine: Routine) -> Judgement | None:
        """Its loop may be over the samples, and the whole routine one step."""
        found = judged_training(routine, self.partners, self.judgements)
        is_unsettled = not found or found.doubt
        if is_unsettled and routine.moves_weights and not purpose.claims_a_derivative(routine):
            step = Examination(routine, self.partners, may_train=True).judgement()
            return step if step and step.agrees and _is_telling(step, bool(found)) else found
        return found

    def _record(self, routine: Routine, judgement: Judgement) -> None:
        self.judgements[routine] = judgement
        if not judgement.comparison or judgement.doubt:
            return
        trial = judgement.comparison.trial
        if judgement.agrees:
            self.partners.remember(trial.experiment, trial.forward)
        vouches = judgement.agrees and "training" not in judgement.parts
        executed = set().union(*map(_executed, [trial, *judgement.retrials] * vouches))
        for other in self.routines:
            if other not in self.judgements and getattr(other.function, "__code__", 0) in executed:
                self.through.setdefault(other, routine)

    def _needs_no_comparison(self, routine: Routine, own: Judgement) -> bool:
        """Whether a routine that was not compared has no derivative of its own after all."""
        if by := self.judgements.get(self.forwards.get(routine, routine)):
            is_a_booster_s = by.comparison and by.comparison.trial.is_booster and not own.is_opposed
            if by is not own and (is_a_booster_s or self.partners.forward(routine).gives_a_number):
                return True  # it is the loss; or a gradient that only its Hessian says anything of
        if own.comparison or routine.is_stub or purpose.has_rules(routine):
            return False
        compared = [other for other, its in self.judgements.items() if "gradient" in its.parts]
        hands_on = purpose.is_a_wrapper(routine) and any(map(routine.calls, compared))
        is_plumbing = not (routine.has_arithmetic or purpose.returns_a_derivative(routine))
        return hands_on or (bool(compared) and is_plumbing)

    def _only_drives_another(self, routine: Routine) -> bool:
        """Whether it takes nothing, and calls a right backward pass of the same layer."""
        trials = {r: own.comparison.trial for r, own in self.judgements.items() if own.comparison}
        if routine.required or routine not in trials:
            return False
        alike = (
            r for r, t in trials.items() if t.upstreams and t.partner is trials[routine].partner
        )
        return any(routine.calls(other) and self.judgements[other].agrees for other in alike)

    def _acquitter(self, routine: Routine, own: Judgement) -> Routine | None:
        """A trainer whose step would have shown what the routine is charged with or doubted for."""
        is_visible = all(finding.mistake in _BENDS_A_STEP for finding in own.findings)
        is_a_bad_step = "training" in own.parts and own.findings
        if own.agrees or own.is_of_a_setting or is_a_bad_step or not is_visible:
            return None
        is_unrelated = own.doubt and not (own.comparison and any(own.comparison.rank[:2]))
        is_unrelated = is_unrelated and "training" not in own.parts
        usual = (other.loss for other in self.judgements.values() if is_unrelated)
        return next(filter(None, (self.vouching_for(routine, k) for k in (None, *usual))), None)

    def _is_aside(self, routine: Routine, own: Judgement) -> bool:
        """Whether it cannot run, but is no derivative, and the derivatives agree without it."""
        derivatives = [its for its in self.judgements.values() if "gradient" in its.parts]
        has_crashed = own.findings and own.findings[0].kind == "error"
        return bool(has_crashed and derivatives) and all(its.agrees for its in derivatives)

    def _may_be_for_another_loss(self, routine: Routine, own: Judgement) -> bool:
        """Whether an unexplained fault is against a loss that already has a right gradient."""
        if not (own.findings and own.comparison) or routine.maker or own.comparison.rank.agreed:
            return False
        right = (other.comparison for other in self.judgements.values() if other.agrees)
        has_one = any(c and c.trial.partner is own.comparison.trial.partner for c in right)
        return has_one and not any(finding.mistake for finding in own.findings)


def _is_telling(step: Judgement, is_contested: bool) -> bool:
    """Whether a whole routine's agreement, as one step, could not have come about by chance."""
    if not (comparison := step.comparison):
        return False
    claims = comparison.trial.claims(0, comparison.trial.point(0))
    has_only_numbers = all(link.is_scalar for link in comparison.agreed)
    if has_only_numbers and any(array.size > 1 for array in claims.values()):
        return False  # any number moves up or down, and the arrays were not accounted for
    return not is_contested or comparison.trial.experiment.strangeness <= _FAR_FETCHED


def _only_trains(routine: Routine) -> bool:
    return purpose.is_trainer(routine) and not purpose.claims_a_derivative(routine)


def _executed(trial: Trial) -> set[CodeType]:
    """The code that the last step runs."""
    executed: set[CodeType] = set()
    with suppress(Failure):
        watched = partial(profiled, lambda frame, *_: executed.add(frame.f_code))
        trial.experiment.run(trial.point(0), invoke=watched)
    return executed
