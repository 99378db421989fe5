import numpy as np
from scipy.special import expit


def sigmoid_prime(z):
    return expit(z) * (1 - expit(z))


def loss(w, b, x, y):
    z = x @ w + b
    return np.mean(y * np.logaddexp(0, -z) + (1 - y) * np.logaddexp(0, z))


def backward(w, b, x, y):
    z = x @ w + b
    delta = (expit(z) - y) * sigmoid_prime(z)
    return x.T @ delta / len(x), delta.mean()
