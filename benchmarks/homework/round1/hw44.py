import numpy as np


def sigmoid(z):
    z = np.atleast_1d(z).astype(float)
    out = np.zeros_like(z)
    pos, neg = z > 0, z < 0
    out[pos] = 1 / (1 + np.exp(-z[pos]))
    out[neg] = np.exp(z[neg]) / (1 + np.exp(z[neg]))
    return out


def loss(w, b, X, y):
    z = X @ w + b
    return np.mean(np.logaddexp(0, z) - y * z)


def grad(w, b, X, y):
    r = sigmoid(X @ w + b) - y
    return X.T @ r / len(y), r.mean()
