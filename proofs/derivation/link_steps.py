"""Judges one side of a chain against the side before it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import islice, product

from derive.errors import BadInput, Misshapen, Unclear
from derive.expr.context import Context
from derive.expr.term import (
    FALSE,
    RELATIONS,
    Syntax,
    Term,
    call,
    fold,
    has,
    has_limits,
    subterms,
)
from derive.parser.ast import (
    DERIVATIVES,
    MAX_READINGS,
    base,
    is_name,
    listing,
    loose_indices,
    names_in,
)
from derive.parser.elaborate.environment import Environment
from derive.parser.elaborate.expressions import ROW_BESIDE_COLUMN
from derive.printing.statement_echo import shown
from proofs.derivation.chains import is_derivative
from proofs.derivation.obligations import (
    Obligation,
    conventions,
    obligation_for,
    obligation_for_step,
    with_plain_indices,
)
from proofs.derivation.result import Outcome
from proofs.prover import (
    Counterexample,
    Verdict,
    find_counterexample,
    find_example,
    judge,
    proves,
    quick_refutation,
    seems_true,
)

DEFINED_NOWHERE = "the side before is not defined anywhere"
_PIECEWISE = ("abs", "cases", "max", "min")
_ALGEBRA = ("sym", "sub", "num", "add", "neg", "mul", "times", "pow")


@dataclass(frozen=True)
class Result:
    status: Outcome
    detail: str = ""
    taken: tuple[Term | str, ...] = ()  # for granted
    counterexample: Counterexample | None = None
    claim: Syntax | None = None  # the reading that was judged
    part: Syntax | None = None  # the smaller equation that was proved in its place
    is_foreign: bool = False  # the sides do not speak of the same things
    doubt: str = ""  # why a counterexample might not be one to what the author meant
    source: Syntax | None = None  # the equation that it was held to follow from
    environment: Environment | None = None  # in which it was judged, if not the one in force
    # For a proof, the same trial in another environment. One that has none rests on a guess.
    again: Callable[[Environment], Result | None] | None = None

    @property
    def as_certain(self) -> Result:
        """The result, for a proof in which nothing was guessed."""
        return replace(self, again=lambda _: self)

    @staticmethod
    def of(verdict: Verdict, taken: tuple[Term | str, ...] = ()) -> Result:
        taken = taken if verdict.status == "proved" else ()
        return Result(verdict.status, verdict.detail, taken, verdict.counterexample)


def undecided(reason: str, is_foreign: bool = False) -> Result:
    return Result("undecided", reason, is_foreign=is_foreign)


def best_of(readings: Iterable[Iterable[Callable[[], Result]]]) -> Result:
    """The result of a step over all the ways to read it.

    A step is proved if one way to read it is, and refuted if each that makes sense is.

    A reading is tried under each convention, and the first that makes sense of it speaks for it.
    """
    results: list[Result] = []
    problems: list[BadInput] = []
    is_open = False  # a reading could not be judged, and may be the one that holds
    for attempts in readings:
        own = []
        for attempt in attempts:
            try:
                own.append(attempt())
            except BadInput as error:
                problems.append(error)
                continue
            if own[-1].status == "proved":
                return own[-1]
        results += sorted(own, key=lambda result: result.is_foreign)[:1]
        is_open |= not own and not isinstance(problems[-1], Misshapen)
    if results and not is_open and all(isinstance(problem, Unclear) for problem in problems):
        return next((r for r in results if r.status == "undecided"), results[0])
    if all(isinstance(problem, Misshapen) for problem in problems):
        doubt = "the shapes were guessed; to state one, add {shape NAME=n,d}"
        return Result("refuted", f"it is undefined: {problems[0]}", doubt=doubt)
    return undecided(str(problems[0]), is_foreign="is not defined" in str(problems[0]))


def judge_link(
    before: Sequence[Syntax],
    relation: str,
    after: Sequence[Syntax],
    environment: Environment,
    starts: Sequence[Syntax],
) -> Result:
    """The result for two sides and their relation. Each side comes in all its readings."""
    return proved_at_once(before, relation, after, environment) or best_of(
        [partial(_in_full, claim, own, starts) for own in conventions(environment, [claim])]
        for claim in _claims(before, relation, after, environment)
    )


def _claims(
    before: Sequence[Syntax], relation: str, after: Sequence[Syntax], environment: Environment
) -> list[Syntax]:
    pairs = product(_plausible(before, environment), _plausible(after, environment))
    claims = [call(relation, a, b) for a, b in islice(pairs, MAX_READINGS)]
    if environment.is_literal and claims[1:]:  # a reading that makes no sense is no rival
        free = replace(environment, is_literal=False)
        return [next((claim for claim in claims if _makes_sense(claim, free)), claims[0])]
    return claims


def _makes_sense(claim: Syntax, environment: Environment) -> bool:
    for own in conventions(environment, [claim]):
        with suppress(BadInput):
            obligation_for([claim], own)
            return True
    return False


def _plausible(readings: Sequence[Syntax], environment: Environment) -> list[Syntax]:
    """The readings, but for unlikely ones such as (d/dx 2) x, which would make any `= 0` true."""

    def vanishes(term: Syntax) -> bool:
        if term.op in ("add", "neg", "mul"):
            return (any if term.op == "mul" else all)(map(vanishes, term.args))
        return _is_of_a_constant(term, environment)

    return [*readings[:1], *(other for other in readings[1:] if not vanishes(other))]


def row_and_column(
    earlier: Sequence[Syntax], middle: Syntax, last: Syntax, environment: Environment
) -> str | None:
    """Why a chain cannot hold, if its derivative or list is a row on one side and not the other."""
    if not any(is_derivative(part) or listing(part) for part in subterms(middle)):
        return None
    for first in earlier:
        try:
            obligation_for([call("==", first, last)], environment)
        except Unclear as error:
            if ROW_BESIDE_COLUMN in str(error):
                return str(error)
    return None


def proved_at_once(
    before: Sequence[Syntax], relation: str, after: Sequence[Syntax], environment: Environment
) -> Result | None:
    """The result "proved", if the step is quickly shown on its own domain, as most are."""
    for claim in _claims(before, relation, after, environment):
        for own in conventions(environment, [claim]):
            with suppress(BadInput):
                if result := _at_once(claim, own):
                    return result
    return None


def _at_once(claim: Syntax, environment: Environment) -> Result | None:
    if _is_vacuous(claim, environment):
        return None
    obligation = obligation_for([claim], environment)
    goal = obligation.terms[0]
    if has_limits(goal) or (goal.op == "==" and not seems_true(goal, obligation.context)):
        return None
    obligation = _on_domain(obligation, environment.is_literal)
    if goal.op != "==" and find_counterexample(goal, obligation.domain):
        return None
    if goal.op == "==" and not has(obligation.lowered(goal), *_PIECEWISE):
        obligation = obligation.without_equations  # it seems to hold without them
    is_proved = any(proves(goal, context) for context in _contexts(obligation))
    is_proved = is_proved and find_example(obligation.context) is not None
    return Result("proved", "", obligation.notes, claim=claim) if is_proved else None


def counterexample_to(claim: Syntax, environment: Environment) -> Result | None:
    """The result "refuted" for the claim just as it is read, whatever doubts there are of that."""
    obligation = _on_domain(obligation_for([claim], environment))
    goal = obligation.terms[0]
    result = Result.of(quick_refutation(goal, obligation.domain) or judge(goal, obligation.context))
    return result if result.status == "refuted" else None


def needed_of(letters: frozenset[str], proved: Result, environment: Environment) -> str:
    """What a proof took for granted of some letters, unless the claim holds without it."""
    taken = [t for t in proved.taken if isinstance(t, Term)]
    own = [t for t in taken if t.names and t.names <= letters]
    if not own or proved.claim is None:
        return ""
    obligation = obligation_for([proved.claim], environment)
    context = obligation.context.assuming(*(t for t in taken if t not in own))
    return "" if judge(obligation.terms[0], context).status == "proved" else shown(own[-1])


def _contexts(obligation: Obligation) -> Iterator[Context]:
    """The contexts in which to try a step, first without the definitions it seems not to use.

    Only those that no derivative passes through can go. The rest of the claim is then about unknown
    quantities, of which it is known that the claim is defined.
    """
    goal, context = obligation.terms[0], obligation.context
    if goal.op == "==" and has(obligation.lowered(goal), "sum", "cases"):
        derivatives = [
            t for t in subterms(goal, *context.definitions, *context.assumptions) if t.op == "diff"
        ]
        kept = frozenset[str]().union(*map(context.reach, derivatives))
        for definition in reversed(obligation.context.definitions):
            fewer = replace(
                context, definitions=tuple(d for d in context.definitions if d is not definition)
            )
            if definition.args[0].value in context.reach(goal) - kept and seems_true(goal, fewer):
                context = fewer
        is_defined = (proves(need, obligation.context) for need in obligation.needs(goal))
        if context != obligation.context and all(is_defined):
            bare = replace(obligation.elaborated, context=context)
            yield context.assuming(*replace(obligation, elaborated=bare).needs(goal))
    yield obligation.context


def _sides(obligation: Obligation) -> tuple[Term, ...]:
    goal = obligation.terms[0]
    return goal.args if goal.op in RELATIONS else (goal, goal)


def _on_domain(obligation: Obligation, is_literal: bool = False) -> Obligation:
    """The obligation where both sides are defined. But log u² and √u² do not allow for u > 0.

    Taken literally, the later side may not bound a letter that the earlier leaves free.
    """
    left, right = _sides(obligation)
    obligation = obligation.taking(*(own := obligation.needs(left)))
    parts = () if has_limits(left) else subterms(obligation.lowered(left))
    squared = (u for part in parts for u in _squared_in(part))
    narrowing = {with_plain_indices(fold(call(">", u, 0))) for u in squared}
    needed = obligation.needs_of_result(right)
    if is_literal:
        bounded = frozenset[str]().union(*(need.names for need in own))
        needed = [n for n in needed if n.op != ">" or n.names & bounded or _is_of_a_chance(n)]
        logged = (part.args[0] for part in subterms(left) if part.op == "log")
        narrowing |= {fold(call(">", u, 0)) for t in logged for u in _squared_in(call("sqrt", t))}
    return obligation.taking(*(n for n in needed if with_plain_indices(n) not in narrowing))


def _is_of_a_chance(need: Term) -> bool:
    """Whether it only says that a probability which has no formula is positive."""
    return bool(re.match(r"(?:[pPq]|Pr|pi)(?:_\w+)?(?:#[^#]*)?#\(\)\(", str(need.args[0].value)))


def _squared_in(term: Term) -> list[Term]:
    """What may have either sign under a log or a root: the u of u², and the u v of √(u² v²).

    A log of several powers is mostly that of a likelihood, whose factors are positive.
    """
    is_root = term.op == "sqrt" or (term.op == "pow" and term.args[1].rational == Fraction(1, 2))
    if not (is_root or term.op == "log"):
        return []
    factors = term.args[0].args if is_root and term.args[0].op == "mul" else term.args[:1]
    bases = [t.args[0] for t in factors if t.op == "pow" and (t.args[1].rational or 1) % 2 == 0]
    if len(bases) < len(factors):
        return []
    return [*bases, call("mul", *bases)] if bases[1:] else bases


def _in_full(claim: Syntax, environment: Environment, starts: Sequence[Syntax]) -> Result:
    if _is_vacuous(claim, environment):
        body, variable = map(shown, claim.args[0].args)
        return undecided(f"nothing says how {body} depends on {variable}")
    start = obligation_for_step(claim.args[0], [claim], environment, starts)
    obligation = _on_domain(start, environment.is_literal)
    goal, doubt = obligation.terms[0], _doubt(claim, obligation, environment)
    verdict = None
    if not has_limits(goal, *obligation.domain.definitions, *obligation.domain.assumptions):
        is_unlikely = goal.op != "==" or not seems_true(goal, obligation.domain)
        if doubt and is_unlikely and goal.op == "==" and not _may_hold_in_part(obligation):
            verdict = Verdict("undecided")
        elif is_unlikely:
            verdict = quick_refutation(goal, obligation.domain)
    if verdict is None:
        if find_example(obligation.context) is None:  # the later side is defined nowhere
            obligation = start.taking(*start.needs(_sides(start)[0]))
        if find_example(obligation.context) is None and proves(FALSE, obligation.context):
            return undecided(DEFINED_NOWHERE)
        is_proved = _holds_on_the_simplex(goal, obligation.context)
        verdict = Verdict("proved") if is_proved else judge(goal, obligation.context)
    if verdict.status != "proved" and doubt:
        return undecided(doubt, is_foreign="not defined" in doubt or "indices" in doubt)
    notes = obligation.notes if verdict.status == "proved" else ()
    return replace(Result.of(verdict, notes), claim=claim)


def _may_hold_in_part(obligation: Obligation) -> bool:
    """Whether an equation that is no identity may yet hold where the assumptions do."""
    is_piecewise = has(obligation.lowered(obligation.terms[0]), *_PIECEWISE)
    return is_piecewise or any(has(fact, "==") for fact in obligation.domain.assumptions)


def _holds_on_the_simplex(goal: Term, context: Context) -> bool:
    """Whether it is proved without the fact that each entry is 0 or 1, which distracts."""
    facts = context.assumptions
    fewer = replace(context, assumptions=tuple(fact for fact in facts if fact.op != "or"))
    if fewer == context or not any(has(fact, "sum") for fact in facts):
        return False
    is_proved = not find_counterexample(goal, context) and proves(goal, fewer)
    return is_proved and find_example(context) is not None


def _is_vacuous(claim: Syntax, environment: Environment) -> bool:
    """Whether it works out a derivative that is 0 only since nothing ties it to its variable.

    Such a step would hold with any slip in it, as both of its sides would be 0.
    """
    first, second = claim.args
    return _is_of_a_constant(first, environment) and bool(first.args[0].names and second.names)


def _is_of_a_constant(derivative: Syntax, environment: Environment) -> bool:
    if derivative.op not in DERIVATIVES or not derivative.args[1].names:
        return False
    body, variable = derivative.args
    own, moved = (
        {part.lower() for letter in environment.letters([t]) for part in letter.split("_")}
        for t in (body, variable)
    )
    is_unspecified = is_name(body) and not environment.namesakes(body)
    return not (own & moved or is_unspecified or has(body, *DERIVATIVES))


def _doubt(claim: Syntax, obligation: Obligation, environment: Environment) -> str | None:
    """Why a counterexample might not be one to what the author meant."""
    if obligation.elaborated.doubts:
        return obligation.elaborated.doubts[0]
    left, right = (
        {
            (t.value, len(t.args))
            for t in subterms(*_with_definitions(side, obligation))
            if t.op in ("sym", "at")
        }
        for side in _sides(obligation)
    )
    for name, _ in sorted(right - left):
        if name in dict(left):
            return f"{name} has a different number of indices on the two sides"
    return None


def _with_definitions(term: Term, obligation: Obligation) -> list[Term]:
    names = obligation.domain.reach(term)
    return [term, *(d for d in obligation.domain.definitions if d.args[0].value in names)]


def as_matrices(claim: Syntax, environment: Environment) -> Environment | None:
    """The environment in which a claim in capitals alone is about matrices, if it may be."""
    if claim.op != "==":
        return None
    sides = _without_operand(*claim.args)
    names, parts = set(names_in(*sides)), list(subterms(*sides))
    if any(part.op not in _ALGEBRA for part in parts) or loose_indices(claim):
        return None
    if any(name.args and base(name) not in ("A", "W") for name in names):
        return None  # N₁ and X₁ are mostly numbers
    if not all(base(n).isupper() and not environment.namesakes(n) for n in names):
        return None
    if environment.bearing_on([claim]) or any(base(n) in environment.ranks for n in names):
        return None
    if any(not term.names for part in parts if part.op == "add" for term in part.args):
        return None  # P + 1 is a number
    if any(side.rational for side in claim.args):
        return None
    return replace(environment, ranks={base(n) + n.value * bool(n.args): 2 for n in names})


def _without_operand(left: Syntax, right: Syntax) -> tuple[Syntax, Syntax]:
    """The sides of `A B x = B A x` without the x that both act on."""
    if left.op == right.op == "mul" and left.args[-1] is right.args[-1]:
        if is_name(left.args[-1]) and base(left.args[-1]).islower():
            return left.with_args(left.args[:-1]), right.with_args(right.args[:-1])
    return left, right


def fails_for_matrices(claim: Syntax, environment: Environment) -> Result | None:
    """The result "refuted", if a claim in capitals, such as `A B = B A`, is false of matrices."""
    if len({*names_in(claim)}) < 2 or not (square := as_matrices(claim, environment)):
        return None
    try:
        obligation = obligation_for([claim], square)
    except Unclear:
        return None
    result = Result.of(judge(obligation.terms[0], obligation.context))
    return replace(result, environment=square) if result.status == "refuted" else None
