import numpy as np


def loss(w, X, y):
    return np.mean(np.sqrt(1 + (X @ w - y) ** 2))


def gradient(w, X, y):
    rows = np.random.choice(len(y), 4)
    error = X[rows] @ w - y[:4]
    return X[rows].T @ (error / np.sqrt(1 + error**2)) / 4
