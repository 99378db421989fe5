import jax
import jax.numpy as jnp


def nll(theta, X, y):
    def one(x, t):
        z = jnp.dot(theta, x)
        return jnp.logaddexp(0.0, z) - t * z

    return jax.vmap(one)(X, y).mean()


loss_and_grad = jax.value_and_grad(nll)

X = jax.random.normal(jax.random.PRNGKey(0), (64, 3))
y = (X[:, 1] > 0).astype(X.dtype)
theta = jnp.zeros(3)
for step in range(10):
    value, g = loss_and_grad(theta, X, y)
    theta = theta - 0.5 * g
    print(step, value)
