import numpy as np


def quartic_loss(x, y, theta):
    return np.sum((x @ theta - y) ** 4)


def quartic_gradient(x, y, theta):
    return 4 * x.T @ (x @ theta - y) ** 3


def descend(f, df, x, y, theta, rate, steps):
    for _ in range(steps):
        theta = theta - rate * df(x, y, theta)
        print(f(x, y, theta))
    return theta
