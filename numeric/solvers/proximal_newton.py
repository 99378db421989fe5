"""The Newton step under an L1 penalty, whose zeros are exact."""

from __future__ import annotations

import numpy as np

from numeric.solvers.dense_hessian import DenseHessian
from numeric.solvers.hessian_operators import MatrixFreeHessian
from numeric.solvers.problem import Array, Point, Problem, least_subgradient


def proximal_target(
    problem: Problem, point: Point, hessian: DenseHessian | MatrixFreeHessian
) -> Array:
    """The minimum of the quadratic model at the point, plus the L1 penalty."""
    if isinstance(hessian, DenseHessian):
        return _active_set(point, hessian, problem.thresholds)
    return _projected_conjugate_gradients(point, hessian, problem.thresholds)


def _projected_conjugate_gradients(
    point: Point, hessian: MatrixFreeHessian, thresholds: Array
) -> Array:
    """The target, roughly. Weights may enter and leave at each product with the Hessian."""
    problem, rough = hessian.problem, hessian.preconditioner

    def times(v: Array) -> Array:
        problem.work_done.products += 1
        return rough.centred(hessian.times(rough.uncentred(v)))

    x, gradients = point.theta, rough.centred(point.gradient)
    direction, previous, size, gained = np.zeros(len(x)), np.zeros(len(x)), np.inf, 0.0
    for count in range(1, 1000):
        pulls = -least_subgradient(x, gradients, thresholds)
        pulls[problem.held] = 0
        scaled = pulls / rough.diagonal
        # Polak and Ribière's rule forgets the last direction when the pulls have changed much.
        direction = scaled + max(scaled.dot(pulls - previous) / size, 0) * direction
        direction[(x == 0) & (direction * pulls <= 0)] = 0
        previous, size = pulls, scaled.dot(pulls)
        if not size > 0:
            break
        if not (fall := direction.dot(pulls)) > 0:
            direction, fall = scaled, size
        curvature = direction.dot(product := times(direction))
        length = fall / max(curvature, 1e-14 * fall)
        stops = _stops(x, direction, problem.penalised)
        first = min(stops.min(), length)
        gain = first * (fall - first * curvature / 2)
        move, change = np.where(stops <= first, -x, first * direction), first * product
        is_cut_short = first < length
        while length > first:  # the model falls as far as the first stop; farther on, it may
            farther = np.where(stops <= length, -x, length * direction)
            if (found := farther.dot(pulls - (product := times(farther)) / 2)) > gain:
                move, change, gain, is_cut_short = farther, product, found, False
                break
            length = min(length / 4, np.sqrt(length * first))
        x, gradients, gained = x + move, gradients + change, gained + gain
        if count * gain < 2 * hessian.accuracy * gained and not is_cut_short:  # Nash's rule
            break
    return point.theta + rough.uncentred(x - point.theta)


def _stops(x: Array, step: Array, penalised: int) -> Array:
    """The length of step at which each weight reaches 0, or infinity if it never does."""
    stops = -x / step
    stops[penalised:] = 0
    return np.where(stops > 0, stops, np.inf)


def _active_set(point: Point, hessian: DenseHessian, thresholds: Array) -> Array:
    """The target, exactly.

    With each weight's sign held fixed the penalty is linear, so the minimum is one solve away. A
    weight that reaches 0 on the way leaves; one whose gradient exceeds the penalty enters.
    """
    x, gradients, is_settled = point.theta, point.gradient, False
    limits = np.where(thresholds, thresholds * (1 + 1e-12), np.inf)
    for _ in range(20 + 4 * len(x)):
        excess = np.abs(gradients) - limits
        entering = ((x == 0) & (excess > 0)).nonzero()[0]
        if is_settled and not len(entering):
            break
        if len(entering) > (room := max(20, int(np.count_nonzero(x)))):
            entering = entering[np.argsort(-excess[entering] / hessian.scales[entering])[:room]]
        signs = np.sign(x)
        signs[entering] = -np.sign(gradients[entering])
        step = _signed_step(hessian, x, gradients, signs, thresholds)
        moved, arrived = _follow(hessian, x, step, gradients, thresholds)
        if is_settled and not moved[entering].any():
            break
        gradients = point.gradient + hessian.times(moved - point.theta)
        x, is_settled = moved, arrived
    return x


def _signed_step(
    hessian: DenseHessian,
    x: Array,
    gradients: Array,
    signs: Array,
    thresholds: Array,
) -> Array:
    """The Newton step with the signs held. A weight enters only the way that it was pulled."""
    pulls, is_free = -(gradients + thresholds * signs), (signs != 0) | (thresholds == 0)
    entering = signs * (x == 0)
    while True:
        step, free = np.zeros(len(x)), is_free.nonzero()[0]
        if len(free):
            step[free] = hessian.solve(pulls[free], free)
        if not np.count_nonzero(contrary := step * entering < 0):
            return step
        is_free[contrary] = False


def _follow(
    hessian: DenseHessian,
    x: Array,
    step: Array,
    gradients: Array,
    thresholds: Array,
) -> tuple[Array, bool]:
    """The point along the step with each weight stopped at 0, and whether none was stopped."""
    stops = _stops(x, step, hessian.problem.penalised)
    first = stops.min()
    if first > 1:
        return x + step, True

    def reached(length: float) -> Array:
        return np.where(stops <= length, 0.0, x + length * step)

    def model(u: Array) -> float:
        return (u - x).dot(gradients + hessian.times(u - x) / 2) + thresholds.dot(abs(u) - abs(x))

    # The model falls at least as far as the first stop. Farther on, it has to be tried.
    safe = model(reached(first))
    for length in (0.5**k for k in range(12)):
        if length > first and model(reached(length)) < safe:
            return reached(length), False
    return reached(first), False
