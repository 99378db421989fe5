"""Second derivatives. The Hessian times a direction v is the gradient of gradient · v."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

from derive.document.nodes import Step
from derive.expr.contractions import Contractions
from derive.expr.rational_function import TooLarge
from derive.expr.term import ZERO, Term, add, call, fold, fresh_index, mul, rewrite
from derive.matrix.backward import Backward, JustifiedForm
from derive.matrix.compact import compacted, leaves
from derive.matrix.conditions import Proves
from derive.matrix.graph import Quantity, written_with
from derive.matrix.naming import with_intermediates

MAX_TERMS = 8  # a quantity with more is stored, and one with fewer is written out where it is used


@dataclass(frozen=True)
class SecondOrder:
    first: Backward  # whose gradients are differentiated
    backward: Backward  # its gradients are the Hessian's product with the directions
    directions: dict[str, Quantity]
    stored: list[Quantity]  # on the way to the blocks, and the blocks themselves
    blocks: dict[tuple[str, str], Quantity]
    steps: list[Step]  # that simplify each block


def second_order(first: Backward, proves: Proves) -> SecondOrder:
    graph = first.graph
    # A gradient that was simplified by Σ = Σᵀ is right only there, so it cannot be differentiated.
    lasting = [a for a in graph.assumptions if a.op != "==" or not a.names & graph.moving]
    if len(lasting) < len(graph.assumptions):
        first = Backward(replace(graph, assumptions=tuple(lasting)), proves)
    gradients = first.gradients
    directions = {
        key: Quantity(f"{q.name}_direction", q.axes)
        for key, q in zip(graph.wrt, graph.variables, strict=True)
    }
    terms = []
    for key, gradient in gradients.items():
        terms.append(call("mul", gradient.entry, directions[key].entry))
        for axis in reversed(gradient.axes):
            terms[-1] = call("sum", terms[-1], axis)
    directional = graph.quantity(f"{graph.output.name}_direction", (), add(*terms))
    steps = (
        *graph.steps,
        *first.helpers,
        *(a.quantity for a in first.adjoints.values()),
        directional,
    )
    inputs = {**graph.inputs, **{q.name: q for q in directions.values()}}
    longer = replace(graph, inputs=inputs, steps=tuple(replace(q, is_stated=True) for q in steps))
    backward = Backward(with_intermediates(longer.needed_for([directional.name])), proves)
    found = SecondOrder(first, backward, directions, [], {}, [])
    for key in directions:
        _add_column(found, key)
    return found


def _add_column(found: SecondOrder, key: str) -> None:
    """The blocks for one variable: the products with each direction that moves just one entry."""
    backward, direction = found.backward, found.directions[key]
    graph, extra = backward.graph, tuple(map(fresh_index, direction.sizes))
    unit = mul(*(call("delta", *pair) for pair in zip(direction.axes, extra, strict=True)))
    # Each quantity that is linear in the directions, as it is for that entry.
    linear = [replace(q, body=unit if q is direction else ZERO) for q in found.directions.values()]
    rows = {q.name: row for row, q in backward.gradients.items()}
    for q in (*graph.steps[:-1], *(adjoint.quantity for adjoint in backward.adjoints.values())):
        if q.name not in rows and not q.body.names & {own.name for own in linear}:
            continue
        body = rewrite(written_with(q.body, *linear), _without_zeros)
        if q.name not in rows and _is_short(body):
            linear.append(replace(q, body=body))
            continue
        stem = f"hessian_{graph.inputs[rows[q.name]].name}" if q.name in rows else q.name
        name = f"{stem}_by_{graph.inputs[key].name}"
        wide = graph.quantity(name, (*q.axes, *extra), body)
        shorter = (
            graph.lettered(compacted(wide.body), wide.axes) if _is_short(body, 4) else wide.body
        )
        if shorter is not wide.body:
            found.steps.append(backward.step(wide.body, JustifiedForm(shorter)))
        found.stored.append(replace(wide, body=shorter))
        linear.append(replace(q, body=wide.at(*q.axes, *extra)))
        if q.name in rows:
            found.blocks[rows[q.name], key] = found.stored[-1]


def _without_zeros(term: Term) -> Term:
    return (
        fold(term) if ZERO in term.args and term.op in ("add", "mul", "neg", "div", "sum") else term
    )


def _is_short(term: Term, allowance: int = 1) -> bool:
    with suppress(TooLarge):
        is_small = leaves(term) <= allowance * MAX_TERMS
        return is_small and len(Contractions().expand(term)) <= allowance * MAX_TERMS
    return False
