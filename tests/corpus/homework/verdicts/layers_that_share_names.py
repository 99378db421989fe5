import numpy as np


class Dense:
    def __init__(self, rows, columns):
        self.W = np.random.randn(rows, columns)

    def forward(self, x):
        self.x = x
        return x @ self.W

    def backward(self, dout):
        self.dW = self.x.T @ dout
        return dout @ self.W.T


class Bottleneck:
    def __init__(self, wide, narrow):
        self.layers = [Dense(wide, narrow), Dense(narrow, wide)]

    def forward(self, x):
        if x is None:
            raise BaseException("there is no input")
        return self.layers[1].forward(self.layers[0].forward(x))

    def backward(self, dout):
        return self.layers[0].backward(self.layers[1].backward(dout))
