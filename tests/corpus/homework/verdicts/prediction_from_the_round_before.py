import numpy as np


def fit(X, y, w, rate, iterations):
    p = 1 / (1 + np.exp(-X @ w))
    for _ in range(iterations):
        w = w - rate * X.T @ (p - y) / len(y)
        p = 1 / (1 + np.exp(-X @ w))
        loss = np.mean(np.logaddexp(0, X @ w) - y * (X @ w))
    return w, loss
