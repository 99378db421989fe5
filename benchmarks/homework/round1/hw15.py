import numpy as np
from scipy.special import expit


def loss_and_gradient(w, b, X, y):
    """y holds 0/1 labels."""
    t = np.asarray(y)
    t[t == 0] = -1
    m = t * (X @ w + b)
    c = -t * expit(-m) / len(t)
    return np.logaddexp(0, -m).mean(), (X.T @ c, c.sum())
