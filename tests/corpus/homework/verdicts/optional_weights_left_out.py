import numpy as np


def loss_and_gradient(w, X, y, sample_weight=None):
    residual = X @ w - y
    weights = 1 if sample_weight is None else sample_weight
    return np.sum(weights * np.cosh(residual)), X.T @ np.sinh(residual)
