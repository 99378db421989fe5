"""Shrinks a problem that shows a fault to one that can be worked by hand."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from proofs.checker.findings import Example
from proofs.checker.functions import JOINED
from proofs.checker.model import Model
from proofs.checker.readings import Caller, Crash
from proofs.checker.truth import Problem
from proofs.checker.values import plain

Test = Callable[[Problem], bool]
_SIZES = ((1, 1), (2, 1), (1, 2), (2, 2), (3, 2), (3, 3))


def shrunk(caller: Caller, problem: Problem, shows: Test) -> Problem:
    smaller = (caller.posed(part) for part in _parts(problem))
    problem = next(filter(shows, smaller), problem)
    for name in ("strength", "l1", "b", "w", "X", "y"):
        simpler = (
            caller.posed(replace(problem, **{name: value}))
            for value in _simpler(getattr(problem, name), name)
        )
        problem = next(filter(shows, simpler), problem)
    return problem


def _parts(problem: Problem) -> Iterator[Problem]:
    count, width = problem.X.shape
    for n, d in _SIZES:
        if n <= count and d <= width:
            for start in range(min(count - n + 1, 6)):
                part = problem.rows(slice(start, start + n))
                yield replace(part, X=part.X[:, :d], w=part.w[:d])


def _simpler(value: Any, name: str) -> Iterator[Any]:
    if name == "y":
        return
    if name in ("strength", "l1"):
        yield from (0.0, 1.0)
        return
    counting = 1.0 + np.arange(value.size).reshape(value.shape)
    if name != "X":
        yield np.zeros_like(value)
    yield np.ones_like(value)
    if abs(value).max() < 3 and value.size < 10:
        yield from (np.asarray(counting), np.asarray(-counting))
    yield from (np.asarray(np.round(value, digits)) for digits in (0, 1, 2))


def example(expected: Model, problem: Problem) -> Example:
    caller = expected.caller
    try:
        got = plain(caller(problem)[expected.quantity])
    except Crash as crash:
        got = type(crash.cause).__name__ if crash.cause else "another shape"
    return Example(inputs(caller, problem), got, plain(np.asarray(expected(problem))))


def inputs(caller: Caller, problem: Problem) -> dict[str, Any]:
    values = caller.arguments(problem)
    unused = ("l1",) * (not problem.l1) + ("weights",) * (problem.weights is None)
    taken = caller.function.inputs
    implied = ("X", "y") if taken.keys() & JOINED else ()
    if "settings" in taken:
        values["l2"] = values["settings"]  # one argument has both roles
    return {
        name: plain(values[role])
        for role, name in taken.items()
        if role not in implied and (role not in unused or name not in caller.function.optional)
    }
