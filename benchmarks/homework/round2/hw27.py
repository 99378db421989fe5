import numpy as np
from scipy.special import expit


class Objective:
    @staticmethod
    def value(w, b, X, y, alpha):
        z = X @ w + b
        return (np.sum(np.logaddexp(0, z) - y * z) + 0.5 * alpha * w @ w) / len(y)

    @staticmethod
    def grad(w, b, X, y, alpha):
        r = expit(X @ w + b) - y
        return (X.T @ r + alpha * w) / len(y), r.mean()
