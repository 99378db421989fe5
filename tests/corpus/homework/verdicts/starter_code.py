import numpy as np


def cost_and_gradient(theta, X, y):
    m = len(y)
    cost = 0
    gradient = np.zeros(theta.shape)
    # Your code goes here.
    return cost, gradient
