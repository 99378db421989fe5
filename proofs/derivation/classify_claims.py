"""Keeps a claim from passing as a definition or a premise, which are not judged."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from derive.expr.term import ONE, Syntax, call, has, negation, substitute, subterms, symbol
from derive.parser.ast import Definition, base, is_name, names_in
from derive.parser.elaborate.environment import Environment
from derive.printing.statement_echo import shown
from proofs.derivation.chains import Chain, Link, has_derivative, implied_derivatives, is_derivative
from proofs.derivation.link_steps import Result, proved_at_once, undecided

_LONGEST_PREMISE = 60  # that is searched for a solution
_DERIVATIVE_NAME = re.compile(r"(?i)(?:(grad(?:ient)?|deriv(?:ative)?)|hess(?:ian)?)(?:_(\w+))?")


def as_named_derivative(
    link: Link, chains: Sequence[Chain], environment: Environment
) -> Result | None:
    """The result for `grad_w = ...` or "the gradient is g = ...", taken as a claim."""
    order, variable = _derivative_meant(link)
    written = (term for side in link.line.sides for term in side.readings[:1])
    if not order or any(map(is_derivative, subterms(*written))):
        return None
    objective = _objective([chain for chain in chains if chain is not link.chain], environment)
    if objective is None:
        return None
    name = shown(objective.first)
    named = [call("diff", objective.last[0], symbol(variable))] if variable else []
    candidates = named or implied_derivatives(objective, link.line.words, environment)
    for derivative in candidates:
        along = derivative.args[1]
        derivative = call("diff", derivative, along) if order == 2 else derivative
        if found := proved_at_once([derivative], "==", link.side.readings, environment):
            what = f"{'second ' * (order - 1)}derivative of {name} in {shown(along)}"
            found = replace(found, claim=None, detail=f"it is the {what}")
            return found.as_certain if len(candidates) == 1 else found
    return undecided(
        f"it was not found to be a derivative of {name}; to have it judged, write it as ∂{name}/∂…"
    )


def _derivative_meant(link: Link) -> tuple[int, str | None]:
    """The order of the derivative, or 0, and its variable if the name shows it."""
    left = link.left
    if base(left).endswith("_new"):
        return 0, None
    if spelled := _DERIVATIVE_NAME.fullmatch(base(left)):
        return 1 if spelled[1] else 2, spelled[2]
    return 0 if link.line.role else link.line.hints.order_of_derivative, None


def _objective(chains: Sequence[Chain], environment: Environment) -> Chain | None:
    """The latest function that is not just a part of another."""
    named = [c for c in chains if c.defines and c.last and not has_derivative(c.first, environment)]
    named = [
        c for c in named if not c.is_derivative and not base(c.defines or c.first).endswith("_new")
    ]
    used = {base(name) for chain in named for name in names_in(*chain.last[:1])}
    whole = [c for c in named if not c.line.role and base(c.defines or c.first) not in used]
    return whole[-1] if whole else None


def is_said_to_be_a_premise(link: Link, environment: Environment) -> bool:
    line = link.line
    if line.hints.supposes or line.role in ("explains", "restricts"):
        return True
    if line.hints.defines_anew and not line.is_display:
        return True
    is_total = link.left.op == "Sum" and link.right is ONE  # of probabilities
    is_recalled = is_total or line.role or line.hints.quotes
    is_plain = not has(link.claim, "apply", "exp", "log", "sigmoid")
    return bool(
        is_recalled and is_plain and not any(map(environment.namesakes, names_in(link.claim)))
    )


def is_a_granted_derivative(link: Link, environment: Environment) -> bool:
    """Whether the author is said to be given the derivative of a function that is not defined."""
    left = link.left
    is_abstract = not (any(map(environment.namesakes, names_in(left))) or has(left, "exp", "log"))
    is_granted = link.is_first and link.line.hints.grants
    return bool(is_granted and is_abstract and has_derivative(left, environment))


def is_a_passing_case(link: Link) -> bool:
    """Whether it only names a case within a sentence, as "(when p_i = p_j)" does."""
    line = link.line
    is_alike = is_name(link.left) and is_name(link.right) and base(link.left) == base(link.right)
    is_plain = is_alike or (is_name(link.left) and link.right.rational is not None)
    is_aside = any(text.count("(") > text.count(")") for text in (line.prose, line.words))
    return is_plain and is_aside and link.is_first and not line.is_display


def holds_nowhere(link: Link, environment: Environment) -> bool:
    if sum(term.size for term in environment.with_bodies([link.claim])) > _LONGEST_PREMISE:
        return False
    opposite = negation(link.claim).op
    return proved_at_once([link.left], opposite, [link.right], environment) is not None


def as_already_meant(link: Link, environment: Environment) -> Result | None:
    """The result for f_x, f⁽²⁾ or a_{n+1}, which the definition of f or a_n may already settle."""
    if link.line.hints.defines or link.side.relation == ":=":
        return None
    name = Definition(link.left, link.right).name
    for old in reversed(environment.definitions):
        if name in names_in(old.body) or not base(name).startswith(base(old.name)):
            continue
        if meant := _as_derivative(name, old, environment) or _as_later_term(name, old):
            if found := proved_at_once([meant], "==", link.side.readings, environment):
                return replace(found, claim=None, detail=f"it is {shown(meant)}").as_certain
    return None


def _as_derivative(name: Syntax, old: Definition, environment: Environment) -> Syntax | None:
    if name.args or old.name.args or not base(name).startswith(f"{base(old.name)}_"):
        return None
    label = base(name).removeprefix(f"{base(old.name)}_")
    variables = {str(v.value): v for v in environment.variables(old) if v.op == "sym"}
    if re.fullmatch(r"\[[2-4]\]", label) and len(old.parameters) == 1:
        along = [*old.parameters] * int(label[1])
    elif set(label) <= variables.keys() & {*"xyzt"}:  # a parameter, as in h_θ, is only a label
        along = [variables[letter] for letter in label]
    else:
        return None
    return reduce(partial(call, "diff"), along, old.head)


def _as_later_term(name: Syntax, old: Definition) -> Syntax | None:
    """The formula for a_n with n + 1 in it, unless that formula is in terms of other sequences."""
    stem, _, letter = _spelled(old.name).rpartition("_")
    shift = re.fullmatch(re.escape(f"{stem}_{letter}") + r"([-+]\d)", _spelled(name))
    counter: Syntax = symbol(letter)
    if not shift or old.parameters or counter not in subterms(old.body):
        return None
    if any(counter in own.args or letter in base(own).split("_")[1:] for own in names_in(old.body)):
        return None
    return substitute(old.body, {counter: call("add", counter, int(shift[1]))})


def _spelled(name: Syntax) -> str:
    """The name as `a_k` or `a_k+1`, whether or not its k is known as an index."""
    indices = "".join(map(shown, name.args[1:]))
    stem, _, shift = base(name).removesuffix("]").partition("_[·")
    return f"{stem}_{indices}{shift}" if indices else base(name)
