"""Runtime file: a loss as an objective and a metric for XGBoost, LightGBM and CatBoost."""

from __future__ import annotations

import copy
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from numeric.codegen.runtime import Array
from numeric.codegen.runtime.booster_curvature import (
    Sizes,
    assumed_sizes,
    measured_sizes,
    safe_derivatives,
)
from numeric.codegen.runtime.row_losses import RowLosses, best_constant, best_constants


class Objective:
    """A loss in the forms that XGBoost, LightGBM and CatBoost call.

    Scores are a booster's raw outputs: XGBoost's margins, or the others' raw scores.
    """

    _bad_input: type[ValueError] = ValueError
    # A pickle that is older than one of these gets its default.
    _sizes: Sizes | None = None  # of the labels that `starting_score` was last given
    _data: dict[str, Array] | None = None
    _constant: tuple[int, ...] = ()  # the scores that stay at their start

    def __init__(self, stored: Any, curvature: str, constant: Any = (), sizes: Any = None) -> None:
        self._stored, self.curvature = stored, curvature
        self._constant, self._sizes = tuple(constant), sizes

    def _function(self, name: str, scores: int = 0) -> Callable[..., Any]:
        """The module's function of that name, with its parameters, for use on so many scores."""
        raise NotImplementedError

    @property
    def params(self) -> dict[str, float]:
        return dict(self._stored["keywords"])

    def __repr__(self) -> str:
        parameters = "".join(f", {k}={v:g}" for k, v in self.params.items())
        return f"<boosting objective: {self._stored['name']}{parameters}>"

    def with_data(self, **data: ArrayLike) -> Objective:
        """A copy that holds the loss's further inputs for one set of rows, in their order."""
        other = copy.copy(self)
        other._data = {name: np.asarray(values, float) for name, values in data.items()}
        return other

    def starting_score(self, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Any:
        """The best constant score, or one for each of several. No booster finds it by itself.

        The objective also keeps the scale of these labels, and sizes its steps by it.
        """
        y = np.asarray(y)
        weights = np.ones(y.shape[:1]) if sample_weight is None else np.asarray(sample_weight)
        if weights.shape != y.shape[:1] or not (0 < weights.sum() < np.inf and weights.min() >= 0):
            raise self._bad_input(
                "give each label a weight that is finite and 0 or more, and not all 0"
            )
        return self._start(self._rows(y, weights > 0), weights[weights > 0])

    @np.errstate(all="ignore")
    def _start(self, losses: RowLosses, weights: Array, classes: int = 0) -> Any:
        y, shares, count = losses.y, weights / weights.sum(), len(self._stored.get("scores", ()))
        if self._stored["labels"] and np.ptp(y) == 0:
            raise self._bad_input("there is only one class, so there is no best starting score")
        start: Any
        if self._stored["is_multiclass"]:
            start = self._class_scores(losses, shares, classes)
        else:
            start = (
                best_constants(losses, shares, count) if count else best_constant(losses, shares)
            )
        if np.isnan(start).any():
            size = np.abs(y).max()
            raise self._bad_input(
                "found no score at which the loss of every sample is finite"
                + f"; labels as large as {size:.0e} overflow it, so rescale them" * int(size > 1e30)
            )
        z = np.broadcast_to(start, (len(y), *np.shape(start)))
        self._sizes = measured_sizes(self._stored, losses, shares, z)
        self._sizes["start"] = np.asarray(start).tolist()
        self._sizes["magnification"] = _magnification(
            losses, np.asarray(start), self._sizes["unit"]
        )
        return start

    def _class_scores(self, losses: RowLosses, shares: Array, count: int) -> Array:
        """If the count of classes is known, some of them may have no rows."""
        if losses.y.ndim == 2:  # rows of probabilities
            totals = shares @ losses.y
        else:
            seen = np.unique(losses.y)
            if not count and (len(seen) < 2 or not np.array_equal(seen, np.arange(len(seen)))):
                raise self._bad_input("number two or more classes from 0 up, each with some weight")
            totals = np.bincount(losses.y.astype(int), shares, count)
            if losses.depends_on_label_alone:
                losses, shares = RowLosses(losses.function, seen), totals[seen.astype(int)]
        z = np.log(np.maximum(totals, 1e-12))  # which is already best for the cross-entropy
        if np.abs(shares @ losses("gradient", np.tile(z, (len(losses), 1)))).max() > 1e-10:
            z = best_constants(losses, shares, len(z))
        return z - z.mean()

    # XGBoost finds the weights' argument by its name, and LightGBM by counting three.
    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> tuple[Array, Array]:
        """Each sample's weighted gradient and Hessian, from (scores, data set) or (y, scores)."""
        z, y, weights = self._arguments(first, second, sample_weight)
        # A row with no weight is no row, whatever its label.
        kept = slice(None) if weights is None or weights.all() else weights != 0
        gradients, hessians = np.zeros((2, *z.shape), z.dtype if z.dtype.kind == "f" else float)
        if len(z[kept]):
            g, h = self._derivatives(self._rows(y, kept, z.size), z[kept].astype(float))
            if weights is not None:
                g, h = (g.T * weights[kept]).T, (h.T * weights[kept]).T
            self._warn_of_a_missing_start(z[kept], g, h)
            gradients[kept], hessians[kept] = g, h
        return gradients, hessians

    def _derivatives(self, losses: RowLosses, z: Array) -> tuple[Array, Array]:
        if self.curvature == "exact":
            g, h = losses("gradient_and_hessian", z)
        else:
            with np.errstate(all="ignore"):
                sizes = self._sizes or assumed_sizes(self._stored, self._function)
                g, h = safe_derivatives(self._stored, losses, z, sizes)
            if sizes["unit"] is None and np.ptp(h) > 1e-9 * h.max():
                warnings.warn(
                    "this loss sizes its steps by the scale of the labels, which it has not been "
                    "shown: call starting_score(y) on this objective before training",
                    stacklevel=3,
                )
        if not np.isfinite(g).all():
            raise self._bad_input(
                f"the loss has no finite gradient at the score {z[~np.isfinite(g)].flat[0]:g}; "
                "start from starting_score(y), or lower the learning rate"
            )
        if self._constant:
            g[:, self._constant] = 0
        return g, h

    def _warn_of_a_missing_start(self, z: Array, g: Array, h: Array) -> None:
        """Warns if the scores are a booster's own first ones, 0 or 0.5, and those are not right."""
        if z.flat[0] not in (0, 0.5) or np.ptp(z):
            return
        if self._sizes:
            gaps = np.abs(np.subtract(self._sizes["start"], z.flat[0] * (z.ndim == 1)))
            is_wrong = (gaps > 0.01 * np.asarray(self._sizes["unit"])).any()
        else:
            is_wrong = (np.abs(g.sum(axis=0)) > 0.01 * np.abs(g).sum(axis=0)).any()
        if is_wrong:
            warnings.warn(
                f"the booster starts every score at {abs(z.flat[0]):g}, which is not the best "
                "constant. Give it starting_score(y), as XGBoost's base_score or base_margin, "
                "LightGBM's init_score or CatBoost's baseline, or use BoostedClassifier or "
                "BoostedRegressor",
                stacklevel=3,
            )

    def metric(self, first: Any, second: Any, sample_weight: Any = None) -> float:
        """The weighted mean loss. In XGBoost's scikit-learn API, pass this as `eval_metric`."""
        z, y, weights = self._arguments(first, second, sample_weight)
        is_rounded = _caller("xgboost") is not None
        return self._mean_loss(z, y, weights) * (self._magnified(z, y) if is_rounded else 1)

    def xgboost_metric(self, scores: Array, data: Any) -> tuple[str, float]:
        """The `custom_metric` of `xgboost.train`. Its name says if a tiny loss is magnified."""
        z, y, weights = self._arguments(scores, data, None)
        name, factor = f"{self._stored['name']}_loss".replace("-", "_"), self._magnified(z, y)
        suffix = f"_times_1e{np.log10(factor):.0f}" * (factor > 1)
        return name + suffix, self._mean_loss(z, y, weights) * factor

    def lightgbm_metric(
        self, first: Any, second: Any, sample_weight: Any = None
    ) -> tuple[str, float, bool]:
        """The `feval` of `lightgbm.train`, or the `eval_metric` of its scikit-learn API."""
        z, y, weights = self._arguments(first, second, sample_weight)
        data = (
            second if hasattr(second, "reference") else (_caller("lightgbm") or {}).get("dataset")
        )
        z = z + self._missing_start(data)
        return f"{self._stored['name']}_loss", self._mean_loss(z, y, weights), False

    def _missing_start(self, data: Any) -> Any:
        """The training set's `init_score`, if LightGBM left it out of a validation set's scores."""
        training = getattr(data, "reference", None)
        if training is None or data.get_init_score() is not None:
            return 0
        if (start := training.get_init_score()) is None:
            return 0
        if np.ptp(start := np.asarray(start), axis=0).any():
            raise self._bad_input(
                "the training rows have different init_scores, so the validation set needs its own"
            )
        return start[0]

    def _mean_loss(self, z: Array, y: Array, weights: Any) -> float:
        kept = slice(None) if weights is None else weights != 0
        losses = self._rows(y, kept)("loss", z[kept].astype(float))
        return float(np.average(losses, weights=None if weights is None else weights[kept]))

    def _magnified(self, z: Array, y: Array) -> float:
        """What to multiply the loss by, since XGBoost rounds a metric to six decimals."""
        if self._sizes:
            return self._sizes["magnification"]
        if z.ndim == 1 and assumed_sizes(self._stored, self._function)["aims"]:
            return _magnification(self._rows(y), np.mean(y), np.std(y))
        return 1.0

    def calc_ders_range(self, scores: Array, y: Array, weights: Any) -> list[list[float]]:
        """CatBoost's protocol for one score: each sample's two derivatives, negated."""
        self._refuse_data_in_pieces()
        return np.negative(self(y, scores, weights)).T.tolist()

    def calc_ders_multi(self, scores: Array, y: Any, weight: float) -> tuple[Any, Any]:
        """CatBoost's protocol for several scores: one sample's gradient and Hessian, negated."""
        self._refuse_data_in_pieces()
        g, h = self(np.ravel(y)[:1], np.array([scores]), [weight])
        return (-g[0]).tolist(), np.diag(-h[0]).tolist()

    def _refuse_data_in_pieces(self) -> None:
        if self._data:
            raise self._bad_input(
                "CatBoost does not say which rows it asks about, so a loss with data needs "
                "BoostedRegressor or BoostedClassifier"
            )

    # These three make the objective its own `eval_metric` for CatBoost.
    def evaluate(self, scores: Any, y: Array, weights: Any) -> tuple[float, float]:
        y = np.atleast_2d(y)[0]
        total = len(y) if weights is None else float(np.sum(weights))
        return self.metric(y, np.transpose(scores), weights) * total, total

    def get_final_error(self, error: float, weight: float) -> float:
        return error / weight

    def is_max_optimal(self) -> bool:
        return False

    def predict(self, scores: ArrayLike) -> Array:
        """Raw scores through the loss's link: probabilities for logistic, means for Poisson."""
        z = np.asarray(scores)
        per_score = z.shape[-1:] if self._has_several_scores else ()
        identity = np.eye(*per_score or (1,), dtype=z.dtype).reshape(-1, *per_score)
        rows = z.reshape(-1, len(identity))
        return self._function("predict")(identity, np.zeros(per_score), rows).reshape(z.shape)

    @property
    def _has_several_scores(self) -> bool:
        return bool(self._stored["is_multiclass"] or self._stored.get("scores"))

    def _arguments(self, first: Any, second: Any, weights: Any) -> tuple[Array, Array, Any]:
        """The scores, labels and weights, from any library's arguments."""
        if hasattr(second, "get_label"):
            first, second, weights = second.get_label(), first, second.get_weight()
        z, y, names = np.asarray(second), np.asarray(first), self._stored.get("scores")
        if z.ndim == 2 and z.shape[1] == 1:
            z = z[:, 0]
        if self._stored.get("is_distribution") and y.size == z.size:
            y = y.reshape(z.shape)  # XGBoost flattens them
        if names and z.shape[1:] != (len(names),):
            raise self._bad_input(f"this loss has the scores {names}: set num_class={len(names)}")
        if self._stored["is_multiclass"] and z.ndim == 1:
            raise self._bad_input(
                "a multi-class loss needs a score for each class: set num_class, "
                "or use the logistic loss for two classes"
            )
        if not self._has_several_scores and z.ndim != 1:
            raise self._bad_input(
                "this loss takes one score for each sample; for classes, use softmax"
            )
        # XGBoost gives an empty array for no weights, and LightGBM gives None.
        return z, y, None if weights is None or not len(weights) else np.asarray(weights)

    def _rows(self, y: Array, kept: Any = slice(None), scores: int = 0) -> RowLosses:
        """The loss on some of these rows, with the labels as it takes them."""
        is_row = bool(self._stored.get("is_distribution"))
        if y.ndim != 1 + is_row or not len(y) or y.dtype.kind not in "biuf":
            each = "a row of probabilities" if is_row else "one"
            raise self._bad_input(f"the labels must be numbers, {each} for each sample")
        data, names = self._data or {}, self._stored.get("data", [])
        if sorted(data) != sorted(names) or any(v.shape != y.shape for v in data.values()):
            raise self._bad_input(
                f"this loss has the data {names}: give with_data each by name, with an entry for "
                f"each of these {len(y)} rows"
            )
        losses = RowLosses(partial(self._function, scores=scores), y.astype(float), data)[kept]
        # The boosters' classifiers always number two classes 0 and 1.
        if self._stored["labels"] == [-1, 1] and np.isin(losses.y, (0, 1)).all():
            losses.y = 2 * losses.y - 1
        return losses


def _caller(library: str) -> dict[str, Any] | None:
    """The local variables of the metric's caller, if that is in this library.

    The boosters' scikit-learn APIs pass bare arrays, and give no other way to know.
    """
    frame = sys._getframe(2)
    is_theirs = frame.f_globals.get("__name__", "").partition(".")[0] == library
    return frame.f_locals if is_theirs else None


@np.errstate(all="ignore")
def _magnification(losses: RowLosses, start: Any, unit: Any) -> float:
    """A power of 1000 by which the loss's changes show well within six decimals."""
    few = losses[:: len(losses) // 4096 + 1]
    gradients = few("gradient", np.full((len(few), *start.shape), start, float))
    change = np.mean(np.abs(gradients) * unit)
    return float(1000 ** np.ceil(-np.log10(change) / 3)) if 0 < change < 0.01 else 1.0
