"""Calls a plain NumPy module on large data: in blocks that stay cached, and in threads."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lossproof._fit.stored_loss import Stored, code_of
from numeric.codegen.runtime import Array
from numeric.codegen.runtime.row_slices import rows_of
from numeric.codegen.runtime.threads import in_threads
from numeric.solvers import Code

_SCORES = 2**14  # at a time, so that intermediate results stay in the cache
_PRODUCTS = 400_000  # at a time: too few for BLAS to start threads of its own
_SHARE = 2**21  # entries of X that repay the waking of a thread
_SPARSE_COST = 4  # of a stored entry, against a dense one
_SPARSE_ROWS = 2**18  # at a time, and one for each column: the module would divide any more
# On shorter rows, threads would wait for Python's lock. On longer ones, BLAS's own are faster.
_COLUMNS = range(40, 401)
_ORDERS = ("loss", "gradient", "hessian", "gradient_and_hessian")


def at_scale(stored: Stored) -> Code:
    """The stored loss's code, with stand-ins that are faster on many rows."""
    code = code_of(stored)
    if stored["is_multiclass"] or "scores" in stored or "data" in stored:
        return code  # its module goes block by block already
    names = (f"pointwise_{order}" for order in _ORDERS)
    stand_ins = {name: partial(_by_blocks, getattr(code.module, name)) for name in names}
    if not hasattr(code.module, "_pointwise"):  # with which its kernels take other arguments
        pair = partial(_by_blocks, code.module._loss_and_gradient)
        stand_ins["pointwise_loss_and_gradient"] = pair
    threaded = partial(_by_threads, code.module.loss_and_gradient)
    return replace(code, compiled={**stand_ins, "loss_and_gradient": threaded})


def most_threads() -> int:
    """How many threads to use. More than 8 would only wait for Python's lock."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    # As in OpenMP itself, a value that is not a count is ignored.
    return min((asked.isdecimal() and int(asked)) or os.cpu_count() or 1, 8)


def _by_blocks(pointwise: Callable[..., Any], z: Any, y: Any, **params: float) -> Any:
    """What a per-sample function gives."""
    if getattr(z, "size", 0) <= 2 * _SCORES or not np.shape(y) == z.shape == (z.size,):
        return pointwise(z, y, **params)
    first = np.asarray(pointwise(z[:1], y[:1], **params))
    results = [np.empty(len(z), first.dtype) for _ in range(first.size)]
    for start in range(0, len(z), _SCORES):
        rows = slice(start, start + _SCORES)
        found = pointwise(z[rows], y[rows], **params)
        for result, part in zip(results, found if results[1:] else [found], strict=True):
            result[rows] = part
    return tuple(results) if results[1:] else results[0]


def _by_threads(
    loss_and_gradient: Callable[..., Any],
    w: Array,
    b: Array,
    X: Any,
    y: Array,
    l2: float,
    l1: float,
    weights: Array | None,
    **params: float,
) -> tuple[Any, tuple[Array, Any]]:
    """The objective and its gradient, as the weighted mean of those of blocks of rows."""
    is_sparse = hasattr(X, "tocsr")
    threads = X.size * (_SPARSE_COST if is_sparse else 1) // _SHARE
    threads = min(threads, most_threads()) if threads > 1 else 1
    if is_sparse:
        size = _SPARSE_ROWS + len(w)
        is_split = X.format == "csr" and (threads > 1 or len(y) > size)
    else:
        size, is_split = _PRODUCTS // max(len(w), 1), X.size > _PRODUCTS and len(w) in _COLUMNS
    if not is_split:
        return loss_and_gradient(w, b, X, y, l2, l1, weights, **params)

    def work(span: range) -> Array:
        sums = np.zeros(len(w) + 3)
        for start in span[::size]:
            rows = slice(start, min(start + size, span.stop))
            own = None if weights is None else weights[rows]
            if weight := rows.stop - start if own is None else own.sum():
                block = rows_of(X, rows)
                value, (dw, db) = loss_and_gradient(w, b, block, y[rows], l2, l1, own, **params)
                sums += weight * np.append(dw, (db, value, 1))
        return sums

    sums = np.sum(in_threads(work, len(y), threads), axis=0)
    means = sums / sums[-1]
    return means[-2], (means[:-3], means[-3])
