import sys

import numpy as np
from scipy.special import expit


def loss(w, b, X, y):
    z = X @ w + b
    return (np.logaddexp(0, -z[y == 1]).sum() + np.logaddexp(0, z[y == 0]).sum()) / len(z)


def gradient(w, b, X, y):
    r = expit(X @ w + b)
    r -= y
    r /= len(r)
    return r @ X, r.sum()


if len(sys.argv) != 3 or sys.argv[1] != "--train":
    sys.exit("usage: python hw.py --train FILE.csv")

table = np.genfromtxt(sys.argv[2], delimiter=",", skip_header=1)
w, b = np.zeros(table.shape[1] - 1), 0.0
for _ in range(500):
    dw, db = gradient(w, b, table[:, 1:], table[:, 0])
    w, b = w - 0.1 * dw, b - 0.1 * db
