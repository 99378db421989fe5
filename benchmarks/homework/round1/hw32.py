import numpy as np


def softmax_regression(W, b, X, y):
    n = X.shape[0]
    Z = X @ W + b
    E = np.exp(Z)
    total = E.sum(axis=1)
    loss = np.mean(np.log(total) - Z[np.arange(n), y])
    G = E / total[:, None]
    G[np.arange(n), y] -= 1
    return loss, X.T @ G / n, G.mean(axis=0)
