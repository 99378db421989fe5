"""Homework with a mistake in it, for `lossproof check` to find."""

import numpy as np
from scipy.special import expit


def loss(w, b, X, y):
    z = X @ w + b
    return np.mean(np.logaddexp(0, z) - y * z)


def gradient(w, b, X, y):
    error = expit(X @ w + b) - y
    return X.T @ error, error.mean()
