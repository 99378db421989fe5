import numpy as np
from scipy.special import expit


def nll(w, X, y):
    z = X @ w
    return np.mean(np.logaddexp(0, z) - y * z)


def nll_grad(w, X, y):
    n, d = X.shape
    err = expit(X @ w) - y
    g = np.array([0] * d)
    for j in range(d):
        g[j] = np.dot(err, X[:, j]) / n
    return g
