"""XGBoost, driven one round at a time."""

from __future__ import annotations

import json
from typing import Any, ClassVar

import numpy as np

from lossproof._fit.boosters.base import CLASSES, COLUMNS, LOSS, ROUNDS, START, BoostingJob, Library
from lossproof._fit.boosters.rounds import Rounds
from numeric.solvers.problem import Array


class XGBoost(Library):
    name = "xgboost"
    owned: ClassVar = {
        "objective eval_metric num_class num_target huber_slope quantile_alpha "
        "tweedie_variance_power": LOSS,
        "base_score": START,
        "scale_pos_weight": CLASSES,
        "num_boost_round eta": ROUNDS,
        "enable_categorical feature_types": COLUMNS,
    }
    plain_leaves: ClassVar = {
        "booster": ["gbtree"],
        "num_parallel_tree": [1],
        "monotone_constraints": [None],
        "max_delta_step": [0],
    }
    depth_options: ClassVar = {"max_depth", "max_leaves"}
    large_leaves: ClassVar = {"min_child_weight": 50}
    built_in: ClassVar = {
        "absolute": {"objective": "reg:absoluteerror"},
        "quantile": {"objective": "reg:quantileerror", "quantile_alpha": "{tau}"},
        "hinge": {"objective": "binary:hinge"},
    }

    def damping(self, loss: str, scores: int) -> float:
        if loss == "softmax":  # it doubles the diagonal, where the objective has K/(K - 1)
            return 2 * (scores - 1) / scores
        return np.exp(0.7) if loss == "poisson" else 1.0

    def own_objective(self, job: BoostingJob, rounds: Rounds) -> dict[str, str]:
        """None unless trees grow from histograms, since only those get exact leaves."""
        is_binned = job.options.get("tree_method") != "exact" and "updater" not in job.options
        return super().own_objective(job, rounds) if is_binned else {}

    def leaf_bound(self, job: BoostingJob, rounds: Rounds) -> dict[str, float]:
        bound = super().leaf_bound(job, rounds)
        is_poisson = rounds.training.stored["name"] == "poisson"  # which has a bound of its own
        return dict.fromkeys(bound, 0.7) if is_poisson else bound

    def _matrix(self, X: Any, categorical: list[int], threads: int | None, **more: Any) -> Any:
        types = (
            ["c" if j in categorical else "q" for j in range(X.shape[1])] if categorical else None
        )
        return self.module.DMatrix(
            X, feature_types=types, enable_categorical=True, nthread=threads, **more
        )

    def train(self, job: BoostingJob, rounds: Rounds) -> Any:
        own = self.own_objective(job, rounds)
        params: dict[str, Any] = {
            "num_target": rounds.width,
            "learning_rate": job.learning_rate,
            "seed": job.seed,
            "nthread": job.threads or 0,
        }
        params.update(own or [("base_score", 0.0)])
        params |= self.leaf_bound(job, rounds) | job.options
        threads: Any = params["nthread"] or None
        labels, weights = np.tile(rounds.labels[:, None], rounds.width), rounds.training.weights
        data = [self._matrix(job.X, job.categorical, threads, label=labels, weight=weights)]
        if rounds.validation:
            labels = np.zeros((job.X_validation.shape[0], rounds.width))
            data.append(self._matrix(job.X_validation, job.categorical, threads, label=labels))
        booster = self.module.Booster(params, data)
        exact, values = self.exact_leaves(job, rounds), []
        for count in range(job.n_estimators):
            booster.update(
                data[0], count, None if own else lambda z, _: (exact or rounds).derivatives(z)
            )
            if exact:
                leaves = [booster[count].predict(part, pred_leaf=True) for part in data]
                values.append(exact.refit(leaves[0], leaves[1] if rounds.validation else None))
            elif rounds.validation:
                rounds.watch(booster.predict(data[1], output_margin=True))
            if rounds.should_stop:
                break
        if exact:
            _set_leaves(booster, values)
        if own:
            _take_out(booster, rounds.included_start)
        return booster[: rounds.best] if rounds.best else booster.reset()

    def outputs(self, model: Any, X: Any, categorical: list[int], threads: int | None) -> Array:
        return model.predict(self._matrix(X, categorical, threads), output_margin=True)

    def importances(self, model: Any) -> Array:
        gains = model.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{j}", 0.0) for j in range(model.num_features())])


def _set_leaves(booster: Any, values: list[Array]) -> None:
    """Replaces each tree's leaf values, which XGBoost's JSON format keeps as `split_conditions`."""
    model = json.loads(booster.save_raw("json"))
    trees = model["learner"]["gradient_booster"]["model"]["trees"]
    for tree, own in zip(trees, values, strict=True):
        for node in np.flatnonzero(np.array(tree["left_children"]) == -1):
            tree["split_conditions"][node] = float(own[node]) if node < len(own) else 0.0
    booster.load_model(bytearray(json.dumps(model), "utf-8"))


def _take_out(booster: Any, start: float) -> None:
    """Leaves a model that predicts its margins less the start, as after a custom objective."""
    config = json.loads(booster.save_config())["learner"]["learner_model_param"]
    margin = float(config["base_score"].strip("[]"))
    booster.set_param({"objective": "reg:squarederror", "base_score": margin - start})
