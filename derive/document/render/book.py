"""Several documents as one book, or as a site that needs no network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from derive.document.nodes import Block, Box, Chain, Document, Link, Paragraph, Prose
from derive.document.render import to_latex
from derive.document.render.latex_escape import escape


class Chapter(NamedTuple):
    part: str
    name: str
    document: Document
    summary: str = ""


_BOOK = r"""\usepackage[hidelinks]{hyperref}
\makeatletter
\renewcommand{\l@section}{\@dottedtocline{1}{0em}{2em}}
\makeatother
\newcommand{\coursepart}[1]{\clearpage{\huge #1\par}\medskip\hrule
  \addtocontents{toc}{\protect\medskip\protect\textbf{#1}\protect\par}}
% A lesson starts on a new page if little of this one is left.
\newcommand{\lesson}[1]{\par\bigskip\ifdim\pagetotal>0.72\textheight\newpage\fi\section{#1}}
"""


def book(title: str, preface: Sequence[str], chapters: Sequence[Chapter]) -> str:
    body = [
        rf"\begin{{center}} \Huge {escape(title)} \end{{center}} \bigskip",
        *map(escape, preface),
        r"{\small \setlength{\parskip}{0pt} \tableofcontents}",
    ]
    numbers = {c.name: number for number, c in reversed([*enumerate(chapters, start=1)])}
    for part, own in groupby(chapters, lambda chapter: chapter.part):
        for place, chapter in enumerate(own):
            start = rf"\coursepart{{{escape(part)}}}" * (place == 0)
            heading = rf"{start}\lesson{{{escape(chapter.document.title)}}}"
            body += [heading, to_latex.body(_with_numbers(chapter.document, numbers))]
    preamble = f"\\documentclass[11pt]{{article}}\n{to_latex.PREAMBLE}{to_latex.PICTURES}{_BOOK}"
    return f"{preamble}\\begin{{document}}\n" + "\n\n".join(body) + "\n\\end{document}\n"


def _with_numbers(document: Document, numbers: Mapping[str, int]) -> Document:
    """The document with each reference to another chapter given by that chapter's number."""
    own = {block.target for block in document.blocks if isinstance(block, Box)}

    def numbered(text: Prose) -> Prose:
        return tuple(
            f"{part.words} (§{numbers[part.target[0]]})"
            if isinstance(part, Link) and part.target not in own and part.target[0] in numbers
            else part
            for part in text
        )

    def change(block: Block) -> Block:
        if isinstance(block, Chain):
            return Chain(tuple(replace(s, reason=numbered(s.reason)) for s in block.steps))
        return replace(block, text=numbered(block.text)) if isinstance(block, Paragraph) else block

    return document.changed(change)


def contents_page(title: str, preface: Sequence[str], chapters: Sequence[Chapter]) -> str:
    from derive.document.render.to_html import templates

    page = templates().get_template("contents.html.jinja")
    return page.render(title=title, preface=preface, chapters=chapters)


def chapter_page(chapters: Sequence[Chapter], place: int, contents: str) -> str:
    """A chapter's page, with links to its neighbours and to the contents."""
    from derive.document.render.to_html import addresses_in, article, templates, with_font

    addresses = {
        target: f"{chapter.name}.html{anchor}"
        for chapter in chapters
        for target, anchor in {(chapter.name, ""): "", **addresses_in(chapter.document)}.items()
    }
    before, after = chapters[:place][-1:], chapters[place + 1 :][:1]
    links = [
        *((f"{c.name}.html", f"← {c.document.title}") for c in before),
        (contents, "Contents"),
        *((f"{c.name}.html", f"{c.document.title} →") for c in after),
    ]
    page = templates().get_template("page.html.jinja")
    document = chapters[place].document
    text = with_font(article(document, addresses))
    return page.render(title=document.title, article=text, links=links)
