"""Runs an author's functions with their statements rewritten, and then puts them back."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from proofs.checker.inputs.routines import Routine, definition
from proofs.checker.load.stand_ins import adapted
from proofs.checker.load.submission import Submission

HOOK = "_lossproof_hook"  # the name by which rewritten code calls back


@contextmanager
def rewritten(
    functions: Iterable[FunctionType],
    submission: Submission,
    rewrite: Callable[[ast.stmt, CodeType], ast.stmt],
    hook: Any,
) -> Iterator[None]:
    originals = {function: function.__code__ for function in functions}
    try:
        for function, code in originals.items():
            node = copy.deepcopy(definition(function, submission))
            if isinstance(node, ast.FunctionDef) and not code.co_freevars:
                node.body = [rewrite(statement, code) for statement in node.body]
                module = ast.fix_missing_locations(ast.Module([adapted(node)], []))
                constants = compile(module, code.co_filename, "exec").co_consts
                function.__code__ = next(
                    c for c in constants if isinstance(c, CodeType) and c.co_name == node.name
                )
                function.__globals__[HOOK] = hook
        yield
    finally:
        for function, code in originals.items():
            function.__code__ = code
            function.__globals__.pop(HOOK, None)


def adding_at_every_index(routine: Routine) -> AbstractContextManager[None]:
    """With each `a[i] += b` adding once for each time that an index occurs, as NumPy's does not."""
    return rewritten(routine.reached, routine.submission, lambda s, _: _Scatter().visit(s), _Hook)


class _Scatter(ast.NodeTransformer):
    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        if isinstance(node.target, ast.Subscript) and isinstance(node.op, ast.Add | ast.Sub):
            node.target.value = ast.Call(ast.Name(HOOK, ast.Load()), [node.target.value], [])
        return node


class _Hook:
    """An array whose entries read as 0, and are added to when they are assigned."""

    def __new__(cls, array: Any) -> Any:
        return super().__new__(cls) if isinstance(array, np.ndarray) else array

    def __init__(self, array: Any) -> None:
        self.array = array

    def __getitem__(self, index: Any) -> Any:
        return np.zeros_like(self.array[index])

    def __setitem__(self, index: Any, terms: Any) -> None:
        np.add.at(self.array, index, terms)
