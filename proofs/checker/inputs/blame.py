"""Which variables, and which inputs, an error in the author's code points to."""

from __future__ import annotations

import ast
from functools import lru_cache
from itertools import islice
from types import CellType, CodeType, FunctionType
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


@lru_cache(maxsize=512)
def variables_at(routine: Routine, code: CodeType, instruction: int) -> set[str]:
    """The variables in the expression that failed."""
    line, last, column, end = next(islice(code.co_positions(), instruction // 2, None))
    function = next((f for f in routine.reached if f.__code__ is code), None) or FunctionType(
        code, {}, closure=tuple(CellType() for _ in code.co_freevars)
    )
    nodes = [n for n in ast.walk(definition(function, routine.submission)) if hasattr(n, "lineno")]
    exact = [
        n
        for n in nodes
        if isinstance(n, ast.expr) and not isinstance(getattr(n, "ctx", None), ast.Store)
        if (n.lineno, n.col_offset, n.end_lineno, n.end_col_offset) == (line, column, last, end)
    ]
    simple = (ast.Assign, ast.AugAssign, ast.Return, ast.Expr, ast.Assert, ast.Compare, ast.Call)
    whole = [n for n in nodes if isinstance(n, simple) and n.lineno <= line <= n.end_lineno]  # type: ignore[operator]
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
