import numpy as np


def count_objective(preds, dtrain):
    """Poisson regression with a log link."""
    y = dtrain.get_label()
    grad = preds - y
    hess = np.exp(preds)
    return grad, hess
