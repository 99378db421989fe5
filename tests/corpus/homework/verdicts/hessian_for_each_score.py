import numpy as np


def loss(centre, spread, y):
    return spread + np.cosh((y - centre) * np.exp(-spread))


def gradient(centre, spread, y):
    r = (y - centre) * np.exp(-spread)
    return -np.sinh(r) * np.exp(-spread), 1 - r * np.sinh(r)


def hessian(centre, spread, y):
    r = (y - centre) * np.exp(-spread)
    return np.cosh(r) * np.exp(-2 * spread), r * np.sinh(r) + r**2 * np.cosh(r)
