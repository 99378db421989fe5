import jax
import jax.numpy as jnp


def loss(theta, X, y):
    n = X.shape[0]
    logits = X @ theta
    return (1 / n) * jnp.mean(jax.nn.softplus(logits) - y * logits)


def gradient(theta, X, y):
    n = X.shape[0]
    return (1 / n) * X.T @ (jax.nn.sigmoid(X @ theta) - y)
