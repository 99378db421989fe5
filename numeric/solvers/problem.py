"""A generated module and a data set, as a function of one flat vector.

The vector `theta` holds the weights, row by row, and then the intercepts if there are any.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from numeric.codegen.runtime import gram
from numeric.codegen.runtime.row_losses import RowLosses

Array = NDArray[Any]

_SMALL = 400_000  # entries of X, with 8 more for each row: too few for threads or for Numba


@dataclass(frozen=True)
class Code:
    """A generated module with its parameters filled in."""

    module: ModuleType
    keywords: Mapping[str, float] = field(default_factory=dict)
    traits: Collection[str] = ()  # as in VerifiedModule
    compiled: Mapping[str, Callable[..., Any]] = field(default_factory=dict)  # faster stand-ins
    add_grams: Callable[[Any, Array, Array], None] = gram.add_grams  # or a compiled one

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        function = self.compiled.get(name) or getattr(self.module, name)
        return vars(self).setdefault(name, partial(function, **self.keywords))


class Point(NamedTuple):
    theta: Array
    value: float  # of the whole objective
    gradient: Array  # of all but the L1 penalty


def least_subgradient(theta: Array, gradient: Array, thresholds: Array) -> Array:
    """Of the subgradients of a smooth function plus an L1 penalty, the nearest to 0."""
    at_zero = np.minimum(np.maximum(-gradient, -thresholds), thresholds)
    return gradient + np.where(theta, np.copysign(thresholds, theta), at_zero)


@dataclass
class WorkDone:
    """What a fit has spent so far, on a problem and on those made from it."""

    products: int = 0  # with the Hessian, by conjugate gradients


@dataclass(frozen=True, eq=False)
class Problem:
    code: Code
    X: Any  # an array, or a sparse matrix in rows or in columns
    y: Array
    weights: Array | None = None
    l2: float = 0.0
    l1: float = 0.0
    intercept: bool = True
    classes: int = 0  # the number of scores of a multi-class loss
    named_scores: int = 0  # the number of scores of any other loss that has several
    constant: tuple[int, ...] = ()  # those of them that have no weights, but only an intercept
    data: dict[str, Array] = field(default_factory=dict)  # the loss's further inputs
    offset: Array | None = None  # added to the scores
    column: int | None = None  # the one score to fit, while the offset holds the others
    work_done: WorkDone = field(default_factory=WorkDone)

    @cached_property
    def n(self) -> int:
        return self.X.shape[0]

    @cached_property
    def d(self) -> int:
        return self.X.shape[1]

    @cached_property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.X)

    @cached_property
    def width(self) -> int:
        """How many scores a sample has."""
        return self.classes or self.named_scores or 1

    @cached_property
    def per_score(self) -> tuple[int, ...]:
        return (self.width,) if self.width > 1 else ()

    @cached_property
    def losses(self) -> RowLosses:
        """The samples' losses, as a function of `scores`."""
        return RowLosses(partial(getattr, self.code), self.y, self.data, self.offset, self.column)

    @property
    def is_plain(self) -> bool:
        """Whether the module's own objective is this one."""
        return self.losses.depends_on_label_alone and not self.named_scores

    @cached_property
    def is_residual(self) -> bool:
        """Whether the loss pulls the score towards the label."""
        is_possible = self.width == 1 and "two labels" not in self.code.traits
        return is_possible and self.losses.aims_at_labels()

    @cached_property
    def held(self) -> Array:
        """The entries of theta that stay at 0."""
        return np.add.outer(np.arange(self.d) * self.width, np.array(self.constant, int)).ravel()

    @cached_property
    def penalised(self) -> int:
        """How many entries of theta are weights."""
        return self.d * self.width

    @cached_property
    def size(self) -> int:
        return (self.d + self.intercept) * self.width

    @cached_property
    def shares(self) -> Array:
        """Each sample's part in a mean."""
        if self.weights is None:
            return np.full(self.n, 1 / self.n)
        return self.weights / self.weights.sum()

    @cached_property
    def label_size(self) -> float:
        return float(np.abs(self.y).sum()) / self.y.size

    @property
    def class_shares(self) -> Array:
        if self.y.ndim == 2:  # rows of probabilities
            return self.shares @ self.y
        return np.bincount(self.y.astype(int), self.shares, self.classes)

    def unpack(self, theta: Array) -> tuple[Array, Array]:
        rows = theta if self.width == 1 else theta.reshape(-1, self.width)
        return rows[: self.d], rows[-1] if self.intercept else np.zeros(self.per_score)

    def pack(self, w: Array, b: Any) -> Array:
        theta = np.empty((self.d + 1, *w.shape[1:]))
        theta[:-1], theta[-1] = w, b
        return (theta if self.intercept else theta[:-1]).ravel()

    def at(self, theta: Array) -> Point:
        if self._goes_by_scores:
            return self.point(theta, *self._losses_and_gradients(self.scores(theta)))
        w, b = self.unpack(theta)
        value, gradient = self.code.loss_and_gradient(
            w, b, self.X, self.y, self.l2, 0.0, self.weights
        )
        return Point(theta, float(value) + self.l1_penalty(theta), self.pack(*gradient))

    @cached_property
    def _has_pair(self) -> bool:
        """Whether one call gives each sample's loss and its derivative."""
        return "pointwise_loss_and_gradient" in self.code.compiled

    @cached_property
    def _goes_by_scores(self) -> bool:
        """Whether to pass over the module's own objective, whose set-up is dear on small data."""
        is_small = self.X.size + 8 * self.n < _SMALL and self._multiplies_whole
        return not self.is_plain or (is_small and self._has_pair)

    def _losses_and_gradients(self, z: Array) -> tuple[Array, Array]:
        if self._has_pair:
            return self.losses("loss_and_gradient", z)
        return self.losses("loss", z), self.losses("gradient", z)

    def point(self, theta: Array, losses: Array, gradients: Array) -> Point:
        """The objective and its gradient, from those of the samples."""
        ridge = self.ridge_times(theta)
        value = losses.dot(self.shares) + ridge.dot(theta) / 2 + self.l1_penalty(theta)
        gradient = self.vjp((gradients.T * self.shares).T) + ridge
        if self.constant:
            gradient[self.held] = 0
        return Point(theta, float(value), gradient)

    @cached_property
    def thresholds(self) -> Array:
        """The L1 penalty on each entry of theta."""
        return self.l1 * (np.arange(self.size) < self.penalised)

    def l1_penalty(self, theta: Array) -> float:
        return float(self.thresholds.dot(np.abs(theta))) if self.l1 else 0.0

    def residuals(self, point: Point) -> Array:
        """The subgradient nearest to 0. At an optimum it is 0."""
        if not self.l1:
            return point.gradient
        return least_subgradient(point.theta, point.gradient, self.thresholds)

    def optimality(self, point: Point) -> float:
        return float(np.abs(self.residuals(point)).max(initial=0))

    def blocks(self, least: int = 256) -> Iterator[tuple[slice, Any]]:
        """Rows of X, a few at a time, so that nothing of its size is ever made."""
        if self.is_sparse:
            yield slice(None), self.X.tocsr()
            return
        size = max(2**16 // (self.d + 1), least)
        for start in range(0, self.n, size):
            yield slice(start, start + size), self.X[start : start + size]

    def scores(self, theta: Array) -> Array:
        """X @ w + b, without the offset."""
        w, b = self.unpack(theta)
        if not np.count_nonzero(w):  # as at the start
            return np.full((self.n, *self.per_score), b, float)
        if self._multiplies_whole:
            return self.X @ w + b
        return np.concatenate([block @ w for _, block in self.blocks()]) + b

    def vjp(self, values: Array) -> Array:
        """A.T @ values, where A is X with a column of ones for the intercept."""
        db = values.sum() if values.ndim == 1 else np.einsum("ik->k", values)
        if self._multiplies_whole:
            return self.pack(self.transposed @ values, db)
        dw: Any = sum(block.T @ values[rows] for rows, block in self.blocks())
        return self.pack(dw, db)

    @cached_property
    def _multiplies_whole(self) -> bool:
        """Whether a product with X copies nothing of it."""
        return self.is_sparse or (self.X.dtype == float and self.X.flags.forc)

    @cached_property
    def transposed(self) -> Any:
        return self.X.T  # SciPy takes longer over this than over a small product

    def ridge_times(self, theta: Array) -> Array:
        result = self.l2 * theta
        result[self.penalised :] = 0
        return result

    def rows(self, chosen: Array) -> Problem:
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        # `take` is several times faster than an index, but would first copy all of a strided X.
        is_plain = not self.is_sparse and self.X.flags.c_contiguous
        X = self.X.take(chosen, axis=0) if is_plain else self.X[chosen]
        weights = None if self.weights is None else self.weights[chosen]
        part = self.losses[chosen]
        return replace(self, X=X, y=part.y, weights=weights, data=part.data, offset=part.offset)

    def along(self, column: int, theta: Array) -> tuple[Problem, Array]:
        """The problem of one score with the others held, and which entries of theta are its own."""
        offset = self.losses.along(column, self.scores(theta)).offset
        part = replace(self, named_scores=0, constant=(), offset=offset, column=column)
        if column in self.constant:
            part = part.columns(np.arange(0))
        return part, np.setdiff1d(np.arange(column, self.size, self.width), self.held)

    def sample(self, count: int) -> Problem:
        """About so many rows, spread evenly, but not in step with any period in the data."""
        if 1.5 * count > self.n:
            return self
        jitter = np.random.default_rng(0).random(count)
        return self.rows(((np.arange(count) + jitter) * (self.n / count)).astype(np.intp))

    def emphasised(self, count: int, emphasis: Array) -> Problem:
        """A sample that favours rows by their emphasis, with weights that make up for that."""
        chances = emphasis * self.shares
        chances = np.minimum(count * (0.8 * chances / chances.sum() + 0.2 * self.shares), 1)
        chosen = np.flatnonzero(np.random.default_rng(0).random(self.n) < chances)
        return replace(self.rows(chosen), weights=self.shares[chosen] / chances[chosen])

    def columns(self, chosen: Array) -> Problem:
        if len(chosen) == self.d:
            return self
        if not self.is_sparse:
            return replace(self, X=self.X.take(chosen, axis=1))
        if self.width > 1:  # the module's own functions work on rows
            return replace(self, X=self.X[:, chosen])
        return replace(self, X=self._in_columns[:, chosen])

    @cached_property
    def _in_columns(self) -> Any:
        return self.X.tocsc().astype(float, copy=False)
