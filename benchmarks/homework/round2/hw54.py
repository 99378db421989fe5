import numpy as np


def negloglik(beta, X, counts):
    eta = X @ beta
    return np.exp(eta).sum() - counts @ eta


def negloglik_grad(beta, X, counts):
    return X.T @ (np.exp(X @ beta) - counts)
