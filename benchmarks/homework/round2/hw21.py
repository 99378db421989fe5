import numpy as np
from scipy.special import expit


def loss(theta, X, y):
    z = X @ theta
    return np.mean(np.logaddexp(0, z) - y * z)


def gradient(theta, X, y):
    return X.T @ (expit(X @ theta) - y) / len(y)


def hessian(theta, X, y):
    h = expit(X @ theta)
    return X.T @ np.diag(h * (1 - h)) @ X


def newton(X, y, iters=10):
    theta = np.zeros(X.shape[1])
    for _ in range(iters):
        theta = theta - np.linalg.solve(hessian(theta, X, y), gradient(theta, X, y))
    return theta
