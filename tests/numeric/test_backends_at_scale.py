"""What verification's few rows never reach: blocks, threads, sparse and mapped X, and memory."""

import os
import re
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product

import jax
import numba
import numpy as np
import pytest
from scipy import sparse, special

from derive.errors import BadInput
from derive.expr.functions import exp
from derive.expr.term import Y, Z, call, symbol
from derive.losses.chain_rules import chain_rule
from derive.losses.spec import read_loss
from derive.losses.spec_options import as_request
from lossproof._api.verified_modules import verified_module
from numeric.codegen.backends import BACKENDS
from numeric.codegen.emit import emit
from numeric.codegen.ir import Ordinary, Program
from numeric.eval.sample_points import DTYPES
from proofs.analysis.loss_facts import analyse
from proofs.verify import pipeline
from proofs.verify.ordinary_range import has_moderate_exponents
from proofs.verify.report import load

slow = pytest.mark.slow
MODULES = [
    ("logistic", "numpy"),
    ("softmax", "numpy"),
    pytest.param("logistic", "numba", marks=slow),
    pytest.param("softmax", "numba", marks=slow),
]


@cache
def source(loss, backend, **options):
    return verified_module(as_request(loss, **options), backend).source


@cache
def module(loss, backend, **options):
    return load(source(loss, backend, **options), "generated")


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    """On any machine, and a number that divides nothing evenly."""
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    monkeypatch.setattr(numba.config, "reload_config", lambda: None)


def data(loss, n, d, classes=3):
    random = np.random.default_rng(n + d)
    per_class = (classes,) if loss == "softmax" else ()
    X = random.normal(size=(n, d)) * (random.random((n, d)) < 0.5)
    w, b = random.normal(size=(d, *per_class)) / d**0.5, random.normal(size=per_class)
    return w, b, X, random.integers(0, classes if per_class else 2, n), random.integers(0, 3, n)


def test_the_logistic_module_is_short_enough_to_read():
    assert source("logistic", "numpy").count("\n") <= 220


@slow
@pytest.mark.parametrize("loss", ["focal", "gaussian", "probit"])
def test_no_quantity_is_named_by_a_number(loss):
    assert not re.findall(r"\w+_\d+ = ", source(loss, "numpy"))


@pytest.mark.parametrize("backend", ["numpy", pytest.param("numba", marks=slow)])
def test_far_samples_get_the_careful_forms_and_leave_the_others_alone(backend):
    code, z = module("logistic", backend), np.array([-1e300, -800, -41, -39, 0.5, 50, 800, np.nan])
    gradients, hessians = code.pointwise_gradient_and_hessian(z, 1)
    np.testing.assert_allclose(gradients, -special.expit(-z), rtol=1e-15)
    np.testing.assert_allclose(hessians, special.expit(z) * special.expit(-z), rtol=1e-15)
    for k, score in enumerate(z[:-1]):
        assert code.pointwise_gradient_and_hessian(score, 1) == (gradients[k], hessians[k])
    assert code.loss_and_gradient([1.0], 0, z[1:4, None], [1, 1, 1])[0] == pytest.approx(880 / 3)


@slow
def test_a_cheaper_form_that_is_not_accurate_is_left_out(monkeypatch):
    analysis = analyse(as_request("poisson"))
    cancelling = Ordinary((exp(Z) - Y * Z, exp(Z) - Y, exp(Z)), call(">", call("abs", Z), 40))
    assert "far" in source("poisson", "numpy")
    monkeypatch.setattr(pipeline, "ordinary_forms", lambda *_: cancelling)
    assert "far" not in pipeline.verified_modules(analysis, ["numpy"], print)[0].source


@pytest.mark.parametrize(
    ("exponent", "labels", "is_moderate"),
    [
        (-call("abs", Z), (), True),
        (call("mul", -2, Z), (), True),
        ((2 * Y - 1) * Z, (0, 1), True),
        ((2 * Y + 1) * Z, (0, 1), False),
        (Y * Z, (), False),
        (Z * Z, (), False),
        (Z + 50, (), False),
        (symbol("c") * Z, (), False),
    ],
)
def test_only_an_exponent_that_the_score_bounds_goes_unguarded(exponent, labels, is_moderate):
    assert has_moderate_exponents((exp(Z), 1 + call("expm1", exponent)), labels) == is_moderate


@slow
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_unguarded_exponentials_hold_over_their_whole_range(dtype):
    code, x = module("poisson", "numba"), hard_arguments(dtype)
    x = np.append(x[abs(x) < 80], np.array([-80, 80, np.nan], dtype))
    for own, function in [(code._moderate_exp, np.exp), (code._moderate_expm1, np.expm1)]:
        expected = function(x.astype(np.longdouble)).astype(dtype)
        np.testing.assert_allclose([*map(own, x)], expected, 2 * np.finfo(dtype).eps)


def by_the_book(w, b, X, y, weights):
    """The loss, the gradient and the Hessian of either loss, with l2 = 0.5."""
    z, shares = (X @ w + b).reshape(len(X), -1), weights / weights.sum()
    scores = z if w.ndim == 2 else np.hstack([0 * z, z])
    logs, kept = special.log_softmax(scores, axis=1), slice(w.ndim % 2, None)
    p, A = np.exp(logs), np.column_stack([X, np.ones(len(X))])
    gradient = A.T @ ((p - np.eye(p.shape[1])[y]) * shares[:, None])[:, kept]
    gradient[:-1] += 0.5 * w.reshape(len(w), b.size)
    each = (p[:, :, None] * (np.eye(p.shape[1]) - p[:, None]))[:, kept, kept]
    hessian = np.array([[A.T * (h * shares) @ A for h in row] for row in each.T])
    hessian = hessian.transpose(2, 0, 3, 1).reshape(gradient.size, -1)
    hessian[np.diag_indices(w.size)] += 0.5
    return -logs[range(len(y)), y] @ shares + 0.25 * np.sum(w**2), gradient.ravel(), hessian


def check(code, w, b, X, y, weights, given, tolerance=1e-12):
    value, gradient, hessian = by_the_book(
        w, b, X, y, np.ones(len(y)) if weights is None else weights
    )
    arguments = (
        w.astype(given.dtype if tolerance > 1e-9 else float),
        b,
        given,
        y,
        0.5,
        0.0,
        weights,
    )
    v = np.cos(np.arange(gradient.size))
    together = code.loss_and_gradient(*arguments)
    matrix = np.reshape(code.hessian(*arguments), hessian.shape)
    for found, expected in [
        (code.loss(*arguments), value),
        (together[0], value),
        (np.append(*together[1]), gradient),
        (np.append(*code.gradient(*arguments)), gradient),
        (matrix, hessian),
        (code.hessian_product(v.reshape(-1, *b.shape), *arguments).ravel(), hessian @ v),
    ]:
        assert found.dtype == arguments[0].dtype
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    assert np.array_equal(matrix, matrix.T)


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("n", "d"), [(1, 1), (200_003, 3), (9001, 61), (701, 403), (120_001, 53), (5, 0)]
)
@pytest.mark.parametrize(("loss", "backend"), MODULES)
def test_any_shape_gives_the_textbook_sums(loss, backend, n, d):
    w, b, X, y, weights = data(loss, n, d)
    check(module(loss, backend), w, b, X, y, weights + (n < 9) if d != 61 else None, X)


@slow
@pytest.mark.parametrize("d", [511, 1024])
@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_rows_that_fill_pages_give_the_same_gradient(loss, d):
    arguments = data(loss, 45, d)[:4]
    found, expected = (module(loss, k).loss_and_gradient(*arguments) for k in ("numba", "numpy"))
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-13)
    np.testing.assert_allclose(np.append(*found[1]), np.append(*expected[1]), atol=1e-14)


@pytest.mark.parametrize(
    "stored",
    [
        sparse.csr_array,
        sparse.coo_matrix,
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X.astype(">f8"),
        lambda X: X.astype(np.int8),
        lambda X: sparse.csr_array(X.astype(np.int8)),
    ],
    ids=["csr", "coo", "columns", "strided", "big-endian", "integers", "sparse-integers"],
)
@pytest.mark.parametrize(("loss", "backend"), MODULES)
def test_how_x_is_stored_does_not_matter(loss, backend, stored):
    w, b, X, y, weights = data(loss, 70_001, 7)
    X = X.round()
    check(module(loss, backend), w, b, X, y, weights, stored(X))


@pytest.mark.parametrize(("loss", "backend"), MODULES)
def test_a_sparse_row_may_repeat_its_columns_in_any_order(loss, backend):
    w, b, _, y, _ = data(loss, 3, 3)
    X = sparse.csr_array(([1.0, 2, 3, 4, 5], [2, 0, 2, 1, 1], [0, 3, 3, 5]), shape=(3, 3))
    check(module(loss, backend), w, b, X.toarray(), y, None, X)


@pytest.mark.parametrize(("loss", "backend"), MODULES)
def test_single_precision_keeps_its_digits_over_many_rows(loss, backend):
    w, b, X, y, _ = data(loss, 400_000, 4)
    X = np.abs(X).astype(np.float32)
    check(module(loss, backend), w, b, X.astype(float), y, None, X, 3e-6)


@slow
@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_the_jax_module_gives_the_same_sums(loss):
    w, b, X, y, weights = data(loss, 2001, 5)
    with jax.enable_x64(True):
        check(module(loss, "jax"), w, b, X, y, weights, X)


@slow
@pytest.mark.parametrize("backend", ["numpy", "jax", "numba"])
def test_many_classes_give_the_same_sums(backend):
    w, b, X, y, weights = data("softmax", 300, 3 if backend == "jax" else 101, classes=33)
    with jax.enable_x64(True):
        check(module("softmax", backend), w, b, X, y, weights, X)


@slow
@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_curvature_of_both_signs_and_nan_reach_the_hessian(backend):
    code = module("focal", backend)
    for d in (5, 403):
        w, b, X, y, _ = data("focal", 3001, d)
        h, A = code.pointwise_hessian(X @ (4 * w) + b, y), np.column_stack([X, np.ones(len(X))])
        assert h.min() < 0 < h.max()
        np.testing.assert_allclose(code.hessian(4 * w, b, X, y), A.T * h @ A / len(X), atol=1e-14)
        X[7, 0] = np.nan
        assert np.isnan(code.hessian(w, b, X, y)).all()


@pytest.mark.parametrize(("loss", "backend"), MODULES)
def test_many_scores_give_what_a_few_do(loss, backend):
    w, b, X, y, _ = data(loss, 150_000, 2)
    z, code = 30 * (X @ w + b), module(loss, backend)
    many = code.pointwise_gradient_and_hessian(z.reshape(3, -1, *b.shape), y.reshape(3, -1))
    few = code.pointwise_gradient_and_hessian(z[::499], y[::499])
    for whole, part in zip(many, few, strict=True):
        np.testing.assert_allclose(whole.reshape(z.shape)[::499], part, rtol=1e-15)
    assert code.pointwise_loss(z[0], y[0]).shape == ()
    assert code.pointwise_gradient(z[:0], y[:0]).shape == z[:0].shape


@pytest.mark.parametrize(("loss", "backend"), MODULES)
def test_a_bad_label_in_the_last_block_is_found(loss, backend):
    w, b, X, y, _ = data(loss, 200_003, 3)
    y[-1], code = 7, module(loss, backend)
    for function in (code.loss, code.gradient, code.loss_and_gradient, code.hessian):
        with pytest.raises(ValueError, match="but one is 7"):
            function(w, b, X, y)
    with pytest.raises(ValueError, match="but one is 7"):
        code.pointwise_loss(X @ w + b, y)


@pytest.mark.parametrize(("loss", "backend"), MODULES)
def test_a_sample_with_no_weight_may_have_an_infinite_loss(loss, backend):
    w, b, X, y, weights = data(loss, 50, 3)
    w, weights[0], code = 4 * np.sign(w), 0, module(loss, backend)
    expected = code.loss_and_gradient(w, b, X, y, sample_weight=weights)
    X[0, 0] = 1e308
    for y[0] in (0, 1):
        value, gradient = code.loss_and_gradient(w, b, X, y, sample_weight=weights)
        assert value == expected[0]
        assert np.array_equal(np.append(*gradient), np.append(*expected[1]))


@slow
@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_lanes_that_overrun_a_row_take_nothing_from_beyond_it(loss):
    for n, d in product((1, 4, 5, 8, 13, 260), (1, 2, 7, 8, 9, 16, 17)):
        w, b, X, y, _ = data(loss, n, d)
        beside_nans = np.vstack([X, np.full((8, d), np.nan)])[:n]
        value, gradient = module(loss, "numba").loss_and_gradient(w, b, beside_nans, 1.0 * y, 0.5)
        expected = by_the_book(w, b, X, y, np.ones(n))
        np.testing.assert_allclose([value, *np.append(*gradient)], np.append(*expected[:2]), 1e-10)


@pytest.mark.parametrize(("loss", "backend"), MODULES)
def test_a_sample_with_no_weight_may_have_any_label(loss, backend):
    (w, b, X, y, weights), code = data(loss, 50, 3), module(loss, backend)
    weights[0] = 0
    expected = code.loss_and_gradient(w, b, X, y, sample_weight=weights)[0]
    y[0] = -7
    assert code.loss_and_gradient(w, b, X, y, sample_weight=weights)[0] == pytest.approx(expected)


@pytest.mark.parametrize(("loss", "backend"), MODULES)
def test_memory_does_not_grow_with_a_mapped_matrix(loss, backend, tmp_path):
    w, b, X, y, weights = data(loss, 250_000, 2)
    peaks, values = [], []
    for copies in (1, 1, 16):  # the first run compiles
        np.save(path := tmp_path / f"{len(peaks)}.npy", np.tile(X, (copies, 1)))
        arguments = np.load(path, mmap_mode="r"), np.tile(y, copies), 0, 0, np.tile(weights, copies)
        tracemalloc.start()
        values.append(module(loss, backend).loss_and_gradient(w, b, *arguments)[0])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert values[2] == pytest.approx(values[1], rel=1e-13)
    # Each thread has its own blocks. A number for each added row would take 3e7.
    assert peaks[2] < peaks[1] + 1.5e7


@slow
def test_callers_in_many_threads_get_one_answer():
    code, (w, b, X, y, _) = module("logistic", "numba"), data("logistic", 200_003, 3)
    with ThreadPoolExecutor(6) as pool:
        values = set(pool.map(lambda _: code.loss_and_gradient(w, b, X, y)[0], range(12)))
    assert len(values) == 1


@slow
def test_a_forked_child_gets_threads_of_its_own(tmp_path):
    (tmp_path / "generated.py").write_text(source("logistic", "numba"))
    script = (
        "import os, numpy as np, generated\n"
        "arguments = np.ones(4), 0.0, np.ones((300_000, 4)), np.ones(300_000)\n"
        "before = generated.gradient(*arguments)[1]\n"
        "if os.fork() == 0: os._exit(int(generated.gradient(*arguments)[1] != before))\n"
        "raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))"
    )
    threads = os.environ | {"NUMBA_NUM_THREADS": "2"}
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=threads, check=True, timeout=120
    )


def hard_arguments(dtype):
    random, info = np.random.default_rng(0), np.finfo(dtype)
    top, bottom = np.log(info.max), np.log(info.smallest_subnormal)
    edges = [top - 0.01, top + 0.01, -bottom, info.smallest_subnormal, info.max, np.inf, np.nan]
    sizes = np.concatenate(
        [
            np.exp(random.uniform(bottom, top - 0.01, 3000)),
            random.uniform(0, 3, 6000),
            random.uniform(0, 5 - bottom, 3000),
            1 + random.normal(size=1000) * 10.0 ** random.uniform(-16, -1, 1000),
            [0, 1, 0.5, 2**0.5, 40, 2.0**60, 2.0**-100, *edges],
        ]
    )
    return np.concatenate([sizes, -sizes]).astype(dtype)


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("backend", "name", "dtype"),
    [("jax", name, np.float64) for name in BACKENDS["jax"].own_functions]
    + [("numba", name, t) for name in BACKENDS["numba"].own_functions for t in DTYPES],
)
def test_a_modules_own_elementary_functions_match_the_c_librarys(backend, name, dtype):
    program = Program(read_loss(as_request("squared")), (call(name, Z),) * 3, (), (), ())
    own, x = getattr(load(emit(program, backend), "generated"), f"_{name}"), hard_arguments(dtype)
    if backend == "jax":  # XLA counts subnormal numbers as 0
        x = x[~((abs(x) > 0) & (abs(x) < 1e-300))]
    with jax.enable_x64(True), np.errstate(all="ignore"):
        found = jax.jit(own)(x) if backend == "jax" else [*map(own, x)]
        expected = getattr(np, name)(x.astype(np.longdouble)).astype(dtype)
    info = np.finfo(dtype)
    np.testing.assert_allclose(found, expected, 2 * info.eps, 2 * info.smallest_subnormal)


@slow
@pytest.mark.parametrize("loss", ["logistic", "softmax"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_modules_pass_ruff(loss, backend):
    for command in (["check", "--select", "B,C4,E,F,I,RUF,SIM,UP,W"], ["format", "--diff"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--isolated", "-"]
        result = subprocess.run(ruff, input=source(loss, backend), text=True, capture_output=True)
        assert result.returncode == 0, result.stdout


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(pipeline, "find_spec", lambda name: None)
    with pytest.raises(BadInput, match=r"pip install 'lossproof\[numba\]'"):
        pipeline.verify(as_request("logistic"), ["numba"], print)


@pytest.mark.parametrize("backend", ["numpy", pytest.param("jax", marks=slow)])
@pytest.mark.parametrize("name", ["k", "q", "s", "rest", "value", "lambda"])
def test_a_parameter_keeps_its_name_unless_the_code_needs_it(name, backend):
    formula = f"-{name} * log(exp(z_y) / sum_j exp(z_j))"
    loss = read_loss(as_request(formula, params={name: 2}))
    scaled = symbol(name) * Z  # so that each result is a multiple of the parameter
    rule = chain_rule(analyse(as_request("softmax")))
    program = Program(loss, (scaled,) * 4, (), (), (), chain_rule=rule)
    code = load(emit(program, backend), "generated")
    keyword = name if len(name) == 1 else f"{name}_"
    arguments = data("softmax", 5, 2)[:4]
    for function in (code.loss, code.hessian):
        thrice = function(*arguments, **{keyword: 6.0})
        np.testing.assert_allclose(thrice, 3 * function(*arguments), rtol=1e-4)


@slow
@pytest.mark.parametrize("loss", ["probit", "squared-log", "quantile"])
def test_fitted_helpers_domains_and_kinks_verify_in_numba(loss):
    z, y = np.float32([-0.5, 0.25, 3]), np.float32([1, 0, 1])
    found, expected = (module(loss, b).pointwise_gradient(z, y) for b in ("numba", "numpy"))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, rtol=1e-6)
