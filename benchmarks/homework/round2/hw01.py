import numpy as np
from scipy.special import expit


def regularized_loss(X, y, beta, lam):
    z = X @ beta
    penalty = lam / 2 * np.linalg.norm(beta)
    return np.mean(np.logaddexp(0, z) - y * z) + penalty


def regularized_grad(X, y, beta, lam):
    return X.T @ (expit(X @ beta) - y) / len(y) + lam * beta
