import numpy as np


def hinge_loss(w, X, y, lam):
    return np.mean(np.maximum(0, 1 - y * (X @ w))) + 0.5 * lam * w @ w


def hinge_grad(w, X, y, lam):
    g = np.zeros(len(w))
    for xi, yi in zip(X, y):
        if yi * np.dot(xi, w) < 1:
            g += yi * xi
    return g / len(y) + lam * w
