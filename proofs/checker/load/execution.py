"""Runs an author's statements one at a time, so that a failure costs only what it would define."""

from __future__ import annotations
import __future__

import ast
import builtins
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from types import CodeType
from typing import Any

from proofs.checker.load import python_2, stand_ins
from proofs.checker.load.statements import DEFINITIONS, IMPORTS, bound, used
from proofs.checker.load.syntax import Parsed
from proofs.checker.load.time_limits import TooSlow, cpu_limit

_LAZY_ANNOTATIONS = __future__.annotations.compiler_flag
# Inside a `try`, a module that fails to import must fail, so that its fallback is taken.
_IS_TRIED = ContextVar("is tried", default=False)


def described(error: BaseException) -> str:
    text = " ".join(str(error).split())[:200].rstrip(".")
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def compiled(statement: ast.stmt, filename: str, parsed: Parsed) -> CodeType:
    # Numba cannot compile the calls that adapting puts in.
    module = ast.Module(
        [statement if "numba" in parsed.imports else stand_ins.adapted(statement)], []
    )
    return compile(module, filename, "exec", _LAZY_ANNOTATIONS)


def run(
    statements: Sequence[ast.stmt],
    space: dict[str, Any],
    parsed: Parsed,
    seconds: float,
    usual: Mapping[str, Any],
) -> dict[str, str]:
    """Why each name that is lacking could not be defined. `usual` stands in for failed imports."""
    failures: dict[str, str] = {}
    space |= python_2.LIST_BUILT_INS if parsed.is_python_2 else {}
    for statement in statements:
        if drawing := stand_ins.drawing_names(statement):
            space |= drawing
            continue
        earlier = {name: space[name] for name in bound(statement) if callable(space.get(name))}
        is_import = any(isinstance(node, IMPORTS) for node in ast.walk(statement))
        if isinstance(statement, ast.ClassDef):  # a course's base class is seldom handed in
            lacked = {name for base in statement.bases for name in used(base)} - space.keys()
            lacked &= lacked - vars(builtins).keys() if "*" in failures else failures.keys()
            kept = [base for base in statement.bases if not used(base) & lacked]
            statement.bases = kept or [stand_ins.lacking_base(b) for b in statement.bases[:1]]
        for node in (n for n in ast.walk(statement) if isinstance(n, DEFINITIONS)):  # nor its tags
            node.decorator_list = [
                d
                for d in node.decorator_list
                if not (isinstance(d, ast.Call) and used(d) & failures.keys() - space.keys())
            ]
        token = _IS_TRIED.set(_IS_TRIED.get() or isinstance(statement, ast.Try))
        try:
            with nullcontext() if is_import else cpu_limit(seconds):
                exec(compiled(statement, space["__file__"], parsed), space)
        except (Exception, SystemExit, TooSlow) as error:
            if isinstance(error, ImportError) and token.old_value is True:
                raise
            reason = f"{parsed.place(statement.lineno)} failed with {described(error)}"
            failures |= dict.fromkeys(bound(statement), reason)
            for name in bound(statement) if isinstance(statement, IMPORTS) else ():
                space |= {n: f for n, f in usual.items() if name in (n, "*") and n not in space}
        finally:
            _IS_TRIED.reset(token)
        # A script may reuse a function's name for its result, as in `cost = cost(w, X, y)`.
        space |= {name: f for name, f in earlier.items() if not callable(space.get(name))}
    for name, built_in in stand_ins.BUILT_IN.items():
        space.setdefault(name, built_in)
    return {name: reason for name, reason in failures.items() if name not in space}
