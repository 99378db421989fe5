import math

from scipy.special import expit


def softplus(t):
    value = 0.0
    if t > 0:
        value = t + math.log1p(math.exp(-t))
    elif t < 0:
        value = math.log1p(math.exp(t))
    return value


def mean_loss(X, y, w):
    scores = [sum(a * c for a, c in zip(row, w)) for row in X]
    return sum(softplus(t) - label * t for t, label in zip(scores, y)) / len(y)


def mean_gradient(X, y, w):
    errs = [expit(sum(a * c for a, c in zip(row, w))) - label for row, label in zip(X, y)]
    return [sum(e * row[j] for e, row in zip(errs, X)) / len(y) for j in range(len(w))]
