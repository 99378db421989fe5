import numpy as np
from scipy.special import log_softmax, softmax


def loss_and_gradient(W, X, y):
    p = softmax(X @ W, axis=1)
    chosen = np.zeros_like(p)
    chosen[np.arange(len(X)), y[0]] = 1
    return -np.sum(chosen * log_softmax(X @ W, axis=1)), X.T @ (p - chosen)
