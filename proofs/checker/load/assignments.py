"""What some code assigns, and from which variables. `self.w` counts as ".w"."""

from __future__ import annotations

import ast
from collections.abc import Iterator


def moves(node: ast.AST) -> Iterator[tuple[set[str], ast.expr]]:
    """Each `w -= step` or `w = w - step`, as the variable and the step."""
    for inner in ast.walk(node):
        if isinstance(inner, ast.AugAssign) and isinstance(inner.op, ast.Add | ast.Sub):
            yield {*stored_names(inner.target)}, inner.value
        elif isinstance(inner, ast.Expr) and (scattered := scatter(inner.value)):
            yield {*stored_names(scattered[0])}, scattered[-1]
        elif isinstance(inner, ast.Assign | ast.Return):
            for value in getattr(inner.value, "elts", [inner.value]):
                if isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add | ast.Sub):
                    left = (
                        value.left.left
                        if isinstance(value.left, ast.BinOp)
                        and isinstance(value.left.op, ast.Add | ast.Sub)
                        else value.left
                    )
                    is_bare = isinstance(left, ast.Name | ast.Attribute | ast.Subscript)
                    is_scaled = isinstance(value.right, ast.BinOp) and isinstance(
                        value.right.op, ast.Mult | ast.MatMult | ast.Div
                    )
                    own = (
                        {*stored_names(inner.targets[0])}
                        if isinstance(inner, ast.Assign)
                        else set()
                    )
                    if moved := variables_in(left) & own or (
                        is_bare and is_scaled and {*stored_names(left)}
                    ):
                        yield moved, value.right


def scatter(node: ast.AST) -> list[ast.expr]:
    """The array, the indices and the terms of an `np.add.at` or an `np.subtract.at`."""
    match node:
        case ast.Call(ast.Attribute(ast.Attribute(attr="add" | "subtract"), "at"), arguments):
            return arguments * (len(arguments) == 3)
    return []


def assignments(node: ast.AST) -> Iterator[tuple[list[ast.expr], ast.expr]]:
    """The targets and the value of everything that changes a variable."""
    for inner in ast.walk(node):
        if isinstance(inner, ast.Assign):
            yield inner.targets, inner.value
        elif isinstance(inner, ast.AugAssign | ast.AnnAssign) and inner.value:
            yield [inner.target], inner.value
        elif isinstance(inner, ast.For | ast.comprehension):
            yield [inner.target], inner.iter
        elif scattered := scatter(inner):
            yield scattered[:1], scattered[-1]
        elif isinstance(inner, ast.Call) and getattr(inner.func, "attr", "") == "append":
            yield [inner.func.value], ast.Tuple(inner.args)  # type: ignore[attr-defined]


def stored_names(target: ast.expr) -> list[str]:
    if isinstance(target, ast.Tuple | ast.List):
        return [name for item in target.elts for name in stored_names(item)]
    if isinstance(target, ast.Subscript | ast.Starred):
        return stored_names(target.value)
    return sorted(variables_in(target))[:1]


def variables_in(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in ("self", "ctx"):
        return {f".{node.attr}"}
    if isinstance(node, ast.Name):
        return {node.id}
    return set().union(*map(variables_in, ast.iter_child_nodes(node)))
