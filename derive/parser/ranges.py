"""Sums and products over a range that is not understood, and integrals.

Each is a sum over all values of its variable, with a weight that is an unknown function of that
variable and of the range's other letters. What holds for every weight holds for the range's own
indicator, and for the quadratures of which an integral is the limit.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from derive.errors import BadInput
from derive.expr.term import ONE, Syntax, call, symbol
from derive.parser.ast import UNSTATED
from derive.parser.spellings import canonical_name, with_index_letters

_SIGNS = {"in": "∈", "notin": "∉", "infty": "∞", "le": "≤", "leq": "≤", "ge": "≥", "geq": "≥"}
_SIGNS |= {"ne": "≠", "neq": "≠", "mid": ":"}
_LETTER = "[a-zA-Zα-ωℓ]′?"
_FONT = r"\\(?:math\w*|text\w*|bold\w*|bm|bf|cal|vec|left|right|substack)(?![a-zA-Z])"
_GROUP = r"([_^)}]|\\[a-z]+)\s*\{([^{}]*)\}"
_MEMBER = r"\W*(?:\w\s*_[\s{]*(\w)\W*?)+(?=\\in\b|∈)"  # x_i ∈ M runs over i
# The variables open the range, or follow its lower bound.
_VARIABLES = rf"(?:\d+[<≤])?\(?({_LETTER}(?:,{_LETTER}(?=[,)∈=<≤]|$))*)\)?(?![\w^])"


def over_a_range(op: str, below: str, above: str) -> Callable[[Syntax], Syntax]:
    """What makes the sum or the product, given the text under and over its sign."""
    member = re.match(_MEMBER, below)
    opening = re.match(_VARIABLES, member[1] if member else _plain(below))
    if opening is None:
        raise BadInput("a sum must run over an index, as in sum_{i=1}^n")
    letters = [_variable(letter) for letter in opening[1].split(",")]
    text = _plain(below) + f"..{_plain(above)}" * bool(above)
    weight = (
        None
        if text == opening[1]
        else _weight(text, letters, len(_plain(member[0])) if member else 0)
    )

    def build(body: Syntax) -> Syntax:
        if weight:
            body = call("mul", weight, body) if op == "Sum" else call("pow", body, weight)
        for letter in reversed(letters):
            body = call(op, body, letter, ONE, UNSTATED)
        return body

    return build


def integral(body: Syntax, variable: Syntax, below: str, above: str) -> Syntax:
    is_whole = not above and _variable(_plain(below) or variable.value) is variable
    limits = "" if is_whole else f" {_plain(below)}..{_plain(above)}".removesuffix("..")
    weight = _weight(f"∫{limits}", [variable])
    return call("Sum", call("mul", weight, body), variable, ONE, UNSTATED)


def _plain(text: str) -> str:
    text = re.sub(r"\\([a-z]+)", lambda m: _SIGNS.get(m[1], m[0]), re.sub(_FONT, " ", text))
    text = text.replace("\\\\", ";").replace("\\{", "⟨").replace("\\}", "⟩")
    while (grouped := re.sub(_GROUP, _in_brackets, text)) != text:
        text = grouped
    return with_index_letters(text)


def _in_brackets(group: re.Match[str]) -> str:
    """A script or an argument in braces, so that 2^{n-1} is not written as 2^{n}-1 is."""
    inside = with_index_letters(group[2])
    return group[1] + (f"({inside})" if inside[1:] else inside)


def _variable(letter: str) -> Syntax:
    return symbol(canonical_name(letter.removesuffix("′")) + "′" * letter.endswith("′"))


def _weight(text: str, variables: list[Syntax], start: int = 0) -> Syntax:
    """Its arguments are the variables, and the letters from `start` on."""
    others = map(_variable, re.findall(_LETTER, re.sub(r"\\[a-zA-Z]+", "", text[start:])))
    name = symbol(f"[{re.sub('[_#·]', ' ', text)}]")
    return Syntax("apply", (name, *dict.fromkeys([*variables, *others])), 0)
