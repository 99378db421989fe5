"""Held-out loss of the boosted estimators, against each library's own objective for the same loss.

    python benchmarks/boosters.py [--library NAME] [--loss NAME] [--scales 1e-6,1,1e6] [--further]

Both get the same settings and the same folds. A loss is measured from its least possible value, so
Poisson, gamma and Tweedie losses are deviances. A ratio below 1 means that lossproof's is lower.
`--further` takes other data sets than those on which the step sizes were chosen.
"""

import argparse
import warnings

import numpy as np
import statsmodels.api as sm
from sklearn import datasets
from sklearn.model_selection import KFold

from lossproof import BoostedClassifier, BoostedRegressor, boosting_objective

ROUNDS, RATE, FOLDS, MOST_ROWS = 100, 0.1, 3, 3000
SETTINGS = {
    "lightgbm": {"num_leaves": 8, "num_threads": 1},
    "xgboost": {"max_depth": 3, "nthread": 1},
    "catboost": {"depth": 3, "thread_count": 1},
}
PARAMS = {"quantile": {"tau": 0.9}}
BUILT_IN = {
    "lightgbm": {
        "squared": {"objective": "l2"},
        "absolute": {"objective": "l1"},
        "huber": {"objective": "huber", "alpha": 1},
        "quantile": {"objective": "quantile", "alpha": 0.9},
        "poisson": {"objective": "poisson"},
        "gamma": {"objective": "gamma"},
        "tweedie": {"objective": "tweedie"},
        "logistic": {"objective": "binary"},
        "softmax": {"objective": "multiclass"},
    },
    "xgboost": {
        "squared": {"objective": "reg:squarederror"},
        "absolute": {"objective": "reg:absoluteerror"},
        "pseudo-huber": {"objective": "reg:pseudohubererror"},
        "quantile": {"objective": "reg:quantileerror", "quantile_alpha": 0.9},
        "squared-log": {"objective": "reg:squaredlogerror"},
        "poisson": {"objective": "count:poisson"},
        "gamma": {"objective": "reg:gamma"},
        "tweedie": {"objective": "reg:tweedie"},
        "logistic": {"objective": "binary:logistic"},
        "hinge": {"objective": "binary:hinge"},
        "softmax": {"objective": "multi:softprob"},
    },
    "catboost": {
        "squared": {"loss_function": "RMSE"},
        "absolute": {"loss_function": "MAE"},
        "huber": {"loss_function": "Huber:delta=1"},
        "log-cosh": {"loss_function": "LogCosh"},
        "quantile": {"loss_function": "Quantile:alpha=0.9"},
        "poisson": {"loss_function": "Poisson"},
        "tweedie": {"loss_function": "Tweedie:variance_power=1.5"},
        "logistic": {"loss_function": "Logloss"},
        "focal": {"loss_function": "Focal:focal_alpha=0.5;focal_gamma=2"},
        "softmax": {"loss_function": "MultiClass"},
    },
}
LOG_LINK = ("poisson", "gamma", "tweedie")
OF_CLASSES = ("logistic", "hinge", "focal", "softmax")


def table(name, target, rows=MOST_ROWS):
    frame = getattr(sm.datasets, name).load_pandas().data.select_dtypes("number").dropna()
    frame = frame.sample(min(len(frame), rows), random_state=0)
    return frame.drop(columns=target).to_numpy(float), frame[target].to_numpy(float)


def data_sets(loss):
    if loss == "softmax":
        return {"wine": datasets.load_wine(return_X_y=True), "anes96": table("anes96", "PID")}
    if loss in ("logistic", "hinge", "focal"):
        X, affairs = table("fair", "affairs")
        cancer = datasets.load_breast_cancer(return_X_y=True)
        return {"cancer": cancer, "fair": (X, 1 * (affairs > 0)), "anes96": table("anes96", "vote")}
    X, visits = table("randhie", "mdvis")
    return {
        "diabetes": datasets.load_diabetes(return_X_y=True),
        "randhie": (X, visits + (loss == "gamma")),
        "anes96": table("anes96", "age"),
        "modechoice": table("modechoice", "gc"),
    }


def further_data_sets(loss):
    iris, wine, digits, cancer = (
        getattr(datasets, f"load_{name}")(return_X_y=True)
        for name in ("iris", "wine", "digits", "breast_cancer")
    )
    digits = digits[0][:600], digits[1][:600]
    if loss == "softmax":
        X, mode = table("modechoice", "mode")
        return {"iris": iris, "mode": (X, mode - 1), "digits": (digits[0], digits[1] % 4)}
    if loss in ("logistic", "hinge", "focal"):
        X, education = table("anes96", "educ")
        return {
            "wine": (wine[0], 1 * (wine[1] == 1)),
            "choice": table("modechoice", "choice"),
            "odd": (digits[0], digits[1] % 2),
            "iris": (iris[0], 1 * (iris[1] == 1)),
            "educ": (X, 1 * (education > 4)),
            "eight": (digits[0], 1 * (digits[1] == 8)),
        }
    counts = {"star98": table("star98", "NABOVE"), "fair": table("fair", "yrs_married", 1200)}
    return {name: (X, y + 1) for name, (X, y) in counts.items()} | {
        "grunfeld": table("grunfeld", "invest"),
        "macrodata": table("macrodata", "unemp"),
        "proline": (wine[0][:, :-1], wine[0][:, -1]),
        "engel": table("engel", "foodexp"),
        "elnino": table("elnino", "DEC"),
        "income": table("anes96", "income"),
        "invt": table("modechoice", "invt"),
        "area": (cancer[0][:, :20], cancer[0][:, 23]),
    }


def built_in_scores(library, loss, X, y, X_test):
    params = BUILT_IN[library][loss] | SETTINGS[library] | {"learning_rate": RATE}
    if loss == "softmax" and library != "catboost":
        params["num_class"] = int(y.max()) + 1
    module = __import__(library)
    if library == "lightgbm":
        model = module.train(params | {"verbose": -1}, module.Dataset(X, y), ROUNDS)
        return model.predict(X_test, raw_score=True)
    if library == "xgboost":
        model = module.train(params, module.DMatrix(X, y), ROUNDS)
        return model.predict(module.DMatrix(X_test), output_margin=True)
    quiet = {"iterations": ROUNDS, "logging_level": "Silent", "allow_writing_files": False}
    return module.CatBoost(params | quiet).fit(X, y).predict(X_test, "RawFormulaVal")


def ratio(library, loss, X, y):
    """Our held-out loss over the built-in objective's. It is 0 if that fails or is not finite."""
    objective, totals = boosting_objective(loss, params=PARAMS.get(loss)), np.zeros(2)
    kind = BoostedClassifier if loss in OF_CLASSES else BoostedRegressor
    model = kind(loss, library, params=PARAMS.get(loss), n_jobs=1, **SETTINGS[library])
    model.set_params(n_estimators=ROUNDS, learning_rate=RATE)
    for kept, held in KFold(FOLDS, shuffle=True, random_state=0).split(X):
        least = objective.metric(y[held], np.log(y[held] + 1e-300)) if loss in LOG_LINK else 0
        totals[0] += (
            objective.metric(y[held], model.fit(X[kept], y[kept])._scores_with(X[held], None))
            - least
        )
        try:
            theirs = built_in_scores(library, loss, X[kept], y[kept], X[held])
            totals[1] += np.fmin(objective.metric(y[held], theirs) - least, np.inf)
        except Exception:  # each library has errors of its own
            totals[1] = np.inf
    return totals[0] / totals[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", action="append")
    parser.add_argument("--loss", action="append")
    parser.add_argument("--scales", default="1e-6,1,1e6")
    parser.add_argument("--further", action="store_true")
    arguments, ratios = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for library in arguments.library or BUILT_IN:
        for loss in (name for name in BUILT_IN[library] if name in (arguments.loss or [name])):
            sets, cells = (further_data_sets if arguments.further else data_sets)(loss), []
            scales = [1] if loss in OF_CLASSES else [*map(float, arguments.scales.split(","))]
            for name, (X, y) in sets.items():
                found = [ratio(library, loss, X, y * scale) for scale in scales]
                cells.append(f"{name} {' '.join(f'{value:.3f}' for value in found)}")
                ratios += found
            print(f"{library:9}{loss:13}{'  '.join(cells)}", flush=True)
    within = np.count_nonzero(np.array(ratios) <= 1.03)
    print(f"{within} of {len(ratios)} are at most 1.03; the worst is {np.max(ratios):.3f}")


if __name__ == "__main__":
    main()
