"""Judges whether an equation or inequality follows from the one before it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from derive.statement.setting import Setting
from derive.statement.syntax import is_name
from derive.statement.tensors import Misshapen, Unclear
from derive.term import ZERO, Term, call, free_indices, substitute
from proofs.derivation.links import Result, best_of, undecided
from proofs.derivation.posing import Posed, pose, settings
from proofs.prover import Verdict, find_example, judge, proves
from proofs.prover.solving import factors_of, multipliers


def judge_step(
    before: Term,
    after: Sequence[Term],
    unknowns: set[str],
    setting: Setting,
    starts: Sequence[Term],
) -> Result:
    """`unknowns` are the letters being solved for: other factors may be divided out."""
    return best_of(
        partial(_step, before, reading, unknowns, own, starts)
        for reading in after
        for own in settings(setting, [before, reading])
    )


def _step(
    before: Term, after: Term, unknowns: set[str], setting: Setting, starts: Sequence[Term]
) -> Result:
    (old, old_notes), (new, notes) = _cleared(before, setting), _cleared(after, setting)
    try:
        posed, first, second = _posed(old, new, setting, starts)
    except Unclear:
        try:
            posed, first, second = _posed(old, new, setting, ())
        except Misshapen as error:
            pose([old], setting)  # or else the fault is in the line before
            raise Misshapen(f"it is undefined: {error}") from None
    posed = posed.taking(*posed.needs(first, second))
    gaps = [posed.lowered(call("add", t.args[0], -t.args[1])) for t in (first, second)]
    spare = [call("!=", f, 0) for f in factors_of(gaps[0]) if not _letters(f) & unknowns]
    if (
        spare
        and find_example((divided := posed.taking(*spare)).context.assuming(first)) is not None
    ):
        posed = divided
    if first.op == second.op == "==" and find_example(posed.context) is not None:
        for factor in multipliers(*gaps):
            if proves(call("==", gaps[1], call("mul", factor, gaps[0])), posed.context):
                return Result(Verdict("proved"), (*posed.notes, *notes), after.args[1])
    verdict = judge(second, posed.context.assuming(first))
    if verdict.status == "refuted":
        if posed.meaning.doubts:
            return undecided(posed.meaning.doubts[0])
        detail = verdict.detail.replace(
            ", the left side", ", the line before holds, but here the left side"
        )
        return Result(replace(verdict, detail=detail), (), after.args[1])
    return Result(verdict, (*posed.notes, *old_notes, *notes), after.args[1])


def _letters(term: Term) -> set[str]:
    return {
        spelling for name in term.names for spelling in (name, name.upper(), name.partition("_")[0])
    }


def _posed(
    old: Term, new: Term, setting: Setting, starts: Sequence[Term]
) -> tuple[Posed, Term, Term]:
    """With the two equations about the same entry, if they are about vectors."""
    posed = pose([old, new], setting, starts)
    first, second = posed.terms
    own = [i for i in free_indices(second) if i not in free_indices(first)]
    others = [i for i in free_indices(first) if i not in free_indices(second)]
    for mine in own:
        if other := next((i for i in others if i.args[0] is mine.args[0]), None):
            others.remove(other)
            second = substitute(second, {mine: other})
    return posed, first, second


def _cleared(equation: Term, setting: Setting) -> tuple[Term, tuple[str, ...]]:
    """`w = A⁻¹ b` as `A w = b`."""
    ranks = setting.ranks_for([equation])
    for lone, other in (equation.args, equation.args[::-1]) if equation.op == "==" else ():
        sign, product = (-1, other.args[0]) if other.op == "neg" else (1, other)
        factors = [f for f in product.args if f.op != "times"] if product.op == "mul" else []
        wide = [f for f in factors if any(ranks.form(f))]
        if wide[1:] and wide[0].op == "pow" and wide[0].args[1].rational == -1 and lone is not ZERO:
            matrix = wide[0].args[0]
            if all(ranks.form(matrix)):
                rest = call("mul", sign, *(f for f in factors if f is not wide[0]))
                from derive.statement.display import shown

                return call("==", call("mul", matrix, lone), rest), (
                    f"{shown(matrix)} is invertible",
                )
    return equation, ()


def solved_name(equation: Term) -> Term | None:
    """The name that stands alone on the left, perhaps squared, as in σ² = ..."""
    left = equation.args[0]
    left = left.args[0] if left.op == "pow" and left.args[1].rational == 2 else left
    return left if is_name(left) else None
