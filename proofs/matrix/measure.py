"""Compares a module with its formula: in ball arithmetic, and with JAX's own derivatives."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from types import ModuleType
from typing import Any

import numpy as np
from flint import arb, ctx

from derive.matrix.graph import Graph
from numeric.codegen.backends import Backend
from numeric.eval.arb import Array
from numeric.matrix.emit import argument_names
from numeric.matrix.evaluate import BallEvaluator, Evaluator, as_ball_array
from proofs.matrix.samples import Inputs

# Central differences with this step are off by about its square, and lose twice its digits.
_PRECISION, _STEP = 320, 2.0**-70
MAX_ENTRIES = 12  # of one variable, that are differenced one by one


@dataclass(frozen=True)
class MatrixTruth:
    """What a formula gives at one input, for one upstream derivative and one direction."""

    graph: Graph
    inputs: Inputs

    @cached_property
    def upstream(self) -> Array:
        shape = np.shape(Evaluator(self.graph, self.inputs).result)
        return _drawn(shape, 1) if shape else np.array(1.0)

    @cached_property
    def direction(self) -> Inputs:
        return {key: _drawn(self.inputs[key].shape, k) for k, key in enumerate(self.graph.wrt, 2)}

    @cached_property
    def probes(self) -> dict[str, list[Array]]:
        """Directions for each variable: its entries, or as many as are allowed, and a dense one."""
        found = {}
        for key in self.graph.wrt:
            shape, count = self.inputs[key].shape, self.inputs[key].size
            units = np.random.default_rng(0).permutation(np.eye(count))[:MAX_ENTRIES]
            found[key] = [*units.reshape(-1, *shape), _drawn(shape, 0)]
        return found

    def _at(self, *moves: tuple[float, Mapping[str, Array]]) -> Any:
        inputs = {key: as_ball_array(array) for key, array in self.inputs.items()}
        for step, move in moves:
            inputs |= {key: inputs[key] + as_ball_array(a * step) for key, a in move.items()}
        return BallEvaluator(self.graph, inputs).result

    def _directional(
        self, probe: Mapping[str, Array], *moves: tuple[float, Mapping[str, Array]]
    ) -> arb:
        gap = self._at((_STEP, probe), *moves) - self._at((-_STEP, probe), *moves)
        return np.sum(gap * as_ball_array(self.upstream)) / (2 * _STEP)

    @cached_property
    def value(self) -> Array:
        with ctx.workprec(_PRECISION):
            return np.asarray(self._at()).astype(float)

    @cached_property
    def gradient(self) -> Array:
        """Along each probe."""
        with ctx.workprec(_PRECISION):
            directionals = [
                self._directional({key: p}) for key, own in self.probes.items() for p in own
            ]
        return np.array(directionals, dtype=float)

    @cached_property
    def product(self) -> Array:
        """The Hessian times the direction, along each variable's last two probes."""
        with ctx.workprec(_PRECISION):
            sides = [
                [self._directional({key: p}, (step, self.direction)) for step in (_STEP, -_STEP)]
                for key, own in self.probes.items()
                for p in own[-2:]
            ]
            return np.array([(a - b) / (2 * _STEP) for a, b in sides], dtype=float)

    def along_probes(self, arrays: Mapping[str, Array], last: int = 0) -> Array:
        return np.array(
            [np.sum(arrays[k] * p) for k, own in self.probes.items() for p in own[-last:]]
        )

    @cached_property
    def by_autodiff(self) -> dict[str, Array]:
        import jax
        import jax.numpy as jnp

        def scalar(variables: Inputs) -> Any:
            return (
                Evaluator(self.graph, self.inputs | variables, jnp).result * self.upstream
            ).sum()

        with jax.enable_x64(True):
            found = jax.jit(jax.grad(scalar))({key: self.inputs[key] for key in self.graph.wrt})
        return {key: np.asarray(found[key]) for key in self.graph.wrt}


def _drawn(shape: tuple[int, ...], seed: int) -> Array:
    return np.asarray(np.round(np.random.default_rng(seed).uniform(-1, 1, shape) * 1024) / 1024)


def _error(found: Any, true: Array) -> float:
    """The largest error, relative to the largest true entry or to 1. NaN counts as infinite."""
    if np.shape(found) != true.shape:
        return np.inf
    return float(np.nan_to_num(np.max(abs(found - true)) / max(np.max(abs(true)), 1), nan=np.inf))


class Calls:
    """A module's functions, on NumPy arrays and with the user's names."""

    def __init__(self, module: ModuleType, backend: Backend, graph: Graph, dtype: str) -> None:
        self.module, self.backend, self.dtype = module, backend, dtype
        self.keywords = argument_names(graph)

    def __call__(self, function: str, inputs: Inputs, *first: Any) -> Any:
        with self.backend.double_precision():
            call = self.backend.compiled(getattr(self.module, function))
            return self._back(call(*map(self._there, first), **self._there(inputs)))

    def through_closure(self, inputs: Inputs, upstream: Array) -> Any:
        def both(upstream: Any, **arrays: Any) -> Any:
            value, backward = self.module.value_and_backward(**arrays)
            return value, backward(upstream)

        with self.backend.double_precision():
            return self._back(
                self.backend.compiled(both)(self._there(upstream), **self._there(inputs))
            )

    def _there(self, given: Any) -> Any:
        if isinstance(given, dict):
            return {self.keywords[key]: self._there(array) for key, array in given.items()}
        return self.backend.from_numpy(np.asarray(given, dtype=self.dtype))

    def _back(self, result: Any) -> Any:
        if isinstance(result, dict):
            return {
                key: self._back(result[own]) for key, own in self.keywords.items() if own in result
            }
        return (
            (*map(self._back, result),)
            if isinstance(result, tuple)
            else self.backend.to_numpy(result)
        )


def _error_along_probes(truth: MatrixTruth, arrays: Inputs, true: Array, last: int = 0) -> float:
    fits = all(np.shape(arrays[key]) == truth.inputs[key].shape for key in truth.graph.wrt)
    return _error(truth.along_probes(arrays, last), true) if fits else np.inf


def errors(calls: Calls, truth: MatrixTruth, thorough: bool) -> Iterator[tuple[str, float]]:
    """The error of each function against ball arithmetic. Without `thorough`, of the main ones."""
    graph, inputs = truth.graph, truth.inputs
    of_gradient = partial(_error_along_probes, truth)
    if graph.output.axes:
        value, gradient = calls.through_closure(inputs, truth.upstream)
    else:
        value, gradient = calls("value_and_gradient", inputs)
    yield "value", _error(value, truth.value)
    yield "gradient", of_gradient(gradient, truth.gradient)
    if not thorough:
        return
    yield "value", _error(calls("value", inputs), truth.value)
    if graph.output.axes:
        yield "gradient", of_gradient(calls("backward", inputs, truth.upstream), truth.gradient)
        return
    yield "gradient", of_gradient(calls("gradient", inputs), truth.gradient)


def hessian_errors(calls: Calls, truth: MatrixTruth) -> Iterator[tuple[str, float]]:
    product = calls("hessian_product", truth.inputs, truth.direction)
    yield "Hessian", _error_along_probes(truth, product, truth.product, 2)
    blocks = calls("hessian", truth.inputs)
    by_blocks: dict[str, Any] = {
        a: sum(np.tensordot(blocks[a][b], v, v.ndim) for b, v in truth.direction.items())
        for a in truth.graph.wrt
    }
    yield "Hessian", _error_along_probes(truth, by_blocks, truth.product, 2)


def autodiff_error(calls: Calls, truth: MatrixTruth) -> float:
    first = [truth.upstream] * bool(truth.graph.output.axes)
    found = calls("backward" if first else "gradient", truth.inputs, *first)
    return max(_error(found[key], true) for key, true in truth.by_autodiff.items())


def shift_error(calls: Calls, truth: MatrixTruth, key: str, axis: int) -> float:
    """How much the value moves when a number is added all along one axis of a variable."""
    array = truth.inputs[key]
    shift = 8 * _drawn(array.sum(axis, keepdims=True).shape, 0)
    return _error(calls("value", truth.inputs | {key: array + shift}), truth.value)
