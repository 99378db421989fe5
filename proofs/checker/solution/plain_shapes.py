"""Shapes without needless axes, to try before a search repairs a guess into whatever runs."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from proofs.checker.inputs.experiment import Experiment, Failure
from proofs.checker.inputs.hints import Hints
from proofs.checker.inputs.moves import Moves
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import Array, Constant, Number, Path, Spec
from proofs.checker.inputs.written_shapes import written_shapes
from proofs.checker.load.assignments import variables_in

_SIZES = {"N": 7, "T": 4, "D": 6, "H": 5}  # D can be split into two heads, or three
_MOST_TRIES = 600
_ORDERS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


def plainly_shaped(start: Experiment, hints: Hints) -> Iterator[Experiment]:
    """The first that runs, with each required array of the last call in one of a few shapes.

    After an error, only the arrays that the failing expression depends on are changed.
    """
    routine, sizes = hints.routine, _sizes(start, hints)
    absent = {n for n, p in routine.parameters.items() if p.default is None}
    kept = (p for p in start.specs if p[1] not in absent or hints.is_settled(p[1]))
    start = replace(start, specs={path: start.specs[path] for path in kept})
    uses = [n for n in ast.walk(routine.node) if isinstance(n, ast.Name)]
    used = dict.fromkeys(n.id for n in sorted(uses, key=lambda n: (n.lineno, n.col_offset)))
    free = [
        (start.last, name)
        for name in used
        if name in routine.required and not hints.is_settled(name)
        if name not in written_shapes(routine)
        if _may_be_an_array(name, start.specs.get((start.last, name)), hints)
    ]
    menus = [_menu(path, start, hints, sizes) for path in free]
    chosen, blamed = [0] * len(free), [set[int]() for _ in free]
    for _ in range(_MOST_TRIES * bool(free)):
        guess = start.changed({p: menu[k] for p, menu, k in zip(free, menus, chosen, strict=True)})
        try:
            guess.run(guess.values(0))
        except Failure as failure:
            sources = Moves(guess, failure, lambda _: hints, list).sources
            culprits = {place for place, path in enumerate(free) if path[1] in sources}
        else:
            yield guess
            return
        while culprits:
            last = max(culprits)
            blamed[last] |= culprits - {last}
            for later in range(last + 1, len(free)):
                chosen[later], blamed[later] = 0, set()
            chosen[last] += 1
            if chosen[last] < len(menus[last]):
                break
            culprits = blamed[last]
        else:
            return


def is_accidental(usual: Experiment) -> bool:
    """Whether a usual layout lacks an axis that the code needs: for time, or any to sum over."""
    routine = usual.routines[-1]
    is_flat = not any(getattr(spec, "shape", ()) for spec in usual.specs.values())
    is_timed = any(counts_steps(routine, n) or _in_time(routine, n) for n in routine.required)
    return is_timed or (is_flat and _reduces(routine))


def _reduces(routine: Routine) -> bool:
    return bool(routine.words & {"sum", "mean", "norm"})


def _in_time(routine: Routine, name: str) -> str:
    """Its axes, if it is read one step at a time."""
    items = {ast.unparse(n) for n in ast.walk(routine.node) if isinstance(n, ast.Subscript)}
    orders = {f"{name}[t]": "TND", f"{name}[:, t]": "NTD", f"{name}[:, t, :]": "NTD"}
    return next((axes for item, axes in orders.items() if item in items), "")


def counts_steps(routine: Routine, name: str) -> bool:
    """Whether it is compared with positions, as the lengths of sequences are."""
    loops = (n for n in routine.nodes if isinstance(n, ast.For | ast.comprehension))
    positions = {"arange"}.union(
        *(variables_in(loop.target) for loop in loops if "range(" in ast.unparse(loop.iter))
    )
    for node in routine.nodes:
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], _ORDERS):
            sides = [node.left, node.comparators[0]]
            for own, other in (sides, sides[::-1]):
                parts = [getattr(other, "id", None), *map(_called, ast.walk(other))]
                if routine.aliases(name) & variables_in(own) and positions & {*parts}:
                    return True
    return False


def _called(node: ast.AST) -> str:
    return getattr(getattr(node, "func", None), "attr", "")


def _may_be_an_array(name: str, spec: Spec | None, hints: Hints) -> bool:
    if name == hints.routine.required[0] and type(getattr(spec, "value", None)) is int:
        return _reduces(hints.routine)
    is_unknown = hints.role(name) is None or _is_no_number(name, hints)
    return isinstance(spec, Array) or (isinstance(spec, Number) and is_unknown)


def _is_no_number(name: str, hints: Hints) -> bool:
    return name == hints.routine.required[0] or hints._is_subscripted(name)


def _sizes(start: Experiment, hints: Hints) -> dict[str, int]:
    """Those that the constructor or the teacher has fixed are kept."""
    made = (s for p, s in start.specs.items() if p[0] < start.last and isinstance(s, Constant))
    sizes = _SIZES | dict(zip("DH", (s.value for s in made if type(s.value) is int), strict=False))
    fixed = {*hints.shapes, *written_shapes(hints.routine)}
    given = [start.specs.get((start.last, n)) for n in hints.routine.required if n in fixed]
    for shape in [spec.shape for spec in given if isinstance(spec, Array)][:1]:
        sizes |= dict(zip({1: "D", 2: "ND", 3: "NTD"}.get(len(shape), ""), shape, strict=False))
    # The weights of three or four gates side by side, and an input joined to a state.
    return sizes | {"3": 3 * sizes["H"], "4": 4 * sizes["H"], "J": sizes["D"] + sizes["H"]}


def _menu(path: Path, start: Experiment, hints: Hints, sizes: dict[str, int]) -> list[Spec]:
    """The likeliest first. A name only orders them."""
    name, spec, routine = path[1], start.specs[path], hints.routine

    def arrays(shapes: str, kind: str = "real", bound: int = 0) -> list[Spec]:
        return [Array(tuple(sizes[s] for s in own), kind, bound) for own in shapes.split(",")]

    if counts_steps(routine, name):
        return arrays("N", "index from 1", min(sizes.values()))
    if hints._is_index(name):
        shapes = "N,,NT" if hints.role(name) == "y" else ",T,N,NT"
        return arrays(shapes, "index", max(min(sizes.values()) - 1, 2))  # so that one is repeated
    if isinstance(spec, Array) and hints.role(name) == "y":
        return arrays("N,NT,NH", spec.kind, spec.bound) + arrays("N,NT", "index", 3)
    matrices, vectors = arrays("DH,HH,DD,HD,D4,H4,D3,H3,JH,J4"), arrays("H,D,4,3")
    batches = arrays("ND,NH,NTD,TND" if name == routine.required[0] else "NH,ND,NTD,NTH")
    if axes := _in_time(routine, name):
        batches = arrays(axes) + batches
    if hints.role(name) == "w" or name[0] == "W":
        return matrices
    if hints.role(name) == "b" or (isinstance(spec, Number) and not _is_no_number(name, hints)):
        return [*chain([spec] * (name[0] != "b"), vectors, matrices, batches)]
    return [*batches, *vectors, *matrices]
