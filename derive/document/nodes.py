"""A handout or a lesson as data: what is claimed, why, and what the prover made of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from typing import Literal

from derive.document.figures import Figure, Sliders
from derive.errors import BadInput
from derive.expr.context import Context
from derive.expr.term import RELATIONS, Term, call
from derive.printing import latex, unicode

Prose = tuple[str | Term, ...]
Kind = Literal["claim", "definition", "assumption"]


class Link(str):
    """Words that refer to a lesson, or to one of its theorems.

    As a string it says in full where to look, for the formats that cannot link.
    """

    words: str
    target: tuple[str, str]  # the lesson's name, and the theorem's or ""

    @classmethod
    def to(cls, target: tuple[str, str], words: str, in_full: str) -> Link:
        link = cls(in_full)
        link.words, link.target = words, target
        return link


def prose(template: str, *parts: str | Term | Prose) -> Prose:
    """Words, with a formula or more words in place of each `{}`."""
    pairs = zip_longest(template.split("{}"), parts, fillvalue="")
    pieces = (p if isinstance(p, tuple) else (p,) for p in chain.from_iterable(pairs))
    return tuple(piece for piece in chain.from_iterable(pieces) if piece != "")


def in_words(text: Prose) -> str:
    return "".join(part if isinstance(part, str) else unicode(part) for part in text)


def listed(parts: Sequence[str | Term | Prose]) -> Prose:
    """The parts as a list in words: a, b and c."""
    blanks = ["{}"] * len(parts)
    return prose(" and ".join(filter(None, [", ".join(blanks[:-1]), *blanks[-1:]])), *parts)


def from_above(*used: Term) -> Prose:
    """The reason for a step that puts in earlier results, which it names."""
    return prose("{} from above", listed(used))


@dataclass(frozen=True, repr=False)
class Step:
    claim: Term
    reason: Prose
    context: Context
    kind: Kind = "claim"
    # For a step between optima: the function of `TRANSFORMED` that takes one objective to the next.
    transform: Term | None = None
    status: str = "unjudged"  # only a judge in `proofs` changes this
    conditions: tuple[Term, ...] = ()  # what the judge proved to justify a step between optima
    detail: str = ""

    @property
    def label(self) -> Prose:
        """The reason, after the status unless that is "proved", which has a mark instead."""
        if self.status == "proved":
            return self.reason
        return prose("{}: {}", self.status, self.reason) if self.reason else (self.status,)

    def __repr__(self) -> str:
        reason = f": {in_words(self.reason)}" if self.reason else ""
        return f"{unicode(self.claim)}  [{self.status}{reason}]"

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {latex(self.claim)} \qquad \text{{{self.status}}}$"


TRANSFORMED = Term("sym", (), "#t")


@dataclass(frozen=True)
class Chain:
    """Steps set as one display. A step that starts where the last one ended continues its line."""

    steps: tuple[Step, ...]

    def rows(self) -> Iterator[tuple[Term | None, str, Term | None, Step]]:
        """Left side, relation and right side. A claim that is no relation is all left side."""
        last = None
        for step in self.steps:
            if step.claim.op not in RELATIONS:
                yield step.claim, "", None, step
                continue
            left, right = step.claim.args
            yield None if left is last else left, step.claim.op, right, step
            last = right


@dataclass(frozen=True)
class Paragraph:
    text: Prose
    is_given: bool = False  # it explains a sign, or reports what was computed or proved elsewhere
    assumes: tuple[Term, ...] = ()  # from here to the end of the document

    @property
    def declarations(self) -> list[str]:
        """What `lossproof prove` must be told of it, in comments that no reader sees."""
        terms = [part for part in self.text if isinstance(part, Term)]
        is_given = self.is_given or any(map(_is_a_setting, terms))
        has_a_norm = any(term.op == "norm1" for term in terms)
        assumed = [f"assume {latex(term)}" for term in self.assumes]
        return ["reading"] * is_given + ["entrywise"] * has_a_norm + assumed

    def assuming(self, context: Context) -> Paragraph:
        """The paragraph as the one that sets the ranges of the labels and the parameters."""
        scores = {"z", *(equation.args[0].value for equation in context.definitions)}
        return replace(self, assumes=tuple(a for a in context.assumptions if not a.names & scores))


def _is_a_setting(term: Term) -> bool:
    """Whether it is like η > 0, γ = 2 or z ≠ y, none of which is an identity."""
    if term.op in ("and", "or"):
        return all(map(_is_a_setting, term.args))
    named = [side for side in term.args if side.names]
    return term.op == "!=" or (term.op in RELATIONS and [side.op for side in named] == ["sym"])


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Box:
    """Blocks under a heading of their own, such as a theorem."""

    kind: Literal["theorem", "proof", "misconception", "experiment", "fact"]
    title: str
    blocks: tuple[Block, ...]
    target: tuple[str, str] | None = None  # by which a `Link` finds it


Block = Paragraph | Chain | Table | Figure | Sliders | Box


def within(blocks: Sequence[Block]) -> Iterator[Block]:
    """The blocks in reading order, each box followed by what it holds."""
    for block in blocks:
        yield block
        if isinstance(block, Box):
            yield from within(block.blocks)


def changed(blocks: Sequence[Block], change: Callable[[Block], Block]) -> tuple[Block, ...]:
    """Each block after a change, which reaches into boxes."""
    return tuple(
        change(replace(b, blocks=changed(b.blocks, change)) if isinstance(b, Box) else b)
        for b in blocks
    )


@dataclass(frozen=True)
class Section:
    title: str  # empty if it needs no heading
    blocks: tuple[Block, ...]

    @property
    def steps(self) -> list[Step]:
        return [step for b in within(self.blocks) if isinstance(b, Chain) for step in b.steps]


@dataclass(frozen=True)
class Document:
    title: str
    sections: tuple[Section, ...]
    results: tuple[Term, ...] = ()  # of a handout: the loss and its two derivatives in the score

    @property
    def blocks(self) -> list[Block]:
        return [block for section in self.sections for block in within(section.blocks)]

    def changed(self, change: Callable[[Block], Block]) -> Document:
        sections = (replace(s, blocks=changed(s.blocks, change)) for s in self.sections)
        return replace(self, sections=tuple(sections))

    @property
    def steps(self) -> list[Step]:
        return [step for section in self.sections for step in section.steps]

    def section(self, name: str) -> Section:
        """The section with this number, or the one whose title has these words."""
        numbered = {str(number): s for number, s in enumerate(self.sections, start=1)}
        words = name.strip().lower().replace("slope", "derivative")
        named = [s for s in self.sections if words in s.title.lower()]
        exact = [s for s in named if s.title.lower() in (words, f"the {words}")]
        found = [numbered[name]] if name in numbered else exact or named
        if len(found) != 1:
            choices = "; ".join(f"{number}, {s.title}" for number, s in numbered.items())
            raise BadInput(f"{name!r} does not name one section; choose from {choices}")
        return found[0]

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
        """The sentence that explains the marks, or nothing if there are no steps."""
        ticks = "A tick marks a step that lossproof proved by exact reasoning"
        if any(step.status == "cited" for step in self.steps):
            ticks += ", and a dagger one that rests on a cited fact"
        return f"{ticks}: {self.tally}." if self.steps else ""

    @property
    def verdict(self) -> str:
        statuses = {step.status for step in self.steps}
        return next((s for s in ("refuted", "undecided", "unjudged") if s in statuses), "proved")


def say(template: str, *parts: str | Term | Prose) -> Paragraph:
    return Paragraph(prose(template, *parts))


def report(template: str, *parts: str | Term | Prose) -> Paragraph:
    """Words about what was computed or proved elsewhere."""
    return Paragraph(prose(template, *parts), is_given=True)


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
