import numpy as np
from scipy.special import expit, log_expit


def logreg_objective(w, xTr, yTr, lmbda):
    """xTr is d x n (one example per column); yTr has entries -1 or +1."""
    d, n = xTr.shape
    m = yTr * (w @ xTr)
    loss = -log_expit(m).sum() / n + lmbda / 2 * (w**2).sum()
    gradient = -xTr @ (yTr * expit(-m)) / n + lmbda * w
    return loss, gradient
