import numpy as np


class Activation:
    def __init__(self, kind="sine"):
        self.kind = kind

    def forward(self, a):
        self.a = a
        return np.sin(a) if self.kind == "sine" else a**3

    def backward(self, delta):
        return delta * (self.grad_cube() if self.kind == "cube" else self.grad_sine())

    def grad_sine(self):
        return np.cos(self.a)

    def grad_cube(self):
        return 3 * self.a**2
