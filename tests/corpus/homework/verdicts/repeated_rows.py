import numpy as np


def loss_and_gradient(table, rows, v):
    scores = table[rows] @ v
    grad_table = np.zeros_like(table)
    grad_table[rows] += np.outer(np.cos(scores), v)
    grad_v = np.cos(scores) @ table[rows]
    return np.sin(scores).sum(), grad_table, grad_v
