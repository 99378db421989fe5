"""Minimise the generated logistic objective on real data, and compare with scikit-learn."""

import numpy as np
from scipy.optimize import minimize
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

import lossproof

X, y = load_breast_cancer(return_X_y=True)
X = scale(X)
l2 = 1 / len(y)  # LogisticRegression's C = 1
code = lossproof.generate("logistic").module


def objective(weights):
    loss, (dw, db) = code.loss_and_gradient(weights[:-1], weights[-1], X, y, l2)
    return loss, np.append(dw, db)


def hessian(weights):
    return code.hessian(weights[:-1], weights[-1], X, y, l2)


start = np.zeros(X.shape[1] + 1)
ours = minimize(objective, start, jac=True, hess=hessian, method="trust-exact", tol=1e-10).x

peer = LogisticRegression(solver="newton-cholesky", tol=1e-14).fit(X, y)
theirs = np.append(peer.coef_, peer.intercept_)
print(f"objective {objective(ours)[0]:.12f}")
print(f"largest difference from LogisticRegression {np.abs(ours - theirs).max():.1e}")
