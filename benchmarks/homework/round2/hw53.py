import numpy as np


def ridge_cost(w, b, X, y, lam):
    e = X @ w + b - y
    return e @ e / (2 * len(e)) + lam * (w @ w) / 2


def ridge_grad(w, b, X, y, lam):
    e = X @ w + b - y
    return X.T @ e / len(e), e.mean()
