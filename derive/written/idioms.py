"""Ways of writing that reach across formulas, respelled as what the grammar reads."""

from __future__ import annotations

import re
from itertools import pairwise

from derive.written.rows import Formula
from derive.written.text import Text, outside_brackets

_ARROW = r"\\(?:to|(?:long)?rightarrow)(?![a-zA-Z])|→|-+>"
_AS = r"(?:as|when|for|if)\s*"
_LOSSES = {"L", "J", "loss", "cost"}
_SHORT_SLOPE = r"d(?:[A-Za-z]\d?|theta|beta)"
_SCRIPT_L = r"(?:\\mathcal\s*(?:\{\s*L\s*\}|L)|ℒ)"


def respelled(text: Text) -> Text:
    text = text.sub(r"\bd([A-Za-z]+)_d([A-Za-z]+)\b", lambda m: f"d{m[1]}/d{m[2]}")
    return _with_scripts_apart(_with_iterates_named(_with_slopes_in_full(text)))


def _with_slopes_in_full(text: Text) -> Text:
    """As in code, `dz = a - y` gives dL/dz, if L is the only loss and `dL` is no differential."""
    heads = set(re.findall(r"(?m)^[ \t]*([A-Za-z]\w*)(?:\([\w, ]*\))? *=", text.chars))
    losses, slopes = heads & _LOSSES, {head for head in heads if re.fullmatch(_SHORT_SLOPE, head)}
    if len(losses) != 1 or not slopes or f"d{min(losses)}" in slopes:
        return text
    if losses & {"J", "cost"} and any(slope[1:] in heads for slope in slopes):
        return text  # beside a mean over samples, dz is by custom that of one sample's loss
    alone = rf"(?<![\w/\\{{])(?<!/ )(?:{'|'.join(slopes)})(?![\w}}]| ?/ ?d)"
    return text.sub(alone, lambda found: f"(d{min(losses)}/{found[0]})")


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
