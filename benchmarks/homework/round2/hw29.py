import numpy as np
from scipy.special import expit


def loss(X, y, w, b):
    z = X @ np.ravel(w) + b
    return np.mean(np.logaddexp(0, z) - np.ravel(y) * z)


def gradient(X, y, w, b):
    p = expit(X @ np.reshape(w, (-1, 1)) + b)
    err = p - np.ravel(y)
    dw = np.mean(X.T @ err, axis=1) / len(X)
    return dw, np.mean(err)
