"""Judges whether an equation or inequality follows from the one before it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from derive.errors import BadInput
from derive.expr.indices import free_indices
from derive.expr.term import FALSE, ZERO, Syntax, Term, call, negation, substitute
from derive.parser.elaborate.environment import Environment
from derive.printing.statement_echo import shown
from proofs.derivation.link_steps import Result, best_of, undecided
from proofs.derivation.obligations import conventions, may_be_defined, obligation_for_step
from proofs.derivation.smaller_claims import with_less_in_force
from proofs.prover import find_example, judge, proves
from proofs.prover.search.solve_equations import factors_of, multipliers

MAX_CONTEXTS = 2
NO_SOLUTION = "the equation before has no solution"


def judge_step(
    before: Syntax,
    after: Sequence[Syntax],
    unknowns: set[str],
    environment: Environment,
    starts: Sequence[Syntax],
) -> Result:
    """The result for an equation, given the one before it.

    `unknowns` are the letters being solved for: other factors may be divided out.
    """
    return best_of(
        [
            partial(_step, before, claim, unknowns, own, starts)
            for own in conventions(environment, [before, claim])
        ]
        for claim in after[: 1 if environment.is_literal else None]
    )


def follows_with_less_in_force(
    before: Syntax, after: Syntax, unknowns: set[str], environment: Environment
) -> Result | None:
    """The result "proved", if the equation is a multiple of the one before whatever is in force."""
    smaller = with_less_in_force(environment, [before], [after])
    for bare in islice(chain(smaller, [environment]), MAX_CONTEXTS):
        with suppress(BadInput, RecursionError):
            found = _step(before, after, unknowns, bare, (), is_quick=True)
            if found.status == "proved" and (not found.taken or may_be_defined(after, environment)):
                return found
    return None


def follows_alone(source: Syntax, claim: Syntax, unknowns: set[str], known: Environment) -> bool:
    """Whether a claim that is in force follows from another equation, once it is itself dropped."""
    definitions = tuple(d for d in known.definitions if (d.head, d.body) != claim.args)
    assumptions = tuple(a for a in known.assumptions if a is not claim)
    bare = replace(known, definitions=definitions, assumptions=assumptions)
    return (
        judge_step(source, [claim], unknowns or bare.letters([claim]), bare, ()).status == "proved"
    )


def _step(
    before: Syntax,
    after: Syntax,
    unknowns: set[str],
    environment: Environment,
    starts: Sequence[Syntax],
    is_quick: bool = False,
) -> Result:
    (old, _), (new, notes) = _cleared(before, environment), _cleared(after, environment)
    obligation = obligation_for_step(old, [old, new], environment, starts)
    first, second = _aligned(*obligation.terms)
    obligation = obligation.taking(*obligation.needs(first))
    for need in obligation.needs(second):  # 1 = 1/w may not take w ≠ 0, if 0 was a root
        solved = obligation.domain.assuming(first, negation(need))
        if need.names - unknowns or find_example(solved) is None:
            obligation = obligation.taking(need)
    gaps = [obligation.lowered(call("add", t.args[0], -t.args[1])) for t in (first, second)]
    facts = [*map(obligation.lowered, obligation.context.assumptions)]
    spare = [call("!=", f, 0) for f in factors_of(gaps[0], facts) if not _letters(f) & unknowns]
    if (
        spare
        and not environment.is_literal
        and find_example((divided := obligation.taking(*spare)).context.assuming(first)) is not None
    ):
        obligation = divided
    if proves(FALSE, obligation.context.assuming(first)):  # anything would follow
        return undecided(NO_SOLUTION)
    if first.op == second.op == "==" and find_example(obligation.context) is not None:
        for factor in multipliers(gaps[0], gaps[1], facts):
            if proves(call("==", gaps[1], call("mul", factor, gaps[0])), obligation.context):
                return Result("proved", "", (*obligation.notes, *notes))
    if is_quick:
        return undecided("it is no multiple of the equation before")
    verdict = judge(second, obligation.context.assuming(first))
    if verdict.status == "refuted" and obligation.elaborated.doubts:
        return undecided(obligation.elaborated.doubts[0])
    detail = verdict.detail.replace(", the left side", ", the line before holds, but the left side")
    return Result.of(replace(verdict, detail=detail), (*obligation.notes, *notes))


def _letters(term: Term) -> set[str]:
    return {
        spelling for name in term.names for spelling in (name, name.upper(), name.partition("_")[0])
    }


def _aligned(first: Term, second: Term) -> tuple[Term, Term]:
    """Two equations between vectors, as equations about the same entry."""
    own = [i for i in free_indices(second) if i not in free_indices(first)]
    others = [i for i in free_indices(first) if i not in free_indices(second)]
    for mine in own:
        if other := next((i for i in others if i.args[0] is mine.args[0]), None):
            others.remove(other)
            second = substitute(second, {mine: other})
    return first, second


def _cleared(equation: Syntax, environment: Environment) -> tuple[Syntax, tuple[str, ...]]:
    """The equation with `w = A⁻¹ b` as `A w = b`, and what that takes for granted."""
    ranks = environment.ranks_for([equation])
    for lone, other in (equation.args, equation.args[::-1]) if equation.op == "==" else ():
        sign, product = (-1, other.args[0]) if other.op == "neg" else (1, other)
        factors = [f for f in product.args if f.op != "times"] if product.op == "mul" else []
        wide = [f for f in factors if any(ranks.form(f))]
        if wide[1:] and wide[0].op == "pow" and wide[0].args[1].rational == -1 and lone is not ZERO:
            matrix = wide[0].args[0]
            if all(ranks.form(matrix)):
                rest = call("mul", sign, *(f for f in factors if f is not wide[0]))
                return call("==", call("mul", matrix, lone), rest), (
                    f"{shown(matrix)} is invertible",
                )
    return equation, ()
