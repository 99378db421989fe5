import numpy as np
from scipy.special import expit


def loss(X, y, w, b):
    z = X @ w + b
    return np.mean(np.logaddexp(0, z) - y * z)


def gradient(X, y, w, b):
    err = expit(X @ w + b) - y
    X *= err[:, None]
    return X.mean(axis=0), err.mean()
