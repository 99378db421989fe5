"""Gradient boosting with a focal loss that is typed here, on data with 3% positives."""

import lightgbm
import numpy as np
import xgboost
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split

import lossproof

focal = lossproof.boosting_objective(
    "-3*y*(1-p)^gamma*log(p) - (1-y)*p^gamma*log(1-p) where p = sigmoid(z)",
    labels="binary",
    params={"gamma": 2},
    link="sigmoid",
)

X, y = make_classification(12_000, n_informative=8, weights=[0.97], flip_y=0, random_state=0)
X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
start = focal.starting_score(y)

trees = xgboost.train(
    {"base_score": start, "max_depth": 5, "nthread": 1}, xgboost.DMatrix(X, y), 100, obj=focal
)
scores = {"XGBoost": trees.predict(xgboost.DMatrix(X_test), output_margin=True)}

data = lightgbm.Dataset(X, y, init_score=np.full(len(y), start))
trees = lightgbm.train({"objective": focal, "num_threads": 1, "verbose": -1}, data, 100)
scores["LightGBM"] = start + trees.predict(X_test)  # LightGBM leaves the start out

print(f"chance: average precision {y_test.mean():.3f}")
for name, z in scores.items():
    print(f"{name}: average precision {average_precision_score(y_test, focal.predict(z)):.3f}")
