"""Reads one expression or relation, and settles what each of its tokens stands for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from typing import Any

from derive.errors import BadInput, bad_notation
from derive.expr.term import (
    INFINITY,
    PI,
    ZERO,
    Syntax,
    as_term,
    call,
    is_condition,
    subterms,
    symbol,
)
from derive.parser.ambiguous_spellings import (
    refuse_ambiguous,
    refuse_hidden_groups,
    refuse_square_call,
)
from derive.parser.ast import (
    CHANCES,
    DOTS,
    ONES,
    UNSTATED,
    base,
    is_name,
    names_in,
)
from derive.parser.dotted_lists import as_collections, without_dots
from derive.parser.infer_symbols import (
    KNOWN_FUNCTIONS,
    MAX_LENGTH,
    OF_CHANCE,
    USUAL_FUNCTIONS,
    Usage,
)
from derive.parser.lexer import Token, tokenize
from derive.parser.name_tokens import indices_of, with_names
from derive.parser.operator_tokens import Operators, Tokens
from derive.parser.parser import parse
from derive.parser.resolve_words import KEYWORDS, KnownNames, join_cases
from derive.parser.spellings import CONSTANTS
from derive.parser.statement_phrases import BuildStatement
from derive.parser.token_groups import (
    closing,
    outside_groups,
    pairs_in,
    split,
    with_fractions_in_front,
    with_radicands_braced,
    without_idle_braces,
)
from derive.printing import plain

# A bar that has no partner within its brackets only separates arguments, as in P(a | b).
_BAR = re.compile(r"\\mid(?:dle\s*\|)?(?![a-z])|\\vert(?![a-z])|\\\||\|\|?|\\parallel|[∣∥]")
_DOUBLE_BARS = ("\\|", "||", "\\parallel", "∥")
_CHANCE = re.compile(r"(?<![a-zA-Z])(?:P|Pr|p)\}?\([^()]*\)")  # P(A ∩ B) is P(A, B)
_BEFORE_SQUARE_BRACKETS = {"sigma", "I", "Pr", *OF_CHANCE}
_SIDE = re.compile(r""",\s*(?:dir\s*=\s*)?['"]([-+])['"]""")  # of SymPy's limit


def read_expression(text: str, usage: Usage) -> Syntax:
    if len(text) > MAX_LENGTH:
        raise BadInput(f"a formula may have {MAX_LENGTH} characters; this one has {len(text)}")
    if not re.search(r"dots|\.\.|[…⋯]", text):  # a capital is an index only as it ends a list
        usage = replace(usage, indices={k for k in usage.indices if not k.isupper()})
    refuse_ambiguous(text, usage.tex)
    text = _CHANCE.sub(lambda m: re.sub(r"\\cap\b|∩", lambda s: ",".ljust(len(s[0])), m[0]), text)
    lone = list(_lone_bars(text := text.replace("│", "|")))
    bars = {bar.start(): "‖" if bar[0] in _DOUBLE_BARS else "|" for bar in lone}
    for bar in lone:
        text = text[: bar.start()] + ",".ljust(len(bar[0])) + text[bar.end() :]
    text = _SIDE.sub(lambda m: f", {m[1]}1".ljust(len(m[0])), text)
    try:
        tokens = tokenize(text, statement=True)
    except BadInput:
        if "||" not in text:
            raise
        tokens = tokenize(text.replace("||", "|∣"), statement=True)  # as in ||a| - |b||
    tokens = without_idle_braces([token for token in tokens if token.kind != "NEWLINE"])
    for opening, ends in pairs_in(tokens):
        if ends in usage.intervals:
            problem = "this may be an interval; write all vectors in the same kind of bracket"
            raise bad_notation(text, opening.start, problem)
    tokens = with_fractions_in_front(tokens)
    for k, token in enumerate(tokens if usage.primes_transpose else ()):
        if token.kind == "PRIME" and k and tokens[k - 1].value not in USUAL_FUNCTIONS | {"sigma"}:
            tokens[k] = replace(token, kind="TRANSPOSE")
    reader = _Reader(text, usage, bars, set(bars))
    named = with_names(text, tokens, usage)
    refuse_hidden_groups(text, named)
    term = without_dots(reader.term(with_radicands_braced(text, named)))
    if reader.unplaced:
        raise bad_notation(text, min(reader.unplaced), "this bar is never closed")
    if DOTS in subterms(term):
        position = next(token.start for token in tokens if token.kind == "DOTS")
        raise bad_notation(text, position, "cannot tell what the dots stand for; write a sum")
    return term


def _lone_bars(text: str) -> Iterator[re.Match[str]]:
    groups: list[list[re.Match[str]]] = [[]]
    for mark in re.finditer(rf"{_BAR.pattern}|[(\[{{]|[)\]}}]", text):
        if mark[0] in "([{":
            groups.append([])
        elif mark[0] not in ")]}":
            groups[-1].append(mark)
        elif groups[1:] and len(own := groups.pop()) == 1 and mark[0] != "}":
            before, after = text[: own[0].start()].rstrip(), text[own[0].end() :]
            is_or = before.endswith(")") and re.match(r"\s*\([^()]*[<>=]", after)  # SymPy's
            if not (is_or or after.lstrip().startswith("_")):
                yield own[0]


@dataclass
class _Reader:
    text: str
    usage: Usage
    bars: dict[int, str]  # by their places, the commas that were typed as the bar of P(a | b)
    unplaced: set[int]  # those of them that no function has taken

    def term(self, tokens: Tokens) -> Syntax:
        of_text = partial(read_expression, usage=self.usage)
        operators = Operators(self.text, self.term, of_text, self.usage.is_computed)
        resolved = list(join_cases(list(self._resolve(operators.joined(tokens)))))
        return parse(resolved, KnownNames(self.text, frozenset()), BuildStatement)

    def _resolve(self, tokens: Tokens) -> Iterator[Token]:
        position = 0
        while position < len(tokens):
            token, start = tokens[position], position
            position += 1
            match token.kind:
                case "NAME" if not _is_expectation(tokens, start):
                    token, position = self._named(tokens, start)
                case "WORD" if token.value == "limit" and position < len(tokens):
                    token = replace(token, kind="FUNCTION", value=("limit", _limit))
                case "WORD" | "NAME" if _is_expectation(tokens, start):
                    token, position = self._expectation(tokens, start)
                case "WORD":
                    token = self._word(token)
                    if (
                        token.kind == "FUNCTION"
                        and tokens[position:]
                        and tokens[position].kind == "PRIME"
                    ):
                        word = {"ReLU": "relu"}.get(token.value[0], token.value[0])
                        name = Token("NAME", symbol(word), token.start, token.end)
                        token, position = self._named(
                            [*tokens[:start], name, *tokens[position:]], start
                        )
                case "OPEN" if token.value == "matrix":
                    position = closing(tokens, start) + 1
                    token = replace(
                        token,
                        kind="VALUE",
                        value=self._grid(token, tokens[start + 1 : position - 1]),
                    )
                case "OPEN" if self.text.startswith("\\{", token.start):
                    token, position = self._braced(tokens, start)
                case "OPEN" if token.value == "⟨":
                    yield replace(token, kind="FUNCTION", value=("inner", KNOWN_FUNCTIONS["inner"]))
                case "END_BAR" if token.value == "‖":
                    yield token
                    position = yield from self._norm(tokens, position)
                    continue
                case "SUBSCRIPT" if start and tokens[start - 1].kind == "WORD":
                    if tokens[start - 1].value != "log":
                        raise bad_notation(self.text, token.start, "only log takes a subscript")
                    yield token
                    token = replace(token, kind="VALUE", value=self._inner(token, token.value))
                case "SUBSCRIPT" if indices := indices_of(token.value, self.usage):
                    token = _suffix(token, lambda a, indices=indices: self._entry(a, indices))
                case "EVALUATED":
                    variable, _, value = token.value.partition("_")[2].strip()[1:-1].partition("=")
                    place = self._inner(token, variable), self._inner(token, value)
                    if tokens[position:] and tokens[position].kind == "POWER":
                        raise bad_notation(self.text, token.start, "write this as a difference")
                    token = _suffix(token, lambda a, place=place: call("evaluated", a, *place))
                case "TIMES" if token.value == "⊙" and self._are_functions(tokens, start):
                    raise bad_notation(self.text, token.start, "write a composition as f(g(x))")
                case "PERCENT":
                    token = _suffix(token, partial(call, "div"), as_term(100))
                case "TRANSPOSE":
                    token = _suffix(token, partial(self._transposed, token))
                case "PRIME":
                    token = _suffix(token, partial(call, "diff"), UNSTATED)
                case "DOTS":
                    token = replace(token, kind="VALUE", value=DOTS)
            yield token

    def _are_functions(self, tokens: Tokens, sign: int) -> bool:
        """Whether functions stand on both sides of a sign."""
        names = [t.value for t in tokens[max(sign - 1, 0) : sign + 2 : 2] if t.kind == "NAME"]
        return len(names) == 2 and all(base(name) in self.usage.functions for name in names)

    def _transposed(self, token: Token, term: Syntax) -> Syntax:
        if term is CONSTANTS["e"] or term.rational not in (None, 0, 1):
            raise bad_notation(self.text, token.start, "a number has no transpose; write ^{(T)}")
        return call("transpose", term)

    def _grid(self, opening: Token, inside: Tokens) -> Syntax:
        rows = [[*split(row, "AMPERSAND")] for row in split(inside, "ROW") if row]
        cells = [cell for row in rows for cell in row]
        is_run = len(cells) == 1 and any(token.kind == "DOTS" for token in inside)
        if len(set(map(len, rows))) != 1 or not all(cells) or is_run:
            raise bad_notation(self.text, opening.start, "this matrix lacks some of its entries")
        return Syntax("grid", tuple(map(self.term, cells)), len(rows[0]))

    def _braced(self, tokens: Tokens, start: int) -> tuple[Token, int]:
        """The token for a brace, or for a whole set of data, as in L(β; {x_i}_{i=1}^n)."""
        token, end = tokens[start], closing(tokens, start) + 1
        names = [t.value for t in tokens[start:end] if t.kind == "NAME"]
        while tokens[end:] and tokens[end].kind in ("SUBSCRIPT", "POWER"):
            end = closing(tokens, end + (tokens[end].kind == "POWER")) + 1
            names = [symbol(base(name)) for name in names]
        before = tokens[start - 1].kind if start else "RELATION"
        after = tokens[end].kind if tokens[end:] else "RELATION"
        if before == after == "RELATION":
            raise bad_notation(self.text, token.start, "a set is not a number")
        caller = tokens[start - 2] if start > 1 and tokens[start - 1].value == "(" else token
        is_first = caller.kind == "NAME" and base(caller.value) in self.usage.functions - {"sigma"}
        if not (is_first or before == "COMMA") or after not in ("COMMA", "CLOSE"):
            return token, start + 1
        written = re.sub(
            r"\\(?:left|right)|[\s\\]", "", self.text[token.start : tokens[end - 1].end]
        )
        return replace(token, kind="VALUE", value=Syntax("collection", (*names,), written)), end

    def _expectation(self, tokens: Tokens, start: int) -> tuple[Token, int]:
        token, opening = tokens[start], start + 1 + (tokens[start + 1].kind == "SUBSCRIPT")
        end = closing(tokens, opening) + 1
        places = range(token.start, tokens[opening - 1].end)
        written = "".join(self.bars.get(k, self.text[k]) for k in places)
        under = re.sub(r"^[^_]*_?|\\math[a-z]+|[\s\\]", "", written)
        self.unplaced -= set(places)
        if self._signs(tokens[opening + 1 : end - 1])[:1] not in ("", "|", ";"):
            raise bad_notation(self.text, token.start, "an expectation is of one quantity")
        parts = tuple(map(self.term, split(tokens[opening + 1 : end - 1], "COMMA")))
        return replace(token, kind="VALUE", value=Syntax("expected", parts, under)), end

    def _entry(self, whole: Syntax, indices: list[Syntax]) -> Syntax:
        if whole.op == "apply" and whole.args[0].value in self.usage.by_entry:
            name = Syntax("sub", (whole.args[0], *indices), "_" * len(indices))
            return whole.with_args((name, *whole.args[1:]))
        return call("pick", whole, *indices)

    def _inner(self, token: Token, text: str) -> Syntax:
        try:
            return read_expression(text, self.usage)
        except BadInput:
            raise bad_notation(self.text, token.start, f"cannot read {text!r} here") from None

    def _norm(self, tokens: Tokens, position: int) -> Any:
        """The subscript of a norm, before or after its power."""
        after = position
        if tokens[position:] and tokens[position].kind == "POWER":
            after = closing(tokens, position + 1) + 1
        if not tokens[after:] or tokens[after].kind != "SUBSCRIPT":
            return position
        order = tokens.pop(after)
        if order.value not in ("1", "2", "F"):
            raise bad_notation(self.text, order.start, "the norms are ‖w‖_1, ‖w‖_2 and ‖A‖_F")
        if order.value in ("2", "F"):
            yield _suffix(order, lambda norm: Syntax("norm2", norm.args, order.value))
        if order.value == "1":
            yield _suffix(order, lambda norm: call("norm1", *norm.args))
        return position

    def _word(self, token: Token) -> Token:
        word = token.value
        if word in KEYWORDS:
            return replace(token, kind=KEYWORDS[word])
        if word in ("∞", "𝟙"):
            return replace(token, kind="VALUE", value=INFINITY if word == "∞" else ONES)
        if word not in KNOWN_FUNCTIONS:
            raise bad_notation(self.text, token.start, "this is not part of a derivative")
        return replace(
            token,
            kind="FUNCTION",
            value=(
                "\\" * self.usage.tex + word if word in ("log", "ln") else word,
                KNOWN_FUNCTIONS[word],
            ),
        )

    def _named(self, tokens: Tokens, start: int) -> tuple[Token, int]:
        token, position, primes = tokens[start], start + 1, 0
        name, usage = token.value, self.usage
        while tokens[position:] and tokens[position].kind == "PRIME":
            primes += len(re.findall("prime|'", tokens[position].value))
            position += 1
        word = base(name).partition("_")[0]
        opening = position
        if word in usage.functions and tokens[position:] and tokens[position].kind == "POWER":
            opening = closing(tokens, position + 1) + 1
        inside = None
        if tokens[opening:] and tokens[opening].kind == "OPEN":
            if tokens[opening].value in ("(", "[")[: 1 + (word in _BEFORE_SQUARE_BRACKETS)]:
                inside = tokens[opening + 1 : closing(tokens, opening)]
        if inside and word == "I" and any(t.kind == "RELATION" for t in inside):
            return self._word(replace(token, value="indicator")), position
        is_idle = inside and [t.kind for t in inside] == ["NAME"] and inside[0].value is not name
        if is_idle and not (primes or self._is_called(token, inside or []) or word in ("e", "pi")):
            either = partial(_call_or_product, name)  # brackets that group nothing, as in y(w)
            return replace(token, kind="FUNCTION", value=(base(name), either)), position
        if inside and (primes or self._is_called(token, inside)):
            if word == "O":
                raise bad_notation(self.text, token.start, "an order of growth is not judged")
            if mark := self._punctuation(word, inside):
                marked = symbol(f"{base(name)}#{mark}")
                name = name.with_args((marked, *name.args[1:])) if name.args else marked
            build = partial(_applied, name, primes, word in usage.bare and word != "sigma")
            return replace(token, kind="FUNCTION", value=(base(name), build)), position
        refuse_square_call(self.text, token, tokens[position:])
        neighbours = (*tokens[max(start - 1, 0) : start], *tokens[position : position + 1])
        if (
            len(word) > 3
            and word not in usage.words
            and any(
                t.kind in ("NAME", "VALUE", "WORD") or (t.kind == "CLOSE" and t.end <= token.start)
                for t in neighbours
                if t.value not in KEYWORDS
            )
        ):
            raise bad_notation(self.text, token.start, f"the word {word!r} has no meaning here")
        is_function = word in usage.functions | usage.heads | USUAL_FUNCTIONS | {"u", "v", "sigma"}
        if primes and (not is_function or word in usage.primed_variables):  # x′ is another point
            marked = symbol(base(name) + "′" * primes)
            name = name.with_args((marked, *name.args[1:])) if name.args else marked
        elif primes:
            name = Syntax("apply", (name,), primes)
        elif name.value in ("e", "pi", "True", "False") and name.value not in usage.heads:
            name = CONSTANTS[name.value]
        return replace(token, kind="VALUE", value=name), position

    def _punctuation(self, word: str, inside: Tokens) -> str:
        """What must be part of a function's name, lest the signs between its arguments be lost.

        P(a | b) is no value of P(b | a), nor f(x; y) of an f(x, y) that was written before it.
        """
        signs = self._signs(inside)
        signs = signs.replace(";", "|", 1) if word in CHANCES and "|" not in signs else signs
        if word in CHANCES and "|" in signs:
            outcomes = list(split(inside, "COMMA"))[: signs.index("|") + 1]
            names = ([base(t.value) for t in part if t.kind == "NAME"] for part in outcomes)
            return ",".join((*own, "·")[0] for own in names)
        if word == "N" and len(signs) == 2:  # the density has a point, and then two parameters
            return "" if signs[1] in ",;" else signs
        usual = self.usage.punctuation.setdefault((word, len(signs)), signs)
        return "" if signs == usual else signs

    def _signs(self, arguments: Tokens) -> str:
        """The signs between some arguments, whose bars are now accounted for."""
        commas = [token for token in outside_groups(arguments) if token.kind == "COMMA"]
        self.unplaced -= {comma.start for comma in commas}
        return "".join(self.bars.get(comma.start, comma.value) for comma in commas)

    def _is_called(self, token: Token, inside: Tokens) -> bool:
        word = base(token.value).partition("_")[0]
        for position, inner in enumerate(inside):  # p(1 - p)
            if inner.value is token.value:
                if not inside[position + 1 :] or inside[position + 1].kind != "OPEN":
                    return False
        if len(word) > 2 and word not in self.usage.words | self.usage.heads:
            if (
                get_close_matches(word, KNOWN_FUNCTIONS, cutoff=0.9)
                or word not in self.usage.functions
            ):
                if self.text[token.end : token.end + 1] == "(":
                    raise bad_notation(self.text, token.start, f"no function is called {word!r}")
        return word in self.usage.functions and (word != "gamma" or word not in self.usage.bare)


def _is_expectation(tokens: Tokens, start: int) -> bool:
    token = tokens[start]
    after = [t.value for t in tokens[start + 1 : start + 3] if t.kind != "SUBSCRIPT"][:1]
    if token.kind == "NAME":
        return base(token.value).partition("_")[0] == "E" and after == ["["]
    return token.value == "𝔼" and after in (["["], ["("], ["{"])


def _suffix(token: Token, build: Any, *more: Syntax) -> Token:
    return replace(token, kind="SUFFIX", value=lambda term: build(term, *more))


def _limit(body: Syntax, variable: Syntax, point: Syntax, side: Syntax = ZERO) -> Syntax:
    if variable.op != "sym" or side.rational not in (-1, 0, 1):
        raise TypeError
    return Syntax("lim", (body, variable, point), int(side.rational))


def _call_or_product(name: Syntax, argument: Syntax) -> Syntax:
    return call("choice", Syntax("apply", (name, argument), 0), call("mul", name, argument))


def _applied(name: Syntax, primes: int, is_also_bare: bool, *arguments: Syntax) -> Syntax:
    arguments = as_collections(arguments)
    if name.value in ("N", "N_script") and len(arguments) == 3:
        x, mean, variance = (a.args[1] if a.op == "==" else a for a in arguments)  # μ = ŷ
        if not any(base(n)[0].isupper() for n in names_in(variance)):
            return _normal_density(x, mean, variance)
    for event in filter(is_condition, arguments):  # P(y = 1 | x) is a function of x
        if event.op != "==" or not is_name(event.args[0]):
            raise TypeError
    events = [a.args for a in arguments if is_condition(a) and a.args[1].rational is not None]
    if events:
        letter, mark, outcomes = base(name).partition("#")
        given = "".join(f"[{base(a)}={plain(b)}]" for a, b in events)
        marked = symbol(letter + given + mark + outcomes)
        name = name.with_args((marked, *name.args[1:])) if name.args else marked
    values = [a.args[1] if is_condition(a) else a for a in arguments if a.args not in events]
    for subject, _ in events:  # P(y_i = 1) is not P(y_j = 1), unless x_i stands beside it
        own = set(subject.args[1:])
        if own and own != {k for t in subterms(*values) if t.op == "sub" for k in t.args[1:]}:
            values.append(subject)
    for subject, value in (a.args for a in arguments if is_condition(a) and a.args not in events):
        if not is_name(value) or base(value).lower() != base(subject).lower():
            values.append(subject)  # P(X = a) is not P(Y = a), though P(Y = y) is P(y)
    applied = Syntax("apply", (name, *values), primes)
    if is_also_bare and not primes and len(values) == 1 and values[0].op == "add":
        return call("choice", call("mul", name, values[0]), applied)
    return applied


def _normal_density(x: Syntax, mean: Syntax, variance: Syntax) -> Syntax:
    exponent = call("div", call("pow", call("add", x, -mean), 2), call("mul", 2, variance))
    return call("div", call("exp", -exponent), call("sqrt", call("mul", 2, PI, variance)))
