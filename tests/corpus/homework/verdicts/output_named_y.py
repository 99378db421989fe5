import numpy as np


def loss(targets, outputs):
    assert targets.shape == outputs.shape
    return np.mean(np.cosh(outputs - targets))


class Model:
    def __init__(self):
        self.w = np.zeros((33, 1))

    def forward(self, X):
        y = X @ self.w
        return y

    def backward(self, X, outputs, targets):
        assert targets.shape == outputs.shape
        self.grad = X.T @ np.sinh(outputs - targets) / len(X)
