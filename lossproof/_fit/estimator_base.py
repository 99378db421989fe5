"""What the linear and the boosted estimators share: the loss, the labels and the link."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils._param_validation import StrOptions, validate_parameter_constraints
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, _check_y, check_array

from derive.errors import BadInput, LossproofError
from derive.losses.loss import Loss
from derive.losses.spec import Request
from derive.losses.spec_options import LossOptions, as_request
from lossproof._fit.class_labels import decision_threshold, with_two_labels
from lossproof._fit.stored_loss import (
    Stored,
    code_of,
    data_names,
    is_probability,
    loss_of,
    score_columns,
    stored_loss,
    with_link,
)
from numeric.codegen.runtime.row_losses import RowLosses
from numeric.solvers.problem import Array


@dataclass(frozen=True)
class Targets:
    """What a loss is fitted to, checked, with the labels as the loss takes them."""

    stored: Stored
    y: Array
    weights: Array | None
    offset: Array | None
    data: dict[str, Array]
    width: int  # how many scores a sample has
    constant: tuple[int, ...] = ()  # those that are the same for all samples

    def losses(self, function: Any = None) -> RowLosses:
        function = function or partial(getattr, code_of(self.stored))
        return RowLosses(function, self.y, self.data, self.offset)

    def __getitem__(self, rows: Any) -> Targets:
        part, weights = self.losses()[rows], None if self.weights is None else self.weights[rows]
        return replace(self, y=part.y, weights=weights, offset=part.offset, data=part.data)

    def mean_loss(self, z: Array) -> float:
        part = self if self.weights is None else self[self.weights > 0]
        z = z if self.weights is None else z[self.weights > 0]
        return float(np.average(part.losses()("loss", z), weights=part.weights))


class LossEstimator(BaseEstimator):
    """An estimator of a verified loss. A subclass says how it gets scores from features."""

    _stored: Stored
    params: Any
    constant_scores: Any = None

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        return super()._get_param_names()  # reading the signature is a tenth of a small fit

    @classmethod
    @cache
    def _defaults(cls) -> dict[str, Any]:
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    def _validate_params(self) -> None:
        """Checks the options that were given. Checking them all is a tenth of a small fit."""
        options = {name: getattr(self, name) for name in self._get_param_names()}
        given = {k: v for k, v in options.items() if v is not self._defaults()[k]}
        validate_parameter_constraints(self._parameter_constraints, given, type(self).__name__)

    def _keep(self, arguments: dict[str, Any]) -> None:
        for name in self._get_param_names():
            setattr(self, name, arguments[name])

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restores a pickle. An option that is newer than the pickle gets its default."""
        super().__setstate__(type(self)().get_params(deep=False) | state)

    def set_params(self, **options: Any) -> Self:
        """`params__gamma` sets one parameter of the loss, so that a search can vary it."""
        inner = {k: options.pop(k) for k in list(options) if k.startswith("params__")}
        super().set_params(**options)
        for key, value in inner.items():
            self.params = {**(self.params or {}), key.removeprefix("params__"): value}
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_stored")

    def _request(self) -> Request:
        is_default = self.likelihood is not None and self.loss == type(self)().loss
        options: Any = {name: getattr(self, name, None) for name in LossOptions.__annotations__}
        return with_link(as_request(None if is_default else self.loss, **options))

    def _peek(self) -> Loss | None:
        """The loss, for tags. One that cannot be read is reported by `fit`."""
        try:
            return loss_of(self._request())
        except LossproofError:
            return None

    def _labels_and_data(self, y: Any, data: Mapping[str, Any]) -> tuple[Array, dict[str, Any]]:
        """The checked labels, and the data. Those may also be named columns of y, for a search."""
        if y is None:
            raise BadInput(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        loss, data = loss_of(self._request()), dict(data)
        fields = getattr(getattr(y, "dtype", None), "names", None) or []
        columns = list(getattr(y, "columns", fields))
        if found := {name: y[name] for name in data_names(loss) if name in columns}:
            if len(others := [name for name in columns if name not in found]) != 1:
                raise BadInput(f"beside the data, y must have one column of labels, not {others}")
            y, data = y[others[0]], found | data
        if loss.labels.name == "distribution" and np.ndim(y) == 2 and np.shape(y)[1] > 1:
            return check_array(y, dtype=np.float64, input_name="y"), data
        if is_ready(y, 1, (float, int)):
            return np.ascontiguousarray(y), data
        return _check_y(y, y_numeric=isinstance(self, Regressor), estimator=self), data

    def _scores(self, X: Any) -> Array:
        """The fitted model's scores, as the loss takes them, without any offset."""
        raise NotImplementedError

    def _scores_with(self, X: Any, offset: ArrayLike | None) -> Array:
        z = self._scores(X)
        return z if offset is None else z + _checked_offset(offset, z.shape)

    def _linked(self, z: Array) -> Array:
        predict = code_of(self._stored).predict
        if z.ndim == 1:
            return predict([1.0], 0, z[:, None])
        return predict(np.eye(z.shape[1]), np.zeros(z.shape[1]), z)

    def _with_rows(
        self, stored: Stored, y: Array, width: int, weights: Any, offset: Any, data: Mapping
    ) -> Targets:
        names, n = stored.get("data", []), len(y)
        if sorted(data) != sorted(names):
            takes = f"the data {', '.join(names)}, each by keyword" if names else "no data"
            raise BadInput(f"this loss takes {takes}, but was given {', '.join(data) or 'none'}")
        arrays = {k: check_array(v, ensure_2d=False, input_name=k) for k, v in data.items()}
        for name, values in arrays.items():
            if values.shape != (n,):
                raise BadInput(f"{name} must have shape {(n,)}, not {values.shape}")
        if offset is not None:
            offset = _checked_offset(offset, (n, width) if width > 1 else (n,))
        arrays = {name: values.astype(float) for name, values in arrays.items()}
        constant = score_columns(stored, self.constant_scores)
        return Targets(stored, y, weights, offset, arrays, width, constant)


def is_ready(values: Any, ndim: int, dtypes: Sequence[type]) -> bool:
    """Whether scikit-learn's checks would return these values as they are.

    Those checks take as long as a step of a small fit, or a pass of a large one.
    """
    if type(values) is not np.ndarray or values.ndim != ndim or values.dtype not in dtypes:
        return False
    return values.size > 0 and bool(np.isfinite(np.einsum(values, range(ndim), ())))


def checked_weights(weights: ArrayLike | None, y: Array) -> Array | None:
    if weights is None:
        return None
    checked = _check_sample_weight(weights, y, dtype=np.float64, ensure_non_negative=True)
    if not checked.any():
        raise BadInput("every sample weight is zero, so there is nothing to fit")
    return checked


def _checked_offset(offset: ArrayLike, shape: tuple[int, ...]) -> Array:
    checked = check_array(offset, ensure_2d=False, dtype=np.float64, input_name="offset")
    if checked.shape != shape:
        raise BadInput(f"offset must have the scores' shape, {shape}, not {checked.shape}")
    return checked


class Regressor(RegressorMixin, LossEstimator):
    _classifier: ClassVar[str]  # the name of its counterpart

    def __sklearn_tags__(self) -> Any:
        tags, loss = super().__sklearn_tags__(), self._peek()
        tags.target_tags.positive_only = bool(loss and loss.labels.name in ("count", "positive"))
        return tags

    def _targets(self, y: Array, weights: Any, offset: Any, data: Mapping) -> Targets:
        if loss_of(request := self._request()).is_multiclass:
            raise BadInput(f"a multi-class loss needs {self._classifier}")
        return self._like(stored_loss(request), y, weights, offset, data)

    def _like(self, stored: Stored, y: Array, weights: Any, offset: Any, data: Mapping) -> Targets:
        """The targets of further rows, such as those of a validation set."""
        width, y = len(stored.get("scores", ())) or 1, y.astype(float, copy=False)
        return self._with_rows(stored, y, width, checked_weights(weights, y), offset, data)

    def predict(self, X: Any, *, offset: ArrayLike | None = None) -> Array:
        """The score, through the loss's link if it has one. Several scores get a column each."""
        return self._linked(self._scores_with(X, offset))

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        **data: ArrayLike,
    ) -> float:
        """R², or minus the mean loss if that has several scores or data."""
        z, (y, data) = self._scores_with(X, offset), self._labels_and_data(y, data)
        if z.ndim == 1 and not data and not self._stored.get("data"):
            return r2_score(y, self._linked(z), sample_weight=sample_weight)
        return -self._like(self._stored, y, sample_weight, None, data).mean_loss(z)


class Classifier(ClassifierMixin, LossEstimator):
    _class_constraints: ClassVar = {"class_weight": [dict, StrOptions({"balanced"}), None]}
    classes_: Array

    def __sklearn_tags__(self) -> Any:
        tags, loss = super().__sklearn_tags__(), self._peek()
        is_open = loss is not None and (loss.name == "logistic" or loss.is_multiclass)
        tags.classifier_tags.multi_class = is_open
        return tags

    def _targets(self, y: Array, weights: Any, offset: Any, data: Mapping) -> Targets:
        weights = checked_weights(weights, y)
        if y.ndim == 2:  # rows of probabilities
            if self.class_weight is not None:
                raise BadInput("rows of probabilities have no class to weight; use sample_weight")
            self.classes_, self._threshold = np.arange(y.shape[1]), 0.0
            return self._like(stored_loss(self._request()), y, weights, offset, data)
        classes, indices = _encoded(y)
        each = np.ones(len(classes))
        if self.class_weight is not None:
            each = compute_class_weight(
                self.class_weight, classes=classes, y=y, sample_weight=weights
            )
            if not (each >= 0).all():
                raise BadInput(f"class weights must be 0 or more, not {self.class_weight}")
            each = np.where(np.isfinite(each), each, 0)  # "balanced", of a class with no weight
        present = classes[np.bincount(indices, weights) * each > 0]
        if len(present) < 2:
            raise BadInput(f"a classifier needs two classes or more, but got one class: {present}")
        stored = stored_loss(request := self._request_for(len(classes)))
        self._threshold = 0.0 if stored["is_multiclass"] else decision_threshold(request)
        self.classes_, self._class_weights = classes, each
        return self._coded(stored, indices, weights, offset, data)

    def _like(self, stored: Stored, y: Array, weights: Any, offset: Any, data: Mapping) -> Targets:
        """The targets of further rows, such as those of a validation set."""
        if y.ndim == 2:
            weights = checked_weights(weights, y)
            return self._with_rows(stored, y, len(self.classes_), weights, offset, data)
        if len(unknown := np.setdiff1d(y, self.classes_)):
            raise BadInput(f"the class {unknown[0]} is not among those of the training rows")
        indices = np.searchsorted(self.classes_, y)
        return self._coded(stored, indices, checked_weights(weights, y), offset, data)

    def _coded(
        self, stored: Stored, indices: Array, weights: Any, offset: Any, data: Mapping
    ) -> Targets:
        if self.class_weight is not None:
            weights = self._class_weights[indices] * (1 if weights is None else weights)
        if stored["is_multiclass"]:
            width = len(self.classes_)
            y = np.eye(width)[indices] if stored.get("is_distribution") else indices
        else:
            y, width = np.array(stored["labels"], float)[indices], 1
        return self._with_rows(stored, y, width, weights, offset, data)

    def _request_for(self, classes: int) -> Request:
        loss = loss_of(request := self._request())
        if loss.is_multiclass:
            return request
        if len(loss.scores) > 1:
            raise BadInput("a loss of several named scores needs a regressor, which predicts each")
        if classes == 2:
            return with_two_labels(request)
        if loss.name == "logistic" and request.link is None:
            return replace(request, loss="softmax", labels=None)
        raise BadInput(
            f"Only binary classification is supported by this loss, and y has {classes} classes. "
            "Use loss='softmax', or wrap the model in scikit-learn's OneVsRestClassifier."
        )

    def decision_function(self, X: Any, *, offset: ArrayLike | None = None) -> Array:
        """A score for each class; with two classes, one score that is positive for the second."""
        z = self._scores_with(X, offset)
        if z.ndim == 1:
            return z - self._threshold
        return z[:, 1] - z[:, 0] if z.shape[1] == 2 else z

    def predict(self, X: Any, *, offset: ArrayLike | None = None) -> Array:
        z = self.decision_function(X, offset=offset)
        return self.classes_[(z > 0).astype(int) if z.ndim == 1 else z.argmax(axis=1)]

    def _has_probabilities(self) -> bool:
        if self.__sklearn_is_fitted__():
            return self._stored["is_probability"]
        return (loss := self._peek()) is not None and is_probability(loss)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any, *, offset: ArrayLike | None = None) -> Array:
        p = self._linked(z := self._scores_with(X, offset))
        if z.ndim == 2:
            return p
        # Under a symmetric link, the first class's tail keeps its digits too.
        is_symmetric = abs(self._linked(np.array([-1.25, 1.25])).sum() - 1) < 1e-15
        return np.column_stack([self._linked(-z) if is_symmetric else 1 - p, p])

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any, *, offset: ArrayLike | None = None) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, offset=offset))

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """The accuracy."""
        y = self._labels_and_data(y, {})[0]
        y = y.argmax(axis=1) if y.ndim == 2 else y
        return accuracy_score(y, self.predict(X, offset=offset), sample_weight=sample_weight)


def _encoded(y: Array) -> tuple[Array, Array]:
    """The classes, and each sample's index among them. Two numeric ones need no sorting."""
    if y.dtype.kind in "biuf":
        classes = np.array(sorted({y.min(), y.max()}))
        is_last = y == classes[-1]
        if (is_last | (y == classes[0])).all() and not (classes % 1).any():
            return classes, is_last * (len(classes) - 1)
    if y.dtype.kind not in "iuf":
        check_classification_targets(y)
    classes = np.unique(y)
    if y.dtype.kind == "f" and (len(classes) > 10 or (classes % 1).any()):  # maybe measurements
        check_classification_targets(y)
    return classes, classes.searchsorted(y)
