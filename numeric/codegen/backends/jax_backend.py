"""JAX. It is slow to import, so that waits until one of its modules is called."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar

from numeric.codegen.backends.base import Backend, Parametrised
from numeric.eval.arb import Array
from numeric.stabilise import series


class Jax(Backend):
    name, title, namespace = "jax", "JAX", "jnp"
    is_traced = has_autodiff = compiles_each_shape = True
    own_functions = ("log", "log1p")  # XLA's do not vectorise in float64
    replacements: ClassVar = {"expm1": series.safe_expm1}
    fence = "jax.lax.optimization_barrier"

    def as_row(self, values: str) -> str:
        return f"{values}[None]"  # a user may have forbidden rank promotion

    def lower_triangle(self, count: str, like: str) -> str:
        return f"jnp.tril_indices({count})"

    def over_classes(self, function: str, values: str) -> str:
        return f"_across(jnp.{function}, {values})"

    def double_precision(self) -> AbstractContextManager[Any]:
        import jax

        return jax.enable_x64(True)

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        import jax

        return jax.jit(function)

    def over_parameters(
        self, function: Parametrised, parameters: Sequence[Array], *arrays: Array
    ) -> Array:
        import jax

        return self.to_numpy(jax.jit(jax.vmap(function))(parameters, *arrays))
