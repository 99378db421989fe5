import jax
import jax.numpy as jnp


def bce_with_logits(logits, labels):
    return jnp.logaddexp(0.0, logits) - labels * logits


def model(w, b, X):
    return jax.nn.sigmoid(X @ w + b)


def loss(w, b, X, y):
    return bce_with_logits(model(w, b, X), y).mean()


grad_loss = jax.grad(loss, argnums=(0, 1))
