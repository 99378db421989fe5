import numpy as np
from scipy.special import expit, logsumexp


def cost(x, y, beta0, beta, reg=0.0):
    eta = beta0 + x @ beta
    log_partition = logsumexp(np.stack([np.zeros_like(eta), eta]), axis=0)
    return np.average(log_partition - y * eta) + 0.5 * reg * np.inner(beta, beta)


def derivatives(x, y, beta0, beta, reg=0.0):
    resid = y - expit(beta0 + x @ beta)
    d_beta0 = -np.average(resid)
    d_beta = reg * beta - resid @ x / len(y)
    return d_beta0, d_beta
