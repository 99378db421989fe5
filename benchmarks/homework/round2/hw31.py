import numpy as np
from scipy.special import log_softmax, softmax


def cross_entropy(W, b, X, y):
    logp = log_softmax(X @ W + b, axis=1)
    return -np.take_along_axis(logp, y[:, None], axis=1).mean()


def cross_entropy_grad(W, b, X, y):
    onehot = np.eye(W.shape[1])[y]
    delta = (softmax(X @ W + b, axis=1) - onehot) / len(X)
    return X.T @ delta, delta.sum(axis=0)
