"""The same document in another notation, or as a worksheet with a key."""

from __future__ import annotations

import re
from dataclasses import replace

from derive.document import (
    Block,
    Box,
    Chain,
    Document,
    Figure,
    Paragraph,
    Plot,
    Prose,
    Section,
    Sliders,
    Step,
    Table,
    say,
)
from derive.errors import BadInput
from derive.term import NAMED, RELATIONS, Term, call, rewrite, subterms

NOTATIONS = ("w", "theta")
_RENAMED = {"w": "theta", "n": "m", "w_hat": "theta_hat"}


def check_notation(notation: str) -> None:
    if notation not in NOTATIONS:
        raise BadInput(f"no notation is called {notation!r}; choose from {', '.join(NOTATIONS)}")


def in_notation(document: Document, notation: str) -> Document:
    """Documents are written in "w": w, x_i and n. The other, "theta", has θ, x^(i) and m."""
    return document if notation == "w" else document.changed(_switched)


def _switched(block: Block) -> Block:
    match block:
        case Paragraph():
            return Paragraph(_prose(block.text))
        case Chain():
            steps = (replace(s, claim=_term(s.claim), reason=_prose(s.reason)) for s in block.steps)
            return Chain(tuple(steps))
        case Table():
            header, *rows = (tuple(map(relabelled, row)) for row in (block.header, *block.rows))
            return Table(header, tuple(rows))
        case Figure():
            return _figure(block)
        case Sliders():
            sliders = tuple(
                replace(slider, name=relabelled(slider.name)) for slider in block.sliders
            )
            return Sliders(sliders, lambda *values: _figure(block.draw(*values)))
        case Box():
            return replace(block, title=relabelled(block.title))


def _figure(figure: Figure) -> Figure:
    def plot(old: Plot) -> Plot:
        series = tuple(replace(series, label=relabelled(series.label)) for series in old.series)
        title, x_label, y_label = map(relabelled, (old.title, old.x_label, old.y_label))
        return replace(old, title=title, x_label=x_label, y_label=y_label, series=series)

    return Figure(tuple(map(plot, figure.plots)), relabelled(figure.caption))


def relabelled(text: str) -> str:
    return re.sub(r"(?<![a-zA-Z'’])[wn](?![a-zA-Z])", lambda m: "θ" if m[0] == "w" else "m", text)


def _prose(text: Prose) -> Prose:
    return tuple(relabelled(part) if isinstance(part, str) else _term(part) for part in text)


def _term(term: Term) -> Term:
    if taken := {t.value for t in subterms(term) if t.op in NAMED} & {"theta", "m"}:
        raise BadInput(f"the theta notation needs the name {min(taken)}, which is in use here")
    return rewrite(term, _respelled)


def _respelled(term: Term) -> Term:
    if term.op in NAMED:
        term = Term(term.op, term.args, _RENAMED.get(term.value, term.value))
    match term:
        case Term("at", (Term("index", (size,)) as i, *rest)) if size.value == "m":
            return call("sample", term.with_args(tuple(rest)), i)
        case Term("row", (matrix, i)):
            return call("sample", Term("sym", (), matrix.value.lower()), i)
    return term


def worksheet(document: Document) -> tuple[Document, Document]:
    """Every other step of each proof is left blank, and each misconception is a question."""
    answers: list[Block] = []
    given_away: set[Term] = set()  # by the theorem that is being proved

    def blanked(block: Block) -> Block:
        if not isinstance(block, Chain):
            return block
        steps: list[Step] = []
        hidden: dict[Term, Term] = {}  # the last line's blank, from which this one may go on
        for step in block.steps:
            after_blank, hidden = hidden, {}
            if step.kind == "claim" and step.claim.op in RELATIONS:
                left, right = step.claim.args
                if not after_blank and right not in given_away:
                    hidden[right] = Term("blank", (), len(answers) + 1)
                    answers.append(Box("proof", f"Answer {len(answers) + 1}", (Chain((step,)),)))
                sides = after_blank.get(left, left), hidden.get(right, right)
                step = replace(step, claim=step.claim.with_args(sides))
            steps.append(step)
        return Chain(tuple(steps))

    def question(block: Block) -> Block:
        match block:
            case Box("theorem", _, (*_, Chain(steps))):
                given_away.clear()
                given_away.update(step.claim.args[-1] for step in steps)
            case Box("proof"):
                return replace(block, blocks=tuple(map(blanked, block.blocks)))
            case Box("misconception", _, (said, *_)):
                answers.append(replace(block, title=f"Answer {len(answers) + 1}"))
                task = say("Prove it, or give a counterexample. ({})", str(len(answers)))
                return replace(block, title="True or false?", blocks=(said, task))
        return block

    sheet = replace(document.changed(question), title=f"{document.title}: worksheet")
    return sheet, Document(f"{document.title}: answers", (Section("", tuple(answers)),))
