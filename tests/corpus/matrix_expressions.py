"""Expressions as books and course sheets write them, each with NumPy code for its value.

The code was written apart from the reader, so it shows whether a formula was read as meant.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import diag, exp, eye, kron, log, outer, sqrt, tanh
from numpy import trace as tr
from numpy.linalg import det, inv, matrix_power, norm, pinv, solve
from scipy.signal import correlate
from scipy.special import expit, log_softmax, logsumexp, ndtr, softmax
from scipy.stats import multivariate_normal

from derive.matrix.spec import matrix_request


class Case(NamedTuple):
    formula: str
    declared: str  # shapes, and defaults such as lam:0.1
    wrt: str
    value: Callable  # of the inputs in that order
    assume: str = ""

    @property
    def request(self):
        words = self.declared.split()
        shapes, params = (dict(w.split(sign) for w in words if sign in w) for sign in "=:")
        return matrix_request(self.formula, shapes, self.wrt, params=params, assume=self.assume)


def picked(S, y):
    return S[np.arange(len(y)), y]


def distances(X):
    return norm(X[:, None] - X, axis=2)


def unit_rows(X):
    return X / norm(X, axis=1, keepdims=True)


def gru(x, h, Wz, Uz, Wr, Ur, W, U):
    z, r = expit(Wz @ x + Uz @ h), expit(Wr @ x + Ur @ h)
    return (1 - z) * h + z * tanh(W @ x + U @ (r * h))


def tsne(Y, P):
    off = ~eye(len(Y), dtype=bool)
    W = 1 / (1 + distances(Y)[off] ** 2)
    return -(P[off] * log(W / W.sum())).sum()


# fmt: off
CASES = {
    # Traces, determinants and inverses
    "covariance": Case("C = R^T R/(n - 1) where R = X - mean(X, axis=0)", "X=n,d", "X",
        lambda X: np.cov(X.T)),
    "det-product": Case(r"\det(\mathbf{A}\mathbf{X}\mathbf{B})", "A=n,n X=n,n B=n,n", "X",
        lambda A, X, B: det(A @ X @ B)),
    "det-quadratic": Case(r"\ln|\det(X^T A X)|", "X=n,d A=n,n", "X",
        lambda X, A: log(abs(det(X.T @ A @ X)))),
    "det-inverse": Case("det(X^-1)", "X=n,n", "X", lambda X: 1 / det(X)),
    "det-power": Case(r"\det(X^k)", "X=n,n k:3", "X", lambda X: det(X) ** 3),
    "det-scaled": Case(r"\log\det(2\pi\Sigma)", "Sigma=d,d", "Sigma",
        lambda S: log(det(2 * np.pi * S)), "Sigma positive definite"),
    "d-optimal": Case("-logdet(A^T diag(w) A)", "A=n,d w=n", "w",
        lambda A, w: -log(det(A.T @ diag(w) @ A))),
    "trace-power": Case(r"\mathrm{Tr}(\mathbf{A}\mathbf{X}^k)", "A=n,n X=n,n k:3", "X",
        lambda A, X: tr(A @ matrix_power(X, 3))),
    "trace-fifth": Case("tr(X^5)", "X=n,n", "X", lambda X: tr(matrix_power(X, 5))),
    "power-form": Case("a^T (X^2)^T X^2 b", "a=n X=n,n b=n", "X",
        lambda a, X, b: a @ (X @ X).T @ X @ X @ b),
    "trace-ratio": Case(r"\text{Tr}\left[(X^TCX)^{-1}(X^TBX)\right]", "X=n,d C=n,n B=n,n", "X",
        lambda X, C, B: tr(solve(X.T @ C @ X, X.T @ B @ X)), "B, C symmetric"),
    "inverse-product": Case(r"\operatorname{tr}\{(AX)^{-1}B\}", "A=n,n X=n,n B=n,n", "X",
        lambda A, X, B: tr(solve(A @ X, B)), "X invertible"),
    "inverse": Case("Y = X^{-1}", "X=n,n", "X", inv),
    "pseudo-inverse": Case(r"\|(X^T X)^{-1} X^T y\|^2", "X=n,d y=n", "X",
        lambda X, y: norm(pinv(X) @ y) ** 2),
    "kronecker-trace": Case(r"\mathrm{Tr}(X \otimes X)", "X=n,n", "X", lambda X: tr(kron(X, X))),
    "kronecker-form": Case("vec(X)^T (B ⊗ A) vec(X)", "X=m,n A=m,m B=n,n", "X",
        lambda X, A, B: X.T.ravel() @ kron(B, A) @ X.T.ravel()),
    "kronecker-norm": Case("norm(kron(A, B) - kron(C, D))^2", "A=m,n B=p,q C=m,n D=p,q", "A,B",
        lambda A, B, C, D: norm(kron(A, B) - kron(C, D)) ** 2),
    "kronecker": Case("Y = A ⊗ B", "A=m,n B=p,q", "A,B", kron),
    "eigenvalue-sum": Case(r"\sum \mathrm{eig}(X)", "X=n,n", "X", tr),
    "eigenvalue-product": Case("prod(eig(X))", "X=n,n", "X", det),
    "frobenius-product": Case(r"\langle C, P \rangle_F + \epsilon \langle P, \log P - 1 \rangle",
        "C=n,m P=n,m epsilon:0.5", "P", lambda C, P, e: (C * P + e * P * (log(P) - 1)).sum()),
    "rayleigh": Case(r"\frac{x^\top A x}{x^\top B x}", "x=n A=n,n B=n,n", "x",
        lambda x, A, B: x @ A @ x / (x @ B @ x), "A symmetric, B is SPD"),
    "volume": Case("|X^T X|^{1/2}", "X=n,d", "X", lambda X: sqrt(det(X.T @ X))),
    "inverse-transpose": Case(r"\text{Tr}(X^{-1} A X^{-T} B)", "X=n,n A=n,n B=n,n", "X",
        lambda X, A, B: tr(inv(X) @ A @ inv(X).T @ B)),
    # Norms
    "kept-axis": Case("Y = X / norm(X, axis=1, keepdims=True)", "X=n,n", "X", unit_rows),
    "new-axis": Case("Y = w[:, None] * A", "w=n A=n,n", "w", lambda w, A: w[:, None] * A),
    "observed": Case(r"\sum_{(i,j) \in \Omega} (R_{ij} - u_i^T \tilde{u}_j)^2",
        "Omega=m,n R=m,n U=m,k U_tilde=n,k", "U",
        lambda M, R, U, V: (M * (R - U @ V.T) ** 2).sum()),
    "p-norm": Case(r"\|x\|_p", "x=n p:3", "x", lambda x, p: norm(x, p)),
    "max-norm": Case(r"\|Ax - b\|_\infty", "A=m,n x=n b=m", "x",
        lambda A, x, b: abs(A @ x - b).max()),
    "row-norms": Case(r"\|XW - Y\|_F^2 + \lambda\sum_j\|w_j\|_2", "X=n,d W=d,c Y=n,c lambda:0.1", "W",
        lambda X, W, Y, c: norm(X @ W - Y) ** 2 + c * norm(W, axis=1).sum()),
    "weighted-norm": Case(r"\frac12\|Ax - b\|_W^2", "A=m,n x=n b=m W=m,m", "x",
        lambda A, x, b, W: (A @ x - b) @ W @ (A @ x - b) / 2, "W ≻ 0"),
    "unit-vector": Case(r"y = \frac{x - a}{\lVert x - a \rVert_2}", "x=n a=n", "x",
        lambda x, a: (x - a) / norm(x - a)),
    "cosine": Case("1 - cos(u, v)", "u=d v=d", "u,v", lambda u, v: 1 - u @ v / norm(u) / norm(v)),
    "orthogonality": Case("||W'W - I||_F^2", "W=n,d", "W",
        lambda W: norm(W.T @ W - eye(W.shape[1])) ** 2),
    "masked": Case(r"\frac{1}{2}\|M \circ (R - UV^T)\|_F^2", "M=m,n R=m,n U=m,k V=n,k", "U,V",
        lambda M, R, U, V: norm(M * (R - U @ V.T)) ** 2 / 2),
    "phase-retrieval": Case(r"\|(Ax)^{\circ 2} - b\|^2", "A=m,n x=n b=m", "x",
        lambda A, x, b: norm((A @ x) ** 2 - b) ** 2),
    "columns": Case(r"\sum_j \|W_{:,j}\|_2", "W=n,d", "W", lambda W: norm(W, axis=0).sum()),
    # Likelihoods
    "gaussian-process": Case(
        r"-\frac{1}{2} y^\top (K + \sigma^2 I_n)^{-1} y - \frac{1}{2}\log|K + \sigma^2 I_n|",
        "y=n K=n,n sigma=", "K,sigma",
        lambda y, K, s: -(y @ solve(C := K + s**2 * eye(len(y)), y) + log(det(C))) / 2,
        "K positive definite"),
    "gaussian-rows": Case(
        r"\sum_{n=1}^N \ln \mathcal{N}(\mathbf{x}_n \mid \boldsymbol{\mu}, \boldsymbol{\Sigma})",
        "X=N,D mu=D Sigma=D,D", "mu,Sigma",
        lambda X, m, S: multivariate_normal(m, S).logpdf(X).sum(), "Sigma positive definite"),
    "gaussian-divergence": Case(
        r"\frac12\left(\mathrm{tr}(\Sigma_1^{-1}\Sigma_0) + (\mu_1-\mu_0)^T\Sigma_1^{-1}"
        r"(\mu_1-\mu_0) - k + \ln\frac{\det\Sigma_1}{\det\Sigma_0}\right)",
        "Sigma0=k,k Sigma1=k,k mu0=k mu1=k", "mu1,Sigma1",
        lambda A, B, a, b: (tr(solve(B, A)) + (b - a) @ solve(B, b - a) - len(a)
            + log(det(B) / det(A))) / 2, "Sigma0 and Sigma1 are positive definite"),
    "mixture": Case(
        "sum_i log(sum_k p_k det(S_k)^(-1/2) exp(-1/2 (x_i - mu_k)^T S_k^-1 (x_i - mu_k)))",
        "X=n,d p=c mu=c,d S=c,d,d", "mu,S",
        lambda X, p, mu, S: sum(log(sum(q * exp(-(x - m) @ solve(s, x - m) / 2) / sqrt(det(s))
            for q, m, s in zip(p, mu, S, strict=True))) for x in X)),
    "likelihood-product": Case(r"\prod_{i=1}^n \sigma(y_i w^T x_i)", "X=n,d y=n w=d", "w",
        lambda X, y, w: expit(y * (X @ w)).prod()),
    "logistic-samples": Case(
        r"J(\theta) = -\frac{1}{m}\sum_{i=1}^m [y^{(i)}\log h(x^{(i)}) + (1-y^{(i)})"
        r"\log(1-h(x^{(i)}))] \text{ where } h(x) = g(\theta^T x), g(z) = \frac{1}{1+e^{-z}}",
        "X=m,d y=m theta=d", "theta",
        lambda X, y, t: -np.mean(y * log(expit(X @ t)) + (1 - y) * log(expit(-X @ t)))),
    "poisson": Case(r"\mathbf{1}_n^T e^{X\beta} - y^T X\beta", "X=n,d beta=d y=n", "beta",
        lambda X, b, y: exp(X @ b).sum() - y @ X @ b),
    "cox": Case(r"\sum_i \delta_i (x_i^T\beta - \log\sum_{j \ge i} \exp(x_j^T\beta))",
        "X=n,d beta=d delta=n", "beta",
        lambda X, b, d: sum(d[i] * (X[i] @ b - logsumexp(X[i:] @ b)) for i in range(len(d)))),
    "nmf": Case(r"\sum_{ij} \left(V_{ij}\log\frac{V_{ij}}{(WH)_{ij}} - V_{ij} + (WH)_{ij}\right)",
        "V=m,n W=m,r H=r,n", "W,H", lambda V, W, H: (V * log(V / (W @ H)) - V + W @ H).sum()),
    "vae": Case("-0.5 * sum(1 + logvar - mu**2 - exp(logvar))", "mu=d logvar=d", "mu,logvar",
        lambda m, v: -(1 + v - m**2 - exp(v)).sum() / 2),
    "distillation": Case("T^2 KL(softmax(t/T) || softmax(z/T))", "t=c z=c T:2", "z",
        lambda t, z, T: T**2 * softmax(t / T) @ (log_softmax(t / T) - log_softmax(z / T))),
    "numpy-style": Case(
        "-(y * np.log(p) + (1 - y) * np.log(1 - p)).mean() where p = sigmoid(X @ w)",
        "X=n,d y=n w=d", "w",
        lambda X, y, w: -np.mean(y * log(expit(X @ w)) + (1 - y) * log(expit(-X @ w)))),
    "huber": Case("mean(huber(X w - y, delta))", "X=n,d w=d y=n delta:1", "w",
        lambda X, w, y, d: np.where((r := abs(X @ w - y)) <= d, r * r / 2, d * (r - d / 2)).mean()),
    # Labels, maxima and shifted indices
    "labels": Case(r"-\frac1n\sum_i \log P_{i,y_i} \text{ where } P = \mathrm{softmax}(XW + b)",
        "X=n,d W=d,c b=c y=n", "W,b",
        lambda X, W, b, y: -picked(log_softmax(X @ W + b, 1), y).mean()),
    "one-label": Case("-log(softmax(z)_y)", "z=c y=", "z", lambda z, y: -log_softmax(z)[y]),
    "label-rows": Case(r"-\sum_i \log\frac{\exp(w_{y_i}^T x_i)}{\sum_k \exp(w_k^T x_i)}",
        "X=n,d W=c,d y=n", "W", lambda X, W, y: -picked(log_softmax(X @ W.T, 1), y).sum()),
    "multiclass-hinge": Case(r"\sum_i \sum_{j \ne y_i} \max(0, S_{ij} - S_{i,y_i} + 1)",
        "S=n,c y=n", "S", lambda S, y: np.maximum(0, S - picked(S, y)[:, None] + 1).sum() - len(y)),
    "embedding": Case("Y = E[t]", "E=v,d t=n", "E", lambda E, t: E[t]),
    "ratings": Case("sum_i (r_i - dot(P[u[i]], Q[v[i]]))^2", "r=n P=a,k Q=b,k u=n v=n", "P,Q",
        lambda r, P, Q, u, v: ((r - (P[u] * Q[v]).sum(1)) ** 2).sum()),
    "k-means": Case(r"\sum_i \min_k \|x_i - \mu_k\|^2", "X=n,d mu=c,d", "mu",
        lambda X, m: ((X[:, None] - m) ** 2).sum(2).min(1).sum()),
    "max-pooling": Case("y = max(X W, axis=0)", "X=n,d W=d,h", "X,W", lambda X, W: (X @ W).max(0)),
    "convolution": Case("y_i = sum_k w_k x_{i+k-1}", "x=n w=m", "x,w",
        lambda x, w: correlate(x, w, "valid")),
    "convolution-2d": Case(r"Y_{ij} = \sum_{a=0}^{r-1}\sum_{b=0}^{r-1} K_{ab} X_{i+a,j+b}",
        "X=h,w K=r,r", "X,K", lambda X, K: correlate(X, K, "valid")),
    "smoothing": Case(r"\|x - y\|^2 + \lambda\sum_{i=2}^{n} (x_i - x_{i-1})^2", "x=n y=n lambda:2",
        "x", lambda x, y, c: norm(x - y) ** 2 + c * norm(np.diff(x)) ** 2),
    "intensities": Case(r"\sum_k I_k (W^T x)_k", "x=n W=n,m I=m", "x", lambda x, W, i: x @ W @ i),
    "rosenbrock": Case(r"\sum_{i=1}^{n-1} 100 (x_{i+1} - x_i^2)^2 + (1 - x_i)^2", "x=n", "x",
        lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()),
    "mixed-origins": Case(r"\sum_{i=1}^{n-m+1} (\sum_{k=0}^{m-1} w_k x_{i+k})^2", "x=n w=m", "w",
        lambda x, w: norm(correlate(x, w, "valid")) ** 2),
    "running-sum": Case(r"y_i = \sum_{j=0}^{i} x_j", "x=n", "x", np.cumsum),
    "own-relu": Case("p^T relu(z) where relu(x) = max(x, x/10)", "p=c z=c", "z",
        lambda p, z: p @ np.maximum(z, z / 10), "sum(p) = 1"),
    "first-entry": Case("-log(softmax(K q)_1)", "K=n,d q=d", "q",
        lambda K, q: -log_softmax(K @ q)[0]),
    # Pairs
    "stress": Case(r"\sum_{i<j} (\|x_i - x_j\| - D_{ij})^2", "X=n,d D=n,n", "X",
        lambda X, D: (np.triu(distances(X) - D, 1) ** 2).sum()),
    "mean-difference": Case("sum_ij abs(x_i - x_j)", "x=n", "x",
        lambda x: abs(x[:, None] - x).sum()),
    "potential": Case(r"\sum_{i \ne j} \frac{1}{\|x_i - x_j\|}", "X=n,d", "X",
        lambda X: (1 / distances(X)[~eye(len(X), dtype=bool)]).sum()),
    "t-sne": Case(
        "-sum_{i≠j} P_ij log(W_ij/Z) where W_ij = 1/(1 + ‖y_i - y_j‖^2), Z = sum_{k≠l} W_kl",
        "Y=n,d P=n,n", "Y", tsne),
    "kernel": Case(r"K_{ij} = \exp(-\|x_i - x_j\|^2/(2\ell^2))", "X=n,d ell=", "X,ell",
        lambda X, s: exp(-(distances(X) ** 2) / 2 / s**2)),
    "contrastive": Case(
        r"-\sum_i \log\frac{\exp(\mathrm{sim}(u_i, v_i)/\tau)}"
        r"{\sum_j \exp(\mathrm{sim}(u_i, v_j)/\tau)}"
        r" \text{ where } \mathrm{sim}(a, b) = \frac{a^T b}{\|a\| \|b\|}",
        "U=n,d V=n,d tau:0.5", "U",
        lambda U, V, t: -tr(log_softmax(unit_rows(U) @ unit_rows(V).T / t, 1))),
    "tensor-rank": Case("sum_ijk (T_ijk - sum_r A_ir B_jr C_kr)^2", "T=l,m,n A=l,p B=m,p C=n,p",
        "A", lambda T, A, B, C: ((T - np.einsum("ir,jr,kr", A, B, C)) ** 2).sum()),
    # Layers
    "centring": Case("Y = (I - 11^T/n) X + 1 b11^T", "X=n,d b11=d", "X",
        lambda X, b: X - X.mean(0) + b),
    "layers-in-brackets": Case(r"\frac12\|W^{[2]}\tanh(W^{[1]}x + b^{(1)}) - y\|^2",
        "W1=h,d W2=c,h b1=h x=d y=c", "W1,W2",
        lambda W1, W2, b, x, y: norm(W2 @ tanh(W1 @ x + b) - y) ** 2 / 2),
    "recurrent": Case(r"h_t = \tanh(W_{hh} h_{prev} + W_{xh} x_t + b_h)",
        "W_hh=m,m W_xh=m,d h_prev=m x_t=d b_h=m", "W_hh,h_prev",
        lambda U, W, h, x, b: tanh(U @ h + W @ x + b)),
    "lstm": Case("h = o ⊙ tanh(f ⊙ c + i ⊙ g) where i = σ(W_i x), f = σ(W_f x), o = σ(W_o x), "
        "g = tanh(W_g x)", "x=d c=m W_i=m,d W_f=m,d W_o=m,d W_g=m,d", "x,c,W_i",
        lambda x, c, i, f, o, g: expit(o @ x) * tanh(expit(f @ x) * c + expit(i @ x) * tanh(g @ x))),
    "gru": Case(r"z = \sigma(W_z x + U_z h); r = \sigma(W_r x + U_r h); "
        r"\tilde{h} = \tanh(W x + U(r \odot h)); h' = (1 - z) \odot h + z \odot \tilde{h}",
        "x=d h=m W_z=m,d U_z=m,m W_r=m,d U_r=m,m W=m,d U=m,m", "h,U", gru),
    "gated": Case("Y = (silu(X W) ⊙ GELU(X V)) U", "X=n,d W=d,h V=d,h U=h,d", "X,W",
        lambda X, W, V, U: (X @ W * expit(X @ W) * (X @ V) * ndtr(X @ V)) @ U),
    "activations": Case("y = elu(x) + leaky_relu(x, 0.2) + softsign(x)", "x=n", "x",
        lambda x: np.where(x > 0, 2 * x, np.expm1(x) + x / 5) + x / (1 + abs(x))),
    "rms-norm": Case("y = g * x / sqrt(mean(x**2) + eps)", "x=d g=d eps:0.001", "x,g",
        lambda x, g, e: g * x / sqrt((x**2).mean() + e)),
    "standardise": Case("Y = (X - X.mean(0)) / X.std(axis=0)", "X=n,d", "X",
        lambda X: (X - X.mean(0)) / X.std(0)),
    "self-attention": Case(
        r"Y = \mathrm{softmax}\left(\frac{X W_Q (X W_K)^T}{\sqrt{d_k}}\right) X W_V",
        "X=n,d W_Q=d,d_k W_K=d,d_k W_V=d,d_v", "W_Q,X",
        lambda X, Q, K, V: softmax(X @ Q @ K.T @ X.T / sqrt(Q.shape[1]), 1) @ X @ V),
    "batched": Case("Y = softmax(Q K^T) V", "Q=b,n,d K=b,m,d V=b,m,h", "Q",
        lambda Q, K, V: softmax(Q @ K.mT, -1) @ V),
    "graph-convolution": Case("Y = relu(D^{-1/2} A D^{-1/2} X W) where D = diag(A 1)",
        "A=n,n X=n,d W=d,h", "W,A",
        lambda A, X, W: np.maximum(0, A / sqrt(outer(A.sum(1), A.sum(1))) @ X @ W)),
    "einsum": Case("y = einsum('i,kij,j->k', a, W, b)", "a=m W=h,m,n b=n", "a,W",
        lambda a, W, b: np.einsum("i,kij,j->k", a, W, b)),
}
# fmt: on
