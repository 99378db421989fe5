import numpy as np


def sigmoid(z):
    return np.exp(-np.logaddexp(0, -z))


def initialize_with_zeros(dim):
    return np.zeros((dim, 1)), 0.0


def propagate(w, b, X, Y):
    """
    w -- weights, shape (num_features, 1)
    X -- data, shape (num_features, number of examples)
    Y -- labels, shape (1, number of examples)
    """
    m = X.shape[1]
    Z = np.dot(w.T, X) + b
    A = sigmoid(Z)
    cost = np.sum(Y * np.logaddexp(0, -Z) + (1 - Y) * np.logaddexp(0, Z)) / m
    dw = np.dot(X, (A - Y).T) / m
    db = np.sum(A - Y) / m
    grads = {"dw": dw, "db": db}
    return grads, np.squeeze(cost)
