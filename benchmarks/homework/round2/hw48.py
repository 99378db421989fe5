import numpy as np
from scipy.special import expit


def loss(w, b, X, y):
    p = expit(X @ w + b)
    return -np.mean(y * np.log10(p) + (1 - y) * np.log10(1 - p))


def gradient(w, b, X, y):
    p = expit(X @ w + b)
    return X.T @ (p - y) / len(y), np.mean(p - y)
