import numpy as np


class Bottleneck:
    def __init__(self, input_dim, hidden_dim):
        self.down = np.random.randn(input_dim, hidden_dim)
        self.up = np.random.randn(hidden_dim, input_dim)

    def encode(self, X):
        self.code = np.tanh(X @ self.down)
        return self.code

    def decode(self, code):
        self.copy = code @ self.up
        return self.copy

    def loss(self, X, output):
        return np.sum((output - X) ** 2) / 2

    def gradients(self, X):
        error = self.copy - X
        inner = error @ self.up.T * (1 - self.code**2)
        return {"d_down": X.T @ inner, "d_up": self.code.T @ error}
