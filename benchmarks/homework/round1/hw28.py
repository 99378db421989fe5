import numpy as np


def loss_grad(w, X, y):
    z = np.clip(X @ w, -30, 30)
    p = 1 / (1 + np.exp(-z))
    loss = np.mean(np.logaddexp(0, z) - y * z)
    return loss, X.T @ (p - y) / len(y)
