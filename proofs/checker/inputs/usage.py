"""How a routine's syntax uses a name: as a table, an index, a size or a list."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from proofs.checker.inputs.routines import Routine
from proofs.checker.load.assignments import assignments, variables_in

_MAKE_ARRAYS = (
    "range",
    "zeros",
    "ones",
    "empty",
    "eye",
    "randn",
    "rand",
    "reshape",
    "arange",
    "seed",
)


def keys_of(routine: Routine, name: str) -> list[str]:
    """The strings that it is indexed by."""
    items = _items_of(routine.nodes, *routine.aliases(name))
    keys = (getattr(item.slice, "value", None) for item in items if isinstance(item.ctx, ast.Load))
    calls = (n for n in routine.nodes if isinstance(n, ast.Call) and len(n.args) == 1)
    getters = [f"{alias}.get" for alias in routine.aliases(name)]
    got = (getattr(n.args[0], "value", None) for n in calls if ast.unparse(n.func) in getters)
    return list(dict.fromkeys(key for key in (*keys, *got) if isinstance(key, str)))


def attributes_of(routine: Routine, name: str) -> set[str]:
    attributes = (n for n in ast.walk(routine.node) if isinstance(n, ast.Attribute))
    return {n.attr for n in attributes if _is_named(n.value, name)}


def is_an_index(routine: Routine, name: str) -> bool:
    subscripts = (n for n in routine.nodes if isinstance(n, ast.Subscript))
    inside = [node for n in subscripts for node in ast.walk(n.slice)]
    keys = (getattr(n.slice, "value", None) for n in inside if isinstance(n, ast.Subscript))
    return name in keys or any(getattr(n, "id", None) in routine.aliases(name) for n in inside)


def is_looked_up(routine: Routine, name: str) -> bool:
    """Whether it is a table, whose rows another argument picks."""
    items = _items_of(ast.walk(routine.node), name)
    return any(getattr(item.slice, "id", None) in routine.parameters for item in items)


def is_subscripted(routine: Routine, name: str) -> bool:
    return bool(_items_of(ast.walk(routine.node), name))


def is_listed(routine: Routine, name: str) -> bool:
    """Whether an item of it is picked by a constant, as in W[0]."""
    return any(isinstance(item.slice, ast.Constant) for item in _items_of(routine.nodes, name))


def is_unpacked_in_two(routine: Routine, name: str) -> bool:
    """Whether a call of it gives two results."""
    pairs = (v for t, v in assignments(routine.node) if len(getattr(t[0], "elts", ())) == 2)
    return any(isinstance(value, ast.Call) and _is_named(value.func, name) for value in pairs)


def listed_sizes(routine: Routine, name: str) -> int:
    """How many sizes of layers it lists, if its items shape the weights; or else 0."""
    nodes = [*ast.walk(routine.node)]
    items = _items_of(nodes, name)
    has_only_items = sum(_is_named(node, name) for node in nodes) == len(items)
    is_of_sizes = has_only_items and name in routine.sources(counted(routine))
    return count if is_of_sizes and 2 < (count := numbered(items)) < 6 else 0


def multiplied_items(routine: Routine) -> list[ast.Subscript]:
    """The items, such as W[0], that stand in a matrix product."""
    products = filter(_is_a_matrix_product, routine.nodes)
    return [n for product in products for n in ast.walk(product) if isinstance(n, ast.Subscript)]


def numbered(items: Sequence[ast.Subscript]) -> int:
    """How many different items there are, if they are those at 0, 1, 2 and so on; or else 0."""
    places = {getattr(item.slice, "value", None) for item in items}
    return len(places) if places == {*range(len(places))} else 0


@lru_cache(maxsize=512)
def counted(routine: Routine) -> set[str]:
    """The names that give the sizes of arrays, the bounds of loops and slices, or an axis."""

    def bare(node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Name | ast.Attribute):
            yield from (v.lstrip(".") for v in variables_in(node) if _is_named(node, v.lstrip(".")))
        elif isinstance(node, ast.Subscript) and isinstance(getattr(node.slice, "value", 0), str):
            yield node.slice.value  # type: ignore[attr-defined]
        elif isinstance(node, ast.Tuple | ast.List | ast.BinOp | ast.Slice):
            for child in ast.iter_child_nodes(node):
                yield from bare(child)

    found: set[str] = set()
    for node in routine.nodes:
        if isinstance(node, ast.Slice):
            found.update(bare(node))
        elif isinstance(node, ast.keyword) and node.arg in ("size", "shape", "axis", "dim"):
            found.update(bare(node.value))
        elif isinstance(node, ast.Call):
            called = ast.unparse(node.func).split(".")
            if called[-1] in _MAKE_ARRAYS or (called[0] == "nn" and called[-1][0].isupper()):
                is_of_an_array = called[-1] == "reshape" and called[0] in ("np", "numpy", "torch")
                found.update(name for a in node.args[is_of_an_array:] for name in bare(a))
    return found


def _items_of(nodes: Iterable[ast.AST], *names: str) -> list[ast.Subscript]:
    subscripts = (node for node in nodes if isinstance(node, ast.Subscript))
    return [n for n in subscripts if any(_is_named(n.value, name) for name in names)]


def _is_a_matrix_product(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return getattr(node.func, "attr", "") in ("dot", "matmul")
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult)


def _is_named(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.Attribute):
        return node.attr == name and getattr(node.value, "id", "") == "self"
    return getattr(node, "id", None) == name
