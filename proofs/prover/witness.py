"""Looks for points: one that the assumptions allow, and one at which a claim fails.

Simple values are tried first. Whatever is reported has been confirmed in ball arithmetic.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache, partial
from itertools import islice, pairwise, product
from typing import NamedTuple

import numpy as np
from flint import ctx

from derive.calculus import Need, general_indices
from derive.context import SCALAR, Context, Lowering, shape
from derive.kinks import across_kinks, at_kinks
from derive.term import (
    BINDERS,
    FALSE,
    RELATIONS,
    TRUE,
    Term,
    as_term,
    call,
    connect,
    fold,
    free_indices,
    negation,
    substitute,
    subterms,
)
from numeric.balls import Array, Balls, as_balls
from proofs.prover.clock import check_time
from proofs.prover.kernel import proves
from proofs.prover.solving import solutions

TRIALS = 400
_PRECISION = 512
_SPELLED = (
    "0 1 -1 2 1/2 -2 3 -1/2 -3 3/2 1/4 3/4 5 -5 10 -10 1/16 -1/16 15/16 30 -30 100 -100 1/1024"
)
_SIMPLE = [Fraction(text) for text in _SPELLED.split()]
_EXTREME = [s * Fraction(2) ** k for k in (-30, 10, 20, 40, 80, 400) for s in (1, -1)]
MAX_SOLUTIONS = 4  # ways to meet the assumed equations
MAX_EXACT = 12  # points that the balls cannot tell, and the kernel is asked about
MAX_WRITTEN_OUT = 200_000

Point = Mapping[Term, Fraction]


@dataclass(frozen=True)
class Counterexample:
    point: Point
    sides: tuple[float, ...] = ()  # none if something is undefined there
    unmet: Term | None = None  # the condition for being defined that fails
    solved: Mapping[Term, Term] = field(default_factory=dict)  # values that are not rational
    gap: str = ""  # left minus right, which the floats may be too coarse to show


def find_counterexample(
    claim: Term, context: Context, preferred: Point | None = None, thorough: bool = False
) -> Counterexample | None:
    lowering = (
        Lowering(context, smooth=partial(_at_true_kinks, context))
        if thorough
        else Lowering(context)
    )
    goal, needs = lowering.lower(claim)
    if claim.op in RELATIONS and shape(claim.args[1]) == SCALAR:
        # The right side may be undefined at a point where the left one's slope is in doubt.
        right = lowering.lower(claim.args[1])[1]
        needs = needs if any(need.for_slope for need in right) else (*right, *needs)
    condition = _assumed(context)
    for choice in _sizes_and_indices(goal, condition, *(n.condition for n in needs), more=thorough):
        stated = written_out(goal, choice)
        required = [
            (n, _everywhere(n.implication, choice, fixed=True)) for n in dict.fromkeys(needs)
        ]
        assumed = _everywhere(condition, choice)
        ways = list(islice(_ways(assumed, {}), MAX_SOLUTIONS))
        # What fails only on an edge, as 1/(x² - 2) does, or far away, is found by solving.
        edges = [
            c
            for c in (*(c for n, c in required if not n.for_slope), stated)
            if c.op in ("!=", "<", ">", "<=", ">=")
        ]
        for edge in (
            edges[-MAX_SOLUTIONS:] if thorough and _variables(*edges) and not _sizes(goal) else ()
        ):
            on_edge = _ways(
                connect(
                    "and",
                    call("==", edge.args[0] + {"<=": -1, ">=": 1}.get(edge.op, 0), edge.args[1]),
                    assumed,
                ),
                {},
            )
            ways += [way for way in islice(on_edge, MAX_SOLUTIONS) if way.solved]
        for way in ways:
            with ctx.workprec(_PRECISION):
                search = _Search(
                    way, [stated, *(c for _, c in required)], preferred or {}, thorough
                )
                if found := search.failure(required, stated):
                    point = {t: Fraction(v) for t, v in choice.items()} | dict(found.point)
                    return replace(found, point=point)
    return None


def _at_true_kinks(context: Context, term: Term, variable: Term) -> list[Need]:
    """A kink that is proved smooth hides nothing, so a second derivative can be asked about."""
    lowered = (Lowering(context).lower(assumption)[0] for assumption in context.assumptions)
    fixed = Context((), tuple(a for a in lowered if variable.value not in a.names))
    has_cases = any(part.op == "cases" for part in subterms(term))
    if has_cases and all(proves(n.implication, fixed) for n in across_kinks(term, variable)):
        return []
    return at_kinks(term, variable)


@lru_cache(maxsize=256)
def seems_true(equation: Term, context: Context, if_unsure: bool = True) -> bool:
    """A guess from a few points, whatever is assumed, to choose what is worth trying to prove."""
    goal = Lowering(context).lower(equation)[0]
    choice = dict.fromkeys(_sizes(goal), 2) | {
        i: 1 + k % 2 for k, i in enumerate(free_indices(goal)) if not i.args[1:]
    }
    if 2 ** _depth([goal]) * goal.size > MAX_WRITTEN_OUT:
        return if_unsure
    gap = written_out(goal.args[0] - goal.args[1], choice)
    chance, count = random.Random(0), 3
    known = {
        v: as_balls(chance.uniform(0.1, 0.9) for _ in range(count))
        for v in sorted(_variables(gap), key=repr)
    }
    values = [value for value in Balls(known, count)(gap) if value.is_finite()]
    return all(value.contains(0) for value in values) if values else if_unsure


@lru_cache(maxsize=256)
def find_example(context: Context) -> Point | None:
    """A point at which all the assumptions hold."""
    condition = _assumed(context)
    for choice in _sizes_and_indices(condition, more=True):
        for way in islice(_ways(_everywhere(condition, choice), {}), MAX_SOLUTIONS):
            for thorough in (False, True):
                with ctx.workprec(_PRECISION):
                    if found := _Search(way, [], {}, thorough).failure([], FALSE):
                        return found.point
    return None


class _Way(NamedTuple):
    """One way to meet the assumptions."""

    rest: Term  # what is left of them
    solved: dict[Term, Term]  # variables in terms of the others
    equations: tuple[Term, ...] = ()  # which that should satisfy


def _ways(
    assumed: Term, solved: dict[Term, Term], equations: tuple[Term, ...] = ()
) -> Iterator[_Way]:
    parts = assumed.args if assumed.op == "and" else (assumed,)
    equation = next((p for p in parts if p.op == "==" and _variables(p)), None)
    found = solutions(substitute(equation.args[0] - equation.args[1], solved)) if equation else []
    for variable, value in found[:3]:
        assert equation
        known = {v: substitute(t, {variable: value}) for v, t in solved.items()} | {variable: value}
        rest = connect("and", *(part for part in parts if part is not equation))
        yield from _ways(rest, known, (*equations, equation))
    if equation and not found and solved:  # it may follow from those that were solved
        rest = connect("and", *(part for part in parts if part is not equation))
        yield from _ways(rest, solved, (*equations, equation))
    yield _Way(assumed, solved, equations)


class _Search:
    def __init__(self, way: _Way, terms: Sequence[Term], preferred: Point, thorough: bool) -> None:
        check_time()
        self.way = way
        variables = _variables(*terms, way.rest, *way.equations, *way.solved.values())
        ordered = sorted(variables - way.solved.keys(), key=repr)
        self.points = _points(ordered, way.rest, preferred, terms if thorough else None)
        known = {v: as_balls(p[v] for p in self.points) for v in ordered}
        self.balls = Balls(known, len(self.points))
        self.balls.values |= {v: self.balls(value) for v, value in way.solved.items()}
        self.exact_left = MAX_EXACT if thorough else 0

    def failure(self, required: Sequence[tuple[Need, Term]], claim: Term) -> Counterexample | None:
        allowed = self.balls(self.way.rest) == 1
        for variable in self.way.solved:
            allowed &= np.array([value.is_finite() for value in self.balls(variable)])
        failures: list[tuple[int, Term | None]] = []
        for need, condition in (*required, (None, claim)):
            # Past a kink, later conditions speak of a derivative that may not be the true one.
            if need is None or not need.for_slope:
                rows = self._failing(condition, allowed)
                failures += [(row, need and need.condition) for row in islice(rows, 1)]
            allowed = allowed & (self.balls(condition) == 1)
        if not failures:
            return None
        row, unmet = min(failures, key=lambda failure: failure[0])
        values = {v: fold(self._at(v, row)) for v in self.way.solved}
        rational = {v: t.rational for v, t in values.items() if t.rational is not None}
        solved = {v: value for v, value in values.items() if v not in rational}
        found = Counterexample(self.points[row] | rational, (), unmet, solved)
        if unmet is not None or claim.op not in RELATIONS:
            return found
        left, right = (self.balls(side)[row] for side in claim.args)
        gap = (left - right).str(3, radius=False) if not (left - right).contains(0) else "0"
        return replace(found, sides=(float(left), float(right)), gap=gap)

    def _failing(self, condition: Term, allowed: Array) -> Iterator[int]:
        truths = self.balls(condition)
        for row in np.flatnonzero(allowed & (truths == 0))[:4]:
            if all(proves(self._at(e, row), Context()) for e in self.way.equations):
                yield int(row)
        for row in (
            np.flatnonzero(allowed & np.isnan(truths))[:4]
            if condition.op not in ("==", "<=", ">=")
            else ()
        ):
            if self.exact_left > 0:
                self.exact_left -= 1
                facts = (negation(condition), *self.way.equations)
                if all(proves(self._at(fact, row), Context()) for fact in facts):
                    yield int(row)

    def _at(self, term: Term, row: int) -> Term:
        values = {variable: as_term(value) for variable, value in self.points[row].items()}
        return substitute(substitute(term, self.way.solved), values)


def _assumed(context: Context) -> Term:
    lowered = [Lowering(context).lower(assumption) for assumption in context.assumptions]
    return connect(
        "and",
        *(c for fact, needs in lowered for c in (*(need.implication for need in needs), fact)),
    )


def _sizes(*terms: Term) -> list[Term]:
    return list(dict.fromkeys(t.args[0] for t in subterms(*terms) if t.op == "index"))


def _sizes_and_indices(*terms: Term, more: bool = False) -> Iterator[dict[Term, int]]:
    sizes, indices = _sizes(*terms), [i for i in free_indices(*terms[:2]) if not i.args[1:]]
    indices = [i for i in indices if i.value in terms[0].names or not _is_general(i, terms[1])]
    count = len(sizes)
    choices = [(1,) * count, (2,) * count, tuple(3 - k % 2 for k in range(count))]
    if more:
        choices += [(3,) * count, (5,) * count, (11,) * count][: 3 if count == 1 else 1]
    for chosen in dict.fromkeys(choices):
        if max(chosen, default=1) ** _depth(terms) * sum(t.size for t in terms) > MAX_WRITTEN_OUT:
            return
        lengths = dict(zip(sizes, chosen, strict=True))
        ranges = [
            [
                v
                for v in ([int(i.value)] if i.value.isdigit() else [1, 2])
                if v <= lengths[i.args[0]]
            ]
            for i in indices
        ]
        for values in islice(product(*ranges), 4):
            yield lengths | dict(zip(indices, values, strict=True))


def _is_general(index: Term, assumed: Term) -> bool:
    parts = assumed.args if assumed.op == "and" else (assumed,)
    return all(index in general_indices(part) for part in parts if index.value in part.names)


def _depth(terms: Sequence[Term]) -> int:
    depths: dict[Term, int] = {}
    for part in subterms(*terms):
        depths[part] = (part.op in BINDERS) + max((depths[a] for a in part.args), default=0)
    return max(depths.values(), default=0)


def _everywhere(condition: Term, choice: Mapping[Term, int], fixed: bool = False) -> Term:
    """A condition for every value of its indices, or with `fixed`, of those not yet chosen."""
    sizes = {size: choice.get(size, 1) for size in _sizes(condition)} | dict(choice)
    parts = []
    for part in condition.args if condition.op == "and" else (condition,):
        general = () if fixed else general_indices(part)
        loose = [i for i in free_indices(part) if not i.args[1:]]
        indices = [i for i in loose if i in general or i not in choice]
        for values in product(*(range(1, sizes[i.args[0]] + 1) for i in indices)):
            parts.append(written_out(part, sizes | dict(zip(indices, values, strict=True))))
    return connect("and", TRUE, *parts)


def written_out(term: Term, choice: Mapping[Term, int]) -> Term:
    """A term with numbers for its sizes and indices, and so with no sums."""
    done: dict[tuple[Term, frozenset[tuple[Term, int]]], Term] = {}

    def visit(part: Term, bound: frozenset[tuple[Term, int]]) -> Term:
        bound = frozenset(pair for pair in bound if pair[0].value in part.names)
        if (part, bound) not in done:
            done[part, bound] = write(part, bound)
        return done[part, bound]

    def write(part: Term, bound: frozenset[tuple[Term, int]]) -> Term:
        match part:
            case Term("index" | "sym") if value := dict(bound).get(part) or choice.get(part):
                return as_term(value)
            case Term("index"):
                return as_term(1)  # a label such as y_i: every sample has the first class
            case Term("sum" | "prod", (body, own)):
                outer = frozenset(pair for pair in bound if pair[0] is not own)
                terms = [visit(body, outer | {(own, k + 1)}) for k in range(choice[own.args[0]])]
                return call("add" if part.op == "sum" else "mul", *terms)
            case Term("delta", (i, j)):
                return as_term(int(visit(i, bound) is visit(j, bound)))
        return part.with_args(tuple(visit(arg, bound) for arg in part.args)) if part.args else part

    return visit(term, frozenset())


def _points(
    variables: list[Term], assumed: Term, preferred: Point, thorough: Sequence[Term] | None
) -> list[dict[Term, Fraction]]:
    conjuncts = assumed.args if assumed.op == "and" else (assumed,)
    more = _more_values(thorough) if thorough is not None else []
    options = [
        _allowed(
            v, connect("and", *(c for c in conjuncts if _variables(c) == {v})), preferred, more
        )
        for v in variables
    ]
    chance = random.Random(0)
    ranks = {(0,) * len(variables)}
    if more and len(variables) == 1:
        ranks |= {(k,) for k in range(len(options[0]))}
    for trial in range((2 * TRIALS if more else TRIALS) if variables else 0):
        reach = 2 + trial // 8 if trial < TRIALS else 10_000
        ranks.add(tuple(chance.randrange(min(reach, len(values))) for values in options))
    favoured = [v in preferred for v in variables]
    ordered = sorted(
        ranks, key=lambda r: (sum(k > 0 for k, f in zip(r, favoured, strict=True) if f), sum(r), r)
    )
    return [{v: o[k] for v, o, k in zip(variables, options, r, strict=True)} for r in ordered]


def _more_values(terms: Sequence[Term]) -> list[Fraction]:
    """The claim's own numbers, a grid, and values very large, very small and very near 1."""
    own = sorted({t.value for t in subterms(*terms) if t.op == "num" and t.value})[:12]
    own += [a / b for a in own[:5] for b in own[:5]]
    grid = sorted((Fraction(k, 20) for k in range(1, 121)), key=lambda v: (v.denominator, v))
    near = [1 + s * Fraction(2) ** -k for k in (10, 30) for s in (1, -1)]
    return [s * v for v in (*own, *grid, *near) for s in (1, -1)] + _EXTREME


def _variables(*terms: Term) -> set[Term]:
    return {t for t in subterms(*terms) if t.op in ("sym", "at")}


def _allowed(
    variable: Term, condition: Term, preferred: Point, more: list[Fraction]
) -> list[Fraction]:
    """Simple values, then values at and beside the condition's own numbers, that satisfy it."""
    marks = sorted({s * t.value for t in subterms(condition) if t.op == "num" for s in (1, -1)})
    between = [(a + b) / 2 for a, b in pairwise(marks)]
    values = [preferred[variable]] if variable in preferred else []
    values += [*_SIMPLE, *marks, *between, *(m + step for m in marks for step in (1, -1)), *more]
    values = list(dict.fromkeys(values))
    holds = Balls({variable: as_balls(values)}, len(values))(condition) == 1
    return [value for value, kept in zip(values, holds, strict=True) if kept] or values
