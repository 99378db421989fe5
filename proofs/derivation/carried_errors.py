"""What else a step may rest on, if it does not hold as it stands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from derive.expr.term import Syntax, substitute, subterms
from derive.parser.ast import Definition, base, is_head, names_in
from derive.parser.conditions import Conditions
from derive.parser.elaborate.environment import Environment
from derive.parser.infer_symbols import Usage
from proofs.derivation.chains import Chain, Link, free_letters, respelled
from proofs.derivation.link_steps import Result, judge_link, proved_at_once, undecided

MAX_DOUBTED = 3
_USUALLY_SYMMETRIC = {*"CDHKPQSVW", "Sigma", "Lambda", "Omega"}  # weights, covariances and Hessians


def with_usual_labels(
    link: Link, environment: Environment, judged: Callable[[Link, Environment], Result]
) -> Result | None:
    """The result "undecided", if the step holds for usual labels that were not stated."""
    is_stated = any(
        "y" in environment.letters([assumption]) for assumption in environment.assumptions
    )
    if is_stated or "y" not in free_letters(link.claim, environment):
        return None
    by_column = ["sum_k y_{ki} = 1"] * any(
        base(name) == "y" and len(name.args) == 3 for name in names_in(link.claim)
    )
    for text in ("y in {0, 1}", "y in {-1, 1}", "y is one-hot", *by_column):
        (labels := Conditions()).read(text, Usage())
        found = judged(link, environment.assuming(*labels.expanded(environment.seen)))
        is_narrowed = any("y" in note.names for note in found.taken if not isinstance(note, str))
        if found.status == "proved" and not is_narrowed:
            return undecided(
                f"it holds if {text}, which is not stated; if so, add {{assume {text}}}"
            )
    return None


def with_symmetry(
    link: Link,
    environment: Environment,
    judged: Callable[[Link, Environment], Result],
    is_mentioned: bool,
) -> Result | None:
    """The result "undecided", if the step holds for a matrix that may be symmetric.

    It may be so by its role, or because the prose mentions symmetry.
    """
    names = {base(name) for name in names_in(*environment.with_bodies([link.claim]))}
    names &= _USUALLY_SYMMETRIC | {name for name in names if is_mentioned and name.isupper()}
    if usual := sorted(names - environment.symmetric):
        symmetric = replace(environment, symmetric=environment.symmetric.union(usual))
        if judged(link, symmetric).status == "proved":
            text = ", ".join(f"{name} symmetric" for name in usual)
            return undecided(f"it holds for a symmetric matrix; if so, add {{assume {text}}}")
    return None


def past_the_slip(link: Link, environment: Environment, starts: Sequence[Syntax]) -> Result | None:
    """The result "proved", if the step follows from the side before a wrong or open one."""
    chain = link.chain
    if not chain.before_slip or chain.is_equation:
        return None
    sides = chain.before_slip, link.relation, link.side.readings, environment
    found = proved_at_once(*sides) if chain.has_open_step else judge_link(*sides, starts)
    if not found or found.status != "proved":
        return None
    place = (
        "a step that is not proved" if chain.has_open_step else f"the slip at line {chain.rests_on}"
    )
    detail = f"from what came before {place}"
    chain.rests_on, chain.before_slip = None, ()
    return replace(found, detail=detail).as_certain


def from_a_slip(link: Link, chains: Sequence[Chain], environment: Environment) -> Result | None:
    """The result "proved", if the step follows from what the author found in a line that is not.

    A slip is then reported only once.
    """
    plain = respelled(link.left), respelled(link.right)
    parts = set(subterms(*map(respelled, environment.with_bodies(plain))))
    stems = {part.args[0] for part in subterms(*plain) if part.op in ("apply", "sub")}
    doubted = [c for c in chains if c.rests_on and c.last and not c.is_equation]
    doubted = [c for c in doubted if c is not link.chain and c.first.names]
    doubted = [c for c in doubted if _subject(c) in parts]
    for chosen in [[c] for c in doubted[::-1][:MAX_DOUBTED]] + [doubted] * (len(doubted) > 1):
        own, said = environment, {}
        for chain in chosen:
            new = Definition(chain.first, chain.last[0])
            if is_head(new.head) and not own.depends(new.body, new.name):
                own = own.defining(new)
            elif respelled(new.head) not in stems:
                said[respelled(new.head)] = new.body
        left, right = (substitute(side, said) for side in plain)
        left = link.left if left is plain[0] else left
        for other in dict.fromkeys([link.right if right is plain[1] else right, link.right]):
            is_changed = own is not environment or (left, other) != (link.left, link.right)
            if is_changed and (found := proved_at_once([left], link.relation, [other], own)):
                link.chain.rests_on = chosen[-1].rests_on
                detail = f"it follows from line {link.chain.rests_on}, which is not proved"
                return Result("proved", detail, found.taken).as_certain
    return None


def as_rewritten(chains: Sequence[Chain], environment: Environment) -> Environment:
    """The environment with each name as its author last wrote it in these chains."""
    for chain in (chain for chain in chains if chain.defines and chain.last):
        new = Definition(chain.defines or chain.first, chain.last[0])
        if not environment.depends(new.body, new.name):
            environment = environment.defining(new)
    return environment


def _subject(chain: Chain) -> Syntax:
    return (
        Definition(chain.first, chain.first).name
        if is_head(chain.first)
        else respelled(chain.first)
    )
