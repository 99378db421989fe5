"""The handout for a matrix expression: the forward pass, the backward pass, and the result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from derive.document.nodes import (
    Block,
    Chain,
    Document,
    Prose,
    Section,
    Step,
    definition,
    listed,
    prose,
    say,
)
from derive.expr.arrays import as_tensor
from derive.expr.context import Context
from derive.expr.indices import free_indices, sizes_in
from derive.expr.term import ONE, ZERO, Term, call, has, rewrite, substitute, subterms, symbol
from derive.handout.glossary import function_meanings, in_a_sentence
from derive.matrix.backward import Adjoint, Backward
from derive.matrix.compact import as_length, compacted, leaves, weight
from derive.matrix.gather import gathered
from derive.matrix.graph import Graph, Quantity, as_softmax, written_with
from derive.matrix.picture import picture
from derive.matrix.spec import STATEMENT

# How many entries a result may read once earlier derivatives, and then new names, are put in.
MAX_SUBSTITUTED, MAX_WRITTEN_OUT = 6, 9


def handout(title: str, stated: Graph, backward: Backward) -> Document:
    sections = (
        Section(STATEMENT, (*_expression(stated, backward),)),
        Section("The forward pass", (*_forward(stated, backward),)),
        Section("The backward pass", (*_backward(backward),)),
        Section("The result", (*_result(backward),)),
    )
    first, *rest = sections
    return Document(title, (replace(first, blocks=(*first.blocks, _conventions(sections))), *rest))


def _shape(quantity: Quantity) -> Prose:
    if not quantity.axes[1:]:
        return prose("of length {}", *quantity.sizes) if quantity.axes else prose("a number")
    return prose(" × ".join(["{}"] * len(quantity.axes)), *quantity.sizes)


def _in_matrices(
    backward: Backward, q: Quantity, reason: str | Prose, used: Sequence[Quantity] = ()
) -> list[Step]:
    """The step from a quantity's entries to its matrix form, if it has another."""
    whole = gathered(q.body, q.axes)
    if whole is None or whole is q.body:
        return []
    symmetries = [*backward.conditions.symmetries.values()]

    def untransposed(part: Term) -> Term:
        if part.op != "transpose" or (matrix := as_tensor(part, Context())).rank < 2:
            return part
        turned = substitute(matrix.entry, dict(zip(matrix.axes, matrix.axes[::-1], strict=True)))
        is_square = matrix.axes[0].args == matrix.axes[1].args
        is_symmetric = is_square and compacted(matrix.entry - turned, symmetries) is ZERO
        return part.args[0] if is_symmetric else part

    shorter = whole if q.name in backward.graph.quantities else rewrite(whole, untransposed)
    equations = [fact for fact in symmetries if fact.args[0].value in whole.names]
    equations *= shorter is not whole
    reason = prose("{}, by symmetry", reason) if equations else reason
    return [_claimed(backward, call("==", q.whole, shorter), reason, used or [q], equations)]


def _claimed(
    backward: Backward,
    claim: Term,
    reason: str | Prose,
    used: Sequence[Quantity],
    equations: Sequence[Term] = (),
) -> Step:
    return Step(claim, prose("{}", reason), backward.conditions.in_full(claim, used, equations))


def _expression(stated: Graph, backward: Backward) -> Iterator[Block]:
    inputs = [prose("{} ({})", q.whole, _shape(q)) for q in stated.inputs.values()]
    yield say(
        "The inputs are {}. We differentiate in {}, and every line holds at all sizes.",
        listed(inputs),
        listed([q.whole for q in stated.variables]),
    )
    for size, length in stated.derived.items():
        yield say("Write {} for {}.", size, as_length(length))
    for name, value in stated.fixed.items():
        yield say("As it counts something, {} is fixed.", call("==", symbol(name), value))
    if any(q.position for q in stated.steps):
        yield say(
            "To pick an entry, multiply by an array that is 1 at its place and 0 elsewhere, and "
            "sum. Places count from 1 here.{}",
            " The place of a maximum or minimum must be unique, so that small changes keep it."
            * any(q.is_choice for q in stated.steps),
        )
    steps = [
        step
        for q in stated.steps
        for step in _in_matrices(backward, q, _shape(q))
        or [definition(q.equation, Context(), _shape(q))]
    ]
    yield Chain(tuple(steps))


def _conventions(sections: Sequence[Section]) -> Block:
    """What the signs mean, for those that the handout uses."""
    claims = [step.claim for section in sections for step in section.steps]
    product, ones = call("hadamard", symbol("A"), symbol("B")), Term("all_ones", (ONE,))
    meanings = {
        ("hadamard", "entrywise_power"): prose(" The product {} is taken entry by entry.", product),
        ("all_ones",): prose(" The vector {} has all its entries equal to 1.", ones),
        ("indicator",): prose(" A condition in square brackets is 1 where it holds, and else 0."),
        ("row_softmax", "row_logsumexp"): prose(" Softmax and logsumexp act on a matrix by rows."),
    }
    used = [words for ops, words in meanings.items() if any(has(c, *ops) for c in claims)]
    if functions := function_meanings(subterms(*claims)):
        used.insert(0, prose(" {}", in_a_sentence(functions)))
    start = "Vectors are columns, and functions and fractions of arrays act on each entry."
    return say(start + "{}" * len(used), *used)


def _forward(stated: Graph, backward: Backward) -> Iterator[Block]:
    graph = backward.graph
    new = [q.whole for q in graph.steps if not q.is_stated]
    names = prose(" The names {} are new.", listed(new)) if new[1:] else ()
    names = prose(" The name {} is new.", *new) if len(new) == 1 else names
    yield say("Write each quantity by its entries.{}", names)
    rows = []
    for q in graph.steps:
        rows.append(definition(q.equation, Context(), _shape(q)))
        if q not in stated.steps:
            rows += _in_matrices(backward, q, "in matrices")
    yield Chain(tuple(rows))
    if len(graph.steps) > 1 and (diagram := picture(graph)):
        yield diagram
    if backward.helpers:
        yield say("The derivative of logsumexp is softmax, so give that a name too.")
        rows = []
        for q in backward.helpers:
            rows += [
                definition(q.equation, Context(), _shape(q)),
                *_in_matrices(backward, q, "in matrices"),
            ]
        yield Chain(tuple(rows))
    used = {fact for step in _shown(backward) for fact in step.context.assumptions}
    used |= {*backward.conditions.symmetries.values()}
    facts = [
        *backward.conditions.steps,
        *(s for s in backward.conditions.lemmas if s.claim in used),
    ]
    if facts:
        yield say("The derivation uses these facts, each for every value of its indices.")
        yield Chain(tuple(facts))


def _shown(backward: Backward) -> list[Step]:
    steps = [step for adjoint in backward.adjoints.values() for step in adjoint.steps]
    return [*steps, *(step for _, _, step in backward.invariants)]


def _backward(backward: Backward) -> Iterator[Block]:
    output, first = backward.graph.output, next(iter(backward.adjoints.values()))
    if output.axes:
        yield say(
            "Some loss depends on {}. Write {} for the array of its derivatives in the entries of "
            "{}, which a layer is given, and likewise for each other quantity.",
            *(output.whole, backward.bar(output).whole, output.whole),
        )
    else:
        derivative = call("diff", output.entry, first.of.entry)
        yield say(
            "Write {} for {}, and likewise for each other quantity.",
            first.quantity.entry,
            derivative,
        )
    yield say(
        "By the chain rule, each of these is a sum over the entries that are computed directly "
        "from the quantity. So work from the last quantity to the first, and leave out the terms "
        "that do not depend on it. The Kronecker delta {} is 1 if its two indices are equal, and "
        "otherwise 0.",
        call("delta", *backward.graph.axes([ONE, ONE])),
    )
    for adjoint in backward.adjoints.values():
        yield from _one_quantity(backward, adjoint)


def _one_quantity(backward: Backward, adjoint: Adjoint) -> Iterator[Block]:
    users = [user.whole for user in backward.graph.moved_by(adjoint.of.name)]
    is_inverted = any(
        part.op in ("det_of", "inverse_at") and adjoint.of.name in part.names
        for user in backward.graph.users(adjoint.of.name)
        for part in subterms(user.body)
    )
    rules = (
        " Its entries are taken as independent. Jacobi's formula gives the derivative of a "
        "determinant, and that of an inverse is minus a product of two entries of the inverse."
    )
    quotient = (
        " By the quotient rule, softmax's derivative has one term from its numerator and one from "
        "its denominator. Both can be written with softmax's own entries."
    )
    is_scores = any(as_softmax(user.body) for user in backward.graph.users(adjoint.of.name))
    notes = rules * is_inverted + quotient * is_scores
    yield say("{} enters {}.{}", adjoint.of.whole, listed(users), notes)
    yield Chain((*adjoint.steps, *_in_matrices(backward, adjoint.quantity, "in matrices")))


Result = tuple[Quantity, list[Quantity]]  # a derivative, and what was put in to get that form


def _substituted(
    backward: Backward, result: Result, others: Sequence[Quantity], most: int = MAX_WRITTEN_OUT
) -> Result:
    bar, used = result
    body = bar.body
    while found := [q for q in others if q.name in body.names]:
        body, used = written_with(body, *found), [*dict.fromkeys([*used, *found])]
        if leaves(body) > most:
            break
    if used[1:] and all(q.name.endswith(backward.accent) for q in used):
        body = min(compacted(body), body, key=lambda form: weight(form) + 2 * (form is body))
    elif used[1:] and has(body, "inverse_at"):  # one may cancel its matrix, or a factor of that
        whole = (t for t in subterms(body) if t.op == "det_of" and not free_indices(t))
        names = {part: symbol(repr(backward.graph.lettered(part))) for part in whole}
        shorter = substitute(compacted(substitute(body, names)), {v: k for k, v in names.items()})
        body = min(body, shorter, key=lambda form: (leaves(form), form.size))
    return replace(bar, body=backward.graph.lettered(body, bar.axes)), used


def _new_names(backward: Backward) -> list[Quantity]:
    return [*(q for q in backward.graph.steps if not q.is_stated), *backward.helpers]


def _is_product_of_squares(q: Quantity) -> bool:
    return len(q.axes) == 2 and q.body.op == "sum" and len(sizes_in(q.body)) == 1


def _results(backward: Backward) -> dict[str, Result]:
    """The gradients, without earlier derivatives and then without new names if all stay short."""
    results = {key: (bar, [bar]) for key, bar in backward.gradients.items()}
    derivatives = [adjoint.quantity for adjoint in backward.adjoints.values()]
    new = _new_names(backward)
    if any(_is_product_of_squares(q) for q in new) and len(results) == 1:
        ((key, result),) = results.items()  # its inverse may cancel, once all is written out
        bar, used = _substituted(backward, result, [*derivatives, *new], 4 * MAX_WRITTEN_OUT)
        if has(bar.body, "inverse_at") and leaves(bar.body) <= MAX_SUBSTITUTED:
            return {key: (bar, used)}
    shared = 2 * (len(results) > 1)  # several gradients would repeat what is put in
    for others, most in ((derivatives, MAX_SUBSTITUTED - shared), (new, MAX_WRITTEN_OUT)):
        longer = {}
        for key, result in results.items():
            longer[key] = bar, _ = _substituted(backward, result, others)
            if leaves(bar.body) > most and bar != result[0]:
                return results
        results = longer
    return results


def _result(backward: Backward) -> Iterator[Block]:
    graph, rows, results = backward.graph, list[Step](), _results(backward)
    needed = frozenset[str]().union(*(result.body.names for result, _ in results.values()))
    earlier = replace(graph, steps=tuple(a.quantity for a in backward.adjoints.values()))
    derivatives = earlier.needed_for(needed).steps
    needed = needed.union(*(q.body.names for q in derivatives))
    forward = replace(graph, steps=tuple(_new_names(backward))).needed_for(needed).steps
    for q in (*forward, *derivatives):
        rows += _final(backward, q, [q])
    for key, (result, used) in results.items():
        own = _final(backward, result, used)
        if not graph.output.axes and own[0].claim.args[0] is result.whole:
            gradient = call("gradient", graph.output.entry, graph.inputs[key].whole)
            rows.append(definition(call("==", gradient, result.whole), Context()))
        rows += own
    yield say("The backward pass is:" if graph.output.axes else "The gradient is:")
    yield Chain(tuple(rows))
    for variable, axis, step in backward.invariants:
        part = (
            "entry" if not variable.axes[1:] else "entry of a row" if axis else "entry of a column"
        )
        part = part if len(variable.axes) < 3 else "entry along one axis"
        yield say(
            f"Adding the same number to every {part} of {{}} changes nothing, since", variable.whole
        )
        yield Chain((step,))


def _final(backward: Backward, q: Quantity, used: Sequence[Quantity]) -> list[Step]:
    others: list[Term] = [own.whole for own in used[1:]]
    reason = prose("put in {}", listed(others)) if others else prose("from above")
    return _in_matrices(backward, q, reason, used) or [_claimed(backward, q.equation, reason, used)]
