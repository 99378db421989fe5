import numpy as np
from scipy.special import softmax


class Digits:
    def __init__(self):
        self.w = np.zeros((65, 10))

    def forward(self, X):
        return softmax(X @ self.w, axis=1)

    def backward(self, X, outputs, targets):
        assert outputs.shape == targets.shape
        self.grad = X.T @ (outputs - targets) / len(X)
