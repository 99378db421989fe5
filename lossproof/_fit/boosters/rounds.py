"""The state of one boosted fit: its start, its derivatives, and when to stop."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lossproof._fit.estimator_base import Targets
from lossproof.boosting import BoostingObjective
from numeric.codegen.runtime.booster_curvature import measured_sizes
from numeric.codegen.runtime.row_losses import RowLosses, best_constant
from numeric.solvers.problem import Array

_ORDINARY = 1e-2, 1e8  # sizes of a score that every library's float32 and thresholds can take
_FARTHEST = 1e4  # how many sizes from 0 the start may be, for float32 labels to keep the residuals
_WILD_STEP = 100  # a Newton step beyond which a row's own bound is needed


def scores_of(outputs: Array, start: Array, units: Array) -> Array:
    """The scores, from the trees' sums. A score whose unit is 0 has no trees."""
    z = np.tile(start, (len(outputs), 1))
    z[:, units != 0] += outputs.reshape(len(outputs), -1) * units[units != 0]
    return z if len(start) > 1 else z[:, 0]


class Rounds:
    """A library sees only the trees' sums, its "outputs". Labels and offsets stay here.

    After `hand_over`, it sees labels too, and its outputs include a start of its own.
    """

    def __init__(self, training: Targets, validation: Targets | None, patience: int | None) -> None:
        self.training, self.validation, self.patience = training, validation, patience
        self.history: list[float] = []
        self.damping = 1.0
        self.is_handed_over = False
        self.labels: Array = np.zeros(len(training.y))  # what the library is given
        self._objective = BoostingObjective(training.stored, "safe")
        size = len(training.y) * training.width
        self.losses = training.losses(partial(self._objective._function, scores=size))
        self.weights = np.ones(len(training.y)) if training.weights is None else training.weights
        self.start = np.atleast_1d(
            self._objective._start(self.losses, self.weights, training.width)
        )
        self._sizes = self._objective._sizes or {}
        sizes = np.broadcast_to(self._sizes["unit"], training.width)
        self.is_kinked_residual = self._sizes["aims"] and "kinked" in training.stored["traits"]
        # Scores that share CatBoost's trees must count alike in the choice of a split.
        is_kept = (
            (_ORDINARY[0] < sizes) & (sizes < _ORDINARY[1]) & ("scores" not in training.stored)
        )
        self.units = np.where(is_kept, 1, sizes)
        self.units[list(training.constant)] = 0
        self.width = int(np.count_nonzero(self.units))
        self.bounds = self._bounds() if self._sizes["aims"] else (-np.inf, np.inf)

    @np.errstate(all="ignore")
    def _bounds(self) -> tuple[float, float]:
        """The least and the greatest label, on any side where the loss's domain ends.

        A sum of trees can overshoot them, as it may take the squared log error below -1.
        """
        y = self.training.y
        ends, sides = self.losses[[y.argmin(), y.argmax()]], np.array([-1, 1])
        is_outside = np.isnan(ends("loss", ends.targets + sides * 1e3 * (1 + np.abs(y).max())))
        low, high = np.where(is_outside, ends.y, sides * np.inf).tolist()
        return low, high

    def hand_over(self) -> bool:
        """Makes the labels for a library's own objective, unless that would fit them badly."""
        rows, (start,), size = self.training, self.start, self._sizes["unit"]
        if rows.stored["labels"]:
            labels, units, is_suited = 1.0 * (rows.y > 0), self.units, rows.offset is None
        else:
            # A power of 2 changes no digit. Exact leaves bear large labels as they are.
            units = 2 ** np.round(np.log2(np.where(1 < size < 1e30, np.ones(1), self.units)))
            labels = self.losses.targets / units
            is_suited = (
                (self.is_kinked_residual or self.units[0] == 1)  # others have a scale of their own
                and abs(start) < _FARTHEST * size
                and np.abs(labels).max() < np.finfo(np.float32).max / 4
                # From the last label, all rows have one gradient, and no split is ever found.
                and labels.min() < start / units[0] < labels.max()
            )
        if is_suited:
            self.labels, self.units, self.is_handed_over = labels, units, True
        return self.is_handed_over

    @property
    def included_start(self) -> float:
        """How much of a library's outputs is the starting score, which its model must give up."""
        return float(self.start[0] / self.units[0]) if self.is_handed_over else 0.0

    def unbound_rows(self, faint: float) -> bool:
        """Leaves the second derivatives as they are, unless one is faint or its step is wild."""
        g, h = self.losses("gradient_and_hessian", np.full(len(self.weights), self.start[0]))
        if is_tame := bool((h >= np.maximum(np.abs(g) / _WILD_STEP, faint * h.mean())).all()):
            self._sizes["unit"] = np.inf
        return is_tame

    def derivatives(
        self, outputs: Array, rows: Any = None, weights: Any = 1
    ) -> tuple[Array, Array]:
        """The weighted gradients and Hessians in the outputs, of some rows or of all."""
        if rows is None:
            self.adapt(outputs, slice(None), weights := self.weights)
        g, h = self._in_scores(outputs, self.losses if rows is None else self.losses[rows], weights)
        is_free = self.units != 0
        g, h = g[is_free].T / self.units[is_free], h[is_free].T * self.damping
        return g.reshape(outputs.shape), h.reshape(outputs.shape)

    def _in_scores(self, outputs: Array, losses: RowLosses, weights: Any) -> tuple[Array, Array]:
        z = scores_of(outputs, self.start, self.units)
        g, h = self._objective._derivatives(losses, z)
        return (g.T * weights).reshape(-1, len(z)), (h.T * weights).reshape(-1, len(z))

    def adapt(self, outputs: Array, rows: Any, weights: Array) -> None:
        """Updates what depends on all the rows: constant scores, and the sizes of steps."""
        if "scores" in self.training.stored:
            g, h = self._in_scores(outputs, self.losses[rows], weights)
            means = h.sum(axis=1) / weights.sum()
            self._sizes["factor"] = self._sizes["factor"] / np.where(means > 0, means, 1)
            for k in self.training.constant:
                self.start[k] -= g[k].sum() / (h[k].sum() or np.inf)
        if self._sizes["aims"] and self.training.stored["name"] != "squared":
            z = scores_of(outputs, self.start, self.units)
            found = measured_sizes(self.training.stored, self.losses[rows], weights, z, 1)
            self._sizes.update(found if found["aims"] else {})

    def watch(self, outputs: Array) -> float:
        """Notes and returns the mean loss of the validation rows."""
        assert self.validation
        z = scores_of(outputs - self.included_start, self.start, self.units)
        offset = self.validation.offset
        z = np.clip(z if offset is None else z + offset, *self.bounds)
        with np.errstate(all="ignore"):
            loss = replace(self.validation, offset=None).mean_loss(z)
        self.history.append(np.fmin(loss, np.inf))
        return self.history[-1]

    @property
    def best(self) -> int | None:
        """How many rounds to keep, if not all."""
        return int(np.argmin(self.history)) + 1 if self.patience and self.history else None

    @property
    def should_stop(self) -> bool:
        return len(self.history) - (self.best or np.inf) >= (self.patience or 0)

    def settle_constants(self, outputs: Array) -> None:
        """Gives each constant score its best value, beside the trees that were kept."""
        for k in self.training.constant:
            losses = self.losses.along(k, scores_of(outputs, self.start, self.units))
            found = best_constant(losses, self.weights / self.weights.sum())
            self.start[k] = np.nan_to_num(found, nan=self.start[k])


class ExactLeaves:
    """Friedman's method for a loss with a kink at the label, where a Newton step is only a guess.

    Each tree is grown on the gradients alone, and each leaf is then given its best value.
    """

    def __init__(self, rounds: Rounds, learning_rate: float) -> None:
        self.rounds, self.learning_rate = rounds, learning_rate
        self._z = np.full(len(rounds.training.y), rounds.start[0])
        self._held_out = np.zeros(len(rounds.validation.y) if rounds.validation else 0)

    def derivatives(self, outputs: Array) -> tuple[Array, Array]:
        """As in `Rounds`, but without the library's outputs, which are of the leaves as grown."""
        g, weights = self.rounds.losses("gradient", self._z), self.rounds.weights
        return g * weights / (np.average(np.abs(g), weights=weights) or 1), weights

    def refit(self, leaves: Array, validation_leaves: Array | None) -> Array:
        """The values of the latest tree's leaves, by number, given the leaf of each row."""
        leaves = np.ravel(leaves).astype(int)
        steps = self.learning_rate * self._best_steps(leaves)
        self._z += steps[leaves]
        values = steps / self.rounds.units
        if validation_leaves is not None:
            places = np.ravel(validation_leaves).astype(int)
            self._held_out += np.pad(values, (0, places.max() + 1))[places]
            self.rounds.watch(self._held_out)
        return values

    def _best_steps(self, leaves: Array) -> Array:
        """For each leaf, the residual at which its derivative changes sign, by bisection."""
        losses, weights = self.rounds.losses, self.rounds.weights
        residuals, counts = losses.targets - self._z, np.bincount(leaves)
        ordered = residuals[np.lexsort((residuals, leaves))]
        high = np.maximum(np.cumsum(counts) - 1, 0)
        low = np.minimum(high + 1 - counts, high)
        while (low < high).any():
            middle = (low + high) // 2
            steps = (ordered[middle] + ordered[np.minimum(middle + 1, high)]) / 2
            pulls = losses("gradient", self._z + steps[leaves]) * weights
            # Where the loss is flat, the smaller step is taken, whatever the rounding.
            slack = 1e-12 * np.bincount(leaves, np.abs(pulls)) * np.sign(steps)
            is_past = ~(np.bincount(leaves, pulls) + slack < 0) | (low == high)
            low, high = np.where(is_past, low, middle + 1), np.where(is_past, middle, high)
        return ordered[low] * (counts > 0)
