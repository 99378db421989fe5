"""Chooses a method to suit the loss and the data, runs it, and says what it came to."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from derive.errors import BadInput
from numeric.solvers.coordinates import Coordinates
from numeric.solvers.first_order import gradient_descent, lbfgs, stochastic_descent
from numeric.solvers.initial_point import constant_start, robust_start
from numeric.solvers.margin_newton import margin_newton
from numeric.solvers.newton import fast_newton, newton
from numeric.solvers.problem import Array, Point, Problem, WorkDone
from numeric.solvers.separability import has_no_minimum
from numeric.solvers.settings import Settings, Trace
from numeric.solvers.smoothed_newton import smoothed_newton, smoothed_start

Method = Callable[[Problem, Array, Settings, Trace], tuple[Point, bool]]

_LARGEST = 1e140


@dataclass(frozen=True)
class Solution:
    w: Array
    b: Array
    objective: float
    optimality: float  # the largest entry of the subgradient that is nearest to 0
    status: Literal["converged", "stopped", "no optimum"]
    # At the start and after each iteration: "objective", "optimality" and, unless huge, "w", "b".
    history: dict[str, Array]


def solve(
    problem: Problem, settings: Settings | None = None, start: tuple[Array, Array] | None = None
) -> Solution:
    """The minimum of a problem's objective, with how it was reached.

    Unless given a start, "auto" chooses one, and the other solvers start at 0 if they can.
    """
    settings, problem = settings or Settings(), replace(problem, work_done=WorkDone())
    if problem.weights is not None and not problem.weights.all():
        problem = problem.rows(problem.weights > 0)
    _refuse_extreme_sizes(problem)
    with np.errstate(all="ignore"):
        change = Coordinates(problem, wanted=settings.solver in ("auto", "newton"))
        problem, trace = change.problem, Trace()
        theta = _centred(problem, change.theta(*start)) if start else np.zeros(problem.size)
        if (settings.solver == "auto" and not start) or not _is_finite(problem.at(theta)):
            theta = constant_start(problem)
        point, converged = SOLVERS[settings.solver](problem, theta, settings, trace)
        if not _is_finite(point):
            raise BadInput(
                "the loss or its gradient is not finite at the start; if the loss is defined only "
                "for some scores, fit an intercept, and if the data are huge, scale them down"
            )
        point.theta[problem.held] = 0  # rounding may have moved them
        runs_off = has_no_minimum(problem, point.theta)
    history = {"objective": np.array(trace.objectives), "optimality": np.array(trace.optimalities)}
    if trace.thetas:
        history["w"], history["b"] = map(
            np.array, zip(*map(change.model, trace.thetas), strict=True)
        )
    return Solution(
        *change.model(point.theta),
        point.value,
        problem.optimality(point),
        "no optimum" if runs_off else "converged" if converged else "stopped",
        history,
    )


def _centred(problem: Problem, theta: Array) -> Array:
    """The same model with weights that add up to 0 over the classes, as an L2 penalty wants.

    Newton's steps keep those sums as they are, and a fit under an L1 penalty leaves them uneven.
    """
    if problem.l1 or not problem.classes:
        return theta
    rows = theta.reshape(-1, problem.classes)
    return (rows - rows.mean(axis=1, keepdims=True)).ravel()


def _refuse_extreme_sizes(problem: Problem) -> None:
    """Raises BadInput if the squares of the labels or of a column would overflow or vanish."""
    few = problem.X[:: problem.n // 64 + 1] if not problem.is_sparse else problem.X
    entries = np.abs(few.data if problem.is_sparse else few, dtype=float)
    sizes = {"the labels": float(np.abs(problem.y).max())}
    if entries.max(initial=0) > _LARGEST or entries[entries < 1 / _LARGEST].any():
        largest = abs(problem.X).max(axis=0)
        largest = largest.toarray().ravel() if problem.is_sparse else largest
        # Under a penalty, a tiny column rightly gets no weight.
        is_harmless = (largest < 1) & bool(problem.l1 or problem.l2)
        sizes |= {f"column {j} of X": float(largest[j]) for j in np.flatnonzero(~is_harmless)}
    for name, size in sizes.items():
        if size > _LARGEST or 0 < size < 1 / _LARGEST:
            raise BadInput(
                f"the largest entry of {name} is {size:.0e}, whose square is too "
                f"{'large' if size > 1 else 'small'} for floating point; rescale to a size from "
                f"{1 / _LARGEST:.0e} to {_LARGEST:.0e}"
            )


def _is_finite(point: Point) -> bool:
    return bool(np.isfinite(point.value) and np.isfinite(point.gradient).all())


def _automatic(
    problem: Problem, theta: Array, settings: Settings, trace: Trace
) -> tuple[Point, bool]:
    traits = problem.code.traits
    if problem.width > 1 and "kinked" in traits:
        return _textbook_newton(problem, theta, settings, trace)
    starts = [theta]
    if problem.is_residual and "convex" not in traits:
        # Far from the data a bounded loss is flat, so its nearest minimum may be a poor one.
        starts += [s for s in [robust_start(problem)] if _is_finite(problem.at(s))]
    elif problem.is_residual and "kinked" not in traits:
        starts = [smoothed_start(problem, theta)]
    method = smoothed_newton if "kinked" in traits else fast_newton
    runs = [(method(problem, s, settings, own := Trace()), own) for s in starts]
    outcome, best = min(runs, key=lambda run: run[0][0].value)
    vars(trace).update(vars(best))
    return outcome


def _score_by_score(
    problem: Problem, theta: Array, settings: Settings, trace: Trace
) -> tuple[Point, bool]:
    """The point at which no one score can be improved, for a loss of several that has kinks."""
    point = problem.at(theta)
    trace.note(problem, point)
    for _ in range(settings.max_iter or 200):
        theta, gradient, converged = point.theta.copy(), np.zeros(problem.size), True
        for k in range(problem.width):
            part, own = problem.along(k, theta)
            if len(own):
                found, is_solved = smoothed_newton(part, theta[own], Settings(), Trace())
                theta[own], gradient[own] = found.theta, found.gradient
                converged &= is_solved
        before, point = point, problem.at(theta)._replace(gradient=gradient)
        trace.note(problem, point)
        if before.value - point.value <= max(settings.tol**2, 1e-11) * trace.scale:
            return point, converged
    return point, False


def _textbook_newton(
    problem: Problem, theta: Array, settings: Settings, trace: Trace
) -> tuple[Point, bool]:
    if problem.classes and "kinked" in problem.code.traits:
        return margin_newton(problem, theta, settings, trace)
    kinked = _score_by_score if problem.named_scores else smoothed_newton
    method = kinked if "kinked" in problem.code.traits else newton
    return method(problem, theta, settings, trace)


SOLVERS: dict[str, Method] = {
    "auto": _automatic,
    "newton": _textbook_newton,
    "lbfgs": lbfgs,
    "gd": gradient_descent,
    "sgd": stochastic_descent,
}
