import numpy as np
from scipy.special import expit


def calculate_loss(y, tx, w):
    """Negative log likelihood. y: (N, 1), tx: (N, D), w: (D, 1)."""
    t = tx.dot(w)
    return np.sum(np.logaddexp(0, t) - y * t).item()


def calculate_gradient(y, tx, w):
    return tx.T.dot(expit(tx.dot(w)) - y)


def calculate_hessian(y, tx, w):
    t = tx.dot(w).ravel()
    S = np.diag(expit(t) * expit(-t))
    return tx.T.dot(S).dot(tx)
