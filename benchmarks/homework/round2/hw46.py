import numpy as np
from scipy.special import expit


def risk(X, y, theta):
    # labels are +/-1
    return sum(np.logaddexp(0, -yi * (theta @ xi)) for xi, yi in zip(X, y)) / len(y)


def risk_gradient(X, y, theta):
    total = np.zeros(len(theta))
    for xi, yi in zip(X, y):
        total -= expit(-yi * (theta @ xi)) * xi
    return total / len(y)
