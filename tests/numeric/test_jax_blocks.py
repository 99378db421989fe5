"""What a JAX module does for speed on a wide X leaves its results the same."""

import jax
import numpy as np
import pytest

import lossproof

pytestmark = pytest.mark.slow


def test_blocks_give_what_the_whole_does_under_each_transformation(monkeypatch):
    code, random = lossproof.generate("logistic", backend="jax").module, np.random.default_rng(0)
    monkeypatch.setattr(code, "_CACHED", 1)
    monkeypatch.setattr(jax, "device_count", lambda: 1)
    X, weights = random.normal(size=(531, 32)), random.integers(3, size=531) / 2
    y = np.where(weights > 0, random.integers(2, size=531), np.nan)  # padding has any label
    w, v = random.normal(size=(2, 32)) / 4

    def of_w(function):
        return lambda w: function(w, 0.0, X, y, 0.1, 0.0, weights)

    blocked, whole = of_w(code.loss_and_gradient), of_w(code.loss)
    with jax.enable_x64(True):
        assert "scan" in str(jax.make_jaxpr(blocked)(w))
        assert "scan" not in str(jax.make_jaxpr(whole)(w))
        values, (gradients, _) = jax.vmap(blocked)(np.stack([w, v]))
        expected = jax.vmap(jax.value_and_grad(whole))(np.stack([w, v]))
        np.testing.assert_allclose(values, expected[0], rtol=1e-12)
        np.testing.assert_allclose(gradients, expected[1], atol=1e-13)
        product = jax.grad(lambda w: (blocked(w)[1][0] * v).sum())(w)
        np.testing.assert_allclose(product, jax.jvp(jax.grad(whole), (w,), (v,))[1], atol=1e-13)
        monkeypatch.setattr(jax, "device_count", lambda: 2)
        assert "scan" not in str(jax.make_jaxpr(blocked)(w.astype(np.float32)))


def test_the_barrier_in_a_wide_gradient_of_several_scores_passes_each_transformation():
    code, random = lossproof.generate("softmax", backend="jax").module, np.random.default_rng(0)
    X, y = random.normal(size=(40, 16)), random.integers(3, size=40)
    w, v = random.normal(size=(2, 16, 3)) / 4

    def derived(w):
        return code.gradient(w, np.zeros(3), X, y)[0]

    automatic = jax.grad(lambda w: code.loss(w, np.zeros(3), X, y))
    with jax.enable_x64(True):
        assert "optimization_barrier" in str(jax.make_jaxpr(derived)(w))
        both = np.stack([w, v])
        np.testing.assert_allclose(jax.vmap(derived)(both), jax.vmap(automatic)(both), atol=1e-14)
        product = jax.grad(lambda w: (derived(w) * v).sum())(w)
        np.testing.assert_allclose(product, jax.jvp(automatic, (w,), (v,))[1], atol=1e-14)
