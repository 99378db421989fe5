import numpy as np
from scipy.special import expit


def focal_loss(w, b, X, y, gamma=2.0):
    m = (2 * y - 1) * (X @ w + b)
    return np.mean(expit(-m) ** gamma * np.logaddexp(0, -m))


def focal_gradient(w, b, X, y, gamma=2.0):
    s = 2 * y - 1
    m = s * (X @ w + b)
    dz = -s * expit(-m) ** gamma * expit(-m)
    return X.T @ dz / len(y), dz.mean()
