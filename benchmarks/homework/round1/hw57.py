import numpy as np


def huber_loss(w, b, X, y, delta=1.0):
    a = np.abs(X @ w + b - y)
    quad = np.minimum(a, delta)
    return np.mean(0.5 * quad**2 + delta * (a - quad))


def huber_grad(w, b, X, y, delta=1.0):
    psi = np.clip(X @ w + b - y, -delta, delta)
    return X.T @ psi / len(psi), psi.mean()
