import math

import numpy as np
from scipy.special import expit


def compute_cost(X, y, w, b, *argv):
    m = len(y)
    loss_sum = 0
    for i in range(m):
        z_wb = b + sum(w[j] * X[i][j] for j in range(len(w)))
        loss_sum += math.log1p(math.exp(-abs(z_wb))) + max(z_wb, 0) - y[i] * z_wb
    total_cost = loss_sum
    return total_cost


def compute_gradient(X, y, w, b, *argv):
    f_wb = expit(np.dot(X, w) + b)
    dj_db = np.mean(f_wb - y)
    dj_dw = np.dot(f_wb - y, X) / len(y)
    return dj_db, dj_dw
