import numpy as np


def train(X, y, rate=0.5, iterations=100):
    w, signs = np.zeros(X.shape[1]), 2 * y - 1
    for _ in range(iterations):
        w += rate * X.T @ (signs * (signs * (X @ w) <= 0))
    return w
