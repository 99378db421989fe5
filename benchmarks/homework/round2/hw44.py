import numpy as np
from scipy.special import expit


def logistic_loss(w, X, y):
    """y in {-1, +1}"""
    return np.mean(np.logaddexp(0, -y * (X @ w)))


def logistic_gradient(w, X, y):
    weights = expit(y * (X @ w))
    return -(y * weights) @ X / len(y)
