"""A step as a claim for the prover, on the domain that its author means."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from derive.errors import BadInput, Misshapen, Unclear
from derive.expr.context import Context
from derive.expr.indices import free_indices
from derive.expr.lower import Lowering
from derive.expr.side_conditions import SideCondition
from derive.expr.term import (
    FALSE,
    RELATIONS,
    ZERO,
    Syntax,
    Term,
    call,
    connect,
    fold,
    has,
    has_limits,
    index,
    is_integer,
    negation,
    substitute,
    subterms,
)
from derive.parser.ast import BIG, DERIVATIVES, base, names_in
from derive.parser.elaborate.claims import Elaborated, elaborate
from derive.parser.elaborate.environment import Environment
from derive.parser.elaborate.subscripts import CONVERGE
from derive.parser.elaborate.unstated_sizes import SHAPES_DISAGREE
from derive.parser.infer_samples import with_samples
from derive.printing.statement_echo import shown, with_lettered_indices
from proofs.prover import find_example, proves

MAX_RECALLED = 4
_LONGEST_BOUND = 40  # a longer assumption seldom settles a domain, and is slow to reason with
_POSITIVE = {*"nmNT", "sigma", "lambda", "alpha", "eta", "tau", "delta", "gamma", "epsilon"}
_PROBABILITIES = ("p", "q")


@dataclass(frozen=True)
class Obligation:
    terms: tuple[Term, ...]
    elaborated: Elaborated
    conditions: tuple[Term, ...] = ()  # taken for granted, unless they follow already

    def taking(self, *conditions: Term) -> Obligation:
        every = dict.fromkeys([*self.conditions, *map(with_plain_indices, conditions)])
        return replace(self, conditions=tuple(every))

    @property
    def domain(self) -> Context:
        """The same points as `context` has, with no proof needed to find them."""
        return self.elaborated.context.assuming(*self.conditions)

    @cached_property
    def taken(self) -> tuple[Term, ...]:
        stated = self.elaborated.context
        bounds = tuple(a for a in stated.assumptions if a.size <= _LONGEST_BOUND)
        known = replace(stated, assumptions=bounds)
        return tuple(condition for condition in self.conditions if not proves(condition, known))

    @property
    def context(self) -> Context:
        return self.elaborated.context.assuming(*self.taken)

    @property
    def without_equations(self) -> Obligation:
        """The stronger obligation that assumes no equation but one that gives a name a value."""
        stated = self.elaborated.context
        kept = (a for a in stated.assumptions if not has(a, "==") or a.args[0].op == "sym")
        context = replace(stated, assumptions=tuple(kept))
        return replace(self, elaborated=replace(self.elaborated, context=context))

    def needs(self, *terms: Term) -> list[Term]:
        """The conditions inside which the terms are defined and off their kinks."""
        return [*map(_inside, self._needs(*terms))]

    def needs_of_result(self, term: Term) -> list[Term]:
        """The conditions for a result, whose cases may leave out points but not a range."""
        found = []
        for need in self._needs(term):
            tests = [part for part in subterms(*need.guards) if part.op in RELATIONS]
            has_gap = need.condition is FALSE and need.guards[1:]
            if has_gap and any(test.op != "!=" for test in tests):
                found += [call("!=", *test.args) for test in tests]
            else:
                found.append(_inside(need))
        return found

    def _needs(self, *terms: Term) -> list[SideCondition]:
        parts = [part for term in terms for part in _outside_limits(term)]
        lowering = Lowering(self.elaborated.context)
        return [need for part in parts for need in lowering.lower(part)[1]]

    def lowered(self, term: Term) -> Term:
        return Lowering(self.elaborated.context).lower(term)[0]

    @property
    def notes(self) -> tuple[Term | str, ...]:
        return (
            *sorted(self.taken, key=lambda condition: condition.op == "!="),
            *self.elaborated.provisos,
            *self.elaborated.conventions,
        )


class Granted:
    """What has been reported as taken for granted, so that nothing is said twice."""

    def __init__(self) -> None:
        self.conditions: list[Term] = []
        self.said: set[str] = set()

    def news(self, notes: Sequence[Term | str]) -> list[str]:
        found = []
        for note in notes:
            text = note if isinstance(note, str) else shown(with_lettered_indices(_readable(note)))
            if text not in self.said and isinstance(note, Term):
                known = [c for c in self.conditions if c.names & note.names][-MAX_RECALLED:]
                if known and proves(note, Context((), tuple(known))):
                    continue
                self.conditions.append(note)
            found += [text] * (text not in self.said)
            self.said.add(text)
        return found


def conventions(environment: Environment, terms: Sequence[Syntax]) -> Iterator[Environment]:
    """The conventions that an author may be following, the likeliest first."""
    yield (usual := with_samples(environment, terms))
    derivatives = [t for t in subterms(*usual.with_bodies(terms)) if t.op in DERIVATIVES]
    ranks = usual.ranks_for(terms) if derivatives and not usual.is_literal else None
    if ranks and any(any(ranks.form(t.args[0])) and all(ranks.form(t)) for t in derivatives):
        yield replace(usual, layout="transposed")
        yield replace(usual, layout="entrywise")
    if any(base(name) == "X" for name in names_in(*terms)):
        if (
            stacked := with_samples(environment, terms, stacked=True)
        ).definitions != usual.definitions:
            yield stacked


def obligation_for(
    terms: Sequence[Syntax], environment: Environment, starts: Sequence[Syntax] | None = None
) -> Obligation:
    """What must be proved for some terms.

    Given the expressions that the author started from, it also takes their domain, and the ranges
    that letters such as σ and p have by convention.
    """
    everything = [*terms, *(starts or ())]
    environment = with_samples(environment, everything) if starts else environment
    elaborated = elaborate(everything, environment, environment.ranks_for(everything))
    if starts:
        own = elaborate(terms, environment, environment.ranks_for(everything))
        elaborated = replace(
            elaborated, doubts=own.doubts, provisos=own.provisos, conventions=own.conventions
        )
    if environment.is_literal and (guesses := [*filter(_is_a_guess, elaborated.provisos)]):
        raise Unclear(f"it needs that {guesses[0]}")
    obligation = Obligation(elaborated.terms[: len(terms)], elaborated)
    if starts is None:
        return obligation
    names = frozenset[str]().union(*map(elaborated.context.reach, obligation.terms))
    of_starts = obligation.needs(*elaborated.terms[len(terms) :])
    obligation = obligation.taking(*(need for need in of_starts if need.names & names))
    if environment.is_literal:  # a number of terms is positive all the same
        names &= {t.args[3].value for t in environment.seen if t.op in BIG}
    stated = frozenset[str]().union(*(a.names for a in elaborated.context.assumptions))
    stated -= {
        t.args[0].value for t in subterms(*elaborated.context.assumptions) if t.op == "index"
    }
    return obligation.taking(*_conventions(obligation, names - stated - environment.reals))


def _is_a_guess(proviso: str) -> bool:
    """Whether it says more than that an inverse, a log-determinant or an integral is defined."""
    return not (proviso.endswith((" is invertible", CONVERGE)) or proviso.startswith("det("))


def obligation_for_step(
    before: Syntax, terms: Sequence[Syntax], environment: Environment, starts: Sequence[Syntax]
) -> Obligation:
    """What must be proved for a step.

    Raises `Misshapen` only if what came before is well formed, so that the fault is new.
    """
    with suppress(Unclear):
        return obligation_for(terms, environment, starts)
    try:
        elaborate([before], environment, environment.ranks_for(terms))
    except Misshapen as error:
        raise Unclear(f"in the line before, {error}") from None
    return obligation_for(terms, environment, ())


def _conventions(obligation: Obligation, unstated: frozenset[str]) -> Iterator[Term]:
    for part in subterms(*obligation.terms, *obligation.domain.definitions):
        if part.op in ("sym", "at") and part.value in unstated:
            if part.value.partition("_")[0] in (*_POSITIVE, *_PROBABILITIES):
                yield call(">", part, 0)
            if part.value in _PROBABILITIES:
                yield call("<", part, 1)


def _outside_limits(term: Term) -> Iterator[Term]:
    if not has_limits(term):
        yield term
    elif term.op in ("add", "mul", "neg"):
        yield from (part for arg in term.args for part in _outside_limits(arg))


def _inside(need: SideCondition) -> Term:
    """The condition without its edge, so that a domain cannot shrink to a point."""
    condition = need.condition.args[0] if need.condition.op == "or" else need.condition
    condition = call(">", *condition.args) if condition.op == ">=" else condition
    while condition.op == "!=" and condition.args[1] is ZERO and condition.args[0].op == "pow":
        if not is_integer(condition.args[0].args[1]):
            break
        condition = call("!=", condition.args[0].args[0], 0)
    return connect("or", *map(negation, need.guards), fold(condition))


def with_plain_indices(condition: Term) -> Term:
    """The condition with indices that are the same whichever sum it came from."""
    bound = [i for i in free_indices(condition) if i.value[0] == "#"]
    return substitute(
        condition, {i: index(f"{'ijkl'[k % 4]}#{k}", *i.args) for k, i in enumerate(bound)}
    )


def _readable(condition: Term) -> Term:
    if condition.op == ">" and condition.args[1].rational == 0 and condition.args[0].op == "add":
        first, *rest = condition.args[0].args
        if len(rest) == 1 and rest[0].op == "neg":
            return call("<", -rest[0], first) if not first.names else call(">", first, -rest[0])
    return condition


def may_be_defined(claim: Syntax, environment: Environment) -> bool:
    """Whether neither side is plainly undefined, by its shapes or by a division by 0."""
    try:
        obligation = obligation_for([claim], environment)
        domain = obligation.taking(*obligation.needs(*obligation.terms)).domain
        return find_example(domain) is not None
    except BadInput as error:
        return not isinstance(error, Misshapen) and SHAPES_DISAGREE not in str(error)
    except RecursionError:
        return True
