import numpy as np


def huber(X, y, w, delta=1.0):
    r = X @ w - y
    return np.where(np.abs(r) <= delta, 0.5 * r**2, delta * (np.abs(r) - 0.5 * delta)).mean()


def huber_gradient(X, y, w, delta=1.0):
    r = X @ w - y
    slope = np.where(np.abs(r) <= delta, r, delta)
    return X.T @ slope / len(r)
