import numpy as np
from scipy.special import expit, log_expit


def compute_loss(X, y, weights, bias):
    z = np.dot(X, weights) + bias
    return np.mean(y * log_expit(z) + (1 - y) * log_expit(-z))


def compute_gradients(X, y, weights, bias):
    error = expit(np.dot(X, weights) + bias) - y
    return np.dot(X.T, error) / len(y), np.mean(error)
