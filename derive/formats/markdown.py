"""A document as Markdown with TeX between dollars, as Jupyter and GitHub render it."""

from __future__ import annotations

import re

from derive.document import Block, Chain, Document, Figure, Paragraph, Prose, Step, Table
from derive.formats.latex import escape as escape_latex
from derive.formats.layout import lines
from derive.printing import latex


def escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>$|#&]", r"\\\g<0>", text)


def words(text: Prose) -> str:
    return "".join(escape(p) if isinstance(p, str) else f"${latex(p)}$" for p in text)


def render(document: Document) -> str:
    parts = [f"# {escape(document.title)}"]
    for section in document.sections:
        parts += [f"## {escape(section.title)}", *map(block, section.blocks)]
    return "\n\n".join([*parts, escape(document.legend)]).rstrip() + "\n"


def block(part: Block) -> str:
    match part:
        case Paragraph():
            return words(part.text)
        case Chain():
            rows = (f"{left} &{right}{_reason(step)}".strip() for left, right, step in lines(part))
            return "$$\n\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}\n$$"
        case Table():
            header, *rows = (f"| {' | '.join(map(escape, r))} |" for r in (part.header, *part.rows))
            return "\n".join([header, "|---|" + "--:|" * (len(part.header) - 1), *rows])
        case Figure():
            return f"*Figure, in the HTML: {escape(part.caption)}*"


def _reason(step: Step | None) -> str:
    if step is None:
        return ""
    label = "".join(escape_latex(p) if isinstance(p, str) else f"${latex(p)}$" for p in step.label)
    return rf" && \text{{{label}}}" + (r" \; \checkmark" if step.status == "proved" else "")
