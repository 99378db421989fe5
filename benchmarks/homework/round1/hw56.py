import numpy as np


def ridge_loss(X, y, w, b, alpha):
    resid = y - X @ w - b
    return 0.5 * np.mean(resid**2) + 0.5 * alpha * np.linalg.norm(w) ** 2


def ridge_gradient(X, y, w, b, alpha):
    resid = y - X @ w - b
    return -X.T @ resid / y.size + alpha * w, -resid.mean()
