import math


def score(x, w, b):
    s = b
    for j in range(len(w)):
        s += w[j] * x[j]
    return s


def total_loss(X, y, w, b):
    # y[i] is +1 or -1
    out = 0.0
    for i in range(len(X)):
        m = y[i] * score(X[i], w, b)
        if m > 0:
            out += math.log1p(math.exp(-m))
        else:
            out += math.log1p(math.exp(m)) - m
    return out


def total_gradient(X, y, w, b):
    gw, gb = [0.0] * len(w), 0.0
    for i in range(len(X)):
        m = y[i] * score(X[i], w, b)
        q = math.exp(-m) / (1 + math.exp(-m)) if m > 0 else 1 / (1 + math.exp(m))
        gb -= y[i] * q
        for j in range(len(w)):
            gw[j] -= y[i] * q * X[i][j]
    return gw, gb
