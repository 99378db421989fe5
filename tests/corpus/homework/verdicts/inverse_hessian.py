import numpy as np


def loss(w, X, y):
    return np.sum(np.cosh(X @ w - y))


def gradient(w, X, y):
    return X.T @ np.sinh(X @ w - y)


def hessian(w, X, y):
    return np.linalg.inv(X.T @ (np.cosh(X @ w - y)[:, None] * X))


def newton_direction(w, X, y):
    return hessian(w, X, y) @ gradient(w, X, y)
