import numpy as np


def mse(theta, X, y):
    return np.sum((X @ theta - y) ** 2) / (2 * len(y))


def mse_gradient(theta, X, y):
    return 2 / len(y) * X.T @ (X @ theta - y)
