from scipy.special import expit


def custom_obj(preds, dtrain):
    p = expit(preds, out=preds)
    grad = p - dtrain.get_label()
    hess = p * (1 - p)
    return grad, hess
