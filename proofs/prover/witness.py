"""Looks for points: one that the assumptions allow, and one at which a claim fails.

Simple values are tried first. Whatever is reported has been confirmed in ball arithmetic.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise, product

import numpy as np
from flint import ctx

from derive.calculus import Need
from derive.context import Context, Lowering
from derive.term import (
    RELATIONS,
    TRUE,
    Term,
    as_term,
    call,
    connect,
    free_indices,
    negation,
    substitute,
    subterms,
)
from numeric.balls import Array, Balls, as_balls

TRIALS = 400
_PRECISION = 512
_SIMPLE = [
    Fraction(text)
    for text in [
        "0",
        "1",
        "-1",
        "2",
        "1/2",
        "-2",
        "3",
        "-1/2",
        "-3",
        "3/2",
        "1/4",
        "3/4",
        "5",
        "-5",
        "10",
        "-10",
    ]
]
_SIMPLE += [
    Fraction(text) for text in ["1/16", "-1/16", "15/16", "30", "-30", "100", "-100", "1/1024"]
]

Point = Mapping[Term, Fraction]


@dataclass(frozen=True)
class Counterexample:
    point: Point
    sides: tuple[float, ...] = ()  # none if something is undefined there
    unmet: Term | None = None  # the condition for being defined that fails


def find_counterexample(
    claim: Term, context: Context, preferred: Point | None = None
) -> Counterexample | None:
    lowering = Lowering(context)
    goal, needs = lowering.lower(claim)
    for choice in _sizes_and_indices(goal, *(need.condition for need in needs)):
        assumed = _everywhere(_assumed(context), choice)
        stated = written_out(goal, choice)
        required = [(need, _everywhere(_implication(need), choice)) for need in needs]
        with ctx.workprec(_PRECISION):
            points, balls = _points(assumed, [stated, *(c for _, c in required)], preferred or {})
            failing = _first_failure(balls, balls(assumed) == 1, required, stated)
            if failing is None:
                continue
            row, unmet = failing
            point = {t: Fraction(v) for t, v in choice.items()} | points[row]
            if unmet is not None:
                return Counterexample(point, unmet=unmet.condition)
            sides = stated.args if stated.op in RELATIONS else ()
            return Counterexample(point, tuple(float(balls(side)[row]) for side in sides))
    return None


@lru_cache(maxsize=256)
def find_example(context: Context) -> Point | None:
    """A point at which all the assumptions hold."""
    condition = _assumed(context)
    assumed = _everywhere(condition, next(_sizes_and_indices(condition)))
    with ctx.workprec(_PRECISION):
        points, balls = _points(assumed, [], {})
        rows = np.flatnonzero(balls(assumed) == 1)
    return points[rows[0]] if len(rows) else None


def _first_failure(
    balls: Balls, allowed: Array, required: Sequence[tuple[Need, Term]], claim: Term
) -> tuple[int, Need | None] | None:
    failures: list[tuple[int, Need | None]] = []
    for need, condition in required:
        # Past a kink, later conditions speak of a derivative that may not be the true one.
        if not need.for_slope:
            failures += [
                (row, need) for row in np.flatnonzero(allowed & (balls(condition) == 0))[:1]
            ]
        allowed = allowed & (balls(condition) == 1)
    failures += [(row, None) for row in np.flatnonzero(allowed & (balls(claim) == 0))[:1]]
    return min(failures, key=lambda failure: failure[0], default=None)


def _implication(need: Need) -> Term:
    return connect("or", *map(negation, need.guards), need.condition)


def _assumed(context: Context) -> Term:
    lowered = [Lowering(context).lower(assumption) for assumption in context.assumptions]
    return connect(
        "and", *(c for fact, needs in lowered for c in (*map(_implication, needs), fact))
    )


def _sizes(*terms: Term) -> list[Term]:
    return list(dict.fromkeys(t.args[0] for t in subterms(*terms) if t.op == "index"))


def _sizes_and_indices(goal: Term, *others: Term) -> Iterator[dict[Term, int]]:
    sizes, indices = _sizes(goal, *others), [i for i in free_indices(goal) if not i.args[1:]]
    choices = [(1,) * len(sizes), (2,) * len(sizes), tuple(3 - k % 2 for k in range(len(sizes)))]
    for chosen in dict.fromkeys(choices):
        lengths = dict(zip(sizes, chosen, strict=True))
        for values in product(*(range(1, min(lengths[i.args[0]], 2) + 1) for i in indices)):
            yield lengths | dict(zip(indices, values, strict=True))


def _everywhere(condition: Term, choice: Mapping[Term, int]) -> Term:
    """A condition for every value of its indices."""
    sizes = {size: choice.get(size, 1) for size in _sizes(condition)} | dict(choice)
    parts = []
    for part in condition.args if condition.op == "and" else (condition,):
        indices = [i for i in free_indices(part) if not i.args[1:]]
        for values in product(*(range(1, sizes[i.args[0]] + 1) for i in indices)):
            parts.append(written_out(part, sizes | dict(zip(indices, values, strict=True))))
    return connect("and", TRUE, *parts)


def written_out(term: Term, choice: Mapping[Term, int]) -> Term:
    """A term with numbers for its sizes and indices, and so with no sums."""
    if not any(part.op == "index" or part in choice for part in subterms(term)):
        return term
    match term:
        case _ if term in choice:
            return as_term(choice[term])
        case Term("index"):
            return as_term(1)  # a label such as y_i: every sample has the first class
        case Term("sum" | "prod", (body, bound)):
            values = range(1, choice[bound.args[0]] + 1)
            terms = [written_out(substitute(body, {bound: as_term(k)}), choice) for k in values]
            return call("add" if term.op == "sum" else "mul", *terms)
        case Term("delta", (i, j)):
            return as_term(int(written_out(i, choice) is written_out(j, choice)))
    return term.with_args(tuple(written_out(arg, choice) for arg in term.args))


def _points(
    assumed: Term, others: Sequence[Term], preferred: Point
) -> tuple[list[dict[Term, Fraction]], Balls]:
    variables = [t for t in subterms(*others, assumed) if t.op in ("sym", "at")]
    variables.sort(key=repr)
    conjuncts = assumed.args if assumed.op == "and" else (assumed,)
    options = [
        _allowed(v, connect("and", *(c for c in conjuncts if _variables(c) == {v})), preferred)
        for v in variables
    ]
    chance = random.Random(0)
    ranks = {(0,) * len(variables)}
    for trial in range(TRIALS if variables else 0):
        reach = 2 + trial // 8
        ranks.add(tuple(chance.randrange(min(reach, len(values))) for values in options))
    favoured = [v in preferred for v in variables]
    ordered = sorted(
        ranks, key=lambda r: (sum(k > 0 for k, f in zip(r, favoured, strict=True) if f), sum(r), r)
    )
    points = [{v: o[k] for v, o, k in zip(variables, options, r, strict=True)} for r in ordered]
    return points, Balls({v: as_balls(p[v] for p in points) for v in variables}, len(points))


def _variables(term: Term) -> set[Term]:
    return {t for t in subterms(term) if t.op in ("sym", "at")}


def _allowed(variable: Term, condition: Term, preferred: Point) -> list[Fraction]:
    """Simple values, then values at and beside the condition's own numbers, that satisfy it."""
    marks = sorted({s * t.value for t in subterms(condition) if t.op == "num" for s in (1, -1)})
    between = [(a + b) / 2 for a, b in pairwise(marks)]
    values = [preferred[variable]] if variable in preferred else []
    values += [*_SIMPLE, *marks, *between, *(m + step for m in marks for step in (1, -1))]
    values = list(dict.fromkeys(values))
    holds = Balls({variable: as_balls(values)}, len(values))(condition) == 1
    return [value for value, kept in zip(values, holds, strict=True) if kept] or values
