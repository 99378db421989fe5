import numpy as np
from scipy.special import expit


def loss(X, y, w, b):
    z = X @ w + b
    return np.mean(np.logaddexp(0, z) - y * z)


def gradient(X, y, w, b):
    a = expit(X @ w + b)
    da = -y / a + (1 - y) / (1 - a)
    dz = da * a * (1 - a)
    return X.T @ dz / len(y), dz.mean()
