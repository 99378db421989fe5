"""Judges an equation between plain numbers that were rounded."""

from __future__ import annotations

import re
from decimal import Decimal
from fractions import Fraction

from derive.errors import BadInput
from derive.expr.term import Syntax, Term, add, as_term, call, substitute, subterms
from derive.parser.elaborate.environment import Environment
from proofs.derivation.link_steps import Result, undecided
from proofs.derivation.obligations import obligation_for
from proofs.prover import judge

_DECIMAL = re.compile(r"\d*\.\d+(?:[eE][-+]?\d+)?")


def judge_rounded(before: Syntax, after: Syntax, text: str, environment: Environment) -> Result:
    """The result for two sides, of which `text` spells the later.

    A decimal that is new in the later side may be off in its last place. The allowance is what one
    unit there changes in the whole side, so it has the side's scale.
    """
    exact = set(subterms(before))
    units: dict[Syntax, Fraction] = {
        as_term(Fraction(number)): Fraction(10) ** int(number.as_tuple().exponent)
        for number in map(Decimal, _DECIMAL.findall(text))
    }
    moved = [
        substitute(after, {number: Syntax("add", (number, as_term(unit)))})
        for number, unit in units.items()
        if number not in exact
    ]
    try:
        obligation = obligation_for([before, after, *moved], environment)
        left, right, *others = map(obligation.lowered, obligation.terms)
    except BadInput as error:
        return undecided(str(error), is_foreign=True)
    if left.names or right.names or not units:
        return undecided("an approximation is judged only to the decimals shown", is_foreign=True)
    gap, size = call("abs", left - right), call("abs", left)
    unit: Term = add(*(call("abs", other - right) for other in others))

    def is_within(bound: Term) -> bool:
        return judge(call("<=", gap, bound), obligation.context).status == "proved"

    # Within a formula, as in 0.1 × 1400, half a unit can be a large part of the whole.
    is_bare = len(others) == 1 and (after.args[0] if after.op == "neg" else after).op == "num"
    last_place = unit / 2 if environment.is_literal else unit
    if (is_bare and is_within(unit / 2)) or (is_within(last_place) and is_within(size / 50)):
        return Result("proved", "to the decimals shown")
    if is_within(5 * unit) or is_within(size / 50):  # earlier numbers may have been rounded too
        return undecided("the sides differ by a little more than rounding")
    return Result.of(judge(call("==", left, right), obligation.context))
