import numpy as np


def objective(preds, dtrain):
    labels = dtrain.get_label().astype(int)
    shifted = np.exp(2 * (preds - preds.max(axis=1, keepdims=True)))
    p = shifted / shifted.sum(axis=1, keepdims=True)
    grad = 2 * (p - np.eye(preds.shape[1])[labels])
    hess = 4 * p * (1 - p)
    return grad, hess
