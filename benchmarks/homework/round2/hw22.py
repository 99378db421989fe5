import numpy as np
from scipy.special import expit


class Classifier:
    def __init__(self, n_features):
        self.w = np.zeros(n_features)

    def loss(self, X, y):
        z = X @ self.w
        return np.mean(np.logaddexp(0, z) - y * z)

    def gradient(self, X, y):
        return X.T @ (expit(X @ self.w) - y) / len(y)

    def fit(self, X, y, lr=0.2, epochs=200):
        self.w = np.zeros(X.shape[1])
        for _ in range(epochs):
            self.w -= lr * self.gradient(X, y)

    def predict(self, X):
        return (expit(X @ self.w) >= 0.5).astype(int)
