"""A handout's small example: both passes at inputs that are simple enough to follow by hand."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from derive.document.nodes import Block, Section, say
from derive.expr.term import Term, at, call, index
from derive.matrix.backward import Backward
from derive.matrix.graph import Graph, Quantity
from derive.printing.latex import PAGE, latex, width
from derive.printing.text import typeset_numbers
from numeric.matrix.evaluate import Evaluator
from proofs.matrix.samples import Inputs, simple_samples

MAX_QUANTITIES = 14
STEP = 1e-4
_TRIED = 4
_SLIGHT = 0.02  # a gradient with no larger entry would show nothing


def example(backward: Backward) -> list[Section]:
    """The section, or none if the arrays are too many or have too many axes to show."""
    graph = backward.graph
    ends = (*graph.inputs.values(), graph.output)
    if len(graph.quantities) > MAX_QUANTITIES or any(q.axes[2:] for q in ends):
        return []
    found = []
    for inputs in islice(simple_samples(graph, backward.conditions.assumed), _TRIED):
        with np.errstate(all="ignore"):
            passes = _both_passes(backward, inputs)
        gradients = [np.ravel(passes.values[q.name]) for q in backward.gradients.values()]
        if all(_SLIGHT < abs(own).max() < np.inf for own in gradients):
            found.append((len({*abs(np.concatenate(gradients)).round(2)}), inputs, passes))
    if not found:
        return []
    _, inputs, passes = max(found, key=lambda own: own[0])  # equal entries would hide a slip
    return [Section("A small example", (*_blocks(backward, inputs, passes),))]


def _both_passes(backward: Backward, inputs: Inputs) -> Evaluator:
    graph, upstream = backward.graph, backward.bar(backward.graph.output)
    shape = np.shape(Evaluator(graph, inputs).result)
    given = np.resize([1.0, -1, 2, 0, 1], shape)
    steps = (*graph.steps, *backward.helpers, *(a.quantity for a in backward.adjoints.values()))
    whole = replace(graph, inputs={**graph.inputs, upstream.name: upstream}, steps=steps)
    return Evaluator(whole, {**inputs, upstream.name: given})


def _number(value: float) -> str:
    return f"{round(float(value), 12) + 0:.4g}"


def _lines(quantities: Iterable[Quantity], passes: Evaluator) -> Iterator[Block]:
    """Each quantity's value, with as many to a line as fit on it."""
    lines: list[list[Term]] = [[]]
    for q in (q for q in quantities if not q.axes[2:]):
        array = (
            np.reshape(passes.values[q.name], (-1, 1)) if not q.axes[1:] else passes.values[q.name]
        )
        numbers = Term("numbers", (), tuple(tuple(map(_number, row)) for row in array))
        equation = call("==", q.whole, numbers)
        if lines[-1] and sum(width(latex(own)) for own in (*lines[-1], equation)) > PAGE:
            lines.append([])
        lines[-1].append(equation)
    for line in lines:
        yield say(", ".join(["{}"] * len(line)) + ("." if line is lines[-1] else ","), *line)


def _blocks(backward: Backward, inputs: Inputs, passes: Evaluator) -> Iterator[Block]:
    graph, upstream = backward.graph, backward.bar(backward.graph.output)
    for words, quantities in (
        ("Take these values:", [*graph.inputs.values(), *[upstream] * bool(upstream.axes)]),
        ("The forward pass gives:", graph.steps),
        ("The backward pass gives:", [adjoint.quantity for adjoint in backward.adjoints.values()]),
    ):
        yield say(words)
        yield from _lines(quantities, passes)
    yield _difference(graph, backward, inputs, passes)


def _difference(graph: Graph, backward: Backward, inputs: Inputs, passes: Evaluator) -> Block:
    """The largest entry of the first gradient again, from the forward pass alone."""
    key, variable, upstream = graph.wrt[0], graph.variables[0], backward.bar(graph.output)
    gradient = np.asarray(passes.values[backward.gradients[key].name])
    place = np.unravel_index(abs(gradient).argmax(), gradient.shape)
    move = np.zeros(gradient.shape)
    move[place] = STEP
    up, down = (Evaluator(graph, inputs | {key: inputs[key] + m}).result for m in (move, -move))
    directional = np.sum((up - down) * passes.values[upstream.name]) / (2 * STEP)
    numbered = (index(str(k + 1), size) for k, size in zip(place, variable.sizes, strict=True))
    result = graph.output.whole
    return say(
        "As a check, move {} up and down by {}. The change in {}, divided by the change in that "
        "input, is {}.",
        at(variable.name, *numbered),
        f"{STEP:.4f}",
        call("total", call("hadamard", upstream.whole, result)) if upstream.axes else result,
        typeset_numbers(_number(directional)),
    )
