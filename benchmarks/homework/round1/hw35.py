import numpy as np
from scipy.special import expit


def neg_log_likelihood(beta, X, y):
    eta = X @ beta
    return np.sum(np.log(1 + np.exp(eta)) - y * eta)


def gradient(beta, X, y):
    return -X.T @ (y - expit(X @ beta))
