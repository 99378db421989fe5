"""Entrywise arithmetic for eager PyTorch, whose time goes into making each temporary array.

A product is added in one step, and an array that nothing else holds is overwritten.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping
from typing import NamedTuple

_METHODS: dict[type, str] = {ast.Add: "add_", ast.Sub: "sub_", ast.Mult: "mul_", ast.Div: "div_"}


class _Operand(NamedTuple):
    code: str
    is_full: bool  # it has the shape of the whole result
    is_new: bool = False  # it was made here, so it may be overwritten


def with_fewer_arrays(line: str, shapes: Mapping[str, str], numbers: Collection[str]) -> str:
    """The assignment. `shapes` has those of some names, and `numbers` are not tensors."""
    target, _, code = line.partition(" = ")
    if "," not in (shape := shapes.get(target, "")):
        return line

    def is_tensor(node: ast.expr) -> bool:
        names = {own.id for own in ast.walk(node) if isinstance(own, ast.Name)}
        return not isinstance(node, ast.Compare) and bool(names - {*numbers, "math"})

    def visit(node: ast.expr) -> _Operand:
        if not isinstance(node, ast.BinOp) or type(node.op) not in _METHODS:
            return _Operand(f"({ast.unparse(node)})", shapes.get(getattr(node, "id", "")) == shape)
        orders = [(node.left, node.right), (node.right, node.left)]
        orders = orders[: 1 + isinstance(node.op, ast.Add | ast.Mult)]
        parts = {side: visit(side) for side in orders[0]}
        for a, b in orders if isinstance(node.op, ast.Add | ast.Sub) else ():
            if isinstance(b, ast.BinOp) and isinstance(b.op, ast.Mult) and parts[b].is_full:
                if all(map(is_tensor, (a, b.left, b.right))):
                    sign = ", value=-1" * isinstance(node.op, ast.Sub)
                    own = parts[a].code
                    start = f"{own}.addcmul_(" if parts[a].is_new else f"torch.addcmul({own}, "
                    factors = f"{visit(b.left).code}, {visit(b.right).code}"
                    return _Operand(f"{start}{factors}{sign})", True, True)
        for a, b in orders:
            if parts[a].is_new and not isinstance(b, ast.Compare):
                method = _METHODS[type(node.op)]
                return _Operand(f"{parts[a].code}.{method}({parts[b].code})", True, True)
        left, right = (ast.parse(part.code, mode="eval").body for part in parts.values())
        is_full = any(part.is_full for part in parts.values())
        return _Operand(f"({ast.unparse(ast.BinOp(left, node.op, right))})", is_full, is_full)

    return ast.unparse(ast.parse(f"{target} = {visit(ast.parse(code, mode='eval').body).code}"))
