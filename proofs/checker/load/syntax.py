"""Reads a Python file, or a notebook's code cells, as one syntax tree."""

from __future__ import annotations

import ast
import re
import warnings
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path
from typing import TypeVar

from derive.errors import BadInput
from derive.extract.notebook import cells_of
from proofs.checker.load import python_2
from proofs.checker.load.own_modules import imported, record_written, with_imported

_MAX_BYTES, _MAX_NOTEBOOK_BYTES = 1_000_000, 50_000_000  # a notebook holds its pictures too
_Tree = TypeVar("_Tree", bound=ast.Module | None)
_DEFINED = re.compile(r"(?m)^([ \t]*)(?:(?:def|class) +(\w+)|(\w+) *= *lambda\b)")


@dataclass
class Parsed:
    tree: ast.Module = field(default_factory=lambda: ast.Module([], []))
    text: str = ""  # as it was written, with the lines that the tree counts
    unread: list[str] = field(default_factory=list)  # notebook cells that are not Python
    starts: list[int] = field(default_factory=list)  # for each cell, the lines before it
    broken: dict[str, str] = field(default_factory=dict)  # what those cells define, and why not
    written: dict[str, list[ast.stmt]] = field(default_factory=dict)  # modules, by `%%writefile`
    supplied: list[str] = field(default_factory=list)  # the libraries that an excerpt only uses
    is_python_2: bool = False

    @property
    def comments(self) -> str:
        return "".join(f"{line}\n" for line in self.text.splitlines() if "#" in line)

    @cached_property
    def imports(self) -> list[str]:
        """The top-level packages that it imports from."""
        return sorted({module.partition(".")[0] for module in imported(self.tree.body)})

    def place(self, line: int) -> str:
        if cell := bisect_left(self.starts, line):
            return f"cell {cell}, line {line - self.starts[cell - 1]}"
        return f"line {line}"


def parse(path: Path) -> Parsed:
    is_notebook = path.suffix.lower() == ".ipynb"
    limit = _MAX_NOTEBOOK_BYTES if is_notebook else _MAX_BYTES
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise BadInput(f"the file is larger than the limit of {limit // 10**6} MB")
        with warnings.catch_warnings(action="ignore"):
            parsed = _notebook(content) if is_notebook else _script(content)
    except OSError as error:
        raise BadInput(f"cannot read the file: {error.strerror}") from None
    except (RecursionError, MemoryError):
        raise BadInput("the file is too deeply nested to read") from None
    if parsed.is_python_2:
        python_2.mark_classic_divisions(parsed.tree)
    return parsed


def _script(content: bytes) -> Parsed:
    if b"\0" in content:
        raise BadInput("the file is UTF-16 or binary, which Python cannot run; save it as UTF-8")
    try:
        parsed = Parsed(text=decode_source(content))
        parsed.tree = _in_either_python(parsed, parsed.text, _script_tree)
        parsed.is_python_2 |= python_2.needs_python_2(parsed.tree)
        return parsed
    except (SyntaxError, ValueError) as error:
        raise BadInput(f"the file is not valid Python: {_located(error)}") from None


def _notebook(content: bytes) -> Parsed:
    cells = cells_of(content)
    texts = [re.sub(r"\r\n?", "\n", cell.text) if cell.kind == "code" else "" for cell in cells]
    if sum(map(len, texts)) > _MAX_BYTES:
        raise BadInput(f"its code is larger than the limit of {_MAX_BYTES // 10**6} MB")
    parsed, lines = Parsed(), list[str]()
    for number, text in enumerate(texts, 1):
        parsed.starts.append(len(lines))
        try:
            tree = _in_either_python(parsed, text, _cell_tree)
        except (SyntaxError, ValueError) as error:
            parsed.unread.append(f"cell {number} is not valid Python: {_located(error)}")
            parsed.broken |= dict.fromkeys(_outermost_names(text), parsed.unread[-1])
        else:
            if tree is None:
                text = text if record_written(text, len(lines), parsed.written) else ""
            else:
                parsed.tree.body += ast.increment_lineno(tree, len(lines)).body
                for name in _outermost_names(text):  # a later cell may mend an earlier one
                    parsed.broken.pop(name, None)
        lines += text.split("\n")
    parsed.tree.body = with_imported(parsed.tree.body, parsed.written)
    parsed.text = "\n".join(lines)
    return parsed


def _in_either_python(parsed: Parsed, text: str, read: Callable[[str], _Tree]) -> _Tree:
    """The tree of Python 3, or else of Python 2. If it is neither, the error is Python 3's."""
    try:
        return read(text)
    except SyntaxError:
        if python_2.is_python_2(text):
            with suppress(SyntaxError):
                tree = read(python_2.as_python_3(text))
                parsed.is_python_2 = True
                return tree
        raise


def _script_tree(text: str) -> ast.Module:
    """Colab leaves `!pip install` in the scripts that it exports."""
    with suppress(SyntaxError):
        return ast.parse(text)
    from proofs.checker.load.magics import script_tree

    return script_tree(text)


def _cell_tree(text: str) -> ast.Module | None:
    """IPython is imported only for a cell that needs it."""
    with suppress(SyntaxError):
        return ast.parse(text)
    from proofs.checker.load.magics import cell_tree

    return cell_tree(text)


def _outermost_names(text: str) -> list[str]:
    """Of the functions and classes that a cell defines, whether or not it can be parsed."""
    found = [(len(indent), name or other) for indent, name, other in _DEFINED.findall(text)]
    return [name for indent, name in found if indent <= found[0][0]]


def _located(error: Exception) -> str:
    return f"line {error.lineno}: {error.msg}" if isinstance(error, SyntaxError) else str(error)
