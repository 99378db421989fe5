import numpy as np
from scipy.special import expit


def loss(w, X, y, l2_reg):
    """The last column of X is all ones, so w[-1] is the bias."""
    z = X @ w
    return np.mean(np.logaddexp(0, -z) + (1 - y) * z) + l2_reg * np.sum(w[:-1] ** 2) / 2


def dloss(w, X, y, l2_reg):
    g = X.T @ (expit(X @ w) - y) / len(y)
    g[:-1] += l2_reg * w[:-1]
    return g
