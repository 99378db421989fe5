"""Formulas that serve the one before them, as those after "where", "if" and "since" do."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from derive.expr.term import has
from derive.extract.equations import Formula
from derive.parser.ast import DERIVATIVES

if TYPE_CHECKING:
    from derive.extract.read_document import Line

_BARE_CONDITION = r"[a-z]\s*(?:=|\\neq?|≠|!=)\s*[ijkcy]|\\?[a-zA-Z]+\s*(?:[<>≤≥]|\\[lg]eq?)\s*-?\d"


def role_of(line: Line, formula: Formula, before: Line, is_listed: bool) -> str:
    is_same_display = line.is_display and before.is_display and not line.prose
    if line.continues or line.follows or not (before.sides or before.role):
        return before.role if is_same_display and line.continues else ""
    is_on_its_row = line.is_display and before.is_display and not formula.starts_row
    if is_on_its_row and before.sides[1:] and re.fullmatch(_BARE_CONDITION, line.text):
        return "" if re.fullmatch(_BARE_CONDITION, before.text) else "restricts"
    is_near = line.sentence == before.sentence and not (
        line.is_display and len(line.prose.split()) > 2
    )
    first = line.sides[0].readings if line.sides else ()
    is_claim = any(has(term, *DERIVATIVES) or (term.op == "apply" and term.value) for term in first)
    is_further = (is_same_display or not line.is_display) and not line.hints.goes_on
    if before.role and (
        is_listed or (is_near and is_further and before.role == "explains" and not is_claim)
    ):
        return before.role
    if (
        line.hints.explains
        and not is_claim
        and (is_near or ("Here" in line.words and not line.is_display))
    ):
        return "explains"
    if line.hints.restricts and is_near and not line.is_display:
        return "restricts"
    return "justifies" if (line.hints.justifies and is_near) or formula.is_aside else ""


def in_order_of_effect(lines: list[Line]) -> list[Line]:
    """The lines, with what "where" or "if" introduces moved before its chain."""
    ordered: list[Line] = []
    start = 0
    for line in lines:
        served = ordered[start] if ordered else line
        is_bound = not served.is_display and all(s.relation != "==" for s in served.sides)
        if line.role == "explains" and is_bound:  # which it may need, and does not serve
            line = replace(line, role="")
        if line.role:
            ordered.insert(start, replace(line, sentence=ordered[start].sentence))
            start += 1
            continue
        if line.sides and not line.continues:
            start = len(ordered)
        ordered.append(line)
    return ordered
