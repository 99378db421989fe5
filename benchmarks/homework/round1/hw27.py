import numpy as np
from scipy.special import expit


def hypothesis(theta, X):
    return expit(X.dot(theta))


def cost(theta, X, y):
    z = X.dot(theta)
    return (np.logaddexp(0, z) - y * z).mean()


def gradient(theta, X, y):
    h = hypothesis(theta, X)
    return X.T.dot(y - h) / len(y)
