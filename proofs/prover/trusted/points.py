"""Confirms points: one that the assumptions allow, and one at which a claim fails.

The search suggests the points. Whatever is returned was confirmed in ball or exact arithmetic.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache, partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from flint import ctx

from derive.expr.arrays import as_tensor
from derive.expr.context import Context
from derive.expr.indices import sizes_in
from derive.expr.kinks import across_kinks, at_kinks
from derive.expr.lower import Lowering
from derive.expr.side_conditions import SideCondition, essential_side_conditions, side_conditions
from derive.expr.term import (
    FALSE,
    RELATIONS,
    TRUE,
    Term,
    as_term,
    conjuncts,
    connect,
    fold,
    has,
    has_limits,
    negation,
    substitute,
)
from numeric.eval.arb import Array, Balls, as_balls
from proofs.prover.trusted.kernel import proves
from proofs.prover.trusted.sizes import everywhere, sizes_and_indices, written_out
from proofs.timeouts import check_time

_PRECISION = 512
MAX_EXACT = 12  # points that the balls cannot tell, and the kernel is asked about

Point = Mapping[Term, Fraction]


class TrialPoints(NamedTuple):
    """Points to try. Balls cannot confirm an equation, so each that is assumed must be solved."""

    points: list[dict[Term, Fraction]]
    solved: dict[Term, Term]  # further variables, in terms of those that the points give
    equations: tuple[Term, ...]  # which that should satisfy


# Given the assumptions, the conditions to test, those whose edges matter, and how thorough to be.
Trials = Callable[[Term, Sequence[Term], Sequence[Term], bool], Iterator[TrialPoints]]


@dataclass(frozen=True)
class Counterexample:
    point: Point
    sides: tuple[float, ...] = ()  # none if something is undefined there
    unmet: Term | None = None  # the condition for being defined that fails
    solved: Mapping[Term, Term] = field(default_factory=dict)  # values that are not rational
    gap: str = ""  # left minus right, which the floats may be too coarse to show


def confirmed_counterexample(
    claim: Term, context: Context, trials: Trials, thorough: bool
) -> Counterexample | None:
    """A point that the assumptions allow, and at which the claim is false or undefined."""
    smooth = partial(_at_true_kinks, context) if thorough else side_conditions
    lowering = Lowering(context, smooth=smooth, domain=essential_side_conditions)
    goal, needed = lowering.lower(claim)
    if claim.op in RELATIONS and not as_tensor(claim.args[1], context).axes:
        # The right side may be undefined at a point where the left one's derivative is in doubt.
        right = lowering.lower(claim.args[1])[1]
        needed = needed if any(need.for_derivative for need in right) else (*right, *needed)
    condition = _assumed(context)
    for choice in sizes_and_indices(condition, goal, *(n.condition for n in needed), more=thorough):
        stated, assumed = written_out(goal, choice), everywhere(condition, choice)
        required = [
            (n, everywhere(n.implication, choice, fixed=True)) for n in dict.fromkeys(needed)
        ]
        conditions = [stated, *(c for _, c in required)]
        edges = (
            [] if sizes_in(goal) else [*(c for n, c in required if not n.for_derivative), stated]
        )
        for trial in trials(assumed, conditions, edges, thorough):
            with ctx.workprec(_PRECISION):
                if found := _Test(trial, assumed, thorough).failure(required, stated):
                    point = {t: Fraction(v) for t, v in choice.items()} | dict(found.point)
                    return replace(found, point=point)
    return None


def _at_true_kinks(context: Context, term: Term, variable: Term) -> list[SideCondition]:
    """The conditions for a derivative, or none if every kink is proved smooth.

    Such a kink hides nothing, so a second derivative can be asked about.
    """
    lowered = (Lowering(context).lower(assumption)[0] for assumption in context.assumptions)
    fixed = Context((), tuple(a for a in lowered if variable.value not in a.names))
    if has(term, "cases") and all(
        proves(n.implication, fixed) for n in across_kinks(term, variable)
    ):
        return []
    return at_kinks(term, variable)


@lru_cache(maxsize=256)
def confirmed_example(context: Context, trials: Trials) -> Point | None:
    """A point at which all the assumptions hold."""
    condition = _assumed(context)
    if has_limits(condition):
        return None
    for choice in sizes_and_indices(condition, TRUE, more=True):
        assumed = everywhere(condition, choice)
        for thorough in (False, True):
            for trial in trials(assumed, [], [], thorough):
                with ctx.workprec(_PRECISION):
                    if found := _Test(trial, assumed, thorough).failure([], FALSE):
                        return found.point
    return None


class _Test:
    def __init__(self, trial: TrialPoints, assumed: Term, thorough: bool) -> None:
        check_time()
        self.trial = trial
        self.rest = connect("and", *(c for c in conjuncts(assumed) if c not in trial.equations))
        known = {v: as_balls(point[v] for point in trial.points) for v in trial.points[0]}
        self.balls = Balls(known, len(trial.points))
        self.balls.values |= {v: self.balls(value) for v, value in trial.solved.items()}
        self.exact_left = MAX_EXACT if thorough else 0

    def failure(
        self, required: Sequence[tuple[SideCondition, Term]], claim: Term
    ) -> Counterexample | None:
        allowed = self.balls(self.rest) == 1
        for variable in self.trial.solved:
            allowed &= np.array([value.is_finite() for value in self.balls(variable)])
        failures: list[tuple[int, Term | None]] = []
        for need, condition in (*required, (None, claim)):
            # Past a kink, later conditions speak of a derivative that may not be the true one.
            if need is None or not need.for_derivative:
                rows = self._failing(condition, allowed)
                failures += [(row, need and need.condition) for row in islice(rows, 1)]
            allowed = allowed & (self.balls(condition) == 1)
        if not failures:
            return None
        row, unmet = min(failures, key=lambda failure: failure[0])
        values = {v: fold(self._at(v, row)) for v in self.trial.solved}
        rational = {v: t.rational for v, t in values.items() if t.rational is not None}
        solved = {v: value for v, value in values.items() if v not in rational}
        found = Counterexample(self.trial.points[row] | rational, (), unmet, solved)
        if unmet is not None or claim.op not in RELATIONS:
            return found
        left, right = (self.balls(side)[row] for side in claim.args)
        gap = (left - right).str(3, radius=False) if not (left - right).contains(0) else "0"
        return replace(found, sides=(float(left), float(right)), gap=gap)

    def _failing(self, condition: Term, allowed: Array) -> Iterator[int]:
        truths = self.balls(condition)
        for row in np.flatnonzero(allowed & (truths == 0))[:4]:
            if all(proves(self._at(e, row), Context()) for e in self.trial.equations):
                yield int(row)
        for row in (
            np.flatnonzero(allowed & np.isnan(truths))[:4]
            if condition.op not in ("==", "<=", ">=")
            else ()
        ):
            if self.exact_left > 0:
                self.exact_left -= 1
                facts = (negation(condition), *self.trial.equations)
                if all(proves(self._at(fact, row), Context()) for fact in facts):
                    yield int(row)

    def _at(self, term: Term, row: int) -> Term:
        values = {variable: as_term(value) for variable, value in self.trial.points[row].items()}
        return substitute(substitute(term, self.trial.solved), values)


def _assumed(context: Context) -> Term:
    lowered = [Lowering(context).lower(assumption) for assumption in context.assumptions]
    return connect(
        "and",
        *(c for fact, needed in lowered for c in (*(need.implication for need in needed), fact)),
    )
