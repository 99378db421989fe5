"""Checks everything in a submission, and says what could not be checked."""

from __future__ import annotations

import inspect
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from proofs.checker import names
from proofs.checker.conventions import expected_facts, in_order, settle
from proofs.checker.demands import Demands
from proofs.checker.findings import KINDS, PARTS, Finding, Report
from proofs.checker.functions import Finder, Roles
from proofs.checker.groups import Member, aligned, grouped, is_called_by, layout_facts
from proofs.checker.lessons import with_lesson
from proofs.checker.model import STRENGTHS, Facts
from proofs.checker.source import Submission
from proofs.checker.subjects import Attempt, Subject
from proofs.checker.training import Training
from proofs.checker.truth import Truth
from proofs.checker.verdicts import Verdict, finding

_CORE = {"loss", "gradient", "hessian", "training"}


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
        self.obstacles: list[tuple[str, str]] = []  # a part, and why it could not be checked
        self.known: dict[Any, Any] = {}

    def report(self) -> Report:
        result, found = self.result, self._found()
        groups = sorted(grouped(found), key=lambda group: _importance(group, found), reverse=True)
        for number, group in enumerate(groups):
            self._judge_group(group, is_main=number == 0)
        if "gradient" not in result.parts:
            self._judge_training()
        result.findings = list(_without_echoes(result.findings, list(found.values())))
        blocking = [why for part, why in self.obstacles if _is_missing(part, result.parts)]
        if not result.findings and (blocking or not result.checked):
            return Report.refused("; ".join(blocking) or self._nothing_found())
        if not result.findings and not _CORE & set(result.parts) and self._has_more():
            return Report.refused(self._nothing_found())
        result.notes += [why for _, why in self.obstacles]
        for part in self.demands.reference.parts if self.demands.reference else ():
            if part in _CORE and part not in result.parts:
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

    def _subjects(self, given: Roles) -> list[Subject]:
        ways = Finder(self.submission, self.truth, given).candidates()
        return [Subject(way, self.truth, self.submission, self.known) for way in ways if way]

    def _found(self) -> dict[Subject, Attempt]:
        """The functions that are checked, each with its best attempt by itself."""
        subjects = self._subjects(self.demands.arguments)
        tried = self._tried(subjects)
        # Names that were worked out for one function hold for the others too.
        learnt = {
            name: role
            for attempt in sorted(tried.values(), key=lambda attempt: -attempt.cost)
            if attempt.cost < 2 and attempt.caller.function.is_guessed
            for name, role in attempt.caller.function.roles.items()
        }
        if learnt:
            again = self._subjects({**learnt, **self.demands.arguments})
            failed = {s.name for s in subjects if s not in tried or tried[s].cost >= 2}
            kept = {s.name: s for s in subjects} | {s.name: s for s in again if s.name in failed}
            subjects = list(kept.values())
            tried = self._tried(subjects)
        found = {s: tried[s] for s in subjects if self._is_judged(s, tried.get(s), tried)}
        helpers = [s for s in found if _is_helper(found[s], list(found.values()))]
        return {subject: attempt for subject, attempt in found.items() if subject not in helpers}

    def _tried(self, subjects: Sequence[Subject]) -> dict[Subject, Attempt]:
        """A function whose name says nothing is tried only for a part that is still missing."""
        usable = [s for s in subjects if s.function.is_complete]
        tried = {s: s.best({}) for s in usable if s.function.claims or s.function.is_chosen}
        parts = {part for attempt in tried.values() for part in attempt.parts}
        if not {"loss", "gradient"} <= parts:
            tried |= {s: s.best({}) for s in usable if s not in tried}
        return tried

    def _is_judged(
        self, subject: Subject, attempt: Attempt | None, tried: Mapping[Subject, Attempt]
    ) -> bool:
        function, name = subject.function, subject.name
        if not function.claims and not function.is_chosen:
            claimed = {p for s, a in tried.items() if s.function.claims for p in a.parts}
            return attempt is not None and not set(attempt.parts) & claimed and _speaks(attempt)
        if attempt and attempt.is_explained and attempt.cost < 1:
            return True
        part = [*function.claims, ""][0]
        cause = attempt.crash.cause if attempt and attempt.crash else None
        if not function.is_chosen and names.names_another_loss(name, self.truth.name):
            why, part = "it seems to be for another loss; give that one as --loss", ""
        elif attempt is None or (function.is_guessed and attempt.cost >= 2):
            why = "what its arguments are is not clear; give each as --argument NAME=ROLE"
            is_minor = function.arity < 3 or part == "prediction" or name.startswith("_")
            if is_minor and not function.is_chosen:
                return False
        elif isinstance(cause, NameError | ImportError) and "ModuleNotFound" in str(attempt.crash):
            why = f"it {attempt.crash}"
        elif cause and function.method and _lacks_state(cause, part):
            why = f"called by itself, it {attempt.crash}"
            self.result.notes.append(f"{name} was not checked: {why}")
            return False
        else:
            return True
        self.obstacles.append((part, f"{name} was not checked: {why}"))
        return False

    def _judge_group(self, group: Sequence[Subject], is_main: bool) -> None:
        required = self.demands.required_of(group[0].name)
        members = aligned(group, required, self.submission)
        models = [fit.model for member in members for fit in member.attempt.fits]
        models.sort(key=lambda model: PARTS.index(model.part))
        settled = settle(models, required) if models else {}
        source = "the reference" if self.demands.reference else "the convention" * bool(required)
        facts: dict[str, str] = {}
        for member in members:
            attempt = member.attempt
            self.result.checked[member.subject.name] = attempt.parts
            self.result.findings += Verdict(
                attempt, settled, source, self.demands.strict
            ).findings()
            self.result.findings += _clashes(member, members, settled, source, is_main)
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
            if (
                inspect.isclass(owner)
                and hasattr(owner, "fit")
                and name.partition(".")[2] in ("", "fit")
            ):
                if not self.submission.is_chosen and not names.is_model(
                    name, owner, self.truth.name
                ):
                    continue
                training = Training(name.partition(".")[0], owner, finder)
                self.result.findings += training.findings()
                self.result.checked[training.name] = ["training"]
                self.result.notes += training.notes
                self.result.convention = training.facts | self.result.convention


def _is_missing(part: str, checked: Sequence[str]) -> bool:
    return part not in checked if part else not _CORE & set(checked)


def _importance(group: Sequence[Subject], found: Mapping[Subject, Attempt]) -> tuple[int, ...]:
    parts = {part for subject in group for part in found[subject].parts}
    leader = found[group[0]].caller.function
    return bool(parts & _CORE), not leader.is_pointwise, len(leader.inputs), len(parts)


def _speaks(attempt: Attempt) -> bool:
    """Whether an unnamed function is recognisably a loss or a gradient, right or wrong."""
    function = attempt.caller.function
    if function.is_guessed or function.is_pointwise:
        return attempt.cost < 1 or (attempt.cost < 2 and len(attempt.fits) > 1)
    return attempt.is_explained or (not attempt.crash and "gradient" in attempt.parts)


def _lacks_state(cause: BaseException, part: str) -> bool:
    is_unset = isinstance(cause, AttributeError | KeyError) or "None" in str(cause)
    return is_unset or part == "prediction"


def _is_helper(attempt: Attempt, everything: Sequence[Attempt]) -> bool:
    """A piece of another function, which may be anything so long as that one is right."""
    function = attempt.caller.function
    if function.is_chosen or (attempt.parts == ["prediction"] and attempt.is_explained):
        return False
    return any(
        is_called_by(attempt, other)
        and not other.crash
        and (
            (function.is_pointwise and not other.caller.function.is_pointwise)
            or (not attempt.is_explained and other.is_explained)
            or (set(attempt.parts) <= set(other.parts) and other.cost < attempt.cost)
        )
        and not function.is_link
        and _CORE & set(other.parts)
        for other in everything
    )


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
    member: Member, members: Sequence[Member], settled: Facts, source: str, is_main: bool
) -> Iterator[Finding]:
    """What is wrong with a function's arguments, whatever it computes from them."""
    attempt = member.attempt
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
    if is_due and settled.get("penalty", "none") != "none" and attempt.is_explained:
        facts = {k: v for fit in attempt.fits for k, v in fit.model.facts.items()}
        takes_it = any(caller.function.takes_penalty(name, facts) for name in STRENGTHS)
        has_twin = any(m is not member and m.attempt.parts == attempt.parts for m in members)
        is_exempt = (
            has_twin or caller.function.is_pointwise or (part == "loss" and len(members) > 1)
        )
        if not takes_it and not is_exempt:
            text = f"it takes no penalty, but {source or 'the loss'} has one"
            yield finding(caller, "wrong-value", "missing-penalty", text, part, None)
