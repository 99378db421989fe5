"""LightGBM, driven one round at a time."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from derive.errors import BadInput
from lossproof._fit.boosters.base import CLASSES, COLUMNS, LOSS, ROUNDS, START, BoostingJob, Library
from lossproof._fit.boosters.rounds import Rounds
from numeric.solvers.problem import Array


class LightGBM(Library):
    name = "lightgbm"
    owned: ClassVar = {
        "objective metric num_class alpha fair_c tweedie_variance_power sigmoid reg_sqrt "
        "poisson_max_delta_step": LOSS,
        "boost_from_average": START,
        "is_unbalance scale_pos_weight pos_bagging_fraction neg_bagging_fraction": CLASSES,
        "num_iterations learning_rate early_stopping_round early_stopping_min_delta": ROUNDS,
        "categorical_feature": COLUMNS,
    }
    plain_leaves: ClassVar = {
        "boosting": ["gbdt", "goss"],
        "linear_tree": [False],
        "monotone_constraints": [None],
        "max_delta_step": [0],
    }
    depth_options: ClassVar = {"max_depth", "num_leaves"}
    large_leaves: ClassVar = {"min_data_in_leaf": 50}
    built_in: ClassVar = {
        "absolute": {"objective": "l1"},
        "quantile": {"objective": "quantile", "alpha": "{tau}"},
    }
    faint = 0.1  # it estimates a leaf's count of rows from their second derivatives
    feature_sizes = 1e-35, 1e300  # it takes less for 0, and more for infinity

    def checked(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options under their main names. LightGBM itself would ignore a misspelt one."""
        table = self.module.basic._ConfigAliases._get_all_param_aliases()
        main = {alias: name for name, aliases in table.items() for alias in aliases}
        for name in options.keys() - main.keys():
            close = difflib.get_close_matches(name, main, n=1)
            hint = f"; did you mean {close[0]!r}?" if close else ""
            raise BadInput(f"neither the estimator nor LightGBM has an option {name!r}{hint}")
        return super().checked({main[name]: value for name, value in options.items()})

    def damping(self, loss: str, scores: int) -> float:
        return np.exp(0.7) if loss == "poisson" else 1.0

    def train(self, job: BoostingJob, rounds: Rounds) -> Any:
        lightgbm = self.module
        params = {
            "objective": "none",
            "metric": "None",
            "num_class": rounds.width,
            "learning_rate": job.learning_rate,
            "seed": job.seed,
            "num_threads": job.threads or 0,
            "verbosity": -1,
            "feature_pre_filter": False,
        }
        params |= (own := self.own_objective(job, rounds)) | self.leaf_bound(job, rounds)
        params |= job.options
        data = lightgbm.Dataset(
            job.X,
            rounds.labels,
            weight=rounds.training.weights if own else None,
            categorical_feature=job.categorical,
            params=params,
        )
        booster = lightgbm.Booster(params, data)
        exact, threads = self.exact_leaves(job, rounds), params["num_threads"]
        if rounds.validation and not exact:
            labels = np.zeros(job.X_validation.shape[0])
            booster.add_valid(
                data.create_valid(job.X_validation, labels, params=params), "held out"
            )
        can_split = any(data.feature_num_bin(j) > 1 for j in range(job.X.shape[1]))
        for _ in range(job.n_estimators * can_split):
            tree = booster.current_iteration()
            booster.update(fobj=None if own else lambda z, _: (exact or rounds).derivatives(z))
            if booster.current_iteration() == tree:  # no split was found
                continue
            if exact:
                leaves = partial(
                    booster.predict,
                    start_iteration=tree,
                    num_iteration=1,
                    pred_leaf=True,
                    num_threads=threads,
                )
                values = exact.refit(
                    leaves(job.X), leaves(job.X_validation) if rounds.validation else None
                )
                for leaf, value in enumerate(values):
                    booster.set_leaf_output(tree, leaf, value)
            elif rounds.validation:
                booster.eval_valid(lambda outputs, _: ("loss", rounds.watch(outputs), False))
            if rounds.should_stop:
                break
        if own and booster.num_trees():  # the first tree holds the library's start
            for leaf in range(booster.dump_model(1)["tree_info"][0]["num_leaves"]):
                value = booster.get_leaf_output(0, leaf) - rounds.included_start
                booster.set_leaf_output(0, leaf, value)
        return lightgbm.Booster(model_str=booster.model_to_string(num_iteration=rounds.best))

    def outputs(self, model: Any, X: Any, categorical: list[int], threads: int | None) -> Array:
        threads = threads or model.params.get("num_threads", 0)
        return model.predict(X, raw_score=True, num_threads=threads)

    def importances(self, model: Any) -> Array:
        return model.feature_importance("gain")
