"""Makes a function of a training loop that stands in the script, so that it can be run apart."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from proofs.checker.discover.model_names import any_role_of
from proofs.checker.discover.names import parts_of
from proofs.checker.load.assignments import moves
from proofs.checker.load.statements import DEFINITIONS, IMPORTS, bound, is_main_block, used

_NAME = "the script's loop"
_PRODUCTS = ("dot", "matmul", "mm", "outer", "einsum")


def is_one(name: str) -> bool:
    return name.startswith(_NAME)


def add_functions(tree: ast.Module) -> None:
    """Puts a function before each loop that trains, and a call that shows its arguments."""
    blocks = [tree.body, *(s.body for s in tree.body if isinstance(s, ast.If) and is_main_block(s))]
    script = [s for block in blocks for s in block if not is_main_block(s)]
    loops = [(block, s) for block in blocks for s in block if _trains(s)]
    for number, (block, loop) in enumerate(loops, 1):
        definitions = [s for s in script if isinstance(s, DEFINITIONS)]
        earlier = (s for s in script if s.lineno < loop.lineno)
        made = {n for s in earlier if not isinstance(s, IMPORTS + DEFINITIONS) for n in bound(s)}
        # The author's functions see a global only if it stays one.
        shared = made & set().union(*(used(s) for s in definitions if {*bound(s)} & used(loop)))
        arguments = ", ".join(dict.fromkeys(n for n in _read_first(loop) if n in made - shared))
        header = f"def f({arguments}):\n {'global ' + ', '.join(sorted(shared)) if shared else ''}"
        function, call = ast.parse(f"{header}\n return True\nf({arguments})").body
        for node in (*ast.walk(function), *ast.walk(call)):
            ast.copy_location(node, loop)
        match function, call:
            case ast.FunctionDef(body=[*_, end]), ast.Expr(ast.Call(ast.Name() as callee)):
                for node in ast.walk(end):  # so that the last line is seen to be outside the loop
                    vars(node).update(dict.fromkeys(("lineno", "end_lineno"), _after(loop)))
                function.name = callee.id = _NAME + f" {number}" * (len(loops) > 1)
                function.body.insert(-1, loop)
                place = block.index(loop)
                block[place:place] = [function, call]


def _after(loop: ast.stmt) -> int:
    return (loop.end_lineno or loop.lineno) + 1


def _trains(statement: ast.stmt) -> bool:
    """Whether it is a loop that works out its own step for some weights, or from a loss."""
    nodes = [*ast.walk(statement)] if isinstance(statement, ast.For | ast.While) else []
    is_product = (isinstance(n, ast.MatMult) or getattr(n, "attr", "") in _PRODUCTS for n in nodes)
    if not any(is_product):
        return False
    steps = (own for own, amount in moves(statement) if not isinstance(amount, ast.Constant))
    moved = set[str]().union(*steps)
    is_of_weights = any(any_role_of(name) == "w" for name in moved & {*bound(statement)})
    return is_of_weights or bool(moved and any(map(parts_of, bound(statement))))


def _read_first(loop: ast.stmt) -> Iterator[str]:
    """The names that it may read before it assigns them."""
    assigned = {*bound(loop.target)} if isinstance(loop, ast.For) else set()
    for part in ast.iter_child_nodes(loop):
        yield from sorted(used(part) - assigned)
        changed = (n.target for n in ast.walk(part) if isinstance(n, ast.AugAssign))
        yield from (name for target in changed for name in bound(target) if name not in assigned)
        if isinstance(part, ast.Assign):
            names = (n for target in part.targets for n in ast.walk(target))
            assigned |= {n.id for n in names if isinstance(n, ast.Name) and bound(n)}
