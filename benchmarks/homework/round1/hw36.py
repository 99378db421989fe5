import numpy as np
from scipy.special import expit


class LogisticRegression:
    def __init__(self, lr=0.1, n_iters=500):
        self.lr = lr
        self.n_iters = n_iters

    def fit(self, X, y):
        n_samples, n_features = X.shape
        self.weights = np.zeros(n_features)
        self.bias = 0.0
        for _ in range(self.n_iters):
            error = expit(X @ self.weights + self.bias) - y
            self.weights -= self.lr * X.T @ error / n_samples
            self.bias -= self.lr * error.mean()
        return self

    def predict_proba(self, X):
        return expit(X @ self.weights + self.bias)

    def predict(self, X):
        return (self.predict_proba(X) >= 0.5).astype(int)
