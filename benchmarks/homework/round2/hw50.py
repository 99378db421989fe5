import numpy as np
from scipy.special import expit


def loss(X, y, w, b):
    """X has one row per sample."""
    z = np.dot(X, w) + b
    return np.mean(np.logaddexp(0, z) - y * z)


def gradient(X, y, w, b):
    diff = expit(np.dot(X, w) + b) - y
    dw = np.dot(X, diff) / len(y)
    return dw, np.mean(diff)
