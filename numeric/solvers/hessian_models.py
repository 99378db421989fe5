"""What Newton's method knows of the Hessian, and the step that follows from it.

On large data the Hessian comes from a sample of the rows. It is corrected by BFGS updates for as
long as that is cheaper than a new one. Under an L1 penalty it covers only some of the columns.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from numeric.solvers.dense_hessian import DenseHessian, forms_matrix, gains_by_float32
from numeric.solvers.hessian_operators import MatrixFreeHessian, hessian_at
from numeric.solvers.problem import Array, Point, Problem
from numeric.solvers.proximal_newton import proximal_target
from numeric.solvers.quasi_newton import Secant, bfgs_solve, secant

# Multiplications in a Hessian that costs as much as an update, and in one too cheap to sample.
_TINY, _SMALL = 3e5, 3e6
_CLOSE = 1e-9  # a gap at which a Hessian of all the rows gives every remaining digit
_ALL_COLUMNS = 150  # under an L1 penalty, more columns than this are taken a few at a time


def is_worth_sampling(problem: Problem) -> bool:
    is_small = problem.n * problem.size**2 < _SMALL and problem.n < 10_000
    return not is_small and forms_matrix(problem)


def hessian_model(problem: Problem, may_sample: bool) -> HessianModel | WorkingSetModel:
    is_wide = problem.l1 and problem.d > _ALL_COLUMNS
    return (WorkingSetModel if is_wide else HessianModel)(problem, may_sample)


def newton_step(problem: Problem, point: Point, hessian: DenseHessian | MatrixFreeHessian) -> Array:
    if problem.l1:
        return proximal_target(problem, point, hessian) - point.theta
    return -hessian.solve(point.gradient)


class HessianModel:
    """The Hessian as it is known so far."""

    is_complete = True  # whether its step may move every weight that should move
    understatement, has_given_up = 1, False  # as `QuasiNewtonModel` has them
    is_close = False  # whether the last step gained next to nothing

    def __init__(self, problem: Problem, may_sample: bool) -> None:
        self.problem = problem
        self.is_whole = not (may_sample and is_worth_sampling(problem))  # is always of every row
        # With classes, even a tiny Hessian costs several gradients.
        is_tiny = self.is_whole and problem.n * problem.size**2 < _TINY and not problem.classes
        self.most_steps = (2 if is_tiny else np.inf) if may_sample else 1  # from one Hessian
        self.hessian: DenseHessian | MatrixFreeHessian | None = None
        self.updates: list[Secant] = []
        self.decreases: list[float] = []
        # A row of the Hessian costs about as much as this many rows of the gradient.
        width = problem.X.nnz / problem.n if problem.is_sparse else problem.d
        ratio = 3 + problem.width * width / (1 if problem.is_sparse else 24)
        rows = (2 if problem.n < 1e5 else 1) * problem.n / ratio
        # With r rows for each unknown, a step leaves about 1/r of the gap.
        rows = min(max(rows, 8 * problem.size), 1000 * problem.size)
        self.rows = problem.n if self.is_whole else min(int(rows), problem.n)
        self.cost = (ratio * self.rows + problem.size**3 / (60 * width + 600)) / problem.n
        self.source: Problem | None = None
        self.is_rough = not self.is_whole and gains_by_float32(problem)

    @property
    def is_trusted(self) -> bool:
        return self.source is self.problem and not self.decreases

    def distrust(self) -> None:
        self.rows, self.source, self.hessian = min(4 * self.rows, self.problem.n), None, None

    def step(self, point: Point) -> Array:
        if self.hessian is None:
            self.hessian, self.updates, self.decreases = self._measured(point.theta), [], []
        if self.problem.l1:
            # Conjugate gradients stop early, before they find two columns that can trade weight.
            is_exact = self.is_close or isinstance(self.hessian, DenseHessian)
            self.understatement = 1 if is_exact else 100
            return newton_step(self.problem, point, self.hessian)
        return bfgs_solve(self.hessian.solve, self.updates, -point.gradient)

    def _measured(self, theta: Array) -> DenseHessian | MatrixFreeHessian:
        self.source = self.source or self.problem.sample(self.rows)
        hessian = hessian_at(self._informative_rows(self.source, theta), theta, self.is_rough)
        is_exact = self.source is self.problem and not self.is_rough
        if is_exact or (isinstance(hessian, DenseHessian) and hessian.cholesky):
            return hessian
        if self.is_rough:
            self.is_rough = False
        else:
            self.distrust()  # the sample missed some direction
        return self._measured(theta)

    def _informative_rows(self, even: Problem, theta: Array) -> Problem:
        """The sample of rows to measure the Hessian on.

        Where one class is rare, say, few rows have curvature, and an even sample misses them.
        """

        def hessian_sizes(part: Problem) -> Array:
            h = np.abs(part.losses("hessian", part.scores(theta)))
            return h.sum(axis=1) if h.ndim == 2 else h

        if even is not self.problem:
            probe = even.sample(1000)
            parts = hessian_sizes(probe) * probe.shares
            if parts.sum() ** 2 < 0.25 * probe.n * (parts @ parts):
                emphasis = hessian_sizes(self.problem)
                if np.isfinite(emphasis.sum()):
                    return self.problem.emphasised(self.rows, emphasis)
        return even

    def learn(self, before: Point, after: Point, step: Array, decrease: float) -> None:
        move, change, curvature = secant(before, after)
        self.decreases.append(decrease)
        patience = 1 + int(self.cost / 2)
        is_slow = len(self.decreases) > patience and decrease > self.decreases[-1 - patience] / 30
        self.is_close = decrease < _CLOSE * abs(after.value)
        is_ending = (
            self.is_whole and self.is_close and _CLOSE * abs(after.value) < self.decreases[0]
        )
        is_spent = is_ending or len(self.decreases) >= self.most_steps
        if is_spent or not isinstance(self.hessian, DenseHessian):
            self.hessian = None
        elif self.is_whole and not (self.problem.l1 or self.hessian.cholesky):
            self.hessian = None  # its faintest directions would be lost in the updates' rounding
        elif np.abs(move).sum() < 0.2 * np.abs(step).sum():
            self.distrust()
        elif is_slow or not curvature > 0:
            self.hessian = None
        elif self.problem.l1:
            product = self.hessian.times(move)
            both = np.array([change, product])
            matrix = (both.T / [curvature, -move.dot(product)]) @ both
            matrix += self.hessian.matrix
            self.hessian = replace(self.hessian, matrix=matrix, rows=None)
        else:
            self.updates.append((move, change, curvature))


class WorkingSetModel:
    """The Hessian of the columns that are in use under an L1 penalty, or are likely to enter."""

    has_given_up = False
    inner: HessianModel
    entries: Array  # those of theta that the columns and the intercepts have

    def __init__(self, problem: Problem, may_sample: bool) -> None:
        self.problem, self.may_sample, self.is_complete = problem, may_sample, False
        self.margin = 0.9 if problem.is_sparse else 0.6  # dense columns are dear to choose again
        self.is_chosen = np.zeros(problem.d, bool)
        self.room = min(max(problem.n // 8, 20), 200)  # for columns that are not in use

    @property
    def is_whole(self) -> bool:
        return self.inner.is_whole

    @property
    def understatement(self) -> int:
        return self.inner.understatement

    @property
    def is_trusted(self) -> bool:
        return self.is_complete and self.inner.is_trusted

    def distrust(self) -> None:
        self.inner.distrust()

    def step(self, point: Point) -> Array:
        self._choose(point)
        step = np.zeros(len(point.theta))
        step[self.entries] = self.inner.step(self._narrowed(point))
        return step

    def learn(self, before: Point, after: Point, step: Array, decrease: float) -> None:
        self.inner.learn(
            self._narrowed(before), self._narrowed(after), step[self.entries], decrease
        )

    def _narrowed(self, point: Point) -> Point:
        return Point(point.theta[self.entries], point.value, point.gradient[self.entries])

    def _choose(self, point: Point) -> None:
        problem, width = self.problem, self.problem.width
        w, pulls = (np.abs(problem.unpack(v)[0]) for v in (point.theta, point.gradient))
        w, pulls = (v.max(axis=1) if width > 1 else v for v in (w, pulls))
        pulls[w > 0] = np.inf
        is_needed = pulls > problem.l1 * (1 + 1e-9)
        # Columns that are close to entering come too, which saves choosing again.
        columns = np.flatnonzero(pulls >= min(self.margin * problem.l1, pulls.max()))
        is_enough = self.is_chosen[is_needed].all()
        if not (is_enough and 0 < np.count_nonzero(self.is_chosen) < 2 * len(columns) + 20):
            used = int(np.count_nonzero(w))
            if len(columns) > (count := used + self.room):
                columns = np.sort(columns[np.argpartition(-pulls[columns], count)[:count]])
                self.room = max(2 * used, 3 * self.room // 2)
            if 2 * len(columns) > problem.d and problem.n > 4 * problem.d:
                columns = np.arange(problem.d)  # which needs no copy, and no further choice
            self.is_chosen[:] = False
            self.is_chosen[columns] = True
            rows = np.append(columns, problem.d) if problem.intercept else columns
            self.entries = np.add.outer(rows * width, np.arange(width)).ravel()
            self.inner = HessianModel(problem.columns(columns), self.may_sample)
        self.is_complete = bool(self.is_chosen[is_needed].all())
