import numpy as np
from scipy.special import expit


def predict_proba(theta, X):
    return expit(X @ theta)


def predict(theta, X):
    return (predict_proba(theta, X) >= 0.5).astype(int)


def cost(theta, X, y):
    z = X @ theta
    return np.mean(np.logaddexp(0, z) - y * z)


def gradient(theta, X, y):
    return X.T @ (predict(theta, X) - y) / len(y)
