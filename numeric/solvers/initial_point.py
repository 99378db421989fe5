"""Where to start: the best constant score, or a robust line for a loss with local minima."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from derive.errors import BadInput
from numeric.codegen.runtime.row_losses import best_constant, best_constants
from numeric.solvers.hessian_operators import hessian_from_rows
from numeric.solvers.problem import Array, Problem


def constant_start(problem: Problem) -> Array:
    w = np.zeros((problem.d, *problem.per_score))
    if problem.classes:
        logs = np.log(problem.class_shares + 1e-300)
        return problem.pack(w, logs - logs.mean())
    few = slice(None, None, problem.n // 1000 + 1)
    losses, shares = problem.losses[few], problem.shares[few] / problem.shares[few].sum()
    zeros = np.zeros((len(losses), *problem.per_score))
    if not problem.intercept and (problem.named_scores or np.isfinite(losses("loss", zeros)).all()):
        return w.ravel()
    if any(np.ptp(values) == 0 for values in (losses.y, *losses.data.values())):
        losses, shares = problem.losses, problem.shares  # the sample missed a rare label
    if problem.named_scores:
        score = best_constants(losses, shares, problem.width, precision=1e-2, sweeps=1)
    else:
        is_convex = "convex" in problem.code.traits
        score = np.array(best_constant(losses, shares, precision=1e-2, is_convex=is_convex))
    if np.isnan(score).any():
        raise BadInput(
            "found no score at which the loss of every sample is finite; "
            "if the labels are huge, scale them down"
        )
    if problem.intercept:
        return problem.pack(w, score)
    return _line_through(problem, np.full(problem.n, score), np.ones(problem.n))


def robust_start(problem: Problem) -> Array:
    """Roughly the line of least absolute deviations, by reweighting."""
    emphasis = np.ones(problem.n)
    for _ in range(12):
        theta = _line_through(problem, problem.losses.targets, emphasis)
        distances = np.abs(problem.scores(theta) - problem.losses.targets)
        emphasis = 1 / np.maximum(distances, np.median(distances) / 2 or 1)
    return theta


def _line_through(problem: Problem, targets: Array, emphasis: Array) -> Array:
    hessian = hessian_from_rows(replace(problem, l2=0.0), emphasis)
    return hessian.solve(problem.vjp(targets * emphasis * problem.shares))
