import math


def margin(w, x, label):
    return label * sum(a * b for a, b in zip(w, x))


def average_loss(w, X, y):
    """Labels are -1 or +1."""
    return sum(math.log(1 + math.exp(-margin(w, x, t))) for x, t in zip(X, y)) / len(y)


def average_gradient(w, X, y):
    g = [0.0] * len(w)
    for x, t in zip(X, y):
        c = -t / (1 + math.exp(margin(w, x, t)))
        g = [gj + c * xj / len(y) for gj, xj in zip(g, x)]
    return g
