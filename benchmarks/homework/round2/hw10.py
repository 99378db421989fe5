import numpy as np
from scipy.special import expit


def loss(weights, bias, X, y):
    z = np.dot(X, weights) + bias
    return np.mean(y * np.logaddexp(0, -z) + (1 - y) * np.logaddexp(0, z))


def gradient(weights, bias, X, y):
    y_pred = expit(np.dot(X, weights))
    return np.dot(X.T, y_pred - y) / len(y), np.mean(y_pred - y)
