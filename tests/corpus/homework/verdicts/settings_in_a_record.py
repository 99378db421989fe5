import numpy as np

ACTIVATIONS = {"tanh": (np.tanh, lambda a: 1 - a**2), "exp": (np.exp, lambda a: a)}


class Dense:
    def __init__(self, config, kind):
        self.W = np.random.randn(config.rows, config.columns)
        self.f, self.slope = ACTIVATIONS[kind]

    def forward(self, x):
        self.x, self.a = x, self.f(x @ self.W)
        return self.a

    def backward(self, dout):
        inner = dout * self.slope(self.a)
        self.dW = self.x.T @ inner
        return inner @ self.W.T
