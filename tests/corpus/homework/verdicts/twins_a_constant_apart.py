import numpy as np


def margins(W, X, y):
    scores = X @ W
    return np.maximum(0, scores - scores[np.arange(len(y)), y][:, None] + 1)


def svm_loss_slow(W, X, y):
    m = margins(W, X, y)
    m[np.arange(len(y)), y] = 0
    active = 1.0 * (m > 0)
    active[np.arange(len(y)), y] -= active.sum(axis=1)
    return m.sum() / len(y), X.T @ active / len(y)


def svm_loss_fast(W, X, y):
    m = margins(W, X, y)
    active = 1.0 * (m > 0)
    active[np.arange(len(y)), y] -= active.sum(axis=1)
    return m.sum() / len(y), X.T @ active / len(y)
