import numpy as np
from scipy.special import expit


def logregobj(preds, dtrain):
    labels = dtrain.get_label()
    p = expit(preds)
    return p - labels, p * (1.0 - p)


PARAMS = {"max_depth": 3, "eta": 0.1, "disable_default_eval_metric": 1}
