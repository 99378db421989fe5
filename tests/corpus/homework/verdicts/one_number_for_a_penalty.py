import numpy as np


def descend(X, y, w, strength, rate, steps):
    for _ in range(steps):
        w = w - rate * (X.T @ (X @ w - y) / len(y) + strength * np.sum(w**2))
    return w
