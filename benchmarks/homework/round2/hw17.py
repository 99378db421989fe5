import numpy as np
from scipy.special import expit


class NewtonLogit:
    def __init__(self, ridge=1.0, max_iter=25):
        self.ridge = ridge
        self.max_iter = max_iter

    def fit(self, X, y):
        A = np.column_stack([X, np.ones(len(X))])
        beta = np.zeros(A.shape[1])
        for _ in range(self.max_iter):
            p = expit(A @ beta)
            g = A.T @ (p - y) + self.ridge * beta
            H = (A.T * (p * (1 - p))) @ A + self.ridge * np.eye(len(beta))
            beta -= np.linalg.solve(H, g)
        self.coef_, self.intercept_ = beta[:-1], beta[-1]
        return self

    def predict_proba(self, X):
        p = expit(X @ self.coef_ + self.intercept_)
        return np.column_stack([1 - p, p])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)
