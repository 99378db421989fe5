"""CatBoost, which asks about a few rows at a time and identifies them only by their targets."""

from __future__ import annotations

import tempfile
import warnings
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from derive.errors import BadInput
from lossproof._fit.boosters.base import CLASSES, COLUMNS, LOSS, ROUNDS, START, BoostingJob, Library
from lossproof._fit.boosters.rounds import Rounds
from numeric.solvers.problem import Array

_MOST_ROWS = 2**24  # that a float32 target can tell apart
_HELD_OUT = -(2.0**127)  # a float32 that is no training row's target


class CatBoost(Library):
    name = "catboost"
    owned: ClassVar = {
        "loss_function objective eval_metric custom_metric metric_period": LOSS,
        "boost_from_average": START,
        "class_weights auto_class_weights scale_pos_weight": CLASSES,
        "iterations num_boost_round num_trees eta od_type od_wait od_pval use_best_model": ROUNDS,
        "cat_features": COLUMNS,
    }
    plain_leaves: ClassVar = {
        "monotone_constraints": [None],
        "leaf_estimation_method": [None],
        "approx_on_full_history": [False],
        "task_type": ["CPU"],
    }
    depth_options: ClassVar = {"max_depth", "depth", "max_leaves", "num_leaves"}
    built_in: ClassVar = {
        "absolute": {"loss_function": "MAE"},
        "quantile": {"loss_function": "Quantile:alpha={tau}"},
        "log-cosh": {"loss_function": "LogCosh"},
    }

    def own_objective(self, job: BoostingJob, rounds: Rounds) -> dict[str, str]:
        """None if the rows' weights differ, since CatBoost's exact leaves do not follow them."""
        return {} if np.ptp(rounds.weights) else super().own_objective(job, rounds)

    def _pool(self, X: Any, categorical: list[int], threads: int | None, **more: Any) -> Any:
        if categorical:  # their codes must be integers
            codes, X = np.nan_to_num(X[:, categorical], nan=-1).astype(int), X.astype(object)
            X[:, categorical] = codes
        elif isinstance(X, np.ndarray):
            X = X.view()  # CatBoost makes the array that it is given read-only
        return self.module.Pool(X, cat_features=categorical, thread_count=threads or -1, **more)

    def train(self, job: BoostingJob, rounds: Rounds) -> Any:
        catboost, threads = self.module, job.options.get("thread_count", job.threads)
        if own := self.own_objective(job, rounds):
            callbacks = _Watcher(rounds)
        elif rounds.width == 1:
            callbacks = _Callbacks(rounds)
        else:
            bases = (
                _SeveralScores,
                catboost.MultiTargetCustomObjective,
                catboost.MultiTargetCustomMetric,
            )
            callbacks = type("Callbacks", bases, {})(rounds)
        data = self._pool(job.X, job.categorical, threads, **callbacks.training_columns())
        held_out = rounds.validation and self._pool(
            job.X_validation, job.categorical, threads, **callbacks.validation_columns()
        )
        custom = {
            "loss_function": callbacks,
            "leaf_estimation_iterations": _steps_per_leaf(job, rounds),
        }
        params = {
            **(own or custom),
            "eval_metric": callbacks,
            "iterations": job.n_estimators,
            "learning_rate": job.learning_rate,
            "random_seed": job.seed,
            "thread_count": threads or -1,
            "use_best_model": False,
            "allow_const_label": True,
            "allow_writing_files": False,
        }
        if not job.options.keys() & {"verbose", "silent", "logging_level"}:
            params["logging_level"] = "Silent"
        with warnings.catch_warnings():  # that Numba cannot compile the callbacks
            warnings.filterwarnings("ignore", "Can't optimze|Failed to (import numba|optimize)")
            model = catboost.CatBoost(params | job.options)
            model.fit(data, eval_set=held_out, callbacks=[callbacks])
        if rounds.best:
            model.shrink(rounds.best)
        if own:
            scale, bias = model.get_scale_and_bias()
            model.set_scale_and_bias(scale, bias - rounds.included_start)
        with tempfile.TemporaryDirectory() as folder:  # a saved model holds no callbacks
            model.save_model(path := str(Path(folder, "trees")))
            return catboost.CatBoost().load_model(path)

    def outputs(self, model: Any, X: Any, categorical: list[int], threads: int | None) -> Array:
        data = self._pool(X, categorical, threads)
        return model.predict(data, "RawFormulaVal", thread_count=threads or -1)

    def importances(self, model: Any) -> Array:
        return model.get_feature_importance(type="PredictionValuesChange", thread_count=1)


def _steps_per_leaf(job: BoostingJob, rounds: Rounds) -> int:
    """As many Newton steps as CatBoost's own objective takes, or 4 where that is exact."""
    if (name := rounds.training.stored["name"]) == "logistic":
        return 1 if job.n_estimators < 200 and job.X.shape[1] < 20 else 10
    return 4 if rounds.is_kinked_residual or name == "log-cosh" else 1


class _Watcher:
    """The metric and the stopping rule, which know the validation rows by their target."""

    def __init__(self, rounds: Rounds) -> None:
        self.rounds = rounds

    def __deepcopy__(self, memo: Any) -> _Watcher:
        return self

    def training_columns(self) -> dict[str, Any]:
        return {"label": self.rounds.labels, "weight": self.rounds.training.weights}

    def validation_columns(self) -> dict[str, Any]:
        assert self.rounds.validation
        return {"label": np.full(len(self.rounds.validation.y), _HELD_OUT)}

    def evaluate(self, outputs: Any, targets: Array, weights: Any) -> tuple[float, float]:
        """Called after each round, with all the training rows and then all the validation rows."""
        if np.ravel(targets)[0] == _HELD_OUT:
            return self.rounds.watch(np.transpose(outputs)), 1
        self.after_round(np.transpose(outputs), targets, weights)
        return 0, 1

    def after_round(self, outputs: Array, targets: Any, weights: Any) -> None:
        """Notes the training rows' outputs."""

    def get_final_error(self, error: float, weight: float) -> float:
        return error

    def is_max_optimal(self) -> bool:
        return False

    def after_iteration(self, info: Any) -> bool:
        return not self.rounds.should_stop


class _Callbacks(_Watcher):
    """The objective of one score.

    A training row's target is the rank of its label and data, so that CatBoost's statistics of a
    category still follow the label. Offsets come as a baseline.
    """

    def __init__(self, rounds: Rounds) -> None:
        self.rounds, rows = rounds, rounds.training
        inputs = np.column_stack([rows.y, *rows.data.values()])
        _, self.examples, self.ranks = np.unique(
            inputs, axis=0, return_index=True, return_inverse=True
        )
        if max(len(self.examples), len(inputs) * (rounds.width > 1)) > _MOST_ROWS:
            raise BadInput(f"CatBoost can be given {_MOST_ROWS} distinct rows; use another library")
        self.baseline = np.zeros(len(inputs))
        if rows.offset is not None and rows.width == 1:
            self.baseline = rows.offset / rounds.units
        elif rows.offset is not None:  # one baseline cannot hold several offsets
            self.examples = np.argsort(self.ranks, kind="stable")
            self.ranks = np.argsort(self.examples) if rounds.width == 1 else self.ranks

    def training_columns(self) -> dict[str, Any]:
        baseline = self.baseline if self.baseline.any() else None
        return {"label": self.ranks, "weight": self.rounds.training.weights, "baseline": baseline}

    def validation_columns(self) -> dict[str, Any]:
        assert self.rounds.validation
        zeros = np.zeros(len(self.rounds.validation.y))
        return super().validation_columns() | {"baseline": zeros if self.baseline.any() else None}

    def calc_ders_range(self, outputs: Array, ranks: Array, weights: Any) -> list[list[float]]:
        rows = self.examples[np.asarray(ranks, int)]
        weights = 1 if weights is None else weights
        found = self.rounds.derivatives(outputs - self.baseline[rows], rows, weights)
        return np.negative(found).T.tolist()

    def after_round(self, outputs: Array, ranks: Array, weights: Any) -> None:
        rows = self.examples[np.asarray(ranks, int)]
        weights = np.ones(len(rows)) if weights is None else np.asarray(weights, float)
        self.rounds.adapt(outputs[:, 0] - self.baseline[rows], rows, weights)


class _SeveralScores(_Callbacks):
    """CatBoost asks about one row at a time, so all are worked out together after each round.

    The last target is the row's number.
    """

    def __init__(self, rounds: Rounds) -> None:
        super().__init__(rounds)
        self.numbers = np.arange(len(self.ranks))
        self.after_round(np.zeros((len(self.ranks), rounds.width)), [self.numbers], None)

    def training_columns(self) -> dict[str, Any]:
        label = np.column_stack([self.ranks] * (self.rounds.width - 1) + [self.numbers])
        return super().training_columns() | {"label": label}

    def validation_columns(self) -> dict[str, Any]:
        return {"label": np.tile(super().validation_columns()["label"], (self.rounds.width, 1)).T}

    def after_round(self, outputs: Array, targets: Any, weights: Any) -> None:
        outputs = outputs[np.argsort(targets[-1])]
        self.known = outputs.tolist()
        self.negated = np.negative(self.rounds.derivatives(outputs))

    def calc_ders_multi(self, outputs: Array, targets: Array, weight: float) -> tuple[Any, Any]:
        row = int(targets[-1])
        if outputs.tolist() == self.known[row]:
            g, h = self.negated[:, row]
        else:  # with categories, each ordering of the rows has outputs of its own
            g, h = np.negative(self.rounds.derivatives(outputs[None], [row], weight))[:, 0]
        return g.tolist(), np.diag(h).tolist()
