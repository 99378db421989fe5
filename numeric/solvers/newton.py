"""Newton's method with a line search, and the economies that make it fast on large data.

The gradient is always exact, so the economies change the path and never the answer:
the start is fitted to a sample of the rows, `quasi_newton` takes cheaper steps while they do
well, and `hessian_models` approximates the Hessian.
"""

from __future__ import annotations

import numpy as np

from numeric.solvers.hessian_models import (
    HessianModel,
    WorkingSetModel,
    hessian_model,
    is_worth_sampling,
)
from numeric.solvers.problem import Array, Point, Problem
from numeric.solvers.quasi_newton import MOST_STEPS, QuasiNewtonModel, suits_quasi_newton
from numeric.solvers.separability import separates
from numeric.solvers.settings import Settings, Trace

MAX_ITER = 500
_NOISE = 1e-9  # changes of the objective below this fraction may be rounding


def newton(problem: Problem, theta: Array, settings: Settings, trace: Trace) -> tuple[Point, bool]:
    """The last point of Newton's method with exact Hessians, and whether it is a minimum."""
    point = problem.at(theta)
    trace.note(problem, point)
    return _iterate(problem, point, settings, trace, hessian_model(problem, may_sample=False))


def fast_newton(
    problem: Problem, theta: Array, settings: Settings, trace: Trace
) -> tuple[Point, bool]:
    """The same as `newton`, with the economies on large data."""
    point = _head_start(problem, theta) or problem.at(theta)
    trace.note(problem, point)
    # Its steps are many and cheap, so a limit that was meant for Newton's leaves no room for them.
    has_room = (settings.max_iter or MAX_ITER) >= 2 * MOST_STEPS
    if has_room and suits_quasi_newton(problem):
        model = QuasiNewtonModel(problem)
        point, converged = _iterate(problem, point, settings, trace, model)
        if converged or not model.has_given_up:
            return point, converged
    return _iterate(problem, point, settings, trace, hessian_model(problem, may_sample=True))


def predicted_decrease(problem: Problem, point: Point, step: Array) -> float:
    """The first-order fall of the objective over a Newton step: about twice the gap."""
    decrease = -point.gradient.dot(step)
    if problem.l1:
        # |x + step| - |x|, without its cancellation
        x, along = point.theta, np.copysign(1, point.theta) * step
        decrease -= problem.thresholds.dot(np.maximum(along, -along - 2 * np.abs(x)))
    return float(decrease)


def _head_start(problem: Problem, theta: Array) -> Point | None:
    """A starting point fitted to a sample of the rows, if that is worth having."""
    count = max(40 * problem.size, problem.n // 32, 1000)
    if 6 * count > problem.n or theta[: problem.penalised].any() or not is_worth_sampling(problem):
        return None
    trace, settings = Trace(), Settings(tol=0.3 * (problem.size / count) ** 0.5, max_iter=15)
    found, converged = fast_newton(problem.sample(count), theta, settings, trace)
    point = problem.at(found.theta) if converged else None
    # A sample may mislead, by missing a rare class, say. Then the whole disagrees with it.
    return point if point and point.value < found.value + 0.25 * abs(found.value) else None


def _iterate(
    problem: Problem,
    point: Point,
    settings: Settings,
    trace: Trace,
    model: HessianModel | WorkingSetModel | QuasiNewtonModel,
) -> tuple[Point, bool]:
    smallest, stalls = np.inf, 0
    for _ in range((settings.max_iter or MAX_ITER) - trace.iterations):
        if model.has_given_up:
            break
        step = model.step(point)
        decrease = predicted_decrease(problem, point, step)
        gap = abs(decrease) / 2 * model.understatement
        is_done = gap <= settings.tol**2 * trace.scale and model.is_complete
        is_close = abs(decrease) <= _NOISE * trace.scale and model.is_complete
        # Only with a measured Hessian does a stall show that the rest is rounding.
        is_stalled = is_close and not decrease < 0.9 * smallest and model.understatement == 1
        stalls = stalls + 1 if is_stalled else 0
        smallest = min(smallest, decrease)
        if stalls > 3 or (is_done and not model.is_whole):
            return point, True
        found = _line_search(
            problem, point, step, decrease, trace.scale, 1 if is_done else 8 if is_close else 60
        )
        if found is None:
            if is_done or model.is_trusted:
                return point, is_done or is_close or _is_rounding(problem, point, step)
            model.distrust()
            continue
        model.learn(point, found, step, decrease)
        point = found
        trace.note(problem, point)
        if is_done or _is_rounding(problem, point, step):
            return point, True
        if point.value < trace.objectives[0] / 2 and separates(problem, point.theta):
            break
    return point, False


def _is_rounding(problem: Problem, point: Point, step: Array) -> bool:
    """Whether the step is too small for theta to hold."""
    return np.count_nonzero(np.abs(step) <= 1e-15 * np.abs(point.theta)) == len(step)


def _line_search(
    problem: Problem, point: Point, step: Array, decrease: float, scale: float, tries: int
) -> Point | None:
    """A point along the step at which the objective has fallen enough, or None."""
    length = 1.0
    for _ in range(tries):
        trial = problem.at(point.theta + length * step)
        rise, is_finite = trial.value - point.value, np.isfinite(trial.gradient).all()
        if is_finite and rise < -1e-4 * length * decrease:
            return trial
        # Where values are lost in rounding, derivatives still tell whether the step overshot.
        curvature = (trial.gradient - point.gradient) @ step
        if is_finite and abs(rise) <= _NOISE * scale and 0 <= curvature <= 1.9 * decrease:
            return trial
        parabola = (
            length * decrease / (2 * (rise + length * decrease))
            if rise + length * decrease > 0
            else 0
        )
        length *= min(max(parabola, 0.1), 0.5)
    return None
