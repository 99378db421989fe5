"""Judges an equation between plain numbers that were rounded."""

from __future__ import annotations

import re
from decimal import Decimal
from fractions import Fraction

from derive.errors import BadInput
from derive.expr.term import Syntax, Term, add, as_term, call, substitute, subterms
from derive.parser.ast import listing
from derive.parser.elaborate.environment import Environment
from proofs.derivation.link_steps import Result, judge_link, undecided
from proofs.derivation.obligations import obligation_for
from proofs.prover import judge

_PLAIN_DIGITS = 3
_DECIMAL = re.compile(r"\d*\.\d+(?:[eE][-+]?\d+)?")


def as_plainly_rounded(
    before: Syntax, after: Syntax, text: str, environment: Environment
) -> Result | None:
    """The result "proved" for `= 0.731`: three digits or more, rounded to the nearest."""
    parts = listed.args if (listed := listing(after)) else [after]
    is_bare = all(part.rational is not None or (-part).rational is not None for part in parts)
    digits = [len(Decimal(number).as_tuple().digits) for number in _DECIMAL.findall(text)]
    is_plain = is_bare and min(digits, default=0) >= _PLAIN_DIGITS
    return judge_rounded(before, after, text, environment) if is_plain else None


def _by_entry(
    before: Syntax, after: Syntax, listed: Syntax, text: str, environment: Environment
) -> Result:
    """The result for a list of rounded numbers, by the distance of each from its entry."""
    units = _units(text)
    allowed = [units.get(-t if t.op == "neg" else t, Fraction(0)) for t in listed.args]
    scale = Fraction(1, 2) if environment.is_literal else 1
    bounds = listed.with_args(tuple(as_term(unit * scale) for unit in allowed))
    bounds = bounds if listed is after else call("transpose", bounds)
    gap = call("add", before, -after)
    found = judge_link([call("abs", gap)], "<=", [bounds], environment, ())
    if found.status == "proved" and any(allowed):
        return Result("proved", "to the decimals shown")
    return undecided("the entries were not found to agree to the decimals shown")


def _units(text: str) -> dict[Syntax, Fraction]:
    """For each decimal, one unit in its last place."""
    return {
        as_term(Fraction(number)): Fraction(10) ** int(number.as_tuple().exponent)
        for number in map(Decimal, _DECIMAL.findall(text))
    }


def judge_rounded(before: Syntax, after: Syntax, text: str, environment: Environment) -> Result:
    """The result for two sides, of which `text` spells the later.

    A decimal that is new in the later side may be off in its last place. The allowance is what one
    unit there changes in the whole side, so it has the side's scale.
    """
    if (listed := listing(after)) and listed.op == "grid":
        return _by_entry(before, after, listed, text, environment)
    exact, units = set(subterms(before)), _units(text)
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
    if units and any(environment.ranks_for([after]).form(after)):
        return undecided("rounded entries are judged only in a plain list")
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
