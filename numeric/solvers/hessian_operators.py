"""Positive definite stand-ins for the Hessian, which can be multiplied by and solved with."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from numeric.solvers.dense_hessian import DenseHessian, Solver, forms_matrix, gram, score_grams
from numeric.solvers.preconditioner import Preconditioner
from numeric.solvers.problem import Array, Problem


def hessian_at(
    problem: Problem, theta: Array, is_rough: bool = False
) -> DenseHessian | MatrixFreeHessian:
    """A positive definite stand-in for the objective's Hessian at theta.

    A rough one may be multiplied out in float32, and is of use only if it has Cholesky factors.
    """
    if problem.width > 1:
        return _of_several_scores(problem, theta)
    return hessian_from_rows(problem, _second_derivatives(problem, theta), is_rough)


def curvatures(problem: Problem, theta: Array) -> Array:
    """The size of each sample's second derivative in each score, times its share."""
    return (np.abs(_second_derivatives(problem, theta)).T * problem.shares).T


def _second_derivatives(problem: Problem, theta: Array) -> Array:
    z = problem.scores(theta)
    gradients, hessians = problem.losses("gradient_and_hessian", z)
    # A sample on a straight piece gets a trace of curvature, so that its pull gives a finite step.
    reach = 1e6 * (np.abs(z).sum() / z.size + problem.label_size) or 1
    trace = np.abs(gradients) / reach
    return np.where(np.abs(hessians) > trace, hessians, trace)


def hessian_from_rows(
    problem: Problem, hessians: Array, is_rough: bool = False
) -> DenseHessian | MatrixFreeHessian:
    """A.T @ diag(hessians) @ A / n, with the L2 penalty."""
    h = hessians * problem.shares
    if not forms_matrix(problem):
        h = np.abs(h)
        return MatrixFreeHessian(
            problem,
            lambda v: problem.vjp(h * problem.scores(v)) + problem.ridge_times(v),
            Preconditioner(problem, h),
        )
    is_upward = h.min() >= 0
    upward = gram(problem, h if is_upward else np.maximum(h, 0), is_rough and is_upward)
    np.einsum("jj->j", upward)[: problem.penalised] += problem.l2
    if is_upward:
        return DenseHessian(problem, upward, h, is_rough)
    downward = gram(problem, np.maximum(-h, 0))
    exact = DenseHessian(problem, upward - downward)
    return exact if exact.cholesky else DenseHessian(problem, upward + downward, np.abs(h))


def hessian_blocks(problem: Problem, theta: Array) -> Array:
    """The exact Hessian of several scores, with shape (d+1, K, d+1, K)."""
    if problem.is_plain:
        data = (problem.X, problem.y, problem.l2, 0.0, problem.weights)
        return problem.code.hessian(*problem.unpack(theta), *data)
    blocks = score_grams(problem, _of_each_sample(problem, theta))
    np.einsum("jkjk->jk", blocks)[:-1] += problem.l2
    return blocks


def _of_each_sample(problem: Problem, theta: Array) -> Array:
    """Each sample's Hessian in its scores, times its share."""
    return problem.losses("hessian_matrix", problem.scores(theta)) * problem.shares[:, None, None]


def _products_of_several_scores(problem: Problem, theta: Array) -> MatrixFreeHessian:
    # The module's own product starts from the scores each time, but keeps no matrix for a sample.
    if problem.is_plain and problem.n * problem.width**2 > max(problem.X.size, 2**21):
        data = (*problem.unpack(theta), problem.X, problem.y, problem.l2, 0.0, problem.weights)

        def times(v: Array) -> Array:
            stacked = np.vstack(problem.unpack(v))
            return problem.code.hessian_product(stacked, *data).ravel()[: problem.size]

        preconditioner = Preconditioner(problem, curvatures(problem, theta).mean(axis=1))
        return MatrixFreeHessian(problem, times, preconditioner)
    each = _of_each_sample(problem, theta)
    if "convex" not in problem.code.traits:
        values, vectors = np.linalg.eigh(each)
        each = (vectors * np.abs(values)[:, None]) @ vectors.mT
    return MatrixFreeHessian(
        problem,
        lambda v: (
            problem.vjp(np.einsum("ikl,il->ik", each, problem.scores(v))) + problem.ridge_times(v)
        ),
        Preconditioner(problem, np.einsum("ikk->i", each) / problem.width),
    )


def _of_several_scores(problem: Problem, theta: Array) -> DenseHessian | MatrixFreeHessian:
    size, K = problem.size, problem.width
    if not forms_matrix(problem):
        return _products_of_several_scores(problem, theta)
    blocks = hessian_blocks(problem, theta)
    # Adding one number to every class's score changes nothing. Curvature along those directions
    # keeps the sum over classes at 0, which is also where the L2 penalty wants it.
    if problem.classes:
        own = np.einsum("jkjl->jkl", blocks)[problem.d if problem.l1 else 0 :]
        own += np.abs(np.einsum("jkk->j", own))[:, None, None] / K**2
    square, held = blocks.reshape((problem.d + 1) * K, -1)[:size, :size], problem.held
    if len(held):
        square[held], square[:, held] = 0, 0
        square[held, held] = 1
    matrix = DenseHessian(problem, square)
    if "convex" in problem.code.traits or matrix.cholesky:
        return matrix
    values, vectors = matrix.spectrum()
    vectors *= matrix.scales[:, None]
    return DenseHessian(problem, (vectors * values) @ vectors.T)


@dataclass(eq=False)
class MatrixFreeHessian:
    """A Hessian known only by its products with vectors. It solves by conjugate gradients."""

    problem: Problem
    times: Solver
    preconditioner: Preconditioner
    accuracy: float = 0.03

    def solve(self, v: Array, free: Array | None = None) -> Array:
        chosen = slice(None) if free is None else free
        x, residual, mask = (np.zeros(self.problem.size) for _ in range(3))
        residual[chosen], mask[chosen] = v, 1
        mask[self.problem.held] = 0
        direction = self.preconditioner.solve(residual, mask)
        size, gain = float(residual @ direction), 0.0
        for count in range(1, 1000):
            product = self.times(direction) * mask
            self.problem.work_done.products += 1
            curvature = float(direction @ product)
            if not curvature > 1e-14 * size:  # no more curvature to be had
                return (x if count > 1 else direction)[chosen]
            length = size / curvature
            x += length * direction
            residual -= length * product
            gain += length * size
            if count * length * size < self.accuracy * gain:  # Nash's rule, on the model's value
                break
            improved = self.preconditioner.solve(residual, mask)
            size, previous = float(residual @ improved), size
            direction = improved + size / previous * direction
        return x[chosen]
