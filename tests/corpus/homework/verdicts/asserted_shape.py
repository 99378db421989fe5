import numpy as np

ROWS, COLUMNS = 11, 13


def gate_forward(x):
    assert x.shape == (ROWS, COLUMNS)
    return x * np.abs(x), x


def gate_backward(dout, cache):
    return 2 * np.abs(cache) * dout
