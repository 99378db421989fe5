"""Expectations, variances and covariances, of which only linearity is known.

Any name may be random, except a small letter that counts terms. It is a proviso that another is
fixed, because it counts terms, the subscript of the E lists others, or it also stands outside.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from derive.errors import Unclear
from derive.expr.tensor import Tensor
from derive.expr.term import ONE, Syntax, add, call, mul
from derive.parser.ast import UNSTATED, base, is_name, names_in
from derive.parser.elaborate.calls import opaque
from derive.parser.elaborate.state import Bindings, Elaboration
from derive.parser.elaborate.unstated_sizes import is_a_size
from derive.printing.statement_echo import shown

MAX_TERMS = 100
_DATA = {*"xyz", "epsilon"}  # any other subscript may be a law or a parameter, as in E_q and E_θ
_MOMENTS = {("Var", 1), ("var", 1), ("Cov", 2), ("cov", 2)}


def as_expectations(state: Elaboration, term: Syntax) -> Syntax | None:
    """A variance or a covariance of numbers that its author did not define, by its definition."""
    name, *arguments = term.args
    is_own = term.value or state.environment.definition(name, called=True)
    if is_own or (name.value, len(arguments)) not in _MOMENTS:
        return None
    x, y = arguments[0], arguments[-1]
    both, *each = (Syntax("expected", (body,), "") for body in (call("mul", x, y), x, y))
    is_array = any(state.ranks.form(x) + state.ranks.form(y))
    return None if is_array else call("add", both, -call("mul", *each))


def of_expectation(state: Elaboration, term: Syntax, bindings: Bindings) -> Tensor:
    if any(state.ranks.form(term.args[0])):
        raise Unclear("the expectation of a vector or a matrix is not evaluated")
    terms = []
    for factors in _multiplied_out(state, term, term.args[0]):
        fixed = [factor for factor in factors if _is_fixed(state, term, factor)]
        random = sorted((factor for factor in factors if factor not in fixed), key=repr)
        values = [state.value(factor, bindings).entry for factor in fixed]
        if len(random) == 1 and random[0].op == "Sum" and _is_finite(state, term, random[0]):
            body, *limits = random[0].args
            inner = term.with_args((body, *term.args[1:]))
            values.append(state.value(call("Sum", inner, *limits), bindings).entry)
        elif random:
            rest = term.with_args((mul(*random), *term.args[1:]))
            values.append(opaque(state, rest, bindings, "an expectation is not evaluated").entry)
        terms.append(call("mul", ONE, *values))
    return Tensor(add(*terms))


def _multiplied_out(state: Elaboration, whole: Syntax, term: Syntax) -> list[list[Syntax]]:
    """The factors of each of its terms."""
    named = state.environment.definition(term) if term.op == "sym" else None
    if named and not named.parameters:
        return _multiplied_out(state, whole, named.body)
    if term.op == "add":
        return [own for part in term.args for own in _multiplied_out(state, whole, part)]
    match term:
        case Syntax("neg", (inner,)):
            factors = [-ONE, inner]
        case Syntax("div", (above, below)) if _is_fixed(state, whole, below):
            factors = [above, call("pow", below, -1)]
        case Syntax("pow", (inner, power)) if power.rational in (2, 3, 4):
            factors = [inner] * int(power.value)
        case Syntax("mul", signed) if not any(any(state.ranks.form(f)) for f in signed):
            factors = [factor for factor in signed if factor.op != "times"]
        case _:
            return [[term]]
    terms: list[list[Syntax]] = [[]]
    for factor in factors:
        own = _multiplied_out(state, whole, factor) if factor.names else [[factor]]
        terms = [before + after for before, after in product(terms, own)]
        if len(terms) > MAX_TERMS:
            raise Unclear("this expectation has too many terms")
    return terms


def _is_fixed(state: Elaboration, whole: Syntax, part: Syntax) -> bool:
    environment = state.environment
    if part.op == "expected":
        return whole.with_args((part.args[0], *whole.args[1:])) is part
    if not is_name(part) and part.op != "apply":
        return all(_is_fixed(state, whole, arg) for arg in part.args)
    if named := environment.definition(part) if part.op == "sym" else None:
        return not named.parameters and _is_fixed(state, whole, named.body)
    letters = environment.letters([part])
    written, drawn, _ = whole.value.strip("{}").partition("sim")
    listed = set(written.split(","))
    stems = {stem for letter in letters for stem in letter.split("_")}
    is_small = not any(stem[:1].isupper() for stem in stems)
    lists_the_random = (drawn or listed <= _DATA) and listed <= environment.letters([state.claim])
    if lists_the_random and listed & stems:
        return False
    is_a_count = part.op == "sym" and is_a_size(state, part)
    if is_a_count and is_small:
        return True
    if is_a_count or (lists_the_random and is_small) or part in _outside_expectations(state.claim):
        state.provisos.append(f"{shown(part)} is not random")
        return True
    return False


def _is_finite(state: Elaboration, whole: Syntax, total: Syntax) -> bool:
    """Whether its limits are fixed, and its index is no value that may be random."""
    is_counted = total.args[3].op == "num" or total.args[1] not in names_in(total)
    limits = [name for name in names_in(total.args[3]) if name is not UNSTATED]
    is_free = not any(map(state.environment.namesakes, limits))
    return is_counted and is_free and all(_is_fixed(state, whole, name) for name in limits)


def _outside_expectations(*terms: Syntax) -> Iterator[Syntax]:
    for term in terms:
        if term.op != "expected" and not (
            term.op == "apply" and base(term).lower() in ("var", "cov")
        ):
            yield term
            yield from _outside_expectations(*term.args)
