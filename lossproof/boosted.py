"""Boosted trees for scikit-learn, trained by LightGBM, XGBoost or CatBoost on a verified loss."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.model_selection import train_test_split
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from derive.errors import BadInput
from lossproof._fit.boosters import LIBRARIES
from lossproof._fit.boosters.base import BoostingJob
from lossproof._fit.boosters.features import (
    categorical_columns,
    category_codes,
    numeric_features,
    refuse_extreme_columns,
)
from lossproof._fit.boosters.rounds import Rounds, scores_of
from lossproof._fit.estimator_base import Classifier, LossEstimator, Regressor, Targets
from numeric.solvers.problem import Array

_COUNT = Interval(Integral, 1, None, closed="left")


class _BoostedModel(LossEstimator):
    _parameter_constraints: ClassVar = {
        "library": [StrOptions(set(LIBRARIES))],
        "n_estimators": [_COUNT],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "early_stopping_rounds": [_COUNT, None],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }
    _options: dict[str, Any]  # the library's own

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self._options

    def set_params(self, **options: Any) -> Self:
        """A name that is not the estimator's own is an option of the library."""
        own = self._get_param_names()
        theirs = [name for name in options if name.partition("__")[0] not in own]
        self._options = self._options | {name: options.pop(name) for name in theirs}
        return super().set_params(**options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        eval_set: Any = None,
        **data: ArrayLike,
    ) -> Self:
        """`offset` is added to the scores. `data` are the loss's further inputs, by name.

        `eval_set` is (X, y) of the validation rows, and then, if they need one, a dict of their
        `sample_weight`, `offset` and data.
        """
        self._validate_params()
        library = LIBRARIES[self.library]
        options = library.checked(self._options)
        self.__dict__.pop("_stored", None)  # a failed fit leaves no model with the wrong columns
        (y, data), X = self._labels_and_data(y, data), self._features(X, reset=True)
        check_consistent_length(X, y)
        if len(y) < 2:
            raise BadInput("trees cannot be fitted to 1 sample")
        refuse_extreme_columns(X, *library.feature_sizes)
        training = self._targets(y, sample_weight, offset, data)
        if training.weights is not None and not training.weights.all():
            X, training = X[training.weights > 0], training[training.weights > 0]
        random = check_random_state(self.random_state)
        X, training, X_validation, validation = self._split(X, training, eval_set, random)
        seed = (
            self.random_state if isinstance(self.random_state, Integral) else random.randint(2**31)
        )
        if len(training.stored.get("scores", ())) - len(training.constant) > 1:
            options = library.with_small_trees(options, len(training.y))
        job = BoostingJob(
            X,
            X_validation,
            self._categorical,
            self.n_estimators,
            self.learning_rate,
            int(seed),
            self._threads,
            options,
        )
        try:
            rounds = Rounds(training, validation, self.early_stopping_rounds)
        except ValueError as error:  # the generated code names a label or parameter that it refuses
            raise BadInput(
                f"the {training.stored['name']} loss cannot be fitted: {error}"
            ) from None
        rounds.damping = library.damping(training.stored["name"], training.width)
        self.booster_ = library.train(job, rounds)
        if training.constant:
            rounds.settle_constants(library.outputs(self.booster_, X, job.categorical, job.threads))
        self.starting_score_ = rounds.start if training.width > 1 else float(rounds.start[0])
        self.n_iter_ = rounds.best or self.n_estimators
        self.validation_loss_ = np.array(rounds.history)
        self._library, self._units, self._bounds = library.name, rounds.units, rounds.bounds
        self._stored = training.stored
        return self

    @property
    def _threads(self) -> int | None:
        return self.n_jobs if (self.n_jobs or 0) > 0 else None

    def _features(self, X: Any, reset: bool = False) -> Any:
        if not hasattr(X, "columns"):
            has_categories = self.categorical_features is not None
            as_given: Any = {"dtype": None} if has_categories else {}
            X = check_array(
                np.array(X, object) if has_categories and isinstance(X, list) else X,
                accept_sparse="csr",
                ensure_all_finite=False,
                **as_given,
            )
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            self._categorical = categorical_columns(X, self.categorical_features)
            self._codes, self._is_sparse = category_codes(X, self._categorical), sparse.issparse(X)
        return numeric_features(X, self._categorical, self._codes, self._is_sparse)

    def _split(
        self, X: Any, rows: Targets, eval_set: Any, random: Any
    ) -> tuple[Any, Targets, Any, Targets | None]:
        """The features and targets to train on, and those to validate on."""
        if eval_set is not None:
            eval_set = eval_set[0] if len(eval_set) == 1 else eval_set  # as the libraries take it
            if len(eval_set) not in (2, 3) or isinstance(eval_set[0], tuple):
                raise BadInput("eval_set is one (X, y), or (X, y, dict of its further arrays)")
            features = self._features(eval_set[0])
            y, more = self._labels_and_data(eval_set[1], dict(*eval_set[2:]))
            check_consistent_length(features, y)
            weights, offset = more.pop("sample_weight", None), more.pop("offset", None)
            if (offset is None) != (rows.offset is None):
                raise BadInput(
                    "give an offset to both fit and eval_set, as (X, y, {'offset': ...})"
                )
            return X, rows, features, self._like(rows.stored, y, weights, offset, more)
        if self.early_stopping_rounds is None:
            return X, rows, None, None
        kept, held = map(
            np.sort,
            train_test_split(
                np.arange(len(rows.y)),
                test_size=self.validation_fraction,
                stratify=rows.y if isinstance(self, Classifier) and rows.y.ndim == 1 else None,
                random_state=random,
            ),
        )
        return X[kept], rows[kept], X[held], rows[held]

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        X = self._features(X)
        outputs = LIBRARIES[self._library].outputs(
            self.booster_, X, self._categorical, self._threads
        )
        return scores_of(outputs, np.atleast_1d(self.starting_score_), self._units)

    def _scores_with(self, X: Any, offset: ArrayLike | None) -> Array:
        return np.clip(super()._scores_with(X, offset), *self._bounds)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of what the splits gained."""
        check_is_fitted(self)
        gains = LIBRARIES[self._library].importances(self.booster_)
        return gains / (gains.sum() or 1)


class BoostedRegressor(Regressor, _BoostedModel):
    """Boosted trees that minimise the weighted mean of loss(z, y).

    `loss` is a catalogue name or a formula; `labels`, `params`, `assume`, `link`, `likelihood`,
    `scores` and `data` describe it as they do for `lossproof.generate`. `constant_scores` are the
    same for all rows. `library` is "lightgbm", "xgboost" or
    "catboost", and any further keyword is an option of that library. With
    `early_stopping_rounds`, training stops once the loss of `eval_set`, or else of a
    `validation_fraction` of the rows, has not fallen for so many rounds.

    A fitted model has `starting_score_`, `n_iter_`, `validation_loss_`, `feature_importances_` and
    the library's own `booster_`.
    """

    _classifier = "BoostedClassifier"

    def __init__(
        self,
        loss: Any = "squared",
        library: str = "lightgbm",
        *,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        early_stopping_rounds: int | None = None,
        validation_fraction: float = 0.1,
        categorical_features: Any = None,
        labels: str | None = None,
        params: Mapping[str, Any] | None = None,
        assume: str | Iterable[str] | None = None,
        link: str | None = None,
        likelihood: str | None = None,
        scores: Iterable[str] | None = None,
        constant_scores: str | Iterable[str] | None = None,
        data: Mapping[str, str] | str | Iterable[str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        **options: Any,
    ) -> None:
        self._keep(locals())
        self._options = options


class BoostedClassifier(Classifier, _BoostedModel):
    """Boosted trees that minimise the weighted mean of loss(z, y), for classes.

    With more than two classes, "logistic" becomes "softmax". `class_weight` is a mapping or
    "balanced". The other options and the fitted attributes are those of `BoostedRegressor`, and
    `classes_`.
    """

    _parameter_constraints: ClassVar = (
        _BoostedModel._parameter_constraints | Classifier._class_constraints
    )

    def __init__(
        self,
        loss: Any = "logistic",
        library: str = "lightgbm",
        *,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        early_stopping_rounds: int | None = None,
        validation_fraction: float = 0.1,
        categorical_features: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        labels: str | None = None,
        params: Mapping[str, Any] | None = None,
        assume: str | Iterable[str] | None = None,
        link: str | None = None,
        likelihood: str | None = None,
        data: Mapping[str, str] | str | Iterable[str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        **options: Any,
    ) -> None:
        self._keep(locals())
        self._options = options
