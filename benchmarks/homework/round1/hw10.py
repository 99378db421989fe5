import math


def sigmoid(t):
    return 0.5 * (1 + math.tanh(0.5 * t))


def loss(weights, X, y):
    total = 0.0
    for row, label in zip(X, y):
        t = sum(wj * xj for wj, xj in zip(weights, row))
        total += max(t, 0.0) + math.log1p(math.exp(-abs(t))) - label * t
    return total / len(y)


def gradient(weights, X, y):
    g = [0.0 for _ in weights]
    for row, label in zip(X, y):
        p = sigmoid(sum(wj * xj for wj, xj in zip(weights, row)))
        for j, xj in enumerate(row):
            g[j] += 2 * (p - label) * xj / len(y)
    return g
