"""Ways of writing that reach across formulas, respelled as what the grammar reads."""

from __future__ import annotations

import re
from itertools import pairwise

from derive.written.rows import Formula
from derive.written.text import Text, outside_brackets

_ARROW = r"\\(?:to|(?:long)?rightarrow)(?![a-zA-Z])|→|-+>"
_AS = r"(?:as|when|for|if)\s*"
_SCRIPT_L = r"(?:\\mathcal\s*(?:\{\s*L\s*\}|L)|ℒ)"


def respelled(text: Text) -> Text:
    text = text.sub(r"\bd([A-Za-z]+)_d([A-Za-z]+)\b", lambda m: f"d{m[1]}/d{m[2]}")
    return _with_scripts_apart(_with_iterates_named(text))


def _with_iterates_named(text: Text) -> Text:
    """In an update rule, w^(t+1) becomes the name w_new, and w^(t) is w."""
    step = re.search(r"\^\{?\(([tkτ]|\\tau)\s*\+\s*1\)\}?|_\{(t)\s*\+\s*1\}", text.chars)
    if step is None:
        return text
    count = re.escape(step[1] or "")
    now = rf"\^\{{\({count}\)\}}|\^\({count}\)" if count else r"_t(?![a-z])|_\{t\}"
    return text.sub(re.escape(step[0]), "_{new}").sub(now)


def _with_scripts_apart(text: Text) -> Text:
    """ℒ is L, except for an author who writes ℒ = log L."""
    log = r"(?:\([^=$]{0,30}\))?[\s&]*:?=[\s&-]*\\?(?:log|ln)[\s(]*"
    is_apart = re.search(rf"{_SCRIPT_L}{log}L\b|\bL{log}{_SCRIPT_L}", text.chars)
    return text.sub(_SCRIPT_L, "L_{script}") if is_apart else text


def with_limits(items: list[Formula | str]) -> list[Formula | str]:
    """`f → 0 as z → ∞`, or `as z → ∞, f → 0`, as the formula `lim f = 0`."""
    found = [(k, parts) for k, item in enumerate(items) if (parts := _tendency(item))]
    result, done = list(items), -1
    for (start, first), (end, second) in pairwise(found):
        between = items[start + 1 : end]
        if start <= done or not all(isinstance(item, str) for item in between):
            continue
        words, lead = ("".join(map(str, part)) for part in (between, items[:start][-2:]))
        if re.fullmatch(rf"[\s,]*{_AS}", words):
            limit = _limit(*first, *second)
        elif re.search(rf"(?i)\b{_AS}$", lead) and re.fullmatch(r"[\s,]*(?:we \w+\s*)?", words):
            limit = _limit(*second, *first)
        else:
            continue
        result[start : end + 1], done = [limit, *[""] * (end - start)], end
    return result


def _tendency(item: Formula | str) -> tuple[Text, Text] | None:
    """What stands before and after its arrow."""
    if isinstance(item, str) or item.sides[1:]:
        return None
    arrows = outside_brackets(_ARROW, item.text.chars)
    if len(arrows) != 1:
        return None
    return item.text[: arrows[0].start()], item.text[arrows[0].end() :]


def _limit(body: Text, value: Text, variable: Text, point: Text) -> Formula:
    left = body.saying(f"lim_{{{variable.chars} → {point.chars}}} (") + body + ")"
    return Formula((("", left), ("==", value)), left + " = " + value, is_display=False)
