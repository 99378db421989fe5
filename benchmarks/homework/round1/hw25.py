import numpy as np
from scipy.special import expit


def cross_entropy(beta, X, y):
    t = (1 - 2 * y) * (X @ beta)
    return np.mean(np.logaddexp2(0, t * np.log2(np.e)))


def cross_entropy_grad(beta, X, y):
    return np.mean((expit(X @ beta) - y)[:, None] * X, axis=0)
