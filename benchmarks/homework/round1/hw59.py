import numpy as np


def sigmoid(z):
    z = np.asarray(z, dtype=float)
    e = np.exp(-np.abs(z))
    return np.where(z >= 0, 1 / (1 + e), e / (1 + e))


def predict(X, w, b):
    return sigmoid(X @ w + b)


def evaluate(X, y, w, b):
    z = X @ w + b
    delta = (sigmoid(z) - y) / len(y)
    return {"loss": np.mean(np.logaddexp(0, z) - y * z), "dw": delta @ X, "db": delta.sum()}
