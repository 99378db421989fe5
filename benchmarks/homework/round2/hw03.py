import numpy as np
import pandas as pd
from scipy.special import expit

train = pd.read_csv("titanic_train.csv")
y = train["Survived"].values  # 0 or 1
X = train[["Pclass", "Age", "Fare"]].fillna(0).values


def loss(w, X, y):
    return np.logaddexp(0, -y * X.dot(w)).mean()


def grad(w, X, y):
    return X.T.dot(expit(X.dot(w)) - y) / len(y)


w = np.zeros(3)
for i in range(5000):
    w -= 1e-3 * grad(w, X, y)
    if i % 500 == 0:
        print(i, loss(w, X, y))
