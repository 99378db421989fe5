"""Runtime file: a loss on given rows, as a function of their scores, and its best constants."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from numeric.codegen.runtime import Array

_POWERS_OF_4 = 4.0 ** np.arange(-3, 4)
_TRIAL_SCORES = np.concatenate([-_POWERS_OF_4, [0], _POWERS_OF_4])


class RowLosses:
    """A module's pointwise functions, with each row's label, data and offset filled in.

    With `column`, it is a function of that one score, and `offset` holds the others.
    """

    def __init__(
        self,
        function: Callable[[str], Callable[..., Any]],
        y: Array,
        data: dict[str, Array] | None = None,
        offset: Array | None = None,
        column: int | None = None,
    ) -> None:
        self.function, self.y, self.data = function, y, data or {}
        self.offset, self.column = offset, column

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> RowLosses:
        data = {name: values[rows] for name, values in self.data.items()}
        offset = None if self.offset is None else self.offset[rows]
        return RowLosses(self.function, self.y[rows], data, offset, self.column)

    def __call__(self, name: str, z: Array) -> Any:
        """What the module's `pointwise_NAME` gives at these scores."""
        if self.column is not None and self.offset is not None:
            z = np.where(np.arange(self.offset.shape[1]) == self.column, z[:, None], 0)
        z = z if self.offset is None else z + self.offset
        found = self.function(f"pointwise_{name}")(z, self.y, **self.data)
        if self.column is None or name == "loss":
            return found
        return np.asarray(found)[..., self.column]

    def at_each(self, name: str, scores: Array) -> Array:
        """The results at each row of `scores`, which has one score, or one for each sample."""
        count, n = len(scores), len(self)
        z = np.full((count, n), scores).ravel()
        return self[np.arange(count * n) % n](name, z).reshape(count, n)

    def along(self, column: int, z: Array) -> RowLosses:
        """The loss as a function of one score, with the others held at z."""
        others = np.where(np.arange(z.shape[-1]) == column, np.zeros((len(self), 1)), z)
        offset = others if self.offset is None else others + self.offset
        return RowLosses(self.function, self.y, self.data, offset, column)

    @property
    def depends_on_label_alone(self) -> bool:
        return not self.data and self.offset is None

    @property
    def targets(self) -> Array:
        """The scores that, with the offset, equal the labels."""
        if self.offset is None:
            return self.y
        if self.column is None:
            return self.y - self.offset
        return (self.y.T - self.offset.T)[self.column]

    def aims_at_labels(self) -> bool:
        """Whether the loss is one of the residual: it pulls the score towards the label."""
        few = self[:: len(self) // 16 + 1]
        steps = np.outer([-1, -1e-3, 1e-3, 1], np.abs(few.y) + 0.1)
        return not (few.at_each("gradient", few.targets + steps) * steps < 0).any()


def _merged(losses: RowLosses, shares: Array) -> tuple[RowLosses, Array]:
    """The same mean loss at a constant score, with one row for each distinct label."""
    if not losses.depends_on_label_alone or losses.y.ndim > 1:
        return losses, shares
    y, groups = np.unique(losses.y, return_inverse=True)
    return RowLosses(losses.function, y), np.bincount(groups, shares)


def best_constant(
    losses: RowLosses, shares: Array, precision: float = 1e-15, is_convex: bool = False
) -> float:
    """The one score that minimises the mean loss, or NaN if none makes it finite."""
    losses, shares = _merged(losses, shares)
    y = np.sort(losses.targets).astype(float)
    mean = losses.targets @ shares
    marks = [mean, np.log(mean) if mean > 0 else 0]
    if y[0] < mean < y[-1]:  # the log-odds, if there are two labels
        marks.append(np.log(mean - y[0]) - np.log(y[-1] - mean))
    if is_convex:  # in most generalised linear models, one of these is the answer
        gradients = losses.at_each("gradient", np.array(marks)[:, None])
        is_level = np.abs(gradients @ shares) < 1e-14 * (np.abs(gradients) @ shares)
        if is_level.any():
            return float(marks[is_level.argmax()])
    scores = np.unique(np.concatenate([_TRIAL_SCORES, marks, y[[0, len(y) // 2, -1]]]))
    size = max(40_000 // len(y), 1)
    batches = (scores[start : start + size, None] for start in range(0, len(scores), size))
    values = np.fmin(np.concatenate([losses.at_each("loss", b) @ shares for b in batches]), np.inf)
    if values.min() == np.inf:
        return np.nan
    best = min(np.flatnonzero(values == values.min()), key=lambda k: abs(scores[k]))
    near = float(scores[best])
    found = _downhill(losses, shares, near, scores, precision)
    is_better = found != near and losses("loss", np.full(len(y), found)) @ shares < values[best]
    return found if is_better else near


def _downhill(
    losses: RowLosses, shares: Array, near: float, marks: Array, precision: float
) -> float:
    """The nearest score downhill at which the mean loss's derivative changes sign."""

    def derivative(score: float) -> float:
        return float(losses("gradient", np.full(len(losses), score)) @ shares)

    gradients = losses("gradient", np.full(len(losses), near))
    start, below, side = near, -abs(gradients @ shares), -np.sign(gradients @ shares)
    if not -below > (negligible := max(precision / 100, 1e-14) * (np.abs(gradients) @ shares)):
        return near
    ahead = (marks - near) * side
    far = near + side * (ahead[ahead > 0].min() if (ahead > 0).any() else abs(near))
    for _ in range(40):  # the next mark may be short of the minimum, or outside the domain
        if 0 <= (above := side * derivative(far)) < np.inf:
            break
        near, below, far = (
            (far, above, far + 3 * (far - near)) if above < 0 else (near, below, (near + far) / 2)
        )
    else:
        return start
    for attempt in range(150):  # secants are fast where it is smooth, and halves are sure
        if above == 0 or abs(far - near) <= precision * max(abs(near), abs(far)):
            break
        middle = near + (far - near) * (below / (below - above) if attempt % 2 else 0.5)
        found = side * derivative(middle)
        if abs(found) <= negligible:
            return float(middle)
        near, below, far, above = (
            (middle, found, far, above) if found < 0 else (near, below, middle, found)
        )
    return float(far)


def best_constants(
    losses: RowLosses, shares: Array, count: int, precision: float = 1e-15, sweeps: int = 100
) -> Array:
    """The constant scores that minimise the mean loss, found one at a time, or else NaNs."""
    losses, shares = _merged(losses, shares)

    def mean_loss(z: Array) -> float:
        return np.fmin(losses("loss", np.tile(z, (len(losses), 1))) @ shares, np.inf)

    z = min((np.full(count, float(score)) for score in (0, 1, -1, 0.5)), key=mean_loss)
    value = mean_loss(z)
    for _ in range(sweeps):
        for k in range(count):
            z[k] = np.nan_to_num(best_constant(losses.along(k, z), shares, precision), nan=z[k])
        previous, value = value, mean_loss(z)
        if not value < previous - max(precision**2, 1e-11) * abs(value):
            break
    return z if value < np.inf else z * np.nan
