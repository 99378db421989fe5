"""Spellings that say one thing to some readers and another to the rest, and so are refused."""

from __future__ import annotations

import re

from derive.errors import bad_notation
from derive.parser.infer_symbols import bold_names, plain_names
from derive.parser.lexer import Token
from derive.parser.token_groups import closing, outside_groups

_ANYWHERE = {
    r"(?<=\d),0\d\d(?![\d.])": "this comma may separate thousands; leave it out",
    r"(?<=(?<![a-zA-Z_])[A-Z])\^(?:\+(?!\s*\d)|\{\+\})": (
        "this may be a pseudo-inverse; write a positive part as max(0, x)"
    ),
    r"\b(?:np|numpy|jnp)\.m(?:ax|in)\((?:[^(),]|\([^()]*\))*,\s*-?\d\s*\)": (
        "NumPy takes this number for an axis; write maximum or minimum to compare with it"
    ),
}
_IN_TEX = {
    r"(?<![\d.])[2-9]e(?:-1|\+\d)(?!\d)": (
        "this e may be Euler's number; put spaces around the sign, or write a power of 10"
    ),
}
# These are read, since they are common and mostly harmless.
_DOUBTFUL = {
    r"(?:^|[+=<>]|-(?=\s*\[[\w.]+\]))\s*\[[^\[\],;&=<>|]*\](?=\s*(?:$|[-+=<>]))": (
        "may be a floor, since its brackets group nothing"
    ),
    r"(?:^|[-+=<>])\s*\\\{[^{},;&=<>|]*\\\}(?=\s*(?:$|[-+=<>]))": (
        "may be a fractional part or a set, since its braces group nothing"
    ),
    r"_\{\d[a-z]\}(?=.*_\{\d, ?[a-z]\})|_\{\d, ?[a-z]\}(?=.*_\{\d[a-z]\})": (
        "is taken for the same subscript with and without its comma"
    ),
    r"^\s*(?:\[[^,]+,[^,]+\]\s*=\s*\([^,]+,[^,]+\)|\([^,]+,[^,]+\)\s*=\s*\[[^,]+,[^,]+\])\s*$": (
        "may be of two intervals"
    ),
    r"(?<![\w\\])[fgh]\s*(?:\\circ\b|∘|\^\{?[2-9]\}?(?=\())": "may be a composition",
    r"(?:\\in\b|∈)[^=]*[\])]\^": "has a length, which is not judged",
}
_GLUED_FACTORIAL = r"(?<![\w^.])(?:\d+|[nmk]|\([^()]*\))!=(?!\s*0(?![\d.]))"
_FACTORS = ("NAME", "VALUE", "TIMES", "OVER")


def refuse_ambiguous(text: str, is_tex: bool) -> None:
    for spelling, problem in (_ANYWHERE | _IN_TEX if is_tex else _ANYWHERE).items():
        if found := re.search(spelling, text):
            raise bad_notation(text, found.start(), problem)


def doubtful_spelling(text: str) -> str:
    """Why a formula that was read may mean something else. Nothing is proved by such a reading."""
    for spelling, problem in _DOUBTFUL.items():
        if found := re.search(spelling, text):
            return f"{found[0].strip('=+- ')} {problem}"
    if both := sorted(name for name in bold_names(text) if _is_also_plain(name, text)):
        return f"the bold {both[0].rstrip('_^')} may not be the plain one"
    return ""


def _is_also_plain(name: str, text: str) -> bool:
    """Whether it is plain with the same kind of script. Beside a bold x, x_i is an entry."""
    letters = [own for own in bold_names(text) if own.rstrip("_^") == name.rstrip("_^")]
    is_whole = letters.count(name) > sum(own != name for own in letters) or name[-1] in "_^"
    return is_whole and name in plain_names(text, with_stems=False)


def refuse_glued_factorial(claim: str) -> None:
    """`3!=6` may be 3! = 6. No factorial is 0, so `!=0` is clear."""
    for found in re.finditer(_GLUED_FACTORIAL, claim):
        before = claim[: found.start()]
        if sum(map(before.count, "([{")) == sum(map(before.count, ")]}")):
            problem = "this may be a factorial; write '! =', or put a space before '!='"
            raise bad_notation(claim, found.end() - 2, problem)


def refuse_hidden_groups(text: str, tokens: list[Token]) -> None:
    """TeX prints `2{a + b}` as 2a + b, though its author may have meant 2 (a + b)."""
    for start, token in enumerate(tokens):
        if token.kind != "OPEN" or text[token.start] != "{":
            continue
        end = closing(tokens, start)
        signs = [t for t in outside_groups(tokens[start + 1 : end]) if t.kind == "SIGN"]
        if not signs or signs == [tokens[start + 1]]:
            continue
        before, after = tokens[max(start - 1, 0) : start], tokens[end + 1 : end + 2]
        is_free = all(t.kind in (*_FACTORS, "SIGN", "RELATION", "OPEN") for t in before)
        is_free &= not any(t.kind in ("FRAC", "POWER") for t in tokens[max(start - 2, 0) : start])
        is_factor = any(t.kind in _FACTORS or t.value == "-" for t in before)
        is_factor |= any(t.kind in (*_FACTORS, "POWER", "OPEN", "TRANSPOSE") for t in after)
        if is_free and is_factor and all(t.value != "∂" for t in tokens[start:end]):
            problem = "TeX does not print these braces; write round brackets, or none"
            raise bad_notation(text, token.start, problem)


def refuse_square_call(text: str, name: Token, rest: list[Token]) -> None:
    """The brackets of `x[0]` and `V[X]` group nothing, so they are hardly those of a product."""
    if rest and rest[0].value == "[" and text[name.end : name.end + 1] == "[":
        inside = rest[1 : closing(rest, 0)]
        if len(inside) <= 2 and all(token.kind in ("NAME", "VALUE") for token in inside):
            problem = "this may be an entry or a call; write a subscript, round brackets or ·"
            raise bad_notation(text, rest[0].start, problem)
