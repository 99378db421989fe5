"""A document for pdflatex, whole or as a fragment that needs amsmath and amssymb."""

from __future__ import annotations

from derive.document import Block, Chain, Document, Figure, Paragraph, Prose, Step, Table
from derive.formats.layout import lines
from derive.printing import latex

PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage[T1]{fontenc}
\usepackage{lmodern}
\usepackage[a4paper,margin=2.2cm]{geometry}
\usepackage{amsmath,amssymb}
\allowdisplaybreaks
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.6em}
\setlength{\emergencystretch}{4em}
"""
_ESCAPES = str.maketrans(
    {c: f"\\{c}" for c in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "[": "{[}", "]": "{]}"}
)


def escape(text: str) -> str:
    return text.translate(_ESCAPES)


def words(text: Prose) -> str:
    return "".join(escape(p) if isinstance(p, str) else f"${latex(p)}$" for p in text)


def render(document: Document) -> str:
    title = rf"\begin{{center}} \LARGE {escape(document.title)} \end{{center}}"
    closing = rf"\medskip {{\footnotesize {escape(document.legend)}}}"
    body = f"{title}\n\n{_body(document)}\n\n{closing}"
    return f"{PREAMBLE}\\begin{{document}}\n{body}\n\\end{{document}}\n"


def fragment(document: Document) -> str:
    return f"% Needs the packages amsmath and amssymb.\n{_body(document)}\n"


def _body(document: Document) -> str:
    parts = []
    for section in document.sections:
        parts.append(f"\n\\section{{{escape(section.title)}}}")
        parts += map(_block, section.blocks)
    return "\n".join(parts).strip()


def _block(block: Block) -> str:
    match block:
        case Paragraph():
            return words(block.text)
        case Chain():
            rows = (f"  {left} &{right}{_tag(step)}" for left, right, step in lines(block))
            return "\\begin{align*}\n" + " \\\\\n".join(rows) + "\n\\end{align*}"
        case Table():
            header, *rows = (
                " & ".join(map(escape, r)) + r" \\" for r in (block.header, *block.rows)
            )
            start = rf"\begin{{center}}\begin{{tabular}}{{l{'r' * (len(block.header) - 1)}}}"
            return "\n".join([start, rf"{header} \hline", *rows, r"\end{tabular}\end{center}"])
        case Figure():
            return f"\n\\emph{{Figure, in the HTML: {escape(block.caption)}}}\n"


def _tag(step: Step | None) -> str:
    if step is None:
        return ""
    mark = r" $\checkmark$" if step.status == "proved" else ""
    return rf" \tag*{{\footnotesize {words(step.label)}{mark}}}"
