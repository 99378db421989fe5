"""Linear models for scikit-learn that are fitted with verified code."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from derive.errors import BadInput
from lossproof._fit.estimator_base import Classifier, LossEstimator, Regressor, Targets, is_ready
from lossproof._fit.inference import Summary, inference
from lossproof._fit.numba_switch import for_fitting
from lossproof._fit.stored_loss import code_of
from numeric.solvers import SOLVERS, Problem, Settings, Solution, solve
from numeric.solvers.problem import Array

_FLOATS = (np.float64, np.float32)
_STRENGTH = Interval(Real, 0, None, closed="left")


class _LinearModel(LossEstimator):
    _parameter_constraints: ClassVar = {
        "l2": [_STRENGTH, StrOptions({"auto"})],
        "l1": [_STRENGTH],
        "fit_intercept": ["boolean"],
        "solver": [StrOptions(set(SOLVERS))],
        "tol": [_STRENGTH],
        "max_iter": [Interval(Integral, 1, None, closed="left"), None],
        "learning_rate": [Interval(Real, 0, None, closed="neither"), None],
        "batch_size": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
        "warm_start": ["boolean"],
        "covariance": [StrOptions({"auto", "model", "sandwich"}), None],
        "weighting": [StrOptions({"frequency", "precision"})],
    }
    _model: tuple[Array, Array]  # w and b, as the generated code takes them
    _inference: dict[str, Any] = {"reason": "this fit is from an earlier release; fit it again"}  # noqa: RUF012

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    @property
    def penalty(self) -> str | None:
        """ "l1" if weights can be exactly 0, which tells `SelectFromModel` to keep the others."""
        return "l1" if self.l1 else "l2" if self.l2 else None

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        **data: ArrayLike,
    ) -> Self:
        """`offset` is added to the scores. `data` are the loss's further inputs, by name."""
        self._validate_params()
        labels, data = self._labels_and_data(y, data)
        X = self._checked_features(X, reset=True)
        if X.shape[0] != len(labels):
            check_consistent_length(X, labels)  # which words the error
        self._solve(X, self._targets(labels, sample_weight, offset, data))
        return self

    def path(
        self,
        X: Any,
        y: ArrayLike,
        *,
        l1: ArrayLike | None = None,
        l2: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **more: Any,
    ) -> list[Self]:
        """A fitted copy for each penalty, in the order given. Each starts from its neighbour."""
        if l1 is None and l2 is None:
            raise BadInput("a path needs a list of strengths for l1, for l2, or for both")
        given = {name: np.ravel(v) for name, v in (("l1", l1), ("l2", l2)) if v is not None}
        steps = np.column_stack(np.broadcast_arrays(*given.values())).astype(float)
        model, fitted = clone(self).set_params(warm_start=True), {}
        for k in np.argsort(-steps.sum(axis=1), kind="stable"):
            model.set_params(**dict(zip(given, steps[k].tolist(), strict=True)))
            model.fit(X, y, sample_weight, **more)
            fitted[k] = copy.copy(model).set_params(warm_start=self.warm_start)
        return [fitted[k] for k in range(len(steps))]

    def _checked_features(self, X: Any, reset: bool) -> Any:
        is_csr = type(X) in (sparse.csr_array, sparse.csr_matrix) and X.ndim == 2
        is_checked = is_ready(X.data, 1, _FLOATS) if is_csr else is_ready(X, 2, _FLOATS)
        if is_checked and reset:  # all that scikit-learn would do, after a slow search for names
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
            return X
        return validate_data(
            self, X, reset=reset, skip_check_array=is_checked, accept_sparse="csr", dtype=_FLOATS
        )

    def _solve(self, X: Any, targets: Targets) -> None:
        stored, weights = targets.stored, targets.weights
        total = len(targets.y) if weights is None else weights.sum()
        several = targets.width if targets.width > 1 else 0
        problem = Problem(
            code_of(stored),
            X,
            targets.y,
            weights,
            1 / total if self.l2 == "auto" else float(self.l2),
            float(self.l1),
            bool(self.fit_intercept),
            classes=several * stored["is_multiclass"],
            named_scores=several * (not stored["is_multiclass"]),
            constant=targets.constant,
            data=targets.data,
            offset=targets.offset,
        )
        problem = replace(problem, code=for_fitting(stored, problem))
        seed = check_random_state(self.random_state).randint(2**31) if self.solver == "sgd" else 0
        settings = Settings(
            self.solver, self.tol, self.max_iter, self.learning_rate, self.batch_size, seed
        )
        start = getattr(self, "_model", None) if self.warm_start else None
        if start and start[0].shape != (problem.d, *problem.per_score):
            start = None
        try:
            solution = solve(problem, settings, start)
        except ValueError as error:  # the generated code names a label or parameter that it refuses
            raise BadInput(f"the {stored['name']} loss cannot be fitted: {error}") from None
        self._stored, self._model = stored, (solution.w, solution.b)
        self._set_coefficients(*self._model)
        self.objective_, self.optimality_ = solution.objective, solution.optimality
        self.converged_, self.history_ = solution.status == "converged", solution.history
        self.n_iter_ = max(len(solution.history["objective"]) - 1, 1)
        self._inference = inference(
            self._request(), problem, solution, self.covariance, self.weighting == "frequency"
        )
        if not self.converged_:
            warnings.warn(self._complaint(solution), ConvergenceWarning, stacklevel=3)

    def _complaint(self, solution: Solution) -> str:
        if solution.status == "no optimum":
            cure = "other labels are needed" if self.l1 or self.l2 else "set l2 above 0"
            return (
                "there is no optimum: the data are separable, wholly or in part, so the loss keeps "
                f"falling as the coefficients grow. Those returned are not estimates; {cure}."
            )
        cure = "raise max_iter" + ("" if self.solver == "auto" else ", or use solver='auto'")
        return (
            f"the {self.solver} solver stopped after {self.n_iter_} iterations, short of the "
            f"optimum (the optimality conditions are off by {solution.optimality:.1e}); {cure}"
        )

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        z = self._checked_features(X, reset=False) @ self.coef_.T + self.intercept_
        if z.ndim == 1 or z.shape[1] > 1:
            return z
        return np.hstack([-z, z]) / 2 if self._stored["is_multiclass"] else z[:, 0]

    @property
    def covariance_(self) -> Array:
        """The covariance of the coefficients, column by column, with the intercept last."""
        check_is_fitted(self)
        if "reason" in self._inference:
            raise AttributeError(self._inference["reason"])
        matrix, b = self._inference["covariance"], self._model[1]
        is_difference = b.size == 2 and np.size(self.intercept_) == 1
        return 4 * matrix[1::2, 1::2] if is_difference else matrix

    def summary(self, level: float = 0.95) -> Summary:
        """Each coefficient with its standard error, p-value and confidence interval."""
        check_is_fitted(self)
        if "reason" in self._inference:
            raise BadInput(self._inference["reason"])
        if not 0 < level < 1:
            raise BadInput(f"level must be between 0 and 1, as 0.95 is, not {level}")
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        names, scores = [*names, "intercept"], self._stored.get("scores")
        if np.size(self.intercept_) > 1:
            names = [f"{name} ({score})" for name in names for score in scores or self.classes_]
        errors = np.sqrt(self.covariance_.diagonal())
        estimates = np.append(self.coef_.T, self.intercept_)[: len(errors)]
        shown = np.flatnonzero((errors != 0) | (estimates != 0))  # a constant score has no weights
        dof, method = self._inference["dof"], self._inference["method"]
        return Summary(
            [names[k] for k in shown], estimates[shown], errors[shown], level, dof, method
        )


class LinearRegressor(Regressor, _LinearModel):
    """Minimises the weighted mean of loss(X @ w + b, y), plus l2/2 ||w||^2 + l1 ||w||_1.

    `loss` is a catalogue name or a formula in z and y; `labels`, `params`, `assume`, `link`,
    `likelihood`, `scores` and `data` describe it as they do for `lossproof.generate`.
    `constant_scores` are the same for all rows. `solver` is "auto", "newton",
    "lbfgs", "gd" or "sgd". A fit stops within a fraction `tol**2` of the least objective.

    A fitted model has `coef_`, `intercept_`, `objective_`, `optimality_` (the largest entry of the
    subgradient nearest to 0), `converged_`, `n_iter_` and `history_`.

    An unpenalised fit of a smooth loss also has `covariance_` and `summary()`. `covariance` is
    "model" or "sandwich", and `weighting` says whether a weight is a "frequency" or a "precision".
    """

    _classifier = "LinearClassifier"

    def __init__(
        self,
        loss: Any = "squared",
        l2: float | str = 0.0,
        l1: float = 0.0,
        *,
        fit_intercept: bool = True,
        labels: str | None = None,
        params: Mapping[str, Any] | None = None,
        assume: str | Iterable[str] | None = None,
        link: str | None = None,
        likelihood: str | None = None,
        scores: Iterable[str] | None = None,
        constant_scores: str | Iterable[str] | None = None,
        data: Mapping[str, str] | str | Iterable[str] | None = None,
        solver: str = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
        learning_rate: float | None = None,
        batch_size: int = 32,
        random_state: Any = 0,
        warm_start: bool = False,
        covariance: str | None = "auto",
        weighting: str = "frequency",
    ) -> None:
        self._keep(locals())

    def _set_coefficients(self, w: Array, b: Array) -> None:
        self.coef_, self.intercept_ = w.T, b if b.ndim else float(b)


class LinearClassifier(Classifier, _LinearModel):
    """Minimises the weighted mean of loss(X @ w + b, y), plus l2/2 ||w||^2 + l1 ||w||_1.

    `l2="auto"` is 1 over the sum of the weights, as in `LogisticRegression`. With more than two
    classes, "logistic" becomes "softmax". `class_weight` is a mapping or "balanced".
    The other options and the fitted attributes are those of `LinearRegressor`, and `classes_`.
    """

    _parameter_constraints: ClassVar = (
        _LinearModel._parameter_constraints | Classifier._class_constraints
    )

    def __init__(
        self,
        loss: Any = "logistic",
        l2: float | str = "auto",
        l1: float = 0.0,
        *,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        labels: str | None = None,
        params: Mapping[str, Any] | None = None,
        assume: str | Iterable[str] | None = None,
        link: str | None = None,
        likelihood: str | None = None,
        data: Mapping[str, str] | str | Iterable[str] | None = None,
        solver: str = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
        learning_rate: float | None = None,
        batch_size: int = 32,
        random_state: Any = 0,
        warm_start: bool = False,
        covariance: str | None = "auto",
        weighting: str = "frequency",
    ) -> None:
        self._keep(locals())

    def _set_coefficients(self, w: Array, b: Array) -> None:
        if b.size == 2:  # scikit-learn expects one score: the second class's less the first's
            w, b = np.diff(w), np.diff(b)
        self.coef_, self.intercept_ = np.atleast_2d(w.T), np.atleast_1d(b)
