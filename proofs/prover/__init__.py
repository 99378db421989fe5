"""Judges a claim: proved by exact reasoning, refuted by a confirmed point, or undecided.

`kernel`, `normal_form`, `signs` and `sums`, with the lowering and algebra of `derive`, are all that
"proved" rests on. `witness` only searches.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from derive.context import Context
from derive.errors import BadInput
from derive.printing import unicode
from derive.term import FALSE, Term, as_term
from proofs.prover.kernel import proves
from proofs.prover.witness import Counterexample, find_counterexample, find_example

__all__ = ["Counterexample", "Verdict", "describe", "find_counterexample", "judge", "proves"]


@dataclass(frozen=True)
class Verdict:
    status: Literal["proved", "refuted", "undecided"]
    detail: str = ""


def judge(claim: Term, context: Context) -> Verdict:
    # Contradictory assumptions would prove anything.
    if find_example(context) is None:
        if proves(FALSE, context):
            stated = ", ".join(map(unicode, context.assumptions))
            raise BadInput(f"the assumptions contradict each other: {stated}")
        return Verdict("undecided", "found no point that satisfies the assumptions")
    if proves(claim, context):
        return Verdict("proved")
    if counterexample := find_counterexample(claim, context):
        return Verdict("refuted", describe(counterexample))
    return Verdict("undecided", "found neither a proof nor a counterexample")


def describe(counterexample: Counterexample) -> str:
    values = [f"{unicode(t)} = {unicode(as_term(v))}" for t, v in counterexample.point.items()]
    place = f"at {', '.join(values)}" if values else "as it stands"
    if counterexample.unmet is not None:
        return f"{place}, it is undefined: it needs {unicode(counterexample.unmet)}"
    if not counterexample.sides:
        return f"{place}, it is false"
    left, right = counterexample.sides
    return f"{place}, the left side is {left:.6g} and the right side is {right:.6g}"
