import numpy as np
from scipy.special import expit


def forward(X, Y, W, b, lambd):
    """X: (n_x, m), Y: (1, m), W: (1, n_x). Returns the cost."""
    m = Y.shape[1]
    Z = np.dot(W, X) + b
    return np.sum(np.logaddexp(0, Z) - Y * Z) / m + lambd * np.sum(np.square(W)) / (2 * m)


def backward(X, Y, W, b, lambd):
    m = Y.shape[1]
    dZ = expit(np.dot(W, X) + b) - Y
    return {"dW": (np.dot(dZ, X.T) + lambd * W) / m, "db": np.sum(dZ) / m}
