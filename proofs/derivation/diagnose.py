"""Names the likely slip in a wrong step. A corrected line is given only once it is proved."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from derive.errors import BadInput
from derive.expr.functions import exp, log
from derive.expr.term import (
    ONE,
    ZERO,
    Syntax,
    as_term,
    call,
    has,
    is_condition,
    mul,
    substitute,
    subterms,
)
from derive.parser.ast import BIG, DERIVATIVES, is_name, loose_indices, names_in
from derive.parser.elaborate.environment import Environment
from proofs.derivation.chains import respelled
from proofs.derivation.obligations import conventions, obligation_for
from proofs.prover import seems_true
from proofs.timeouts import check_time

MAX_REPAIRS = 150
MAX_SIGNS = 40
MAX_EQUATIONS = 30
_STAR = Syntax("times", (), "*")
_DROPPED, _WRONG_FACTOR = "a factor is dropped", "a factor is wrong"
_SIGN, _NO_INNER = "a sign is lost", "an inner derivative is missing"
_TRANSPOSE, _ORDER = "a transpose is wrong", "the factors are in the wrong order"
_NOT_ZERO = "a term is dropped"
_HOLD_WHOLE_TERMS = ("add", "exp", "sigmoid", "apply", "Sum", "grid", "List", "cases")
_Change = Callable[[Syntax], Syntax]


class Diagnosis(NamedTuple):
    slip: str | None = None
    corrected: Syntax | None = None
    # No other convention explains it, as one may a factor or the sign of a whole side.
    is_telling: bool = False
    is_a_false_rule: bool = False

    @property
    def is_a_sign(self) -> bool:
        return self.slip == _SIGN


def diagnose(
    before: Syntax,
    after: Syntax,
    environment: Environment,
    holds: Callable[[Syntax], bool],
) -> Diagnosis:
    """The slip, and the later side as it should be. `holds` tells if a later side is proved."""
    environment = next(conventions(environment, [before, after]))

    def agree(left: Syntax, right: Syntax) -> bool:
        check_time()
        try:
            obligation = obligation_for([call("==", left, right)], environment)
            return seems_true(obligation.terms[0], obligation.context, if_unsure=False)
        except BadInput:
            return False

    for part in subterms(before):
        for slip, mistaken in _false_rules(part):
            if agree(substitute(before, {part: mistaken}), after):
                repaired = substitute(after, {mistaken: part})
                is_proved = repaired is not after and holds(repaired)
                corrected = repaired if is_proved else None
                return Diagnosis(slip, corrected, is_telling=True, is_a_false_rule=True)
    repairs = _repairs(before, after, environment)
    if after is not ZERO and agree(before, ZERO):  # any factor that is 0 would seem to mend it
        repairs = with_a_sign_changed(after)
    for slip, repaired in islice(repairs, MAX_REPAIRS):
        is_copied = has(before, *DERIVATIVES) and respelled(before) in subterms(respelled(repaired))
        if not is_copied and agree(before, repaired) and holds(repaired):
            return mended(slip, after, repaired)
    return Diagnosis()


def mended(slip: str, written: Syntax, corrected: Syntax) -> Diagnosis:
    pairs = zip(written.args, corrected.args, strict=True) if is_condition(written) else ()
    sides = [*pairs] or [(written, corrected)]
    is_inner = slip == _SIGN and not any(_is_negated(old, new) for old, new in sides)
    return Diagnosis(
        slip, corrected, is_telling=is_inner or slip in (_TRANSPOSE, _ORDER, _NOT_ZERO)
    )


def _is_negated(old: Syntax, new: Syntax) -> bool:
    """Whether the sign that tells them apart is that of the whole."""
    if old is -new or old is new or (old.op, len(old.args)) != (new.op, len(new.args)):
        return old is -new or (old is not new and "neg" in (old.op, new.op))
    is_linear = old.op in ("mul", "div", "neg", "Sum", "transpose", *DERIVATIVES)
    return is_linear and any(map(_is_negated, old.args, new.args))


def _false_rules(term: Syntax) -> Iterator[tuple[str, Syntax]]:
    """What the term would become under each rule that students wrongly believe."""

    def termwise(change: _Change, total: Syntax) -> Syntax:
        return call("add", *(-change(-t) if t.op == "neg" else change(t) for t in total.args))

    match term:
        case Syntax("log", (Syntax("add", parts) as total,)):
            slip = "the log of a sum is not the sum of the logs"
            yield slip, termwise(log, total)
            yield slip, termwise(lambda t: log(t) if t.names else t, total)
            yield "the log of a sum is not the product of the logs", call("mul", *map(log, parts))
        case Syntax("log", (Syntax("Sum" | "Prod", (body, *limits)) as big,)):
            slip = "the log of a sum is not the sum of the logs"
            slip = slip if big.op == "Sum" else "the log of a product is a sum, not a product"
            yield slip, big.with_args((log(body), *limits))
        case Syntax("log", (Syntax("mul", parts),)):
            slip = "the log of a product is a sum, not a product"
            yield slip, call("mul", *(log(part) for part in parts if part.op != "times"))
        case Syntax("log", (Syntax("div", (a, b)),)):
            yield (
                "the log of a quotient is a difference, not a quotient",
                call("div", log(a), log(b)),
            )
        case Syntax("exp", (Syntax("add", parts),)):
            yield "the exponential of a sum is a product, not a sum", call("add", *map(exp, parts))
        case Syntax("pow", (Syntax("add") as total, power)):
            yield (
                "a power of a sum is not the sum of the powers",
                termwise(lambda t: t**power, total),
            )
            yield (
                "the cross term of the square is lost",
                call("add", *((-t if t.op == "neg" else t) ** power for t in total.args)),
            )
        case Syntax("transpose", (Syntax("mul", parts),)):
            yield (
                "a transpose reverses a product",
                call("mul", *(call("transpose", p) for p in parts if p.op != "times")),
            )
        case Syntax("Sum", (Syntax("add") as total, *limits)):
            summed = termwise(
                lambda t: term.with_args((t, *limits)) if limits[0] in loose_indices(t) else t,
                total,
            )
            yield "a constant is summed once, not once for each term", summed
        case Syntax("diff", (Syntax("mul", parts), variable)):
            derivatives = [call("diff", part, variable) for part in parts if part.op != "times"]
            yield (
                "the derivative of a product is not the product of the derivatives",
                call("mul", *derivatives),
            )


def diagnose_equation(
    equation: Syntax, environment: Environment, holds: Callable[[Syntax], bool]
) -> Diagnosis:
    """The slip in an equation, and its correction. `holds` tells if one follows."""
    left, right = equation.args
    repairs = zip_longest(
        (
            (slip, equation.with_args((left, new)))
            for slip, new in _repairs(right, right, environment)
        ),
        (
            (slip, equation.with_args((new, right)))
            for slip, new in _repairs(left, left, environment)
        ),
    )
    count = len([*names_in(equation)])  # more names would make it another equation
    found = filter(None, chain.from_iterable(repairs))
    tried = islice((r for r in found if len([*names_in(r[1])]) <= count), MAX_EQUATIONS)
    return next((mended(slip, equation, new) for slip, new in tried if holds(new)), Diagnosis())


def with_a_sign_changed(term: Syntax) -> Iterator[tuple[str, Syntax]]:
    places = islice(_places(term, lambda whole: whole), MAX_SIGNS)
    return ((_SIGN, put(-part)) for part, put in places)


def _repairs(
    before: Syntax, after: Syntax, environment: Environment
) -> Iterator[tuple[str, Syntax]]:
    """Small changes to the later side, the likeliest first."""
    places = list(islice(_places(after, lambda whole: whole), 8))
    yield from with_a_sign_changed(after)
    everything = list(subterms(*environment.with_bodies([before])))
    variables = [
        t.args[1] for t in subterms(respelled(before)) if t.op == "diff" and t.args[1].names
    ]
    for part in subterms(after):
        yield from ((slip, substitute(after, {part: new})) for slip, new in _local_repairs(part))
    for stray in sorted(loose_indices(after) - loose_indices(before), key=repr):
        bound = (t.args[1] for t in subterms(after) if t.op in BIG)
        for letter in dict.fromkeys([*sorted(loose_indices(before), key=repr), *bound]):
            yield "an index is wrong", substitute(after, {stray: letter})
    numbers = [as_term(2), *(t for t in everything if t.op == "num" and t.value > 2)]
    sizes = [t.args[3] for t in everything if t.op in BIG and t.args[3].op == "sym"]
    for factor in list(dict.fromkeys([*numbers, *sizes]))[:3]:
        for part, put in places:
            yield _DROPPED, put(_times(factor, part))
            yield _WRONG_FACTOR, put(_over(part, factor))
    slip = _NO_INNER if variables else _DROPPED
    factors = list(dict.fromkeys(_inner_factors(everything, variables[:1], environment)))
    if after is ZERO and variables:  # as a condition, ∂z/∂w = 0 would only say that x is 0
        entries = (
            substitute(f, dict.fromkeys(loose_indices(f), k))
            for f in factors
            for k in variables[0].args[1:]
        )
        yield from ((_NOT_ZERO, f) for f in (*factors, *entries) if is_name(f))
    for part, put in places[not variables : 4]:  # a whole side times x may be a misread f(x)
        yield from ((slip, put(_times(factor, part))) for factor in factors)
    for part, put in _places(after, lambda whole: whole, whole_terms=False):
        if part.op == "num" and part.value.denominator == 1 and after.names:
            near = (part.value + step for step in (1, -1) if part.value + step > 0)
            yield from (("a number is wrong", put(as_term(number))) for number in near)


def _local_repairs(part: Syntax) -> Iterator[tuple[str, Syntax]]:
    match part:
        case Syntax("add", terms) if has(part, "log"):
            sizes = [-t if t.op == "neg" else t for t in terms]
            if all(t.op == "log" or not t.names for t in sizes):
                inside = substitute(part, {t: t.args[0] for t in sizes if t.op == "log"})
                yield "the log of a sum is not the sum of the logs", log(inside)
        case Syntax("div", (a, b)) if a.names:
            yield "a fraction is upside down", call("div", b, a)
        case Syntax("mul", factors):
            # Two vectors in the other order may only be rows for their author.
            if factors[-1].op == "transpose" and any(n[0].isupper() for n in factors[-1].names):
                yield _ORDER, call("mul", factors[-1], *factors[:-1])
            for k, factor in enumerate(factors):
                matrix = factor.args[0] if factor.op == "transpose" else factor
                if matrix.op == "sym" and matrix.value in ("X", "A", "W"):
                    other = call("transpose", matrix) if factor is matrix else matrix
                    yield _TRANSPOSE, call("mul", *factors[:k], other, *factors[k + 1 :])


def _inner_factors(
    everything: list[Syntax], variables: list[Syntax], environment: Environment
) -> Iterator[Syntax]:
    """What the chain rule brings out: a name, its entry, or the derivative of an argument."""
    names = dict.fromkeys(names_in(*everything[::-1]))
    free = [
        name for name in names if name not in variables and not environment.definition(name, True)
    ]
    yield from free[:6]
    for v in variables:
        for name in free[:3] if v.op == "sub" else ():
            yield Syntax(
                "sub",
                (*(name.args or (name,)), *v.args[1:]),
                (name.value if name.args else "") + "_",
            )
        outer = [t for t in everything if t.op in ("exp", "log", "pow", "sigmoid", "apply")]
        inners = [t.args[0 if t.op == "pow" else -1] for t in outer]
        inners += [name for name in names if environment.definition(name)]
        yield from [call("diff", t, v) for t in dict.fromkeys(inners) if t is not v and t.names][:5]
    yield from (
        call("div", 1, t.args[1]) for t in everything if t.op == "div" and is_name(t.args[1])
    )


def _places(
    term: Syntax, put: _Change, whole_terms: bool = True
) -> Iterator[tuple[Syntax, _Change]]:
    """Each part, outermost first, and how to replace it.

    The whole terms are the side itself, and each summand, exponent, argument and negated part.
    """
    pending = [(term, put, True)]
    for part, replace, is_whole in pending:
        if (is_whole or not whole_terms or part.op == "neg") and not is_condition(part):
            yield part, replace
        if is_name(part):
            continue
        count = 1 if part.op in (*BIG, *DERIVATIVES) else len(part.args)
        for k, arg in list(enumerate(part.args))[part.op == "apply" : count]:

            def inner(
                new: Syntax, part: Syntax = part, k: int = k, replace: _Change = replace
            ) -> Syntax:
                return replace(part.with_args((*part.args[:k], new, *part.args[k + 1 :])))

            is_inside = part.op in _HOLD_WHOLE_TERMS or (part.op == "pow" and k == 1)
            pending.append((arg, inner, is_inside))


def _times(factor: Syntax, term: Syntax) -> Syntax:
    """The product, with a number in front and any other factor behind."""
    first, *rest = term.args if term.op == "mul" else (term,)
    if term.op == "neg":
        return -_times(factor, -term)
    if first.op == "div" and first.args[1] is factor:
        return mul(first.args[0], *rest[rest[:1] == [_STAR] :])
    is_in_front = factor.op == "num" or has(term, *BIG)
    return mul(factor, term) if is_in_front else mul(term, factor)


def _over(term: Syntax, factor: Syntax) -> Syntax:
    first, *rest = term.args if term.op == "mul" else (term,)
    if term.op == "neg":
        return -_over(-term, factor)
    if first.op == "div":
        numerator, denominator = first.args
        return mul(
            call("div", 1, denominator)
            if numerator is factor
            else call("div", numerator, factor * denominator),
            *rest,
        )
    if first.op == "num" and rest:
        return mul(ONE if first is factor else first / factor, *rest[rest[:1] == [_STAR] :])
    return mul(ONE / factor, term)
