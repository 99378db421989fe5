"""Tells a call that fails as it is written, whatever values its variables hold."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator
from itertools import islice, product
from types import FrameType
from typing import Any

import numpy as np

from proofs.checker.load.guard import harmless
from proofs.checker.load.submission import MODULE, Submission, is_installed

# One value of each kind that a NumPy function may want.
_KINDS = (0, 2, 0.5, (2, 2), np.ones(2), np.eye(2), np.arange(2), float, "xy", None)
_MOST_VARIABLES = 3


def is_impossible(error: TypeError, submission: Submission) -> bool:
    """Whether it is from a call that does not fit the author's function, or NumPy's."""
    for call, frame in _failed_calls(error, submission):
        callee = _resolved(call.func, frame)
        if ast.unparse(call.func).startswith(("np.", "numpy.")):
            # Keywords come and go between versions.
            return "keyword" not in str(error) and _always_raises(callee, call, error)
        return _is_defined_once(callee, submission) and not _binds(callee, call)
    return False


def _failed_calls(error: TypeError, submission: Submission) -> Iterator[tuple[ast.Call, FrameType]]:
    """The author's innermost expression, if it is a call that spells out its arguments."""
    trace, last = error.__traceback__, None
    while trace:
        last = last if is_installed(trace.tb_frame.f_code.co_filename) else trace
        trace = trace.tb_next
    if not last or last.tb_frame.f_globals.get("__name__") != MODULE:
        return
    place = next(islice(last.tb_frame.f_code.co_positions(), last.tb_lasti // 2, None))
    for n in ast.walk(submission.parsed.tree):
        if isinstance(n, ast.Call) and (n.end_lineno, n.end_col_offset) == place[1::2]:
            is_spread = any(isinstance(a, ast.Starred) for a in n.args)
            if not is_spread and all(keyword.arg for keyword in n.keywords):
                yield n, last.tb_frame


def _resolved(node: ast.expr, frame: FrameType) -> Any:
    """What a global or a method of `self` stands for. Anything else may have been made up."""
    match node:
        case ast.Name(name) if name not in frame.f_locals:
            return frame.f_globals.get(name)
        case ast.Attribute(ast.Name("self"), name):
            holder = frame.f_locals.get("self")
            return None if name in getattr(holder, "__dict__", ()) else getattr(holder, name, None)
        case ast.Attribute(holder, name) if inspect.ismodule(module := _resolved(holder, frame)):
            return getattr(module, name, None)
    return None


def _is_defined_once(callee: Any, submission: Submission) -> bool:
    """A notebook's earlier cells call the earlier of two definitions."""
    functions = (n for n in ast.walk(submission.parsed.tree) if isinstance(n, ast.FunctionDef))
    is_own = getattr(callee, "__module__", None) == MODULE
    return is_own and sum(f.name == getattr(callee, "__name__", "") for f in functions) == 1


def _binds(callee: Any, call: ast.Call) -> bool:
    try:
        inspect.signature(callee).bind(*call.args, **{str(k.arg): k for k in call.keywords})
    except TypeError:
        return False
    return True


def _always_raises(callee: Any, call: ast.Call, error: TypeError) -> bool:
    """Whether it raises a TypeError for variables of every kind, and at times this very one."""
    arguments, said = [*call.args, *(keyword.value for keyword in call.keywords)], set[str]()
    options = [[*_values(argument)] for argument in arguments]
    if not callable(callee) or sum(len(own) > 1 for own in options) > _MOST_VARIABLES:
        return False
    for values in product(*options):
        named = zip((str(k.arg) for k in call.keywords), values[len(call.args) :], strict=True)
        try:
            with harmless():
                callee(*values[: len(call.args)], **dict(named))
        except TypeError as own:
            said.add(str(own))
            continue
        except Exception:
            pass
        return False
    return str(error) in said


def _values(node: ast.expr) -> Iterator[Any]:
    """What an argument may be. Old versions of NumPy took a whole float for a size."""
    match node:
        case ast.Constant(float(number)) if number.is_integer():
            yield from (number, int(number))
        case ast.Constant(value):
            yield value
        case ast.Tuple(items):
            yield from ((kind,) * len(items) for kind in _KINDS)
        case _:
            yield from (np.copy(k) if isinstance(k, np.ndarray) else k for k in _KINDS)
