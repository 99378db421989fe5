"""A chain as aligned lines of LaTeX, for the formats whose lines have a fixed width."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from derive.document.nodes import Chain, Step
from derive.printing.latex import PAGE, Latex, latex, latex_lines, width

LONGEST_LEFT = 24


class AlignedLine(NamedTuple):
    left: str
    right: str  # from the alignment point on
    step: Step | None = None  # the one that ends on this line


def lines(chain: Chain) -> Iterator[AlignedLine]:
    """A chain as lines that are aligned at their relations.

    A left side that would leave no room gets lines of its own.
    """
    rows = list(chain.rows())
    lefts = {left: width(latex(left)) for left, _, right, _ in rows if left and right}
    widest = max(width(latex(right or left or step.claim)) for left, _, right, step in rows)
    allowed = max(LONGEST_LEFT, PAGE - widest - 3)
    margin = max((size for size in lefts.values() if size <= allowed), default=0)
    for left, op, right, step in rows:
        start, parts = "", []
        if left and right and lefts[left] <= allowed:
            start = latex(left)
        elif left:
            parts = latex_lines(left, PAGE - margin)
        if right:
            first, *rest = latex_lines(right, PAGE - margin - 3)
            parts += [f"{Latex().relation(op)} {first}", *rest]
        for position, part in enumerate(parts, start=1):
            yield AlignedLine(
                start * (position == 1), part, step if position == len(parts) else None
            )
