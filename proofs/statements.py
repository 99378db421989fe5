"""Judges one statement, exactly as it stands: nothing is assumed that was not stated."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from derive.errors import Undecided
from derive.statement.display import shown
from derive.statement.meaning import meaning_of
from derive.statement.reading import Statement, read_statement
from derive.statement.samples import with_samples
from derive.statement.tensors import Unclear
from derive.term import Term, call
from proofs.findings import Finding
from proofs.prover import Verdict, judge
from proofs.prover.clock import time_limit

SECONDS = 15


def findings(text: str, assume: Sequence[str], _: Callable[[str], None]) -> tuple[Finding]:
    with time_limit(SECONDS):
        return (judge_statement(text, assume),)


def judge_statement(text: str, assume: Sequence[str] = ()) -> Finding:
    statement = read_statement(text, assume)
    claim, *others = statement.claims
    verdict = _verdict(claim, statement)
    for other in others if verdict.status != "proved" else ():
        if _verdict(other, statement).status == "proved":
            detail = f"it is true if read as {shown(other)}; add brackets to say which you mean"
            verdict = Verdict("undecided", detail)
            break
    setting = statement.setting
    given = [*(call("==", d.head, d.body) for d in setting.definitions), *setting.assumptions]
    notes = [*map(shown, given), *(f"{name} is symmetric" for name in sorted(setting.symmetric))]
    notes += setting.ranks_for([claim]).described()
    return Finding.of(verdict.status, shown(claim), verdict.detail, notes, verdict.counterexample)


def _verdict(claim: Term, statement: Statement) -> Verdict:
    if claim.op == "and":
        verdicts = [_verdict(part, statement) for part in claim.args]
        return min(verdicts, key=lambda v: ("refuted", "undecided", "proved").index(v.status))
    try:
        setting = with_samples(statement.setting, [claim])
        meaning = meaning_of([claim], setting, setting.ranks_for([statement.claims[0], claim]))
        verdict = judge(meaning.terms[0], meaning.context)
    except (Unclear, Undecided) as error:
        return Verdict("undecided", str(error))
    if verdict.status == "refuted" and meaning.doubts:
        return Verdict("undecided", meaning.doubts[0])
    if verdict.status == "proved" and meaning.provisos:
        return Verdict("undecided", f"it is true provided that {meaning.provisos[0]}")
    return verdict
