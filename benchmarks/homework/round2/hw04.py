import numpy as np


class LogitClassifier:
    def __init__(self, eta=0.1, n_iter=200):
        self.eta = eta
        self.n_iter = n_iter

    def _sigmoid(self, z):
        return np.exp(-np.logaddexp(0, z))

    def fit(self, X, y):
        self.w_ = np.zeros(X.shape[1])
        self.b_ = 0.0
        for _ in range(self.n_iter):
            errors = y - self._sigmoid(X @ self.w_ + self.b_)
            self.w_ += self.eta * X.T @ errors / len(y)
            self.b_ += self.eta * errors.mean()
        return self

    def predict(self, X):
        return (self._sigmoid(X @ self.w_ + self.b_) >= 0.5).astype(int)
