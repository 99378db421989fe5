import numpy as np
from scipy.special import expit


def lrCostFunction(theta, X, y, lmbda):
    m = len(y)
    z = X @ theta
    J = np.sum(np.logaddexp(0, z) - y * z) / m + lmbda / (2 * m) * np.sum(theta[1:] ** 2)
    grad = X.T @ (expit(z) - y) / m + lmbda / m * theta
    return J, grad
