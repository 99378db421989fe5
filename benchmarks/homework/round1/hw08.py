import numpy as np
from scipy.special import expit


class MyLogisticRegression:
    def __init__(self, learning_rate=0.05, epochs=300):
        self.learning_rate = learning_rate
        self.epochs = epochs

    def fit(self, X, y):
        self.coef_ = np.zeros(X.shape[1])
        self.intercept_ = 0.0
        for _ in range(self.epochs):
            residual = y - self.predict_proba(X)
            self.coef_ -= self.learning_rate * X.T @ residual / len(y)
            self.intercept_ -= self.learning_rate * residual.mean()
        return self

    def predict_proba(self, X):
        return expit(X @ self.coef_ + self.intercept_)

    def predict(self, X):
        return np.where(self.predict_proba(X) > 0.5, 1, 0)
