"""The covariance of an unpenalised fit's coefficients, from the model or from the sandwich."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from numeric.codegen.runtime.row_losses import RowLosses
from numeric.solvers.coordinates import Coordinates
from numeric.solvers.dense_hessian import DenseHessian, score_grams
from numeric.solvers.hessian_operators import hessian_blocks
from numeric.solvers.problem import Array, Problem


class NoCovariance(Exception):
    """Its message says why a fit has no valid covariance."""


class Covariance(NamedTuple):
    matrix: Array  # in the order of theta
    residual_dof: float
    dispersion: float


@np.errstate(all="ignore")
def covariance(
    problem: Problem,
    w: Array,
    b: Array,
    kind: Literal["sandwich", "observed", "expected", "dispersed"],
    is_frequency: bool,
) -> Covariance:
    """The covariance of theta at the optimum w, b.

    "observed" is the inverse Hessian of the summed loss. "expected" takes that Hessian with each
    label at its prediction, which is the Fisher information of a generalised linear model.
    "dispersed" multiplies that by Pearson's estimate of the dispersion. A frequency weight counts
    rows, and any other is a row's precision.
    """
    if problem.weights is not None and not problem.weights.all():
        problem = problem.rows(problem.weights > 0)
    weights = np.ones(problem.n) if problem.weights is None else problem.weights
    count = problem.size - len(problem.held) - bool(problem.classes) * problem.size // problem.width
    dof = float(weights.sum() if is_frequency else problem.n) - count
    if (
        problem.n <= count and kind in ("sandwich", "dispersed")
    ) or problem.n * problem.width < count:
        raise NoCovariance("there are no more rows than coefficients")
    if dof <= 0 and kind in ("sandwich", "dispersed"):
        raise NoCovariance(
            "the weights, which count rows, add up to no more than the number of coefficients; "
            "if they are precisions, give weighting='precision'"
        )
    change = Coordinates(problem, wanted=problem.d <= problem.n)
    problem = change.problem
    theta, dispersion = change.theta(w, b), 1.0
    if problem.width > 1:  # the Hessian of softmax is the same whatever the label
        hessian = _square(problem, hessian_blocks(problem, theta)) * weights.sum()
    else:
        z = problem.scores(theta)
        h = _hessians(problem, z, kind in ("expected", "dispersed"))
        hessian = _summed(problem, h, weights)
        if kind == "dispersed":
            dispersion = float(weights @ (problem.losses("gradient", z) ** 2 / h) / dof)
    matrix = _inverse(problem, hessian)
    if kind == "sandwich":
        g = problem.losses("gradient", problem.scores(theta))
        outer = g * g if g.ndim == 1 else g[:, :, None] * g[:, None]
        matrix = matrix @ _summed(problem, outer, weights if is_frequency else weights**2) @ matrix
    if change.shifts.any():
        uncentring = np.vstack([np.eye(problem.d, problem.d + 1), np.append(-change.shifts, 1)])
        back = np.kron(uncentring, np.eye(problem.width))
        matrix = back @ matrix @ back.T
    if not np.isfinite(matrix := dispersion * (matrix + matrix.T) / 2).all():
        raise NoCovariance("it is too large for floating point; rescale the data")
    return Covariance(matrix, dof, dispersion)


def _hessians(problem: Problem, z: Array, is_expected: bool) -> Array:
    if not is_expected:
        return problem.losses("hessian", z)

    def at(y: Array) -> Array:
        try:
            return RowLosses(problem.losses.function, y, problem.data, problem.offset)("hessian", z)
        except ValueError:  # the generated code refuses the label
            raise NoCovariance(
                "some predictions are not possible labels; use covariance='sandwich'"
            ) from None

    scores = z if problem.offset is None else z + problem.offset
    means = problem.code.predict([1.0], 0, scores[:, None])
    if "two labels" not in problem.code.traits:
        return at(means)
    return means * at(np.ones(problem.n)) + (1 - means) * at(np.full(problem.n, problem.y.min()))


def _summed(problem: Problem, each: Array, weights: Array) -> Array:
    """The weighted sum of the samples' matrices in their scores, as a matrix in theta."""
    each = each.reshape(problem.n, problem.width, problem.width) * weights[:, None, None]
    return _square(problem, score_grams(problem, each))


def _square(problem: Problem, blocks: Array) -> Array:
    return blocks.reshape((problem.d + 1) * problem.width, -1)[: problem.size, : problem.size]


def _inverse(problem: Problem, hessian: Array) -> Array:
    """The inverse, among the values that theta may take."""
    free = np.ones(problem.size, bool)
    free[problem.held] = False
    if problem.classes:  # only differences matter, so one class is held and all are then centred
        free[:: problem.classes] = False
    square = DenseHessian(problem, hessian[entries := np.ix_(free, free)])
    if not square.cholesky:
        raise NoCovariance("the Hessian is singular, as it is when columns are collinear")
    scales = np.outer(square.scales, square.scales)
    result = np.zeros(hessian.shape)
    result[entries] = np.linalg.inv(square.matrix / scales) / scales
    if not problem.classes:
        return result
    blocks = result.reshape(2 * (problem.size // problem.classes, problem.classes))
    for axis in (1, 3):
        blocks -= blocks.mean(axis=axis, keepdims=True)
    return result
