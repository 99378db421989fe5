"""A smooth convex objective with its derivatives, for an optimiser that is handed a function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from proofs.checker.discover import model_names, names


def a_known_loss(w: Any, *_: Any, **__: Any) -> Any:
    return np.sum(np.cosh(np.asarray(w) - 1)) + np.sum(w) ** 2 / 2


def a_known_gradient(w: Any, *_: Any, **__: Any) -> Any:
    return np.sinh(np.asarray(w) - 1) + np.sum(w)


def a_known_hessian(w: Any, *_: Any, **__: Any) -> Any:
    return np.diag(np.cosh(np.ravel(w) - 1)) + 1


def a_known_loss_and_gradient(w: Any, *_: Any, **__: Any) -> Any:
    return a_known_loss(w), a_known_gradient(w)


NAMES = {f.__name__ for f in (a_known_loss, a_known_loss_and_gradient, a_known_gradient)}


def known_for(name: str, is_unpacked: bool) -> Callable[..., Any]:
    """The one that an argument of this name is likeliest to be."""
    by_order = a_known_loss, a_known_gradient, a_known_hessian
    return a_known_loss_and_gradient if is_unpacked else by_order[order_of(name)]


def order_of(name: str) -> int:
    """Which derivative a function of this name seems to be."""
    if "hessian" in names.parts_of(name):
        return 2
    return int(
        model_names.claims_a_derivative(name) or model_names.differentiated(name) is not None
    )
