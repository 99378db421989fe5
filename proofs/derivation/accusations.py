"""When a counterexample may be held against an author.

The prover's counterexample is to a reading, and a reading of real notes is a guess: the line may be
a condition or an example, or rest on something that was said in words. Each sign of that is a
`Doubt`. A doubtful line is refuted only if one small correction of it is proved, or if it is what a
known false rule gives. That shows that the reading was right and that the author slipped.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from derive.expr.term import PI, ZERO, Syntax, call, has, negation, subterms
from derive.extract.markdown import HEADING
from derive.extract.read_document import Line
from derive.parser.ast import (
    BIG,
    DERIVATIVES,
    OPTIMA,
    UNSTATED,
    Definition,
    base,
    is_head,
    is_name,
    listing,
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
_UNSTATED = "it may rest on something that no formula states; if so, add {assume CONDITION}"
_USUAL = {"phi": "the normal density", "Phi": "the normal CDF", "gamma": "the gamma function"}
_LONE_ENTRY = r"(?<![\w)}\]^_])\[\s*-?[\d.]+\s*\]|\]  +\[|^\[[^,\]]*\]"  # or a row
_SPELLED_WORD = 4  # letters side by side that are more likely a word than a product


class Doubt(NamedTuple):
    reason: str
    # Which proved corrections remove it. A changed factor is often only a changed convention.
    removed_by: Literal["any", "all but a factor", "a sign", "none"] = "any"

    def survives(self, found: Diagnosis) -> bool:
        if self.removed_by == "none" or not found.slip:
            return True
        if self.removed_by == "a sign":
            return not found.is_a_sign
        return self.removed_by != "any" and found.is_rescaled


@dataclass
class Gaps:
    """What the reader knows that it has missed."""

    meanings: set[str] = field(default_factory=set)  # names whose definitions were not read
    letters: set[str] = field(default_factory=set)  # those in this section's unread formulas

    def note_prose(self, line: Line) -> None:
        """Notes the names that are given values among the words, where no formula was found."""
        self.meanings |= set(re.findall(r"\b([a-zA-Z])(?:_?[₀-₉\d])? ?= ?\S", line.prose))

    def note(self, line: Line) -> None:
        self.letters |= set(re.findall(r"(?<=\\)[a-zA-Z]+|[a-zA-Z]", line.text))


def doubts(
    link: Link, result: Result, in_force: InForce, gaps: Gaps, shaky: set[str]
) -> list[Doubt]:
    """`shaky` are the names that were given two meanings, by a step that was not proved."""
    environment = in_force.environment
    found = [*_of_notation(link, environment), *_of_context(link, in_force, gaps)]
    for name in sorted(shaky & environment.letters([link.claim])):
        found.append(Doubt(f"the step that rewrote {name} was not proved", "all but a factor"))
    found += [Doubt(result.doubt)] if result.doubt else []
    if result.source is not None:
        found += _of_equation(link, result.source, environment)
    elif link.relation in ("<", "<=", ">", ">=", "!="):
        found += _of_inequality(link, environment)
    elif not has(link.claim, *OPTIMA, "lim"):
        found += _of_identity(link, environment)
    return sorted(found, key=lambda doubt: doubt.reason != RESTATED)


def _of_notation(link: Link, environment: Environment) -> Iterator[Doubt]:
    sides, line = (link.left, link.right), link.line
    is_mention = not line.is_display and line.continues and line.hints.follows_words
    if link.relation != "==" and (is_mention or PI in sides or all(map(is_name, sides))):
        yield Doubt(_A_CONDITION, "none")
    elif link.is_first and link.left.rational is not None and re.search(r"[a-z] *$", line.prose):
        yield Doubt("its first number may belong to the words before it", "a sign")
    elif line.continues and line.hints.has_words and (is_mention or "=" in line.prose):
        yield Doubt("it may not go on from the formula before", "all but a factor")
    if line.continues and line.hints.has_words:
        yield Doubt("the words before it may give a reason that was not read")
    is_put_in = link.left.names and link.left in subterms(*link.right.args)
    if is_put_in and link.side is line.sides[0] and line.hints.follows_words:
        yield Doubt("it may put the result before it into an earlier formula", "none")
    if line.hints.is_qualified and not (link.following and link.following.role):
        yield Doubt("the words after it may limit it, or call it false", "none")
    is_entry = link.left.op in ("sub", "pow") and "_" in link.chain.text and link.is_first
    if is_entry and all(map(is_name, link.left.args[:1])) and link.right.rational is not None:
        if not (link.line.sides[2:] or link.line.follows or link.line.hints.reports):
            yield Doubt("it may give an entry its value in an example", "none")
    if re.fullmatch("[A-Z]{2,}", word := link.chain.text) and set(word) - link.right.names:
        yield Doubt(f"{word} may be one name", "none")
    if link.chain.has_unread_side:
        yield Doubt("a side before it was not read", "a sign")
    is_same_call = (
        link.left.op == link.right.op == "apply" and link.left.args[0] is link.right.args[0]
    )
    if is_same_call and link.left.args[1:] and all(not a.names for a in link.right.args[1:]):
        yield Doubt("it may put in a value that was not read", "none")
    if re.fullmatch(r"\(\d+\)", link.side.text):
        yield Doubt("it may be the number of an equation", "none")
    if re.search(_LONE_ENTRY, f"{link.chain.line.text} {line.text}"):
        yield Doubt("it may be one row of a matrix that is drawn in text", "none")
    is_primed = link.is_first and link.left.op == "apply" and not link.left.args[1:]
    if is_primed and line.hints.defines_anew and not line.hints.concludes:
        yield Doubt(f"{shown(link.left)} may be a new name, rather than a derivative", "none")
    called = {t.args[0] for t in environment.seen if t.op == "apply" and t.args[1:]}
    for part in subterms(*environment.with_bodies([link.claim])):
        if part.op == "pow" and part.args[1] is ZERO and is_name(part.args[0]):
            yield Doubt(f"the superscript of {shown(part)} may be a label", "none")
        if part.op in DERIVATIVES and (part.args[1] is UNSTATED or has(part.args[0], "indicator")):
            yield Doubt(f"{shown(part)} may be misread")
        if part.op in BIG and call("exp", part.args[1]) is part.args[0]:
            yield Doubt("e may be a name, and its superscript a label", "none")
        if part.op == "apply" and (usual := _USUAL.get(part.args[0].value)):
            if not environment.definition(part.args[0], called=True):
                yield Doubt(f"{shown(part.args[0])} may not be {usual}", "all but a factor")
        if part.op != "mul":
            continue
        runs = groupby(part.args, lambda factor: factor.op == "sym" and len(factor.value) == 1)
        if any(is_letter and len([*run]) >= _SPELLED_WORD for is_letter, run in runs):
            yield Doubt(f"{shown(part)} may be a word")
        for name, after in pairwise(part.args):
            if name in called and all(d.parameters for d in environment.namesakes(name)):
                is_argument = (
                    after.op == "add" and name not in after.args and -name not in after.args
                )
                reason = f"{shown(name)} may be a function here, as it is elsewhere"
                yield Doubt(reason, "none" if is_argument else "any")


def _of_context(link: Link, in_force: InForce, gaps: Gaps) -> Iterator[Doubt]:
    environment = in_force.environment
    letters = environment.letters([link.claim])
    if missed := sorted(letters & gaps.meanings):
        reason = f"the definition of {missed[0]} was not read"
        yield Doubt(reason, "all but a factor" if link.right.names else "none")
    is_copied = link.is_first and link.left.op in DERIVATIVES and link.right.op in DERIVATIVES
    for definition in environment.reached([link.claim]):
        if any(a.op == "==" and a.args[0] is definition.name for a in environment.assumptions):
            yield Doubt(f"{shown(definition.name)} was given two values", "none")
        if len(_arities(definition.name, environment)) > 1:
            yield Doubt(f"{shown(definition.name)} has other arguments elsewhere", "a sign")
        if is_copied or (listing(definition.body) and not definition.body.names):
            yield Doubt(f"{shown(definition.name)} may have another meaning or value here")
    if letters & gaps.letters:
        yield Doubt("it may rest on a formula that was not read")
    if link.chain.has_open_step and environment.reached([link.claim]):
        yield Doubt("its names may be misread, since an earlier step could not be judged", "a sign")
    for definition in environment.reached([link.claim]):
        later = environment.definitions[environment.definitions.index(definition) + 1 :]
        is_shadowed = any(
            d.parameters and base(d.name).startswith(f"{base(definition.name)}_") for d in later
        )
        is_old = in_force.may_be_replaced(definition)
        if (is_shadowed or is_old) and base(definition.name) != "sigma":
            reason = f"{shown(definition.name)} may have changed its meaning since it was defined"
            if is_shadowed:
                yield Doubt(reason, "a sign")
            elif is_copied or (not link.is_first and is_head(link.left)):  # as in z = f(x) = ...
                yield Doubt(reason, "none" if is_copied else "a sign")
            else:
                yield Doubt(reason, "all but a factor" if link.is_first else "any")


def _arities(name: Syntax, environment: Environment) -> set[int]:
    calls = (t for t in environment.seen if t.op == "apply" and t.args[0] is name)
    return {len(t.args) - 1 for t in calls} - {0}


def _of_identity(link: Link, environment: Environment) -> Iterator[Doubt]:
    left, right = (free_letters(side, environment) for side in (link.left, link.right))
    for index in set(loose_indices(link.left)) - set(loose_indices(link.chain.first)):
        if _terms_with(index, link.right) < _terms_with(index, link.left):
            yield Doubt(f"a sum over {shown(index)} may be implied", "a sign")
    if is_restatement(link, environment):
        line = link.line
        is_next = len(line.prose.split()) <= 2 and HEADING not in line.prose
        if not (is_next and has_constant(link.right, environment)):
            yield Doubt(RESTATED, "any" if is_next and line.hints.rewrites else "all but a factor")
        if replace(line, prose=line.after).hints.restricts:  # it may be one piece of a function
            yield Doubt(RESTATED, "a sign")
    elif right - left or loose_indices(link.right) != loose_indices(link.left):
        yield Doubt(_UNSTATED)
    elif not link.is_first and _numbered(link.left) > _numbered(link.right) > set():
        yield Doubt(_UNSTATED)  # one of M_1 and M_2 may have been given in terms of the other
    elif len(left) > 1 and _drops_a_sign_test(link):
        yield Doubt(_UNSTATED, "none")
    elif not right and (
        left or (not link.right.names and _has_a_bare_letter(link.left, environment))
    ):
        if not _holds_nowhere(link, environment):
            yield Doubt(_A_CONDITION)
    elif left != right and not (link.is_first and has_derivative(link.left, environment)):
        yield Doubt(_A_CONDITION if link.is_first else _UNSTATED)
    elif link.is_first and not has_derivative(link.left, environment) and left:
        is_plain = all(map(is_name, (link.left, link.right))) or not link.line.is_display
        if is_plain and not link.line.hints.claims:
            yield Doubt(_A_CONDITION)


def _terms_with(index: Syntax, side: Syntax) -> int:
    return sum(index in loose_indices(term) for term in (side.args if side.op == "add" else [side]))


def _numbered(term: Syntax) -> set[Syntax]:
    return {name for name in names_in(term) if any(k.op == "num" for k in name.args[1:])}


def _has_a_bare_letter(term: Syntax, environment: Environment) -> bool:
    """Whether it has an undefined name that is not called, as σ is not in σ²."""
    parts = [*subterms(*environment.with_bodies([term]))]
    bare = (a for part in parts for a in part.args[part.op == "apply" :] if a.op == "sym")
    return any(not environment.namesakes(name) for name in bare)


def _drops_a_sign_test(link: Link) -> bool:
    """Whether it may use a sign that was given in words, as |a − b| = b − a does."""
    tests = ("abs", "sqrt", "sign", "max", "min")
    return not link.is_first and has(link.left, *tests) and not has(link.right, *tests)


def _of_inequality(link: Link, environment: Environment) -> Iterator[Doubt]:
    """An inequality mostly rests on signs that are given in words, or is itself a condition."""
    if _holds_nowhere(link, environment) or link.line.hints.in_general:
        return
    if link.is_first and not link.line.hints.claims:
        yield Doubt(_A_CONDITION)
    elif len(free_letters(link.claim, environment)) > 1 or link.relation == "!=":
        yield Doubt(_UNSTATED)
    elif link.relation in "<>":
        weaker = judge_link(link.before, f"{link.relation}=", link.side.readings, environment, ())
        yield from [Doubt(_UNSTATED)] * (weaker.status != "refuted")


def _of_equation(link: Link, source: Syntax, environment: Environment) -> Iterator[Doubt]:
    line = link.line
    is_drawn = line.follows or not line.prose.strip() or line.hints.rewrites
    is_drawn = is_drawn or line.hints.sets_to_zero
    own, known = (
        {letter.partition("_")[0] for letter in free_letters(term, environment)}
        for term in (link.claim, source)
    )
    own |= {base(name).partition("_")[0] for name in names_in(link.left)} & known
    spelled = {
        (base(n), *(k for k in n.args[1:] if k.op == "num"))
        for n in names_in(*environment.with_bodies([source]))
    }
    entries = {
        (base(n), *n.args[1:])
        for n in names_in(link.claim)
        if n.args and all(k.op == "num" for k in n.args[1:])
    }
    stems = {base(name).partition("_")[0] for name in names_in(source)} | known
    if is_restatement(link, environment) and base(link.left).partition("_")[0] not in stems:
        yield Doubt(RESTATED, "all but a factor")
    reason = "it does not follow from the equation before; if it is new, add {premise}"
    if link.relation == "==" != source.op:
        yield Doubt(reason, "none")
    elif not (link.right.names or source.args[1].names or source.args[0] is not link.left):
        yield Doubt(reason, "none")  # one setting after another
    elif not is_drawn or own != known or entries - spelled:
        yield Doubt(reason)


def is_restatement(link: Link, environment: Environment) -> bool:
    """Whether it gives a defined name a value again, rather than its value at some point."""
    if not (link.is_first and link.relation == "==" and is_head(link.left)):
        return False
    name = Definition(link.left, link.right).name
    is_circular = any(n is name for n in names_in(*environment.with_bodies([link.right])))
    return not is_circular and environment.definition(name, link.left.op == "apply") is not None


def _holds_nowhere(link: Link, environment: Environment) -> bool:
    opposite = negation(link.claim).op if link.relation not in "≈∝" else "!="
    has_letters = free_letters(link.claim, environment)
    is_about_numbers = not (has_letters or _has_a_bare_letter(link.claim, environment))
    unassuming = replace(environment, assumptions=())
    return is_about_numbers or bool(proved_at_once([link.left], opposite, [link.right], unassuming))
