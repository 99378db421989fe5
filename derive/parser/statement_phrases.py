"""Builds a statement's syntax from the grammar's rules. Where a loss's formula would be refused as
ambiguous, a statement gets a `choice` of readings."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import lark

from derive.expr.term import (
    Syntax,
    call,
    has,
    rewrite,
)
from derive.parser.ast import (
    BIG,
    CURVED,
    DERIVATIVES,
    UNSTATED,
    is_name,
    root,
)
from derive.parser.parser import Build, FunctionHead, Misread, Phrase, phrase, product_of, quotient

_INVERSES = {"sigma": "logit", "sigmoid": "logit", "tanh": "atanh", "sinh": "asinh", "tan": "atan"}


def _straightened(term: Syntax) -> Syntax:
    return Syntax(CURVED[term.op], term.args, term.op) if term.op in CURVED else term


def _choice(*readings: Syntax) -> Syntax:
    return call("choice", *readings) if len(set(readings)) > 1 else readings[0]


def _kept_together(first: Any) -> Any:
    """A product in brackets as one factor, since `(A u) ⊙ v` is not `A (u ⊙ v)`."""
    is_group = isinstance(first, Phrase) and first.bracketed and first.term.op == "mul"
    is_group = is_group and first.token.kind == "OPEN" and first.token.value != "{"
    return replace(first, term=call("mul", first.term)) if is_group else first


def _as_vector(term: Syntax) -> Syntax:
    """`(a, b)` as a vector that may be a row or a column, and `(a, b)ᵀ` as a row transposed."""
    if term.op == "transpose" and (term.args[0].op, term.args[0].value) == ("grid", 0):
        entries = term.args[0].args
        return call("transpose", Syntax("grid", entries, len(entries)))
    if (term.op, term.value) != ("tuple", "list"):
        return term
    rows = [row.args for row in term.args if (row.op, row.value) == ("grid", 0)]
    if len(rows) == len(term.args) and len(set(map(len, rows))) == 1:  # as NumPy lists a matrix
        return Syntax("grid", tuple(entry for row in rows for entry in row), len(rows[0]))
    return Syntax("grid", term.args, 0)


def _refuse_mixed_number(items: tuple[Phrase | FunctionHead, ...]) -> None:
    """`3\\frac12` with no further factor is 3.5 to some authors, and 1.5 to others."""
    match items:
        case (Phrase(whole, first, False), Phrase(part, second)):
            is_whole = first.kind == "VALUE" and whole.op == "num" and whole.value.denominator == 1
            is_stacked = second.kind == "FRAC" or second.value == "{"
            if is_whole and is_stacked and part.op == "num" and part.value < 1:
                raise Misread(second, "this may be a mixed number; put + or · before the fraction")


def _evaluated_last(term: Syntax) -> Syntax:
    """The term with the bar of `d/dx x²|_{x=1}` taken after the power and the derivative."""
    if term.op == "pow" and term.args[1].op == "evaluated":
        exponent, *place = term.args[1].args
        return call("evaluated", call("pow", term.args[0], exponent), *place)
    if term.op == "exp" and term.args[0].op == "evaluated":
        return call("evaluated", call("exp", term.args[0].args[0]), *term.args[0].args[1:])
    if term.op in DERIVATIVES:
        body, *rest = term.args
        *first, last = body.args if body.op == "mul" else [body]
        if last.op == "evaluated":
            whole = term.with_args((product_of(*first, last.args[0]), *rest))
            return call("evaluated", whole, *last.args[1:])
    return term


@lark.v_args(inline=True)
class BuildStatement(Build):
    @staticmethod
    def finished(term: Syntax) -> Syntax:
        return Build.finished(rewrite(rewrite(term, _evaluated_last), _as_vector))

    def absolute(self, bar: lark.Token, inner: Phrase) -> Phrase:
        op = "norm2" if bar.value.value == "‖" else "abs"
        return replace(phrase(call(op, inner.term), bar.value, inner), bracketed=True)

    def group(self, opening: lark.Token, *parts: Phrase) -> Phrase:
        made = super().group(opening, *parts)
        if parts[1:] and opening.value.value in "([":
            made = replace(made, term=Syntax("tuple", made.term.args, "list"))
        return replace(made, bracketed=opening.value.value != "{" or made.term.op != "sym")

    def suffixed(self, inner: Phrase, suffix: lark.Token) -> Phrase:
        made = phrase(suffix.value.value(inner.term), inner.token, inner)
        return replace(made, bracketed=inner.bracketed)

    def fraction(self, command: lark.Token, numerator: Phrase, denominator: Phrase) -> Phrase:
        if command.value.value != "binom":
            return super().fraction(command, numerator, denominator)
        n, k, rest = (
            call("Gamma", t + 1)
            for t in (numerator.term, denominator.term, numerator.term - denominator.term)
        )
        return phrase(n / (k * rest), command.value, numerator, denominator)

    def root(self, command: lark.Token, degree: Phrase, inner: Phrase) -> Phrase:
        if degree.term.op == "num" and degree.term.value % 2 == 1:
            return phrase(root(inner.term, degree.term.value), command.value, inner)
        return super().root(command, degree, inner)

    def comparison(self, *parts: Any) -> Phrase:
        made = super().comparison(*parts)
        return replace(made, term=rewrite(made.term, _straightened))

    def power(self, base: Phrase, exponent: Phrase) -> Phrase:
        made = super().power(base, exponent)
        if (
            base.term.op == "log"
            and base.token.kind == "FUNCTION"
            and base.apart
            and base.token.value[0][0] == "\\"
        ):
            inside = call("log", call("pow", base.term.args[0], exponent.term))
            both = (made.term, inside) if exponent.term.op == "num" else (inside, made.term)
            return replace(made, term=_choice(*both))
        return made

    def call(self, function: FunctionHead, arguments: Phrase) -> Phrase:
        name = function.token.value[0]
        if function.power and function.power.term.rational == -1 and name in _INVERSES:
            inverse = call(_INVERSES[name], arguments.term)
            return replace(phrase(inverse, function.token), bracketed=True)
        return replace(function.of(arguments), apart=True)

    def operation(self, operator: lark.Token, body: Phrase) -> Phrase:
        """An operator's phrase. A derivative takes the product after it, or its first factor."""
        build = operator.value.value
        term = build(body.term)
        first, *rest = body.parts or (body,)
        is_transposed = first.term.op == "transpose" and first.term.args[0].op == "apply"
        if term.op in ("gradient", "hessian") and (is_transposed or first.term.op == "apply"):
            own = (
                call("transpose", build(first.term.args[0])) if is_transposed else build(first.term)
            )
            narrow = product_of(own, *(part.term for part in rest))  # ∇f(x)ᵀ d
            is_closed = term.args[1] is UNSTATED or (is_transposed and not rest)
            term = _choice(narrow, term) if is_closed else _choice(term, narrow)
        elif term.op in DERIVATIVES and rest:
            narrow = product_of(build(first.term), *(part.term for part in rest))
            is_closed = first.bracketed and (first.token.value == "[" or rest[0].term.op == "times")
            is_closed |= (
                is_name(first.term)
                and first.term is not term.args[1]
                and rest[0].term.op == "times"
            )
            term = _choice(narrow, term) if is_closed else _choice(term, narrow)
        return replace(phrase(term, operator.value, body), bracketed=True)

    def run(self, *items: Phrase | FunctionHead) -> Phrase:
        """The phrase for factors side by side, with a choice of readings where it has two.

        `log p x` is log(px) or x log p, and `log p (1 - p)` may be log(p (1 - p)). `log c exp(u)`
        is most likely the log of a density.
        """
        _refuse_mixed_number(items)
        made = super().run(_kept_together(items[0]) if items[1:] else items[0], *items[1:])
        start = max(
            (k for k, item in enumerate(items) if isinstance(item, FunctionHead)), default=None
        )
        if start is not None and len(items) > start + 2:
            function, first, *rest = items[start:]
            assert isinstance(function, FunctionHead) and isinstance(first, Phrase)
            whole = super().run(first, *rest)
            is_cut = any(isinstance(item, Phrase) and item.bracketed for item in rest)
            other = [function.of(whole)] if is_cut else [function.of(first), *rest]
            is_density = isinstance(last := rest[-1], Phrase) and last.term.op == "exp"
            is_apart = has(whole.term, *BIG, *DERIVATIVES) and not is_density
            if first.term.op != "num" and not is_apart:
                both = made.term, super().run(*items[:start], *other).term
                term = _choice(*both[:: -1 if is_cut and is_density else 1])
                return replace(made, term=term, factors=(), parts=())
        return replace(made, parts=made.factors)

    def product(self, *parts: Any) -> Phrase:
        term, pieces = parts[0].term, list(parts[0].parts or parts[:1])
        term = _kept_together(parts[0]).term if parts[1].type == "TIMES" else term
        for left, operator, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
            if operator.type == "TIMES":
                sign = Syntax(
                    "times", (), operator.value.value if operator.value.value in "·⊙@×" else "*"
                )
                factors = (
                    right.term.args if right.factors and right.term.op == "mul" else [right.term]
                )
                term = product_of(term, sign, *factors)
                pieces += [Phrase(sign, operator.value), right] if pieces else []
            else:
                term, pieces = _divided(term, left, right), []
        return replace(phrase(term, parts[0].token, *parts[::2]), parts=tuple(pieces))


def _divided(numerator: Syntax, left: Phrase, right: Phrase) -> Syntax:
    whole = quotient(numerator, right.term)
    if left.open_ended and numerator.op == "log":
        return _choice(whole, call("log", quotient(numerator.args[0], right.term)))
    if not right.factors or right.token.kind == "SIGN":
        return whole
    factors = right.factors
    count = 1
    while count < len(factors) and not factors[count].bracketed:  # 1/2m (...)
        token = factors[count].token
        if token.kind != "VALUE" or token.start > factors[count - 1].token.end:
            break
        count += 1

    def cut(count: int) -> Syntax:
        below = product_of(*(factor.term for factor in factors[:count]))
        return product_of(quotient(numerator, below), *(factor.term for factor in factors[count:]))

    return _choice(cut(count), cut(1) if count > 1 else whole)
