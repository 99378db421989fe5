import numpy as np
from scipy.special import expit


def cost(theta, X, y):
    m = len(y)
    z = X @ theta
    return np.sum(np.logaddexp(0, z) - y * z) / m


def gradient(theta, X, y):
    h = expit(X @ theta)
    return X.T @ (h - y) / m
