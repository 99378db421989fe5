"""Runs the second witness on functions that are in another process."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from proofs.checker.call.best_layout import Attempt, Subject
from proofs.checker.call.layouts import Layout
from proofs.checker.call.outputs import Caller, CallResult, Crash
from proofs.checker.confirm.channel import Channel
from proofs.checker.confirm.proposals import FUNCTION_FACTS, FUNCTION_SETS
from proofs.checker.demands import Demands
from proofs.checker.diagnose.match import fit
from proofs.checker.diagnose.reference_loss import Array, Probe, ReferenceLoss
from proofs.checker.diagnose.stand_in_hessians import apart
from proofs.checker.discover.function import Function
from proofs.checker.discover.groups import layout_facts
from proofs.checker.named_evidence import NamedEvidence
from proofs.checker.named_loss import NamedLoss
from proofs.checker.report.findings import Finding, Report


def named_report(
    groups: Sequence[Any],
    channel: Channel,
    truth: ReferenceLoss,
    demands: Demands,
    consistent: Collection[str],
) -> Report:
    """The functions that were compared with the loss, and the findings on them that stand.

    One that departs from the loss, and is excused as `consistent` with another, has no parts.
    """
    witness = _Witness(groups, channel, truth, demands)
    judged = {own["name"] for group in groups for own in group if own["is_judged"]}
    attempts = {name: attempt for name, attempt in witness.attempts.items() if name in judged}
    report = Report(checked={name: attempt.parts for name, attempt in attempts.items()})
    for name, attempt in attempts.items():
        for finding in (own for own in witness.result.findings if own.function == name):
            if _Evidence(witness, consistent).holds(finding, attempt):
                report.findings.append(finding)
            elif _Evidence(witness, ()).holds(finding, attempt):
                report.checked[name] = []
        hessians = (own.model.facts for own in attempt.fits if own.model.quantity == "d2z")
        report.conventions[name] = dict(next(hessians, {}))
    return apart(report, is_required=False)


@dataclass(frozen=True, eq=False)
class _Caller(Caller):
    channel: Any = None
    proposal: Any = None

    def run(self, problem: Probe, watch: bool = False) -> CallResult:
        result = CallResult(**self.channel(self.proposal["run"], problem, watch))
        return replace(result, pieces=[(key, np.asarray(piece)) for key, piece in result.pieces])

    def __call__(self, problem: Probe) -> dict[str, Array]:
        if (key := problem.fingerprint) not in self._answers:
            values = self.channel(self.proposal["values"], problem)
            shaped = replace(self, layout=Layout())._extract  # it refuses any other size
            self._answers[key] = {
                quantity: shaped(quantity, np.asarray(values[quantity]), None, problem)
                for quantity, *_ in self.reading
            }
        return self._answers[key]


class _Subject(Subject):
    """It is called only in the way that was proposed."""

    def __init__(
        self, proposal: Any, channel: Channel, truth: ReferenceLoss, known: dict[Any, Any]
    ) -> None:
        function = Function(proposal["name"], SimpleNamespace(__doc__=proposal["doc"]), {})
        vars(function).update({fact: proposal[fact] for fact in FUNCTION_FACTS})
        vars(function).update({fact: frozenset(proposal[fact]) for fact in FUNCTION_SETS})
        super().__init__([function], truth, channel.submission, known)
        layout = Layout(**proposal["layout"] | {"arrays": "numpy"})
        reading = tuple(map(tuple, proposal["reading"]))
        caller = _Caller(function, layout, truth, self.submission, reading, channel, proposal)
        self.attempt = Attempt(caller, tuple(fit(caller, known, deeply=False)))
        if not self.attempt.is_explained:
            self.attempt = Attempt(caller, tuple(fit(caller, known, deeply=True)))

    def best(self, required: Mapping[str, str], intercept: str | None = None) -> Attempt:
        facts = layout_facts(self.attempt).items()
        if all(required.get(key, value) == value for key, value in facts):
            return self.attempt
        return Attempt(self.attempt.caller, crash=Crash("takes its arguments in another layout"))


class _Witness(NamedLoss):
    def __init__(
        self, groups: Sequence[Any], channel: Channel, truth: ReferenceLoss, demands: Demands
    ) -> None:
        known: dict[Any, Any] = {}
        self.proposed = [[_Subject(own, channel, truth, known) for own in g] for g in groups if g]
        super().__init__(channel.submission, truth, demands, ())

    def _found_groups(self, skipped: object) -> Sequence[Sequence[Subject]]:
        return self.proposed


class _Evidence(NamedEvidence):
    """Of the first witness, it knows only which functions were seen to agree with one another."""

    def __init__(self, witness: NamedLoss, consistent: Collection[str]) -> None:
        self.main, self.submission, self.demands = witness, witness.submission, witness.demands
        self.asked = None if self.demands.is_loss_assumed else witness.truth
        self.own, self.routines, self.confirmed = {}, {}, {*consistent}

    def holds(self, finding: Finding, attempt: Attempt) -> bool:
        return self.stands(finding, attempt) and not self.is_at_an_edge(finding, attempt)
