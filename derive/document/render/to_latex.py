"""A document for pdflatex, whole or as a fragment that needs amsmath and amssymb."""

from __future__ import annotations

from derive.document.figures import Figure, Sliders
from derive.document.nodes import Block, Box, Chain, Document, Paragraph, Prose, Step, Table
from derive.document.render import pgfplots
from derive.document.render.aligned_lines import AlignedLine, lines
from derive.document.render.latex_escape import comment, escape
from derive.printing import latex

PREAMBLE = r"""\usepackage[T1]{fontenc}
\usepackage{lmodern}
\usepackage[a4paper,margin=2.2cm]{geometry}
\usepackage{amsmath,amssymb}
\allowdisplaybreaks
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.6em}
\setlength{\emergencystretch}{4em}
"""
# What only boxes and figures need. A heading stays on the page of what follows it.
PICTURES = r"""\usepackage{xcolor}
\IfFileExists{pgfplots.sty}{\usepackage{pgfplots}\pgfplotsset{compat=1.16}}{}
\colorlet{theorem}{blue!6}
\colorlet{fact}{yellow!14}
\colorlet{misconception}{red!6}
\setlength{\fboxsep}{7pt}
\newcommand{\shaded}[2]{\par\medskip\noindent\colorbox{#1}{%
  \begin{minipage}{\dimexpr\linewidth-2\fboxsep}\setlength{\parskip}{0.3em}%
  \setlength{\abovedisplayskip}{5pt}\setlength{\belowdisplayskip}{3pt}#2\end{minipage}}\par}
\newcommand{\heading}[1]{\par\medskip\penalty-200\textbf{#1}\par\nobreak}
\raggedbottom
\AtBeginDocument{\interdisplaylinepenalty=10000 \abovedisplayskip=4pt \belowdisplayskip=6pt}
"""
_TOGETHER = 3  # lines
_MARKS = {"proved": r" $\checkmark$", "cited": r" $\dagger$"}


def words(text: Prose) -> str:
    return "".join(
        escape(p) if isinstance(p, str) else f"${latex(p, is_inline=True)}$" for p in text
    )


def render(document: Document) -> str:
    title = rf"\begin{{center}} \LARGE {escape(document.title)} \end{{center}}"
    legend = rf"{{\centering\footnotesize {escape(document.legend)}\par}}"
    is_plain = all(isinstance(block, Paragraph | Chain | Table) for block in document.blocks)
    preamble = f"\\documentclass[11pt]{{article}}\n{PREAMBLE}{'' if is_plain else PICTURES}"
    text = f"{title}\n{legend}\n\n{body(document)}"
    return f"{preamble}\\begin{{document}}\n{text}\n\\end{{document}}\n"


def fragment(document: Document) -> str:
    return f"% Needs amsmath and amssymb, and pgfplots for any figures.\n{body(document)}\n"


def body(document: Document) -> str:
    parts = []
    for section in document.sections:
        parts += [f"\n\\section{{{escape(section.title)}}}"] * bool(section.title)
        parts.append(_blocks(section.blocks))
    return "\n".join(parts).strip()


def _blocks(blocks: tuple[Block, ...]) -> str:
    """The LaTeX for some blocks. A display belongs to the paragraph before it."""
    return "\n".join(
        "\n" * (isinstance(before, Paragraph) and isinstance(block, Paragraph)) + _block(block)
        for before, block in zip((None, *blocks), blocks, strict=False)
    )


def _block(block: Block) -> str:
    match block:
        case Paragraph():
            return words(block.text) + "".join(map(comment, block.declarations))
        case Chain():
            return _display(block)
        case Table():
            header, *rows = (
                " & ".join(map(escape, r)) + r" \\" for r in (block.header, *block.rows)
            )
            start = rf"\begin{{center}}\begin{{tabular}}{{l{'r' * (len(block.header) - 1)}}}"
            return "\n".join([start, rf"{header} \hline", *rows, r"\end{tabular}\end{center}"])
        case Sliders():
            return _block(block.still)
        case Figure():
            return pgfplots.drawing(block)
        case Box("proof"):
            return f"\n\\emph{{{escape(block.title)}.}}\n{_blocks(block.blocks)}\n"
        case Box("experiment"):
            return f"\\heading{{{escape(block.title)}}}\n{_blocks(block.blocks)}\n"
        case Box():
            inside = f"\\textbf{{{escape(block.title)}}}\n\n{_blocks(block.blocks)}"
            return f"\\shaded{{{block.kind}}}{{{inside}%\n}}"  # a comment may end the last line


def _display(chain: Chain) -> str:
    """The LaTeX for a chain.

    A page may end only after a step, and only with several lines on either side.
    """
    *rows, last = lines(chain)
    text = "\\begin{align*}\n"
    for count, row in enumerate(rows, start=1):
        may_break = row.step and _TOGETHER <= count <= len(rows) + 1 - _TOGETHER
        text += f"{_row(row)} \\\\{'' if may_break else '*'}\n"
    return f"{text}{_row(last)}\n\\end{{align*}}"


def _row(line: AlignedLine) -> str:
    return f"  {line.left} &{line.right}{_tag(line.step)}"


def _tag(step: Step | None) -> str:
    if step is None:
        return ""
    return rf" \tag*{{\footnotesize {words(step.label)}{_MARKS.get(step.status, '')}}}"
