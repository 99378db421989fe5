"""Comments in which an author tells lossproof what the text leaves open."""

from __future__ import annotations

import re
from typing import NamedTuple

from derive.errors import BadInput

_COMMENT = re.compile(
    r"(?m)(?:%+|#|//|<!--)[ \t]*lossproof:[ \t]*(\w*)(.*?)(?:-->|$|(?=%+ lossproof:))"
)
ROLES = ("premise", "definition")
MARKS = (*ROLES, "reading", "entrywise")


class Declaration(NamedTuple):
    start: int
    end: int
    kind: str  # "assume", or one of MARKS
    condition: str
    is_alone: bool  # on its line


def declarations_in(content: str) -> list[Declaration]:
    found = []
    for comment in _COMMENT.finditer(content):
        kind, rest = comment[1], comment[2].strip(" \t$")
        if kind not in (*MARKS, "assume", "shape") or bool(rest) == (kind in MARKS):
            raise BadInput(
                f"cannot read the comment {comment[0][:60]!r}; after 'lossproof:' write "
                "'assume CONDITION', 'shape NAME=n,d', 'premise', 'definition', 'reading' "
                "or 'entrywise'"
            )
        if kind == "shape":
            kind, rest = "assume", shape_condition(rest)
        before = content[content.rfind("\n", 0, comment.start()) + 1 : comment.start()]
        found.append(Declaration(*comment.span(), kind, rest, not before.strip()))
    return found


def shape_condition(shape: str) -> str:
    """`X=n,d` as the condition that X is in that space."""
    parts = re.fullmatch(r"\s*([^=\s]+)\s*=\s*(\w+(?:\s*,\s*\w+)*)\s*", shape)
    if parts is None:
        raise BadInput(f"cannot read the shape {shape[:60]!r}; write it as X=n,d or w=d")
    return f"{parts[1]} in R^{{{parts[2]}}}"


def comment_for(kind: str, suffix: str) -> str:
    """The comment as it is written in a file of this type."""
    if suffix in (".md", ".markdown", ".ipynb"):
        return f"<!-- lossproof: {kind} -->"
    return f"{'%' if suffix == '.tex' else '#'} lossproof: {kind}"
