import numpy as np
from scipy.optimize import minimize
from scipy.special import expit


def loss_and_grad(params, X, y, alpha):
    w, c = params[:-1], params[-1]
    z = X @ w + c
    value = np.sum(np.logaddexp(0, z) - y * z) + 0.5 * alpha * w @ w
    r = expit(z) - y
    return value, np.append(X.T @ r + alpha * w, r.sum())


rng = np.random.default_rng(1)
X = rng.normal(size=(200, 4))
y = (X[:, 0] + rng.normal(size=200) > 0).astype(float)
res = minimize(loss_and_grad, np.zeros(5), args=(X, y, 1.0), jac=True, method="L-BFGS-B")
print("converged:", res.success, res.x)
