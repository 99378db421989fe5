import jax


@jax.custom_jvp
def scaled_square(x, scale=2.0):
    return scale * x**2


@scaled_square.defjvp
def scaled_square_jvp(primals, tangents):
    x, scale = primals
    return scaled_square(x, factor=scale), 2 * scale * x * tangents[0] + x**2 * tangents[1]
