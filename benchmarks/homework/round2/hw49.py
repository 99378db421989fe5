import numpy as np


def hinge(X, y, w, b):
    """Mean hinge loss and a subgradient, for y in {-1, 1}."""
    margins = y * (X @ w + b)
    loss = np.clip(1 - margins, 0, None).mean()
    coef = np.where(margins < 0, -y, 0) / len(y)
    return loss, (X.T @ coef, coef.sum())
