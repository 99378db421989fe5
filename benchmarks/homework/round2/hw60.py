import numpy as np
from scipy.special import expit


def reg_logistic_loss(y, tx, w, lambda_):
    t = tx.dot(w)
    return np.sum(np.logaddexp(0, t) - y * t)


def reg_logistic_gradient(y, tx, w, lambda_):
    return tx.T.dot(expit(tx.dot(w)) - y) + 2 * lambda_ * w
