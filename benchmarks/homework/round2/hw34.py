import numpy as np
from scipy.special import expit


def loss_and_grad(X, y, w, b, weight_decay=0.0):
    logits = X @ w + b
    dlogits = (expit(logits) - y) / y.size
    return {
        "loss": np.mean(np.logaddexp(0, logits) - y * logits) + 0.5 * weight_decay * (w @ w),
        "grad_w": X.T @ dlogits + weight_decay * w,
        "grad_b": dlogits.sum() + weight_decay * b,
    }
