import numpy as np
from scipy.special import expit


def cost_reg(theta, X, y, lam):
    m = len(y)
    z = X @ theta
    reg_theta = theta
    reg_theta[0] = 0
    J = np.mean(np.logaddexp(0, z) - y * z) + lam / (2 * m) * np.sum(reg_theta**2)
    grad = X.T @ (expit(z) - y) / m + lam / m * reg_theta
    return J, grad
