import numpy as np


def logloss_objective(y_true, y_pred):
    e = np.exp(-y_pred)
    grad = 1 / (1 + e) - y_true
    hess = e / (1 + e) ** 2
    return grad, hess
