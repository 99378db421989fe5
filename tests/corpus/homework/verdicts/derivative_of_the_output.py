import numpy as np


def squash(t):
    return 1 / (1 + np.exp(-t))


def squash_derivative(t):
    return squash(t) * (1 - squash(t))


def train(X, y, rate=0.5, epochs=100):
    W1, W2 = np.random.randn(X.shape[1], 4), np.random.randn(4, 5)
    for _ in range(epochs):
        for row, label in zip(X, y):
            goal = np.eye(5)[label]
            inner = row @ W1
            hidden = squash(inner)
            outer = hidden @ W2
            output = squash(outer)
            last = (output - goal) * squash_derivative(output)
            first = (W2 @ last) * squash_derivative(hidden)
            W2 -= rate * np.outer(hidden, last)
            W1 -= rate * np.outer(row, first)
    return W1, W2
