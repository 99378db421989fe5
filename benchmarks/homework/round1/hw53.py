import jax
import jax.numpy as jnp


def value_and_gradient(w, b, X, y, weight_decay):
    z = X @ w + b
    value = jnp.mean(jax.nn.softplus(z) - y * z) + weight_decay / 2 * jnp.sum(w**2)
    r = (jax.nn.sigmoid(z) - y) / X.shape[0]
    return value, (X.T @ r - weight_decay * w, jnp.sum(r))
