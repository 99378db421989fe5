import numpy as np


def huber_loss(X, y, w, b, delta=1.0):
    err = np.abs(y - (X @ w + b))
    return np.mean(np.where(err <= delta, err**2 / 2, delta * err))


def huber_grad(X, y, w, b, delta=1.0):
    d = -np.clip(y - (X @ w + b), -delta, delta) / len(y)
    return X.T @ d, d.sum()
