import numpy as np
from scipy.special import expit


class Model:
    def __init__(self, alpha=0.5):
        self.alpha = alpha

    def loss(self, w, b, X, y):
        z = X @ w + b
        return np.mean(np.logaddexp(0, z) - y * z) + 0.5 * self.alpha * np.dot(w, w)

    def grad(self, w, b, X, y):
        e = expit(X @ w + b) - y
        return X.T @ e / len(e) + 2 * self.alpha * w, e.mean()
