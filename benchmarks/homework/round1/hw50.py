from scipy.special import expit


def binary_objective(y_true, y_pred):
    prob = expit(y_pred)
    grad = prob - y_true
    hess = prob
    return grad, hess
