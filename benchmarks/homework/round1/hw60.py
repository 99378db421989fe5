import numpy as np
from scipy.special import expit


def propagate(w, b, X, Y):
    # X is (n_x, m), Y is (1, m), w is (n_x, 1)
    m = X.shape[1]
    Z = w.T @ X + b
    cost = float(np.sum(np.logaddexp(0, Z) - Y * Z) / m)

    dZ = (expit(Z) - Y) / m
    dw = (1 / m) * X @ dZ.T
    db = (1 / m) * np.sum(dZ)
    return {"dw": dw, "db": db}, cost
