"""Runs an author's functions with their statements rewritten, and then puts them back."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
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
    with ExitStack() as stack:
        for function in dict.fromkeys(functions):
            node, code = copy.deepcopy(definition(function, submission)), function.__code__
            if isinstance(node, ast.FunctionDef) and not code.co_freevars:
                node.body = [rewrite(statement, code) for statement in node.body]
                stack.enter_context(running(function, code_of(node, code.co_filename)))
                stack.callback(function.__globals__.pop, HOOK, None)
                function.__globals__[HOOK] = hook
        yield


def code_of(function: ast.stmt, filename: str) -> CodeType:
    """The code of a definition, which is not run."""
    constants = compile(ast.Module([adapted(function)], []), filename, "exec").co_consts
    return [own for own in constants if isinstance(own, CodeType)][-1]  # after its defaults'


@contextmanager
def running(function: FunctionType, code: CodeType) -> Iterator[None]:
    """While the function has other code than its own."""
    original, function.__code__ = function.__code__, code
    try:
        yield
    finally:
        function.__code__ = original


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
