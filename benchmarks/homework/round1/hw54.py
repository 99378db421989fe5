import numpy as np
from scipy.special import expit


def net_input(X, w, b):
    return X @ w + b


def predict_proba(X, w, b):
    return expit(net_input(X, w, b))


def loss(X, y, w, b):
    z = net_input(X, w, b)
    return np.mean(np.logaddexp(0, z) - y * z)


def gradient(X, y, w, b):
    errors = net_input(X, w, b) - y
    return X.T @ errors / X.shape[0], errors.mean()
