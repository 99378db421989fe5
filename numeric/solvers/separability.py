"""Finds out whether an objective has no minimum because it falls for ever in some direction.

The logistic loss of a positive sample falls as its score rises, and never stops falling. If some
change of the weights helps such samples and leaves all the others as they are, there is no optimum.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import optimize, sparse

from numeric.codegen.runtime.row_losses import RowLosses
from numeric.solvers.dense_hessian import LARGEST_MATRIX, DenseHessian, gram
from numeric.solvers.problem import Array, Problem

_POWERS = 2.0 ** np.array([-1, 1, 3, 5, 9, 40, 200])
_LADDER = np.concatenate([-_POWERS[::-1], [0], _POWERS])


def falling_sides(problem: Problem, rows: Any = slice(None)) -> Array:
    """For each of these rows, 1 or -1 if its loss falls for ever that way, and otherwise 0."""
    losses = problem.losses[rows]
    places = np.arange(len(losses))
    if not problem.data and problem.column is None:  # then only the label matters
        labels = losses.y
        if len(labels) > 32:
            labels, places = np.unique(labels, return_inverse=True)
        losses = RowLosses(losses.function, labels)
    gradients = losses.at_each("gradient", _LADDER[:, None])
    rightwards, leftwards = gradients.max(axis=0) <= 0, gradients.min(axis=0) >= 0
    sides = 1.0 * rightwards - leftwards
    if "piecewise" in problem.code.traits:  # a gradient of 0 is a flat piece, not an underflow
        left, right = gradients[np.abs(_LADDER) == 32]
        sides *= np.where(rightwards, right, left) != 0
    return sides[places]


def _probes(problem: Problem) -> Array:
    """A few rows, among which are the extremes of the label and of each datum."""
    ends = [end for v in (problem.y, *problem.data.values()) for end in (v.argmin(), v.argmax())]
    return np.array([*ends, *range(0, problem.n, problem.n // 16 + 1)])


def _rewards_certainty(problem: Problem) -> bool:
    """Whether a multi-class loss still falls when it is sure, as a smoothed one does not."""
    first = problem.losses[:1]
    sure = 32.0 * (np.arange(problem.classes) == first.y[:, None])
    return bool(np.vdot(first("gradient", sure), sure) <= 0)


def separates(problem: Problem, theta: Array) -> bool:
    """Whether simply scaling theta up would lower every sample's loss for ever."""
    if problem.l1 or problem.l2 or problem.named_scores or problem.y.ndim == 2:
        return False
    for part in dict.fromkeys([problem.sample(700), problem]):
        z = part.scores(theta)
        if part.classes:
            is_behind = z < np.take_along_axis(z, part.y.astype(int)[:, None], axis=1)
            is_right = is_behind.sum(axis=1) == part.classes - 1
        else:
            is_right = z * falling_sides(part) > 0
        if not is_right.all():
            return False
    return not problem.classes or _rewards_certainty(problem)


def has_no_minimum(problem: Problem, theta: Array) -> bool:
    """Whether the objective falls for ever in some direction.

    Theta must be far enough on for the samples that could be helped to have almost no gradient.
    """
    if problem.named_scores:
        parts = (problem.along(k, theta) for k in range(problem.width))
        return any(has_no_minimum(part, theta[own]) for part, own in parts if len(own))
    if problem.l1 or problem.l2:  # only the intercept is free to run off
        if problem.classes or not problem.intercept:
            return False
        sides = falling_sides(problem, _probes(problem))
        return bool(sides[0] and np.ptp(sides) == 0 and np.ptp(falling_sides(problem)) == 0)
    if not (problem.classes or falling_sides(problem, _probes(problem)).any()):
        return False
    if separates(problem, theta):
        return True
    gradients = np.abs(problem.losses("gradient", problem.scores(theta)))
    is_spent = gradients <= 1e-5 * gradients.mean()
    if not is_spent.any():
        return False
    if problem.classes:
        if problem.y.ndim == 1 and not _rewards_certainty(problem):
            return False
        margins, is_spent = _class_margins(problem, is_spent)
        return _has_direction(margins, is_spent * 1.0)
    return _has_direction(problem, falling_sides(problem) * is_spent)


def _class_margins(problem: Problem, is_spent: Array) -> tuple[Problem, Array]:
    """A row for each sample and each class that is not its own, which gives z_y - z_k."""
    y = problem.y.astype(int) if problem.y.ndim == 1 else problem.y.argmax(axis=1)
    A = _design(problem)
    samples, rivals = np.nonzero(y[:, None] != np.arange(problem.classes))
    signs = [1.0 * (y[samples] == k) - (rivals == k) for k in range(problem.classes)]
    rows = sparse.hstack([sparse.diags_array(s) @ A[samples] for s in signs], format="csr")
    if problem.y.ndim == 2:  # a class with some probability is no rival to be left behind
        is_spent = is_spent & (problem.y == 0)
    return Problem(problem.code, rows, samples, intercept=False), is_spent[samples, rivals]


def _design(problem: Problem) -> Any:
    ones = np.ones((problem.n, int(problem.intercept)))
    return sparse.hstack([sparse.csr_array(problem.X, dtype=float), ones], format="csr")


def _has_direction(problem: Problem, sides: Array) -> bool:
    """Whether some change moves only samples that have a side, and each only towards it."""
    if not sides.any():
        return False
    free = sparse.diags_array(sides[sides != 0]) @ _design(problem.rows(sides != 0))
    if problem.size > LARGEST_MATRIX:
        held = [optimize.LinearConstraint(_design(problem.rows(sides == 0)), 0, 0)]
    else:
        pinned = DenseHessian(problem, gram(problem, 1.0 * (sides == 0)))
        values, vectors = pinned.spectrum()
        null = vectors[:, values <= 1e-13 * values.max()]
        null = np.where(np.abs(null) > 1e-9, null, 0) / pinned.scales[:, None]
        moves = free @ null
        moves[np.abs(moves) <= 1e-6 * (abs(free) @ np.abs(null))] = 0
        if not moves.any():
            return False
        moves = moves[moves.any(axis=1)][:, moves.any(axis=0)]
        free, held = moves / np.abs(moves).max(axis=0), []
    # The total movement, with each sample's capped at 1, is either 0 or at least 1.
    limits = [optimize.LinearConstraint(free, 0, 1), *held]
    result = optimize.milp(-free.sum(axis=0), bounds=(-np.inf, np.inf), constraints=limits)
    return result.success and result.fun < -0.5
