import numpy as np
from scipy.special import expit, log_expit


def nll(X, y, w, b):
    z = X @ w + b
    log_p1, log_p0 = log_expit(z), log_expit(-z)
    return -np.mean((1 - y) * log_p1 + y * log_p0)


def nll_gradient(X, y, w, b):
    d = expit(X @ w + b) - y
    return d @ X / len(d), d.mean()
