"""Which variables, and which inputs, an error in the author's code points to."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from dis import opmap
from functools import lru_cache
from itertools import islice
from types import CellType, CodeType, FrameType, FunctionType
from typing import Any

import numpy as np

from proofs.checker.inputs.experiment import Failure
from proofs.checker.inputs.routines import Routine, definition
from proofs.checker.inputs.specs import (
    Path,
    as_array,
)
from proofs.checker.load.assignments import variables_in
from proofs.checker.load.submission import is_installed


def own_frames(failure: Failure) -> list[tuple[Any, int]]:
    """The author's frames in which an error arose, each with its instruction."""
    found, trace = [], failure.error.__traceback__
    while trace:
        if not is_installed(trace.tb_frame.f_code.co_filename):
            found.append((trace.tb_frame, trace.tb_lasti))
        trace = trace.tb_next
    return found


def _nodes_of(routine: Routine, code: CodeType) -> list[Any]:
    function = next((f for f in routine.reached if f.__code__ is code), None) or FunctionType(
        code, {}, closure=tuple(CellType() for _ in code.co_freevars)
    )
    return [n for n in ast.walk(definition(function, routine.submission)) if hasattr(n, "lineno")]


def _position(code: CodeType, instruction: int) -> tuple[Any, ...]:
    return next(islice(code.co_positions(), instruction // 2, None))


@lru_cache(maxsize=512)
def guard_at(routine: Routine, code: CodeType, instruction: int) -> ast.expr | None:
    """The condition by which the author refuses an input, if that is what raised the error."""
    line = _position(code, instruction)[0]
    if code.co_code[instruction] != opmap["RAISE_VARARGS"] or not line:
        return None
    guards = (n for n in _nodes_of(routine, code) if isinstance(n, ast.Assert | ast.If))
    around = [n for n in guards if n.lineno <= line <= (n.end_lineno or 0)]
    return max(around, key=lambda n: n.lineno).test if around else None


def compared_in(guard: ast.expr, frame: FrameType) -> Iterator[tuple[Any, Any]]:
    """The sizes or shapes that a guard found to differ, each pair in both orders."""
    for node in (n for n in ast.walk(guard) if isinstance(n, ast.Compare)):
        sides = ast.Expression(ast.Tuple([node.left, node.comparators[0]], ast.Load()))
        with suppress(Exception):
            code = compile(ast.fix_missing_locations(sides), "<guard>", "eval")
            first, second = eval(code, frame.f_globals, frame.f_locals)  # it has just run
            is_of_shapes = isinstance(first, tuple) and isinstance(second, tuple)
            if (is_of_shapes or type(first) is type(second) is int) and first != second:
                yield from ((first, second), (second, first))


@lru_cache(maxsize=512)
def variables_at(routine: Routine, code: CodeType, instruction: int) -> set[str]:
    """The variables in the expression that failed."""
    if guard := guard_at(routine, code, instruction):
        return variables_in(guard)
    line, last, column, end = _position(code, instruction)
    nodes = _nodes_of(routine, code)
    exact = [
        n
        for n in nodes
        if isinstance(n, ast.expr) and not isinstance(getattr(n, "ctx", None), ast.Store)
        if (n.lineno, n.col_offset, n.end_lineno, n.end_col_offset) == (line, column, last, end)
    ]
    simple = (ast.Assign, ast.AugAssign, ast.Return, ast.Expr, ast.Assert, ast.Compare, ast.Call)
    whole = [n for n in nodes if isinstance(n, simple) and n.lineno <= line <= n.end_lineno]
    headers = [n.iter for n in nodes if isinstance(n, ast.For) and n.lineno == line]
    return set().union(*map(variables_in, exact or headers or whole))


def culprits_in(failure: Failure, frame: Any, variables: set[str]) -> set[Path]:
    """The inputs whose very values those variables hold, whatever they were handed through."""
    holder = frame.f_locals.get("self")
    held = (
        getattr(holder, "__dict__", {}).get(name[1:])
        if name[0] == "."
        else frame.f_locals.get(name)
        for name in variables
    )
    arrays = [array for array in map(as_array, held) if array is not None]
    return {
        path
        for path, value in failure.run.values.items()
        if value.dtype.kind == "f" and any(np.array_equal(value, array) for array in arrays)
    }
