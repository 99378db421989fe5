import numpy as np


def huber_cost(theta, X, y, delta=1.0):
    cost, grad = 0.0, np.zeros(len(theta))
    for xi, yi in zip(X, y):
        e = yi - xi @ theta
        if abs(e) <= delta:
            cost += e * e / 2
            grad -= e * xi
        else:
            cost += delta * abs(e) - delta**2 / 2
            grad -= delta * np.sign(e) * xi
    return cost / len(y), grad / len(y)
