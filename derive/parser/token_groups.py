"""Tokens between brackets."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from derive.parser.lexer import Token


def closing(tokens: list[Token], opening: int) -> int:
    depth = 0
    for position in range(opening, len(tokens)):
        depth += (tokens[position].kind == "OPEN") - (tokens[position].kind == "CLOSE")
        if depth <= 0:
            return position
    return len(tokens) - 1


def outside_groups(tokens: list[Token]) -> Iterator[Token]:
    position = 0
    while position < len(tokens):
        yield tokens[position]
        position = closing(tokens, position) + 1


def split(tokens: list[Token], kind: str) -> Iterator[list[Token]]:
    """The runs between the tokens of a kind that no bracket encloses."""
    start = 0
    for mark in (token for token in outside_groups(tokens) if token.kind == kind):
        yield tokens[start : (end := tokens.index(mark))]
        start = end + 1
    yield tokens[start:]


def pairs_in(tokens: list[Token]) -> Iterator[tuple[Token, tuple[object, ...]]]:
    """Each `(a, b)` or `[a, b]` that is a whole side: its bracket, and its inside."""
    for k, token in enumerate(tokens):
        if token.kind == "OPEN" and token.value in ("(", "["):
            end = closing(tokens, k) + 1
            if all(
                t.kind == "RELATION" for t in (*tokens[max(k - 1, 0) : k], *tokens[end : end + 1])
            ):
                inside = tokens[k + 1 : end - 1]
                if sum(t.kind == "COMMA" for t in outside_groups(inside)) == 1:
                    yield token, tuple(t.value for t in inside)


def without_idle_braces(tokens: list[Token]) -> list[Token]:
    """The tokens of `\\sigma{(z)}` as those of `\\sigma(z)`, which is how TeX prints it."""
    idle: set[int] = set()
    for k, token in enumerate(tokens[1:-1], start=1):
        if token.kind == "OPEN" and token.value == "{" and tokens[k + 1].value == "(":
            if tokens[k - 1].kind in ("WORD", "LETTER", "SUBSCRIPT", "PRIME"):
                end = closing(tokens, k)
                idle |= {k, end} if closing(tokens, k + 1) == end - 1 else set()
    return [token for k, token in enumerate(tokens) if k not in idle]


def with_fractions_in_front(tokens: list[Token]) -> list[Token]:
    """The tokens of `{a \\over b}` as those of `{\\frac{a}{b}}`, and likewise for `\\choose`."""
    while infix := next((token for token in tokens if token.kind == "INFIX"), None):
        middle = tokens.index(infix)
        around = [k for k in range(middle) if closing(tokens, k) > middle]
        start, end = (around[-1] + 1, closing(tokens, around[-1])) if around else (0, len(tokens))
        command = replace(infix, kind="FRAC", value="binom" if "choose" in infix.value else "frac")
        left, right = (
            replace(infix, kind="OPEN", value="{"),
            replace(infix, kind="CLOSE", value="}"),
        )
        above, below = tokens[start:middle], tokens[middle + 1 : end]
        tokens = [*tokens[:start], command, left, *above, right, left, *below, right, *tokens[end:]]
    return tokens


def with_radicands_braced(text: str, tokens: list[Token]) -> list[Token]:
    """The tokens of `\\sqrt 2 x` as those of `\\sqrt{2} x`, which is how TeX prints it."""
    result: list[Token] = []
    for k, token in enumerate(tokens):
        is_under = k and token.kind in ("NAME", "VALUE") and tokens[k - 1].value == "sqrt"
        is_followed = any(t.kind in ("NAME", "VALUE", "WORD") for t in tokens[k + 1 : k + 2])
        if is_under and is_followed and text[tokens[k - 1].start] == "\\":
            left = replace(token, kind="OPEN", value="{")
            result += [left, token, replace(token, kind="CLOSE", value="}")]
        else:
            result.append(token)
    return result
