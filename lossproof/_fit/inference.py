"""Standard errors of a linear fit: which kind is valid, and the table that shows them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from html import escape
from typing import Any

import numpy as np
from scipy import stats

from derive.losses.loss import Loss
from derive.losses.spec import Request
from lossproof._fit.stored_loss import loss_of
from numeric.solvers import Problem, Solution
from numeric.solvers.covariance import NoCovariance, covariance
from numeric.solvers.dense_hessian import LARGEST_MATRIX
from numeric.solvers.problem import Array

# The generalised linear models, by the name of their loss or their distribution.
_KNOWN_DISPERSION = {"logistic", "logistic-margin", "probit", "cloglog", "softmax", "poisson"}
_KNOWN_DISPERSION |= {"bernoulli", "categorical"}
_FREE_DISPERSION = {"squared", "gaussian", "normal", "gamma", "tweedie"}
# The catalogue's other likelihoods.
_OF_SEVERAL_SCORES = {"gaussian", "student-t", "zero-inflated-poisson", "tobit"}


def inference(
    request: Request, problem: Problem, solution: Solution, kind: str | None, is_frequency: bool
) -> dict[str, Any]:
    """The covariance with how it was found, or else the "reason" for none, as plain data."""
    loss = loss_of(request)
    try:
        _refuse_invalid(problem, solution, kind)
        model = _model_of(loss)
        if model and not request.likelihood and _is_relinked(request):
            if kind == "model":
                raise NoCovariance("this link does not predict the mean; use covariance='sandwich'")
            model = None
        if kind == "model" and not model and loss.name != "custom":
            raise NoCovariance(f"the {loss.name} loss is no likelihood; use covariance='sandwich'")
        method: Any = "sandwich" if kind == "sandwich" else model
        method = method or ("observed" if kind == "model" else "sandwich")
        found = covariance(problem, solution.w, solution.b, method, is_frequency)
    except NoCovariance as reason:
        return {"reason": f"this fit has no covariance: {reason}"}
    # Student's t is exact for least squares. Elsewhere the normal limit is all that is known.
    is_exact = method == "dispersed" and loss.link is None and loss.name != "gamma"
    words = "sandwich (HC0)" if method == "sandwich" else "model-based"
    if method == "dispersed":
        words += f", with dispersion {found.dispersion:.6g}"
    if problem.weights is not None:
        words += "; weights " + ("count rows" if is_frequency else "are precisions")
    dof = found.residual_dof if is_exact else np.inf
    return {"covariance": found.matrix, "dof": dof, "method": words}


def _refuse_invalid(problem: Problem, solution: Solution, kind: str | None) -> None:
    reasons = {
        "covariance=None was given": kind is None,
        "a penalty biases the coefficients; set l2=0 and l1=0": problem.l1 or problem.l2,
        "the loss has a kink, where its second derivative says nothing; use the bootstrap": (
            "kinked" in problem.code.traits
        ),
        "there is no optimum": solution.status == "no optimum",
        "the solver stopped short of the optimum": solution.status == "stopped",
        f"there are over {LARGEST_MATRIX} coefficients": problem.size > LARGEST_MATRIX,
    }
    for reason, holds in reasons.items():
        if holds:
            raise NoCovariance(reason)


def _is_relinked(request: Request) -> bool:
    """Whether a catalogue loss was given another link, which changes only what it predicts."""
    return loss_of(request).link is not loss_of(replace(request, link=None)).link


def _model_of(loss: Loss) -> str | None:
    """How the model gives the covariance, if the loss is known to be a negative log-likelihood."""
    if len(loss.scores) > 1:
        return "observed" if loss.likelihood or loss.name in _OF_SEVERAL_SCORES else None
    if loss.likelihood is None and loss.name not in _KNOWN_DISPERSION | _FREE_DISPERSION:
        return None
    if loss.name in _FREE_DISPERSION:
        return "dispersed"
    return "expected" if loss.name in _KNOWN_DISPERSION else "observed"


@dataclass(frozen=True, repr=False)
class Summary:
    """A row for each coefficient, with the intercepts last. It prints as a table."""

    names: list[str]
    estimates: Array
    standard_errors: Array
    level: float
    dof: float  # of Student's t; infinite for the normal distribution
    method: str

    @property
    def statistics(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.estimates / self.standard_errors

    @property
    def p_values(self) -> Array:
        return 2 * stats.t.sf(np.abs(self.statistics), self.dof)

    @property
    def intervals(self) -> Array:
        half = stats.t.isf((1 - self.level) / 2, self.dof) * self.standard_errors
        return np.column_stack([self.estimates - half, self.estimates + half])

    def __repr__(self) -> str:
        percent, statistic = f"{100 * self.level:g}%", "z" if self.dof == np.inf else "t"
        heads = ["estimate", "std. error", statistic, "p", f"{percent} low", f"{percent} high"]
        columns = self.estimates, self.standard_errors, self.statistics, self.p_values
        cells = [[f"{value:.4g}" for value in row] for row in np.c_[*columns, self.intervals]]
        width = max(map(len, self.names))
        lines = [
            name.ljust(width) + "".join(cell.rjust(12) for cell in row)
            for name, row in zip(["", *self.names], [heads, *cells], strict=True)
        ]
        return "\n".join([*lines, f"Standard errors: {self.method}."])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"
