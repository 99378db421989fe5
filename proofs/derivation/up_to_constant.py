"""Steps that hold only up to a constant: `+ const`, `∝`, and those between optima."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from derive.errors import BadInput
from derive.expr.context import Context
from derive.expr.differentiate import differentiate
from derive.expr.functions import log
from derive.expr.indices import free_indices
from derive.expr.term import (
    ONE,
    Syntax,
    Term,
    call,
    fresh_index,
    has,
    rewrite,
    substitute,
    subterms,
)
from derive.parser.ast import base, is_name, names_in
from derive.parser.elaborate.environment import Environment
from derive.printing.statement_echo import shown
from proofs.derivation.link_steps import Result, best_of, undecided
from proofs.derivation.obligations import Obligation, conventions, obligation_for
from proofs.derivation.unspecified import as_joint
from proofs.prover import find_example, judge, proves, seems_true
from proofs.prover.search.solve_equations import multipliers

_KINKED = ("abs", "max", "min", "sign", "sqrt", "cases", "indicator", "norm1", "norm2")


def without_constant(term: Syntax, environment: Environment, known: set[str]) -> Syntax:
    """The term without its `+ const`, or its `+ C` unless that is a known letter."""

    def is_constant(part: Syntax) -> bool:
        name = -part if part.op == "neg" else part
        is_spelled = is_name(name) and re.fullmatch(r"(?:[cC]onst(?:ant)?s?|C)(?:_.*)?", base(name))
        return bool(is_spelled) and base(name) not in known and not environment.namesakes(name)

    rest = [part for part in term.args if not is_constant(part)]
    if term.op != "add" or len(rest) in (0, len(term.args)):
        return term
    return call("add", *rest) if rest[1:] else rest[0]


def has_constant(term: Syntax, environment: Environment) -> bool:
    return without_constant(term, environment, set()) is not term


def judge_up_to_constant(
    before: Syntax, relation: str, after: Syntax, variables: set[str], environment: Environment
) -> Result:
    """The result for two sides that may differ by a constant.

    `∝` allows a factor, or a term, as it often does for a log-likelihood.
    """
    if not variables:
        return undecided("it is not clear what the constant does not depend on")
    own = next(conventions(environment, [before, after]))
    is_log = any(has(t, "log") for t in own.with_bodies([before, after])) or "ell" in before.names
    gaps = [call("div", before, after)] * (relation == "∝")
    gaps += [call("add", before, -after)] * (relation != "∝" or (is_log and not own.is_literal))
    own = _with_free(variables, own)
    if not own.letters([before, after]) & variables:
        return undecided("it is not clear what the constant does not depend on")
    return best_of([partial(_is_constant, gap, variables, own)] for gap in gaps)


def judge_same_optimum(
    before: Syntax, after: Syntax, variables: set[str], environment: Environment
) -> Result:
    """The result for an objective from which constant terms and positive factors were dropped."""
    own = _with_free(variables, next(conventions(environment, [before, after])))
    found = best_of([[partial(_optima, [before, after], ">", variables, own, may_take_logs=False)]])
    return replace(found, detail=found.detail or "up to a constant and a positive factor")


def _with_free(variables: set[str], environment: Environment) -> Environment:
    """The environment in which the variables move freely, even those that name something."""
    kept = tuple(d for d in environment.definitions if base(d.name) not in variables)
    return replace(environment, definitions=kept)


def _is_constant(gap: Syntax, variables: set[str], environment: Environment) -> Result:
    obligation = obligation_for([gap], environment, ())
    obligation = obligation.taking(*obligation.needs(*obligation.terms))
    verdict = judge(*_sameness(obligation.lowered(obligation.terms[0]), variables, obligation))
    if verdict.status == "refuted" and obligation.elaborated.doubts:
        return undecided(obligation.elaborated.doubts[0])
    names = ", ".join(sorted(variables))
    if verdict.status == "refuted":
        detail = f"what was dropped changes with {names}: {verdict.detail}"
        return Result("refuted", detail, (), verdict.counterexample)
    detail = f"up to a constant in {names}" if verdict.status == "proved" else verdict.detail
    return Result(verdict.status, detail, obligation.notes)


def _is_variable(term: Term, variables: set[str]) -> bool:
    names = {spelling for name in variables for spelling in (name, name.lower())}
    if term.op not in ("sym", "at", "index"):
        return False
    is_opaque = any(sign in term.value for sign in "([⁻")  # it may depend on anything
    if re.match(r"(?:p|P|Pr)#[^(]*#\(\)\([^#]*$", term.value):  # a joint probability lists it all
        return any(f":{name}(" in term.value for name in names)
    is_opaque |= not names.isdisjoint(term.value.split("_")[1:])  # as z_q does on q
    return is_opaque or re.sub(r"(?:_\d+)+$", "", term.value) in names


def _moves(term: Term, variables: set[str]) -> bool:
    return any(_is_variable(part, variables) for part in subterms(term))


def _sameness(term: Term, variables: set[str], obligation: Obligation) -> tuple[Term, Context]:
    """The claim that it is the same at any two values of the variables."""

    def moved(whole: Term) -> Term:
        return rewrite(
            whole, lambda t: Term(t.op, t.args, f"{t.value}′") if _is_variable(t, variables) else t
        )

    there = [moved(obligation.lowered(assumption)) for assumption in obligation.context.assumptions]
    return call("==", term, moved(term)), obligation.context.assuming(
        *(a for a in there if a not in obligation.context.assumptions)
    )


def judge_optima(before: Syntax, after: Syntax, environment: Environment) -> Result:
    """The result for a step from one optimum to another.

    Taking a log, adding a constant and scaling keep an optimum; a negative scale turns it.
    """
    variables = set(map(base, names_in(*before.args[1:])))
    if not variables or before.args[1:] != after.args[1:]:
        return undecided("the two optima are not over the same variables")
    bodies = [before.args[0], after.args[0]]
    direction = ">" if before.op == after.op else "<"
    own = _with_free(variables, next(conventions(environment, bodies)))
    joint = as_joint(bodies, own)
    is_listed = all(variables <= own.letters([body]) for body in bodies)
    pairs = [bodies, joint] if joint != bodies and is_listed else [bodies]
    result = best_of([[partial(_optima, pair, direction, variables, own) for pair in pairs]])
    return (result.status == "undecided" and _moved_optimum(before, after, own)) or result


def _moved_optimum(before: Syntax, after: Syntax, environment: Environment) -> Result | None:
    """The result "refuted", if the new objective is not level at an optimum of the old.

    A point where a convex function of one number is level is a minimum.
    """
    (old, variable, *others), new = before.args, after.args[0]
    inside = environment.with_bodies([old, new])
    is_plain = is_name(variable) and not others and not environment.bearing_on([variable])
    if (
        not is_plain
        or any(has(t, *_KINKED) for t in inside)
        or any(environment.ranks_for(inside).form(variable))
    ):
        return None
    if environment.letters([new]) - environment.letters([old]):
        return None  # a new letter may have taken in the old constants
    slopes = [call("diff", body, variable) for body in (old, new)]
    bend = call(">=" if before.op == "argmin" else "<=", call("diff", slopes[0], variable), 0)
    with suppress(BadInput):
        obligation = obligation_for([bend, *(call("==", s, 0) for s in slopes)], environment, ())
        convex, *level = obligation.terms
        needs = obligation.needs(convex)
        if obligation.elaborated.doubts or any(_moves(need, {base(variable)}) for need in needs):
            return None
        context = obligation.taking(*needs).context
        if proves(convex, context):
            found = Result.of(judge(level[1], context.assuming(level[0])))
            detail = (
                f"the old objective has an optimum where the new one is not level: {found.detail}"
            )
            return replace(found, detail=detail) if found.status == "refuted" else None
    return None


def _optima(
    bodies: list[Syntax],
    direction: str,
    variables: set[str],
    environment: Environment,
    may_take_logs: bool = True,
) -> Result:
    obligation = obligation_for(bodies, environment, ())
    obligation = obligation.taking(*obligation.needs(obligation.terms[0]))
    old, new = map(obligation.lowered, obligation.terms)
    if not _moves(old, variables):
        return undecided("the objective is not written in terms of its variables")
    is_likelihood = _are_products(obligation, old, new) or bool(obligation.elaborated.doubts)
    for need in obligation.needs(obligation.terms[1]):
        if _moves(need, variables) and not is_likelihood and not proves(need, obligation.context):
            return undecided(
                f"the new objective needs {shown(need)}, which the optimum may not meet"
            )
        obligation = obligation.taking(need)
    if find_example(obligation.context) is None:
        return undecided("found no point at which both objectives are defined")
    for first, second in ((old, new), (log(old), new), (old, log(new)))[
        : 3 if may_take_logs else 1
    ]:
        own = (
            obligation.taking(*obligation.needs(first, second))
            if _are_products(obligation, old, new)
            else obligation
        )
        for scale in _scales(first, second, variables):
            same = _sameness(second - scale * first, variables, own)
            if seems_true(*same) and proves(*same):
                verdict = judge(call(direction, scale, 0), own.context)
                if verdict.status == "refuted" and proves(call(direction, 0, scale), own.context):
                    detail = (
                        f"the objective is scaled by {shown(scale)}, so its maximum and minimum"
                    )
                    detail += " change places" if direction == ">" else " stay as they were"
                    return Result("refuted", detail, (), verdict.counterexample)
                if verdict.status == "proved":
                    return Result("proved", "", own.notes)
    return undecided("found no log, shift or scale that takes one objective to the other")


def _are_products(obligation: Obligation, *objectives: Term) -> bool:
    """Whether they hold a likelihood, whose factors are then taken to be positive."""
    return (
        any(part.op == "prod" for part in subterms(*objectives))
        and not obligation.elaborated.doubts
    )


def _scales(first: Term, second: Term, variables: set[str]) -> Iterator[Term]:
    yield from (ONE, -ONE)
    yield from (m for m in multipliers(first, second) if not _moves(m, variables))
    variable = next((t for t in subterms(first) if _is_variable(t, variables)), None)
    if variable is not None and variable.op != "index":
        variable = substitute(variable, {i: fresh_index(i.args[0]) for i in free_indices(variable)})
        for scale in multipliers(differentiate(first, variable), differentiate(second, variable)):
            if not _moves(scale, variables):
                yield scale
