import jax
import jax.numpy as jnp


@jax.jit
def loss_fn(w, b, X, y, l2=0.0):
    logits = X @ w + b
    ll = y * jax.nn.log_sigmoid(logits) + (1 - y) * jax.nn.log_sigmoid(-logits)
    return -jnp.mean(ll) + 0.5 * l2 * jnp.vdot(w, w)


grad_fn = jax.jit(jax.grad(loss_fn, argnums=(0, 1)))
