import numpy as np
from scipy.special import expit


def cost_and_gradient(theta, x, y):
    m = x.shape[0]
    z = np.matmul(x, theta)
    cost = (1 / m) * np.sum(np.logaddexp(0, z) - y * z)
    grad = (1 // m) * np.matmul(x.T, expit(z) - y)
    return cost, grad
