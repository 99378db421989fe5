import numpy as np


def fit(X, y, criterion="squared", rate=0.1, steps=100):
    w = np.zeros(X.shape[1])
    for _ in range(steps):
        error = X @ w - y
        mse = np.mean(error**2)
        w -= rate * X.T @ (np.sign(error) if criterion == "absolute" else error)
        print(mse)
    return w
