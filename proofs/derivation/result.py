"""What was found about one statement or one line of a derivation, as plain data."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from proofs.prover import Counterexample

# A conditional step holds only under a guess, and an unchecked line was not judged though it may be
# a claim. The last three make no claim, so they do not count towards a verdict.
Outcome = Literal[
    "proved",
    "refuted",
    "undecided",
    "unread",
    "conditional",
    "unchecked",
    "definition",
    "given",
    "shown",
]
UNSETTLED: tuple[Outcome, ...] = ("undecided", "unread", "conditional", "unchecked")


@dataclass(frozen=True)
class StepVerdict:
    verdict: Outcome
    reading: str
    detail: str = ""
    assumed: tuple[str, ...] = ()
    counterexample: dict[str, Any] | None = None
    line: int | None = None
    column: int | None = None
    cell: str | None = None  # in a notebook, such as "cell 3, line 2"
    slip: str | None = None
    correction: str | None = None

    @property
    def place(self) -> str:
        return self.cell or (f"line {self.line}" if self.line else "")

    @staticmethod
    def of(
        verdict: Outcome,
        reading: str,
        detail: str,
        assumed: Iterable[str],
        found: Counterexample | None,
    ) -> StepVerdict:
        from proofs.prover import values_of  # a reader of findings need not load the prover

        example = None
        if found:
            # JSON has no infinity, and a side may lie beyond the floats.
            left, right = (v if math.isfinite(v) else None for v in found.sides or (math.nan,) * 2)
            example = {"point": values_of(found), "left": left, "right": right}
        return StepVerdict(verdict, reading, detail, tuple(dict.fromkeys(assumed)), example)
