import numpy as np


def fobj(preds, train_data):
    y = train_data.label
    e = np.exp(preds)
    p = e / (1.0 + e)
    return p - y, p * (1.0 - p)
