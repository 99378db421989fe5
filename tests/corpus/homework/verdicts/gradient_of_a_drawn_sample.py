import numpy as np


def loss(w, X, y):
    return np.mean(np.sqrt(1 + (X @ w - y) ** 2))


def gradient(w, X, y):
    i = np.random.randint(len(y))
    error = X[i] @ w - y[i]
    return error / np.sqrt(1 + error**2) * X[i]
