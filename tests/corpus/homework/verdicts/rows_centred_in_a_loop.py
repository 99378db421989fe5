import numpy as np


def spread_loss(x, temperature=2.0):
    loss, dx = 0.0, np.zeros(x.shape)
    for i in range(len(x)):
        centred = (x[i] - x[i].mean()) / temperature
        loss += np.sum(centred**2) / 2
        dx[i] = centred
    return loss, dx
