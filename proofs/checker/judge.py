"""Checks everything in a submission, and says what could not be checked."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack

import numpy as np

from proofs.checker import names
from proofs.checker.conventions import Standard, expected_facts, in_order, settle
from proofs.checker.demands import Demands
from proofs.checker.finder import Finder
from proofs.checker.findings import CORE, KINDS, PARTS, Finding, Report
from proofs.checker.groups import Member, aligned, grouped, is_called_by, layout_facts
from proofs.checker.lessons import with_lesson
from proofs.checker.model import STRENGTHS
from proofs.checker.selection import Selection
from proofs.checker.source import Submission
from proofs.checker.subjects import Attempt, Subject
from proofs.checker.training import Training, training_method
from proofs.checker.truth import Truth
from proofs.checker.verdicts import Verdict, finding


def judge(submission: Submission, truth: Truth, demands: Demands) -> Report:
    with ExitStack() as stack:
        stack.enter_context(np.errstate(all="ignore"))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        if jax := sys.modules.get("jax"):
            stack.enter_context(jax.enable_x64(True))
        return _Judge(submission, truth, demands).report()


class _Judge:
    def __init__(self, submission: Submission, truth: Truth, demands: Demands) -> None:
        self.submission, self.truth, self.demands = submission, truth, demands
        self.result = Report(notes=list(submission.unread))

    def report(self) -> Report:
        selection = Selection(self.submission, self.truth, self.demands.arguments)
        result, found = self.result, selection.judged()
        groups = sorted(grouped(found), key=lambda group: _importance(group, found), reverse=True)
        for number, group in enumerate(groups):
            self._judge_group(group, is_main=number == 0)
        if "gradient" not in result.parts:
            self._judge_training()
        result.findings = list(_without_echoes(result.findings, list(found.values())))
        blocking = [why for part, why in selection.obstacles if _is_missing(part, result.parts)]
        if not result.findings and (blocking or not result.checked):
            return Report.refused("; ".join(blocking) or self._nothing_found())
        if not result.findings and not CORE & set(result.parts) and self._has_more():
            reasons = [why for _, why in selection.obstacles]
            return Report.refused("; ".join([*reasons, self._nothing_found()]))
        result.notes += [why for _, why in selection.obstacles]
        for part in self.demands.reference.parts if self.demands.reference else ():
            if part in CORE and part not in result.parts:
                text = f"the reference has a function for the {part}, and this has none"
                result.findings.append(Finding("error", "missing", text, part))
        result.findings.sort(key=lambda f: (KINDS.index(f.kind), f.mistake is None))
        result.findings = [with_lesson(f, self.truth.name) for f in result.findings]
        return result

    def _nothing_found(self) -> str:
        failures = [f"{name}: {why}" for name, why in self.submission.failures.items()]
        return (
            f"no function was found that computes the {self.truth.name} loss or its gradient"
            + "".join(f" ({why})" for why in [*failures, *self.submission.unread][:1])
            + "; name one as FILE:FUNCTION, or give another --loss"
        )

    def _has_more(self) -> bool:
        """A right sigmoid must not pass a file whose real work could not be reached."""
        return not self.submission.is_chosen and self.submission.trains

    def _judge_group(self, group: Sequence[Subject], is_main: bool) -> None:
        required = self.demands.required_of(group[0].name)
        members = aligned(group, required, self.submission)
        models = [fit.model for member in members for fit in member.attempt.fits]
        models.sort(key=lambda model: PARTS.index(model.part))
        settled = settle(models, required) if models else {}
        source = "the reference" if self.demands.reference else "the convention" * bool(required)
        standard = Standard(settled, models, source)
        facts: dict[str, str] = {}
        for member in members:
            attempt = member.attempt
            self.result.checked[member.subject.name] = attempt.parts
            self.result.findings += Verdict(attempt, standard, self.demands.strict).findings()
            self.result.findings += _clashes(member, members, standard, is_main)
            if attempt.is_explained:
                facts = layout_facts(attempt) | facts
                for fit in attempt.fits:
                    facts = expected_facts(fit.model, settled) | facts
        facts = in_order(facts)
        self.result.conventions[group[0].name] = facts
        if is_main:
            self.result.convention = facts

    def _judge_training(self) -> None:
        finder = Finder(self.submission, self.truth, self.demands.arguments)
        for name, owner in self.submission.objects.items():
            name, _, only = name.partition(".")
            method = training_method(owner)
            is_wanted = self.submission.is_chosen or names.is_model(name, owner, self.truth.name)
            if method and only in ("", method) and is_wanted:
                training = Training(name, owner, method, finder)
                self.result.findings += training.findings()
                self.result.checked[training.name] = ["training"]
                self.result.notes += training.notes
                self.result.convention = training.facts | self.result.convention


def _is_missing(part: str | None, checked: Sequence[str]) -> bool:
    """Of an obstacle's part: None is never missed, and "" only if nothing else was checked."""
    return part is not None and (part not in checked if part else not CORE & set(checked))


def _importance(group: Sequence[Subject], found: Mapping[Subject, Attempt]) -> tuple[int, ...]:
    parts = {part for subject in group for part in found[subject].parts}
    leader = found[group[0]].caller.function
    return bool(parts & CORE), not leader.is_pointwise, len(leader.inputs), len(parts)


def _without_echoes(findings: Sequence[Finding], attempts: Sequence[Attempt]) -> Iterator[Finding]:
    """A fault is reported where it is made, and not again in each function that inherits it."""
    by_name = {attempt.caller.function.name: attempt for attempt in attempts}
    for own in findings:
        if not any(
            (other.kind, other.mistake, other.part) == (own.kind, own.mistake, own.part)
            and {own.function, other.function} <= by_name.keys()
            and is_called_by(by_name[other.function or ""], by_name[own.function or ""])
            and not is_called_by(by_name[own.function or ""], by_name[other.function or ""])
            for other in findings
        ):
            yield own


def _clashes(
    member: Member, members: Sequence[Member], standard: Standard, is_main: bool
) -> Iterator[Finding]:
    """What is wrong with a function's arguments, whatever it computes from them."""
    attempt, source = member.attempt, standard.source
    caller, part = attempt.caller, [*attempt.parts, None][0]
    if member.clash:
        key, own, shared = member.clash
        text = f"it has {key} {own!r}, but {source or 'the rest'} has {shared!r}"
        mistake = "label-coding" if key == "labels" else "layout"
        yield finding(caller, "wrong-value", mistake, text, part, None)
    leader = members[0].attempt.caller.function
    is_due = (source and is_main) or (
        leader.inputs.get("l2") not in leader.optional and "loss" in members[0].attempt.parts
    )
    if is_due and standard.facts.get("penalty", "none") != "none" and attempt.is_explained:
        facts = {k: v for fit in attempt.fits for k, v in fit.model.facts.items()}
        takes_it = any(caller.function.takes_penalty(name, facts) for name in STRENGTHS)
        has_twin = any(m is not member and m.attempt.parts == attempt.parts for m in members)
        is_exempt = (
            has_twin or caller.function.is_pointwise or (part == "loss" and len(members) > 1)
        )
        if not takes_it and not is_exempt:
            text = f"it takes no penalty, but {source or 'the loss'} has one"
            yield finding(caller, "wrong-value", "missing-penalty", text, part, None)
