"""Weighs what the two witnesses say of each function, and gives the verdict.

The first compares a derivative with the file's own forward computation, and the second compares a
function with a named loss. A finding stands only if the code ran on inputs known to suit it, and
contradicted itself or a loss that it was asked or shown to be. Anything else at most withholds the
verdict.
"""

from __future__ import annotations

import re
import time
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from proofs.checker.consistency import purpose
from proofs.checker.consistency.callers import compensation
from proofs.checker.consistency.intent import AVERAGES
from proofs.checker.consistency.judgement import Judgement, located
from proofs.checker.consistency.large_scores import instability
from proofs.checker.consistency.recognition import (
    couples_samples,
    focuses_the_mean,
    ignores_a_label,
    loss_inside,
)
from proofs.checker.consistency.survey import Survey
from proofs.checker.consistency.twins import disagreeing_twins, look_alikes
from proofs.checker.demands import Demands
from proofs.checker.diagnose.reference_loss import ReferenceLoss
from proofs.checker.discover import model_names, names
from proofs.checker.load.guard import harmless
from proofs.checker.load.libraries import in_double_precision
from proofs.checker.load.submission import Submission
from proofs.checker.load.time_limits import CALL_SHARE, OUT_OF_TIME
from proofs.checker.named_evidence import EXACT, OF_SCALE, NamedEvidence
from proofs.checker.named_loss import NamedLoss
from proofs.checker.report.findings import CORE, KINDS, Finding, Report
from proofs.checker.report.lesson_links import with_lesson

_SURVEY_SHARE, _SEARCH_SHARE = 0.35, 0.5  # of a file's time: for the first witness, and for both
_LEAST_SHARE = 0.15  # for each later stage, even if a compiler held up the first
_WRONG = ("error", "wrong-value")


def judge(
    submission: Submission,
    truth: ReferenceLoss,
    demands: Demands,
    others: Sequence[ReferenceLoss] = (),
) -> Report:
    """If nobody named the loss, the code may be recognised as `truth` or as one of the `others`."""
    return judge_with_evidence(submission, truth, demands, others)[0]


def judge_with_evidence(
    submission: Submission, truth: ReferenceLoss, demands: Demands, others: Sequence[ReferenceLoss]
) -> tuple[Report, NamedEvidence]:
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"), in_double_precision():
        seconds, began = submission.call_seconds / CALL_SHARE, time.process_time()
        survey = Survey(submission, demands)
        with harmless():
            survey.run(seconds * _SURVEY_SHARE)
        submission.deadline = max(
            began + seconds * _SEARCH_SHARE, time.process_time() + seconds * _LEAST_SHARE
        )
        submission.doubted = {r.name for r, own in survey.judgements.items() if not own.agrees}
        beyond, right, witnesses = _beyond_a_named_loss(survey), set[str](), []
        for loss in (truth, *others):
            witnesses.append(witness := NamedLoss(submission, loss, demands, beyond | right))
            right |= {name for name in witness.attempts if witness.cost(name) < EXACT}
        with harmless():
            survey.finish(right, seconds * _LEAST_SHARE)
        evidence = NamedEvidence(survey, witnesses, demands)
        return _Arbiter(evidence).report(), evidence


def _beyond_a_named_loss(survey: Survey) -> set[str]:
    """Trainers, layers, networks, empty base methods, and whatever is written for autodiff."""
    found = {r for r in survey.all if purpose.is_differentiated(r) or purpose.is_a_rule(r)}
    found |= {r for r in survey.all if purpose.has_heirs(r, survey.all) and purpose.is_idle(r)}
    for routine, own in survey.judgements.items():
        trial = own.comparison.trial if own.comparison and not own.doubt else None
        is_a_layer = trial and trial.upstreams and "loss" not in routine.name.lower()
        if trial and (is_a_layer or trial.is_a_network):
            model = next(r for r in trial.experiment.routines if not r.is_maker)
            found |= {routine, model} if trial.is_a_network or model.required[1:] else {routine}
        found |= {routine} if "training" in own.parts else set()
    rules = (routine.name for routine in found if purpose.has_rules(routine))
    return {routine.name for routine in found} | {f"{name}.backward" for name in rules}


class _Arbiter:
    def __init__(self, evidence: NamedEvidence) -> None:
        self.evidence, self.survey, self.submission = evidence, evidence.survey, evidence.submission
        self.main, self.asked, self.demands = evidence.main, evidence.asked, evidence.demands
        self.own, self.routines = evidence.own, evidence.routines
        self.result = Report(
            notes=[*self.submission.parsed.unread], imports=self.submission.imports
        )
        self.result.notes += ["it was read as Python 2"] * self.submission.parsed.is_python_2
        self.named: dict[str, NamedLoss] = {}  # the functions that the second witness speaks for
        self.is_recognised = False  # a loss was found inside a model, or behind a training step

    def report(self) -> Report:
        result = self.result
        for name, witness in self.evidence.functions():
            self._hear_second_witness(name, witness)
        self._hear_training()
        for name, judgement in self.own.items():
            self._hear_first_witness(name, judgement)
        self._hear_the_callers()
        with harmless():
            for name, judgement in self.own.items():
                self._look_inside(name, judgement)
            self._add_partners()
            self._add_what_was_not_reached()
        self._add_what_is_required()
        findings = [self._finished(f) for f in result.findings if not self._is_inherited(f)]
        findings = [*{(f.message, f.line): f for f in findings}.values()]
        result.findings = sorted(findings, key=lambda f: (KINDS.index(f.kind), f.mistake is None))
        result.notes = [*dict.fromkeys(result.notes)]
        is_chosen = self.submission.is_chosen and result.checked
        return result if result.has_core or is_chosen or result.findings else self._refusal()

    def _add(self, name: str, parts: list[str], witness: str) -> None:
        self.result.checked[name], self.result.witnesses[name] = parts, witness

    def _withhold(self, finding: Finding, why: str = "that may be meant") -> None:
        what = finding.message.partition(": ")[2]
        self.result.unchecked[finding.function or ""] = f"{what}; {why}, so read it by hand"

    def _hear_second_witness(self, name: str, witness: NamedLoss) -> None:
        attempt, result = witness.attempts[name], self.result
        self.named[name] = witness
        self._add(name, attempt.parts, f"against the {witness.truth.name} loss")
        for finding in (f for f in witness.result.findings if f.function == name):
            if self.evidence.is_at_an_edge(finding, attempt):
                result.notes.append(finding.message)
            elif not self.evidence.stands(finding, attempt):
                continue
            elif self.evidence.rests_on_a_guess(finding, attempt, witness):
                self._withhold(finding)
            else:
                result.findings.append(finding)
        if gap := self.evidence.gap(name, attempt):
            result.unchecked[name] = gap
        if name in witness.result.conventions:
            result.conventions[name] = witness.result.conventions[name]
            result.convention = result.convention or result.conventions[name]
            result.notes += witness.result.notes

    def _hear_training(self) -> None:
        """Where training ends is a weaker test than its step, and serves where that could not."""
        result, truth = self.result, self.main.truth
        has_gradient = "gradient" in result.parts
        is_doubted = any(own.doubt and "training" in own.parts for own in self.own.values())
        if has_gradient and not is_doubted and "training" not in self.demands.required_parts:
            return
        steps = (r for r in self.survey.all if r.is_stub or self.survey.vouching_for(r))
        settled = {*self.named, *(r.name for r in steps)} | {
            name
            for name, own in self.own.items()
            if not own.doubt
            and (own.loss == truth.name or own.findings or has_gradient or not self.asked)
        }
        is_shown = self.asked or self.evidence.has_right(["loss"])
        for training, findings in self.main.training(settled):
            own = self.own.get(training.name, Judgement())
            is_for_another = not is_shown or (own.loss and self.evidence.has_right(CORE))
            if own.loss and own.loss != truth.name.removesuffix("-margin") and not findings:
                continue  # its step is for another loss, wherever it ends
            is_ours = any(finding.kind == "error" for finding in findings)
            if not is_ours and not (is_for_another if findings else own.is_opposed):
                self.named[training.name] = self.main
                self._add(
                    training.name, ["training"], f"by where it ends, against the {truth.name} loss"
                )
                for (
                    finding
                ) in findings:  # the data and the loss are guesses, unless it was asked for
                    result.findings.append(finding) if self.asked else self._withhold(finding)
                result.notes += training.notes
                result.convention = training.facts | result.convention

    def _hear_first_witness(self, name: str, own: Judgement) -> None:
        """The second witness words a fault better, and knows the conventions of a named loss."""
        result, witness = self.result, self.named.get(name)
        partner = self.evidence.partner_of(name)
        if any(f.kind in _WRONG and f.function in (name, partner) for f in result.findings):
            own = replace(own, findings=[], doubt=None)
        if witness and own.findings and self.evidence.has_no_room_for_a_hessian(name, witness):
            own = replace(own, findings=[f for f in own.findings if f.part != "hessian"])
        is_lawful = (
            witness
            and witness is self.named.get(partner)
            and any({name, partner} <= {*g} for g in witness.groups)
        )
        parts = (
            witness.attempts[name].parts
            if witness and is_lawful and name in witness.attempts
            else []
        )
        is_strange = own.comparison and own.comparison.trial.experiment.strangeness > 1
        is_strange = is_strange and not own.is_of_a_setting
        result.findings += [
            f
            for f in own.findings
            if not (f.part in parts and (is_strange or f.mistake in (None, *OF_SCALE)))
        ]
        if own.doubt and all(finding.kind == "unstable" for finding in own.findings):
            is_unsettled = own.is_opposed and not is_lawful and self.evidence.is_paired(name)
            is_a_guess = (
                own.is_ambiguous and witness and witness.attempts[name].caller.function.is_guessed
            )
            if not witness or is_unsettled or is_a_guess or own.is_of_a_setting:
                result.unchecked[name] = own.doubt
        elif own.witness and not witness:
            self._add(name, own.parts, own.witness)
            result.notes += own.notes
        assumed = self.routines[name].words & {*self.submission.assumed}
        result.notes += [
            f"{n} could not be imported, and was taken to be the usual one" for n in sorted(assumed)
        ]

    def _hear_the_callers(self) -> None:
        """Unless a teacher has fixed it, a derivative's sign and scale are for its callers."""
        is_fixed = self.demands.reference or self.demands.convention
        layers_average = any(AVERAGES in (own.doubt or "") for own in self.own.values())
        for finding in [] if is_fixed else [*self.result.findings]:
            routine = self.routines.get(finding.function or "")
            if routine and finding.part in ("gradient", "hessian"):
                gradient = self.routines.get(self.evidence.partner_of(routine.name), routine)
                gradient = gradient if finding.part == "hessian" else routine
                why = compensation(gradient, finding.message, finding.mistake)
                if why or (finding.mistake == "missing-1/n" and layers_average):
                    self.result.findings.remove(finding)
                    self._withhold(finding, why or "the layers may average in its place")

    def _look_inside(self, name: str, own: Judgement) -> None:
        """For the loss in a model that is beyond the second witness, and for its stability."""
        result, comparison = self.result, own.comparison
        if own.loss and (not self.asked or own.loss == self.asked.name.removesuffix("-margin")):
            self.is_recognised = True
        partner = self.evidence.partner_of(name)
        if not comparison or name not in result.checked or own.doubt:
            return
        if partner in self.named:  # the second witness has tried it, but at what it could set
            function = self.named[partner].attempts[partner].caller.function
            if function.optional - {*function.roles} and not result.findings:
                result.findings += instability(comparison, is_a_known_loss=True)
            return
        if loss := loss_inside(comparison, self.asked):
            self.is_recognised = True
            result.notes.append(f"{partner} is the {loss} loss of its scores, up to a factor")
        if said := loss or names.other_loss(partner, ""):
            is_coupled = couples_samples(comparison)
            if is_coupled and focuses_the_mean(comparison):
                text = f"{partner} is wrong: it averages the samples before the focal factor"
                result.findings.append(
                    Finding("wrong-value", "wrong-order", text, "loss", function=partner)
                )
            elif is_coupled:
                why = f"its samples affect one another, as they do not in the {said} loss"
                result.unchecked[partner] = f"{why}, so read it by hand"
        if not loss and ignores_a_label(comparison):
            why = "the labels of some samples have no effect on it, so read it by hand"
            result.unchecked[partner] = why
        if not any(finding.function == partner for finding in result.findings):
            result.findings += instability(comparison, is_a_known_loss=bool(loss))

    def _add_partners(self) -> None:
        """The forward computations, and the helpers that their callers vouch for."""
        checked = self.result.checked
        for forward, derivative in self.survey.forwards.items():
            comparison = self.own[derivative.name].comparison
            if forward.name not in checked and derivative.name in checked and comparison:
                is_a_loss = len(forward.required) > 1 and not comparison.trial.upstreams
                self._add(forward.name, ["loss"] * is_a_loss, "as the forward computation")
        for helper, caller in self.survey.through.items():
            if helper.name not in checked and purpose.claims_a_derivative(helper):
                self._add(helper.name, [], f"as a part of {caller.name}")

    def _add_what_was_not_reached(self) -> None:
        result, survey = self.result, self.survey
        for name, why in self.submission.undefined.items():
            if model_names.claims_a_derivative(name) or model_names.claims_a_value(name):
                result.unchecked.setdefault(name, why)
                lacked = re.search(r"NameError: name '(\w+)'", why)
                if lacked and self.submission.is_undefined(lacked[1]):
                    text = f"{name} cannot be defined: {result.unchecked.pop(name)}"
                    result.findings.append(Finding("error", "crash", text, function=name))
        result.notes += [
            f"{routine.name} takes finite differences, and was not judged"
            for routine in survey.routines
            if routine.name not in result.checked and purpose.takes_differences(routine)
        ]
        if supplied := ", ".join(self.submission.parsed.supplied):
            why = f"it has none, so it runs only inside a program that imports {supplied}"
            result.unchecked["its imports"] = why
        handled = {*result.checked, *result.unchecked, *self.evidence.confirmed}
        handled |= {finding.function or "" for finding in result.findings}
        for name, attempt in self.main.attempts.items():
            if (
                name not in handled
                and self.main.ran_out_of_time(name)
                and attempt.caller.function.claims
            ):
                result.unchecked[name] = OUT_OF_TIME
        if result.has_core and not {"gradient", "training"} & {*result.parts}:
            for r in survey.routines:
                if r.name not in handled and purpose.may_fit(r):
                    result.unchecked[r.name] = (
                        "no step of its training could be seen, so read it by hand"
                    )
        for name, why, part in self.main.obstacles:
            if name not in handled and (self.asked or part == "gradient" or not result.has_core):
                if part in CORE and part not in result.parts and "seems to be for" not in why:
                    result.unchecked[name] = why
                else:
                    result.notes.append(f"{name} was not checked: {why}")
        result.unchecked |= disagreeing_twins(survey, result.checked)
        for name, why in look_alikes(
            survey, result.checked, result.convention.get("gradient") == "dw only"
        ).items():
            if name not in handled:
                result.unchecked.setdefault(name, why)

    def _add_what_is_required(self) -> None:
        result, demands = self.result, self.demands
        if not result.has_core:
            return
        is_whole = not result.unchecked
        if not (self.is_recognised or any({*result.checked[n]} & {*CORE} for n in self.named)):
            if self.asked:
                why = "it was asked for, and no function was found to compute it"
                result.unchecked[f"the {self.asked.name} loss"] = why
            else:
                result.notes.append(
                    "no catalogue loss was recognised, so the code was compared only with itself"
                )
        trainer = next(
            (name for name, parts in result.checked.items() if "training" in parts), None
        )
        for part in (part for part in demands.required_parts if part not in result.parts):
            if trainer and "gradient" not in result.parts and part not in demands.parts:
                why = f"{trainer} has no function for it to compare with the reference"
                result.unchecked[f"the {part}"] = f"{why}; mark it by hand, or without --like"
            elif is_whole:
                text = f"it has no function for the {part}, which is required"
                result.findings.append(Finding("error", "missing", text, part))

    def _is_inherited(self, finding: Finding) -> bool:
        """A fault is reported where it is made, and not again in each function that calls that."""
        routine = self.routines.get(finding.function or "")
        if not routine or finding.function in self.named:
            return False
        alike = (f for f in self.result.findings if (f.kind in _WRONG) == (finding.kind in _WRONG))
        culprits = filter(None, (self.routines.get(f.function or "") for f in alike))
        return any(routine.calls(other) and not other.calls(routine) for other in culprits)

    def _finished(self, finding: Finding) -> Finding:
        """With its line and its lesson."""
        routine = self.routines.get(finding.function or "")
        if routine and not finding.line and finding.kind != "error":
            finding = located(finding, routine)
        witness = self.named.get(finding.function or "")
        return with_lesson(finding, witness.truth.name if witness else "")

    def _refusal(self) -> Report:
        result = self.result
        if not self.submission.has_functions:
            reason = "it defines no function, and only functions can be checked"
            return replace(Report.refused(reason, "no-functions"), imports=result.imports)
        reasons = [f"{name} was not checked: {why}" for name, why in result.unchecked.items()]
        if not reasons:
            wanted = f"the {self.asked.name} loss" if self.asked else "a catalogue loss"
            reasons = [note for note in result.notes if "not " in note][:2]
            reasons += [f"no function was found that computes {wanted} or a derivative"]
            reasons += ["name one as FILE:FUNCTION, or give --loss"]
        refusal = Report.refused("; ".join(reasons))
        return replace(refusal, imports=result.imports, unchecked=result.unchecked)
