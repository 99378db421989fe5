"""Judges an equation between plain numbers that were rounded."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import product

from derive.errors import BadInput
from derive.expr.context import Context
from derive.expr.indices import free_indices, sizes_in
from derive.expr.term import Syntax, Term, add, as_term, call, is_numbered, substitute, subterms
from derive.parser.ast import listing
from derive.parser.elaborate.environment import Environment
from proofs.derivation.link_steps import Result, undecided
from proofs.derivation.obligations import obligation_for
from proofs.prover import judge
from proofs.prover.trusted.sizes import written_out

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
    exact, units = set(subterms(before)), _units(text)
    moved = [
        substitute(after, {number: Syntax("add", (number, as_term(unit)))})
        for number, unit in units.items()
        if number not in exact
    ]
    try:
        entries = _entries([before, after, *moved], environment) if units else []
    except BadInput as error:
        return undecided(str(error), is_foreign=True)
    if not entries or any(entry.names for entry in entries):
        return undecided("an approximation is judged only to the decimals shown", is_foreign=True)
    parts = listed.args if (listed := listing(after)) else [after]
    is_bare = all(part.rational is not None for part in parts)
    found = [_judged(entry.args, is_bare, environment.is_literal) for entry in entries]
    if entries[1:] and any(result.status != "proved" for result in found):
        return undecided("the entries were not found to agree to the decimals shown")
    return found[0]


def _entries(terms: Sequence[Syntax], environment: Environment) -> list[Term]:
    """For each entry of some arrays of one stated shape, their values there side by side."""
    equation = call("==", *terms[:2])
    if len({any(environment.ranks_for([equation]).form(side)) for side in equation.args}) > 1:
        return []
    obligation = obligation_for([call("tuple_of", *terms), equation], environment)
    whole, facts = obligation.lowered(obligation.terms[0]), obligation.domain.assumptions
    fixed = (fact.args for fact in facts if fact.op == "==" and fact.args[1].op == "num")
    sizes = {size: int(count.value) for size, count in fixed if size in sizes_in(whole)}
    axes = [axis for axis in free_indices(whole) if not is_numbered(axis)]
    if set(sizes_in(whole)) - sizes.keys() or (axes and obligation.elaborated.doubts):
        return []
    places = product(*(range(1, sizes[axis.args[0]] + 1) for axis in axes))
    numbered = {k: int(k.value) for k in subterms(whole) if is_numbered(k)}
    return [written_out(whole, sizes | numbered | dict(zip(axes, p, strict=True))) for p in places]


def _judged(values: Sequence[Term], is_bare: bool, is_literal: bool) -> Result:
    """The result for a left side, a right side, and that with each of its decimals moved."""
    left, right, *others = values
    gap, size = call("abs", left - right), call("abs", left)
    unit: Term = add(*(call("abs", other - right) for other in others))

    def is_within(bound: Term) -> bool:
        return judge(call("<=", gap, bound), Context()).status == "proved"

    # Within a formula, as in 0.1 × 1400, half a unit can be a large part of the whole.
    last_place = unit / 2 if is_literal else unit
    if (is_bare and is_within(unit / 2)) or (is_within(last_place) and is_within(size / 50)):
        return Result("proved", "to the decimals shown")
    if is_within(5 * unit) or is_within(size / 50):  # earlier numbers may have been rounded too
        return undecided("the sides differ by a little more than rounding")
    return Result.of(judge(call("==", left, right), Context()))
