import jax.numpy as jnp
from jax import grad, nn


def predict(W, b, inputs):
    return nn.sigmoid(jnp.dot(inputs, W) + b)


def loss(W, b, inputs, targets):
    preds = predict(W, b, inputs)
    label_probs = preds * targets + (1 - preds) * (1 - targets)
    return -jnp.mean(jnp.log(label_probs))


gradient = grad(loss, (0, 1))
