import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def compute_loss(w, b, X, Y):
    # examples are columns of X
    A = sigmoid(w.T @ X + b)
    return -np.sum(Y * np.log(A) + (1 - Y) * np.log(1 - A)) / X.shape[1]


def compute_grads(w, b, X, Y):
    A = sigmoid(w.T @ X + b)
    return X @ (A - Y).T / X.shape[1], np.sum(A - Y) / X.shape[1]
