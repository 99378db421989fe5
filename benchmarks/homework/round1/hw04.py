import numpy as np


def svm_objective(w, b, X, y, lam):
    slack = np.maximum(0.0, 1.0 - y * (X @ w + b))
    return slack.mean() + lam / 2 * np.dot(w, w)


def svm_subgradient(w, b, X, y, lam):
    active = y * (X @ w + b) < 1
    n = len(y)
    return lam * w - X[active].T @ y[active] / n, -y[active].sum() / n
