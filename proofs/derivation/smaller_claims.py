"""Smaller claims from which a step follows: with less in force, or without what its sides share.

Real notes reuse their letters, and hold much that cannot be interpreted. Most steps need little of
it, and what holds without it holds with it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from derive.expr.term import ZERO, Syntax, call, has, subterms
from derive.parser.ast import BIG, DERIVATIVES, OPTIMA, Definition, base, is_name, names_in
from derive.parser.elaborate.calls import has_a_usual_meaning
from derive.parser.elaborate.environment import Environment
from derive.parser.infer_shapes import ROW, Ranks, rank_key
from proofs.derivation.chains import View, is_derivative

MAX_UNFOLDINGS = 3
_BINDERS = (*BIG, *DERIVATIVES, *OPTIMA, "maximum", "minimum", "expected", "lim", "evaluated")


def with_less_in_force(
    environment: Environment, before: Sequence[Syntax], after: Sequence[Syntax]
) -> Iterator[Environment]:
    """Environments with no assumptions and ever more definitions, starting from the fewest.

    The definitions through which a derivative, a sum or a call moves its variable are always kept.
    """
    sides = [*before, *after]
    ranks = environment.ranks_for([call("==", before[0], after[0])])
    tried = {(*environment.reached(sides), *environment.bearing_on(sides))}
    for kept in _ever_more(environment, before, after):
        bare = _only(kept, environment)
        if (own := tuple(bare.reached(sides))) not in tried:
            tried.add(own)
            freed = (n for n in names_in(*bare.with_bodies(sides)) if not bare.namesakes(n))
            yield _with_shapes(bare, filter(environment.namesakes, freed), ranks)


def _ever_more(
    environment: Environment, before: Sequence[Syntax], after: Sequence[Syntax]
) -> Iterator[Iterable[Definition]]:
    sides, kept = [*before, *after], set[Definition]()
    for _ in range(1 + MAX_UNFOLDINGS):
        yield (kept := _closed(kept, environment, sides))
        bare = _only(kept, environment)
        left, right = (set(names_in(*bare.with_bodies(side))) for side in (before, after))
        apart = {d for name in left ^ right for d in _meanings(name, environment)} - kept
        inner = set(environment.reached([definition.body for definition in apart])) - kept
        bodies = {name for d in inner for name in names_in(d.body)}
        kept = kept | ({d for d in apart if d.name not in bodies} or apart)
    yield _closed(
        environment.reached([*filter(is_derivative, subterms(*sides))]), environment, sides
    )
    yield (d for d in environment.definitions if d.body.names or d.parameters)


def _closed(
    definitions: Iterable[Definition], environment: Environment, sides: Sequence[Syntax]
) -> set[Definition]:
    kept = set(definitions)
    while more := _moving(environment, _only(kept, environment), sides) - kept:
        kept |= more
    return kept


def _meanings(name: Syntax, environment: Environment) -> list[Definition]:
    own = environment.definition(name, called=True)
    return [own] if own else environment.namesakes(name)


def _only(kept: Iterable[Definition], environment: Environment) -> Environment:
    own = set(kept)
    # Without its definition, a name such as σ would not be free, but the built-in function.
    own |= {d for d in environment.definitions if has_a_usual_meaning(d.name, environment)}
    definitions = tuple(d for d in environment.definitions if d in own)
    return replace(environment, definitions=definitions, assumptions=())


def _moving(
    environment: Environment, bare: Environment, sides: Sequence[Syntax]
) -> set[Definition]:
    """The definitions without which something would seem fixed as a bound variable moves."""
    parts = list(subterms(*bare.with_bodies(sides)))
    found = {d for t in filter(is_derivative, parts) for d in _passed_through(t, environment)}
    found.update(environment.reached([t for t in parts if t.op == "expected" and t.value]))
    scopes = [
        (t.args[0], t.args[1:2] if t.op in BIG else t.args[1:])
        for t in parts
        if t.op in _BINDERS and t.op not in DERIVATIVES
    ]
    scopes += [(d.body, (*d.parameters, *d.name.args[1:])) for d in bare.reached(sides)]
    for body, variables in scopes:
        bound = {base(variable) for variable in names_in(*variables)}
        found.update(d for d in environment.reached([body]) if bound & _hidden(d, environment))
    return found


def _hidden(definition: Definition, environment: Environment) -> set[str]:
    """The letters on which it depends though its head does not show them."""
    own = {base(part) for part in subterms(definition.head) if is_name(part)}
    return environment.letters([definition.body]) - own


def _passed_through(derivative: Syntax, environment: Environment) -> list[Definition]:
    """The definitions that it needs. That of its variable is none, if nothing else reaches them."""
    is_in_a_name = derivative.op in DERIVATIVES and is_name(derivative.args[1])
    if is_in_a_name and (own := environment.definition(derivative.args[1])):
        rest = tuple(d for d in environment.definitions if d is not own)
        freed, body = replace(environment, definitions=rest), derivative.args[:1]
        if base(own.name) in freed.letters(body) and not has(body[0], *DERIVATIVES):
            return freed.reached(body)
    return environment.reached([derivative])


def _with_shapes(environment: Environment, names: Iterable[Syntax], ranks: Ranks) -> Environment:
    """The environment in which some names keep the shapes that they had in the whole."""
    forms = {name: ranks.form(name) for name in names if any(ranks.form(name))}
    return replace(
        environment,
        ranks={**{rank_key(name): sum(form) for name, form in forms.items()}, **environment.ranks},
        rows=environment.rows | {base(name) for name, form in forms.items() if form == ROW},
    )


def without_what_is_shared(left: Syntax, right: Syntax, environment: Environment) -> Iterator[View]:
    """The equations between ever smaller parts, outside which two sides are written alike."""
    ranks = environment.ranks_for([call("==", left, right)])
    own = _with_shapes(environment, names_in(left, right), ranks)
    while parts := _differing(left, right):
        if left.op in _BINDERS:  # what was said of its letters may not hold inside it
            bound = set(map(base, names_in(*left.args[1:])))
            kept = (d for d in own.definitions if base(d.name) not in bound)
            own = _only(kept, own)
        left, right = parts
        if ranks.form(left) == ranks.form(right):
            yield View((left,), (right,), own)


def _differing(left: Syntax, right: Syntax) -> tuple[Syntax, Syntax] | None:
    if left is right or is_name(left):
        return None
    if "add" in (left.op, right.op):
        old, new = (Counter(t.args if t.op == "add" else [t]) for t in (left, right))
        rests = [[*own.elements()] or [ZERO] for own in (old - new, new - old)]
        return (_joined("add", rests[0]), _joined("add", rests[1])) if old & new else None
    if (left.op, left.value) != (right.op, right.value):
        return None
    if len(left.args) == len(right.args):
        places = [k for k, part in enumerate(left.args) if part is not right.args[k]]
        if len(places) == 1 and _holds_a_value(left, places[0]):
            return left.args[places[0]], right.args[places[0]]
    return _between_shared_factors(left, right) if left.op == "mul" else None


def _holds_a_value(term: Syntax, place: int) -> bool:
    """Whether the term depends on nothing but the value of its operand there."""
    if term.op == "apply":  # the x of P(x) also says which variable is meant
        return place > 0 and not is_name(term.args[place])
    if term.op in ("cases", "indicator", "collection", "pick", "diag"):
        return term.op == "cases" and place % 2 == 0
    is_implied = term.op in DERIVATIVES and not term.args[1].names
    return not is_implied and (place == 0 or term.op not in _BINDERS)


def _between_shared_factors(left: Syntax, right: Syntax) -> tuple[Syntax, Syntax] | None:
    old, new = [*left.args], [*right.args]
    if any(factor.op == "times" for factor in old + new):  # it may not associate with the others
        return None
    for end in (0, -1):
        while old[1:] and new[1:] and old[end] is new[end]:
            del old[end], new[end]
    return (_joined("mul", old), _joined("mul", new)) if len(old) < len(left.args) else None


def _joined(op: str, parts: Sequence[Syntax]) -> Syntax:
    return call(op, *parts) if parts[1:] else parts[0]
