import numpy as np
from scipy.special import expit


def compute_loss(y, tx, w):
    pred = tx @ w
    return np.sum(np.logaddexp(0, pred) - y * pred) / y.shape[0]


def compute_gradient(y, tx, w):
    return tx.T @ (expit(tx @ w) - y)


def logistic_regression(y, tx, initial_w, max_iters, gamma):
    w = initial_w
    for _ in range(max_iters):
        w = w - gamma * compute_gradient(y, tx, w)
    return w, compute_loss(y, tx, w)
