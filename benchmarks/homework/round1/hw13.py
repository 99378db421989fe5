import numpy as np


def custom_logloss(predt, dtrain):
    y = dtrain.get_label()
    p = np.asarray(predt)
    grad = p - y
    hess = p * (1 - p)
    return grad, hess
