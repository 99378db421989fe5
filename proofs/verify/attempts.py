"""Which searches are tried for a loss, and in what order, until one gives verified code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from derive.errors import NotVerified
from derive.expr.term import add, has
from derive.losses.likelihood import summands
from derive.losses.loss import Loss
from derive.losses.loss_analysis import Analysis
from numeric.codegen.emit import formula_text
from numeric.eval.score_bounds import Bounds, excludes, has_gamma_of_score, ladder, ladder_in_pairs
from numeric.stabilise.search import Allowance, NoAccurateForm, OutOfWork
from proofs.verify.accuracy import named
from proofs.verify.report import VerifiedModule
from proofs.verify.stable_entries import is_scaled, is_tangled
from proofs.verify.stable_kernels import Effort

# What a search in floats may do before pairs are tried, which is a few seconds' worth. It may do so
# many times more where it usually succeeds: for one score, and for the catalogue.
PLAIN_WORK, _PATIENCE = 5000, 7
# A search that may not round z - y has two variables. If it succeeds at all, it does so early.
_UNROUNDED_WORK = 7500
_ATTEMPTS = 3

Attempt = Callable[[Effort], list[VerifiedModule]]


class Inaccurate(Exception):
    def __init__(self, what: str, points: Sequence[dict[str, float]]) -> None:
        self.what, self.points = what, points


def first_verified(analysis: Analysis, attempt: Attempt, effort: Effort) -> list[VerifiedModule]:
    """The modules of the first attempt that succeeds. Raises `NotVerified` if none does.

    A search in floats comes first, since its code is much the fastest. One in pairs of floats is
    surer, and follows if that runs long or, with several inputs, if it fails.
    """
    loss, is_typed = analysis.scalar, analysis.loss.name == "custom"
    work = PLAIN_WORK * (1 if is_typed and loss.has_named_inputs else _PATIENCE)
    if analysis.loss.is_multiclass or not (is_typed or loss.has_named_inputs):
        return _persevere(analysis, attempt, [{}], effort)
    if not loss.has_named_inputs:
        with suppress(OutOfWork):
            limited = replace(effort, allowance=Allowance(work))
            return _persevere(analysis, partial(_brief_if_unrounded, attempt), [{}], limited)
    elif not (has_gamma_of_score(loss) or is_tangled(loss)):  # floats seldom bear either
        for bounds in (rungs := ladder(loss, is_scaled(loss))):
            allowance = Allowance(work if bounds is rungs[-1] else PLAIN_WORK)
            with suppress(NotVerified, OutOfWork):
                return _persevere(analysis, attempt, [bounds], replace(effort, allowance=allowance))
    effort.progress("trying pairs of floats")
    in_pairs = replace(effort, in_pairs=True, by_residual=False, found={})
    return _persevere(analysis, attempt, ladder_in_pairs(loss), in_pairs)


def _brief_if_unrounded(attempt: Attempt, effort: Effort) -> list[VerifiedModule]:
    """An attempt that soon gives way to pairs, where z - y is exact, once that is the trouble."""
    allowance = effort.allowance if effort.by_residual else Allowance(_UNROUNDED_WORK)
    return attempt(replace(effort, allowance=allowance))


def _persevere(
    analysis: Analysis, attempt: Attempt, rungs: list[Bounds], effort: Effort
) -> list[VerifiedModule]:
    """The modules of an attempt, which is repeated with more care if the measurement rejects it.

    If several scores fail only far out, it is repeated within tighter bounds.
    """
    effort, attempts = replace(effort, bounds=rungs[0]), _ATTEMPTS
    while attempts:
        try:
            return attempt(effort)
        except NoAccurateForm as error:
            what = f"no accurate form of the {error.quantity} was found"
            failure = Inaccurate(what, [*map(named, error.points)])
            is_hopeless = True
        except Inaccurate as error:
            failure, is_hopeless = error, False
        beyond = partial(excludes, scores=analysis.scalar.scores)
        rungs = [r for r in rungs[1:] if all(beyond(r, point=p) for p in failure.points)] or rungs
        if rungs[0] != effort.bounds:
            effort = replace(effort, bounds=rungs[0])
            continue
        attempts, effort = 0 if is_hopeless else attempts - 1, replace(effort, found={})
        if effort.by_residual and _is_owed_to_the_residual(analysis.scalar, failure.points):
            effort = replace(effort, by_residual=False)
        else:
            effort = replace(effort, strictness=effort.strictness + 1)
    raise NotVerified(
        f"{failure.what} for {_extent(failure.points, analysis.loss)}, so no code was written. "
        "If you do not need that range, rule it out with --assume or --labels."
        + ("" if analysis.class_sum else _without_constants(analysis.scalar))
    )


def _is_owed_to_the_residual(loss: Loss, failures: Sequence[dict[str, float]]) -> bool:
    """Whether computing z - y first may have caused the failures.

    Its rounding is not excused at labels of 1 and -1, which count as exact, nor in an angle, which
    it can move by whole turns.
    """
    at_ones = all(abs(point.get("y", 0)) == 1 for point in failures)
    return not loss.labels.values and (at_ones or has(loss.unfolded, "sin", "cos"))


def _without_constants(loss: Loss) -> str:
    terms = summands(loss.formula)
    moving = [term for term in terms if "z" in loss.context.unfold(term).names]
    if loss.has_named_inputs or not any(term.names for term in terms if term not in moving):
        return ""
    shorter = formula_text(replace(loss, formula=add(*moving)))
    return f" Or leave out the terms without z, which change no derivative: {shorter}"


def _extent(points: Sequence[dict[str, float]], loss: Loss) -> str:
    parts, typed = [], {new.value: old.value for old, new in loss.standard_names.items()}
    for key in sorted(points[0], key=lambda name: name.partition("#")[0] != "z"):
        low, high = (f(point[key] for point in points) for f in (min, max))
        name = typed.get(key, key)
        parts.append(
            f"{name} = {low:.7g}" if low == high else f"{name} from {low:.4g} to {high:.4g}"
        )
    return ", ".join(parts)
