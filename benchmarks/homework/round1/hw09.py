import math

import numpy as np


def sigmoid(z):
    if z >= 0:
        return 1 / (1 + math.exp(-z))
    e = math.exp(z)
    return e / (1 + e)


def compute_cost(X, y, w, b):
    m, n = X.shape
    total = 0.0
    for i in range(m):
        z = np.dot(X[i], w) + b
        total += max(z, 0) - y[i] * z + math.log1p(math.exp(-abs(z)))
    return total / m


def compute_gradient(X, y, w, b):
    m, n = X.shape
    dj_dw = np.zeros(n)
    dj_db = 0.0
    for i in range(m):
        err = sigmoid(np.dot(X[i], w) + b) - y[i]
        for j in range(n):
            dj_dw[j] += err * X[i, j]
        dj_db += err
    return dj_db / m, dj_dw / m
