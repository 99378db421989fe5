import jax
import jax.numpy as jnp


def bce(w, b, X, y):
    z = jnp.dot(X, w) + b
    return jnp.mean(jnp.maximum(z, 0) - z * y + jnp.log1p(jnp.exp(-jnp.abs(z))))


def bce_grad(w, b, X, y):
    return jax.grad(bce, argnums=(0, 1))(w, b, X, y)
