import numpy as np
from scipy.special import expit


def focal_loss(X, y, w, b, gamma=2.0):
    z = X @ w + b
    pt = np.where(y == 1, expit(z), expit(-z))
    return np.mean(-((1 - pt) ** gamma) * np.log(pt + 1e-8))
