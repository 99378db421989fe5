import numpy as np


def spread_loss(x, T):
    loss, dx = 0.0, np.zeros(x.shape)
    for i in range(len(x)):
        centred = (x[i] - x[i].mean()) / T
        loss += np.sum(centred**2) / 2
        dx[i] = centred
    return loss, dx
