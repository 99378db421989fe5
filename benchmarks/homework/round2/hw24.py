import numpy as np


def l2_objective(preds, train_set):
    residual = preds - train_set.label
    return residual, np.ones(len(residual))
