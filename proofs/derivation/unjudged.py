"""Keeps a claim from passing as a definition or a premise, which are not judged."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from derive.errors import BadInput, Undecided
from derive.statement.display import shown
from derive.statement.setting import Setting
from derive.statement.syntax import base, is_head, is_name, names_in
from derive.term import Term, call, has, negation, subterms, symbol
from derive.written import cues
from derive.written.script import Line
from proofs.derivation.chains import Chain, Link, implied_slopes, is_derivative, is_slope
from proofs.derivation.links import Result, judge_link, proved_at_once, undecided
from proofs.prover.clock import time_limit

BOUND_SECONDS = 2
_SLOPE_NAME = re.compile(r"(?i)(?:(grad(?:ient)?|deriv(?:ative)?)|hess(?:ian)?)(?:_(\w+))?")


def as_named_slope(link: Link, chains: Sequence[Chain], setting: Setting) -> Result | None:
    """`dw = ...`, or "the gradient is g = ...", says that it is a derivative, but not of what."""
    order, variable = _slope_meant(link)
    objective = _objective([chain for chain in chains if chain is not link.chain], setting)
    written = (term for side in link.line.sides for term in side.readings[:1])
    if not (order and objective and link.is_first) or any(map(is_derivative, subterms(*written))):
        return None
    name = shown(objective.first)
    words = f"with respect to {variable}" if variable else link.line.words
    for slope in implied_slopes(objective, words, setting):
        along = slope.args[1]
        slope = call("diff", slope, along) if order == 2 else slope
        if found := proved_at_once([slope], "==", link.side.readings, setting):
            what = f"{'second ' * (order - 1)}derivative of {name} in {shown(along)}"
            return replace(found, claim=None, detail=f"it is the {what}")
    return undecided(
        f"it was not found to be a derivative of {name}; to have it judged, write it as ∂{name}/∂…"
    )


def _slope_meant(link: Link) -> tuple[int, str | None]:
    """The order of the derivative, or 0, and its variable if the name shows it."""
    left = link.left
    if left.op == "mul" and len(left.args) == 2 and left.args[0] is symbol("d"):
        return (1, base(left.args[1])) if is_name(left.args[1]) else (0, None)
    if not is_head(left) or base(left).endswith("_new"):
        return 0, None
    if spelled := _SLOPE_NAME.fullmatch(base(left)):
        return 1 if spelled[1] else 2, spelled[2]
    said = None if link.line.role else cues.IS_A_SLOPE.search(link.line.words)
    return (2 if said["second"] else 1) if said else 0, None


def _objective(chains: Sequence[Chain], setting: Setting) -> Chain | None:
    """The latest function that is not just a part of another."""
    named = [c for c in chains if c.defines and c.last and not is_slope(c.first, setting)]
    named = [c for c in named if not c.is_slope and not base(c.defines or c.first).endswith("_new")]
    used = {base(name) for chain in named for name in names_in(*chain.last[:1])}
    return next((c for c in reversed(named) if base(c.defines or c.first) not in used), None)


def is_said_to_be_a_premise(link: Link, setting: Setting) -> bool:
    line = link.line
    if cues.SUPPOSES.search(line.words) or line.role in ("explains", "restricts"):
        return True
    is_recalled = line.role or cues.QUOTES.search(line.words)
    is_plain = not has(link.claim, "apply", "exp", "log", "sigmoid")
    return bool(is_recalled and is_plain and not any(map(setting.namesakes, names_in(link.claim))))


def holds_nowhere(link: Link, setting: Setting) -> bool:
    opposite = negation(link.claim).op
    return proved_at_once([link.left], opposite, [link.right], setting) is not None


def false_bound(line: Line, setting: Setting) -> str | None:
    """Why `σ(z) ∈ (1, 2)` is no condition: its subject has a meaning, and does not meet it."""
    if line.role == "restricts" or cues.SUPPOSES.search(line.words):
        return None
    for bound in line.conditions.terms if not cues.BRANCHES.search(line.words) else ():
        if bound.op in ("<", "<=") and any(_has_meaning(side, setting) for side in bound.args):
            with suppress(Undecided, BadInput), time_limit(BOUND_SECONDS):
                found = judge_link(bound.args[:1], bound.op, bound.args[1:], setting, ())
                if found.status == "refuted":
                    return f"{shown(bound)} does not follow: {found.detail}"
    return None


def _has_meaning(term: Term, setting: Setting) -> bool:
    return bool(setting.namesakes(term) if is_name(term) else term.names)
