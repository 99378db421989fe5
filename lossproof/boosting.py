"""A verified loss as an objective and a metric for XGBoost and LightGBM."""

from __future__ import annotations

from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from derive.errors import BadInput
from lossproof.compiling import for_boosting
from lossproof.requests import LossOptions, as_request
from lossproof.training import Stored, code_of, stored_loss
from numeric.solvers import Code, Problem, best_constant, solve
from numeric.solvers.problem import Array

# The farthest that a sample's Newton step may move its score, unless its curvature can be trusted.
_LONGEST_STEP = 2.0


def boosting_objective(
    loss: Any = None,
    *,
    curvature: Literal["safe", "exact"] = "safe",
    **options: Unpack[LossOptions],
) -> BoostingObjective:
    """Pass the result as the objective of XGBoost or LightGBM, in either of their APIs.

    A booster divides by the curvature. "safe" replaces it where it is negative, zero or too small
    to divide by, and leaves the logistic and squared losses as they are. "exact" never does.
    """
    if curvature not in ("safe", "exact"):
        raise BadInput(f"curvature is 'safe' or 'exact', not {curvature!r}")
    return BoostingObjective(stored_loss(as_request(loss, **options)), curvature)


class BoostingObjective:
    """Scores are a booster's raw outputs: XGBoost's margins, or LightGBM's raw scores."""

    def __init__(self, stored: Stored, curvature: str) -> None:
        self._stored, self.curvature = stored, curvature

    def __repr__(self) -> str:
        parameters = "".join(f", {k}={v:g}" for k, v in self._stored["keywords"].items())
        return f"<boosting objective: {self._stored['name']}{parameters}>"

    # XGBoost finds the weights' argument by its name, and LightGBM by counting three.
    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> tuple[Array, Array]:
        """Each sample's weighted gradient and curvature, from (scores, data set) or (y, scores)."""
        z, y, weights = self._arguments(first, second, sample_weight)
        code = for_boosting(self._stored, z.size)
        slopes, curvatures = code.pointwise_gradient_and_hessian(z, y)
        if self.curvature == "safe":
            with np.errstate(all="ignore"):
                slopes, curvatures = _safe(code, z, y, slopes, curvatures)
        if weights is not None:
            weights = weights.reshape(-1, *[1] * (z.ndim - 1))
            slopes, curvatures = slopes * weights, curvatures * weights
        if not np.isfinite(slopes).all():
            score = z[~np.isfinite(slopes)].flat[0]
            raise BadInput(
                f"the loss has no finite slope at the score {score:g}; "
                "start from starting_score(y), or lower the learning rate"
            )
        return slopes, curvatures

    def metric(self, first: Any, second: Any, sample_weight: Any = None) -> float:
        """The weighted mean loss. In XGBoost's scikit-learn API, pass this as `eval_metric`."""
        z, y, weights = self._arguments(first, second, sample_weight)
        losses = code_of(self._stored).pointwise_loss(z.astype(float), y)
        return float(np.average(losses, weights=weights))

    def xgboost_metric(self, scores: Array, data: Any) -> tuple[str, float]:
        """The `custom_metric` of `xgboost.train`."""
        return f"{self._stored['name']}_loss".replace("-", "_"), self.metric(scores, data)

    def lightgbm_metric(
        self, first: Any, second: Any, sample_weight: Any = None
    ) -> tuple[str, float, bool]:
        """The `feval` of `lightgbm.train`, or the `eval_metric` of its scikit-learn API."""
        return f"{self._stored['name']}_loss", self.metric(first, second, sample_weight), False

    def starting_score(self, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Any:
        """The best constant score, or one for each class. Neither booster finds it by itself."""
        y, code = self._labels(y), code_of(self._stored)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        if weights.shape != y.shape or not (0 < weights.sum() < np.inf and weights.min() >= 0):
            raise BadInput("give each label a weight that is finite and 0 or more, and not all 0")
        if not self._stored["is_multiclass"]:
            if self._stored["labels"] and np.ptp(y[weights > 0]) == 0:
                raise BadInput("there is only one class, so there is no best starting score")
            return best_constant(code, y[weights > 0], weights[weights > 0] / weights.sum())
        code.pointwise_loss(np.zeros((len(classes := np.unique(y)), int(y.max()) + 2)), classes)
        totals = np.bincount(y.astype(int), weights)
        if len(totals) < 2 or not totals.all():
            raise BadInput("number two or more classes from 0 up, each with some weight")
        nothing = np.zeros((len(totals), 0))
        return solve(Problem(code, nothing, classes, totals, classes=len(totals))).b

    def predict(self, scores: ArrayLike) -> Array:
        """Raw scores through the loss's link: probabilities for logistic, means for Poisson."""
        z, predict = np.asarray(scores), code_of(self._stored).predict
        per_class = z.shape[-1:] if self._stored["is_multiclass"] else ()
        identity = np.eye(*per_class or (1,), dtype=z.dtype).reshape(-1, *per_class)
        rows = z.reshape(-1, len(identity))
        return predict(identity, np.zeros(per_class), rows).reshape(z.shape)

    def _arguments(self, first: Any, second: Any, weights: Any) -> tuple[Array, Array, Any]:
        if hasattr(second, "get_label"):
            first, second, weights = second.get_label(), first, second.get_weight()
        z, y = np.asarray(second), self._labels(first)
        if z.ndim == 2 and z.shape[1] == 1:
            z = z[:, 0]
        if self._stored["is_multiclass"] and z.ndim == 1:
            raise BadInput(
                "a multi-class loss needs a score for each class: set num_class, "
                "or use the logistic loss for two classes"
            )
        if not self._stored["is_multiclass"] and z.ndim != 1:
            raise BadInput("this loss takes one score for each sample; for classes, use softmax")
        # XGBoost gives an empty array for no weights, and LightGBM gives None.
        return z, y, None if weights is None or not len(weights) else np.asarray(weights)

    def _labels(self, labels: ArrayLike) -> Array:
        """The boosters' classifiers always number two classes 0 and 1."""
        y = np.asarray(labels)
        if y.ndim != 1 or not len(y) or y.dtype.kind not in "biuf":
            raise BadInput("the labels must be numbers, one for each sample")
        return 2.0 * y - 1 if self._stored["labels"] == [-1, 1] and y.min() >= 0 else y


def _safe(code: Code, z: Array, y: Array, g: Array, h: Array) -> tuple[Array, Array]:
    is_plain = "convex" in code.traits and "piecewise" not in code.traits
    if z.ndim == 2:  # the diagonal leaves out that the classes' steps add up
        return g, (h if is_plain else _at_least(h, g)) * (z.shape[1] / (z.shape[1] - 1))
    if code.aims_at(y):
        return _towards_labels(code, z - y, g, h)
    if "kinked" in code.traits:  # a sample on a flat piece still resists, since a kink may be near
        return g, np.maximum(np.abs(h), np.abs(g).max() / _LONGEST_STEP)
    return g, h if is_plain and "two labels" in code.traits else _at_least(h, g)


def _at_least(h: Array, g: Array) -> Array:
    return np.maximum(np.abs(h), np.abs(g) / _LONGEST_STEP)


def _towards_labels(code: Code, residuals: Array, g: Array, h: Array) -> tuple[Array, Array]:
    """Enough curvature that no step goes past its label, as in reweighted least squares."""
    distances = np.abs(residuals)
    typical = np.median(distances[:: len(distances) // 4096 + 1]) or distances.mean() or 1
    pulls = np.nanmax(np.abs(g)) if "kinked" in code.traits else np.abs(g)
    h = np.fmax(h, pulls / np.maximum(distances, typical))
    # Boosters read the curvature as a count of samples, in min_child_weight and the like.
    is_inside = np.isfinite(g) & np.isfinite(h)
    mean = h.mean(where=is_inside, dtype=float) if is_inside.any() else 0
    g, h = g / float(mean or 1), h / float(mean or 1)
    return np.where(is_inside, g, residuals), np.where(is_inside, h, 1)
