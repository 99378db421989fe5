import numpy as np
from scipy.special import expit


def loss_and_grads(X, y, w, b):
    m = X.shape[1]
    z = X @ w + b
    a = expit(z)
    loss = np.sum(np.logaddexp(0, z) - y * z) / m
    return loss, X.T @ (a - y) / m, np.sum(a - y) / m


X_train = np.loadtxt("train_x.txt")
y_train = np.loadtxt("train_y.txt")
w, b = np.zeros(X_train.shape[1]), 0.0
for step in range(2000):
    J, dw, db = loss_and_grads(X_train, y_train, w, b)
    w, b = w - 0.01 * dw, b - 0.01 * db
