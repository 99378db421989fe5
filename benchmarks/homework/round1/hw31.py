import numpy as np
from scipy.special import expit


def logistic_loss(X, y, w):
    return np.logaddexp(0, -y * (X @ w)).mean()


def logistic_grad(X, y, w):
    n, d = X.shape
    return X.T @ (expit(X @ w) - y) / n
