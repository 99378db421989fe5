"""A rough inverse of the Hessian, for the methods that never form that matrix."""

from __future__ import annotations

import copy
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from numeric.solvers.dense_hessian import DenseHessian, Solver, forms_matrix, gram
from numeric.solvers.problem import Array, Problem


class Preconditioner:
    """The Hessian's diagonal as it would be if each column had been centred.

    `curvatures` has each sample's second derivative times its share, as one typical size or as one
    for each class. `stress` multiplies the L2 penalty. Where the data say little, that penalty
    leaves many equal eigenvalues, which an iteration settles all at once if they stay together.
    """

    def __init__(self, problem: Problem, curvatures: Array, stress: float = 10) -> None:
        self.problem, self.ridge = problem, stress * problem.l2
        self.rows, each = _over_classes(curvatures), _squares(problem, curvatures)
        total = self.rows.sum() or 1.0
        means = problem.vjp(self.rows)[: problem.d] / total * problem.intercept
        # The classes share their means, so centring keeps the same part of a column for each.
        kept = np.fmax(1 - total * means**2 / _over_classes(each), 1e-12)
        diagonal = problem.pack((each.T * kept).T + self.ridge, np.einsum("i...->...", curvatures))
        self.diagonal = np.where(diagonal > 0, diagonal, 1).repeat(problem.size // len(diagonal))
        self.means = problem.pack(means, 0)
        # Unless an L1 penalty says otherwise, the sum over classes is best left at 0.
        is_free = curvatures.ndim > 1 and not problem.l1
        self.zero_sum = np.eye(problem.width) - 1 / problem.width if is_free else None

    def solve(self, v: Array, mask: Array | None = None) -> Array:
        """Roughly the inverse Hessian times v, on the entries that the mask keeps."""
        problem = self.problem
        if problem.classes and (mask is None or mask.all()) and self._one_class:
            columns = v.reshape(-1, problem.classes).T
            return np.column_stack([*map(self._one_class, columns)]).ravel()
        step = self.centred(v) / self.diagonal
        if self.zero_sum is not None:
            step = step.reshape(-1, problem.width).dot(self.zero_sum).ravel()
        return self.uncentred(step if mask is None else step * mask)

    def centred(self, gradient: Array) -> Array:
        """The gradient as it would be if each column had been centred."""
        if (width := self.problem.width) == 1:
            return gradient - gradient[-1] * self.means
        return gradient - np.multiply.outer(self.means, gradient[-width:]).ravel()

    def uncentred(self, step: Array) -> Array:
        """The step that changes the scores as this one would if each column had been centred."""
        step, width = step.copy(), self.problem.width
        step[-width:] -= self.means.dot(step.reshape(-1, width))
        return step

    @cached_property
    def _one_class(self) -> Solver | None:
        """A solver with one class's matrix, if that is small enough to form.

        It takes out the correlations of the columns.
        """
        single, h = replace(self.problem, classes=0), self.rows
        if single.is_sparse or not (forms_matrix(single) and 0 < h.sum() < np.inf):
            return None
        # Rows drawn in proportion to their curvature then count alike.
        count = min(8 * single.size, single.n)
        drawn = np.searchsorted(np.cumsum(h), (np.arange(count) + 0.5) * (h.sum() / count))
        chosen, repeats = np.unique(drawn, return_counts=True)
        matrix = gram(single.rows(chosen), repeats * (h.sum() / count), is_rough=True)
        # A column that the sample missed falls back on its own size.
        sizes = _over_classes(self.diagonal.reshape(-1, self.problem.classes))
        ridge = self.ridge * (np.arange(single.size) < single.d)
        matrix[np.diag_indices(single.size)] += 1e-3 * sizes + ridge
        return DenseHessian(single, matrix).cholesky


def _squares(problem: Problem, weights: Array) -> Array:
    """Each column's weighted sum of squares."""
    if problem.is_sparse:
        squared = copy.copy(problem.transposed)
        squared.data = np.square(squared.data, dtype=float)
        return squared @ weights
    parts = (np.square(block, dtype=float).T @ weights[rows] for rows, block in problem.blocks())
    return reduce(np.add, parts)


def _over_classes(values: Array) -> Array:
    """Each row's mean. NumPy's own is slow on short rows."""
    return values if values.ndim == 1 else values.dot(np.ones(values.shape[1]) / values.shape[1])
