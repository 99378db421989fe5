"""Inputs that the file itself provides: the calls that it makes, and the weights that it builds."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import CodeType, FrameType
from typing import Any

from proofs.checker.inputs.experiment import profiled
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import Array, Constant, Spec, Specs, constant, described
from proofs.checker.load.seeds import reseed
from proofs.checker.load.submission import Submission
from proofs.checker.load.time_limits import TooSlow, cpu_limit

_SECONDS, _EACH = 1.0, 0.15  # for the whole script, and for one of its statements
_LARGE = 40  # an axis, beyond which it is shrunk
_MOST_CALLS = 3000
_MOST_ALIKE = 8  # of a function's calls that differ only in sizes and numbers
Calls = dict[
    str, list[Specs]
]  # by a function's qualified name; paths start with an argument's name


def recorded_calls(submission: Submission, routines: Sequence[Routine]) -> Calls:
    """The arguments of the first two calls that the script and its tests make to each function."""
    calls: Calls = {}
    seen: Counter[CodeType] = Counter()

    def record(frame: FrameType) -> None:
        seen[frame.f_code] += 1
        if seen[frame.f_code] <= 2:
            specs = {p: s for n, v in _given(frame).items() for p, s in described(v, (n,))}
            calls.setdefault(frame.f_code.co_qualname, []).append(_shrunk(specs))

    _watch(submission, routines, record)
    return calls


def distinct_calls(submission: Submission, routines: Sequence[Routine]) -> Calls:
    """Each call that the script or a test makes itself, and each form of call between functions.

    A number that is an argument is kept as it is.
    """
    found: dict[tuple[str, Any, bool], list[Specs]] = {}

    def record(frame: FrameType) -> None:
        given = _given(frame, with_keywords=True)
        specs = {p: s for name, value in given.items() for p, s in described(value, (name,))}
        specs |= {(n,): constant(v) for n, v in given.items() if type(v) is float}
        form = frozenset((path, _form(spec)) for path, spec in specs.items())
        is_direct = frame.f_back is not None and not frame.f_back.f_code.co_argcount
        alike = found.setdefault((frame.f_code.co_qualname, form, is_direct), [])
        if len(alike) < (_MOST_ALIKE if is_direct else 1) and (own := _shrunk(specs)) not in alike:
            alike.append(own)

    _watch(submission, routines, record, patience=5)  # every call is looked at, which takes longer
    calls: Calls = {}
    for (name, _, _), alike in sorted(found.items(), key=lambda item: not item[0][2]):
        calls.setdefault(name, []).extend(alike)
    return calls


def _form(spec: Spec) -> Any:
    """What is left of it without its sizes and numbers."""
    if isinstance(spec, Array):
        return len(spec.shape), spec.kind
    value = getattr(spec, "value", spec)
    return value if isinstance(value, bool | str) else type(value)


def _given(frame: FrameType, with_keywords: bool = False) -> dict[str, Any]:
    code = frame.f_code
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount * with_keywords]
    return {name: frame.f_locals.get(name) for name in names if name != "self"}


def _watch(
    submission: Submission,
    routines: Sequence[Routine],
    see: Callable[[FrameType], None],
    patience: int = 1,
) -> None:
    """Runs the script and its tests in a namespace of their own. Each statement is cut short."""
    budget = [0]

    def record(frame: FrameType, event: str, _: Any) -> None:
        code = frame.f_code
        if event != "call" or code.co_filename != submission.path:
            return
        budget[0] += 1
        if budget[0] > _MOST_CALLS:
            raise TooSlow
        if code.co_name[0] != "<":
            with suppress(Exception):
                see(frame)

    space = dict(submission.space)
    tests = [r.name for r in routines if not r.required and not r.maker and r.reached[1:]]
    statements = [*submission.script, *(compile(f"{name}()", "", "exec") for name in tests)]
    deadline = time.process_time() + _SECONDS * patience
    for statement in statements:
        if time.process_time() < deadline:
            budget[0] = 0
            with suppress(Exception, SystemExit, TooSlow), cpu_limit(_EACH * patience):
                reseed()
                profiled(record, partial(exec, statement, space))


def _shrunk(specs: Specs) -> Specs:
    """Each long axis gets a small size of its own."""
    arrays = [spec for spec in specs.values() if isinstance(spec, Array)]
    if all(math.prod(array.shape) <= 10 * _LARGE for array in arrays):
        return specs
    axes = {size for array in arrays for size in array.shape}
    large = sorted((size for size in axes if size > _LARGE), reverse=True)
    unused = [size for size in range(11, 60, 2) if size not in axes]
    sizes = dict(zip(large, unused, strict=False))
    sizes |= {size: sizes[size - 1] + 1 for size in sizes if size - 1 in sizes}  # an intercept

    def shrunk(spec: Any) -> Any:
        if isinstance(spec, Array):
            shape = tuple(sizes.get(size, size) for size in spec.shape)
            return replace(spec, shape=shape, bound=sizes.get(spec.bound, spec.bound))
        is_size = isinstance(spec, Constant) and type(spec.value) is int
        return constant(sizes.get(spec.value, spec.value)) if is_size else spec

    return {path: shrunk(spec) for path, spec in specs.items()}
