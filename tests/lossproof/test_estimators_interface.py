"""The estimators as scikit-learn users meet them."""

import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import check_estimator

from lossproof import BadInput, LinearClassifier, LinearRegressor
from lossproof._fit import stored_loss

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

X, y = datasets.load_breast_cancer(return_X_y=True)
X = scale(X[:, :8])
slow = pytest.mark.slow


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        LinearClassifier(),
        LinearRegressor(),
        pytest.param(LinearClassifier(l1=0.01), marks=slow),
        pytest.param(LinearClassifier("softmax"), marks=slow),
        pytest.param(LinearClassifier("hinge"), marks=slow),
        pytest.param(LinearClassifier("cloglog"), marks=slow),
        pytest.param(LinearRegressor(l2=0.01, l1=0.01), marks=slow),
        pytest.param(LinearRegressor("huber", l2=0.01), marks=slow),
        pytest.param(LinearRegressor("poisson", l2=0.01), marks=slow),
    ],
    ids=repr,
)
def test_scikit_learns_checks_pass(model):
    results = check_estimator(model, on_fail=None)
    assert len(results) > 50
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_a_grid_over_a_catalogue_parameter_verifies_one_module(monkeypatch):
    stored_loss._stored.cache_clear()
    asked, verified = set(), stored_loss._verified
    monkeypatch.setattr(stored_loss, "_verified", lambda *key: asked.add(key) or verified(*key))
    grid = {"linearregressor__params": [{"tau": tau} for tau in (0.1, 0.5, 0.9)]}
    pipeline = make_pipeline(StandardScaler(), LinearRegressor("quantile"))
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(
        X[:, 1:], X[:, 1] + X[:, 0]
    )
    assert search.best_params_ == {"linearregressor__params": {"tau": 0.5}}
    assert len(asked) == 1


def test_data_frames_sparse_matrices_and_any_labels_give_one_model():
    plain = LinearClassifier().fit(X, y)
    frame, names = pd.DataFrame(X, columns=list("abcdefgh")), np.array(["ill", "well"])
    for features in (frame, sparse.coo_array(X), np.asfortranarray(X), X.tolist()):
        for labels in (names[y], y == 1, 10 * y - 3, pd.Series(names[y], dtype="category")):
            model = LinearClassifier().fit(features, labels)
            np.testing.assert_allclose(model.coef_, plain.coef_, rtol=1e-9)
            assert np.array_equal(model.predict(features), model.classes_[plain.predict(X)])
    with pytest.raises(ValueError, match="feature names"):
        LinearClassifier().fit(frame, y).predict(frame.iloc[:, ::-1])


def test_both_tails_of_a_probability_keep_their_digits():
    model = LinearClassifier().fit(X, y)
    far = 100 * X[:20] / np.abs(model.decision_function(X[:20]))[:, None]
    smaller = model.predict_log_proba(far).min(axis=1)
    np.testing.assert_allclose(smaller, -np.abs(model.decision_function(far)), rtol=1e-12)


@pytest.mark.slow
def test_a_typed_loss_finds_its_own_labels():
    typed = LinearClassifier("log(1 + exp(-y*z))").fit(X, y)
    np.testing.assert_allclose(typed.coef_, LinearClassifier().fit(X, y).coef_, rtol=1e-9)
    assert not hasattr(typed, "predict_proba")


def test_a_path_is_its_separate_fits_in_fewer_steps():
    strengths = np.geomspace(1e-3, 0.5, 12)
    path = LinearClassifier(l2=0).path(X, y, l1=strengths)
    apart = [LinearClassifier(l2=0, l1=l1).fit(X, y) for l1 in strengths]
    for warm, cold in zip(path, apart, strict=True):
        assert warm.get_params() == cold.get_params()
        np.testing.assert_allclose(warm.coef_, cold.coef_, atol=1e-7)
    assert not path[-1].coef_.any()
    assert sum(m.n_iter_ for m in path) < 0.8 * sum(m.n_iter_ for m in apart)


@pytest.mark.parametrize(
    ("model", "features", "labels", "message"),
    [
        (LinearClassifier(), np.where(X > 3, np.nan, X), y, "contains NaN"),
        (LinearClassifier(), sparse.csr_array(np.where(X > 3, np.inf, X)), y, "contains infinity"),
        (LinearClassifier(), X, np.arange(len(y)) % 3 / 2, "continuous"),
        (LinearRegressor(), X, np.where(y, np.nan, 1), "contains NaN"),
        (LinearClassifier(), X, 0 * y, "one class"),
        (LinearClassifier(class_weight={0: 0, 1: 1}), X, y, "one class"),
        (LinearClassifier(), X, X[:, 0], "Unknown label type"),
        (LinearClassifier(), X, y + 0.5, "Unknown label type"),
        (LinearRegressor("poisson"), X, y - 1, "each label must be 0 or more, but one is -1"),
        (LinearClassifier("hinge"), X, np.arange(len(y)) % 3, "OneVsRestClassifier"),
        (LinearRegressor("softmax"), X, y, "needs LinearClassifier"),
        (LinearClassifier("logistc"), X, y, "did you mean 'logistic'"),
        (LinearRegressor("quantile", params={"tau": 2}), X, y, "tau"),
        (LinearRegressor(l2=-1), X, y, "'l2' parameter"),
        (LinearRegressor(l1=np.nan), X, y, "'l1' parameter"),
        (LinearRegressor(solver="adam"), X, y, "'solver' parameter"),
    ],
)
def test_bad_input_is_named(model, features, labels, message):
    with pytest.raises(ValueError, match=message):
        model.fit(features, labels)
    assert not hasattr(model, "coef_")


@slow
def test_a_loss_with_the_wrong_sign_is_refused():
    with pytest.raises(BadInput, match="does not push the scores"):
        LinearClassifier("log(1 + exp(y*z))").fit(X, y)


def test_separable_data_is_reported():
    with pytest.warns(ConvergenceWarning, match="no optimum.*set l2 above 0"):
        model = LinearClassifier(l2=0).fit(X, X[:, 0] > 0)
    assert not model.converged_
    assert model.score(X, X[:, 0] > 0) == 1


@pytest.mark.slow
def test_a_pickle_is_plain_and_needs_no_cache(tmp_path, monkeypatch):
    model = LinearClassifier().fit(X, y)
    saved = pickle.dumps(model, protocol=2)
    used = {name for code, name, _ in pickletools.genops(saved) if code.name == "GLOBAL"}
    assert {n for n in used if not n.startswith(("numpy", "_codecs", "__builtin__"))} == {
        "lossproof.estimators LinearClassifier"
    }
    monkeypatch.setenv("LOSSPROOF_CACHE", str(tmp_path))
    script = (
        "import pickle, sys; print(pickle.load(sys.stdin.buffer).predict_proba([[0] * 8])[0, 1])"
    )
    output = subprocess.check_output([sys.executable, "-c", script], input=saved)
    assert float(output) == model.predict_proba([[0] * 8])[0, 1]
    assert not any(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_pickles_of_the_first_format_still_open():
    with open(Path(__file__).parents[1] / "data" / "fitted_format_1.pickle", "rb") as file:
        saved = pickle.load(file)
    rows = saved["X"]
    np.testing.assert_allclose(saved["classifier"].predict_proba(rows), saved["probabilities"])
    np.testing.assert_allclose(saved["regressor"].predict(rows), saved["means"])
    np.testing.assert_allclose(saved["objective"](np.ones(1), np.zeros(1)), [[-0.5], [0.25]])


def test_an_option_newer_than_the_pickle_gets_its_default():
    model = LinearRegressor(l2=3.0)
    del model.batch_size
    assert pickle.loads(pickle.dumps(model)).get_params() == LinearRegressor(l2=3.0).get_params()


def test_a_search_can_vary_one_parameter_of_the_loss():
    X, y = np.linspace(0, 1, 40)[:, None], np.sin(np.arange(40))
    given = {"tau": 0.5}
    search = GridSearchCV(
        LinearRegressor("quantile", params=given),
        {"params__tau": [0.1, 0.9]},
        scoring=lambda model, X, y: model.predict(X).mean(),
        cv=2,
    )
    assert search.fit(X, y).best_estimator_.params == {"tau": 0.9}
    assert given == {"tau": 0.5}


def test_a_fit_on_an_array_forgets_the_columns_of_an_earlier_frame():
    model = LinearClassifier().fit(pd.DataFrame(X, columns=list("abcdefgh")), y).fit(X[:, :3], y)
    assert model.n_features_in_ == 3
    assert not hasattr(model, "feature_names_in_")
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(X, y[1:])


@pytest.mark.parametrize("option", [{"fit_intercept": 1}, {"batch_size": 32.0}, {"l2": -1}])
def test_a_bad_option_is_refused_even_if_it_equals_the_default(option):
    with pytest.raises(ValueError, match=f"The '{next(iter(option))}' parameter"):
        LinearClassifier(**option).fit(X, y)
