import math

from scipy.special import expit


def linear(row, w):
    return math.fsum(x * c for x, c in zip(row, w))


def cross_entropy(X, y, w):
    total = 0.0
    for row, label in zip(X, y):
        z = linear(row, w) if label == 1 else -linear(row, w)
        total -= math.log(max(expit(z), 1e-10))
    return total / len(X)


def gradient(X, y, w):
    return [sum((expit(linear(r, w)) - t) * r[j] for r, t in zip(X, y)) / len(X) for j in range(len(w))]
