"""Formulas as they were written: nothing is reordered, cancelled or evaluated.

SymPy turns `x/x` into 1 on sight, which loses both the author's order of terms and the fact that
x must not be 0. A `Term` keeps them. Equal terms are one object, so `is` compares them.

    op                        args                                  value
    num, sym                                                        a Fraction >= 0; a name
    pi, true, false, nan, infinity
    add, mul, neg, div, pow   operands
    exp, log, ...             see `derive.expr.functions`
    floor                     operand                               only in `whole_number`
    <, <=, ==, !=, >, >=      left, right
    and, or                   conditions
    cases                     value, condition, ..., otherwise
    index                     size, then any subscripts of its own  a name; it runs from 1 to size
    at, delta                 indices                               an array's name; none
    sum, prod                 body, index
    diff                      body, variable
    each, det_of, inverse_at  see `derive.expr.square_matrices`
    array, matmul, ...        see `derive.expr.arrays`

`Syntax` is the wider type that the parser makes. It may also hold notation whose meaning is still
open, which `derive.parser.ast` lists. Only elaboration turns it into a `Term`, and only a `Term`
reaches the prover.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any, ClassVar, Self, TypeVar, cast
from weakref import WeakValueDictionary

BINDERS = ("sum", "prod", "each")
NAMED = ("sym", "at", "index", "array", "tensor")
NOTATION = frozenset(
    {"sub", "apply", "Sum", "Prod", "evaluated", "maximum", "minimum"}
    | {"times", "choice", "tuple", "unstated", "ones", "dots", "grid", "List"}
    | {"collection", "expected"}
)
# The signs of left - right for which each relation holds.
RELATIONS = {"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">": {1}, ">=": {0, 1}}

Number = Fraction | int


class Syntax:
    __slots__ = ("__weakref__", "args", "names", "op", "size", "value")
    __match_args__ = ("op", "args")
    _interned: ClassVar[WeakValueDictionary[tuple[Any, ...], Any]] = WeakValueDictionary()

    op: str
    args: tuple[Self, ...]
    value: Any
    names: frozenset[str]  # those that occur free
    size: int  # nodes, counting each repeat

    def __new__(cls, op: str, args: tuple[Self, ...] = (), value: Any = None) -> Self:
        key = (op, args, value)
        term: Any = cls._interned.get(key)
        if term is None:
            is_term = op not in NOTATION and all(type(arg) is Term for arg in args)
            term = cls._interned[key] = object.__new__(Term if is_term else Syntax)
            term.op, term.args, term.value = key
            term.size = 1 + sum(arg.size for arg in args)
            term.names = frozenset([value] if op in NAMED else ()).union(*(a.names for a in args))
            if op in BINDERS:
                term.names -= {args[1].value}
        if not isinstance(term, cls):
            raise TypeError(f"{term!r} holds notation that was not elaborated")
        return term

    def __reduce__(self) -> tuple[Any, ...]:
        return Syntax, (self.op, self.args, self.value)

    def __repr__(self) -> str:
        parts = ([] if self.value is None else [str(self.value)]) + [*map(repr, self.args)]
        return parts[0] if self.op in ("num", "sym") else f"{self.op}({', '.join(parts)})"

    @property
    def rational(self) -> Fraction | None:
        """The value of a plain number, with its sign."""
        if self.op == "neg" and self.args[0].op == "num":
            return -self.args[0].value
        return self.value if self.op == "num" else None

    def with_args(self, args: tuple[Self, ...]) -> Self:
        return node(self.op, args, self.value)

    # The operators drop zeros and ones. Use the constructor to keep a formula as written.
    def __add__(self, other: Self | Number) -> Self:
        return add(self, other)

    def __radd__(self, other: Self | Number) -> Self:
        return add(other, self)

    def __sub__(self, other: Self | Number) -> Self:
        return add(self, -operand(other))

    def __rsub__(self, other: Self | Number) -> Self:
        return add(other, -self)

    def __mul__(self, other: Self | Number) -> Self:
        return mul(self, other)

    def __rmul__(self, other: Self | Number) -> Self:
        return mul(other, self)

    def __truediv__(self, other: Self | Number) -> Self:
        return div(self, other)

    def __rtruediv__(self, other: Self | Number) -> Self:
        return div(other, self)

    def __pow__(self, other: Self | Number) -> Self:
        return power(self, other)

    def __neg__(self) -> Self:
        if self.op == "neg":
            return self.args[0]
        return self if self is ZERO else node("neg", (self,))


class Term(Syntax):
    """Syntax with no notation left in it. Which of the two a tree is depends on nothing else."""

    __slots__ = ()


# The functions below give terms for terms, and syntax for syntax.
Tree = TypeVar("Tree", bound=Syntax)


def node(op: str, args: tuple[Tree, ...], value: Any = None) -> Tree:
    return cast(Tree, Syntax(op, args, value))


def operand(value: Tree | Number) -> Tree:
    return value if isinstance(value, Syntax) else cast(Tree, as_term(value))


@lru_cache(maxsize=4096)
def as_term(value: Number) -> Term:
    magnitude = Term("num", (), abs(Fraction(value)))
    return Term("neg", (magnitude,)) if value < 0 else magnitude


def _truth(holds: bool) -> Any:
    return TRUE if holds else FALSE


def call(op: str, *args: Tree | Number) -> Tree:
    return node(op, tuple(operand(arg) for arg in args))


def symbol(name: str) -> Term:
    return Term("sym", (), name)


def index(name: str, size: Term, *subscripts: Term) -> Term:
    return Term("index", (size, *subscripts), name)


def at(name: str, *indices: Term) -> Term:
    return Term("at", indices, name)


def is_numbered(term: Syntax) -> bool:
    """Whether it is an index such as the 1 of w_1."""
    return term.op == "index" and bool(term.value.isdigit())


_serial = itertools.count()


def fresh_index(size: Tree) -> Tree:
    return node("index", (size,), f"#{next(_serial)}")


ZERO, ONE, HALF = as_term(0), as_term(1), as_term(Fraction(1, 2))
PI, TRUE, FALSE, NAN = Term("pi"), Term("true"), Term("false"), Term("nan")
INFINITY = Term("infinity")
Z, Y = symbol("z"), symbol("y")


def _operands(op: str, terms: tuple[Tree | Number, ...]) -> list[Tree]:
    return [a for t in [operand(term) for term in terms] for a in (t.args if t.op == op else (t,))]


def add(*terms: Tree | Number) -> Tree:
    parts = _operands("add", terms)
    numbers = [p for p in parts if p.rational is not None]
    if len(numbers) > 1:
        first = parts.index(numbers[0])
        parts = [p for p in parts if p.rational is None]
        parts.insert(first, operand(sum(n.rational or 0 for n in numbers)))
    parts = [p for p in parts if p is not ZERO]
    return node("add", tuple(parts)) if len(parts) > 1 else (*parts, operand(0))[0]


def mul(*factors: Tree | Number) -> Tree:
    signed = [operand(factor) for factor in factors]
    negative = sum(f.op == "neg" for f in signed) % 2
    parts = _operands("mul", tuple(-f if f.op == "neg" else f for f in signed))
    scale: Tree = operand(math.prod(p.value for p in parts if p.op == "num"))
    if scale is ZERO:
        return scale
    parts = [p for p in (scale, *(p for p in parts if p.op != "num")) if p is not ONE]
    product = node("mul", tuple(parts)) if len(parts) > 1 else (*parts, scale)[0]
    return -product if negative else product


def div(numerator: Tree | Number, denominator: Tree | Number) -> Tree:
    numerator, denominator = operand(numerator), operand(denominator)
    if numerator.op == "neg":
        return -div(-numerator, denominator)
    if denominator.op == "neg":
        return -div(numerator, -denominator)
    if denominator is ONE or (numerator is ZERO and denominator is not ZERO):
        return numerator
    if numerator.op == denominator.op == "num" and denominator is not ZERO:
        return operand(numerator.value / denominator.value)
    return node("div", (numerator, denominator))


def power(base: Tree | Number, exponent: Tree | Number) -> Tree:
    base, exponent = operand(base), operand(exponent)
    if exponent is ZERO or base is ONE:
        return operand(1)
    return base if exponent is ONE else node("pow", (base, exponent))


def cases(*parts: Tree | Number) -> Tree:
    """The first value whose condition holds: value, condition, ..., otherwise."""
    value, *rest = (operand(part) for part in parts)
    if not rest or rest[0] is TRUE:
        return value
    otherwise = cases(*rest[1:])
    if rest[0] is FALSE or otherwise is value:
        return otherwise
    tail = otherwise.args if otherwise.op == "cases" else (otherwise,)
    return node("cases", (value, rest[0], *tail))


def connect(op: str, *conditions: Tree) -> Tree:
    """The `and` or the `or` of conditions."""
    neutral: Tree = _truth(op == "and")
    decisive: Tree = _truth(op != "and")
    parts = tuple(dict.fromkeys(c for c in _operands(op, conditions) if c is not neutral))
    if decisive in parts:
        return decisive
    return node(op, parts) if len(parts) > 1 else (*parts, neutral)[0]


def relation(signs: set[int], left: Tree | Number, right: Tree | Number = 0) -> Tree:
    """The condition that left - right has one of these signs."""
    for op, holds in RELATIONS.items():
        if holds == signs:
            return call(op, left, right)
    return _truth(bool(signs))


def negation(condition: Tree) -> Tree:
    if condition.op in RELATIONS:
        return relation({-1, 0, 1} - RELATIONS[condition.op], *condition.args)
    if condition.op in ("and", "or"):
        negated = [negation(part) for part in condition.args]
        return connect("or" if condition.op == "and" else "and", *negated)
    return _truth(condition is not TRUE)


def integer_condition(term: Tree) -> Tree:
    """The condition that it is an integer. The prover knows only the values of `floor`."""
    return call(">=", call("floor", term), term)


def conjuncts(condition: Tree) -> tuple[Tree, ...]:
    return () if condition is TRUE else condition.args if condition.op == "and" else (condition,)


def is_condition(term: Syntax) -> bool:
    return term.op in RELATIONS or term.op in ("and", "or", "true", "false")


def subterms(*roots: Tree) -> Iterator[Tree]:
    """Every distinct subterm, each after its operands."""
    seen: set[Tree] = set()
    parents: list[Tree] = []
    pending = [iter(roots)]  # of the roots, and then of each parent's operands
    while pending:
        for term in pending[-1]:
            if term not in seen:
                seen.add(term)
                if term.args:
                    parents.append(term)
                    pending.append(iter(term.args))
                    break
                yield term
        else:
            pending.pop()
            if parents:
                yield parents.pop()


def has(term: Syntax, *ops: str) -> bool:
    return any(part.op in ops for part in subterms(term))


def has_limits(*terms: Syntax) -> bool:
    return any(has(term, "lim", "infinity") for term in terms)


def rewrite(term: Tree, rule: Callable[[Tree], Tree]) -> Tree:
    """The term with a rule applied to every subterm, operands first."""
    done: dict[Tree, Tree] = {}
    for part in subterms(term):
        args = tuple([done[arg] for arg in part.args])
        done[part] = rule(part if args == part.args else part.with_args(args))
    return done[term]


def substitute(term: Tree, replacements: Mapping[Tree, Tree]) -> Tree:
    """The term with subterms replaced all at once, never capturing a bound index."""
    done = dict(replacements)
    names = frozenset[str]().union(*(t.names for pair in done.items() for t in pair))

    def visit(part: Tree) -> Tree:
        if part not in done:
            args = part.args
            if part.op in BINDERS and args[1].value in names:
                renamed = fresh_index(args[1].args[0])
                args = (substitute(args[0], {args[1]: renamed}), renamed)
            result = tuple(map(visit, args))
            done[part] = part if result == args else part.with_args(result)
        return done[part]

    return visit(term)


def _fold_node(term: Tree) -> Tree:
    match term:
        case Syntax("add", args):
            return add(*args)
        case Syntax("mul", args):
            return mul(*args)
        case Syntax("neg", (a,)):
            return -a
        case Syntax("div", (a, b)):
            return div(a, b)
        case Syntax("pow", (a, b)):
            base, exponent = a.rational, b.rational
            if base and exponent is not None and exponent.denominator == 1:
                digits = abs(exponent) * (base.numerator * base.denominator).bit_length()
                return operand(base**exponent.numerator) if digits < 4096 else term
            return a if a is ZERO and (exponent or 0) > 0 else power(a, b)
        case Syntax("cases", args):
            return cases(*args)
        case Syntax("and" | "or", args):
            return connect(term.op, *args)
        case Syntax("delta", (a, b)) if a is b:
            return operand(1)
        case Syntax("delta", (a, b)) if is_numbered(a) and is_numbered(b):
            return operand(int(a.value == b.value))
        case Syntax("sum", (body, _)) if body is ZERO:
            return body
        case Syntax(op, (a, b)) if op in RELATIONS and (gap := (a - b).rational) is not None:
            return _truth((gap > 0) - (gap < 0) in RELATIONS[op])
    return term


def fold(term: Tree) -> Tree:
    """The term with its plain numbers worked out. It equals the term wherever that is defined."""
    return rewrite(term, _fold_node)


def variables_in(*terms: Tree) -> set[Tree]:
    return {part for part in subterms(*terms) if part.op in ("sym", "at")}


def is_integer(term: Syntax) -> bool:
    value = fold(term).rational
    return value is not None and value.denominator == 1
