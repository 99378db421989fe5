"""A handout or a lesson as data: what is claimed, why, and what the prover made of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Literal

from derive.context import Context
from derive.term import Term, call

Prose = tuple[str | Term, ...]
Kind = Literal["claim", "definition", "assumption"]


def prose(template: str, *parts: str | Term | Prose) -> Prose:
    """Words, with a formula or more words in place of each `{}`."""
    pairs = zip_longest(template.split("{}"), parts, fillvalue="")
    pieces = (p if isinstance(p, tuple) else (p,) for p in chain.from_iterable(pairs))
    return tuple(piece for piece in chain.from_iterable(pieces) if piece != "")


def listed(parts: Sequence[str | Term | Prose]) -> Prose:
    """a, b and c."""
    blanks = ["{}"] * len(parts)
    return prose(" and ".join(filter(None, [", ".join(blanks[:-1]), *blanks[-1:]])), *parts)


@dataclass(frozen=True)
class Step:
    claim: Term
    reason: Prose
    context: Context
    kind: Kind = "claim"
    # For a step between optima: the function of `TRANSFORMED` that takes one objective to the next.
    transform: Term | None = None
    status: str = "unjudged"  # only `proofs.steps` changes this
    conditions: tuple[Term, ...] = ()  # what the judge proved to justify a step between optima
    detail: str = ""

    @property
    def label(self) -> Prose:
        """The reason, after the status unless that is "proved", which has a mark instead."""
        if self.status == "proved":
            return self.reason
        return prose("{}: {}", self.status, self.reason) if self.reason else (self.status,)


TRANSFORMED = Term("sym", (), "#t")


@dataclass(frozen=True)
class Chain:
    """Steps set as one display. A step that starts where the last one ended continues its line."""

    steps: tuple[Step, ...]

    def rows(self) -> Iterator[tuple[Term | None, str, Term | None, Step]]:
        """Left side, relation and right side. A claim that is no relation is all left side."""
        last = None
        for step in self.steps:
            if step.claim.op in ("and", "or"):
                yield step.claim, "", None, step
                continue
            left, right = step.claim.args
            yield None if left is last else left, step.claim.op, right, step
            last = right


@dataclass(frozen=True)
class Paragraph:
    text: Prose


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    style: Literal["line", "dashed", "points"] = "line"


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    log_x: bool = False
    log_y: bool = False
    x_ticks: tuple[str, ...] = ()  # names for x = 0, 1, 2 and so on


@dataclass(frozen=True)
class Figure:
    plots: tuple[Plot, ...]  # side by side
    caption: str


Block = Paragraph | Chain | Table | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: tuple[Block, ...]


@dataclass(frozen=True)
class Document:
    title: str
    sections: tuple[Section, ...]

    @property
    def steps(self) -> list[Step]:
        chains = (b for s in self.sections for b in s.blocks if isinstance(b, Chain))
        return [step for block in chains for step in block.steps]

    @property
    def tally(self) -> str:
        counts = Counter(step.status for step in self.steps)
        parts = [f"{counts.pop('proved', 0)} steps proved"]
        for status, count in counts.items():
            is_noun = status in ("definition", "assumption")
            parts.append(f"{count} {status}{'s' * (is_noun and count > 1)}")
        return ", ".join(parts)

    @property
    def legend(self) -> str:
        """Empty if there are no steps."""
        ticks = "A tick marks a step that lossproof proved by exact reasoning"
        return f"{ticks}: {self.tally}." if self.steps else ""

    @property
    def verdict(self) -> str:
        statuses = {step.status for step in self.steps}
        return next((s for s in ("refuted", "undecided", "unjudged") if s in statuses), "proved")


def say(template: str, *parts: str | Term | Prose) -> Paragraph:
    return Paragraph(prose(template, *parts))


@dataclass
class Working:
    """A chain as it is written, one right-hand side after another."""

    current: Term
    context: Context
    steps: list[Step] = field(default_factory=list)

    def to(self, result: Term, reason: str | Prose, op: str = "==") -> Working:
        if result is not self.current:
            claim = call(op, self.current, result)
            self.steps.append(Step(claim, prose("{}", reason), self.context))
            self.current = result
        return self

    @property
    def chain(self) -> Chain:
        return Chain(tuple(self.steps))


def stated(*steps: Step | Working) -> Chain:
    """Several short chains as one display."""
    return Chain(
        tuple(s for part in steps for s in ([part] if isinstance(part, Step) else part.steps))
    )


def definition(equation: Term, context: Context, reason: str | Prose = ()) -> Step:
    return Step(equation, prose("{}", reason), context, "definition")
