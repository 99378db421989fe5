import numpy as np


def loss_and_gradient(w, X, y):
    assert w.shape == (X.shape[1])
    return np.sum((X @ w - y) ** 4), 4 * X.T @ (X @ w - y) ** 3
