"""Limited-memory BFGS steps, which need one pass over X each and no Hessian.

They start from the preconditioner. Where that is close to the Hessian, as it often is on sparse
data, they finish in fewer passes than conjugate gradients take. Elsewhere they soon give up.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from numeric.solvers.dense_hessian import forms_matrix
from numeric.solvers.hessian_operators import curvatures
from numeric.solvers.preconditioner import Preconditioner
from numeric.solvers.problem import Array, Point, Problem

Secant = tuple[Array, Array, float]  # a move, the gradient's change over it, and their product

MOST_STEPS = 50
_MEMORY = 6
_PATIENCE = 4  # steps over which the predicted decrease must fall fast enough


def suits_quasi_newton(problem: Problem) -> bool:
    """Whether to try these steps before Newton's.

    With few rows for each column they stray in directions that only the penalty brings back.
    """
    return problem.n >= 4 * problem.d and not (problem.named_scores or forms_matrix(problem))


def secant(before: Point, after: Point) -> Secant:
    move, change = after.theta - before.theta, after.gradient - before.gradient
    return move, change, float(move.dot(change))


def bfgs_solve(first: Callable[[Array], Array], secants: Sequence[Secant], v: Array) -> Array:
    """The inverse Hessian times v, by a first guess at that inverse and its BFGS updates."""
    lengths = []
    for move, change, curvature in reversed(secants):
        lengths.append(move.dot(v) / curvature)
        v = v - lengths[-1] * change
    v = first(v)
    for (move, change, curvature), length in zip(secants, reversed(lengths), strict=True):
        v += (length - change.dot(v) / curvature) * move
    return v


class QuasiNewtonModel:
    """What the gradients so far say of the Hessian."""

    is_complete, is_trusted, is_whole = True, False, False
    understatement: float  # by how much its predicted decrease may fall short
    preconditioner: Preconditioner

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.secants: list[Secant] = []
        self.decreases: list[float] = []
        self.has_given_up = False

    def distrust(self) -> None:
        self.has_given_up = True

    def step(self, point: Point) -> Array:
        problem, x = self.problem, point.theta
        # The curvature changes most over the first steps, and is measured again after them.
        count = len(self.decreases)
        if count in (0, 2) or (count > 2 and self.decreases[-1] > self.decreases[0] / 5):
            self.preconditioner = Preconditioner(problem, curvatures(problem, x), stress=2)
        pulls = -problem.residuals(point)
        step = self._within_signs(x, pulls) if problem.l1 else self._solve(pulls)
        # It knows nothing of the directions that it has not moved in, except that they have at
        # least the L2 penalty's curvature. An L1 penalty counts as one that pulls as hard.
        ridge = problem.l2 + (problem.l1 and problem.l1 / np.abs(x).max())
        most = pulls.dot(pulls) / (ridge * abs(step.dot(pulls)))
        self.understatement = np.fmin(np.fmax(most, 100), 1e6)
        return step

    def _within_signs(self, x: Array, pulls: Array) -> Array:
        """A step on which no weight passes 0, and each enters only the way that it is pulled."""
        signs = np.sign(np.where(x, x, pulls))
        is_held = signs == 0
        is_held[self.problem.penalised :], signs[self.problem.penalised :] = False, 0
        free = self._solve(pulls, ~is_held)
        step = np.where(is_held | ((x + free) * signs < 0), -x, free)
        cut = step - free
        step += self.preconditioner.uncentred(cut) - cut  # the intercept makes up for it
        # A step that was mostly cut off says little about how far the optimum is.
        self.is_complete = bool(step.dot(pulls) >= 0.1 * free.dot(pulls))
        return step

    def _solve(self, v: Array, mask: Array | None = None) -> Array:
        scale, solve = 1.0, self.preconditioner.solve
        if self.secants:
            _, change, curvature = self.secants[-1]
            scale = curvature / change.dot(solve(change, mask))
        return bfgs_solve(lambda u: scale * solve(u, mask), self.secants, v)

    def learn(self, before: Point, after: Point, step: Array, decrease: float) -> None:
        self.secants = [*self.secants[1 - _MEMORY :], secant(before, after)]
        self.decreases.append(decrease)
        # On small data a step costs several of the products that conjugate gradients take.
        rate, earlier = 2 if self.problem.X.size > 50_000 else 3, self.decreases[:-_PATIENCE]
        is_slow = bool(earlier) and decrease * rate**_PATIENCE > earlier[-1]
        is_lost = not (self.is_complete and self.secants[-1][2] > 0)
        self.has_given_up = is_slow or is_lost or len(self.decreases) >= MOST_STEPS
