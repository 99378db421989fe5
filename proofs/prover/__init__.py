"""Judges a claim: proved by exact reasoning, refuted by a confirmed point, or undecided.

- `trusted` decides. With `derive.expr` and `numeric.eval.arb`, it is all that a verdict rests on.
- `search` suggests which theorem to apply and which points to try. A fault there can cost a
  verdict, but cannot make a wrong one.
- `verdicts` hands the search to the trusted part, and puts the outcome in words.
"""

from proofs.prover.search.trial_points import seems_true
from proofs.prover.trusted.kernel import proves
from proofs.prover.trusted.points import Counterexample
from proofs.prover.verdicts import (
    Verdict,
    find_counterexample,
    find_example,
    judge,
    methods_of_proof,
    quick_refutation,
    values_of,
)

__all__ = [
    "Counterexample",
    "Verdict",
    "find_counterexample",
    "find_example",
    "judge",
    "methods_of_proof",
    "proves",
    "quick_refutation",
    "seems_true",
    "values_of",
]
