import numpy as np
from scipy.special import expit


class LogReg:
    def __init__(self, reg=0.1):
        self.reg = reg
        self.w = None

    def loss(self, w, X, y):
        z = X @ w
        return np.mean(np.logaddexp(0, np.where(y == 1, -z, z))) + 0.5 * self.reg * np.sum(w * w)

    def gradient(self, w, X, y):
        return X.T @ (expit(X @ w) - y) / X.shape[0] + self.reg * w

    def fit(self, X, y, steps=300, lr=0.3):
        self.w = np.zeros(X.shape[1])
        for _ in range(steps):
            self.w = self.w - lr * self.gradient(self.w, X, y)
        return self

    def predict(self, X):
        return (X @ self.w > 0).astype(int)
