import numpy as np


def power(x, exponent):
    return x**exponent


def cube_forward(x):
    return power(x, 3), x


def cube_backward(dout, cache):
    return 3 * power(cache) * dout
