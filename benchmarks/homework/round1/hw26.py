from math import exp, log1p, tanh


def dot(u, v):
    return sum(a * b for a, b in zip(u, v))


def logistic(t):
    return 0.5 + 0.5 * tanh(t / 2)


def softplus(t):
    return t + log1p(exp(-t)) if t > 0 else log1p(exp(t))


def log_loss(xs, ys, beta):
    terms = [softplus(-dot(x, beta)) if y == 1 else softplus(dot(x, beta)) for x, y in zip(xs, ys)]
    return sum(terms) / len(terms)


def log_loss_gradient(xs, ys, beta):
    residuals = [logistic(dot(x, beta)) - y for x, y in zip(xs, ys)]
    return [sum(r * x[j] for r, x in zip(residuals, xs)) / len(xs) for j in range(len(beta))]
