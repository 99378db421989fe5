"""Broken implementations, for a lesson to show its properties catching one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class LessonMutant(NamedTuple):
    words: str
    function: str
    instead: Callable[..., Any]  # of the sound function, and then its arguments


MUTANTS = [
    LessonMutant(
        "dw is not divided by the number of samples",
        "gradient",
        lambda f, w, b, X, y, **k: tuple(len(y) * part for part in f(w, b, X, y, **k)),
    ),
    LessonMutant("the Hessian has the wrong sign", "hessian", lambda f, *a, **k: -f(*a, **k)),
    LessonMutant("the derivative is y - p", "pointwise_gradient", lambda f, *a: -f(*a)),
    LessonMutant(
        "small weights are zeroed, but the others do not shrink",
        "soft_threshold",
        lambda _, w, t: w * (np.abs(w) > t),
    ),
    LessonMutant(
        "the sample weights are ignored", "loss", lambda f, *a, sample_weight=None, **k: f(*a, **k)
    ),
    LessonMutant(
        "the loss is a sum, not a mean",
        "loss",
        lambda f, w, b, X, y, **k: len(y) * f(w, b, X, y, **k),
    ),
    LessonMutant("the loss is not negated", "loss", lambda f, *a, **k: -f(*a, **k)),
    LessonMutant(
        "the loss ignores the intercept", "loss", lambda f, w, b, *a, **k: f(w, 0.0, *a, **k)
    ),
    LessonMutant("the labels are swapped", "pointwise_loss", lambda f, z, y: f(-z, y)),
    LessonMutant("the sigmoid is twice too steep", "predict", lambda f, w, b, X: f(w, b, 2 * X)),
    LessonMutant("the sigmoid has exp(z) for exp(-z)", "predict", lambda f, w, b, X: f(w, b, -X)),
    LessonMutant(
        "the sigmoid is 1/(1 + exp(1 - z)), with a misplaced 1",
        "predict",
        lambda f, w, b, X: f(w, b - 1, X),
    ),
]


class Broken:
    """A generated module, but for one fault."""

    def __init__(self, module: Any, fault: LessonMutant) -> None:
        self.module, self.fault = module, fault

    def __getattr__(self, name: str) -> Any:
        sound = getattr(self.module, name)
        if name != self.fault.function:
            return sound
        return lambda *arguments, **keywords: self.fault.instead(sound, *arguments, **keywords)
