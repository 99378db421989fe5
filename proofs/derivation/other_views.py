"""Other ways to take a step that was not proved as it stands. Each says what it takes for granted.

A view can prove a step. It refutes one only if it proves that step with one sign changed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product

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
from derive.parser.infer_layers import are_numbered, with_other_layers
from derive.printing.statement_echo import shown
from proofs.derivation.chains import Link, View, free_letters, is_derivative
from proofs.derivation.diagnose import Diagnosis, mended, with_a_sign_changed
from proofs.derivation.link_steps import Result, counterexample_to, proved_at_once
from proofs.derivation.obligations import conventions, may_be_defined, obligation_for
from proofs.derivation.smaller_claims import with_less_in_force, without_what_is_shared
from proofs.derivation.unspecified import as_joint, with_any_functions, without_chances
from proofs.prover import seems_true
from proofs.timeouts import check_time

MAX_PARTS = 3
_CLASS = symbol("k#class")


def proved_in_another_view(link: Link, environment: Environment) -> Result | None:
    for view in _views(link, environment):
        if view.notes and environment.is_literal:
            continue
        with suppress(RecursionError):
            if found := proved_at_once(view.before, link.relation, view.after, view.environment):
                if found.taken and not may_be_defined(link.claim, environment):
                    continue  # what it takes for granted goes against what was left out
                is_as_written = (view.before, view.after) == (link.before, link.side.readings)
                claim, part = (found.claim, None) if is_as_written else (None, found.claim)
                taken = (*found.taken, *view.notes, *view.provisos)
                return replace(found, claim=claim, part=part, taken=taken)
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
    strangers = free_letters(right, view.environment) - free_letters(left, view.environment)
    counts = Counter(map(base, names_in(right)))
    if any(counts[letter] == 1 for letter in strangers):  # no change of sign would cancel it
        if not any(map(is_derivative, subterms(*view.environment.with_bodies([left, right])))):
            return None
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
    parts = [*without_what_is_shared(link.left, link.right, environment)]
    if (
        link.relation == "=="
        and parts
        and may_be_defined(link.claim, replace(environment, assumptions=()))
    ):
        for part in parts[-MAX_PARTS:]:
            yield from (part, *islice(_with_less_in_force(part), 1))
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
    for own in (environment, without_chances(environment)):
        left, right = as_joint([link.left, link.right], own)
        if (left, right) != (link.left, link.right):
            yield View((left,), (right,), own, provisos=("the probabilities to be positive",))
        if without_chances(environment) == environment:
            break
    layered = with_other_layers(environment, [link.claim, link.chain.first])
    note = ("all layers to be alike",)
    is_instance = are_numbered(set(layered.heads) - set(environment.heads))
    alike = View(
        written.before, written.after, layered, note * (not is_instance), note * is_instance
    )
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
    smaller = with_less_in_force(view.environment, view.before, view.after)
    return (replace(view, environment=environment) for environment in smaller)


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
