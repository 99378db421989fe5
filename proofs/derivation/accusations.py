"""When a counterexample may be held against an author.

The prover's counterexample is to a reading, and a reading of real notes is a guess. So a false line
is refuted only on evidence that the reading is its author's. There are three kinds:

- It is proved once the sign of one of its terms is changed, or it is what a known false rule gives.
- It is offered as a step, draws on current definitions, and is proved after one other small edit.
- It is offered as a step in the same names as the side before, and it is either plain arithmetic or
  in a document of which every earlier line was understood.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from derive.expr.term import ZERO, Syntax, has, negation, subterms, symbol
from derive.extract.markdown import HEADING
from derive.extract.read_document import Line
from derive.parser.ambiguous_spellings import doubtful_spelling
from derive.parser.ast import (
    BIG,
    OPTIMA,
    Definition,
    base,
    is_head,
    is_name,
    loose_indices,
    names_in,
)
from derive.parser.elaborate.environment import Environment
from derive.printing.statement_echo import shown
from proofs.derivation.case_scope import InForce
from proofs.derivation.chains import Link, free_letters, has_derivative
from proofs.derivation.diagnose import Diagnosis
from proofs.derivation.link_steps import Result, judge_link, proved_at_once
from proofs.derivation.up_to_constant import has_constant

RESTATED = "it is not what the name meant before; if it is a new definition, add {definition}"
_A_CONDITION = "it may be a condition or an example; if so, add {premise}"
_A_NEW_EQUATION = "it does not follow from the equation before; if it is new, add {premise}"
_UNSTATED = "it may rest on something that no formula states; if so, add {assume CONDITION}"
_NOT_MENDED = "no small correction was proved, and an earlier line was not understood"
_USUAL = {"phi": "the normal density", "Phi": "the normal CDF", "gamma": "the gamma function"}
_OF_A_LOSS = (*BIG, "log", "transpose")
_LONG = 12  # symbols
_SIGN_TESTS = ("abs", "sqrt", "sign", "max", "min")


@dataclass
class Gaps:
    """What the reader knows that it has missed."""

    meanings: set[str] = field(default_factory=set)  # names whose meaning is in doubt
    any_line: bool = False  # was not read, or could not be judged

    def note_prose(self, line: Line) -> None:
        """Notes the names that are given values among the words, where no formula was found."""
        self.meanings |= set(re.findall(r"\b([a-zA-Z])(?:_?[₀-₉\d])? ?= ?\S", line.prose))


def doubt_of(link: Link, result: Result, mended: Diagnosis, in_force: InForce, gaps: Gaps) -> str:
    """Why a step that is false as it was read is not refuted, or nothing if it is."""
    environment = in_force.environment
    if ruled_out := why_it_is_no_claim(link):
        return ruled_out
    unoffered = _why_not_offered(link, result, mended, in_force)
    outdated = result.doubt or _why_outdated(link, in_force, gaps)
    is_trivial = link.is_first and mended.corrected is link.left  # as for f(−x) = f(x)
    if mended.slip and (mended.is_a_false_rule or not is_trivial):
        if mended.is_telling and is_restatement(link, environment) and not is_copied_out(link):
            may_be_another = mended.is_a_sign and not has(link.right, *_OF_A_LOSS)
            return unoffered if outdated or may_be_another else ""
        if mended.is_telling or (mended.is_a_sign and not (outdated or is_head(link.left))):
            return ""
        return unoffered or ("" if mended.is_a_sign else outdated)
    is_arithmetic = bool(link.left.args) and not link.claim.names
    is_understood = not (gaps.any_line or link.chain.has_open_step)
    unproven = _NOT_MENDED * (not (is_understood or is_arithmetic))
    return unoffered or outdated or _why_other_names(link, result, environment) or unproven


def is_copied_out(link: Link) -> bool:
    """Whether it is a formula such as a loss, which nobody defines twice but for one sign."""
    is_long = link.right.size >= _LONG and has(link.right, *_OF_A_LOSS)
    is_said = link.line.declared or link.line.is_declared_in_words or link.side.relation != "=="
    return is_long and not (is_said or link.line.hints.loosely_branches)


def why_it_is_no_claim(link: Link) -> str:
    """Why no evidence would refute it."""
    line = link.line
    if line.hints.is_qualified and not (link.following and link.following.role):
        return "the words after it may limit it, or call it false"
    if spelling := doubtful_spelling(f"{link.chain.text} = {link.side.text}"):
        return spelling
    if re.fullmatch("[A-Z]{2,}", word := link.chain.text) and set(word) - link.right.names:
        return f"{word} may be one name"
    is_put_in = link.left.names and link.left in subterms(*link.right.args)
    if is_put_in and link.side is line.sides[0] and line.hints.follows_words:
        return "it may put the result before it into an earlier formula"
    return ""


def _why_not_offered(link: Link, result: Result, mended: Diagnosis, in_force: InForce) -> str:
    """Why its form does not show it to be meant as following from what came before."""
    line, environment = link.line, in_force.environment
    if link.chain.has_unread_side or (link.side is line.sides[0] and line.hints.has_words):
        return "it may not go on from the side before"
    if index := _repeated_index(link):
        return f"a sum over {shown(index)} may be implied"
    solved_for = {name.partition("_")[0] for name in environment.letters([result.source or ZERO])}
    if is_restatement(link, environment) and base(link.left).partition("_")[0] not in solved_for:
        is_next = len(line.prose.split()) <= 2 and HEADING not in line.prose
        is_rewritten = line.hints.rewrites or has_constant(link.right, environment)
        is_rewritten |= bool(mended.slip) and link.right.op == "add" and not line.prose.strip()
        is_a_piece = replace(line, prose=line.after).hints.restricts
        return RESTATED * (is_a_piece or not (is_next and is_rewritten))
    if source := result.source:
        is_drawn = line.follows or not line.prose.strip() or line.hints.rewrites
        is_drawn |= source.args[1] is ZERO and bool(in_force.variables & link.left.names)
        is_alike = link.relation == source.op or source.op == "=="
        return _A_NEW_EQUATION * (not (is_alike and (is_drawn or line.hints.sets_to_zero)))
    is_labelled = link.left.op == "pow" and all(map(is_name, link.left.args))  # as V^π may be
    if link.is_first and (line.is_declared_in_words or is_labelled):
        return _A_CONDITION
    if has(link.claim, *OPTIMA, "lim") or line.hints.claims or line.hints.in_general:
        return ""
    if link.relation in ("==", "≈", "∝") and not link.is_first:
        return ""
    left, right = (free_letters(side, environment) for side in (link.left, link.right))
    if link.relation == "==" and has_derivative(link.left, environment):
        is_a_setting = not link.right.names and not _holds_nowhere(link, environment)
    else:  # such as x² = 4 or x > 0, which holds at some values
        is_an_identity = link.relation == "==" and line.is_display and left == right
        is_an_identity &= bool(left) and not all(map(is_name, link.claim.args))
        is_a_setting = not (is_an_identity or _holds_nowhere(link, environment))
        is_a_setting &= link.is_first or len(left | right) > 1
    return _A_CONDITION * is_a_setting


def _repeated_index(link: Link) -> Syntax | None:
    """An index that stands twice in a product, and that no sum binds or first side leaves free."""
    stray = loose_indices(link.claim) - loose_indices(link.chain.first)
    products = (part.args for part in subterms(link.claim) if part.op == "mul")
    repeated = (k for own in products for k in stray if sum(k in loose_indices(f) for f in own) > 1)
    return min(repeated, key=repr, default=None)


def _why_outdated(link: Link, in_force: InForce, gaps: Gaps) -> str:
    """Why one of its names may not have the meaning that it was read with."""
    environment = in_force.environment
    if missed := sorted(environment.letters([link.claim]) & gaps.meanings):
        return f"the meaning of {missed[0]} is in doubt"
    for name in sorted(environment.letters([link.claim]) & _USUAL.keys()):
        is_called = any(t.op == "apply" and base(t) == name for t in subterms(link.claim))
        if is_called and not environment.definition(symbol(name), called=True):
            return f"{shown(symbol(name))} may not be {_USUAL[name]}"
    for definition in environment.reached([link.claim]):
        calls = (t for t in environment.seen if t.op == "apply" and t.args[0] is definition.name)
        is_overloaded = len({len(t.args) for t in calls} - {1}) > 1
        is_old = in_force.may_be_replaced(definition) and base(definition.name) != "sigma"
        if is_old or is_overloaded or link.chain.has_open_step:
            return f"{shown(definition.name)} may have another meaning here"
    return ""


def _why_other_names(link: Link, result: Result, environment: Environment) -> str:
    """Why its two sides may be tied by something that was said in words."""
    before, after = (result.source, link.claim) if result.source else (link.left, link.right)
    old, new = (_quantities(term, environment) for term in (before, after))
    if result.source:
        old, new = ({name.partition("_")[0] for name in own} for own in (old, new))
        new |= {base(name).partition("_")[0] for name in names_in(link.left)} & old
        return _A_NEW_EQUATION * (old != new or (not link.right.names and is_name(before.args[0])))
    if has(link.claim, *OPTIMA, "lim") or not link.claim.names:
        return ""
    if link.relation in ("<", "<=", ">", ">=", "!="):
        return _UNSTATED * _may_rest_on_signs(link, environment)
    if not after.names and _holds_nowhere(link, environment):
        return ""
    may_lose_names = has_derivative(before, environment) or has_constant(after, environment)
    is_alike = new == old or (may_lose_names and new - {"const"} <= old)
    is_alike &= loose_indices(before) == loose_indices(after)
    drops_a_test = has(before, *_SIGN_TESTS) and not has(after, *_SIGN_TESTS)
    return _UNSTATED * (not is_alike or (drops_a_test and len(old) > 1 and not link.is_first))


def _quantities(term: Syntax, environment: Environment) -> set[str]:
    """The undefined names that it comes down to. c_1 and c_2 are two, but x_i and x_j are one."""
    letters = free_letters(term, environment)
    named = (name for name in environment.free_names(term) if base(name) in letters)
    numbered = (name for name in named if any(k.op == "num" for k in name.args[1:]))
    return letters | {f"{base(name)}_{shown(name)}" for name in numbered}


def _may_rest_on_signs(link: Link, environment: Environment) -> bool:
    """Whether a false inequality may hold for signs that are given in words."""
    if _holds_nowhere(link, environment) or link.line.hints.in_general:
        return False
    if len(free_letters(link.claim, environment)) > 1 or link.relation == "!=":
        return True
    weaker = f"{link.relation[0]}="
    return judge_link(link.before, weaker, link.side.readings, environment, ()).status != "refuted"


def is_restatement(link: Link, environment: Environment) -> bool:
    """Whether it gives a defined name a value again, rather than its value at some point."""
    if not (link.is_first and link.relation == "==" and is_head(link.left)):
        return False
    name = Definition(link.left, link.right).name
    is_circular = any(n is name for n in names_in(*environment.with_bodies([link.right])))
    return not is_circular and environment.definition(name, link.left.op == "apply") is not None


def _holds_nowhere(link: Link, environment: Environment) -> bool:
    parts = [*subterms(*environment.with_bodies([link.claim]))]
    bare = (a for part in parts for a in part.args[part.op == "apply" :] if is_name(a))
    if all(map(environment.namesakes, bare)):  # σ is not bare in σ(0), as it is in σ²
        return True
    opposite = negation(link.claim).op if link.relation not in "≈∝" else "!="
    unassuming = replace(environment, assumptions=())
    return bool(proved_at_once([link.left], opposite, [link.right], unassuming))
