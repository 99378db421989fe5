import numpy as np


def poisson_objective(y_true, y_pred):
    """Custom objective for LGBMRegressor; y_pred is the raw score."""
    rate = np.exp(y_pred)
    grad = rate - y_true
    hess = rate
    return grad, hess
