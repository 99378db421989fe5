"""Judges a written derivation, each step against the one before it.

What a line is meant as is a guess from its look and the prose near it, and is always reported:

- `walk`, `chains`: the lines in turn, as links between sides.
- `definitions`, `scope`: when a line defines a name or sets a condition, and for how long.
- `solving`: when a line is an equation to solve, and what it should follow from.
- `unjudged`: when a line that looks like one of those is a claim after all.

Whether it holds is for the prover alone:

- `posing`: a step as a claim, on the domain that the author means.
- `links`, `equations`, `constants`: a side against a side, an equation against an equation, and
  steps that hold up to a constant.
- `excuses`: steps that follow from an earlier slip, or from labels that were not stated.
- `slips`: what went wrong, and the corrected line.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from derive.notation.lexer import refuse_lost_backslashes
from derive.written.script import read_script
from proofs.derivation.walk import Walk
from proofs.findings import Finding


def findings(
    text: str, suffix: str = "", assume: Sequence[str] = (), _: Callable[[str], None] | None = None
) -> tuple[Finding, ...]:
    if not suffix:  # perhaps a Python string
        refuse_lost_backslashes(text)
    found = Walk(read_script(text, suffix, assume), assume).findings()
    return tuple(sorted(found, key=lambda finding: finding.line or 0))
