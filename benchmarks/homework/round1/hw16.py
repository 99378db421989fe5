import numpy as np
from scipy.special import expit


def compute_cost_reg(X, y, w, b, lambda_=1):
    m = X.shape[0]
    cost = 0.0
    for i in range(m):
        z_i = np.dot(X[i], w) + b
        cost += np.logaddexp(0, z_i) - y[i] * z_i
    return cost / m + lambda_ / (2 * m) * np.sum(w**2)


def compute_gradient_reg(X, y, w, b, lambda_=1):
    m, n = X.shape
    dj_dw = np.zeros(n)
    dj_db = 0.0
    for i in range(m):
        err_i = expit(np.dot(X[i], w) + b) - y[i]
        dj_dw += err_i * X[i]
        dj_db += err_i
    return dj_db / m, dj_dw / m
