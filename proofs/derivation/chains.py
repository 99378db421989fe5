"""A chain of sides joined by relations, and one link of it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from derive.expr.term import ZERO, Syntax, call, has, rewrite, subterms
from derive.extract.read_document import Line, Side
from derive.parser.ast import DERIVATIVES, OPTIMA, base, integrated, is_name, is_weight, names_in
from derive.parser.elaborate.environment import Environment

MAX_VARIABLES = 4


@dataclass(eq=False)
class Chain:
    line: Line
    first: Syntax
    last: tuple[Syntax, ...]  # the readings of its latest side
    text: str = ""  # of that side
    links: int = 0
    defines: Syntax | None = None
    is_equation: bool = False  # it holds at the solution, not everywhere
    is_derivative: bool = False  # by the author's word, though it is not written as a derivative
    is_granted: bool = False  # words make it a premise
    has_unread_side: bool = False
    has_open_step: bool = False  # one that could not be judged
    is_unsettled: bool = False  # one of its steps is undecided
    rests_on: int | None = None  # the line of a step that was wrong, or only given
    before_slip: tuple[Syntax, ...] = ()  # the side before a wrong step
    earlier: list[Syntax] = field(default_factory=list)  # the sides that its latest one equals


@dataclass(frozen=True)
class Link:
    chain: Chain
    before: tuple[Syntax, ...]  # the readings of the side before
    side: Side
    line: Line
    ahead: list[Line]

    @property
    def relation(self) -> str:
        return "==" if self.side.relation in ("=!", ":=", "←") else self.side.relation

    @property
    def left(self) -> Syntax:
        return self.before[0]

    @property
    def right(self) -> Syntax:
        return self.side.readings[0]

    @property
    def claim(self) -> Syntax:
        return call(self.relation, self.left, self.right)

    @property
    def is_first(self) -> bool:
        return not self.chain.links

    @property
    def following(self) -> Line | None:
        """The next formula, if this link ends its own."""
        later = (line for line in self.ahead if line.sides and not line.role)
        return next(later, None) if self.side is self.line.sides[-1] else None


@dataclass(frozen=True)
class View:
    """One way to take a link: its sides in all their readings, and what their names then mean."""

    before: tuple[Syntax, ...]
    after: tuple[Syntax, ...]
    environment: Environment
    notes: tuple[str, ...] = ()  # what this way guesses
    provisos: tuple[str, ...] = ()  # what it takes for granted, as the notation itself does


class Rival(NamedTuple):
    """Another way to take a step, in which it must hold too."""

    environment: Environment
    problem: str  # what to say if it does not


def is_derivative(term: Syntax) -> bool:
    return term.op in DERIVATIVES or (term.op == "apply" and bool(term.value))


def has_derivative(term: Syntax, environment: Environment) -> bool:
    """Whether it holds a derivative, or a name for one."""
    return any(map(is_derivative, subterms(*environment.with_bodies([term]))))


def is_derivative_of_constant(link: Link, environment: Environment) -> bool:
    """Whether the link is like ∂δ/∂z = 0, where δ has only ever been a parameter."""
    if link.left.op != "diff" or link.relation != "==" or link.right is not ZERO:
        return False
    name, variable = link.left.args
    used = names_in(*(definition.body for definition in environment.definitions))
    is_apart = is_name(variable) and name in used and base(name) != base(variable)
    is_apart &= not any(a.op == "==" and name in names_in(a) for a in environment.assumptions)
    return is_apart and not environment.namesakes(name) and not environment.definition(variable)


def free_letters(term: Syntax, environment: Environment) -> set[str]:
    """The letters of the undefined quantities in it. The matrix X is made of the x_i."""
    names = [
        name
        for name in names_in(*environment.with_bodies([term]))
        if not environment.namesakes(name)
    ]
    names = [name for name in names if not base(name).startswith("[")]  # the range of a sum
    letters = {base(name) for name in names if not environment.definition(name, called=True)}
    return {letter.removesuffix("_bar").replace("X", "x") for letter in letters} - _KNOWN


_KNOWN = {"I", "sigma", "delta", "n", "N", "m", "Phi", "phi"}


def implied_derivatives(chain: Chain, words: str, environment: Environment) -> list[Syntax]:
    """What "differentiating" may mean, after a chain that the author does not name again."""
    first = chain.first.args[0] if chain.first.op == "log" else chain.first
    own = [n for n in environment.free_names(chain.last[0]) if n.op == "sym"]
    named = [
        name
        for name in own
        if re.search(rf"(?:respect to|w\.?r\.?t\.?)\W+(?:\w+\{{)?{name.value}\b", words)
    ]
    parameters = [name for name in first.args[1:] if name in own] if first.op == "apply" else []
    variables = named or parameters or [name for name in own if name.value not in ("n", "N", "y")]
    return [call("diff", chain.last[0], variable) for variable in variables[:MAX_VARIABLES]]


def respelled(term: Syntax) -> Syntax:
    """One spelling for `L'(z)`, `∂L(z)/∂z` and `∇_z L`."""

    def rule(part: Syntax) -> Syntax:
        if part.op == "apply" and all(arg.op == "sym" for arg in part.args[1:]):
            if not part.value or len(part.args) == 2:
                result = Syntax("apply", part.args, 0) if base(part) == "sigma" else part.args[0]
                for _ in range(part.value):
                    result = call("diff", result, part.args[1])
                return result
        if part.op == "hessian":
            return call("diff", call("diff", *part.args), part.args[1])
        return call("diff", *part.args) if part.op == "gradient" else part

    return rewrite(term, rule)


def meant_before(chain: Chain, line: Line, environment: Environment) -> tuple[Syntax, ...]:
    """What the words say that an expression on its own is equal to."""
    if not chain.last or chain.is_equation or has(line.sides[0].readings[0], *OPTIMA):
        return ()
    hints = line.hints
    if hints.equals:
        return chain.last
    if hints.differentiates and not has_derivative(chain.first, environment):
        return tuple(implied_derivatives(chain, line.words, environment))
    return (call("log", chain.last[0]),) if hints.takes_logs else ()


def held_fixed(claim: Syntax, environment: Environment) -> Iterator[tuple[str, str]]:
    """Each letter that a derivative or an integral takes for a constant, with its variable."""
    for part in subterms(*environment.with_bodies([claim])):
        if part.op in DERIVATIVES and (unknown := abstract_functions(part.args[0], environment)):
            moved = {base(variable) for variable in names_in(part.args[1])}
            calls = (t for t in subterms(part.args[0]) if t.op == "apply" and base(t) in unknown)
            still = {
                base(t)
                for t in calls
                if not moved & {*base(t).split("_"), *environment.letters([t])}
            }
            yield from product(sorted(still), sorted(moved))
        elif part.op in DERIVATIVES:
            moved = {base(variable) for variable in names_in(part.args[1])}
            free = {base(n) for n in environment.free_names(part.args[0]) if n is not part.args[0]}
            yield from product(sorted(free - moved), sorted(moved))
        elif part.op == "Sum" and part.args[1] in integrated(part):
            free = set(map(base, environment.free_names(part))) - {base(part.args[1])}
            yield from product(sorted(free), [base(part.args[1])])


def derivative_variables(lines: list[Line]) -> set[str]:
    """The letters in which derivatives are taken."""
    found: list[Syntax] = []
    for part in subterms(
        *(term for line in lines for side in line.sides for term in side.readings[:1])
    ):
        if part.op in DERIVATIVES and part.args[1].names:
            found.append(part.args[1])
        elif is_derivative(part):
            body = part.args[0] if part.op in DERIVATIVES else part
            found += body.args[1:] if body.op == "apply" else ()
    return set(map(base, names_in(*found)))


def abstract_functions(term: Syntax, environment: Environment) -> set[str]:
    """The functions in it, such as p(y | X; θ), that no model has defined yet."""
    calls = [part for part in subterms(term) if part.op == "apply" and base(part) != "sigma"]
    calls = [part for part in calls if not is_weight(part)]
    if (
        term in calls
        and base(term).partition("#")[0] in ("p", "P", "Pr", "f")
        and len(term.args) > 2
    ):
        if any(base(name) in ("X", "Y", "D") for name in names_in(*term.args[1:])):
            return {base(term)}
    return {base(part) for part in calls if not environment.definition(part.args[0], called=True)}
