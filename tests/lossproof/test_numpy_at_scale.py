"""The stand-ins that estimators and boosters use on large data give what the module gives."""

import numpy as np
import pytest
from scipy import sparse

from derive.losses.spec_options import as_request
from lossproof._fit.numpy_at_scale import at_scale, most_threads
from lossproof._fit.stored_loss import code_of, stored_loss
from numeric.solvers import Problem


@pytest.fixture
def code():
    return at_scale(stored_loss(as_request("logistic")))


@pytest.mark.parametrize(("text", "count"), [(" 3,2", 3), ("two", 5), ("0", 5), ("-1", 5)])
def test_a_thread_count_that_openmp_would_ignore_is_ignored(text, count, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    monkeypatch.setattr("os.cpu_count", lambda: 5)
    assert most_threads() == count


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_threads_give_the_same_objective(code, is_weighted, form, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    random, n = np.random.default_rng(0), 130_001
    X, y = random.random((n, 49)), 1.0 * random.integers(2, size=n)
    weights = random.random(n) * (np.arange(n) > 20_000) if is_weighted else None
    arguments = random.normal(size=49), 0.5, form(X), y, 0.25, 0.125, weights
    value, gradient = code.loss_and_gradient(*arguments)
    expected = code.module.loss_and_gradient(*arguments)
    np.testing.assert_allclose(value, expected[0], rtol=1e-13)
    np.testing.assert_allclose(np.append(*gradient), np.append(*expected[1]), atol=1e-14)


@pytest.mark.parametrize("name", ["pointwise_loss", "pointwise_gradient_and_hessian"])
def test_blocks_give_the_same_results_and_refuse_the_same_labels(code, name):
    z, y = np.linspace(-50, 50, 70_001, dtype=np.float32), np.arange(70_001) % 2
    found, expected = getattr(code, name)(z, y), getattr(code.module, name)(z, y)
    np.testing.assert_array_equal(found, expected, strict=True)
    y[-1] = 7
    with pytest.raises(ValueError, match="but one is 7"):
        getattr(code, name)(z, y)


@pytest.mark.parametrize("has_offset", [False, True])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize(
    ("loss", "options"),
    [
        ("poisson", {}),
        pytest.param("focal", {"params": {"gamma": 3}}, marks=pytest.mark.slow),
        pytest.param("(z - y)^20", {}, marks=pytest.mark.slow),  # computed in pairs of floats
    ],
)
def test_the_solvers_see_the_modules_own_objective(loss, options, form, has_offset):
    stored, random = stored_loss(as_request(loss, **options)), np.random.default_rng(0)
    X, y, theta = random.random((40, 3)), np.arange(40) % 2.0, random.normal(size=4)
    X[0] *= -100 / (X[0] @ theta[:-1])  # a score that needs the careful forms
    X, weights, offset = form(X), random.random(40), np.full(40, 0.5) if has_offset else None
    point = Problem(at_scale(stored), X, y, weights, l2=0.25, offset=offset).at(theta)
    b = theta[-1] + 0.5 * has_offset
    value, gradient = code_of(stored).loss_and_gradient(theta[:-1], b, X, y, 0.25, 0.0, weights)
    np.testing.assert_allclose([point.value, *point.gradient], np.r_[value, *gradient], rtol=1e-12)
