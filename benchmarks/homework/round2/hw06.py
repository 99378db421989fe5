import numpy as np
from scipy.special import expit


def add_bias(X):
    return np.hstack([np.ones((X.shape[0], 1)), X])


def f(theta, X, y, lam):
    """Mean cross-entropy plus lam/2 * ||theta||^2 (bias included)."""
    z = add_bias(X) @ theta
    return np.mean(np.logaddexp(0, z) - y * z) + lam / 2 * np.sum(theta**2)


def grad_f(theta, X, y, lam):
    Xb = add_bias(X)
    return Xb.T @ (expit(Xb @ theta) - y) / len(y) + lam * theta
