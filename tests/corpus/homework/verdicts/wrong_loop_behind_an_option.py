import numpy as np


def fit(X, y, method="stochastic", rate=0.1, steps=100):
    w = np.zeros(X.shape[1])
    if method == "stochastic":
        for _ in range(steps):
            i = np.random.randint(len(y))
            w -= rate * (X[i] @ w - y[i]) * X[i]
    elif method == "batch":
        for _ in range(steps):
            loss = np.mean((X @ w - y) ** 2)
            w -= rate * X.T @ (y - X @ w) / len(y)
            print(loss)
    return w
