import numpy as np


def loss(centre, spread, y):
    return spread + np.cosh((y - centre) * np.exp(-spread))


def gradient(centre, spread, y):
    r = (y - centre) * np.exp(-spread)
    return -np.sinh(r) * np.exp(-spread), -r * np.sinh(r)
