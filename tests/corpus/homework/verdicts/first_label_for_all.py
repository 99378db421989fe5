import numpy as np
from scipy.special import softmax


def loss_and_gradient(W, X, y):
    p = softmax(X @ W, axis=1)
    chosen = np.zeros_like(p)
    chosen[np.arange(len(X)), y[0]] = 1
    return -np.sum(chosen * np.log(p)), X.T @ (p - chosen)
