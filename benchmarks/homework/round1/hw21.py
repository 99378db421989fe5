import numpy as np
from scipy.special import expit


def loss(w, X, y, reg):
    # y in {-1, 1}
    return np.mean(np.logaddexp(0, -y * X.dot(w))) + reg * w.dot(w)


def grad(w, X, y, reg):
    coef = -y * expit(-y * X.dot(w))
    return X.T.dot(coef) / len(y) + reg * w
