import numpy as np
from scipy.special import expit


def costReg(theta, X, y, lambda_):
    z = X @ theta
    reg = lambda_ / (2 * len(X)) * np.sum(np.power(theta, 2))
    return np.sum(np.logaddexp(0, z) - y * z) / len(X) + reg


def gradientReg(theta, X, y, lambda_):
    error = expit(X @ theta) - y
    grad = np.zeros(len(theta))
    for i in range(len(theta)):
        grad[i] = np.sum(error * X[:, i]) / len(X)
        if i > 0:
            grad[i] += lambda_ / len(X) * theta[i]
    return grad
