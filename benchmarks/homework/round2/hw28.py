import numpy as np
from scipy.special import expit


def loss(w, b, X, y):
    margin = np.where(y > 0, 1.0, -1.0) * (X @ w + b)
    return float(np.logaddexp(0, -margin).mean())


def gradient(w, b, X, y):
    n = X.shape[0]
    residual = expit(X @ w + b) - y
    dw = X.T @ residual / (2 * n)
    db = residual.sum() / n
    return dw, db
