"""Mistakes that one step of training shows, at each of the points where it was taken."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from proofs.checker.consistency.derivative_mistakes import is_close, multiple
from proofs.checker.consistency.training_round import Round
from proofs.checker.consistency.training_step import TrainingStep, cosine, is_a_weight, name_of
from proofs.checker.consistency.trials import shaken
from proofs.checker.inputs.experiment import Failure
from proofs.checker.inputs.specs import Path
from proofs.checker.load.assignments import assignments, moves, stored_names, variables_in

_FEWEST = 3  # entries, for a direction that agrees to be no accident


def never_moved(steps: Sequence[TrainingStep]) -> tuple[str, bool] | None:
    """Weights whose update runs and adds nothing, though the others depend on them.

    With them comes whether rounding shows that its terms cancel. If not, they may only be frozen.
    """
    if not (always := set.intersection(*({*_unmoved(step)} for step in steps))):
        return None
    path = min(always, key=name_of)
    return name_of(path), any(path in step.base.moved for step in steps)


def _unmoved(step: TrainingStep) -> Iterator[Path]:
    before, lines = step.base.before, step.base.lines
    updates = (moved for moved, amount in moves(step.routine.node) if amount.lineno in lines)
    updated = {name.lstrip(".") for moved in updates for name in moved} & _assigned(step)
    named = [p for p in before if is_a_weight(p) and name_of(p) in updated and before[p].size > 1]
    with suppress(Failure, KeyError, ValueError):
        for path in (path for path in named if _is_still(step, step.base, path)):
            # Weights that start at 0 would stop each other's gradients.
            own = step.round(step.start | {p: shaken(0 * before[p], p, 2) for p in named})
            other = step.round({p: own.before[p] for p in {*step.start, *named} - {path}})
            matters = not np.allclose(step.change(own), step.change(other), 1e-3, 1e-15)
            yield from [path] * (matters and _is_still(step, own, path))


def _assigned(step: TrainingStep) -> set[str]:
    """The variables and attributes that the loop's body assigns."""
    loop = step.base.loop
    pairs = (pair for statement in (loop.body if loop else ()) for pair in assignments(statement))
    return {name.lstrip(".") for own, _ in pairs for target in own for name in stored_names(target)}


def _is_still(step: TrainingStep, own: Round, path: Path) -> bool:
    change = abs(own.after[path] - own.before[path]).max()
    return bool(change < 1e-9 * abs(step.change(own)).max())


def astray(steps: Sequence[TrainingStep], key: Path) -> tuple[Path, Path] | None:
    """Weights that go straight down a number's gradient, and others whose step is not along it."""
    ways = [dict(_ways(step, key)) for step in steps]
    right, wrong = (
        [path for path in ways[0] if all(own.get(path) is outcome for own in ways)]
        for outcome in (True, False)
    )
    return (right[0], wrong[0]) if right and wrong else None


def may_stray(steps: Sequence[TrainingStep], key: Path, path: Path, keys: Sequence[Path]) -> bool:
    """Whether some weights may be meant to leave a loss's gradient.

    They may have momentum or a mask, or the loop may serve a second loss, as a GAN's does.
    """
    step = steps[0]
    before, gradients = step.base.before, step.by_array(step.derivatives[key])
    amounts = (variables_in(amount) for _, amount in moves(step.routine.node))
    sources = {name.lstrip(".") for name in step.routine.sources(set().union(*amounts))}
    carried = (p for p, array in before.items() if array.any() and not is_a_weight(p))
    has_momentum = bool({*map(name_of, carried)} & sources & _assigned(step))
    has_mask = np.any((step.by_array(step.change(step.base))[path] == 0) & (gradients[path] != 0))
    own = {other for other, follows in _ways(step, key) if follows}
    rivals = (other for k in keys for other, follows in _ways(step, k) if follows)
    has_rival = not own.issuperset(rivals) or not all(map(np.any, gradients.values()))
    return bool(has_momentum or has_mask or has_rival)


def _ways(step: TrainingStep, key: Path) -> Iterator[tuple[Path, bool]]:
    """For each array that shows it, whether it moves down the gradient, but for a decay."""
    parts = map(step.by_array, (step.change(step.base), step.derivatives[key]))
    changes, gradients, weights = *parts, step.by_array(step.sampled(step.start))
    for path, change in changes.items():
        gradient = gradients[path]
        if is_a_weight(path) and np.count_nonzero(abs(gradient) > 1e-7) >= _FEWEST:
            if cosine(change, gradient) < -0.99999:
                yield path, True
            elif not _is_spanned(change, gradient, weights[path], np.sign(weights[path])):
                yield path, False


def _is_spanned(vector: np.ndarray, gradient: np.ndarray, *decays: np.ndarray) -> bool:
    bases = (np.column_stack([gradient, decay]) for decay in decays)
    misses = (vector - basis @ np.linalg.lstsq(basis, vector)[0] for basis in bases)
    return any(np.linalg.norm(miss) < 0.02 * np.linalg.norm(vector) for miss in misses)


def penalty_ratio(steps: Sequence[TrainingStep], key: Path) -> float | None:
    """How many times as much a loss's own penalty weighs in the step as it does in that loss."""
    first, *others = ratios = [_penalty_ratio(step, key) for step in steps]
    is_steady = np.isfinite(ratios).all() and np.allclose(others, first, 0.02, 0.01)
    return first if is_steady else None


def _penalty_ratio(step: TrainingStep, key: Path) -> float:
    """With features of 0, a first layer's gradient is that of its penalty alone."""
    penalty, weights = step.without_features.get(key), step.sampled(step.start)
    if penalty is None:
        return np.nan
    for decay in (weights, np.sign(weights)):
        rates = penalty / decay
        alike = (np.isclose(rates, rate, 1e-3, 0) for rate in rates if abs(rate) > 1e-7)
        rows = max(alike, key=np.count_nonzero, default=np.zeros(0, bool))
        if rows.sum() >= _FEWEST:
            data, change = (step.derivatives[key] - penalty)[rows], step.descent(step.base)[rows]
            basis = np.column_stack([data, penalty[rows]])
            factors = np.linalg.lstsq(basis, change)[0]
            miss = np.linalg.norm(change - basis @ factors)
            if abs(data).max() > 1e-5 and miss < 0.01 * np.linalg.norm(data * factors[0]):
                return float(factors[1] / factors[0])
    return np.nan


def adds_one_number(steps: Sequence[TrainingStep], key: Path) -> bool:
    """Whether the step is down a gradient, but for one number that is added to every weight."""
    for step in steps:
        change = step.change(step.base)
        basis = np.column_stack([step.derivatives[key], np.ones(len(change))])
        factors = np.linalg.lstsq(basis, change)[0]
        miss = np.linalg.norm(change - basis @ factors)
        if len(change) < _FEWEST or factors[0] >= 0 or miss > 1e-5 * abs(factors[1]):
            return False
    return True


def hessian_fault(steps: list[TrainingStep]) -> tuple[str | None, str] | None:
    """The matrix that Newton's method inverts must be the derivative of the gradient beside it."""
    faults: list[tuple[str | None, str]] = []
    for step in steps:
        matrix, true = step.hessian(step.base), -step.derivatives[()]
        outside = ~np.eye(len(matrix), dtype=bool)
        rate = (
            multiple(true[outside], matrix[outside])
            if len(matrix) > 2
            else multiple(true.ravel(), matrix.ravel())
        )
        excess = np.diag(matrix) - np.diag(true) / (rate or 1)
        is_damped = (
            np.ptp(excess) < 0.01 * abs(np.diag(matrix)).max()
            and excess.min() > -0.01 * abs(np.diag(matrix)).max()
        )
        if not (rate and is_damped):
            faults.append(
                (None, "the matrix that it inverts is not the derivative of its gradient")
            )
        elif rate < 0:
            faults.append(
                (
                    "sign",
                    (
                        "its Newton step goes the wrong way: the Hessian or the step has the "
                        "wrong sign"
                    ),
                )
            )
        elif not any(
            is_close(np.asarray(rate), v)
            for v in (np.ones(1), *step.base.after.values())
            if v.size == 1
        ):
            sizes = {size for array in step.values.values() for size in array.shape if size > 2}
            if any(
                is_close(np.asarray(rate), np.asarray(k))
                for size in sizes
                for k in (size, 1 / size)
            ):
                faults.append(
                    (
                        "missing-1/n",
                        "one of its gradient and its Hessian is a sum, and the other a mean",
                    )
                )
    return faults[0] if len(faults) == len(steps) else None
