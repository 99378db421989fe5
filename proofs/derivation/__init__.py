"""Judges a written derivation, each step against the one before it.

walk         what each line is: a definition, a condition, a claim or an equation to solve
scope        which definitions and conditions are in force
posing       a step as a claim for the prover, on the domain that the author means
links        one side against the side before
equations    one equation against the equation before
constants    steps that hold up to a constant: `+ const`, `∝` and `argmax`
slips        what went wrong, and the corrected line
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from derive.written.script import read_script
from proofs.derivation.walk import Walk
from proofs.findings import Finding


def findings(
    text: str, suffix: str = "", assume: Sequence[str] = (), _: Callable[[str], None] | None = None
) -> tuple[Finding, ...]:
    found = Walk(read_script(text, suffix, assume), assume).findings()
    return tuple(sorted(found, key=lambda finding: finding.line or 0))
