"""The ways in which a problem can be handed to someone's function."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from proofs.checker.functions import Function
from proofs.checker.names import role_of
from proofs.checker.truth import Array, Problem, Truth

L1_SHARE = 0.25  # of the strength, for a function that takes both l1 and l2
INTERCEPTS = {
    "apart": "an argument of its own",
    "absent": "none apart from the weights",
    "ones first": "the first weight; X has a first column of ones",
    "ones last": "the last weight; X has a last column of ones",
    "first": "the first weight; X has no column of ones",
    "last": "the last weight; X has no column of ones",
    "pair": "the second of a pair (w, b)",
    "dictionary": "in a dictionary with the weights",
}
SAMPLES = {"rows": "n by d", "columns": "d by n", "single": "one sample at a time"}
# How X, w and y may be shaped, the most usual first.
_SHAPES = (
    ("rows", "flat", "flat"),
    ("rows", "column", "column"),
    ("columns", "column", "row"),
    ("columns", "flat", "flat"),
    ("rows", "flat", "column"),
    ("rows", "column", "flat"),
    ("columns", "row", "row"),
    ("columns", "column", "flat"),
    ("rows", "row", "flat"),
    ("rows", "row", "column"),
)
_CLASS_SHAPES = tuple(product(("rows", "columns"), ("flat", "row"), ("flat",)))
_Pair = namedtuple("_Pair", ("w", "b"))


@dataclass(frozen=True)
class Layout:
    samples: str = "rows"
    weights: str = "flat"  # for several classes, "row" is a row for each class
    targets: str = "flat"
    intercept: str = "absent"
    labels: str = "as declared"
    outputs: str = "scores"  # what an argument such as y_pred holds

    @property
    def has_intercept(self) -> bool:
        return self.intercept != "absent"

    @property
    def place(self) -> int | None:
        """Of the intercept among the weights."""
        return {"first": 0, "last": -1}.get(self.intercept.split()[-1])

    def coded(self, y: Array, truth: Truth) -> Array:
        if self.labels == "one-hot":
            return np.eye(*truth.per_class)[y]
        if self.labels in ("0/1", "-1/+1"):
            return np.where(y > 0, 1.0, 0.0 if self.labels == "0/1" else -1.0)
        return y

    def values(self, problem: Problem, truth: Truth, strings: Sequence[str]) -> dict[str, Any]:
        """A fresh value for every role."""
        w, X, y = problem.w, problem.X, self.coded(problem.y, truth)
        b = problem.b.copy() if truth.per_class else np.float64(problem.b)
        if self.place is not None:
            w = np.insert(w, len(w) if self.place else 0, b, axis=0)
            if self.intercept.startswith("ones"):
                X = np.insert(X, X.shape[1] if self.place else 0, 1, axis=1)
        n, d = X.shape
        outputs = problem.z
        if self.outputs == "predictions":
            outputs = truth.link(outputs, problem.parameters)
        arrays = {
            "w": _shaped(w, self.weights),
            "X": X.T if self.samples == "columns" else X,
            "y": self._per_sample(y),
            "scores": self._per_sample(problem.z),
            "outputs": self._per_sample(outputs),
            "weights": self._per_sample(np.ones(n) if problem.weights is None else problem.weights),
        }
        values: dict[str, Any] = {
            role: np.array(array, int if role in problem.integers else None, order="C")
            for role, array in arrays.items()
        }
        if self.samples == "single":
            values |= {role: values[role][0] for role in arrays if role != "w"}
        if truth.per_class and self.samples == "columns":
            b = b[:, None]
        if self.intercept == "pair":
            values["w"] = _Pair(values["w"], b)
        elif self.intercept == "dictionary":
            keys = {role_of(text): text for text in reversed(strings)}
            values["w"] = {keys.get("w", "w"): values["w"], keys.get("b", "b"): b}
        weights = None if problem.weights is None else values["weights"]
        return values | {
            "b": b,
            "l2": problem.strength,
            "l1": problem.strength * L1_SHARE,
            "C": 1 / (problem.strength or 1),
            "dataset": Dataset(values["y"], weights),
            "batch": (values["X"], values["y"]),
            "n": n,
            "d": d,
            "classes": sum(truth.per_class),
            **{f"={name}": v for name, v in (truth.parameters | {**problem.parameters}).items()},
        }

    def _per_sample(self, array: Array) -> Array:
        if array.ndim == 2:
            return array.T if self.samples == "columns" else array
        return _shaped(array, self.targets)

    def described(self, function: Function, truth: Truth) -> dict[str, str]:
        facts = {}
        if function.is_pointwise:
            facts["input"] = self.outputs
        else:
            facts["X"] = SAMPLES[self.samples]
            if truth.per_class:
                facts["weights"] = "K by d" if self.weights == "row" else "d by K"
            else:
                facts["vectors"] = f"w {self.weights}, y {self.targets}"
            facts["intercept"] = INTERCEPTS[self.intercept]
        return facts | ({} if self.labels == "as declared" else {"labels": self.labels})


def _shaped(array: Array, shape: str) -> Array:
    if array.ndim == 2:
        return array.T if shape == "row" else array
    return {"flat": array, "column": array[:, None], "row": array[None]}[shape]


class Dataset:
    """What XGBoost's DMatrix and LightGBM's Dataset offer an objective."""

    def __init__(self, label: Array, weight: Array | None) -> None:
        self.label, self._weight = label, weight
        self.was_asked_for_weights = False

    def get_label(self) -> Array:
        return self.label

    def get_weight(self) -> Array:
        # Absent weights are an empty array in one library and None in the other. Ones suit both.
        self.was_asked_for_weights = True
        return np.ones(len(self.label)) if self._weight is None else self._weight

    weight = property(get_weight)

    def num_row(self) -> int:
        return len(self.label)

    num_data = num_row


def layouts(function: Function, truth: Truth, single: bool = False) -> Iterator[list[Layout]]:
    """All that suit a function's arguments, in batches that share the shapes of their arrays."""
    inputs = function.inputs
    intercepts = ["apart"] if "b" in inputs else list(INTERCEPTS)[1:]
    if "w" not in inputs or function.is_pointwise:
        intercepts = ["apart"]
    labels = ["as declared"]
    if truth.is_binary:
        labels = ["0/1", "-1/+1"][:: 1 if 0 in truth.labels else -1]
    elif truth.per_class:
        labels = ["indices", "one-hot"]
    outputs = ["scores", "predictions"][: 1 + (truth.has_link and "outputs" in inputs)]
    shapes: Sequence[tuple[str, str, str]] = _CLASS_SHAPES if truth.per_class else _SHAPES
    if function.is_pointwise:
        shapes = [s for s in shapes if s[1] == "flat"] + [("columns", "flat", "row")]
    for shape in [("single", "flat", "flat")] if single else shapes:
        yield [Layout(*shape, *rest) for rest in product(intercepts, labels, outputs)]


def adapted(layout: Layout, function: Function) -> Layout:
    """The layout of one function, as another of the same file would take it."""
    if "outputs" not in function.inputs:
        layout = replace(layout, outputs="scores")
    if function.is_pointwise or "w" not in function.inputs or "b" in function.inputs:
        return replace(layout, intercept="apart")
    return replace(layout, intercept="absent") if layout.intercept == "apart" else layout
