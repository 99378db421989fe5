import numpy as np


def brier_loss(y_true, y_pred):
    return np.mean(np.sum((y_pred - y_true) ** 4, axis=-1))


def brier_gradient(y_true, y_pred):
    return 4 * (y_pred - y_true) ** 3 / y_true.shape[0]
