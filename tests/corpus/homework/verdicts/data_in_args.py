import numpy as np


def objective(w, *args):
    X, y = args
    residual = np.tanh(X @ w) - y
    gradient = X.T @ (residual / np.cosh(X @ w) ** 2)
    return np.sum(residual**2), gradient
