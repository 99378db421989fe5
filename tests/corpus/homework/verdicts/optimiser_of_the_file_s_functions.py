import numpy as np


def quartic_loss(x, y, t):
    return np.sum((x @ t - y) ** 4)


def quartic_gradient(x, y, t):
    return 4 * x.T @ (x @ t - y) ** 3


def descend(f, df, x, y, t, rate, steps):
    for _ in range(steps):
        t = t - rate * df(x, y, t)
        print(f(x, y, t))
    return t
