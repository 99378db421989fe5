"""Follows "set to zero and solve": lines that hold at a solution, not everywhere."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from derive.errors import BadInput
from derive.expr.term import (
    RELATIONS,
    ZERO,
    Syntax,
    call,
    connect,
    has,
    substitute,
    subterms,
    symbol,
)
from derive.parser.ast import Definition, base, is_head, is_name, names_in
from derive.parser.elaborate.environment import Environment
from proofs.derivation.chains import (
    Chain,
    Link,
    free_letters,
    has_derivative,
    implied_derivatives,
    is_derivative,
    respelled,
)
from proofs.derivation.equation_steps import follows_with_less_in_force, judge_step
from proofs.derivation.link_steps import Result, proved_at_once

MAX_DERIVATIVES = 3
_TOGETHER = "from this and the earlier equations together"
ESTIMATES = ("hat", "star", "ml", "mle", "map", "opt")


@dataclass
class Solving:
    chains: list[Chain]
    variables: set[str]  # those in which the author takes derivatives
    equation: Syntax | None = None  # the one being solved
    before_slip: Syntax | None = None  # the one before, if this came by a wrong step
    earlier: list[Syntax] = field(default_factory=list)  # how others ended

    def begin(self, link: Link) -> Syntax:
        """The link as an equation, taken for granted, with a derivative as its author found it."""
        left = link.left
        for chain in self.chains:
            if chain is not link.chain and chain.last and respelled(chain.first) is respelled(left):
                left = chain.last[0] if chain.rests_on else left
        self.go_on(equation := call(link.relation, left, link.right), link.chain, from_=None)
        return equation

    def as_rewritten(self, link: Link, environment: Environment) -> Result | None:
        """The result "proved", if `a = 0` only writes the left side of the equation otherwise."""
        source = self.equation
        if not (source and source.op == "==" and link.is_first and source.args[1] is link.right):
            return None
        if found := proved_at_once(source.args[:1], "==", link.before, environment):
            assert found.claim
            self.go_on(call("==", found.claim.args[1], link.right), link.chain, source)
        again = partial(proved_at_once, source.args[:1], "==", link.before)
        return found and replace(found, claim=None, source=source, again=again)

    def go_on(self, equation: Syntax, chain: Chain, from_: Syntax | None) -> None:
        if self.equation and (from_ is None or from_ not in (self.equation, self.before_slip)):
            self.earlier.append(self.equation)
        self.equation, self.before_slip, chain.is_equation = equation, None, True

    def sources(self, link: Link, environment: Environment) -> list[Syntax]:
        """The equations, and derivatives set to 0, from which this line may be meant to follow."""
        line = link.line
        if link.relation not in RELATIONS or line.role == "explains" or has(link.claim, "lim"):
            return []
        is_cued = line.follows or line.hints.sets_to_zero_nearby
        if line.hints.defines and is_head(link.left) and not is_cued:
            return []
        found = [e for e in (self.equation, self.before_slip) if e] if self.equation else []
        is_cued = (
            bool(is_cued) or ZERO in (link.left, link.right) or self._is_estimate(link, environment)
        )
        is_cued &= ZERO in (link.left, link.right) or not is_derivative(link.left)
        if is_cued or self._comes_after_a_derivative(link, environment):
            others = [
                c for c in self.chains if c is not link.chain and c.links and not c.is_equation
            ]
            derivatives = [
                c.last[0] for c in others if c.last and has_derivative(c.first, environment)
            ]
            found += [
                call("==", derivative, 0) for derivative in reversed(derivatives[-MAX_DERIVATIVES:])
            ]
            is_fresh = not derivatives or line.hints.differentiates
            if is_fresh and line.hints.sets_to_zero and not has_derivative(link.claim, environment):
                objectives = [
                    c
                    for c in others
                    if c.last and c.line.role == "" and not has_derivative(c.first, environment)
                ]
                derivatives = [
                    s
                    for c in objectives[-1:]
                    for s in implied_derivatives(c, line.words, environment)
                ]
                found += [
                    call("==", derivative, 0)
                    for derivative in derivatives
                    if line.hints.differentiates or line.hints.at_an_optimum
                ]
        return [equation for equation in found if self._is_about(link.claim, equation, environment)]

    def _comes_after_a_derivative(self, link: Link, environment: Environment) -> bool:
        """Whether it is an equation in the variable of the derivative just before it."""
        before = [c for c in self.chains if c is not link.chain and not c.line.role][-1:]
        if not before or self.equation or has_derivative(link.claim, environment):
            return False
        first = respelled(before[0].first)
        if first.op != "diff" or not is_name(variable := first.args[1]) or link.relation != "==":
            return False
        is_other = is_head(link.left) and link.left is not variable
        return (
            not is_other
            and variable in names_in(link.claim)
            and not environment.namesakes(variable)
        )

    def _is_estimate(self, link: Link, environment: Environment) -> bool:
        """Whether it gives θ̂, θ* or θ_MLE, for an author who takes derivatives in θ."""
        name = _solved_name(link.claim)
        stem, _, mark = base(name).partition("_") if name else ("", "", "")
        is_marked = mark.lower() in ESTIMATES and stem in self.variables
        return is_marked and stem not in environment.letters([link.right])

    def is_said_to_solve(self, link: Link, environment: Environment) -> bool:
        line = link.line
        if line.role or line.hints.defines:
            return False
        is_unknown = self.equation and base(link.left) in environment.letters([self.equation])
        is_next = line.follows or not line.prose.strip() or line.hints.rewrites
        is_drawn = self._is_estimate(link, environment) or (is_unknown and is_next)
        if not (is_drawn or line.hints.solves):
            return False
        return bool(self.equation) or any(has_derivative(c.first, environment) for c in self.chains)

    def _is_about(self, claim: Syntax, equation: Syntax, environment: Environment) -> bool:
        own = free_letters(_without_hats(claim, equation, environment), environment)
        known = free_letters(connect("and", equation, *self.earlier), environment)
        return own <= known and bool(environment.letters([claim]))

    def step(
        self, link: Link, environment: Environment, starts: Sequence[Syntax]
    ) -> tuple[Result, Syntax, Syntax]:
        """What was found, the line as an equation, and the equation it was judged against."""
        outcomes = []
        for source in self.sources(link, environment):
            claims = [call(link.relation, a, b) for a in link.before for b in link.side.readings]
            claims = [_without_hats(claim, source, environment) for claim in claims]
            lone = _solved_name(claims[0])
            unknowns = self.variables | ({base(lone)} if lone else set())
            quickly = partial(follows_with_less_in_force, source, claims[0], unknowns)
            if found := quickly(replace(environment, is_literal=True)):
                return replace(found, again=quickly), claims[0], source
            informed = self._with_solutions(environment, source, lone)
            for own in [environment, informed][: 1 + (informed != environment)]:
                found = judge_step(source, claims, unknowns, own, starts)
                if found.status == "proved":
                    again = partial(self._again, source, claims, unknowns, own)
                    return replace(found, again=again), claims[0], source
                outcomes.append((found, claims[0], source))
        if (first := outcomes[0])[2] is self.equation and self.earlier:  # one of a system
            system = environment.assuming(*self.earlier[-MAX_DERIVATIVES:])
            with suppress(BadInput):
                found = judge_step(first[2], [first[1]], self.variables, system, starts)
                if found.status == "proved":
                    again = partial(self._again, first[2], [first[1]], self.variables, system)
                    return replace(found, detail=_TOGETHER, again=again), *first[1:]
        return next((o for o in outcomes if o[0].status == "undecided"), outcomes[0])

    @staticmethod
    def _again(
        source: Syntax,
        claims: list[Syntax],
        unknowns: set[str],
        own: Environment,
        rival: Environment,
    ) -> Result:
        """A step in a rival reading, with what was found for the other unknowns."""
        changed = replace(own, ranks=rival.ranks, is_literal=rival.is_literal)
        return judge_step(source, claims, unknowns, changed, ())

    def _with_solutions(
        self, environment: Environment, source: Syntax, unknown: Syntax | None
    ) -> Environment:
        """The environment with what was found for the other unknowns."""
        for equation in (*self.earlier, self.equation):
            if equation and equation is not source and equation.op == "==":
                name, value = equation.args
                if is_name(name) and name is not unknown and not environment.depends(value, name):
                    environment = environment.defining(Definition(name, value))
        return environment

    def sets_to_zero(self, link: Link, environment: Environment) -> bool:
        chain, following = link.chain, link.following
        if link.side.relation == "=!":
            return (
                not link.is_first
                or has_derivative(link.left, environment)
                or not self.sources(link, environment)
            )
        if link.relation != "==" or ZERO not in (link.left, link.right) or chain.is_equation:
            return False
        if not has_derivative(link.right if link.left is ZERO else chain.first, environment):
            return False
        if link.left is ZERO:
            return link.is_first
        if is_announced(link) or (following and following.follows):
            return True
        if following is None or following.continues or len(following.sides) < 2:
            return False
        is_one_of_several = ZERO in following.sides[-1].readings
        return is_one_of_several or not any(
            has_derivative(t, environment) for t in following.sides[0].readings
        )


def is_announced(link: Link) -> bool:
    """Whether a mark, words or the form `0 = ∂J/∂w = ...` set a derivative to zero."""
    lines = filter(None, (link.chain.line, link.line, link.following))
    is_said = link.line.hints.sets_to_zero_after or any(line.hints.sets_to_zero for line in lines)
    goes_on = link.following is None or link.following.continues
    is_idiom = link.left is ZERO and goes_on and bool(link.following or link.line.sides[2:])
    return is_said or is_idiom or link.side.relation == "=!"


def is_premise(link: Link, environment: Environment) -> bool:
    """Whether a relation that is no identity was never meant as one."""
    sides, following = (link.left, link.right), link.following
    if link.relation not in RELATIONS or any(has_derivative(side, environment) for side in sides):
        return False
    if link.line.hints.claims or has(link.claim, "lim"):
        return False
    left, right = (free_letters(side, environment) for side in sides)
    if left - right and right - left:
        return True
    if any(a.op == "transpose" and a.args[0] is b for a, b in (sides, sides[::-1])):
        return True
    uses_definition = any(
        environment.namesakes(name) for side in sides for name in _quantities(side)
    )
    if bool(left) != bool(right):
        is_bare = not (uses_definition or has(link.claim, "apply", "exp", "log", "sigmoid"))
        is_led = link.line.hints.supposes or (following and following.follows)
        return bool(is_led or (is_bare and following and not following.continues))
    is_restated = is_head(link.left) and environment.definition(
        Definition(*sides).name, called=True
    )
    for later in () if uses_definition or is_restated else link.ahead:  # it is solved for something
        is_next = later.follows or not later.prose.strip() or later.hints.rewrites
        if not (is_next and later.sides[1:] and later.sides[0].readings):
            break
        if (name := _solved_name(call("==", later.sides[0].readings[0], 0))) is not None:
            return base(name).partition("_")[0] in left | right
    return False


def _quantities(term: Syntax) -> set[Syntax]:
    return set(names_in(term)) - {part.args[0] for part in subterms(term) if part.op == "apply"}


def _solved_name(equation: Syntax) -> Syntax | None:
    """The name that stands alone on the left, perhaps squared, as in σ² = ..."""
    left = equation.args[0]
    left = left.args[0] if left.op == "pow" and left.args[1].rational == 2 else left
    return left if is_name(left) else None


def _without_hats(claim: Syntax, equation: Syntax, environment: Environment) -> Syntax:
    """The claim with θ in place of θ̂, θ* and θ_MLE, if the equation is in θ."""
    letters = environment.letters([equation])
    changes = {
        part: symbol(stem)
        for part in subterms(claim)
        if part.op == "sym"
        and part.value not in letters
        and not part.value.endswith(("_bar", "_new"))
        if (stem := part.value.partition("_")[0]) in letters
        if part is claim.args[0] or not environment.namesakes(part)
    }
    return substitute(claim, changes)
