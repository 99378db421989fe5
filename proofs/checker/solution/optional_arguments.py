"""Values for an argument whose default is None, from how the solution uses it."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from proofs.checker.discover import names
from proofs.checker.inputs import usage
from proofs.checker.inputs.experiment import Experiment, Failure, leaves, profiled
from proofs.checker.inputs.hints import LAYOUTS, Hints
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import Array, Container, Number, Path, Specs, constant
from proofs.checker.load.assignments import assignments, variables_in
from proofs.checker.solution.key import GUESSED, OPTIONAL
from proofs.checker.solution.plain_shapes import counts_steps
from proofs.checker.solution.variations import filled, runs

Shape = tuple[int, ...]
Value = tuple[Specs, int]  # with its standing
_MOST_SHAPES = 16


def candidates(
    experiment: Experiment, path: Path, hints: Hints
) -> Iterator[tuple[str, Experiment, int]]:
    """Those on which the solution runs, the likeliest first, each with its text and standing."""
    name = path[1]
    takers = [(i, name) for i, r in enumerate(experiment.routines) if name in r.parameters]
    for change, standing in _values(experiment, path, hints):
        # The same name and spec give the same draw.
        given = filled(
            experiment.changed({(*own, *p[2:]): s for own in takers for p, s in change.items()})
        )
        if runs(given, must_be_finite=False):
            value = getattr(change[path], "value", None)
            yield f"{name} is {'given' if value is None else value}", given, standing


def _values(experiment: Experiment, path: Path, hints: Hints) -> Iterator[Value]:
    name, users, shapes = path[1], experiment.routines[path[0] :], _shapes(experiment)
    vectors: list[Shape] = [(n,) for n in dict.fromkeys(n for shape in shapes for n in shape)]
    least = min((n for (n,) in vectors if n > 1), default=2)

    def arrays(among: list[Shape], standing: int, *kinds: str) -> list[Value]:
        specs = (Array(s, kind, least * ("index" in kind)) for kind in kinds for s in among)
        return [({path: spec}, standing) for spec in specs]

    for choice in hints.choices(name):
        yield {path: choice}, OPTIONAL
    if usage.keys_of(hints.routine, name) or _attributes(users, name) & {"get", "setdefault"}:
        yield {path: Container("dict")}, OPTIONAL
        yield hints.filled(path, Container("dict"), LAYOUTS[0]), GUESSED
    if any(counts_steps(user, name) for user in users):
        yield from arrays(vectors, OPTIONAL, "index from 1")
    anyhow = [*dict.fromkeys(shapes + vectors)]
    masks = arrays(anyhow, OPTIONAL, "mask", "binary")
    integers: list[Value] = [({path: constant(n)}, GUESSED) for n in (1, 2, 3, 9)]
    numbers: list[Value] = [({path: Number()}, GUESSED)]
    role = hints.role(name)
    # A weight for each sample, or a bias for each unit, is likelier than one for each entry.
    ordered = [*dict.fromkeys(vectors + shapes)] if role in ("weights", "w", "b") else anyhow
    reals = arrays(ordered, GUESSED, "probability")
    if "mask" in names.words(name):
        yield from masks
    elif hints._is_count(name):
        yield from integers[1:]
    elif _is_an_index(users, name):
        yield {path: constant(0)}, GUESSED  # which a careless test takes for None
        yield from integers + arrays(vectors, GUESSED, "index")
    if role in ("weights", "w", "b", "X", "y") or name.endswith("s") or _attributes(users, name):
        yield from reals
    states: list[Value] = [
        ({path: Container("tuple"), (*path, 0): Array(s), (*path, 1): Array(s)}, GUESSED)
        for s in shapes
    ]
    yield from numbers + reals + masks + integers + arrays(vectors, GUESSED, "index") + states


def _shapes(experiment: Experiment) -> list[Shape]:
    """Of the arrays that the solution works with, the largest first."""
    found: dict[Shape, None] = {}
    codes = {function.__code__ for routine in experiment.routines for function in routine.reached}

    def record(frame: Any, event: str, result: Any) -> None:
        if event == "return" and frame.f_code in codes:
            own = leaves([result, *frame.f_locals.values()], ())
            found.update((array.shape, None) for _, array in own if array.size > 1)

    with suppress(Failure):
        profiled(record, lambda: experiment.run(experiment.values(0)))
    return sorted(found, key=lambda shape: (-len(shape), -math.prod(shape)))[:_MOST_SHAPES]


def _attributes(users: list[Routine], name: str) -> set[str]:
    return {attribute for user in users for attribute in usage.attributes_of(user, name)}


def _is_an_index(users: list[Routine], name: str) -> bool:
    """Whether it picks an entry or an axis, or is compared with labels."""
    stored = {
        variable
        for targets, value in assignments(users[0].node)
        if getattr(value, "id", None) == name
        for variable in variables_in(targets[0])
    }
    places: list[ast.AST] = []
    for node in (node for user in users for node in user.nodes):
        match node:
            case ast.Subscript(slice=place) | ast.keyword("axis" | "dim", place):
                places.append(place)
            case ast.Compare(ops=[ast.Eq() | ast.NotEq()]):
                places.append(node)
    return any(({name} | stored) & variables_in(place) for place in places)
