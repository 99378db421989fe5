"""The properties that a module must have. Each is written once, and runs on every back end.

`build` copies these functions into the pytest file that it writes. A property names the inputs that
it wants, and `examples` draws them. To add one, write it here and list it in `PROPERTIES`.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Array = Any


def stacked(dw: ArrayLike, db: ArrayLike) -> Any:
    """A gradient as one array, with the intercept last."""
    return np.concatenate([dw, np.asarray(db)[None]])


def assert_close(
    actual: ArrayLike, expected: ArrayLike, terms: ArrayLike, tolerance: float = 1e-11
) -> None:
    """Equal up to rounding, relative to the result and to the terms that were summed to get it."""
    __tracebackhide__ = True
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert expected.shape in (actual.shape, ()), (
        f"got shape {actual.shape}, expected {expected.shape}"
    )
    size = np.abs(expected).max(initial=0) + np.abs(terms).max(initial=0)
    assert np.all(np.abs(actual - expected) <= tolerance * size), (
        f"got {actual}, expected {expected}"
    )


def pointwise_values_match_high_precision(
    code: Any, reference: Any, z: Array, labels: Array
) -> None:
    """From z = 0 to 1000, in float32 and float64, errors stay within 8 roundings of the inputs."""
    for dtype in (np.float32, np.float64):
        scores = z.astype(dtype)
        gradients, hessians = code.pointwise_gradient_and_hessian(scores, labels)
        for order, computed in [
            (0, code.pointwise_loss(scores, labels)),
            (1, code.pointwise_gradient(scores, labels)),
            (1, gradients),
            (2, code.pointwise_hessian(scores, labels)),
            (2, hessians),
        ]:
            assert computed.dtype == dtype
            assert reference.worst_error(order, scores, labels, computed) <= 8


def objective_matches_high_precision(
    code: Any, reference: Any, w: Array, b: Array, X: Array, y: Array, l2: float, l1: float
) -> None:
    """J is the mean loss plus the penalties, and its gradient is X^T g / n plus theirs."""
    z = X @ w + b
    losses, g = reference.losses(z, y), reference.slopes(z, y)
    J = losses.mean() + l2 / 2 * np.sum(w**2) + l1 * np.sum(np.abs(w))
    dw = X.T @ g / len(y) + l2 * w + l1 * np.sign(w)
    db = g.mean(axis=0)
    # At a root a term is 0, but its rounding error need not be.
    losses, g = np.abs(losses) + 0.01, np.abs(g) + 0.01

    assert_close(code.loss(w, b, X, y, l2, l1), J, losses)
    assert_close(stacked(*code.gradient(w, b, X, y, l2, l1)), stacked(dw, db), g)
    together = code.loss_and_gradient(w, b, X, y, l2, l1)
    assert_close(together[0], J, losses)
    assert_close(stacked(*together[1]), stacked(dw, db), g)


def derivatives_match_autodiff(
    code: Any, autodiff: Any, w: Array, b: Array, X: Array, y: Array, l2: float
) -> None:
    """JAX differentiates the formula as typed. It is consulted only where it is itself sound."""
    gradient, hessian = autodiff(w, b, X, y, l2)
    assert_close(stacked(*code.gradient(w, b, X, y, l2)), gradient, 1, tolerance=1e-8)
    assert_close(code.hessian(w, b, X, y, l2), hessian, 1, tolerance=1e-8)


def predictions_follow_the_link(code: Any, reference: Any, w: Array, b: Array, X: Array) -> None:
    """A prediction is the link of the score."""
    assert_close(code.predict(w, b, X), reference.predictions(X @ w + b), 1)


def negating_the_weights_flips_probabilities(code: Any, w: Array, b: Array, X: Array) -> None:
    """(w, b) -> (-w, -b) keeps the boundary and swaps its sides: p becomes 1 - p."""
    assert_close(code.predict(-w, -b, X), 1 - code.predict(w, b, X), 1)


def negating_weights_and_labels_keeps_the_loss(
    code: Any, w: Array, b: Array, X: Array, y: Array, flipped: Array
) -> None:
    """Which side is called positive is only a convention."""
    assert_close(code.loss(-w, -b, X, flipped), code.loss(w, b, X, y), 1)


def positive_scaling_keeps_boundary_and_labels(
    code: Any, w: Array, b: Array, X: Array, c: float
) -> None:
    """For c > 0, (c w, c b) puts every point on the same side, and the boundary at p = 1/2."""
    side = np.sign(X @ w + b)
    for scale in (1, c, 1 / c):
        p = code.predict(scale * w, scale * b, X)
        assert_close(p[side == 0], 0.5, 1)
        assert np.all(np.sign(p - 0.5)[side != 0] == side[side != 0])


def scaling_up_hardens_probabilities(code: Any, w: Array, b: Array, X: Array, c: float) -> None:
    """For c > 1, each probability moves away from 1/2, until rounding makes it 0 or 1."""
    before = np.abs(code.predict(w, b, X) - 0.5)
    after = np.abs(code.predict(c * w, c * b, X) - 0.5)
    assert np.all(after >= before - 1e-15)
    assert np.all((after > before)[(before > 1e-9) & (before < 0.499)])


def zero_weights_give_the_same_loss_on_any_data(
    code: Any, w: Array, b: Array, X: Array, y: Array, loss_at_zero: float
) -> None:
    """With w = 0 and b = 0 the model ignores the data."""
    assert_close(code.loss(0 * w, 0 * b, X, y), loss_at_zero, 1)


def row_order_is_irrelevant(
    code: Any, w: Array, b: Array, X: Array, y: Array, order: Array
) -> None:
    """A mean does not depend on the order of its terms."""
    loss, gradient = code.loss_and_gradient(w, b, X, y)
    shuffled_loss, shuffled_gradient = code.loss_and_gradient(w, b, X[order], y[order])
    assert_close(shuffled_loss, loss, 1)
    assert_close(stacked(*shuffled_gradient), stacked(*gradient), 1)


def weights_equal_repeated_rows(
    code: Any, w: Array, b: Array, X: Array, y: Array, counts: Array
) -> None:
    """A weight of 2 is the row twice, and a weight of 0 is no row."""
    rows = np.repeat(np.arange(len(y)), counts)
    loss, gradient = code.loss_and_gradient(w, b, X, y, sample_weight=counts)
    assert_close(loss, code.loss(w, b, X[rows], y[rows]), 1)
    assert_close(stacked(*gradient), stacked(*code.gradient(w, b, X[rows], y[rows])), 1)
    assert_close(
        code.hessian(w, b, X, y, sample_weight=counts), code.hessian(w, b, X[rows], y[rows]), 1
    )


def hessian_is_symmetric_and_matches_its_product(
    code: Any, w: Array, b: Array, X: Array, y: Array, v: Array, l2: float
) -> None:
    """Mixed derivatives commute, and hessian_product multiplies by that same matrix."""
    H = code.hessian(w, b, X, y, l2).reshape(v.size, v.size)
    assert np.array_equal(H, H.T)
    assert_close(code.hessian_product(v, w, b, X, y, l2).ravel(), H @ v.ravel(), H)


def hessian_is_positive_semidefinite(
    code: Any, w: Array, b: Array, X: Array, y: Array, v: Array
) -> None:
    """No direction curves downward, so every local minimum is a global one."""
    H = code.hessian(w, b, X, y).reshape(v.size, v.size)
    assert np.linalg.eigvalsh(H).min() >= -1e-12 * np.abs(H).max()


def soft_threshold_shrinks_towards_zero(code: Any, w: Array, l1: float) -> None:
    """Each weight moves by l1 towards 0, and stops there."""
    assert np.array_equal(code.soft_threshold(w, l1), np.sign(w) * np.maximum(np.abs(w) - l1, 0))


def float32_stays_float32(code: Any, w: Array, b: Array, X: Array, y: Array) -> None:
    """Single precision in, single precision out, with the same answer to its accuracy."""
    loss, gradient = code.loss_and_gradient(w.astype(np.float32), b, X.astype(np.float32), y)
    assert loss.dtype == gradient[0].dtype == gradient[1].dtype == np.float32
    expected = code.loss(w, b, X, y)
    if np.all(np.abs(expected) * len(y) < float(np.finfo(np.float32).max)):  # or it may overflow
        assert_close(loss, expected, 1, tolerance=1e-4)


def inputs_are_not_changed(
    code: Any, w: Array, b: Array, X: Array, y: Array, l2: float, l1: float
) -> None:
    """The caller's arrays are only read."""
    copies = [array.copy() for array in (w, b, X, y)]
    for function in (code.loss, code.gradient, code.loss_and_gradient, code.hessian):
        function(*copies, l2, l1)
    code.predict(*copies[:3])
    code.soft_threshold(copies[0], l1)
    for copy, original in zip(copies, (w, b, X, y), strict=True):
        assert np.array_equal(copy, original)


# Each property, with the invariant that must have been proved for it to apply.
PROPERTIES: dict[Any, str | None] = {
    pointwise_values_match_high_precision: None,
    objective_matches_high_precision: None,
    derivatives_match_autodiff: None,
    predictions_follow_the_link: None,
    negating_the_weights_flips_probabilities: "flip",
    negating_weights_and_labels_keeps_the_loss: "mirror",
    positive_scaling_keeps_boundary_and_labels: "scale",
    scaling_up_hardens_probabilities: "scale",
    zero_weights_give_the_same_loss_on_any_data: "zero",
    row_order_is_irrelevant: None,
    weights_equal_repeated_rows: None,
    hessian_is_symmetric_and_matches_its_product: None,
    hessian_is_positive_semidefinite: "convex",
    soft_threshold_shrinks_towards_zero: None,
    float32_stays_float32: None,
    inputs_are_not_changed: None,
}
