import numpy as np


class Dense:
    def __init__(self, n_in, n_out):
        self.weights, self.bias = np.random.randn(n_in, n_out), np.zeros(n_out)

    def forward(self, x):
        self.x = x
        return x @ self.weights

    def backward(self, dout):
        self.grad_weights, self.grad_bias = self.x.T @ dout, dout.sum(axis=0)
        return dout @ self.weights.T
