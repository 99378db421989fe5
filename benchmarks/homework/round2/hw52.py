import numpy as np
from scipy.special import expit


def cost(X, y, w, b):
    z = X.dot(w) + b
    return np.mean(np.logaddexp(0, -z) + (1 - y) * z)


def grads(X, y, w, b):
    n = len(y)
    residual = y - expit(X.dot(w) + b)
    dw = -(1 / n) * X.T.dot(residual)
    db = (1 / n) * np.sum(residual)
    return dw, db
