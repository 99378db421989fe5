"""Steps about a quantity that is never defined, such as the loss at the end of a network."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from derive.expr.term import ONE, Syntax, call, has, rewrite, substitute, subterms, symbol
from derive.parser.ast import (
    CHANCES,
    DERIVATIVES,
    UNSTATED,
    Definition,
    base,
    is_name,
    is_weight,
    key,
    loose_indices,
    names_in,
)
from derive.parser.elaborate.environment import Environment
from derive.parser.infer_samples import with_samples
from derive.printing.statement_echo import shown
from proofs.derivation.chains import Link, View, respelled
from proofs.derivation.link_steps import Result, proved_at_once

_ARGUMENT = symbol("t#any")


def with_any_functions(view: View, first: Syntax) -> View | None:
    """The step as one about every function of the variables that it shows.

    In ∂J/∂h = Wᵀ ∂J/∂o, J is any function of o. That it has no other path to h is reported.
    `first` is the side that opens the chain, whose own variable is none of those.
    """
    sides = [view.before[0], view.after[0]]
    environment = with_samples(view.environment, sides)
    bare = {name.value for name in names_in(*sides)}
    everything = list(subterms(*environment.with_bodies([first, *sides])))
    bodies = (part.args[0] for part in everything if part.op in DERIVATIVES)
    calls = {
        t: t.args[0]
        for t in bodies
        if _only_names(t) and not environment.definition(t.args[0], True)
    }

    def plain(term: Syntax) -> Syntax:
        return respelled(substitute(term, calls))

    firsts = {plain(body) for body in environment.with_bodies([first])[:2]}
    firsts |= {-term for term in firsts}
    variables: dict[Syntax, list[Syntax]] = {}
    for part in subterms(*map(plain, environment.with_bodies(sides))):
        if part.op == "diff" and part not in firsts and all(map(is_name, part.args)):
            name, variable = part.args
            is_tied = base(variable).lower() in map(str.lower, environment.letters([name]))
            if not is_tied and not (name.args and environment.namesakes(name)):
                variables.setdefault(name, []).append(variable)
    notes, provisos = list(view.notes), list(view.provisos)
    for name, own in variables.items():
        if name.args and environment.namesakes(name):
            continue  # z_i, after z_k
        last = [
            v for v in own if not any(key(o) != key(v) and environment.depends(o, v) for o in own)
        ]
        moved = {part.args[1] for part in firsts if part.op == "diff"}
        written = ({*called.args[1:]} for called, f in calls.items() if f is name)
        if any(given & {*last} and given & moved - {*last} for given in written):
            return None  # f(x, y) has a path to x that is not through y
        whole = [v for v in last if loose_indices(v) and not _is_alongside(v, name)]
        arguments = dict.fromkeys(symbol(base(v)) if v in whole else v for v in last)
        function: Syntax = symbol(f"{base(name).partition('_')[0]}#any{len(notes) + len(provisos)}")
        function = name.with_args((function, *name.args[1:])) if name.args else function
        body = Syntax("apply", (function, *arguments), 0)
        if environment.depends(body, name):
            return None
        ranks = {base(v): key(v)[1] for v in whole}
        by_entry = {base(v) for v in whole if environment.definition(v)} - bare
        kept = tuple(d for d in environment.definitions if d.name.value not in by_entry)
        environment = replace(environment, definitions=kept, ranks={**ranks, **environment.ranks})
        environment = environment.defining(Definition(name, body))
        (notes if _has_another_path(first, body, environment) else provisos).append(
            f"{shown(name)} to be any function of {', '.join(map(shown, arguments))} alone"
        )
    calls |= {t: t.args[0] for t in everything if _only_names(t) and t.args[0] in variables}
    before, after = (tuple(substitute(t, calls) for t in own) for own in (view.before, view.after))
    return View(before, after, environment, (*notes,), (*provisos,)) if variables else None


def _has_another_path(first: Syntax, function: Syntax, environment: Environment) -> bool:
    """Whether a definition that the function does not pass through has the chain's variable."""
    moved = {base(n) for t in subterms(first) if t.op in DERIVATIVES for n in names_in(t.args[1])}
    passed = environment.reached([function])
    others = (d.body for d in environment.definitions if d not in passed)
    return any(
        moved & set(map(base, names_in(body))) and not has(body, *DERIVATIVES) for body in others
    )


def _is_alongside(variable: Syntax, name: Syntax) -> bool:
    """Whether the two have the same indices, as in ∂a_j/∂z_j, and so may be related one by one."""
    return bool(name.args) and name.args[1:] == variable.args[1:]


def _only_names(term: Syntax) -> bool:
    """Whether it is like the J(θ) of ∂J(θ)/∂θ, which may stand for J."""
    return term.op == "apply" and not term.value and all(map(is_name, term.args[1:]))


def without_chances(environment: Environment) -> Environment:
    """The environment with no formula for a probability, since their laws need none."""
    kept = (d for d in environment.definitions if not (d.parameters and _is_a_chance(base(d.name))))
    return replace(environment, definitions=tuple(kept))


def _is_a_chance(name: str) -> bool:
    return re.split(r"[_#[]", name)[0] in CHANCES


def as_joint(terms: Sequence[Syntax], environment: Environment) -> list[Syntax]:
    """The terms with each probability that is not defined in terms of joint ones, all positive.

    One that lacks a variable over which they sum or integrate is the marginal of one that has it.
    """
    totals = {t.args[1]: t for t in subterms(*terms) if _is_over_all_values(t)}

    def joint(letter: str, events: list[str], values: Sequence[Syntax]) -> Syntax:
        for variable, total in totals.items():
            stems = {own.lower() for value in values for own in re.split("[_′]", shown(value))}
            is_free = not any(base(variable) in value.names for value in values)
            if is_free and shown(variable).lower() not in stems and not events:
                inner = joint(letter, events, [*values, variable])
                marginal = _like(total, inner)
                return substitute(marginal, {variable: symbol(f"{variable.value}#marginal")})
        ordered = sorted(values, key=repr)
        name = symbol(f"{letter}#{','.join([*sorted(events), *map(base, ordered)])}")
        logged = Syntax("apply", (name, *ordered), 0) if ordered else name
        return call("exp", logged) if events or ordered else ONE

    def rule(part: Syntax) -> Syntax:
        if part.op != "apply" or part.value or part.args[0].op != "sym":
            return part
        (name, _, mark), values = base(part).partition("#"), part.args[1:]
        letter, *events = name.replace("]", "").split("[")
        is_chance = _is_a_chance(letter) and all(map(is_name, values))
        is_chance &= not set(map(base, names_in(*values))) & {e.partition("=")[0] for e in events}
        known = environment.definition(part.args[0], called=True, count=len(values))
        if not is_chance or (known and len(known.parameters) in (0, len(values))) or ";" in mark:
            return part
        outcomes = [own for own in mark.split(",") if own]
        given = [event for event in events if event.partition("=")[0] not in outcomes]
        count = len(outcomes) - (len(events) - len(given))
        whole = joint(letter, events, values)
        below = joint(letter, given, values[count:]) if outcomes else joint(letter, [], [])
        return whole if below is ONE else call("div", whole, below)

    is_conditional = any(t.op == "apply" and "#" in base(t) for t in environment.seen)
    written = (rewrite(term, partial(_as_a_total, totals.values())) for term in terms)
    return [rewrite(term, rule) if is_conditional else term for term in written]


def _as_a_total(totals: Iterable[Syntax], part: Syntax) -> Syntax:
    """E_q[f] or E_{z∼q(z)}[f] as a sum or an integral like one of these, if one has that q(z)."""
    if part.op != "expected" or part.args[1:]:
        return part
    under, found = re.sub(r"[\W_]", "", part.value), set()
    for total in totals:
        for density in subterms(total.args[0]):
            if density.op == "apply" and density.args[1:2] == total.args[1:2]:
                name = base(density).partition("#")[0].replace("_", "")
                listed = "".join(map(repr, density.args[1:]))
                is_named = re.fullmatch(
                    f"(?:{total.args[1]!r}sim)?{re.escape(name)}(?:{re.escape(listed)})?", under
                )
                if is_named and _is_a_chance(base(density)):
                    found.add(_like(total, call("mul", density, part.args[0])))
    return found.pop() if len(found) == 1 else part


def _like(total: Syntax, body: Syntax) -> Syntax:
    """The same sum or integral, of another body."""
    weights = [*filter(is_weight, total.args[0].args[:1])]
    return total.with_args((call("mul", *weights, body) if weights else body, *total.args[1:]))


def _is_over_all_values(total: Syntax) -> bool:
    """Whether it is like Σ_z p(x, z) or ∫ p(x, z) dz, with no limits."""
    if total.op != "Sum" or total.args[3] is not UNSTATED or total.args[4:]:
        return False
    calls = [t for t in subterms(total.args[0]) if t.op == "apply" and total.args[1] in t.args]
    is_whole = all(base(t) == "[∫]" for t in calls if is_weight(t))
    return is_whole and any(_is_a_chance(base(t)) for t in calls)


def as_a_rule_in_primes(link: Link, environment: Environment) -> Result | None:
    """The result for `(uv)' = u'v + uv'`, with u and v any functions of one variable."""
    primed = [t for t in subterms(link.claim) if t.op == "apply" and t.value and not t.args[1:]]
    names = {t.args[0] for t in primed if not environment.namesakes(t.args[0])}

    def applied(part: Syntax) -> Syntax:
        if part in names:
            return Syntax("apply", (symbol(f"{base(part)}#any"), _ARGUMENT), 0)
        if part.op == "apply" and part.value and not part.args[1:] and part.args[0].op == "apply":
            return Syntax("apply", part.args[0].args, part.value)
        is_primed = part.op == "diff" and part.args[1] is UNSTATED
        return call("diff", part.args[0], _ARGUMENT) if is_primed else part

    if (
        not names
        or set(names_in(link.claim)) - names
        or any(t.op == "apply" and t.args[1:] for t in subterms(link.claim))
    ):
        return None
    left, right = (rewrite(side, applied) for side in (link.left, link.right))
    found = proved_at_once([left], link.relation, [right], environment)
    return found and Result("proved", "for any functions").as_certain
