"""The text that a reader of the file would see, and the way back to the file's lines."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from derive.errors import BadInput
from derive.extract.declarations import Declaration, declarations_in
from derive.extract.latex_macros import without_macros
from derive.extract.markdown import HEADING, visible_markdown, with_headings_marked
from derive.extract.math_delimiters import DISPLAYS
from derive.extract.notebook import cells_of
from derive.extract.source_map import Text
from derive.parser.lexer import BRACED

MAX_CHARACTERS = 300_000

_VERBATIM = "verbatim|lstlisting|minted|comment|tikzpicture|algorithmic|thebibliography"
_VERBATIM += "|Verbatim|alltt|pgfpicture|picture|algorithm"
_HIDDEN = rf"(?s)\\begin\{{({_VERBATIM})\*?\}}.*?(?:\\end\{{\1\*?\}}|\Z)|\\verb(\W)[^\n]*?\2"
_HIDDEN += r"|(\\.)|%[^\n]*(?:\n(?=[ \t]*%))?"
_INVISIBLE = r"\x1b\[[\d;]*m|[\x01-\x08\x0e-\x1f\x7f-\x9f\xad"
_INVISIBLE += r"\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]"
_OTHER_FILE = r"\\(?:input|include|subfile)\s*\{(?![^{}]*(?:macro|pream|head|def|fig|tikz))[^{}]*\}"
_NEW_ENVIRONMENT = rf"\\newenvironment\{{(\w+)\}}\s*({BRACED})\s*{BRACED}"
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')


class Place(NamedTuple):
    line: int
    column: int
    cell: str | None = None


@dataclass(frozen=True)
class Source:
    text: Text
    starts: list[int]  # of each line
    in_file: list[tuple[int, str]]  # for a notebook, each line's own line and cell
    declarations: list[Declaration]

    def place(self, origin: int) -> Place:
        row = bisect_right(self.starts, origin) - 1
        line, cell = self.in_file[row] if self.in_file else (row + 1, None)
        return Place(line, origin - self.starts[row] + 1, cell)


def source_of(content: str, suffix: str) -> Source:
    content = re.sub(r"\r\n?", "\n", content.removeprefix("\ufeff"))
    if "\0" in content:
        raise BadInput("this is not a text file; give the .tex, .md, .ipynb or .txt source")
    in_file = []
    if suffix == ".ipynb" or re.match(r'\s*\{\s*"(?:cells|metadata|nbformat)', content):
        lines = list(_markdown_lines(content))
        content, in_file = "\n".join(line for line, _ in lines), [place for _, place in lines]
    content = re.sub(r"(?<=;base64,)[\w+/=]+", "", content)  # a pasted picture
    if len(content) > MAX_CHARACTERS:
        raise BadInput(f"a derivation may have {MAX_CHARACTERS:,} characters")
    declarations, blanked = declarations_in(content), list(content)
    for comment in declarations:
        blanked[comment.start : comment.end] = " " * (comment.end - comment.start)
    text = Text.of("".join(blanked)).sub(r"[^\S\n\t ]", " ").sub(_INVISIBLE)
    is_tex = suffix == ".tex" or r"\documentclass" in content
    if is_tex:
        text = _visible_latex(text)
    else:
        text = without_macros((_visible_plain if suffix == ".txt" else visible_markdown)(text))
    starts = [0, *(found.end() for found in re.finditer("\n", content))]
    return Source(text.sub(r"(?<=\s{80})\s+(?=\s)"), starts, in_file, declarations)


def _visible_latex(text: Text) -> Text:
    whole = text  # one pass, since code may hold a % and a comment may open an environment
    text = text.sub(_HIDDEN, lambda found: whole.group(found) if found[3] else "")
    text = text.sub(r"(?s)\\iffalse\b.*?(?:\\fi\b|\Z)")
    text = text.sub(r"\\(?:includegraphics|lstinputlisting)\*?(?:\[[^\]]*\])?\s*\{[^{}]*\}")
    text = text.sub(rf"\\tikz\s*(?:\[[^\]]*\])?\s*{BRACED}")
    text = text.keeping(r"(\\[a-z]+)<[-+.,\d()]+>")  # the slides on which Beamer shows it
    text = _with_displays_named(text)
    text = without_macros(text).sub(r"(?s)\A.*?\\begin\{document\}|\\end\{document\}.*")
    # Another file is never opened, so it is set as a formula, which is reported as unread.
    text = text.sub(_OTHER_FILE, lambda found: rf"\[{found[0]}\]")
    return text.sub(r"\\(?:(?:sub)*section|chapter|paragraph|frametitle)\*?", f"\n{HEADING}")


def _with_displays_named(text: Text) -> Text:
    """The text with `numcases`, and the author's own environments for displays, as usual ones."""
    own = [
        re.escape(found[1])
        for found in re.finditer(_NEW_ENVIRONMENT, text.chars)
        if re.search(rf"\\\[|\$\$|\\begin\{{{DISPLAYS}\}}", found[2])
    ]
    text = text.sub(_NEW_ENVIRONMENT)
    for name in own:
        text = text.sub(rf"\\(begin|end)\{{{name}\}}", lambda found: rf"\{found[1]}{{align}}")
    whole = text
    return text.sub(
        rf"\\begin\{{(?:sub)?numcases\}}({BRACED})",
        lambda found: (
            whole.group(found).saying(r"\[") + whole.group(found, 1)[1:-1] + r"\begin{cases}"
        ),
    ).sub(r"\\end\{(?:sub)?numcases\}", r"\end{cases}\]")


def _visible_plain(text: Text) -> Text:
    return with_headings_marked(text.sub(r"https?://\S+"))


def _markdown_lines(content: str) -> Iterator[tuple[str, tuple[int, str]]]:
    """Each line of the Markdown cells, with its line in the file and its place in the notebook."""
    keys = (key.end() for key in re.finditer(r'(?<!\\)"source"\s*:\s*', content))
    decoder, counted, file_line = json.JSONDecoder(), 0, 1
    for number, (kind, source, text) in enumerate(cells_of(content), start=1):
        start = next((k for k in keys if decoder.raw_decode(content, k)[0] == source), counted)
        strings = _STRING.finditer(content, start, decoder.raw_decode(content, start)[1])
        ends, file_lines = [0], list[int]()  # of each string
        for string in strings if kind == "markdown" else ():
            file_line += content.count("\n", counted, string.start())
            counted = string.start()
            ends.append(ends[-1] + len(json.loads(string[0])))
            file_lines.append(file_line)
        offset = 0
        for row, line in enumerate(f"{text}\n".split("\n") if file_lines else (), start=1):
            own = file_lines[min(bisect_right(ends, offset), len(file_lines)) - 1]
            yield line.rstrip("\r"), (own, f"cell {number}, line {row}")
            offset += len(line) + 1
