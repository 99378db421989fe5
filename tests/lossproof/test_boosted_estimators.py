"""The boosted estimators, on all three libraries."""

import pickle
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn import datasets, metrics
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from lossproof import BadInput, BoostedClassifier, BoostedRegressor

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

slow = pytest.mark.slow
LIBRARIES = ["lightgbm", "xgboost", "catboost"]
each_library = pytest.mark.parametrize(
    "library",
    ["lightgbm", pytest.param("xgboost", marks=slow), pytest.param("catboost", marks=slow)],
)
SMALL = {"n_estimators": 30, "max_depth": 3, "n_jobs": 1}
CATBOOSTS_OWN_FAILURES = {
    f"check_sample_weight_equivalence_on_{form}_data": (
        "CatBoost scales l2_leaf_reg by the mean weight, and random_strength by the number of rows"
    )
    for form in ("dense", "sparse")
}

random = np.random.default_rng(0)
X = random.normal(size=(1200, 4))
rare = 1 * (random.random(len(X)) < special.expit(1.5 * X[:, 0] - 4))
amounts = 100 + 10 * X[:, 0] + 5 * np.abs(X[:, 1]) + random.normal(size=len(X))


def regressor(*arguments, **options):
    return BoostedRegressor(*arguments, **SMALL | options)


def classifier(*arguments, **options):
    return BoostedClassifier(*arguments, **SMALL | options)


@slow
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("kind", [BoostedClassifier, BoostedRegressor])
def test_scikit_learns_checks_pass(kind, library):
    model = kind(library=library, n_estimators=12, learning_rate=0.4, max_depth=3, n_jobs=1)
    expected = CATBOOSTS_OWN_FAILURES if library == "catboost" else {}
    results = check_estimator(model, expected_failed_checks=expected, on_skip=None)
    assert len(results) > 50
    assert {r["check_name"] for r in results if r["status"] == "xfail"} == expected.keys()


@slow
def test_in_catboost_a_weight_repeats_a_row_but_for_its_noise_and_its_penalty():
    rows, y, weights = X[:60], amounts[:60], np.arange(60) % 3 + 1

    def predicted(*data, **options):
        return regressor(library="catboost", **options).fit(*data).predict(rows)

    def are_equal(noise, penalty):
        repeated = rows.repeat(weights, axis=0), y.repeat(weights)
        shared = {"random_strength": noise, "bootstrap_type": "No"}
        return np.allclose(
            predicted(rows, y, weights, l2_leaf_reg=penalty, **shared),
            predicted(*repeated, l2_leaf_reg=3, **shared),
        )

    assert are_equal(0, 3 / weights.mean())
    assert not are_equal(0, 3)
    assert not are_equal(1, 3 / weights.mean())


def test_a_pickle_of_the_first_format_still_opens():
    with open(Path(__file__).parents[1] / "data" / "boosted_format_1.pickle", "rb") as file:
        saved = pickle.load(file)
    np.testing.assert_allclose(
        saved["classifier"].predict_proba(saved["X"]), saved["probabilities"]
    )


@slow
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("ignored", [0, 2])
def test_a_class_may_have_no_weight(library, ignored):
    y = np.digitize(X[:200, 0], [-0.5, 0.5])
    model = classifier(library=library, class_weight={ignored: 0}).fit(X[:200], y)
    assert model.predict_proba(X)[:, ignored].max() < 1e-6
    assert model.score(X[:200], y, y != ignored) > 0.95


@each_library
def test_a_reloaded_model_keeps_its_start(library):
    model = classifier(library=library).fit(X, np.array(["no", "yes"])[rare])
    reloaded = pickle.loads(pickle.dumps(model))
    assert np.array_equal(reloaded.predict_proba(X), model.predict_proba(X))
    assert reloaded.predict_proba(X)[:, 1].mean() == pytest.approx(rare.mean(), rel=0.15)
    assert set(reloaded.predict(X)) <= {"no", "yes"}
    assert reloaded.feature_importances_.argmax() == 0


@each_library
def test_a_grid_search_over_the_loss_and_the_library_finds_a_winner(library):
    grid = {"params__tau": [0.1, 0.5], "max_depth": [1, 3]}
    search = GridSearchCV(regressor("quantile", library, n_estimators=15), grid, cv=2)
    assert search.fit(X[:400], amounts[:400]).best_params_ == {"params__tau": 0.5, "max_depth": 3}
    search = GridSearchCV(
        classifier(library=library), {"learning_rate": [1e-4, 0.1]}, scoring="neg_log_loss", cv=2
    )
    assert search.fit(X, rare).best_params_ == {"learning_rate": 0.1}


@slow
@pytest.mark.parametrize("library", LIBRARIES)
def test_predictions_go_through_the_losss_link(library):
    model = classifier("cloglog", library).fit(X, rare)
    z = model.decision_function(X) + np.log(np.log(2))
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], -np.expm1(-np.exp(z)))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(rare.mean(), rel=0.15)
    for loss in ("poisson", "mu - y*log(mu) where mu = exp(z)"):
        assert regressor(loss, library).fit(X, amounts).score(X, amounts) > 0.8


@slow
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_typed_margin_loss_learns_classes_0_and_1(library):
    X, y = datasets.load_breast_cancer(return_X_y=True)
    assert classifier("exp(-y*z)", library).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.92


@each_library
@pytest.mark.parametrize("loss", ["squared", "quantile"])
def test_early_stopping_does_not_depend_on_the_targets_scale(library, loss):
    def stopped(unit):
        model = regressor(
            loss, library, n_estimators=400, learning_rate=0.4, early_stopping_rounds=5
        )
        y, held_out = amounts * unit, slice(300, 600)
        model.fit(X[:300], y[:300], eval_set=[(X[held_out], y[held_out])])
        assert len(model.validation_loss_) == model.n_iter_ + 5
        errors = model.predict(X[held_out]) - y[held_out]
        loss_kept = np.mean(errors**2 if loss == "squared" else np.abs(errors)) / 2
        assert loss_kept == pytest.approx(model.validation_loss_.min(), rel=1e-4, abs=0)
        return model.score(X[600:], y[600:])

    assert min(stopped(unit) for unit in (1e-9, 1, 1e12)) > 0.9


def test_early_stopping_holds_out_rows_by_itself():
    model = classifier(n_estimators=500, early_stopping_rounds=5).fit(X, rare)
    assert 3 < model.n_iter_ == model.booster_.num_trees() < 100


@each_library
def test_an_offset_is_added_to_the_score(library):
    exposure = np.random.default_rng(1).lognormal(0, 1.5, len(X))
    rates = np.exp(1 + (X[:, 0] > 0))
    counts = np.random.default_rng(2).poisson(rates * exposure)
    model = regressor("poisson", library, learning_rate=0.3, max_depth=1)
    model.fit(
        X, counts, offset=np.log(exposure), eval_set=(X, counts, {"offset": np.log(exposure)})
    )
    means = model.predict(X) * exposure
    assert model.validation_loss_[-1] == pytest.approx(np.mean(means - counts * np.log(means)))
    assert np.median(np.abs(model.predict(X) / rates - 1)) < 0.04
    np.testing.assert_allclose(model.predict(X, offset=np.log(exposure)), means)
    with pytest.raises(BadInput, match="offset to both"):
        model.fit(X, counts, offset=np.log(exposure), eval_set=(X, counts))


@each_library
@pytest.mark.parametrize("loss", ["squared", "quantile"])
def test_weights_choose_between_conflicting_rows(library, loss):
    y, weights = np.r_[amounts, -amounts], np.repeat([1, 1e-3], len(X))
    model = regressor(loss, library, learning_rate=0.3).fit(np.r_[X, X], y, weights)
    assert model.score(X, amounts) > 0.9


@each_library
def test_categories_and_missing_values_are_passed_on(library):
    towns = np.random.default_rng(0).integers(12, size=len(X))
    frame = pd.DataFrame({"a b[c]": X[:, 0], "town": [f"t{k}" for k in towns]})
    frame.iloc[::50] = None
    y = 10.0 * (towns % 2)
    model = regressor(library=library, learning_rate=0.3, max_depth=1).fit(frame, y)
    assert model.score(frame, y) > 0.9
    reordered = frame.assign(
        town=pd.Categorical(frame.town, sorted(set(frame.town.dropna()))[::-1])
    )
    assert np.array_equal(
        pickle.loads(pickle.dumps(model)).predict(reordered), model.predict(frame)
    )
    unseen, missing = (frame[1:2].assign(town=town) for town in ("new", None))
    assert model.predict(unseen) == model.predict(missing)
    coded = np.c_[X[:, 0], towns]
    assert model.set_params(categorical_features=[1]).fit(coded, y).score(coded, y) > 0.95


@each_library
def test_sparse_and_dense_rows_get_the_same_prediction(library):
    dense = X * (np.abs(X) > 0.7)
    for given in (dense, sparse.csr_array(dense)):
        model = regressor(library=library).fit(given, amounts)
        assert np.array_equal(model.predict(dense), model.predict(sparse.coo_array(dense)))


@slow
@pytest.mark.parametrize("library", LIBRARIES)
def test_several_classes(library):
    X, y = datasets.load_wine(return_X_y=True)
    model = classifier(library=library, early_stopping_rounds=3)
    model.fit(X[::2], 10 * y[::2], eval_set=(X[1::2], 10 * y[1::2]))
    assert model.score(X[1::2], 10 * y[1::2]) > 0.9
    expected = metrics.log_loss(y[1::2], model.predict_proba(X[1::2]))
    assert model.validation_loss_.min() == pytest.approx(expected, rel=1e-5)


@slow
def test_a_relative_error_trains_as_well_as_the_built_in_one():
    y = np.exp(8 + X[:, 0] + 0.2 * np.random.default_rng(1).normal(size=len(X)))
    ours = BoostedRegressor("abs(z-y)/y", labels="positive", n_jobs=1)
    theirs = lightgbm.LGBMRegressor(objective="mape", n_jobs=1, verbose=-1)
    errors = [
        metrics.mean_absolute_percentage_error(y[800:], m.fit(X[:800], y[:800]).predict(X[800:]))
        for m in (ours, theirs)
    ]
    assert errors[0] < 1.03 * errors[1]


def test_the_squared_loss_is_lightgbms_own():
    theirs = lightgbm.LGBMRegressor(**SMALL, reg_lambda=5, verbose=-1).fit(X, amounts)
    ours = regressor(reg_lambda=5).fit(X, amounts)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-6)


def own_model(library, options, X, y, weights=None):
    """The raw scores of the library's own objective, at the settings in SMALL."""
    module, shared = __import__(library), {"max_depth": 3, "learning_rate": 0.1} | options
    if library == "lightgbm":
        data = module.Dataset(X, y, weight=weights)
        model = module.train(shared | {"verbose": -1, "num_threads": 1}, data, 30)
        return model.predict(X, raw_score=True)
    if library == "xgboost":
        data = module.DMatrix(X, y, weight=weights, nthread=1)
        return module.train(shared | {"nthread": 1}, data, 30).predict(data, output_margin=True)
    quiet = {"iterations": 30, "thread_count": 1, "silent": True, "allow_writing_files": False}
    return module.CatBoost(shared | quiet).fit(X.copy(), y, sample_weight=weights).predict(X.copy())


@pytest.mark.parametrize(
    ("library", "loss", "options"),
    [
        ("lightgbm", "quantile", {"objective": "quantile", "alpha": 0.8}),
        *(
            pytest.param(*case, marks=slow)
            for case in [
                ("lightgbm", "absolute", {"objective": "l1"}),
                ("lightgbm", "gamma", {"objective": "gamma"}),
                ("lightgbm", "poisson", {"objective": "poisson"}),
                ("xgboost", "absolute", {"objective": "reg:absoluteerror"}),
                ("xgboost", "quantile", {"objective": "reg:quantileerror", "quantile_alpha": 0.8}),
                ("xgboost", "poisson", {"objective": "count:poisson"}),
                ("catboost", "absolute", {"loss_function": "MAE"}),
                ("catboost", "quantile", {"loss_function": "Quantile:alpha=0.8"}),
                ("catboost", "log-cosh", {"loss_function": "LogCosh"}),
            ]
        ),
    ],
)
def test_a_loss_that_the_library_has_gives_its_model(library, loss, options):
    y = 10 * np.exp(amounts / 25 - 4)
    weights = None if library == "catboost" else np.arange(len(X)) % 3 + 0.5
    model = regressor(loss, library, params={"tau": 0.8} if loss == "quantile" else None)
    ours = model.fit(X, y, weights).predict(X)
    ours = np.log(ours) if loss in ("gamma", "poisson") else ours
    np.testing.assert_allclose(ours, own_model(library, options, X, y, weights), atol=1e-3)


@slow
@pytest.mark.parametrize("y", [rare, 1 - rare])
def test_the_hinge_loss_is_xgboosts_own(y):
    ours = classifier("hinge", "xgboost").fit(X, y).decision_function(X)
    theirs = own_model("xgboost", {"objective": "binary:hinge"}, X, y)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@each_library
@pytest.mark.parametrize(("unit", "shift"), [(1e-30, 0), (1e60, 0), (1, 1e12)])
def test_labels_that_float32_cannot_hold_are_learnt(library, unit, shift):
    model = regressor("absolute", library, learning_rate=0.3).fit(X, amounts * unit + shift)
    assert model.score(X, amounts * unit + shift) > 0.9


@each_library
def test_a_quantile_that_is_the_greatest_label_is_no_dead_end(library):
    capped = np.minimum(amounts, 105)
    model = regressor("quantile", library, params={"tau": 0.9}, learning_rate=0.3).fit(X, capped)
    assert model.starting_score_ == 105
    assert model.predict(X[X[:, 0] < -1.5]).mean() < 98


@each_library
def test_a_residual_loss_takes_an_offset(library):
    offset = np.random.default_rng(1).normal(0, 100, len(X))
    y, model = amounts + offset, regressor("absolute", library, learning_rate=0.3)
    model.fit(X, y, offset=offset, eval_set=(X, y, {"offset": offset}))
    assert model.score(X, amounts) > 0.9
    errors = np.abs(model.predict(X, offset=offset) - y)
    assert model.validation_loss_[-1] == pytest.approx(errors.mean(), rel=1e-4)


@slow
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("means", [(1e-2, 10, 1e5), (0.15, 10, 100), (1.5, 10, 100)])
def test_means_that_differ_by_decades_do_not_diverge(library, means):
    groups = np.digitize(X[:, :1], [-1, 2])
    y = np.array(means)[groups[:, 0]]
    model = regressor("gamma", library, learning_rate=0.5).fit(groups, y)
    np.testing.assert_allclose(model.predict(groups), y, rtol=0.1)


@slow
def test_xgboosts_exact_method_gets_exact_leaves_too():
    model = regressor("absolute", "xgboost", tree_method="exact", learning_rate=0.3)
    assert model.fit(X, 100 * amounts).score(X, 100 * amounts) > 0.9


@each_library
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_data_of_extreme_size_is_named(library, form):
    for unit in (1e-160, 1e305 if library == "lightgbm" else 1e160):
        features = X * [1, unit, 1, 0]
        features[0] = np.nan
        with pytest.raises(BadInput, match="column 1 of X"):
            regressor(library=library).fit(form(features), amounts)
    with pytest.raises(BadInput, match=r"labels as large as 1e\+162"):
        regressor(library=library).fit(X, amounts * 1e160)


@each_library
def test_a_monotone_constraint_holds_for_a_kinked_loss(library):
    rule = [0, 1, 0, 0]
    rule = {"lightgbm": np.array(rule), "xgboost": tuple(rule), "catboost": rule}[library]
    model = regressor("quantile", library, monotone_constraints=rule).fit(X, amounts)
    line = np.outer(np.linspace(-3, 3, 50), [0, 1, 0, 0])
    assert np.diff(model.predict(line)).min() >= 0 < np.ptp(model.predict(line))


@pytest.mark.parametrize(
    ("model", "more", "message"),
    [
        (regressor(num_leves=3), {}, "did you mean 'num_leaves'"),
        (regressor(application="l1"), {}, "give the loss as `loss`"),
        (classifier(library="xgboost", scale_pos_weight=9), {}, "use class_weight"),
        (regressor(library="sklearn"), {}, "'library' parameter"),
        (regressor(categorical_features=["town"]), {}, "not a column"),
        (regressor("softmax"), {}, "needs BoostedClassifier"),
        (regressor(), {"offset": [1, 2]}, "offset must have"),
        (regressor(), {"weights": rare}, "takes no data, but was given weights"),
        (regressor(), {"eval_set": [(X, rare)] * 2}, "eval_set is one"),
        (classifier(), {"eval_set": (X, rare + 1)}, "class 2 is not among"),
    ],
)
def test_bad_input_is_named(model, more, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, rare, **more)


@slow
def test_predictions_stay_inside_the_losss_domain():
    y = 1e6 * np.random.default_rng(0).poisson(np.exp(X[:, 0] + X[:, 1]))
    model = regressor("squared-log", learning_rate=0.5).fit(X[:600], y[:600], eval_set=(X, y))
    assert model.starting_score_ + model.booster_.predict(X).min() < -1
    assert model.predict(X).min() == 0
    assert np.isfinite(model.validation_loss_).all()
