"""The Hessian as a matrix: when to form it, how to form it, and how to solve with it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from numeric.codegen.runtime.gram import add_grams
from numeric.solvers.problem import Array, Problem

Solver = Callable[[Array], Array]

LARGEST_MATRIX = 2500  # past this many unknowns the Hessian is never formed
_MANY_PRODUCTS = 300
_EPS = np.finfo(float).eps


def forms_matrix(problem: Problem) -> bool:
    """Whether the Hessian is better formed as a matrix than applied by products.

    The matrix and its factors must cost no more than the products that they save. A penalty tends
    to keep those few, so they are tried first, until they have proved many, wherever the matrix
    is dear: on sparse data, and on dense data with few rows for each unknown.
    """
    size, is_penalised = problem.size, problem.l1 or problem.l2
    is_easy = is_penalised and problem.work_done.products < _MANY_PRODUCTS
    if size > LARGEST_MATRIX:
        return False
    if not problem.is_sparse:
        rows_per_unknown = 50 if problem.classes else 2
        is_easy = is_easy and (problem.classes or problem.l1)
        return not (is_easy and size > max(100, problem.n / rows_per_unknown))
    entries = problem.X.nnz
    if is_easy and entries < 0.25 * problem.n * problem.d:
        return not problem.l1 and size**3 < 20 * entries
    return size**3 < 1e9 + 2e4 * entries


def gains_by_float32(problem: Problem) -> bool:
    """Whether the products in a Gram matrix take far longer than converting their factors."""
    return problem.d > 128 and problem.width == 1 and not problem.is_sparse


def gram(problem: Problem, h: Array, is_rough: bool = False) -> Array:
    """A.T @ diag(h) @ A, where A is X with a column of ones for the intercept.

    A rough one may be multiplied out in float32, which takes half as long but may overflow.
    """
    result = np.zeros((1, problem.d + 1, problem.d + 1))
    for rows, block in problem.blocks(2048):
        if is_rough and gains_by_float32(problem):
            add_grams(block.astype(np.float32), h[None, rows].astype(np.float32), result)
        else:
            problem.code.add_grams(block, h[None, rows], result)
    return result[0, : problem.size, : problem.size]


def score_grams(problem: Problem, matrices: Array) -> Array:
    """The sum over samples of the Kronecker product of a a^T with a K by K matrix of each."""
    d, K = problem.d, problem.width
    rows, columns = np.tril_indices(K)
    weights, grams = matrices[:, rows, columns].T, np.zeros((len(rows), d + 1, d + 1))
    for some, block in problem.blocks(2048):
        problem.code.add_grams(block, weights[:, some], grams)
    result = np.empty((d + 1, K, d + 1, K))
    result[:, rows, :, columns] = result[:, columns, :, rows] = grams
    return result


@dataclass(eq=False)
class DenseHessian:
    """A Hessian held as a matrix.

    It is scaled to a unit diagonal before it is factorised, so units do not matter.
    """

    problem: Problem
    matrix: Array
    rows: Array | None = None  # the h that it is the Gram matrix of
    is_rough: bool = False  # whether it has only float32's digits

    @cached_property
    def scales(self) -> Array:
        roots = np.sqrt(np.abs(self.matrix.diagonal()))
        return np.where(roots > 0, roots, 1.0)

    @cached_property
    def _scaled(self) -> Array:
        scaled = self.matrix / self.scales
        scaled /= self.scales[:, None]
        return scaled

    def times(self, v: Array) -> Array:
        return self.matrix.dot(v)

    def solve(self, v: Array, free: Array | None = None) -> Array:
        """The inverse matrix times v. With `free`, only those rows and columns count."""
        if free is None:
            return (self.cholesky or self._singular)(v)
        scales = self.scales[free]
        inner = self._scaled.take(free, axis=0).take(free, axis=1)
        for damping in (1e-13, 1e-10, 1e-7, 1e-4, 0.1, 100):
            inner.ravel()[:: len(free) + 1] += damping
            factor, failed = lapack.dpotrf(inner.T, clean=False)
            if not failed:
                break
        return lapack.dpotrs(factor, v / scales)[0] / scales

    @cached_property
    def cholesky(self) -> Solver | None:
        """A solver by Cholesky factors, if the matrix is positive definite with digits to spare."""
        factor, failed = lapack.dpotrf(self._scaled.T, clean=False)
        if failed or not lapack.dpocon(factor, 1.0)[0] > (1e-5 if self.is_rough else 1e-12):
            return None
        scales = self.scales
        return lambda v: lapack.dpotrs(factor, v / scales)[0] / scales

    def spectrum(self) -> tuple[Array, Array]:
        """The sizes of the scaled matrix's eigenvalues, with 0 for those lost in rounding."""
        values, vectors = linalg.eigh(self._scaled, check_finite=False)
        values = np.abs(values)
        return np.where(values > 16 * _EPS * values.max(), values, 0), vectors

    def _spectrum_of_rows(self, h: Array) -> tuple[Array, Array]:
        """The spectrum, found through QR, which does not square the condition number."""
        problem = self.problem
        triangle = np.sqrt(problem.l2) * np.eye(problem.penalised * bool(problem.l2), problem.size)
        step = max(4 * problem.size, 2048)
        for start in range(0, problem.n, step):
            block, roots = problem.X[start : start + step], np.sqrt(h[start : start + step, None])
            block = block.toarray() if problem.is_sparse else block
            scaled = np.hstack([block * roots, roots])[:, : problem.size]
            triangle = np.linalg.qr(np.vstack([triangle, scaled]), mode="r")
        _, found, vectors = linalg.svd(triangle / self.scales, check_finite=False)
        found[found < 8 * _EPS * np.sqrt(problem.n + problem.size) * found[0]] = 0
        return np.pad(found**2, (0, problem.size - len(found))), vectors.T

    @cached_property
    def _singular(self) -> Solver:
        """A solver that gives, of the steps that change the scores alike, the smallest in w."""
        values, vectors = (
            self.spectrum() if self.rows is None else self._spectrum_of_rows(self.rows)
        )
        null = vectors[:, values == 0]
        # Rounding in a null vector would be magnified by a column with small units.
        null = np.where(np.abs(null) > 1e-12, null, 0) / self.scales[:, None]
        kept, values = vectors[:, values > 0] / self.scales[:, None], values[values > 0]
        weights = slice(self.problem.penalised)
        if null[weights].size and len(values):
            null /= np.linalg.norm(null, axis=0)
            kept = kept - null @ linalg.lstsq(null[weights], kept[weights])[0]
        return lambda v: kept @ (v @ kept / values)
