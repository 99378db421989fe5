"""The same document with θ, x^(i) and m in place of w, x_i and n."""

from __future__ import annotations

import re
from dataclasses import replace

from derive.document.figures import Figure, Plot, Sliders
from derive.document.nodes import Block, Box, Chain, Document, Link, Paragraph, Prose, Table
from derive.errors import BadInput
from derive.expr.term import NAMED, Term, call, rewrite, subterms

NOTATIONS = ("w", "theta")
_RENAMED = {"w": "theta", "n": "m", "w_hat": "theta_hat"}


def check_notation(notation: str) -> None:
    if notation not in NOTATIONS:
        raise BadInput(f"no notation is called {notation!r}; choose from {', '.join(NOTATIONS)}")


def in_notation(document: Document, notation: str) -> Document:
    """The document in one of the notations.

    Documents are written in "w": w, x_i and n. The other, "theta", has θ, x^(i) and m.
    """
    return document if notation == "w" else document.changed(_switched)


def _switched(block: Block) -> Block:
    match block:
        case Paragraph():
            return replace(block, text=_prose(block.text), assumes=(*map(_term, block.assumes),))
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
    return tuple(
        part
        if isinstance(part, Link)
        else relabelled(part)
        if isinstance(part, str)
        else _term(part)
        for part in text
    )


def _term(term: Term) -> Term:
    if taken := {t.value for t in subterms(term) if t.op in NAMED} & {"theta", "m"}:
        raise BadInput(f"the theta notation needs the name {min(taken)}, which is in use here")
    return rewrite(term, _respelled)


def _respelled(term: Term) -> Term:
    if term.op in NAMED:
        term = Term(term.op, term.args, _RENAMED.get(term.value, term.value))
    match term:
        case Term("array", sizes) if term.value == "W":
            return Term("array", sizes, "Theta")
        case Term("at", (Term("index", (size,)) as i, *rest)) if size.value == "m":
            return call("sample", term.with_args(tuple(rest)), i)
        case Term("row", (matrix, i)):
            return call("sample", Term("sym", (), matrix.value.lower()), i)
    return term
