"""What an estimator asks of a boosting library."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from derive.errors import BadInput
from lossproof._fit.boosters.rounds import ExactLeaves, Rounds
from numeric.solvers.problem import Array

# Advice on the options that the estimators set themselves, or that a custom loss would ignore.
LOSS = "give the loss as `loss`; its mean is also the metric"
START = "the estimator finds the starting score, and `fit` takes an offset"
CLASSES = "use class_weight"
ROUNDS = "use n_estimators, learning_rate and early_stopping_rounds"
COLUMNS = "use categorical_features"

_ROWS_FOR_A_LEAF, _USUAL_DEPTH = 500, 6


@dataclass(frozen=True)
class BoostingJob:
    """The features and settings of one fit."""

    X: Any
    X_validation: Any
    categorical: list[int]  # columns, which hold codes from 0 up, or NaN
    n_estimators: int
    learning_rate: float
    seed: int
    threads: int | None
    options: dict[str, Any]  # the library's own


class Library(ABC):
    name: ClassVar[str]
    owned: ClassVar[dict[str, str]]  # advice, by the names of the options that it is for
    plain_leaves: ClassVar[dict[str, list[Any]]] = {}  # values of options that leave leaves free
    # The library's own objectives that training is left to, by the catalogue's names. They set a
    # leaf otherwise than by a Newton step, in ways that no custom objective can reproduce.
    built_in: ClassVar[dict[str, dict[str, str]]]
    # Rows whose second derivative is below this share of the mean can hardly get a leaf.
    faint: ClassVar[float] = 0.0
    feature_sizes: ClassVar[tuple[float, float]] = 1e-38, 3e38  # those of float32
    depth_options: ClassVar[set[str]]  # those by which a user sizes the trees
    large_leaves: ClassVar[dict[str, float]] = {}

    @property
    def module(self) -> Any:
        try:
            return import_module(self.name)
        except ModuleNotFoundError:
            raise BadInput(f"library={self.name!r} needs: pip install {self.name}") from None

    def checked(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options to pass on."""
        for names, advice in self.owned.items():
            for name in options.keys() & names.split():
                raise BadInput(f"{name} cannot be passed on to {self.name}: {advice}")
        return dict(options)

    def with_small_trees(self, options: dict[str, Any], rows: int) -> dict[str, Any]:
        """The options, with the defaults for trees that learn several scores.

        A learnt scale shrinks around the rows that the other score has overfitted, and the loss of
        new rows then has no bound. So trees have 2 levels, and one more as the rows double.
        """
        depth = max(2, (rows // _ROWS_FOR_A_LEAF).bit_length() - 1)
        is_limited = depth < _USUAL_DEPTH and self.depth_options.isdisjoint(options)
        return self.large_leaves | ({"max_depth": depth} if is_limited else {}) | options

    def damping(self, loss: str, scores: int) -> float:
        """By how much the library's own objective for this loss shortens a Newton step.

        Doing the same gives a learning rate the meaning that the library's users expect.
        """
        return 1.0

    def has_plain_leaves(self, job: BoostingJob) -> bool:
        """Whether no option has a say in the leaves' values."""
        return all(
            np.asarray(job.options.get(k, plain[0])).tolist() in plain
            for k, plain in self.plain_leaves.items()
        )

    def own_objective(self, job: BoostingJob, rounds: Rounds) -> dict[str, str]:
        """The options that choose the library's own objective, if training is left to that."""
        stored = rounds.training.stored
        own = self.built_in.get(stored["name"], {})
        if not (own and self.has_plain_leaves(job) and rounds.hand_over()):
            return {}
        return {name: value.format(**stored["keywords"]) for name, value in own.items()}

    def leaf_bound(self, job: BoostingJob, rounds: Rounds) -> dict[str, float]:
        """The option that bounds a leaf's Newton step, for a log-link loss that the library has.

        A bound on each row's step would change nearly every tree. This one changes only a leaf
        that would move its mean by more than a factor of e², from where the library may diverge.
        """
        is_log_link = rounds.training.stored["name"] in ("poisson", "gamma")
        if is_log_link and self.has_plain_leaves(job) and rounds.unbound_rows(self.faint):
            return {"max_delta_step": 2 / job.learning_rate}
        return {}

    def exact_leaves(self, job: BoostingJob, rounds: Rounds) -> ExactLeaves | None:
        """What gives the leaves their values, if the loss needs it and no option rules it out."""
        is_needed = rounds.is_kinked_residual and not rounds.is_handed_over
        return (
            ExactLeaves(rounds, job.learning_rate)
            if is_needed and self.has_plain_leaves(job)
            else None
        )

    @abstractmethod
    def train(self, job: BoostingJob, rounds: Rounds) -> Any:
        """The library's model, with the trees that `rounds` keeps."""

    @abstractmethod
    def outputs(self, model: Any, X: Any, categorical: list[int], threads: int | None) -> Array:
        """The sums of the trees."""

    @abstractmethod
    def importances(self, model: Any) -> Array:
        """How much each column's splits gained."""
