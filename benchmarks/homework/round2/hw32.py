import jax
import jax.numpy as jnp


def focal_loss(w, b, X, y, gamma=2.0):
    margin = (2 * y - 1) * (X @ w + b)
    weight = jnp.exp(gamma * jax.nn.log_sigmoid(-margin))
    return -jnp.mean(weight * jax.nn.log_sigmoid(margin))


def focal_grad(w, b, X, y, gamma=2.0):
    return jax.grad(focal_loss, argnums=(0, 1))(w, b, X, y, gamma)
