"""What a call may take from those before it: their arguments, results and upstream gradients."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from proofs.checker.discover import model_names
from proofs.checker.inputs.experiment import Experiment, Run
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import (
    Container,
    Number,
    Path,
    Result,
    Same,
    Spec,
    Upstream,
    as_array,
)
from proofs.checker.load.assignments import assignments

UNRELATED = 2.0  # the cost of a wire that no name supports


def candidates(experiment: Experiment, run: Run, path: Path) -> list[tuple[float, Spec]]:
    """The likeliest first."""
    index, name = path
    routine = experiment.steps[index].routine
    position = [*routine.parameters, name].index(name)
    found: list[tuple[float, Spec]] = []
    for (step, source, *inner), spec in experiment.specs.items():
        if 0 <= step < index and not inner and not isinstance(spec, Same | Result | Upstream):
            order = [*experiment.steps[step].routine.parameters, source].index(source)
            cost = _distance(name, source.lstrip(".")) + (order != position) / 4
            is_setting = isinstance(spec, Number) or experiment.steps[step].routine.is_maker
            found.append((cost + is_setting / 2, Same((step, source))))
            if spec == Container("dict"):
                keys = experiment.children.get((step, source), ())
                found += [(0.2, Same(key)) for key in keys if key[-1] == name]
    for step, result in enumerate(run.results[:index]):
        earlier = experiment.steps[step].routine
        kept = ((p, label(earlier, p[1:]), run.result(p)) for p in kept_results(run, step))
        for source, called, value in (
            *_items(earlier, result, step),
            *(kept if result is None else ()),
        ):
            array = as_array(value)
            is_later = any(
                not other.is_maker and other is not earlier
                for other in experiment.routines[step + 1 : index]
            )
            is_whole = len(source) == 1 and isinstance(value, tuple)
            is_extra = source[1:] not in ((), (0,))
            cost = _distance(name, called) + is_whole / 2
            is_cache = model_names.any_role_of(name) == "cache"
            if array is None:
                is_cache = is_cache or _is_unpacked(routine, name)
                found.append((min(cost, 0.5 + is_whole / 4 if is_cache else 9), Result(source)))
                continue
            is_output = model_names.any_role_of(name) in ("outputs", "scores")
            cost = min(cost, 1 if is_output or (is_cache and is_extra) else 9)
            found.append((cost + (not array.ndim), Result(source)))
            is_cached = is_extra and any(np.array_equal(array, v) for v in run.values.values())
            is_data = model_names.any_role_of(name) == "y"
            if array.dtype.kind == "f" and not (is_later or is_cached or is_data):
                stem = model_names.differentiated(name)
                cost = UNRELATED if stem is None else 0 if stem == called.lower() else 0.6
                found.append((cost + is_extra / 4 - (position == 0) / 8, Upstream(source)))
    return sorted(found, key=lambda candidate: candidate[0])


def kept_results(run: Run, step: int) -> list[Path]:
    """The arrays that a method stores on its object, the last first."""
    routine, receiver = run.experiment.steps[step].routine, run.experiment.steps[step].receiver
    if receiver is None or step >= len(run.results):
        return []
    arrays = (
        (name, as_array(getattr(run.results[receiver], name[1:], None))) for name in routine.stored
    )
    return [
        (receiver, name) for name, array in arrays if array is not None and array.dtype.kind == "f"
    ]


def _distance(name: str, other: str) -> float:
    if name.lower() == other.lower():
        return 0.1 * (name != other)
    role = model_names.any_role_of(name)
    is_alike = (
        role
        and role == model_names.any_role_of(other)
        and model_names.layer_of(name) == model_names.layer_of(other)
    )
    return 0.8 if is_alike else UNRELATED


def _is_unpacked(routine: Routine, name: str) -> bool:
    return any(
        isinstance(targets[0], ast.Tuple) and getattr(value, "id", None) == name
        for targets, value in assignments(routine.node)
    )


def _items(routine: Routine, result: Any, step: int) -> Iterator[tuple[Path, str, Any]]:
    if routine.is_maker or result is None or callable(result):
        return
    yield (step,), label(routine, ()), result
    if isinstance(result, tuple | Mapping) and len(result) < 16:
        for key, item in result.items() if isinstance(result, Mapping) else enumerate(result):
            if item is not None:
                yield (step, key), label(routine, (key,)), item


def label(routine: Routine, keys: Path) -> str:
    """What the author calls an item of a result. It is empty if it has no name."""
    if texts := [key for key in keys if isinstance(key, str)]:
        return texts[-1].lstrip(".")
    _, named, left = _resolved(routine, keys)
    return named and named + "".join(f"[{key}]" for key in keys[len(keys) - left :])


def returned(routine: Routine, keys: Path) -> tuple[ast.expr | None, str]:
    """The expression for an item of a result, and the variable that holds it, if one does."""
    return _resolved(routine, keys)[:2]


@lru_cache(maxsize=512)
def _resolved(routine: Routine, keys: Path) -> tuple[ast.expr | None, str, int]:
    function = routine.node
    inner = {
        n
        for f in ast.walk(function)
        if isinstance(f, ast.FunctionDef) and f is not function
        for n in ast.walk(f)
    }
    returns = [
        n for n in ast.walk(function) if isinstance(n, ast.Return) and n.value and n not in inner
    ]
    last = max(returns, key=lambda n: (len(getattr(n.value, "elts", ())), n.lineno), default=None)
    node: Any = function.body if isinstance(function, ast.Lambda) else last and last.value
    left = len(keys)
    for key in keys:
        if isinstance(node, ast.Name):  # as in `cache = (x, w)`
            values = [v for t, v in assignments(function) if getattr(t[0], "id", 0) == node.id]
            node = next((v for v in values if isinstance(v, ast.Tuple | ast.List) and v.elts), node)
        if not (
            isinstance(node, ast.Tuple | ast.List) and type(key) is int and key < len(node.elts)
        ):
            break
        node, left = node.elts[key], left - 1
    core = node
    while isinstance(core, ast.Call | ast.Attribute | ast.Subscript | ast.UnaryOp):
        if isinstance(core, ast.Attribute) and getattr(core.value, "id", "") == "self":
            return node, core.attr, left
        if isinstance(core, ast.Call) and not (
            isinstance(core.func, ast.Attribute)
            and (not core.args or core.func.attr == "reshape")
            and ast.unparse(core.func.value) != "np"
        ):
            break
        core = getattr(core, "func", None) or getattr(core, "value", None) or core.operand  # type: ignore[union-attr]
    return node, getattr(core, "id", ""), left
