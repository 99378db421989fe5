import jax
import jax.numpy as jnp


def logistic_loss(w, X, y):
    """y takes values -1 and +1."""
    return jnp.mean(jnp.log1p(jnp.exp(-y * (X @ w))))


value_and_grad = jax.jit(jax.value_and_grad(logistic_loss))
