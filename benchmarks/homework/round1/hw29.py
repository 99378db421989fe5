import numpy as np
import pandas as pd
from scipy.special import expit

df = pd.read_csv("data/heart.csv")
y = df.pop("target").to_numpy()
X = df.to_numpy()


def nll_gradient(beta, X, y):
    """Gradient of the total negative log-likelihood."""
    return (expit(X @ beta) - y) @ X


beta = np.zeros(X.shape[1])
for epoch in range(1000):
    beta = beta - 1e-4 * nll_gradient(beta, X, y)
print(beta)
