"""The solvers, on data chosen to be hard for them."""

import numpy as np
import pytest
from scipy import sparse, special
from sklearn import datasets, linear_model
from sklearn.preprocessing import scale

from derive.losses.spec_options import as_request
from lossproof._fit.stored_loss import code_of, stored_loss
from numeric.solvers import Problem, Settings, solve
from numeric.solvers.newton import fast_newton
from numeric.solvers.settings import Trace


def code(loss, **options):
    return code_of(stored_loss(as_request(loss, **options)))


def correlated(n, d, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d)) + 2 * random.normal(size=(n, 1))
    z = X[:, :4] @ [1, -1, 0.5, -0.25]
    return X, 1.0 * (random.random(n) < special.expit(z))


def violation(X, y, solution, l2, l1):
    """Of the logistic objective's optimality conditions, worked out independently."""
    r = (special.expit(X @ solution.w + solution.b) - y) / len(y)
    g = X.T @ r + l2 * solution.w
    off = np.where(solution.w == 0, np.abs(g) - l1, np.abs(g + l1 * np.sign(solution.w)))
    return max(off.max(), abs(r.sum()))


@pytest.mark.parametrize("l1", [0, 0.02])
@pytest.mark.parametrize("solver", ["newton", "lbfgs", "gd", "sgd"])
def test_each_teaching_solver_descends_from_zero_to_the_same_minimum(solver, l1):
    X, y = correlated(300, 5)
    problem = Problem(code("logistic"), scale(X), y, l2=0.05, l1=l1)
    best, found = solve(problem), solve(problem, Settings(solver))
    objectives = found.history["objective"]
    assert objectives[0] == pytest.approx(np.log(2))
    assert {len(column) for column in found.history.values()} == {len(objectives)}
    assert np.array_equal(found.history["w"][-1], found.w)
    assert found.objective == pytest.approx(best.objective, rel=1e-3 if solver == "sgd" else 1e-12)
    assert found.optimality == pytest.approx(violation(scale(X), y, found, 0.05, l1), abs=1e-13)
    if solver != "sgd":
        assert found.status == "converged"
        assert np.diff(objectives).max() < 1e-14
        assert np.array_equal(found.w == 0, best.w == 0)


def test_a_fixed_rate_gives_the_textbook_update():
    X, y = correlated(50, 4)
    found = solve(Problem(code("logistic"), X, y), Settings("gd", learning_rate=0.1, max_iter=1))
    np.testing.assert_allclose(found.w, -0.1 * X.T @ (0.5 - y) / 50)
    assert found.status == "stopped"


def test_newton_doubles_its_digits():
    errors = solve(Problem(code("logistic"), *correlated(300, 5)), Settings("newton")).history
    errors = errors["optimality"][errors["optimality"] > 1e-14]
    assert errors[-1] < 100 * errors[-2] ** 2 < errors[-2]


def test_a_small_gradient_on_badly_scaled_data_is_not_called_convergence():
    X, y = correlated(300, 4)
    found = solve(Problem(code("logistic"), X * [1e9, 1, 1, 1], y), Settings("gd"))
    assert found.status == "stopped"


@pytest.mark.parametrize("as_input", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("n", [400, 30_000])
def test_units_and_offsets_do_not_matter(n, as_input):
    X, y = correlated(n, 5)
    units, offsets = np.array([1e-9, 1e9, 1, 1e4, 1]), np.array([0, 0, 0, 1.7e12, 2020])
    plain = solve(Problem(code("logistic"), X, y))
    awkward = solve(Problem(code("logistic"), as_input(X * units + offsets), y))
    assert awkward.status == "converged"
    np.testing.assert_allclose(awkward.w * units, plain.w, atol=1e-6)


def test_a_polynomial_whose_normal_equations_are_singular_in_floats():
    t = np.linspace(0, 1, 200)
    X, y = t[:, None] ** np.arange(1, 14), np.sin(12 * t)
    found = solve(Problem(code("squared"), X, y))
    best = np.polynomial.Legendre.fit(t, y, 13)(t)
    np.testing.assert_allclose(X @ found.w + found.b, best, atol=1e-6)
    assert found.status == "converged"


@pytest.mark.parametrize(
    ("n", "d", "l2", "l1"),
    [
        (40_000, 12, 1e-4, 0),
        (40_000, 12, 0, 3e-3),
        (3000, 300, 1e-3, 0),
        (100, 900, 0, 0.01),
        (60, 3000, 0.1, 0),
    ],
)
def test_the_economies_for_large_data_keep_the_answer(n, d, l2, l1):
    X, y = correlated(n, d)
    X[:, -1] = np.isin(np.arange(n), [5, 6, 7, 11])  # a column that samples of the rows miss
    found = solve(Problem(code("logistic"), X, y, l2=l2, l1=l1))
    assert found.status == "converged"
    assert violation(X, y, found, l2, l1) < 1e-7


@pytest.mark.parametrize("l1", [0, 2e-5, 1e-3])
def test_many_sparse_columns_need_no_matrix(l1):
    random = np.random.default_rng(0)
    X = sparse.random_array((3000, 20_000), density=0.002, format="csr", rng=random)
    y = 1.0 * (X @ random.normal(size=20_000) > 0)
    found = solve(Problem(code("logistic"), X, y, l2=1e-4, l1=l1))
    assert found.status == "converged"
    assert violation(X, y, found, 1e-4, l1) < 1e-9


def test_many_classes_and_columns_need_no_matrix():
    X, y = datasets.make_classification(300, 600, n_informative=20, n_classes=5, random_state=0)
    found = solve(Problem(code("softmax"), X, y, l2=1 / 300, classes=5))
    theirs = linear_model.LogisticRegression(solver="newton-cg", tol=1e-12).fit(X, y)
    np.testing.assert_allclose(found.w.T, theirs.coef_, atol=1e-6)


def test_many_classes_on_correlated_columns_take_few_products():
    X, y = datasets.make_classification(3000, 600, n_informative=20, n_classes=5, random_state=0)
    problem = Problem(code("softmax"), X.cumsum(axis=1), y, l2=0.01, classes=5)
    with np.errstate(all="ignore"):
        point, converged = fast_newton(problem, np.zeros(problem.size), Settings(), Trace())
    assert converged
    assert problem.optimality(point) < 1e-8
    assert 0 < problem.work_done.products < 150


@pytest.mark.parametrize("tol", [1e-8, 1e-3])
def test_columns_that_gain_little_still_enter(tol):
    random = np.random.default_rng(0)
    X = sparse.random_array((40_000, 400), density=0.02, format="csr", rng=random)
    z = X @ (3 * random.normal(size=400) * (np.arange(400) % 5 == 0))
    y = 1.0 * (random.random(len(z)) < special.expit(z))
    found = solve(Problem(code("logistic"), X, y, l1=6e-5), Settings(tol=tol))
    assert found.status == "converged"
    assert violation(X, y, found, 0, 6e-5) < tol


def test_a_rare_class_is_not_missed_by_the_sampled_hessian():
    X, y = datasets.make_classification(
        40_000, 100, n_informative=20, weights=[0.99], class_sep=2, flip_y=0, random_state=0
    )
    found = solve(Problem(code("logistic"), X, y, l2=1 / len(y)))
    assert violation(X, y, found, 1 / len(y), 0) < 1e-8
    assert len(found.history["objective"]) < 20


def test_a_memory_mapped_matrix_of_single_floats(tmp_path):
    X, y = correlated(20_000, 6)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert (
        violation(mapped.astype(float), y, solve(Problem(code("logistic"), mapped, y)), 0, 0) < 1e-7
    )


@pytest.mark.slow
@pytest.mark.parametrize("as_input", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("loss", ["logistic", "probit", "poisson"])
@pytest.mark.parametrize("n", [200, 20_000])
def test_a_category_with_only_zeros_leaves_no_optimum(loss, n, as_input):
    X, y = correlated(n, 5)
    category = (np.arange(n) % 17 == 0) & (y == 0)
    X[:, 4] = X[:, 3] + category  # so that the direction is along no axis
    assert solve(Problem(code(loss), as_input(X), y)).status == "no optimum"
    assert solve(Problem(code(loss), as_input(X), y, l2=1e-6)).status == "converged"
    y[np.argmax(category)] = 1
    assert solve(Problem(code(loss), as_input(X), y)).status == "converged"


def test_confident_samples_are_not_mistaken_for_separation():
    X, y = correlated(300, 4)
    X = np.column_stack([X, X[:, 0]])
    X[:20] = np.outer(2 * y[:20] - 1, [50, -50, 0, 0, 50])
    assert solve(Problem(code("logistic"), X, y)).status == "converged"


def test_one_separable_class_among_three_leaves_no_optimum():
    X, y = datasets.load_iris(return_X_y=True)
    assert solve(Problem(code("softmax"), X, y, classes=3)).status == "no optimum"
    assert solve(Problem(code("softmax"), X[:, 1:2], y, classes=3)).status == "converged"


def test_a_penalty_does_not_hold_the_intercept():
    X, y = correlated(50, 4)
    assert solve(Problem(code("poisson"), X, 0 * y, l2=1)).status == "no optimum"


def test_the_hinge_loss_has_an_optimum_on_separable_data():
    X, _ = correlated(100, 4)
    found = solve(Problem(code("hinge"), X, np.sign(X[:, 0])))
    assert (found.status, found.objective) == ("converged", 0)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_kinked_loss_with_many_ties(unit):
    random = np.random.default_rng(0)
    X = random.integers(0, 3, (500, 4)).astype(float)
    y = X @ [1, 2, 0, -1] + random.integers(-1, 2, 500)
    found = solve(Problem(code("quantile"), X, y * unit))
    assert found.status == "converged"
    np.testing.assert_allclose(found.w / unit, [1, 2, 0, -1], atol=1e-9)


@pytest.mark.slow
def test_hubers_loss_on_labels_that_dwarf_its_bend():
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    found = solve(Problem(code("huber"), X, y * 1e6))
    pulls = np.clip(X @ found.w + found.b - y * 1e6, -1, 1)
    assert found.status == "converged"
    assert np.abs(pulls @ X / len(y)).max() < 1e-5


@pytest.mark.slow
def test_a_loss_that_is_not_convex_sees_past_outliers():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 3))
    y = X @ [300, -200, 50] + 1000 + random.normal(0, 0.3, 400)
    y[:80] += random.normal(3000, 500, 80)
    found = solve(Problem(code("1 - exp(-(z - y)^2)"), X, y))
    assert found.status == "converged"
    np.testing.assert_allclose(found.w, [300, -200, 50], atol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("intercept", [True, False])
def test_scores_stay_inside_the_domain(intercept):
    random = np.random.default_rng(0)
    X = random.uniform(0.1, 3, (500, 2))
    y = random.poisson(X @ [2, 0.5])
    found = solve(Problem(code("z - y*log(z)", labels="count"), X, y, intercept=intercept))
    assert found.status == "converged"
    assert np.abs((1 - y / (X @ found.w + found.b)) @ X).max() < 1e-8


def test_sparse_columns_that_are_nearly_alike_fall_back_on_the_matrix():
    random = np.random.default_rng(0)
    first = sparse.random_array((3000, 300), density=0.02, format="csr", rng=random)
    second = first.copy()
    second.data *= 1 + 1e-3 * random.normal(size=second.nnz)
    X, y = sparse.hstack([first, second], format="csr"), random.integers(0, 2, 3000)
    found, dense = (solve(Problem(code("logistic"), A, y, l2=1e-9)) for A in (X, X.toarray()))
    assert found.status == "converged"
    assert found.objective == pytest.approx(dense.objective, rel=1e-13)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("classes", "l1"), [(2, 2e-3), (2, 1e-4), (3, 1e-3), (2, 10.0)])
def test_products_find_the_same_zeros_as_the_exact_active_set(classes, l1, intercept):
    random = np.random.default_rng(0)
    X = sparse.random_array((300, 160), density=0.05, format="csr", rng=random)
    y = (X @ random.normal(size=(160, classes)) + random.gumbel(size=(300, classes))).argmax(axis=1)
    loss, several = ("softmax", classes) if classes > 2 else ("logistic", 0)
    found, exact = (
        solve(Problem(code(loss), A, y, l1=l1, intercept=intercept, classes=several), settings)
        for A, settings in ((X, Settings()), (X.toarray(), Settings("newton")))
    )
    assert found.status == "converged" and found.optimality < 1e-9
    assert found.objective == pytest.approx(exact.objective, rel=1e-13)
    assert np.array_equal(found.w == 0, exact.w == 0)


def scattered(n, d, classes=2):
    random = np.random.default_rng(0)
    X = sparse.random_array((n, d), density=0.02, format="csr", rng=random)
    z = X @ random.normal(size=(d, classes)) + random.gumbel(size=(n, classes))
    return X, z.argmax(axis=1)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("classes", "l2", "l1"), [(2, 1e-4, 0), (2, 0, 2e-4), (3, 1e-4, 0)])
def test_quasi_newton_steps_alone_reach_newtons_minimum(classes, l2, l1, intercept):
    X, y = scattered(20_000, 250, classes)
    loss, several = ("softmax", classes) if classes > 2 else ("logistic", 0)
    problem = Problem(code(loss), X, y, l2=l2, l1=l1, intercept=intercept, classes=several)
    with np.errstate(all="ignore"):
        point, converged = fast_newton(problem, np.zeros(problem.size), Settings(), Trace())
    assert converged and problem.work_done.products == 0
    exact, w = solve(problem, Settings("newton")), problem.unpack(point.theta)[0]
    np.testing.assert_allclose(w, exact.w, atol=1e-7)
    assert np.array_equal(w == 0, exact.w == 0)


def test_a_limit_that_suits_newtons_steps_is_not_spent_on_cheaper_ones():
    found = solve(Problem(code("logistic"), *scattered(20_000, 250), l2=1e-4), Settings(max_iter=9))
    assert found.status == "converged"


@pytest.mark.parametrize("tol", [1e-3, 1e-4])
def test_quasi_newton_steps_do_not_stop_before_a_faint_direction(tol):
    first, y = scattered(20_000, 200)
    second = first.copy()
    second.data *= 1 + 1e-3 * np.random.default_rng(1).normal(size=second.nnz)
    problem = Problem(code("logistic"), sparse.hstack([first, second], format="csr"), y, l2=1e-7)
    least = solve(problem, Settings("newton")).objective
    assert solve(problem, Settings(tol=tol)).objective < least * (1 + 2 * tol**2)


@pytest.mark.parametrize("change", ["none", "huge", "tiny", "nearly collinear"])
def test_columns_that_float32_cannot_hold_keep_the_answer(change):
    X, y = correlated(3000, 140)
    plain = solve(Problem(code("logistic"), X, y), Settings("newton"))
    X[:, 0] *= {"huge": 1e30, "tiny": 1e-30, "nearly collinear": 1e-4}.get(change, 1)
    X[:, 0] += X[:, 1] * (change == "nearly collinear")
    found = solve(Problem(code("logistic"), X, y))
    assert found.status == "converged"
    assert found.objective == pytest.approx(plain.objective, rel=1e-11)
    assert len(found.history["objective"]) < 25


@pytest.mark.parametrize("solver", ["auto", "newton"])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_start_from_an_l1_fit_of_classes_reaches_the_l2_minimum(is_sparse, solver):
    X, y = scattered(2000, 100 if is_sparse else 20, classes=3)
    X = X if is_sparse else X.toarray()
    first = solve(Problem(code("softmax"), X, y, l1=1e-4, classes=3))
    problem = Problem(code("softmax"), X, y, l2=1e-6, classes=3)
    found = solve(problem, Settings(solver), (first.w, first.b))
    theirs = linear_model.LogisticRegression(C=500, solver="newton-cg", tol=1e-13).fit(X, y)
    assert found.status == "converged"
    np.testing.assert_allclose(found.w.T, theirs.coef_, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_tiny_l1_penalty_does_not_hide_a_faint_direction(seed):
    random = np.random.default_rng(seed)
    first = sparse.random_array((1500, 30), density=0.03, format="csr", rng=random)
    second = first.copy()
    second.data *= 1 + 1e-3 * random.normal(size=second.nnz)
    X, y = sparse.hstack([first, second], format="csr"), random.integers(0, 2, 1500)
    least = solve(Problem(code("logistic"), X.toarray(), y, l1=1e-7), Settings("newton")).objective
    found = solve(Problem(code("logistic"), X, y, l1=1e-7), Settings(tol=1e-3))
    assert found.objective < least * (1 + 2e-6)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("logistic", special.logit(0.25)),
        ("poisson", np.log(0.25)),
        ("squared", 0.25),
        pytest.param("probit", special.ndtri(0.25), marks=pytest.mark.slow),
    ],
)
def test_the_start_is_the_best_constant(loss, expected):
    X, y = correlated(40, 4)[0], 1.0 * (np.arange(40) < 10)
    start = solve(Problem(code(loss), X, y)).history["b"][0]
    assert start == pytest.approx(expected, rel=1e-2 if loss == "probit" else 1e-14)
