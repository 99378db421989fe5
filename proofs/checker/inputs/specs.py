"""Descriptions of values, from which fresh ones are drawn.

A description is kept under a path: the number of a call, the name of its argument, and then any
keys inside that. A name such as ".w" is an attribute of the object that the call makes.
"""

from __future__ import annotations

import zlib
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

Path = tuple[Any, ...]
GLOBALS = -1  # in place of a call's number
CONTINUOUS = ("real", "wide", "probability", "simplex", "column simplex", "definite", "dominant")
_SCALES = (0.7, 0.4, 1.1, 0.7)  # by seed: small enough not to saturate


@dataclass(frozen=True)
class Copies:
    """An array repeats one or two of its samples along an axis, in this order."""

    axis: int
    order: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class Array:
    shape: tuple[int, ...]
    kind: str = "real"  # or another in `_entries`
    bound: int = 0  # the number of classes, for indices; the largest size, for wide entries
    is_frame: bool = False  # it is handed over as a pandas data frame or series
    is_matrix: bool = False  # it is handed over as an `np.matrix`, whose `*` is the matrix product
    copies: Copies | None = None


@dataclass(frozen=True)
class Number:
    """A positive setting, such as a penalty's strength. Each draw gives another near `size`."""

    size: float = 0.6


@dataclass(frozen=True)
class Constant:
    value: Any = field(compare=False)
    key: Hashable


@dataclass(frozen=True)
class Container:
    """A dict, a list, a tuple, a booster's data set or a record. Its items have their own paths."""

    kind: str


@dataclass(frozen=True)
class Same:
    """Another argument's value."""

    path: Path


@dataclass(frozen=True)
class Result:
    """What an earlier call returned, or one item of that."""

    path: Path


@dataclass(frozen=True)
class Upstream:
    """A random array shaped like a result: the gradient that a backward pass is handed."""

    path: Path


Spec = Array | Number | Constant | Container | Same | Result | Upstream
Specs = dict[Path, Spec]


def constant(value: Any) -> Constant:
    return Constant(value, id(value) if callable(value) else repr(value)[:200])


@lru_cache(maxsize=4096)
def draw(spec: Array | Number, path: Path, seed: int) -> Any:
    """The same value for the same arguments. It must not be changed."""
    random = np.random.default_rng([seed, zlib.crc32(repr(path).encode())])
    if isinstance(spec, Number):
        return np.asarray(spec.size * random.uniform(0.7, 1.4))
    entries = np.asarray(_entries(spec, random, _SCALES[seed % len(_SCALES)]))
    if spec.copies and (axis := spec.copies.axis) < entries.ndim:
        samples = np.moveaxis(entries, axis, 0).reshape(spec.shape[axis], -1)
        sizes = samples @ np.arange(1, samples.shape[1] + 1)
        chosen = np.array([sizes.argmax(), sizes.argmin()])  # a label of 0 may move nothing
        return entries.take(chosen[np.resize(spec.copies.order, len(samples))], axis)
    return entries


def _entries(spec: Array, random: np.random.Generator, scale: float) -> Any:
    shape, size = spec.shape, int(np.prod(spec.shape))

    def cycled(count: int, length: int) -> Any:
        """Every class occurs, as code that counts them assumes."""
        return random.permutation(
            (np.arange(length) - 1 - random.integers(1 + (length == 1) * 9)) % count
        )

    match spec.kind:
        case "real":  # a wide layer's scores would saturate
            return random.normal(0, scale * min(1, 3 / max((*shape, 1)) ** 0.5), shape)
        case "wide":
            return random.uniform(-spec.bound, spec.bound, shape)
        case "probability":
            return random.uniform(0.1, 0.9, shape)
        case "simplex" | "column simplex":
            weights = random.uniform(0.3, 1, shape)
            return weights / weights.sum(axis=-(spec.kind == "simplex"), keepdims=True)
        case "definite" | "dominant":  # a heavy diagonal keeps it far from singular
            entries = random.uniform(-1, 1, shape)
            if spec.kind == "definite" and shape == shape[::-1]:  # other shapes are tried too
                entries = (entries + entries.T) / 2
            return entries / shape[0] + 1.5 * (np.ptp(np.indices(shape), axis=0) == 0)
        case "binary" | "signs" | "mask":
            bits = cycled(2, size).reshape(shape)
            return {"binary": 1.0 * bits, "signs": 2.0 * bits - 1, "mask": bits > 0}[spec.kind]
        case "index" | "index from 1":
            return cycled(spec.bound, size).reshape(shape) + (spec.kind != "index")
        case "one-hot":
            return np.eye(shape[-1])[cycled(shape[-1], size // shape[-1])].reshape(shape)
        case "column one-hot":
            return np.eye(shape[0])[:, cycled(shape[0], size // shape[0])].reshape(shape)
    raise AssertionError(spec.kind)


def described(value: Any, path: Path) -> Iterator[tuple[Path, Spec]]:
    """Descriptions from which values like this one are drawn."""
    if isinstance(value, Mapping) and any(map(_holds_reals, value.values())):
        yield path, Container("dict")
        for key, item in value.items():
            yield from described(item, (*path, key))
    elif isinstance(value, list | tuple) and any(map(_holds_reals, value)):
        yield path, Container("list" if isinstance(value, list) else "tuple")
        for index, item in enumerate(value):
            yield from described(item, (*path, index))
    elif isinstance(value, float):
        yield path, Number(abs(value) or Number.size)
    elif hasattr(value, "shape") and (array := as_array(value)) is not None and array.size:
        yield path, _like(array)
    else:
        yield path, constant(value)


def _holds_reals(value: Any) -> bool:
    if isinstance(value, Mapping | list | tuple):
        return any(map(_holds_reals, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, float) or hasattr(value, "shape")


def _like(array: Any) -> Array:
    values = set(np.unique(array).tolist())
    if array.dtype == bool:
        return Array(array.shape, "mask")
    if array.dtype.kind in "iu" and min(values) >= 0 and array.squeeze().ndim < 2:
        start = min(min(values), 1)
        kind = "index from 1" if start else "index"
        return Array(array.shape, kind, max(max(values) + 1 - start, 2))
    if values in ({0, 1}, {-1, 1}):
        is_one_hot = array.squeeze().ndim > 1 and np.all(array.sum(axis=-1) == 1)
        return Array(array.shape, "one-hot" if is_one_hot else "binary" if 0 in values else "signs")
    if array.ndim == 2 and array.shape[0] == array.shape[1] > 1 and array.all():
        if np.all(2 * array.diagonal() > abs(array).sum(axis=1)):
            return Array(array.shape, "definite" if np.all(array == array.T) else "dominant")
    return Array(array.shape)


def as_array(value: Any) -> Any:
    """A number, an array or a tensor as a NumPy array; None for anything else."""
    if hasattr(value, "detach") and hasattr(value, "numpy"):
        value = value.detach().numpy()
    if isinstance(value, type) or not (
        isinstance(value, int | float) or hasattr(value, "__array__")
    ):
        return None
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        return None
    return array if array.dtype.kind in "biuf" else None
