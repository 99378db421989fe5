import numpy as np
from scipy.special import expit


def objective(w, b, X, y, reg):
    z = X @ w + b
    return np.mean(np.logaddexp(0, z) - y * z) + reg * np.sum(w * w)


def objective_grad(w, b, X, y, reg):
    r = y - expit(X @ w + b)
    return X.T @ r / len(y) + reg * w, r.mean()
