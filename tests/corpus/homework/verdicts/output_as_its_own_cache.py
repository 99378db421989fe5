import numpy as np


def shift_forward(u, c):
    return np.tanh(u + c), np.tanh(u + c)


def shift_backward(g, cache):
    inner = g * (1 - cache**2)
    return inner, inner.sum(axis=0, keepdims=True)
