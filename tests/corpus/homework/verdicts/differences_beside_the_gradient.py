import numpy as np


def cost(w, X, y):
    return np.mean((X @ w - y) ** 4)


def gradient(w, X, y):
    return 4 * X.T @ (X @ w - y) ** 3 / len(y)


def gradient_slowly(w, X, y, h):
    slopes = np.zeros(len(w))
    for k, nudge in enumerate(h * np.eye(len(w))):
        slopes[k] = (cost(w + nudge, X, y) - cost(w, X, y)) / h
    return slopes
