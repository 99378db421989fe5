import numpy as np
from scipy.special import expit


def objective(X, y, coef, intercept, l2):
    z = X @ coef + intercept
    return np.mean(np.logaddexp(0, z) - y * z) + l2 / 2 * np.sum(coef**2)


def gradient(X, y, coef, intercept, l2):
    err = expit(X @ coef + intercept) - y
    d_coef = X.T @ err / len(y)
    d_coef[1:] += l2 * coef[1:]
    return d_coef, err.mean()
