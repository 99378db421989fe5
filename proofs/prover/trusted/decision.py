"""The verdict on a claim, from proofs and points that the trusted code has checked."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

from derive.expr.context import Context
from derive.expr.term import FALSE, Term, has, has_limits
from proofs.prover.trusted.intervals import is_certain
from proofs.prover.trusted.kernel import Tactics, proof_of, proves
from proofs.prover.trusted.limits import NoLimit, Unknown, without_limits
from proofs.prover.trusted.points import (
    Counterexample,
    Trials,
    confirmed_counterexample,
    confirmed_example,
)

Status = Literal["proved", "refuted", "undecided"]


class Suggestions(NamedTuple):
    """Suggestions. They decide what is tried, and in what order, but nothing else."""

    tactics: Tactics
    trials: Trials
    seems_true: Callable[[Term, Context], bool]


class Decision(NamedTuple):
    status: Status
    methods: tuple[str, ...] = ()  # of a proof
    counterexample: Counterexample | None = None
    one_sided_limits: tuple[Term, ...] = ()  # from the left and the right, if they differ
    obstacle: str = ""  # why it is undecided


class Contradictory(Exception):
    """The assumptions have no solution, so they would prove anything."""


def decide(claim: Term, context: Context, search: Suggestions) -> Decision:
    if has_limits(*context.assumptions):
        return Decision("undecided", obstacle="a limit in an assumption is not evaluated")
    if confirmed_example(context, search.trials) is None:
        if proves(FALSE, context):
            raise Contradictory
        return Decision("undecided", obstacle="found no point that satisfies the assumptions")
    reached = (d for d in context.definitions if d.args[0].value in context.reach(claim))
    used = ("limits",) if has_limits(claim, *reached) else ()
    try:
        claim = without_limits(claim, context) if used else claim
    except Unknown:
        return Decision("undecided", obstacle="could not find the limit")
    except NoLimit as sides:
        if has(claim, "and", "or", "cases"):  # the limit might not be looked at
            return Decision("undecided", obstacle="one of the limits does not exist")
        return Decision("refuted", one_sided_limits=(sides.left, sides.right))
    if not used and not context.reach(claim) - {d.args[0].value for d in context.definitions}:
        if is_certain(claim, context):
            return Decision("proved", ("balls",))

    def refutation(thorough: bool) -> Decision | None:
        found = confirmed_counterexample(claim, context, search.trials, thorough)
        return Decision("refuted", counterexample=found) if found else None

    # Looking for a proof of what is false is slow, so an unlikely equation is searched first.
    is_unlikely = claim.op == "==" and not search.seems_true(claim, context)
    for thorough in (False, True):
        is_searched = thorough or is_unlikely
        if is_searched and (refuted := refutation(thorough)):
            return refuted
        if (methods := proof_of(claim, context, search.tactics if thorough else None)) is not None:
            return Decision("proved", (*used, *methods))
        if not is_searched and (refuted := refutation(thorough)):
            return refuted
    obstacle = "found no proof, and no counterexample among simple and extreme values"
    return Decision("undecided", obstacle=obstacle)
