import numpy as np


def fit(X, y, w, rate, iterations):
    p = 1 / (1 + np.exp(-X @ w))
    for _ in range(iterations):
        w = w - rate * X.T @ (y - p) / len(y)
        p = 1 / (1 + np.exp(-X @ w))
        loss = np.mean(np.logaddexp(0, X @ w) - y * (X @ w))
    return w, loss
