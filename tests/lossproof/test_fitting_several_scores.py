"""Linear and boosted fits of losses that have several scores, or data."""

import pickle
import runpy

import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xgboost
from scipy import optimize, sparse, special
from sklearn.model_selection import GridSearchCV

from lossproof import (
    BadInput,
    BoostedClassifier,
    BoostedRegressor,
    LinearClassifier,
    LinearRegressor,
    boosting_objective,
)
from numeric.solvers import dense_hessian

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::UserWarning")]
each_library = pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
SMALL = {"n_estimators": 40, "learning_rate": 0.2, "max_depth": 2, "n_jobs": 1}
CENSORED = {"loss": "y*exp(-z) + event*z", "labels": "positive", "data": {"event": "binary"}}

random = np.random.default_rng(0)
X = random.normal(size=(800, 3))
A, noise = sm.add_constant(X, prepend=False), random.normal(size=len(X))
mu, s = 5 + 2 * X[:, 0], 0.6 * X[:, 1] - 0.5
y = mu + np.exp(s) * noise
lives, ends = random.exponential(np.exp(X[:, 0])), random.exponential(size=len(X))
times, event = np.minimum(lives, ends), lives < ends


@pytest.mark.parametrize("how", ["dense", "sparse", "without the matrix"])
def test_a_linear_location_and_scale_is_the_maximum_likelihood(how, monkeypatch):
    def mean_loss(theta):
        location, scale = (A @ theta.reshape(4, 2)).T
        return np.mean(((y - location) / np.exp(scale)) ** 2 / 2 + scale)

    if how == "without the matrix":
        monkeypatch.setattr(dense_hessian, "LARGEST_MATRIX", 1)
    best = optimize.minimize(mean_loss, np.r_[np.zeros(6), 5, 0], tol=1e-10).x.reshape(4, 2)
    model = LinearRegressor("gaussian").fit(sparse.csr_array(X) if how == "sparse" else X, y)
    np.testing.assert_allclose(model.predict(X), A @ best, atol=1e-5)
    assert model.score(X, y) == pytest.approx(-mean_loss(best) - np.log(2 * np.pi) / 2)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_constant_scale_gives_least_squares(unit):
    model = LinearRegressor("gaussian", constant_scores="s").fit(X, y * unit)
    theirs, summary = sm.OLS(y * unit, A).fit(), model.summary()
    assert summary.names == ["x0 (mu)", "x1 (mu)", "x2 (mu)", "intercept (mu)", "intercept (s)"]
    np.testing.assert_allclose(
        summary.estimates, [*theirs.params, np.log(theirs.ssr / 800) / 2], rtol=1e-6
    )
    expected = [*theirs.bse * np.sqrt(796 / 800), (2 * 800) ** -0.5]
    np.testing.assert_allclose(summary.standard_errors, expected, rtol=1e-6)


def test_a_penalty_leaves_a_constant_score_constant():
    for options in ({"l1": 0.1}, {"l2": 0.1}, {"solver": "lbfgs"}):
        model = LinearRegressor("gaussian", constant_scores="s", **options).fit(X, y)
        assert model.coef_[0, 0] > 1 and not model.coef_[1].any()


def test_a_kinked_loss_of_two_scores():
    held = LinearRegressor("laplace", constant_scores="s").fit(X, y)
    median = LinearRegressor("quantile").fit(X, y).predict(X)
    np.testing.assert_allclose(held.predict(X)[:, 0], median, atol=1e-6)
    assert held.intercept_[1] == pytest.approx(np.log(np.abs(y - median).mean()))
    np.testing.assert_allclose(
        LinearRegressor("laplace").fit(X, y).coef_, [[2, 0, 0], [0, 0.6, 0]], atol=0.08
    )


def test_censored_times_are_a_poisson_model_of_the_events():
    model = LinearRegressor(**CENSORED, covariance="model").fit(X, times, event=event)
    theirs = sm.GLM(event, A, sm.families.Poisson(), exposure=times).fit(tol=1e-13)
    np.testing.assert_allclose(model.summary().estimates, -theirs.params, rtol=1e-6)
    np.testing.assert_allclose(model.covariance_, theirs.cov_params(), rtol=1e-5)
    search = GridSearchCV(LinearRegressor(**CENSORED), {"l2": [100, 0.01]}, cv=2)
    assert search.fit(X, pd.DataFrame({"time": times, "event": event})).best_params_ == {"l2": 0.01}


def test_an_offset_for_each_class():
    classes, shift = np.digitize(y, [4, 6]), np.random.default_rng(1).normal(size=(3, 3))
    plain = LinearClassifier(l2=0).fit(X, classes)
    moved = LinearClassifier(l2=0).fit(X, classes, offset=X @ shift)
    np.testing.assert_allclose(
        moved.predict_proba(X, offset=X @ shift), plain.predict_proba(X), atol=1e-7
    )
    np.testing.assert_allclose(moved.covariance_, plain.covariance_, atol=1e-7)


def test_rows_of_probabilities_are_weighted_classes():
    p = np.random.default_rng(1).dirichlet([1, 1, 1], len(X)) * np.exp(X)
    p /= p.sum(axis=1, keepdims=True)
    soft = LinearClassifier("soft-cross-entropy", l2=0).fit(X, p)
    hard = LinearClassifier(l2=0).fit(X.repeat(3, axis=0), np.tile([0, 1, 2], len(X)), p.ravel())
    np.testing.assert_allclose(soft.predict_proba(X), hard.predict_proba(X), atol=1e-7)
    for labels in (p, p.argmax(axis=1)):
        trees = BoostedClassifier("soft-cross-entropy", **SMALL).fit(X, labels)
        assert trees.score(X, labels) > 0.95 * soft.score(X, labels)


def test_smoothed_labels_have_an_optimum_on_separable_data():
    classes = np.arange(30) % 3
    model = LinearClassifier("smoothed-cross-entropy", l2=0).fit(np.eye(3)[classes, :2], classes)
    assert model.converged_
    assert model.predict_proba([[1, 0]])[0, 0] == pytest.approx(0.9 + 0.1 / 3)


@each_library
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_trees_learn_a_location_and_a_scale(library, unit):
    # 80 trees in all: CatBoost grows one for both scores, and the others one for each.
    options = SMALL | {"n_estimators": 80 if library == "catboost" else 40}
    model = BoostedRegressor("gaussian", library, **options).fit(
        X, y * unit, eval_set=(X, y * unit)
    )
    found = pickle.loads(pickle.dumps(model)).predict(X)
    assert np.std(found[:, 0] / unit - mu) < 0.25 * np.std(mu)
    assert np.sqrt(np.mean((found[:, 1] - np.log(unit) - s) ** 2)) < 0.55 * np.std(s)
    assert model.validation_loss_[-1] == pytest.approx(-model.score(X, y * unit), rel=1e-6)


@each_library
@pytest.mark.parametrize("loss", ["gaussian", "laplace"])
def test_trees_keep_a_constant_score_at_its_best(library, loss):
    offset = np.c_[10 * X[:, 2], np.zeros(len(X))]
    y = mu + offset[:, 0] + noise / 2
    model = BoostedRegressor(loss, library, constant_scores="s", **SMALL).fit(X, y, offset=offset)
    location, scale = model.predict(X, offset=offset).T
    power = 2 if loss == "gaussian" else 1
    np.testing.assert_allclose(
        np.exp(power * scale), np.mean(np.abs(y - location) ** power), rtol=1e-6
    )
    assert np.std(y - location) < 0.6


@each_library
def test_trees_use_each_rows_data(library):
    model = BoostedRegressor(library=library, **CENSORED, **SMALL | {"max_depth": 1})
    z = model.fit(X, times, event=event, eval_set=(X, times, {"event": event})).predict(X)
    assert np.sqrt(np.mean((z - X[:, 0]) ** 2)) < 0.35
    assert model.validation_loss_[-1] == pytest.approx(np.mean(times * np.exp(-z) + event * z))


@pytest.mark.parametrize("constant", [None, "s"])
def test_the_objective_trains_two_scores_in_the_native_apis(constant, tmp_path):
    boosting_objective("gaussian", constant_scores=constant).save(tmp_path / "saved.py")
    objective = runpy.run_path(str(tmp_path / "saved.py"))["objective"]
    start = np.tile(objective.starting_score(y), (len(y), 1))
    np.testing.assert_allclose(start[0], [y.mean(), np.log(y.std())], rtol=1e-6)
    options = {"num_class": 2, "max_depth": 2, "learning_rate": 0.2, "nthread": 1}
    data = xgboost.DMatrix(X, y, base_margin=start)
    first = xgboost.train(options, data, 40, obj=objective).predict(data, output_margin=True)
    options |= {"objective": objective, "verbose": -1}
    second = start + lightgbm.train(options, lightgbm.Dataset(X, y, init_score=start), 40).predict(
        X
    )
    for z in map(objective.predict, (first, second)):
        assert np.std(z[:, 0] - mu) < 0.25 * np.std(mu)
        assert np.ptp(z[:, 1]) == 0 if constant else np.corrcoef(z[:, 1], s)[0, 1] > 0.8


def test_the_objective_takes_data_for_its_rows():
    objective = boosting_objective(**CENSORED)
    start = objective.with_data(event=event).starting_score(times)
    assert start == pytest.approx(np.log(times.sum() / event.sum()))
    with pytest.raises(BadInput, match="give with_data each by name"):
        objective.with_data(event=event[:5])(times, 0 * times)


@pytest.mark.parametrize(
    ("model", "more", "message"),
    [
        (LinearRegressor(**CENSORED), {}, "takes the data event"),
        (LinearRegressor(**CENSORED), {"event": 2 * event}, "needs event = 0 or event = 1"),
        (BoostedRegressor(**CENSORED), {"event": event[:9]}, "event must have shape"),
        (LinearRegressor("gaussian", constant_scores="sigma"), {}, "has the scores mu, s"),
        (BoostedRegressor("gaussian", constant_scores=["mu", "s"]), {}, "but not all"),
        (LinearRegressor("gaussian"), {"offset": times}, r"shape, \(800, 2\)"),
    ],
)
def test_bad_input_is_named(model, more, message):
    with pytest.raises(BadInput, match=message):
        model.fit(X, times, **more)


def drawn_from(loss):
    """Labels and data whose first score is 1 + x0/2, and whose second is 0.7."""
    random, m, r = np.random.default_rng(2), 1 + X[:, 0] / 2, np.exp(0.7)
    if loss == "weibull":
        lives = np.exp(m) * random.weibull(r, len(X))
        return np.minimum(lives, 4), {"event": lives < 4}
    return {
        "negative-binomial": random.negative_binomial(r, r / (r + np.exp(m))),
        "beta": random.beta(special.expit(m) * r, special.expit(-m) * r).clip(1e-9, 1 - 1e-9),
        "ordinal-logit": np.digitize(m + random.logistic(size=len(X)), [0, r]),
    }[loss], {}


@pytest.mark.parametrize("loss", ["negative-binomial", "beta", "weibull", "ordinal-logit"])
def test_lines_and_trees_recover_the_scores_of_a_likelihood(loss):
    labels, data = drawn_from(loss)
    line = LinearRegressor(loss).fit(X, labels, **data)
    assert line.converged_
    np.testing.assert_allclose(line.coef_, [[0.5, 0, 0], [0, 0, 0]], atol=0.2)
    np.testing.assert_allclose(line.intercept_, [1, 0.7], atol=0.2)
    for library in ("lightgbm", "xgboost", "catboost"):
        trees = BoostedRegressor(loss, library, constant_scores="s", **SMALL | {"max_depth": 1})
        first, second = trees.fit(X, labels, **data).predict(X).T
        assert np.std(first - X[:, 0] / 2) < 0.25
        assert second[0] == pytest.approx(0.7, abs=0.2)


@pytest.mark.parametrize("loss", ["brier", "hinge", "squared-hinge"])
def test_lines_and_trees_classify_by_other_losses_than_softmax(loss):
    classes, loss = np.digitize(y, [4, 6]), f"multiclass-{loss}"
    bar = LinearClassifier().fit(X, classes).score(X, classes) - 0.03
    line = LinearClassifier(loss).fit(X, classes)
    assert line.score(X, classes) > bar
    assert hasattr(line, "predict_proba") == (loss == "multiclass-brier")
    for library in ("lightgbm", "xgboost", "catboost"):
        assert BoostedClassifier(loss, library, **SMALL).fit(X, classes).score(X, classes) > bar


@pytest.mark.parametrize("l1", [0, 0.05])
def test_a_multiclass_hinge_loss_reaches_the_optimum_of_its_linear_program(l1):
    classes, n = np.digitize(y[:60], [4, 6]), 60
    weights, offset = 1.0 + np.arange(n) % 3, np.random.default_rng(3).normal(size=(n, 3))
    rows, rivals = np.nonzero(np.arange(3) != classes[:, None])
    signs = np.eye(3)[rivals] - np.eye(3)[classes[rows]]
    margins = (A[rows, :, None] * signs[:, None]).reshape(2 * n, 12)
    # The unknowns are theta's positive and negative parts, and each rival's shortfall.
    costs = np.r_[np.tile([l1] * 9 + [0] * 3, 2), weights[rows] / weights.sum()]
    limits = -1 - (offset[rows] * signs).sum(axis=1)
    best = optimize.linprog(costs, np.c_[margins, -margins, -np.eye(2 * n)], limits)
    model = LinearClassifier("multiclass-hinge", l1=l1, l2=0)
    model.fit(X[:n], classes, weights, offset=offset)
    assert model.converged_
    assert model.objective_ == pytest.approx(best.fun, rel=1e-7)


@each_library
def test_default_trees_with_a_learnt_scale_beat_the_constant(library):
    model = BoostedRegressor("gaussian", library, n_jobs=1).fit(X[:400], y[:400])
    trees, constant = (
        np.mean(s + (y[400:] - mu) ** 2 * np.exp(-2 * s) / 2)
        for mu, s in (model.predict(X[400:]).T, model.starting_score_)
    )
    assert trees < constant - 0.3


def test_trees_are_small_only_by_default_and_for_several_learnt_scores():
    def most_leaves(loss="gaussian", **options):
        model = BoostedRegressor(loss, n_estimators=3, n_jobs=1, **options).fit(X, y)
        return max(tree["num_leaves"] for tree in model.booster_.dump_model()["tree_info"])

    assert most_leaves() == 4
    assert most_leaves(num_leaves=20, min_child_samples=5) == 20
    assert most_leaves("squared") > 20 and most_leaves(constant_scores="s") > 20
