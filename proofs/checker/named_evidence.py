"""Decides which of the second witness's findings rest on evidence, and which on its guesses."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Sequence

from proofs.checker.call.best_layout import Attempt
from proofs.checker.consistency.recognition import loss_inside
from proofs.checker.consistency.special_inputs import is_degenerate
from proofs.checker.consistency.survey import Survey
from proofs.checker.demands import Demands
from proofs.checker.discover import model_names, names
from proofs.checker.load.exceptions import is_unavoidable
from proofs.checker.load.guard import harmless
from proofs.checker.named_loss import NamedLoss
from proofs.checker.report.findings import CORE, Finding

OF_SCALE = {"sign", "constant-factor", "log-base", "wrong-divisor"}
OF_SCALE |= {"missing-1/n", "extra-1/n", "doubled-1/n"}
# Code that is right at ordinary inputs may never meet these.
_OF_UNUSUAL_DATA = ("sample-weights", "integer-truncation", "one-sample", "one-feature")
_AT_SPECIAL_VALUES = ("wrong-at-zero", "one-class", "orientation", "many-samples")
# A function that is fewer mistakes than these from a loss is right for it, or shown to be it.
EXACT, _NEAR = 1, 3


class NamedEvidence:
    """There is a witness for each loss that was tried. The main one explains most of the file."""

    def __init__(self, survey: Survey, witnesses: Sequence[NamedLoss], demands: Demands) -> None:
        self.survey, self.submission, self.demands = survey, survey.submission, demands
        self.witnesses = sorted(witnesses, key=_support, reverse=True)
        self.main = self.witnesses[0]
        self.asked = None if demands.is_loss_assumed else self.main.truth
        self.routines = {routine.name: routine for routine in survey.all}
        self.own = {routine.name: judgement for routine, judgement in survey.judgements.items()}
        self.confirmed = {routine.name for routine in survey.confirmed}

    def functions(self) -> Iterator[tuple[str, NamedLoss]]:
        """Each function that was asked or shown to be for a loss, with that loss's witness."""
        for name in dict.fromkeys(name for witness in self.witnesses for name in witness.attempts):
            witness = self._witness_for(name)
            if not witness.ran_out_of_time(name) and self._is_for_the_loss(name, witness):
                yield name, witness

    def partner_of(self, name: str) -> str:
        """What the first witness compared a function with."""
        comparison = name in self.own and self.own[name].comparison
        return comparison.trial.partner.name if comparison else name

    def is_paired(self, name: str) -> bool:
        """Whether it is named as its partner's derivative, and that has no other."""
        partner = self.partner_of(name)
        subjects = [model_names.subject_of(own.rpartition(".")[2]) for own in (name, partner)]
        return subjects[0] == subjects[1] and partner not in self.confirmed

    def has_right(
        self, parts: Collection[str], but: str = "", witness: NamedLoss | None = None
    ) -> bool:
        """Whether some function for one of these parts is right for the loss."""
        attempts = (witness or self.main).attempts.items()
        return any(a.cost < EXACT and {*a.parts} & {*parts} for name, a in attempts if name != but)

    def has_no_room_for_a_hessian(self, name: str, witness: NamedLoss) -> bool:
        """Whether each of its results was shown to be something else, as dw and db are."""
        if not (attempt := witness.attempts.get(name)) or "hessian" in attempt.parts:
            return False
        return (
            witness.cost(name) < EXACT and len(attempt.fits) >= self.routines[name].most_results > 1
        )

    def _witness_for(self, name: str) -> NamedLoss:
        """The main one, unless the function is right for another loss and contradicts nothing."""
        main, best = self.main, min(self.witnesses, key=lambda witness: witness.cost(name))
        is_opposed = name in self.own and self.own[name].is_opposed and not self.own[name].agrees
        is_a_slip = is_opposed and self.is_paired(name) and main.cost(self.partner_of(name)) < EXACT
        is_kept = best.cost(name) >= EXACT or (is_a_slip and main.cost(name) < 2)
        return main if is_kept and name in main.attempts else best

    def _is_for_the_loss(self, name: str, witness: NamedLoss) -> bool:
        attempt, routine = witness.attempts[name], self.routines.get(name)
        if routine and routine not in self.survey.routines and (routine.is_stub or routine.maker):
            # Work that was set, and is not done, fails. Otherwise it only withholds the verdict.
            return name in self.own and bool(
                self.submission.is_chosen or self.demands.required_parts
            )
        if attempt.crash:
            return self._is_a_true_crash(name, attempt, witness)
        function = attempt.caller.function
        if function.is_guessed and not (function.claims or {"loss", "gradient"} & {*attempt.parts}):
            return function.is_chosen  # a constant or a threshold fits by chance
        if attempt.cost < EXACT:  # p - y is the gradient of more than one loss
            partner = self.partner_of(name) if name in self.confirmed else name
            rivals = (other for other in self.witnesses if other.cost(partner) < EXACT)
            return witness.cost(partner) < EXACT or not any(rivals)
        if attempt.parts == ["prediction"]:
            return self._is_its_prediction(name, attempt, witness)
        if self._is_misread(name, attempt, witness):
            return False
        is_another = not attempt.is_explained or "another-loss" in attempt.mistakes
        if is_another and self._is_a_second_loss(name, attempt, witness):
            return False
        if is_another and name in self.confirmed and self.partner_of(name) != name:
            return False  # it is the derivative of a function that is judged by itself
        if is_another and self._is_for_a_line(name, attempt):
            return False
        if not self.asked:
            return self._is_shown(name, attempt, witness, is_another)
        if name in self.confirmed and (is_another or "parameter" in attempt.mistakes):
            return not self._holds_the_loss(name)
        return not (is_another and function.is_guessed and not self.demands.reference)

    def _is_misread(self, name: str, attempt: Attempt, witness: NamedLoss) -> bool:
        """Whether its formula seems wrong, though training with it descends this very loss."""
        is_visible = attempt.mistakes - {"label-coding", "broadcasting"} or not attempt.is_explained
        if not (is_visible and name in self.routines and "gradient" in attempt.parts):
            return False
        loss = witness.truth.name.removesuffix("-margin")
        trainer = self.survey.vouching_for(self.routines[name], loss)
        return bool(trainer and (self.own[trainer.name].loss == loss or not self.asked))

    def _is_for_a_line(self, name: str, attempt: Attempt) -> bool:
        """Whether it reads w[1], as code for one feature does. The probes have more."""
        weights = attempt.caller.function.inputs.get("w")
        return name in self.routines and f"{weights}[1]" in ast.unparse(self.routines[name].node)

    def _is_its_prediction(self, name: str, attempt: Attempt, witness: NamedLoss) -> bool:
        function, truth = attempt.caller.function, witness.truth
        is_near = any(a.cost < _NEAR and {*a.parts} & {*CORE} for a in witness.attempts.values())
        users = (self.routines[other] for other in self.confirmed - {name})
        if "wrong-axis" in attempt.mistakes and name in self.routines:
            if any(user.calls(self.routines[name]) and user.parameters for user in users):
                return False  # its callers give it one sample at a time
        is_near = is_near and not function.is_guessed
        if attempt.is_explained and truth.has_link and (self.asked or is_near):
            return True
        is_its_link = function.is_link and ("softmax" in name.lower()) == bool(truth.per_class)
        is_due = (
            self.demands.reference
            or self.submission.is_chosen
            or (is_its_link and truth.gives_probability)
        )
        return bool(self.asked and is_due) and name not in self.confirmed

    def _is_a_second_loss(self, name: str, attempt: Attempt, witness: NamedLoss) -> bool:
        """Beside a function that is right for the loss, one that contradicts nothing is free."""
        is_free = name in self.confirmed or attempt.parts == ["loss"]
        has_rival = self.has_right({*attempt.parts} - {"prediction"}, name, witness)
        return is_free and has_rival and not self.submission.is_chosen

    def _is_shown(self, name: str, attempt: Attempt, witness: NamedLoss, is_another: bool) -> bool:
        """Whether a wrong function is plainly an attempt at a loss that nobody named."""
        function, code = attempt.caller.function, self.submission.code
        mates = next(group for group in witness.groups if name in group)
        has_a_mate = any(witness.cost(mate) < EXACT for mate in mates)
        is_half_right = any(fit.is_explained and not fit.model.mistakes for fit in attempt.fits)
        is_anchored = has_a_mate or is_half_right
        if is_another:
            is_judged = name in self.confirmed or (name in self.own and self.own[name].findings)
            is_plain = names.is_only_a_part(function.own_name) and not function.is_guessed
            return is_anchored and is_plain and not is_judged
        if "score-as-probability" in attempt.mistakes and not (
            has_a_mate or function.is_pointwise or "loss" in attempt.parts
        ):
            return False  # that is the gradient of the squared loss
        own = self.own.get(name)
        agreed_at_first = (
            own and not own.findings and own.comparison and own.comparison.is_agreement
        )
        if attempt.mistakes and (
            name in self.confirmed
            or agreed_at_first
            or (function.is_pointwise and function.claims == ["loss"] and not is_anchored)
        ):
            return False  # another loss can look like this one with a mistake
        has_its_link = not witness.truth.is_binary or not code or names.has_sigmoid(code)
        return attempt.cost < _NEAR and (has_its_link or not witness.truth.has_link or has_a_mate)

    def _holds_the_loss(self, name: str) -> bool:
        """Whether the loss that was asked for is inside a model that agrees with itself."""
        routine = self.routines[name]
        by = self.survey.judgements.get(self.survey.forwards.get(routine, routine))
        if not (by and by.comparison):
            return routine in self.survey.through
        return loss_inside(by.comparison, self.asked) is not None

    def _is_a_true_crash(self, name: str, attempt: Attempt, witness: NamedLoss) -> bool:
        """One that no input could avoid, or on inputs that are known to be the right ones."""
        crash, function, demands = attempt.crash, attempt.caller.function, self.demands
        own = self.own.get(name)
        assert crash
        is_partial = (
            own and own.comparison and (own.comparison.unread or crash.mistake == "no-result")
        )
        if (name in self.confirmed and (crash.cause or not is_partial)) or (own and own.findings):
            return False
        if crash.cause and not self.asked:  # the first witness charges what no input could avoid
            return False
        if crash.cause and is_unavoidable(crash.cause, self.submission):
            return True
        is_invented = any(not isinstance(role, str) for role in (function.setup or {}).values())
        may_be_ours = isinstance(crash.cause, NameError | ImportError | AttributeError)
        may_be_ours = may_be_ours or (is_invented and crash.cause is not None)
        if function.is_guessed or (
            not demands.reference and (may_be_ours or attempt.parts == ["prediction"])
        ):
            return False
        with harmless():
            runs = (
                self.survey.partners.forward(self.routines[name]).runs
                if name in self.routines
                else []
            )
        runs_otherwise = any(not is_degenerate(experiment) for experiment, _ in runs)
        if not self.asked and (runs_otherwise or name in witness.right_alone):
            return False
        mates = (a.caller.function for a in witness.attempts.values() if a.cost < _NEAR)
        has_a_mate = function.required and any(function.required <= {*mate.roles} for mate in mates)
        is_known = bool(demands.reference or demands.convention or demands.shapes or has_a_mate)
        if is_known or not self.asked:
            return is_known
        if crash.cause:  # code that runs only on a square X has a transpose wrong
            return bool(runs and not runs_otherwise and len(function.required) > 2)
        return not runs_otherwise or crash.mistake != "wrong-shape"

    def gap(self, name: str, attempt: Attempt) -> str | None:
        """Why agreement with the loss is no pass, where no names said what the arguments are."""
        function, layout, truth = (
            attempt.caller.function,
            attempt.caller.layout,
            attempt.caller.truth,
        )
        if attempt.cost >= EXACT or function.is_chosen or name not in self.routines:
            return None
        routine, is_alone = self.routines[name], self.partner_of(name) == name
        unset = (p for n, p in routine.parameters.items() if n not in function.roles)
        has_setting = any(type(parameter.default) in (int, float) for parameter in unset)
        if has_setting and (
            lacked := [p for p in truth.parameters if f"={p}" not in function.inputs]
        ):
            return f"no argument was recognised as {lacked[0]}; give --argument NAME={lacked[0]}"
        is_unordered = function.is_pointwise and not function.is_booster
        is_unordered &= not {"loss", "prediction"} & {*attempt.parts}
        is_turned = layout.samples == "d by n" and name not in self.confirmed
        is_turned &= attempt.parts != ["prediction"]
        if function.is_guessed and is_alone and (is_unordered or is_turned):
            return "it is right only under a guess at its arguments; give --argument NAME=ROLE"
        with harmless():
            runs = self.survey.partners.forward(routine).runs if routine.most_results > 1 else []
        results = (run.results[-1] for _, run in runs[:1] if isinstance(run.results[-1], tuple))
        has_none = any(item is None for result in results for item in result)
        return "a part of its result is None, so read it by hand" if has_none else None

    def is_at_an_edge(self, finding: Finding, attempt: Attempt) -> bool:
        """Whether it arose only on a kind of input that the code may not be meant for."""
        is_unusual = attempt.is_explained and finding.mistake in _OF_UNUSUAL_DATA
        is_made_up = finding.kind == "error" or (is_unusual and not self.asked)
        # Shifting scores in place changes no softmax of them.
        is_made_up |= finding.kind == "side-effect" and attempt.parts == ["prediction"]
        # The class that is predicted may tie, or be lost in a softmax that is charged itself.
        is_of_classes = attempt.parts == ["prediction"] and not attempt.caller.function.is_link
        is_made_up |= (
            is_of_classes
            and attempt.cost < EXACT
            and not self.asked
            and finding.mistake != "overflow"
        )
        return is_made_up and not attempt.crash and not self.demands.reference

    def rests_on_a_guess(self, finding: Finding, attempt: Attempt, witness: NamedLoss) -> bool:
        """Whether the code is right for another loss or convention, and nothing says which."""
        function, is_confirmed = attempt.caller.function, finding.function in self.confirmed
        if finding.mistake == "sign" and not function.claims and not self.demands.reference:
            if is_confirmed or (finding.part == "loss" and not attempt.mistakes):
                return True
        if finding.mistake == "broadcasting" and is_confirmed:
            return function.is_guessed or not self.asked
        if self.asked or self.demands.convention:
            return False
        if function.is_link and "whole array" in finding.message:
            return not any(own.findings for own in self.own.values())  # it may be for one sample
        if "large scores" in finding.message and not attempt.caller.truth.has_link:
            return True  # Huber's loss is the squared one near 0
        if finding.mistake == "changed-input":  # it contradicts nothing, and its callers may know
            return True
        if attempt.is_explained and finding.mistake in _AT_SPECIAL_VALUES:
            return True
        return finding.kind == "wrong-value" and not self._is_contradicted(
            finding, attempt, witness
        )

    def _is_contradicted(self, finding: Finding, attempt: Attempt, witness: NamedLoss) -> bool:
        """With no loss asked for, only the rest of the file or a library's protocol can convict."""
        function = attempt.caller.function
        charged = (name for name, own in self.own.items() if own.findings)
        if any(function.name in (name, self.partner_of(name)) for name in charged):
            return True
        if function.is_guessed or not finding.example:  # as for a shape that was not expected
            return False
        if function.is_booster or function.is_link:
            return True
        group = next(group for group in witness.groups if function.name in group)
        fits = [fit for name in group for fit in witness.attempts[name].fits if fit.is_explained]
        if finding.mistake in OF_SCALE and not attempt.mistakes:
            facts = [{"reduction": "sum", **fit.model.facts} for fit in fits]
            return len({(f.get("sign"), f.get("factor"), f["reduction"]) for f in facts}) > 1
        return attempt.parts == ["prediction"] or any(not fit.model.mistakes for fit in fits)

    def stands(self, finding: Finding, attempt: Attempt) -> bool:
        """Where nothing fixes the convention, a loss and a gradient that agree may have any."""
        if finding.kind == "unstable" and attempt.caller.layout.outputs == "predictions":
            code = self.submission.code.lower()  # only a link rounds a probability to 0 or 1
            return bool(self.asked or not code or re.search(r"sigm|expit|softmax|exp\(", code))
        if finding.kind != "wrong-value" or self.demands.reference or self.demands.convention:
            return True
        name, own = finding.function or "", self.own.get(finding.function or "")
        has_a_partner = own and own.comparison and own.comparison.rank.agreed
        if has_a_partner and self.partner_of(name) != name and finding.part == "loss":
            if "loss" not in attempt.caller.function.claims:
                return False  # it is another function's derivative, so its number may be db
        if "intercept is subtracted" in finding.message:  # as in w.x - b
            others = (a for a in self.main.attempts.values() if "b" in a.caller.function.inputs)
            differs = any(a.mistakes != attempt.mistakes for a in others if not a.crash)
            return differs or any(own.findings for own in self.own.values())
        is_unopposed = (
            finding.mistake in ("missing-1/n", "extra-1/n") and "the objective" in finding.message
        )
        if is_unopposed and finding.part == "loss" and not self.asked:
            return False
        if finding.function not in self.confirmed:
            return True
        if "penalt" in (finding.mistake or finding.message):
            is_unusual = finding.mistake in (None, "penalty-form", "missing-penalty")
            return not is_unusual and (bool(self.asked) or finding.mistake == "penalty-sign")
        return bool(self.asked) or finding.mistake not in OF_SCALE


def _support(witness: NamedLoss) -> tuple[int, int]:
    """How much of the file is for its loss: the right losses, and then all that is near."""
    attempts = [a for a in witness.attempts.values() if "another-loss" not in a.mistakes]
    costs = [attempt.cost for attempt in attempts if {*attempt.parts} & {*CORE}]
    losses = sum(attempt.cost < EXACT for attempt in attempts if "loss" in attempt.parts)
    return losses, sum(cost < limit for cost in costs for limit in (EXACT, _NEAR))
