import numpy as np
from scipy.special import expit


def logistic_obj(y_true: np.ndarray, y_pred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    p = expit(y_pred)
    # same floor as XGBoost's built-in objective
    return p - y_true, np.maximum(p * expit(-y_pred), 1e-16)
