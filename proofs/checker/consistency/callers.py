"""Whether the file's own callers make up for a derivative's sign or scale.

A booster of the author's may want the negative gradient, and a loop may divide a summed gradient by
the number of samples. This is read from the syntax, so it only ever withholds a verdict.
"""

from __future__ import annotations

import ast

from proofs.checker.discover import model_names
from proofs.checker.inputs.routines import Routine
from proofs.checker.load.assignments import stored_names, variables_in


def compensation(routine: Routine, text: str, mistake: str | None) -> str | None:
    """How the code around a derivative may undo its mistake, which `text` describes."""
    code = _users(routine)
    results = {routine.own_name, *filter(_is_a_derivative, variables_in(code))}
    for node in ast.walk(code):
        if isinstance(node, ast.Assign) and routine.own_name in _called(node.value):
            results |= {*stored_names(node.targets[0])} - variables_in(node.value)
    if "wrong sign" in text and "penalt" not in (mistake or "") and _adds(code, results):
        return "its callers add it where a gradient is subtracted"
    if mistake == "missing-1/n" and _divides(code, results):
        return "its callers divide afterwards"
    return None


def _users(routine: Routine) -> ast.Module:
    """The code that calls it, directly or not, and the other functions which that code calls."""
    tree = routine.submission.parsed.tree
    functions = [n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef)]
    script = [s for s in tree.body if not isinstance(s, ast.FunctionDef | ast.ClassDef)]
    callees, users = [routine.own_name], list[ast.stmt]()
    for callee in callees:
        callers = [f for f in functions if f.name not in callees and callee in _called(f)]
        callees += [caller.name for caller in callers]
        users += [*callers, *(s for s in script if callee in _called(s))]
    helpers = _called(ast.Module(users, [])) - {*callees, *routine.words}
    return ast.Module(users + [f for f in functions if f.name in helpers], [])


def _is_a_derivative(variable: str) -> bool:
    return model_names.differentiated(variable.lstrip(".")) is not None


def _called(node: ast.AST) -> set[str]:
    calls = (n.func for n in ast.walk(node) if isinstance(n, ast.Call))
    return {getattr(called, "attr", None) or getattr(called, "id", "") for called in calls}


def _uses(node: ast.AST, results: set[str]) -> bool:
    return not results.isdisjoint(variables_in(node) | _called(node))


def _adds(code: ast.AST, results: set[str]) -> bool:
    """Whether its updates, as in `w += rate * step`, all add. Those of the result count first."""
    updates = []
    for node in ast.walk(code):
        match node:
            case ast.AugAssign(old, ast.Add() | ast.Sub() as sign, step) | ast.Assign(
                _, ast.BinOp(old, ast.Add() | ast.Sub() as sign, step)
            ):
                is_moved = ast.unparse(old) == ast.unparse(getattr(node, "targets", [old])[0])
                updates += [(sign, step)] * (is_moved and not _uses(old, results))
    products = [u for u in updates if isinstance(getattr(u[1], "op", 0), ast.Mult | ast.Div)]
    updates = [update for update in updates if _uses(update[1], results)] or products
    negations = (
        sum(isinstance(n, ast.USub) for n in ast.walk(step)) + isinstance(sign, ast.Sub)
        for sign, step in updates
    )
    return bool(updates) and not any(count % 2 for count in negations)


def _divides(code: ast.AST, results: set[str]) -> bool:
    """Whether a product that holds the result has a divisor which is no constant."""
    products = (
        node
        for node in ast.walk(code)
        if isinstance(getattr(node, "op", 0), ast.Mult | ast.Div) and _uses(node, results)
    )
    return any(
        isinstance(getattr(node, "op", 0), ast.Div)
        and variables_in(getattr(node, "right", None) or node.value)  # type: ignore[attr-defined]
        for product in products
        for node in ast.walk(product)
    )
