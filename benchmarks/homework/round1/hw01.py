import numpy as np


def poisson_nll(beta, intercept, X, y):
    eta = X @ beta + intercept
    return np.mean(np.exp(eta) - y * eta)


def poisson_grad(beta, intercept, X, y):
    mu = np.exp(X @ beta + intercept)
    d_eta = (mu - y) * mu
    return X.T @ d_eta / len(y), d_eta.mean()
