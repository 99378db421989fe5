"""The points at which a claim is tried, the simplest first."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from flint import ctx

from derive.expr.context import Context
from derive.expr.indices import free_indices, nesting, sizes_in
from derive.expr.lower import Lowering
from derive.expr.term import (
    RELATIONS,
    Term,
    call,
    conjuncts,
    connect,
    has_limits,
    substitute,
    subterms,
    variables_in,
)
from numeric.eval.arb import Balls, as_balls
from proofs.prover.search.solve_equations import solutions
from proofs.prover.trusted.points import Point, TrialPoints
from proofs.prover.trusted.sizes import MAX_WRITTEN_OUT, written_out

TRIALS = 400
FIRST = 24  # points that are tried on their own, since most false claims fail at one of them
MAX_SOLUTIONS = 4  # ways to meet the assumed equations
_SPELLED = (
    "0 1 -1 2 1/2 -2 3 -1/2 -3 3/2 1/4 3/4 5 -5 10 -10 1/16 -1/16 15/16 30 -30 100 -100 1/1024"
)
_SIMPLE = [Fraction(text) for text in _SPELLED.split()]
_EXTREME = [s * Fraction(2) ** k for k in (-30, 10, 20, 40, 80, 400) for s in (1, -1)]


def trials(
    assumed: Term,
    conditions: Sequence[Term],
    edges: Sequence[Term],
    thorough: bool,
    preferred: Point | None = None,
) -> Iterator[TrialPoints]:
    """Points for each way to meet the assumed equations."""
    ways = list(islice(_ways(assumed, {}), MAX_SOLUTIONS))
    for way in (*ways, *_on_edges(edges if thorough else [], assumed)):
        variables = variables_in(*conditions, way.rest, *way.equations, *way.solved.values())
        free = sorted(variables - way.solved.keys(), key=repr)
        with ctx.workprec(512):
            points = _points(free, way.rest, preferred or {}, conditions if thorough else None)
        for batch in filter(None, (points,) if thorough else (points[:FIRST], points[FIRST:])):
            yield TrialPoints(batch, way.solved, way.equations)


@lru_cache(maxsize=256)
def seems_true(equation: Term, context: Context, if_unsure: bool = True) -> bool:
    """Whether it holds at a few points, whatever is assumed. This only chooses what to try."""
    goal = Lowering(context).lower(equation)[0]
    choice = dict.fromkeys(sizes_in(goal), 2) | {
        i: 1 + k % 2 for k, i in enumerate(free_indices(goal)) if not i.args[1:]
    }
    if has_limits(goal) or 2 ** nesting(goal) * goal.size > MAX_WRITTEN_OUT:
        return if_unsure
    gap = written_out(goal.args[0] - goal.args[1], choice)
    chance, count = random.Random(0), 3
    known = {
        v: as_balls(chance.uniform(0.1, 0.9) for _ in range(count))
        for v in sorted(variables_in(gap), key=repr)
    }
    values = [value for value in Balls(known, count)(gap) if value.is_finite()]
    return all(value.contains(0) for value in values) if values else if_unsure


class _Way(NamedTuple):
    """One way to meet the assumptions."""

    rest: Term  # what is left of them
    solved: dict[Term, Term]  # variables in terms of the others
    equations: tuple[Term, ...] = ()  # which that should satisfy


def _ways(
    assumed: Term, solved: dict[Term, Term], equations: tuple[Term, ...] = ()
) -> Iterator[_Way]:
    parts = conjuncts(assumed)
    equation = next((p for p in parts if p.op == "==" and variables_in(p)), None)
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


def _on_edges(conditions: Sequence[Term], assumed: Term) -> Iterator[_Way]:
    """Ways to reach what fails only on an edge, as 1/(x² - 2) does, or only far away."""
    edges = [c for c in conditions if c.op in RELATIONS and c.op != "=="]
    for edge in edges[-MAX_SOLUTIONS:]:
        just_fails = call("==", edge.args[0] + {"<=": -1, ">=": 1}.get(edge.op, 0), edge.args[1])
        ways = islice(_ways(connect("and", just_fails, assumed), {}), MAX_SOLUTIONS)
        yield from (way for way in ways if way.solved)


def _points(
    variables: list[Term], assumed: Term, preferred: Point, thorough: Sequence[Term] | None
) -> list[dict[Term, Fraction]]:
    more = _more_values(thorough) if thorough is not None else []
    own = {v: [c for c in conjuncts(assumed) if variables_in(c) == {v}] for v in variables}
    options = [_allowed(v, connect("and", *own[v]), preferred, more) for v in variables]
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
