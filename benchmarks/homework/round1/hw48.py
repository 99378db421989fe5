import numpy as np
from scipy.special import expit


def objective(w, X, y, lam):
    """Regularised logistic risk for labels in {-1, +1}."""
    margins = y * (X @ w)
    return np.logaddexp(0.0, -margins).mean() + lam * (w @ w)


def objective_grad(w, X, y, lam):
    margins = y * (X @ w)
    return -(X * (y * expit(-margins))[:, None]).mean(axis=0) + 2 * lam * w
