"""Whether a line that was not judged could be a false claim.

The reader guesses which lines are definitions and premises. This module does not trust it. Such a
line is let through only if its author declared it, or if its form shows that it claims nothing: it
is the first thing said of its names, and a later step uses it. Any other is reported as unchecked.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from derive.expr.term import RELATIONS, ZERO, Syntax, call, has, subterms, symbol
from derive.extract.read_document import Line
from derive.extract.visible_text import Place
from derive.parser.ast import DERIVATIVES, OPTIMA, Definition, base, is_name, key, names_in
from derive.parser.elaborate.environment import Environment
from derive.parser.spellings import GREEK
from derive.printing.statement_echo import shown
from proofs.derivation.chains import (
    Chain,
    Link,
    abstract_functions,
    has_derivative,
    held_fixed,
    is_derivative,
)
from proofs.derivation.link_steps import proved_at_once
from proofs.derivation.solution_steps import ESTIMATES

_ADVICE = "if it claims nothing, add {reading}"
_CONSTANTS = ("pi", "e", "I")
_FUNCTIONS = ("sigma", "Phi", "phi", "Gamma")


@dataclass(eq=False)
class _Unused:
    """A line that is harmless once a step uses it. Until then it may be there to tell a result."""

    place: Place
    letters: set[str]
    chain: Chain | None = None
    unknowns: set[str] | None = None  # of a derivative that is set to 0, if it names any


class PassedOver:
    def __init__(self) -> None:
        self.doubts: dict[Place, str] = {}
        self.doubts_a_formula = False  # and not only a remark in words
        self.unused: list[_Unused] = []
        self.defined: set[Syntax] = set()
        self.constrained: dict[Syntax, list[Syntax]] = {}  # by name, what was said of it
        self.met: set[object] = set()
        self.held_fixed: set[tuple[str, str]] = set()
        self.shapes: dict[Syntax, tuple[str, ...]] = {}

    def unchecked(self) -> dict[Place, str]:
        idle = "no step uses it, so it may state a result"
        problems = {own.place: idle for own in self.unused} | self.doubts
        return {place: f"{problem}; {_ADVICE}" for place, problem in problems.items()}

    def meet(self, line: Line) -> None:
        terms = (term for side in line.sides for term in side.readings[:1])
        self.met |= set(map(_family, names_in(*terms)))

    def _is_met(self, name: Syntax) -> bool:
        return not self.met.isdisjoint((base(name), _family(name)))

    def use(self, link: Link, source: Syntax | None, environment: Environment) -> None:
        """Notes what a step that is judged draws on."""
        terms = [link.claim, *link.before, *[source or ZERO]]
        said = [*environment.bearing_on(terms), *(d.name for d in environment.definitions)]
        known = {base(name) for name in subterms(*said) if is_name(name)}
        known |= environment.symmetric | environment.diagonal | set(environment.ranks)
        letters = environment.letters([*terms, *environment.bearing_on(terms)])
        used = set(map(_stem, letters)) & set(map(_stem, known))
        used |= set(map(_stem, environment.letters([source]))) if source else set()
        written = set(subterms(*terms))
        used |= {
            _stem(base(d.name)) for d in environment.definitions if d.body in written and source
        }
        self.unused = [own for own in self.unused if not own.letters & used]
        self.go_on(link.chain)
        if source and not any(map(is_derivative, subterms(link.claim))):
            self.solve(link.claim)
        self.held_fixed.update(held_fixed(link.claim, environment))

    def go_on(self, chain: Chain) -> None:
        self.unused = [own for own in self.unused if own.chain is not chain]

    def solve(self, *drawn: Syntax) -> None:
        """Notes what was drawn from the derivatives that were set to 0."""
        letters = {_stem(base(name)) for name in names_in(*drawn)}
        open_ = (own for own in self.unused if own.unknowns is not None)
        solved = [own for own in open_ if not own.unknowns or own.unknowns & letters]
        self.unused = [own for own in self.unused if own not in solved]

    def definition(self, link: Link, new: Definition, environment: Environment) -> None:
        line, place = link.line, link.side.place
        is_declared = link.side.relation in (":=", "←") or (link.is_first and _declares(line))
        is_declared |= link.is_first and line.hints.is_labelled and self._has_no_meaning(new)
        is_usual = _is_the_usual_function(new)
        is_declared = is_usual or (is_declared and not (is_usual is False and has(new.body, "exp")))
        problem = self._moves_a_constant(new, environment)
        if problem := problem or (
            "" if is_declared else self._may_be_claimed(new, line, environment)
        ):
            self._doubt(line, place, problem)
        elif not (is_declared or self._is_a_setting(line, new.name)):
            self.unused.append(_Unused(place, {_stem(base(new.name))}, link.chain))
        self.defined.add(new.name)

    def _has_no_meaning(self, new: Definition) -> bool:
        """Whether the label "definition" cannot be short for "by the definition"."""
        return not _has_a_usual_meaning(new) and self.defined.isdisjoint(self._relatives(new.name))

    def _is_a_setting(self, line: Line, *names: Syntax) -> bool:
        """Whether it is like "with η = 0.1", of a letter that no formula has had."""
        return line.hints.hypothesises and not any(map(self._is_met, names))

    def _moves_a_constant(self, new: Definition, environment: Environment) -> str:
        moved = self.held_fixed & {(base(new.name), own) for own in environment.letters([new.body])}
        return f"an earlier derivative held {shown(new.name)} fixed" if moved else ""

    def _may_be_claimed(self, new: Definition, line: Line, environment: Environment) -> str:
        name = new.name
        if _has_a_usual_meaning(new):
            return f"{shown(name)} has a usual meaning"
        if earlier := self._relatives(name):
            return f"it may be a claim about {shown(earlier[0])}"
        if line.follows or line.hints.reports:
            return "it may be drawn from what came before"
        is_old = all(map(self._is_met, names_in(new.body)))
        stem, _, mark = base(name).partition("_")
        is_an_estimate = mark.lower() in ESTIMATES and stem in self.met - {"y"}
        is_unknown = (self._is_met(name) or is_an_estimate) and not new.parameters and is_old
        if is_unknown and not has(new.body, *OPTIMA):
            return f"it may be a solution for {shown(name)}"
        unknown = abstract_functions(new.body, environment).difference(_FUNCTIONS)
        if new.parameters and (unknown or has(new.body, "expected")):
            return "it may be a law about functions that are not defined"
        return ""

    def _relatives(self, name: Syntax) -> list[Syntax]:
        """The names with a meaning that may settle this one, as f does f_x, and A does A_12."""
        own = [n for n in self.constrained if base(n) == base(name) and not _are_siblings(n, name)]
        alike = (n for n in self.defined if _stem(base(n)) == _stem(base(name)))
        return sorted((*own, *(n for n in alike if _may_settle(n, name))), key=shown)

    def premise(self, link: Link, environment: Environment) -> None:
        """Notes an equation that is taken for granted, or is to be solved."""
        sides = (link.chain.first, link.left, link.right)
        if ZERO in sides and any(has_derivative(side, environment) for side in sides):
            if not (link.line.declared or link.side.relation == "=!"):
                chain = link.chain if link.left is ZERO else None
                along = (t.args[1] for t in subterms(*sides) if t.op in DERIVATIVES)
                unknowns = {_stem(base(name)) for name in names_in(*along)}
                self.unused.append(_Unused(link.side.place, set(), chain, unknowns))
            self._constrain(environment.free_names(link.claim), link.claim)
        elif link.is_first:
            self.condition(link.line, link.side.place, [link.claim], environment)
        elif not _declares(link.line):
            self._doubt(link.line, link.side.place, "it may be a step")

    def condition(
        self, line: Line, place: Place, terms: Sequence[Syntax], environment: Environment
    ) -> None:
        listed = line.sides[0].readings[:1] if line.sides and not terms else ()
        subjects = (*line.subjects, *listed)
        names = [*dict.fromkeys(names_in(*terms, *subjects))]
        is_supposed = line.role == "restricts" or (line.hints.hypothesises and not line.follows)
        is_supposed &= not any(map(_is_constant, names))
        is_of_indices = bool(names) and all(name.value in tuple("ijk") for name in names)
        is_of_indices &= _only_bound(terms)
        if any(map(self._is_tied, names)):  # so it may be offered as following from that
            is_supposed &= line.role == "restricts" or not line.hints.may_conclude
            is_of_indices = False
        if not (_declares(line) or is_of_indices):
            if problem := "" if is_supposed else self._may_follow(line, terms, names, environment):
                self._doubt(line, place, problem)
            elif terms and line.sides and not self._is_a_setting(line, *names):
                letters = {_stem(base(name)) for name in names}
                self.unused.append(_Unused(place, letters))
        self.shapes |= dict(line.conditions.shapes)
        self._constrain(names, *terms or [symbol(line.text)] * bool(subjects))

    def _is_tied(self, name: Syntax) -> bool:
        """Whether a definition, or a premise that is more than a bound, may settle it."""
        is_defined = not self.defined.isdisjoint(self._relatives(name))
        return is_defined or not _only_bound(self.constrained.get(name, ()))

    def _may_follow(
        self, line: Line, terms: Sequence[Syntax], names: list[Syntax], environment: Environment
    ) -> str:
        if any(self.shapes.get(name, own) != own for name, own in line.conditions.shapes):
            return "it is not the shape that was given before"
        if line.stated and terms and not line.hints.states_plainly:
            return "the words may not mean that this holds"
        if line.conditions.is_set and not (line.subjects or line.stated):
            if all(map(environment.namesakes, names)):
                return ""  # it was judged, as a claim about a range or a shape
        relations = [part for part in subterms(*terms) if part.op in RELATIONS]
        if not (line.stated or line.conditions.is_set or _only_bound(terms)):
            return "it may be offered as an identity"
        for name in names:
            said = [old for old in self.constrained.get(name, ()) if old not in terms]
            if said or set(self._relatives(name)) - set(self.constrained) or _is_constant(name):
                return f"it may be a claim about {shown(name)}"
        is_a_value = bool(line.sides) and any(part.op == "==" for part in relations)
        if is_a_value and not line.role and (old := [*filter(self._is_met, names)]):
            return f"it may be a solution for {shown(old[0])}"
        is_drawn = line.follows or (line.hints.reports and not line.stated)
        return "it may be drawn from what came before" if is_drawn else ""

    def remark(self, line: Line) -> None:
        self._doubt(line, line.place, "it is said in words, and was not proved")

    def alone(self, line: Line, place: Place, chain: Chain | None) -> None:
        """Notes an expression with no relation. It claims nothing if a chain goes on from it."""
        if not line.declared:
            self.unused.append(_Unused(place, set(), chain))

    def _constrain(self, names: Iterable[Syntax], *terms: Syntax) -> None:
        for name in names if terms else ():
            self.constrained.setdefault(name, []).extend(terms)

    def _doubt(self, line: Line, place: Place, problem: str) -> None:
        if not line.declared:
            self.doubts[place] = problem
            self.doubts_a_formula |= bool(line.text)


def _declares(line: Line) -> bool:
    return bool(line.declared) or (line.is_declared_in_words and not line.follows)


def _family(name: Syntax) -> object:
    """What it shares with x, x_i and x_j. A numbered x_1 stands alone."""
    return name if any(k.op == "num" for k in name.args[1:]) else base(name)


def _stem(letter: str) -> str:
    """The letter without its labels and primes. The entries of A may be a_ij."""
    return re.split("[_#′[]", letter)[0].lower()


def _may_settle(old: Syntax, new: Syntax) -> bool:
    if base(old)[0] != base(new)[0]:  # A and a are two things, but for the entries a_ij
        return key(min(old, new, key=lambda name: base(name).isupper()))[1] == 2
    return not _are_siblings(old, new)


def _are_siblings(first: Syntax, second: Syntax) -> bool:
    """Whether they differ in a number or a word that labels both, as z_1 and z_2 do."""
    labels = [
        [*base(name).split("_")[1:], *(str(k.value) for k in name.args[1:])]
        for name in (first, second)
    ]
    is_general = any(re.search(r"^[a-z]$|·|[-+]", label) for own in labels for label in own)
    return labels[0] != labels[1] and all(labels) and not is_general


def _only_bound(terms: Sequence[Syntax]) -> bool:
    return all(_is_plain(part) for part in subterms(*terms) if part.op in RELATIONS)


def _is_plain(relation: Syntax) -> bool:
    """Whether it only bounds a name, which nobody would offer as true of all its values."""
    named = [side for side in relation.args if side.names]
    return all(map(is_name, named)) and len(set(map(base, named))) == len(named)


def _is_constant(name: Syntax) -> bool:
    return name.value in _CONSTANTS


def _is_the_usual_function(new: Definition) -> bool | None:
    """Whether σ, Φ or Γ is given its usual formula. None for any other name."""
    if not (new.parameters and base(new.name) in _FUNCTIONS):
        return None
    usual = Syntax("apply", (new.name, *new.parameters), 0)
    return proved_at_once([usual], "==", [new.body], Environment()) is not None


def _has_a_usual_meaning(new: Definition) -> bool:
    """Whether it is like π, Γ(n) or Var(X), or is an x̄ that is not the mean."""
    word = re.split("[_#′[]", base(new.name))[0]
    is_word = len(word) > 1 and (word not in {*GREEK, "ell"} or word in _FUNCTIONS)
    if base(new.name).endswith("_bar") and new.name.op == "sym":
        bare = Environment(seen=tuple(subterms(new.body)))
        return not proved_at_once([new.name], "==", [call("add", new.body, 0)], bare)
    return (is_word and bool(new.parameters)) or _is_constant(new.name)
