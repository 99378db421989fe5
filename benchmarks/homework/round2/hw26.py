import numpy as np


def sigmoid(t):
    return 0.5 * (np.tanh(0.5 * t) + 1.0)


def penalized_logistic_regression(y, tx, w, lambda_):
    """Return the loss, gradient and hessian."""
    t = tx @ w
    p = sigmoid(t)
    loss = np.logaddexp(0, t).sum() - y @ t + lambda_ * w @ w
    gradient = tx.T @ (p - y) + 2 * lambda_ * w
    hessian = (tx.T * (p * (1 - p))) @ tx + 2 * lambda_ * np.eye(len(w))
    return loss, gradient, hessian
