import numpy as np
from scipy.special import expit


def J(theta, X, y, alpha):
    z = X @ theta
    return np.mean(np.logaddexp(0, z) - y * z) + alpha / 2 * theta @ theta


def grad_J(theta, X, y, alpha):
    return X.T @ (expit(X @ theta) - y)
