"""A document as Markdown with TeX between dollars, as Jupyter and GitHub render it."""

from __future__ import annotations

import re
from collections.abc import Callable

from derive.document.figures import Figure, Sliders
from derive.document.nodes import Block, Box, Chain, Document, Paragraph, Prose, Step, Table
from derive.document.render.aligned_lines import lines
from derive.document.render.to_latex import words as latex_words
from derive.printing import latex

Picture = Callable[[Figure], str]  # keeps a figure's drawing somewhere, and gives the address


def escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>$|#&]", r"\\\g<0>", text)


def words(text: Prose) -> str:
    return "".join(
        escape(p) if isinstance(p, str) else f"${latex(p, is_inline=True)}$" for p in text
    )


def render(document: Document, picture: Picture | None = None) -> str:
    parts = [f"# {escape(document.title)}"]
    for section in document.sections:
        parts += [f"## {escape(section.title)}"] * bool(section.title)
        parts += [block(part, picture) for part in section.blocks]
    return "\n\n".join([*parts, escape(document.legend)]).rstrip() + "\n"


def block(part: Block, picture: Picture | None = None) -> str:
    match part:
        case Paragraph():
            return words(part.text) + "".join(map(_comment, part.declarations))
        case Chain():
            rows = [f"{left} &{right}{_reason(step)}".strip() for left, right, step in lines(part)]
            return "$$\n\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}\n$$"
        case Table():
            header, *rows = (f"| {' | '.join(map(escape, r))} |" for r in (part.header, *part.rows))
            return "\n".join([header, "|---|" + "--:|" * (len(part.header) - 1), *rows])
        case Sliders():
            return block(part.still, picture)
        case Box():
            title = (
                f"*{escape(part.title)}*" if part.kind == "proof" else f"### {escape(part.title)}"
            )
            return "\n\n".join([title, *(block(inner, picture) for inner in part.blocks)])
        case Figure() if picture:
            return f"![Figure]({picture(part)})\n\n*{escape(part.caption)}*{_setting(part)}"
        case Figure():
            return f"*Figure, in the HTML: {escape(part.caption)}*{_setting(part)}"


def _comment(declaration: str) -> str:
    return f" <!-- lossproof: {declaration} -->"


def _setting(figure: Figure) -> str:
    """The comment for a caption that says at which values the figure was drawn."""
    return _comment("reading") * ("=" in figure.caption)


def _reason(step: Step | None) -> str:
    if step is None:
        return ""
    label = latex_words(step.label)
    return rf" && \text{{{label}}}" + (r" \; \checkmark" if step.status == "proved" else "")
