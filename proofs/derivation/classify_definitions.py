"""Tells a line that gives a name its meaning from one that rewrites what the name means."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from derive.expr.functions import exp
from derive.expr.term import Syntax, as_term, call, has, substitute, subterms, symbol
from derive.extract.markdown import HEADING
from derive.extract.read_document import Line
from derive.parser.ast import (
    BIG,
    DERIVATIVES,
    Definition,
    base,
    is_head,
    is_name,
    is_variance,
    key,
    listing,
    loose_indices,
    names_in,
)
from derive.parser.conditions import Conditions
from derive.parser.elaborate.environment import Environment
from proofs.derivation.chains import Chain, Link, abstract_functions, free_letters

_ANY = symbol("t#any")
_RATES = ("eta", "alpha", "lr", "gamma")


def is_free(head: Syntax, body: Syntax, environment: Environment) -> bool:
    """Whether it is a name with no meaning yet."""
    if not is_head(head) or (key(head) == ("delta", 2) and head.value == "__"):  # Kronecker's
        return False
    new = Definition(head, body)
    old = environment.definition(new.name, called=head.op == "apply", count=len(new.parameters))
    if old and not (
        old.parameters and new.parameters and len(old.parameters) != len(new.parameters)
    ):
        return False
    if head.op == "apply" and not has(body, *BIG):  # Bayes's rule is a claim
        others = {name.partition("#")[0] for name in abstract_functions(body, environment)}
        if base(head).partition("#")[0] in others:
            return False
    is_a_value = base(head) == "sigma" and new.parameters and not body.names  # of the sigmoid
    if is_a_value or environment.depends(body, new.name):
        return False
    is_built_from = any(base(n) == base(head) for n in names_in(*environment.with_bodies([body])))
    namesakes = environment.namesakes(new.name)
    return bool(old) or is_built_from or all(_is_a_term_of(new, d, environment) for d in namesakes)


def _is_a_term_of(new: Definition, total: Definition, environment: Environment) -> bool:
    """Whether the new name is like J_i, where J is a number that sums over i."""
    parts = subterms(*environment.with_bodies([total.body]))
    is_summed = any(part.op in BIG and (part.args[1],) == new.name.args[1:] for part in parts)
    is_whole = total.name.op == "sym" and not loose_indices(total.body)
    return is_summed and is_whole and not any(environment.ranks_for([total.body]).form(total.body))


def new_definition(link: Link, environment: Environment, met: set[str]) -> Definition | None:
    """The definition of a new name on either side. `met` are earlier lines' letters."""
    left, right = link.left, link.right
    if link.relation != "==" or link.side.relation == "=!":
        return None
    head, body = (-left, -right) if left.op == "neg" else (left, right)
    head, body = (head.args[0], exp(body)) if head.op == "log" else (head, body)
    if link.is_first and head is not left and is_free(head, body, environment):  # −log L = ...
        if base(head) not in met and (head.op == "apply" or not base(head).islower()):
            return Definition(head, body)
    if is_free(left, right, environment) and (
        link.is_first or link.chain.defines or base(left) not in met
    ):
        return Definition(left, right)
    if link.is_first and is_variance(left) and is_free(left.args[0], right, environment):
        is_data = base(left.args[0]) == "sigma" or not right.names  # σ itself is mostly an unknown
        return None if is_data else Definition(left.args[0], call("sqrt", right))
    if general := _for_any_argument(left, right, environment):
        return general
    if link.is_first and link.line.role == "explains" and is_name(right) and not is_head(left):
        return (
            Definition(right, left) if is_free(right, left, environment) else None
        )  # where wx = z
    if is_free(right, left, environment) and (not link.is_first or left.op in DERIVATIVES):
        if free_letters(right, environment) - met - free_letters(left, environment):
            return Definition(right, left)
    return None


def _for_any_argument(left: Syntax, right: Syntax, environment: Environment) -> Definition | None:
    """The definition of g that `g(θᵀx) = 1/(1 + exp(−θᵀx))` gives."""
    if left.op != "apply" or len(left.args) != 2 or left.value or left.args[0].value == "sigma":
        return None
    name, argument = left.args
    head, body = left.with_args((name, _ANY)), substitute(right, {argument: _ANY})
    is_general = argument.names and set(names_in(body)) == {_ANY}
    return Definition(head, body) if is_general and is_free(head, body, environment) else None


def only_lists_entries(line: Line, environment: Environment) -> bool:
    """Whether it is like `x = (x_1, ..., x_n)`, or gives a new name a list that is not read."""
    if line.continues or len(line.sides) < 2:
        return False
    if not all(side.is_list or any(map(listing, side.readings)) for side in line.sides[1:]):
        return False
    head, entries = line.sides[0].readings, [listing(t) or t for t in line.sides[1].readings]
    if not head or not is_head(head[0]) or environment.namesakes(Definition(head[0], head[0]).name):
        return False
    letters = {base(name).lower() for name in names_in(*entries[:1])}
    is_of_names = entries and entries[0].op == "grid" and not entries[0].value  # θ = (μ, Σ)
    is_of_names = is_of_names and all(map(is_name, entries[0].args))
    return bool(not entries or is_of_names or base(head[0]).lower() in letters)


def with_listed_length(line: Line) -> Conditions:
    """What a line declares, with the length that `x = (x_1, x_2)` gives x."""
    own = line.conditions
    match [[listing(term) or term for term in side.readings[:1]] for side in line.sides]:
        case [[Syntax("sym") as name], [Syntax("List", (entry, letter, first, last))]]:
            if entry.args == (name, letter) and first.rational == 1:
                return replace(own, sizes={name.value: (last.value,), **own.sizes})
        case [[Syntax("sym") as name], [Syntax("grid", entries)]]:
            numbered = tuple(
                Syntax("sub", (name, as_term(k + 1)), "_") for k in range(len(entries))
            )
            if entries == numbered:
                sizes = {name.value: (str(len(entries)),), **own.sizes}
                return replace(own, ranks={name.value: 1, **own.ranks}, sizes=sizes)
    return line.conditions


def redefines(
    link: Link,
    environment: Environment,
    is_foreign: bool,
    is_outdated: Callable[[Definition], bool],
) -> bool:
    """Whether a name may be being given another meaning. Asked if the two were not proved equal.

    A slip may look the same, so the line is unchecked unless its author declared it.
    """
    if not (link.is_first and link.relation == "==" and is_head(link.left)):
        return False
    line, new = link.line, Definition(link.left, link.right)
    old = environment.definition(new.name, called=link.left.op == "apply")
    if environment.depends(link.right, new.name) or not (old or environment.namesakes(new.name)):
        return False
    if base(new.name).endswith("_new"):  # an update rule is judged only as it fills in a gradient
        is_filled_in = old and has(old.body, *DERIVATIVES) and not has(link.right, *DERIVATIVES)
        return not is_filled_in or HEADING in line.prose
    hints = (line if line.prose.strip() or not line.is_display else replace(line, words="")).hints
    following = link.following  # as in a table of examples: f = ... → f′ = ...
    listed = following.sides[0].readings if following and following.follows else ()
    if link.side.relation == ":=" or hints.defines or any(has(t, *DERIVATIVES) for t in listed):
        return True
    if old and is_outdated(old) and old.name is new.name:
        return True
    if old and (
        key(old.name) != key(new.name)
        or (old.parameters and new.parameters not in ((), old.parameters))
    ):  # with no more parameters it is the old one, applied
        return len(old.parameters) < len(new.parameters)
    is_another_value = old and not old.body.names and not link.right.names
    new_letters = free_letters(link.right, environment) - free_letters(link.left, environment)
    return bool(is_another_value or is_foreign or new_letters)


def names_another_loss(link: Link, chains: Sequence[Chain]) -> bool:
    """Whether it names another loss, as "the hinge loss is L = ..." may."""
    earlier = [c for c in chains if c.defines is link.left and c is not link.chain]
    if not (earlier and link.is_first and link.relation == "=="):
        return False
    return not link.line.hints.losses <= earlier[-1].line.hints.losses


def is_noise_model(link: Link) -> bool:
    """Whether it is like `y = wx + ε`, which does not make the data y a function of w."""
    noise = link.right.args[-1] if link.right.op == "add" else link.right
    is_noisy = is_name(noise) and base(noise) in ("epsilon", "eps", "noise")
    is_noisy = is_noisy and not link.line.hints.draws
    return is_noisy and is_name(link.left) and base(link.left) in ("y", "Y", "t")


def next_iterate(link: Link) -> Syntax | None:
    """The name of what `w := w - η g` defines."""
    left, right = link.left, link.right
    if link.is_first and is_name(left) and link.relation == "==" and left in subterms(right):
        is_step = right.op == "add" and right.args[0] is left
        is_step &= any(name.value in _RATES for name in names_in(right))
        if link.side.relation in (":=", "←") or is_step:
            new = symbol(f"{base(left)}_new")
            return left.with_args((new, *left.args[1:])) if left.args else new
    return None


def with_later_definitions(link: Link, environment: Environment) -> Environment:
    """The environment with the names that the author uses here and defines later."""
    for line in link.ahead:
        if len(line.sides) < 2 or line.continues or line.follows or line.hints.sets_to_zero:
            continue
        head, body = (next(iter(side.readings), None) for side in line.sides[:2])
        if head and body and body.names and line.sides[1].relation in ("==", ":="):
            if is_free(head, body, environment) and base(head) in environment.letters([link.claim]):
                environment = environment.defining(Definition(head, body))
    return environment
