"""Judges one statement, exactly as it stands: nothing is assumed that was not stated."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from derive.errors import BadInput, Unclear, Undecided
from derive.expr.term import TRUE, Syntax, as_term, call, has, integer_condition, substitute, symbol
from derive.parser.ambiguous_spellings import doubtful_spelling
from derive.parser.ast import DERIVATIVES
from derive.parser.elaborate.claims import elaborate
from derive.parser.elaborate.environment import Environment
from derive.parser.infer_samples import with_samples
from derive.parser.read_statement import Statement, read_statement
from derive.printing.statement_echo import shown, with_norms_named
from proofs.derivation.chains import Rival
from proofs.derivation.link_steps import (
    as_matrices,
    row_and_column,
)
from proofs.derivation.obligations import obligation_for
from proofs.derivation.result import StepVerdict
from proofs.derivation.rival_readings import first_failure, in_other_shapes, may_be_imaginary
from proofs.prover import Verdict, judge
from proofs.timeouts import time_limit

SECONDS = 15
_UNSTATED = "it holds only as it is read below; write the limits of each sum, or declare the shapes"


def findings(text: str, assume: Sequence[str], _: Callable[[str], None]) -> tuple[StepVerdict]:
    with time_limit(SECONDS):
        return (judge_statement(text, assume),)


def judge_statement(text: str, assume: Sequence[str] = ()) -> StepVerdict:
    statement = read_statement(text, assume)
    claim, *others = statement.claims
    environment, notes = statement.environment, list[str]()
    if len(environment.bearing_on([claim])) < len(environment.assumptions):
        with suppress(Unclear, Undecided):  # raises if they contradict each other
            judge(TRUE, obligation_for(environment.assumptions, environment).context)
    verdict = _verdict(claim, statement, notes)
    is_undefined = verdict.counterexample and not verdict.counterexample.sides
    if is_undefined and (square := as_matrices(claim, environment)):
        # A⁻¹ is undefined at the number 0, but to write it of a matrix says that it exists.
        verdict = _verdict(claim, replace(statement, environment=square), notes)
        notes.append("the capitals are matrices")
    if verdict.status == "undecided":
        verdict = _with_values(claim, statement) or verdict
    for other in others if verdict.status != "proved" else ():
        if _verdict(other, statement, []).status == "proved":
            detail = f"it is true if read as {shown(other)}; add brackets to say which you mean"
            verdict = Verdict("undecided", detail)
            break
    if verdict.status == "proved" and (guess := _guess_in(text, claim, statement, bool(notes))):
        verdict = Verdict("undecided", guess)
    if verdict.status == "proved" and (turned := _turned(claim, environment)):
        verdict = Verdict("undecided", turned)
    if verdict.status == "refuted" and (name := _sized_identity(claim, environment)):
        verdict = Verdict("undecided", f"{name} may be the identity; if it is, write I")
    given = [
        *(call("==", d.head, d.body) for d in environment.definitions),
        *environment.assumptions,
    ]
    notes += [
        *(text for text in map(shown, given) if f"{text} for every " not in ";".join(notes)),
        *(f"{name} is symmetric" for name in sorted(environment.symmetric)),
    ]
    notes += environment.ranks_for([claim]).described()
    reading = shown(with_norms_named(claim, environment.ranks_for([claim]).form))
    return StepVerdict.of(verdict.status, reading, verdict.detail, notes, verdict.counterexample)


def _guess_in(text: str, claim: Syntax, statement: Statement, is_guessed: bool) -> str:
    """What the proof rests on that the statement does not say, if anything."""

    def holds(rival: Environment) -> bool:
        return _verdict(claim, replace(statement, environment=rival), []).status == "proved"

    literal = replace(statement.environment, is_literal=True)
    rivals = [Rival(literal, _UNSTATED)] * is_guessed
    problem = first_failure([*rivals, *in_other_shapes([claim], literal, {})], holds)
    if may_be_imaginary(claim, literal):
        return 'i may be the imaginary unit; if it is real, assume "i in R"'
    return doubtful_spelling(text) or re.sub(r"add \{assume (.*)\}", r'assume "\1"', problem)


def _sized_identity(claim: Syntax, environment: Environment) -> str | None:
    """A matrix named like I_d, which is read as any other."""
    ranks = environment.ranks_for([claim])
    sized = (name for name in sorted(claim.names) if re.fullmatch(r"I_\w", name))
    return next((name for name in sized if ranks.rank(symbol(name)) == 2), None)


def _turned(claim: Syntax, environment: Environment) -> str | None:
    """Why `xᵀ = ∇f = x` cannot hold, though each of its equations can."""
    earlier: list[Syntax] = []
    for before, after in pairwise(claim.args if claim.op == "and" else ()):
        is_chained = before.op == after.op == "==" and before.args[1] is after.args[0]
        earlier = [*earlier, before.args[0]] if is_chained else []
        middle, last = after.args[0], after.args[-1]
        if turned := row_and_column(earlier, middle, last, environment):
            return turned
    return None


def _with_values(claim: Syntax, statement: Statement) -> Verdict | None:
    """The verdict with a number in the place of a letter that is assumed to be it, or is whole."""
    environment = statement.environment
    for assumption in environment.assumptions:
        letter, value = assumption.args[:: 1 if assumption.op == "==" else -1][:2]
        is_whole = assumption is integer_condition(letter)
        if letter.op != "sym" or environment.definitions or has(claim, *DERIVATIVES, "lim"):
            continue
        is_given = assumption.op == "==" and value.op == "num"
        for number in map(as_term, (1, 2, 3)) if is_whole else [value] * is_given:
            others = (a for a in environment.assumptions if a is not assumption)
            own = replace(
                environment, assumptions=tuple(substitute(a, {letter: number}) for a in others)
            )
            instance = substitute(claim, {letter: number})
            with suppress(BadInput):  # the other assumptions rule this number out
                found = _verdict(instance, Statement((instance,), own), [])
                if found.status == "refuted" or (found.status == "proved" and is_given):
                    return replace(
                        found, detail=f"with {shown(letter)} = {shown(number)}, {found.detail}"
                    )
    return None


def _verdict(claim: Syntax, statement: Statement, notes: list[str]) -> Verdict:
    """The verdict on one reading. Each letter that is read as a size is added to the notes."""
    if claim.op == "and":
        verdicts = [_verdict(part, statement, notes) for part in claim.args]
        return min(verdicts, key=lambda v: ("refuted", "undecided", "proved").index(v.status))
    try:
        environment = with_samples(statement.environment, [claim])
        elaborated = elaborate(
            [claim], environment, environment.ranks_for([statement.claims[0], claim])
        )
        verdict = judge(elaborated.terms[0], elaborated.context)
    except (Unclear, Undecided) as error:
        return Verdict("undecided", str(error))
    notes += elaborated.conventions
    if verdict.status == "refuted" and elaborated.doubts:
        return Verdict("undecided", elaborated.doubts[0])
    if verdict.status == "proved" and elaborated.provisos:
        provisos = "; ".join(elaborated.provisos)
        return Verdict("undecided", f"it is true provided that {provisos}")
    return verdict
