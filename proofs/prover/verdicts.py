"""The prover's entry points: the trusted part, given the search, with its outcome in words."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, partial

from derive.errors import BadInput
from derive.expr.context import Context
from derive.expr.term import FALSE, Term, as_term
from derive.printing import plain
from derive.printing.statement_echo import shown, with_lettered_indices
from proofs.prover.search.tactics import suggestions
from proofs.prover.search.trial_points import seems_true, trials
from proofs.prover.trusted.decision import Contradictory, Status, Suggestions, decide
from proofs.prover.trusted.kernel import proof_of
from proofs.prover.trusted.points import (
    Counterexample,
    Point,
    confirmed_counterexample,
    confirmed_example,
)

_SEARCH = Suggestions(suggestions, trials, seems_true)
_METHODS = {
    "limits": "the laws of limits",
    "mean value": "the mean value theorem",
    "monotone": "applying an increasing function",
    "induction": "induction",
    "balls": "ball arithmetic",
    "intervals": "interval arithmetic",
    "sums": "the standard inequalities for sums",
    "terms": "comparing sums term by term",
    "cases": "taking cases",
    "algebra": "exact algebra",
    "signs": "exact reasoning about signs",
}


@dataclass(frozen=True)
class Verdict:
    status: Status
    detail: str = ""
    counterexample: Counterexample | None = None


def judge(claim: Term, context: Context) -> Verdict:
    """The verdict on a claim. Assumptions that contradict each other are bad input."""
    try:
        decision = decide(claim, context, _SEARCH)
    except Contradictory:
        stated = ", ".join(map(shown, context.assumptions))
        raise BadInput(f"the assumptions contradict each other: {stated}") from None
    detail = decision.obstacle
    if decision.status == "proved":
        detail = _by(decision.methods)
    elif decision.counterexample:
        detail = _described(decision.counterexample)
    elif decision.one_sided_limits:
        left, right = map(shown, decision.one_sided_limits)
        detail = f"the limit does not exist: it is {left} from the left and {right} from the right"
    return Verdict(decision.status, detail, decision.counterexample)


def quick_refutation(claim: Term, context: Context) -> Verdict | None:
    """The verdict "refuted", if the claim fails at simple values. No proof is tried."""
    found = find_counterexample(claim, context)
    return Verdict("refuted", _described(found), found) if found else None


def methods_of_proof(claim: Term, context: Context, thorough: bool) -> tuple[str, ...] | None:
    """What a proof used, if one was found. The assumptions are not checked for a solution."""
    return proof_of(claim, context, suggestions if thorough else None)


@lru_cache(maxsize=256)  # a document's steps mostly share their assumptions
def find_example(context: Context) -> Point | None:
    """A point at which all the assumptions hold."""
    return confirmed_example(context, trials)


def find_counterexample(
    claim: Term, context: Context, preferred: Point | None = None, thorough: bool = False
) -> Counterexample | None:
    """A point at which the claim fails, with the preferred values if it can have them."""
    return confirmed_counterexample(claim, context, partial(trials, preferred=preferred), thorough)


def _by(methods: tuple[str, ...]) -> str:
    named = [text for name, text in _METHODS.items() if name in methods]
    *others, last = named or [_METHODS["algebra"]]
    return f"by {', '.join(others)} and {last}" if others else f"by {last}"


def values_of(counterexample: Counterexample) -> dict[str, str]:
    """Each name's value, as text. Sizes without a name are left out: the entries show them."""
    values = {t: as_term(v) for t, v in counterexample.point.items()} | dict(counterexample.solved)
    named = (t for t in values if not t.value.startswith(("size#", "#")) and not t.value.isdigit())
    return {shown(t): plain(values[t]) for t in named}


def _described(counterexample: Counterexample) -> str:
    values = [f"{name} = {value}" for name, value in values_of(counterexample).items()]
    place = f"at {', '.join(values)}" if values else "as it stands"
    if counterexample.unmet is not None:
        if counterexample.unmet.op in ("and", "=="):
            return f"{place}, the derivative does not exist: the two sides of a kink differ"
        if counterexample.unmet is FALSE:
            return f"{place}, it is undefined: none of its cases applies"
        needed = shown(with_lettered_indices(counterexample.unmet))
        return f"{place}, it is undefined: it needs {needed}"
    if not counterexample.sides:
        return f"{place}, it is false"
    left, right = (f"{side + 0:.6g}" for side in counterexample.sides)
    if left == right and counterexample.gap != "0":
        return f"{place}, both sides are about {left}, but they differ by {counterexample.gap}"
    return f"{place}, the left side is {left} and the right side is {right}"
