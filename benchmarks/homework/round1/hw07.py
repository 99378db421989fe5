import numpy as np
from scipy import special


def costFunctionReg(theta, X, y, lambda_):
    m = y.size
    z = X.dot(theta)
    temp = theta.copy()
    temp[0] = 0

    J = -(y.dot(special.log_expit(z)) + (1 - y).dot(special.log_expit(-z))) / m
    J += lambda_ / (2 * m) * temp.dot(temp)
    grad = (special.expit(z) - y).dot(X) / m + lambda_ / m * temp
    return J, grad
