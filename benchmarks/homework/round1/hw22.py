import numpy as np
from scipy.special import expit


def cost(theta, X, y):
    y = y.reshape(-1, 1)
    z = X @ theta.ravel()
    return np.mean(y * np.logaddexp(0, -z) + (1 - y) * np.logaddexp(0, z))


def gradient(theta, X, y):
    h = expit(X @ theta.ravel())
    return X.T @ (h - y.ravel()) / len(h)
