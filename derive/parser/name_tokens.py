"""Joins letters, accents and subscripts into names."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from derive.errors import bad_notation
from derive.expr.term import Syntax, as_term, symbol
from derive.parser.infer_symbols import KNOWN_FUNCTIONS, SHORT_WORDS, Usage, typeface
from derive.parser.lexer import Token
from derive.parser.resolve_words import KEYWORDS
from derive.parser.spellings import GREEK, canonical_name, with_index_letters
from derive.parser.token_groups import closing

_ACCENTS = ("hat", "bar", "tilde", "star")
_SCRIPTS = ("SUBSCRIPT", "SAMPLE")


def with_names(text: str, tokens: list[Token], usage: Usage) -> list[Token]:
    """Each name as one NAME token. Known functions and keywords stay words."""
    rest = [piece for token in tokens for piece in _pieces(text, token, usage)][::-1]
    result: list[Token] = []
    while rest:
        token = rest.pop()
        if token.kind == "ACCENT":
            _move_accent(text, token, rest)
        elif token.kind == "OPEN" and text[token.start] == "{" and _braces_one_name(result, rest):
            del rest[max(k for k, t in enumerate(rest) if t.kind == "CLOSE")]
        elif token.value == "Delta" and rest and _is_a_letter(rest[-1]):  # Δw is no product
            rest[-1] = replace(
                rest[-1],
                kind="WORD",
                value=f"Δ{GREEK.get(rest[-1].value, rest[-1].value)}",
                start=token.start,
            )
        elif [t.kind for t in (*result[-2:], *rest[-1:])] == ["BIG", "POWER", "SUBSCRIPT"] and (
            token.kind in ("WORD", "LETTER")
        ):  # the subscript of Σ^n_{i=1} is the sum's
            result += _name(text, token, [], usage)
        elif token.kind in ("WORD", "LETTER") and not _stays_word(token, rest, usage):
            result += _name(text, token, rest, usage)
        else:
            result.append(token)
    return result


def _is_a_letter(token: Token) -> bool:
    is_other = token.value in (*KNOWN_FUNCTIONS, *KEYWORDS, "∂", "Delta")
    return token.kind == "LETTER" or (token.kind == "WORD" and not is_other)


def _braces_one_name(before: list[Token], rest: list[Token]) -> bool:
    """Whether braces hold just one name, as in `{x_i}^{(k)}` and `{x}_i`."""
    kinds = " ".join(token.kind for token in rest[:-6:-1])
    is_argument = bool(before) and before[-1].kind in ("POWER", "FRAC")
    return not is_argument and bool(
        re.match("WORD (SUBSCRIPT |SAMPLE )?CLOSE (SUBS|SAMP|PRIME)", kinds)
    )


def _stays_word(token: Token, rest: list[Token], usage: Usage) -> bool:
    word = token.value
    if word in KEYWORDS or word in ("∂", "∞", "𝟙", "𝔼", "limit"):
        return True
    is_letter = word in ("sigma", "phi", "Phi", "Gamma", "gamma")
    is_called = bool(rest) and rest[-1].kind == "OPEN"
    return word in KNOWN_FUNCTIONS and not is_letter and (is_called or word not in usage.heads)


def _pieces(text: str, token: Token, usage: Usage) -> Iterator[Token]:
    if token.value in usage.in_two_faces and (face := typeface(text, token)):
        yield from (token, replace(token, kind="SUBSCRIPT", value=face))
        return
    if token.kind == "SUBSCRIPT" and usage.tex and text[token.end - 1].isalnum():
        if re.fullmatch("_[a-zA-Z0-9]{2,}", text[token.start : token.end]):
            is_run = token.value.isdigit() or set(token.value) <= {*usage.indices, *"0123456789y"}
            if not (is_run and indices_of(token.value, usage)) and token.value not in usage.words:
                yield replace(token, value=token.value[0], end=token.start + 2)
                token = Token("WORD", token.value[1:], token.start + 2, token.end)
    if token.kind != "WORD" or text[token.start] == "\\":
        if token.kind == "WORD" and token.value != "I" and not _is_known(token.value, usage):
            if re.match(r"\\[a-zA-Z]{2}", text[token.start : token.end]):
                problem = f"{text[token.start : token.end]} is not a command that lossproof knows"
                raise bad_notation(text, token.start, problem)
        yield token
        return
    if usage.glues_indices and re.fullmatch(r"[a-oq-z](?:i|j|ij)", text[token.start : token.end]):
        yield Token("WORD", token.value[0], token.start, token.start + 1)
        yield Token("SUBSCRIPT", token.value[1:], token.start + 1, token.end)
        return
    position = token.start
    for piece in _split(text, token, usage):
        end = min(position + len(piece), token.end)
        if piece in _ACCENTS and position > token.start:
            yield Token("SUBSCRIPT", piece, position, end)
        elif numbered := re.fullmatch(
            r"([a-zA-Z]+)(\d+)", "" if piece in KNOWN_FUNCTIONS else piece
        ):
            yield Token("WORD", numbered[1], position, end)
            yield Token("SUBSCRIPT", numbered[2], end - 1, end)
        else:
            yield Token("WORD", piece, position, end)
        position = min(end, token.end - 1)


def _is_known(word: str, usage: Usage) -> bool:
    return word in usage.words or word in KNOWN_FUNCTIONS or word in KEYWORDS


def _split(text: str, token: Token, usage: Usage) -> list[str]:
    """The names in a word: `ylogp` is y log p, and `wx` is w x, but `rate` is one name."""
    word = token.value
    if _is_known(word, usage) or len(word) == 1 or len(word) > 30:
        return [word]
    best: dict[int, list[str]] = {len(word): []}
    for start in reversed(range(len(word))):
        options = [
            [word[start:end], *best[end]]
            for end in best
            for piece in [word[start:end]]
            if re.fullmatch(r"[a-zA-Z]\d*", piece)
            or piece.rstrip("0123456789") in usage.words
            or (piece in KNOWN_FUNCTIONS and piece not in ("Le", "Ge", "Ne", "Lt", "Or", "tr"))
            or (piece in _ACCENTS and start)
        ]
        if options:
            best[start] = min(options, key=len)
    pieces = best.get(0, [word])
    strangers = [p for p in pieces if len(p) == 1 and p not in usage.letters | {"d", "e"}]
    is_short = len(pieces) <= (2 if usage.starred else 3) and not usage.starred
    is_differential = word[0] == "d" and len(pieces) == 2
    is_called = text[token.end : token.end + 1] == "(" and len(pieces[-1]) == 1
    unseen = [p for p in pieces if len(p) == 1 and p not in usage.letters]
    is_new = len(unseen) == len(pieces) or (len(word) > 2 and (strangers or unseen[1:]))
    if is_called and is_new and word not in usage.bare and not is_differential:
        if len(word) > 3 or len(pieces) == len(word):
            return [word]  # a function that is not known, rather than a product
    if not strangers or is_short or is_differential or (usage.tex and len(pieces) <= 4):
        return pieces
    return pieces if len(word) == 2 and word[0].isupper() else [word]


def _move_accent(text: str, accent: Token, rest: list[Token]) -> None:
    """`\\hat{y_i}` as y, hat, i."""
    inside = rest[::-1][: closing(rest[::-1], 0) + 1]
    kinds = " ".join(token.kind for token in inside if token.value not in ("{", "}"))
    power = "" if accent.value == "bar" else "( POWER VALUE)?"  # a mean of squares is no square
    if not re.fullmatch(f"(ACCENT )?(WORD|LETTER)( SUBSCRIPT| SAMPLE)*{power}", kinds):
        raise bad_notation(text, accent.start, "an accent must stand on one letter")
    while rest[-1].kind == "OPEN":
        del rest[-1 - closing(rest[::-1], 0)], rest[-1]
    if rest[-1].kind == "ACCENT":
        _move_accent(text, rest.pop(), rest)
    letter = rest.pop()
    kind = "SUBSCRIPT" if accent.value.isalpha() else "PRIME"  # Newton's dot is a prime
    rest += [
        replace(letter, kind=kind, value=accent.value),
        replace(letter, start=accent.start),
    ]


def indices_of(subscript: str, usage: Usage) -> list[Syntax] | None:
    """The indices in `ij`, `i,j`, `i1` or `y_i`. None if it is part of a name, as `max` is."""
    plain = with_index_letters(subscript)
    found: list[Syntax] = []
    parts = re.findall(r"[a-z]_[a-z]|[a-z]\^\([a-z]\)|\d+|[^,]′?", plain)
    letters = usage.indices
    if _is_run_of_indices(plain, usage):
        letters = letters | set(parts)
    for part in parts:
        name = canonical_name(part[0])
        if part.isascii() and part.isdigit() and len(part) < 4:
            found.append(as_term(int(part)))
        elif part[1:] in ("", "′") and name in letters:
            found.append(symbol(name + part[1:]))
        elif part == "y" == parts[-1] and len(parts) <= 2:
            found.append(symbol(name))
        elif len(part) > 1 and (own := part.strip(")")[-1]) in usage.indices:
            found.append(Syntax("sub", (symbol(part[0]), symbol(own)), part[1]))
        else:
            return None
    return found or None


def _is_run_of_indices(subscript: str, usage: Usage) -> bool:
    """Whether a subscript is all indices, though one of its letters is not known as one.

    The t of `x_{it}` is an index too, or a sum over i would take x_it for a constant.
    """
    is_run = re.fullmatch(r"[a-z],?[a-z](?:,[a-z])?", subscript) and subscript not in SHORT_WORDS
    return bool(is_run) and len(set(subscript) - usage.indices - {","}) == 1 < len(
        set(subscript) - {","}
    )


def _as_a_pattern(script: str, indices: set[str]) -> tuple[str, list[Syntax]] | None:
    """`i+1` as the pattern `[·+1]` and the index i. So x_{i+1} is an entry of another array."""
    plain = with_index_letters(script).replace("\\neq", "≠").replace("\\ne", "≠")
    words = re.split(r"([^\W\d_]+)", plain)
    own: list[Syntax] = [
        symbol(canonical_name(word)) for word in words if canonical_name(word) in indices
    ]
    if not own or not re.search(r"[-+=≠*/(\[|<>:\\]", plain):
        return None
    return f"[{''.join('·' if canonical_name(word) in indices else word for word in words)}]", own


def _apart(script: Token, usage: Usage) -> list[Token]:
    """The subscripts of `y_{true,i}`, one by one."""
    parts = [part.strip() for part in script.value.split(",")]
    is_mixed = indices_of(script.value, usage) is None and usage.indices & set(parts)
    if _as_a_pattern(script.value, usage.indices):
        return [script]
    return [replace(script, value=part) for part in parts if part] if is_mixed else [script]


def _name(text: str, token: Token, rest: list[Token], usage: Usage) -> list[Token]:
    name, end, primes = token.value, token.end, []
    samples: list[Syntax] = []
    indices: list[Syntax] = []
    while rest:
        kinds = [t.kind for t in rest[:-5:-1]]
        if kinds[:3] == ["OPEN", "WORD", "CLOSE"] and rest[-1].value == "[":
            if rest[-2].value in usage.indices and rest[-1].start == end:
                rest[-3:] = [replace(rest[-3], kind="SUBSCRIPT", value=rest[-2].value)]
                continue
        if kinds[:3] in (["POWER", "VALUE", "SUBSCRIPT"], ["POWER", "VALUE", "SAMPLE"]):
            rest.append(rest.pop(-3))  # x^2_i
        elif kinds[0] in ("TRANSPOSE", "PRIME") and kinds[1:2] in (["SUBSCRIPT"], ["SAMPLE"]):
            rest.append(rest.pop(-2))
        if rest[-1].kind not in _SCRIPTS:
            break
        rest[-1:] = _apart(rest[-1], usage)[::-1]
        script = rest.pop()
        end = script.end
        is_above = script.kind == "SAMPLE"
        letters = usage.counters(text) if is_above else usage.indices
        if is_above and script.value in letters:
            samples.append(symbol(script.value))
        elif not is_above and (found := indices_of(script.value, usage)):
            indices += found
        elif pattern := _as_a_pattern(script.value, letters):
            name += f"_{'^' * is_above}{pattern[0]}"
            (samples if is_above else indices).extend(pattern[1])
        elif is_above:
            name += f"_[{script.value}]"
        else:
            name += "_" + canonical_name(
                re.sub(r"\s|\\(?:math|text|bold|rm)[a-z]*", "", script.value)
            )
    while rest and rest[-1].kind == "PRIME":
        primes.append(rest.pop())
    marks = "^" * len(samples) + "_" * len(indices)
    term = Syntax("sub", (symbol(name), *samples, *indices), marks) if marks else symbol(name)
    is_word = token.kind == "WORD" and name == "gamma" and rest and rest[-1].kind == "OPEN"
    return [
        Token("WORD" if is_word else "NAME", name if is_word else term, token.start, end),
        *primes,
    ]
