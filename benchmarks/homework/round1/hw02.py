import numpy as np
from scipy.special import expit


def compute_cost(W, b, X, Y):
    """W is (d, 1), X is (n, d), Y is (n, 1)."""
    Z = X @ W + b
    A = expit(Z)
    return -np.mean(Y * np.log(A) + (1 - Y) * np.log(1 - A))


def compute_grads(W, b, X, Y):
    dZ = Y - expit(X @ W + b)
    return X.T @ dZ / len(Y), dZ.mean()
