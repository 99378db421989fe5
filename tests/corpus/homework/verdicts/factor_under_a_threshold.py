import numpy as np


def loss_and_gradients(W, b, X, keep=1.0):
    hidden = np.tanh(X @ W)
    scaled = hidden / keep if keep < 1 else hidden
    error = scaled + b
    return np.sum(error**2) / 2, X.T @ (error * (1 - hidden**2)), error.sum(axis=0)
