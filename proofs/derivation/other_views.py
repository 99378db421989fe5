"""Other ways to take a step that was not proved as it stands. Each says what it takes for granted.

A view can prove a step. It refutes one only if it proves that step with one sign changed.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, product

from derive.errors import BadInput
from derive.expr.term import Syntax, call, has, subterms, symbol
from derive.parser.ast import (
    BIG,
    DERIVATIVES,
    Definition,
    base,
    is_head,
    is_name,
    loose_indices,
    names_in,
)
from derive.parser.elaborate.environment import Environment
from derive.parser.infer_layers import with_other_layers
from derive.printing.statement_echo import shown
from proofs.derivation.chains import Link, View, is_derivative
from proofs.derivation.diagnose import Diagnosis, mended, with_a_sign_changed
from proofs.derivation.link_steps import Result, counterexample_to, proved_at_once
from proofs.derivation.obligations import conventions, obligation_for
from proofs.derivation.unspecified import as_joint, with_any_functions
from proofs.prover import seems_true
from proofs.timeouts import check_time

_UNEVALUATED = ("maximum", "minimum", "expected", "apply")
_CLASS = symbol("k#class")


def proved_in_another_view(link: Link, environment: Environment) -> Result | None:
    for view in chain(_by_their_insides(link, environment), _views(link, environment)):
        if view.notes and environment.is_literal:
            continue
        with suppress(RecursionError):
            if found := proved_at_once(view.before, link.relation, view.after, view.environment):
                is_as_written = (view.before, view.after) == (link.before, link.side.readings)
                taken = (*found.taken, *view.notes, *view.provisos)
                return replace(found, claim=found.claim if is_as_written else None, taken=taken)
    return None


def with_a_lost_sign(link: Link, environment: Environment) -> tuple[Result, Diagnosis] | None:
    """The refutation of a step that is proved with one sign changed, and that correction.

    The proof shows that the reading is right, and the two can both hold only if that term is 0.
    """
    for view in (View(link.before, link.side.readings, environment), *_views(link, environment)):
        with suppress(BadInput, RecursionError):
            if found := _with_a_lost_sign(view, link):
                return found
    return None


def _with_a_lost_sign(view: View, link: Link) -> tuple[Result, Diagnosis] | None:
    left, right = view.before[0], view.after[0]
    changed = [(slip, left, new) for slip, new in with_a_sign_changed(right)]
    if link.is_first and not is_head(left):
        changed += [(slip, new, right) for slip, new in with_a_sign_changed(left)][1:]
    for own in conventions(view.environment, [left, right]):
        if _seems_equal(left, right, own) is not False:
            continue
        for slip, before, after in changed:
            if _seems_equal(before, after, own) and proved_at_once([before], "==", [after], own):
                result = counterexample_to(call("==", left, right), own)
                is_as_written = before is left and right is link.right
                correction = mended(slip, *((right, after) if before is left else (left, before)))
                correction = correction._replace(corrected=after if is_as_written else None)
                return (result, correction) if result else None
    return None


def _seems_equal(left: Syntax, right: Syntax, environment: Environment) -> bool | None:
    """None if the two make no sense together."""
    check_time()
    try:
        obligation = obligation_for([call("==", left, right)], environment)
        return seems_true(obligation.terms[0], obligation.context, if_unsure=False)
    except BadInput:
        return None


def _views(link: Link, environment: Environment) -> Iterator[View]:
    written = View(link.before, link.side.readings, environment)
    yield from _with_less_in_force(written)
    yield from _at_the_true_class(written)
    wide = [_over_the_whole_side(side) for side in (link.left, link.right)]
    if wide != [link.left, link.right]:
        note = ("a derivative with no brackets to act on all that follows it",)
        pairs = {(wide[0], link.right), (link.left, wide[1]), (*wide,)} - {(link.left, link.right)}
        yield from (View((a,), (b,), environment, note) for a, b in sorted(pairs, key=repr))
    if "Sigma" in environment.letters([link.claim]) - environment.symmetric:
        symmetric = replace(environment, symmetric=environment.symmetric | {"Sigma"})
        if all(environment.ranks_for([link.claim]).form(symbol("Sigma"))):
            yield replace(written, environment=symmetric, notes=("Σ to be symmetric",))
    joint = [(as_joint(side, environment),) for side in (link.left, link.right)]
    if joint != [(link.left,), (link.right,)]:
        yield View(joint[0], joint[1], environment, provisos=("the probabilities to be positive",))
    layered = with_other_layers(environment, [link.claim, link.chain.first])
    alike = replace(written, environment=layered, notes=("all layers to be alike",))
    for network in (written, alike)[: 1 + (layered is not environment)]:
        for view in filter(None, (network, _with_arrays(network))):
            yield from [view] * (view is not written)
            yield from filter(None, [with_any_functions(view, link.chain.first)])


def _over_the_whole_side(side: Syntax) -> Syntax:
    """`∂/∂x a + b` as the derivative of a + b."""
    if side.op != "add" or side.args[0].op not in DERIVATIVES:
        return side
    first, *rest = side.args
    if any(has(term, *DERIVATIVES) for term in rest):
        return side
    return first.with_args((call("add", first.args[0], *rest), first.args[1]))


def _by_their_insides(link: Link, environment: Environment) -> Iterator[View]:
    """Two maxima, expectations or calls of an unknown function are equal if what they hold is."""
    left, right = link.left, link.right
    is_alike = (left.op, left.value, len(left.args)) == (right.op, right.value, len(right.args))
    if link.relation != "==" or not is_alike or left.op not in _UNEVALUATED:
        return
    pairs = [
        (k, a, b) for k, (a, b) in enumerate(zip(left.args, right.args, strict=True)) if a is not b
    ]
    if len(pairs) == 1 and bool(pairs[0][0]) == (left.op == "apply"):
        bound = set(map(base, names_in(*left.args[1:]))) if left.op[0] == "m" else set()
        kept = tuple(d for d in environment.definitions if base(d.name) not in bound)
        own = replace(environment, definitions=kept, assumptions=())
        if left.op != "apply" or not environment.definition(left.args[0], called=True):
            yield View((pairs[0][1],), (pairs[0][2],), own)


def _with_arrays(view: View) -> View | None:
    """The step about entries such as z_j, with `z = W a + b` as a formula for the whole vector."""
    environment, sides = view.environment, [view.before[0], view.after[0]]
    entries = [name for name in names_in(*environment.with_bodies(sides)) if loose_indices(name)]
    wholes = [name.args[0] for name in entries if not environment.definition(name)]
    wholes = [whole for whole in wholes if environment.definition(whole)]
    free = [name for whole in wholes for name in environment.free_names(whole) if name.op == "sym"]
    losses = {t.args[0] for t in subterms(*environment.with_bodies(sides)) if is_derivative(t)}
    ranks = {name.value: 1 + name.value[0].isupper() for name in free if name not in losses}
    if 2 not in ranks.values() or ranks.items() <= environment.ranks.items():
        return None
    kinds = (f"{shown(symbol(n))} to be a {('vector', 'matrix')[r - 1]}" for n, r in ranks.items())
    own = replace(environment, ranks={**ranks, **environment.ranks})
    return replace(view, environment=own, notes=(*view.notes, *kinds))


def _with_less_in_force(view: View) -> Iterator[View]:
    """The step with fewer definitions and no assumptions, which only makes it more general.

    So a line that makes no sense, or an example's values, do not cost later ones their verdicts.
    The definitions that a derivative passes through are always kept.
    """
    environment, sides = view.environment, [*view.before, *view.after]
    moved = list(filter(is_derivative, subterms(*sides)))
    general = [d for d in environment.definitions if d.body.names or d.parameters]
    tried = {(*environment.reached(sides), *environment.bearing_on(sides))}
    needed = dict.fromkeys(d for t in moved for d in _passed_through(t, environment))
    ordered = [d for d in environment.definitions if d in needed]
    for kept in (ordered, environment.reached(moved), general):
        bare = replace(environment, definitions=tuple(kept), assumptions=())
        if (own := tuple(bare.reached(sides))) not in tried:
            tried.add(own)
            yield replace(view, environment=bare)


def _passed_through(derivative: Syntax, environment: Environment) -> list[Definition]:
    """The definitions that it needs. That of its variable is none, if nothing else reaches them."""
    is_in_a_name = derivative.op in DERIVATIVES and is_name(derivative.args[1])
    if is_in_a_name and (own := environment.definition(derivative.args[1])):
        rest = tuple(d for d in environment.definitions if d is not own)
        freed, body = replace(environment, definitions=rest), derivative.args[:1]
        if base(own.name) in freed.letters(body) and not has(body[0], *DERIVATIVES):
            return freed.reached(body)
    return environment.reached([derivative])


def _at_the_true_class(view: View) -> Iterator[View]:
    environment = view.environment
    parts = list(subterms(*environment.with_bodies([*view.before, *view.after])))
    labels = {base(t) for t in parts if is_name(t) and not environment.namesakes(t)} & {"y", "t"}
    for letter, label in product(environment.classes[:1], sorted(labels)):
        if not any(part.op in BIG and part.args[1] is letter for part in parts):  # nor captured
            entry = Syntax("sub", (symbol(label), _CLASS), "_")
            delta = Syntax("sub", (symbol("delta"), _CLASS, letter), "__")
            others = (a for a in environment.assumptions if label not in environment.letters([a]))
            own = replace(environment, assumptions=(*others,)).defining(Definition(entry, delta))
            note = (f"{label} to be 1 at {shown(letter)}",)
            is_said = any(
                a.op == "or" and label in own.letters([a]) for a in environment.assumptions
            )
            yield replace(view, environment=own, notes=note * (not is_said), provisos=note)
