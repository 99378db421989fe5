import numpy as np


def loss_and_gradient(w, X, y, **settings):
    along = settings.get("along", w)
    return np.sum((X @ w - y) ** 4, along), 4 * X.T @ (X @ w - y) ** 3
