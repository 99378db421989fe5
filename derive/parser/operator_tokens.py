"""Derivatives, sums and limits, in each way that they are typed, as one token each."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

from derive.errors import BadInput, bad_notation
from derive.expr.term import ONE, Syntax, call, has, symbol
from derive.parser.ast import UNSTATED, is_name, loose_indices, names_in
from derive.parser.lexer import Token
from derive.parser.ranges import integral, over_a_range
from derive.parser.spellings import canonical_name, with_index_letters
from derive.parser.token_groups import closing, outside_groups

Tokens = list[Token]
_EVERYWHERE = re.compile(r"\\in\s*(?:\\math\w+\s*)?\{?R\}?\s*(?:\^\{?\w\}?)?\s*$")
_INDEX = "[a-zα-ωℓ]′?"
_D, _DELTA = symbol("d"), symbol("delta")


def _as_a_letter(command: re.Match[str]) -> str:
    return with_index_letters(command[0])


def _kind(tokens: Tokens, position: int) -> str:
    return tokens[position].kind if position < len(tokens) else ""


def _is_d(tokens: Tokens, position: int) -> bool:
    return position < len(tokens) and tokens[position].value in ("∂", _D)


def _unbraced(tokens: Tokens) -> Tokens:
    is_braced = tokens[2:] and tokens[0].value == "{" and closing(tokens, 0) == len(tokens) - 1
    return _unbraced(tokens[1:-1]) if is_braced else tokens


def _order(tokens: Tokens, position: int) -> tuple[int, int]:
    """The small whole power that stands here, or 1, and the position after it."""
    if _kind(tokens, position) == "POWER":
        end = closing(tokens, position + 1) + 1
        numbers = [t.value for t in tokens[position + 1 : end] if t.kind not in ("OPEN", "CLOSE")]
        if len(numbers) == 1 and getattr(numbers[0], "rational", None) in (2, 3, 4):
            return int(numbers[0].value), end
    return 1, position


def _derivative(variables: list[Syntax], body: Syntax) -> Syntax:
    return reduce(partial(call, "diff"), reversed(variables), body)


def _with_its_point(derivative: Token, tokens: Tokens, start: int) -> tuple[Token, int]:
    """The token for `∂f/∂x (x, y)`, whose brackets may only name the point, and its end."""
    (body, variable), end = derivative.value.args, closing(tokens, start) + 1
    inside = tokens[start + 1 : end - 1]
    is_point = inside and all(t.kind in ("NAME", "COMMA") for t in inside)
    is_point = is_point and variable in (t.value for t in inside) and tokens[start].value == "("
    if not is_point or not is_name(body) or _kind(tokens, end) in ("POWER", "TRANSPOSE"):
        return derivative, start
    product = call("mul", derivative.value, variable)
    value = derivative.value if inside[1:] else call("choice", derivative.value, product)
    return replace(derivative, value=value), end


@dataclass
class Operators:
    text: str
    of_tokens: Callable[[Tokens], Syntax]
    of_text: Callable[[str], Syntax]
    is_computed: bool

    def joined(self, tokens: Tokens) -> Tokens:
        result: Tokens = []
        position = 0
        for start in reversed(range(len(tokens) - 1)):  # {∂y}/{∂z}
            if tokens[start].value == "{" and tokens[start + 1].value == "∂":
                end = closing(tokens, start)
                is_argument = start and tokens[start - 1].value == "}"
                if _kind(tokens, end + 1) == "OVER" and not is_argument:
                    tokens = [*tokens[:start], *tokens[start + 1 : end], *tokens[end + 1 :]]
        while position < len(tokens):
            found = None
            if tokens[position].kind == "BIG":
                found = self._big(tokens, position)
            elif tokens[position].kind == "FRAC":
                found = self._stacked(tokens, position)
            elif _is_d(tokens, position):
                found = self._slashed(tokens, position)
            token, end = found or (tokens[position], position + 1)
            is_enclosed = result and result[-1].kind == "OPEN" and _kind(tokens, end) == "CLOSE"
            if token.kind == "OPERATOR" and is_enclosed:  # (d/dz)
                result.pop()
                end += 1
            elif token.kind == "OPERATOR" and tokens[position].kind != "BIG":
                end += _kind(tokens, end) == "TIMES"  # ∂/∂x · f
            if found and token.kind == "VALUE" and token.value.op == "diff":
                token, end = _with_its_point(token, tokens, end)
            result.append(token)
            position = end
        return result

    def _stacked(self, tokens: Tokens, start: int) -> tuple[Token, int] | None:
        middle = closing(tokens, start + 1) + 1
        end = closing(tokens, middle) + 1
        numerator = tokens[start + 2 : middle - 1] or tokens[start + 1 : middle]
        denominator = tokens[middle + 1 : end - 1]
        if (
            numerator[:1]
            and denominator[1:2]
            and numerator[0].value is denominator[0].value is _DELTA
        ):
            if denominator[1].kind == "NAME" and _kind(numerator, 1) in ("", "NAME"):  # δL/δw
                numerator, denominator = (
                    [replace(p[0], value="∂"), *p[1:]] for p in (numerator, denominator)
                )
        numerator, denominator = _unbraced(numerator), _unbraced(denominator)
        if [t.value for t in numerator[:2]] == ["-", "∂"] and numerator[2:]:  # −∂f over ∂x
            is_one_term = all(t.kind != "SIGN" for t in outside_groups(numerator[2:]))
            numerator = [*numerator[1::-1], *numerator[2:]] if is_one_term else numerator
        if numerator[:1] and numerator[0].value == "∂" and _kind(denominator, 0) == "NAME":
            denominator = [numerator[0]] * (not _is_d(denominator, 0)) + denominator  # ∂L/w
        if not (_is_d(numerator, 0) and _is_d(denominator, 0) and denominator[1:]):
            return None
        order, body = _order(numerator, 1)
        if order == 1:
            if any(t.kind == "SIGN" for t in denominator[1:2]):
                return None
            variables = [self.of_tokens(denominator[1:])]
        else:
            variables, used = self._variables(denominator, 0, order)
            if used < len(denominator) or len(variables) != order:
                raise self._error(tokens[start], "the orders of this derivative do not agree")
        return self._token(tokens[start], tokens[end - 1], variables, numerator[body:]), end

    def _slashed(self, tokens: Tokens, start: int) -> tuple[Token, int] | None:
        order, body = _order(tokens, start + 1)
        slash = body
        while _kind(tokens, slash) not in (
            "OVER",
            "SIGN",
            "TIMES",
            "RELATION",
            "CLOSE",
            "COMMA",
            "",
        ):
            slash = closing(tokens, slash) + 1
        if _kind(tokens, slash) != "OVER":
            return None
        is_bracketed = _kind(tokens, slash + 1) == "OPEN"
        variables, end = self._variables(tokens, slash + 1 + is_bracketed, order)
        if len(variables) != order or (is_bracketed and _kind(tokens, end) != "CLOSE"):
            return None
        end += is_bracketed
        return self._token(tokens[start], tokens[end - 1], variables, tokens[body:slash]), end

    def _variables(self, tokens: Tokens, position: int, order: int) -> tuple[list[Syntax], int]:
        variables: list[Syntax] = []
        while len(variables) < order and _is_d(tokens, position):
            if _kind(tokens, position + 1) not in ("NAME", "OPEN"):
                break
            end = closing(tokens, position + 1) + 1
            variable = self.of_tokens(tokens[position + 1 : end])
            count, position = _order(tokens, end)
            position += _kind(tokens, position) == "TRANSPOSE"
            fits = count <= order - len(variables)
            variables += [variable] * count if fits else [call("pow", variable, count)]
        return variables, position

    def _token(self, first: Token, last: Token, variables: list[Syntax], body: Tokens) -> Token:
        if body:
            return Token(
                "VALUE", _derivative(variables, self.of_tokens(body)), first.start, last.end
            )
        return Token("OPERATOR", partial(_derivative, variables), first.start, last.end)

    def _big(self, tokens: Tokens, start: int) -> tuple[Token, int]:
        token, position = tokens[start], start + 1
        below, above, over = "", UNSTATED, ""
        for _ in range(2):
            if _kind(tokens, position) == "SUBSCRIPT":
                below, position = tokens[position].value, position + 1
            elif _kind(tokens, position) == "TRANSPOSE":
                above, over, position = symbol("T"), "T", position + 1
            elif _kind(tokens, position) == "POWER":
                end = closing(tokens, position + 1) + 1
                over = self.text[tokens[position].end : tokens[end - 1].end]
                above, position = self.of_tokens(tokens[position + 1 : end]), end
                if above.op == "==" and below.startswith(f"{above.args[0].value}"):  # up to i = n
                    above = above.args[1]
        over = over or ("" if above is UNSTATED else repr(above))  # as for a ⁿ
        if token.value == "integral":
            return self._integral(token, tokens, position, below, over)
        if not below and _kind(tokens, position) == "OPEN":
            end = closing(tokens, position)
            if token.value in ("Sum", "Prod") and (
                called := self._called(token, tokens[position + 1 : end])
            ):
                return Token("VALUE", called, token.start, tokens[end].end), end + 1
            if token.value == "lim":
                below, position = self.text[tokens[position].end : tokens[end].start], end + 1
        if not below and token.value == "lim":
            arrow = re.match(r"\s*\w+\s*(?:->|→)\s*[-+]?[\w∞]+[-+]?", self.text[token.end :])
            below = arrow[0] if arrow else ""
            position += sum(t.start < token.end + len(below) for t in tokens[position:])
        if above is not UNSTATED and token.value not in ("Sum", "Prod"):
            if token.value != "gradient" or above.rational != 2:
                raise self._error(token, "cannot read the superscript of this sign")
        try:
            build = self._builder(token.value, below, above, over)
        except BadInput:
            raise self._error(token, f"cannot read {below!r} under this sign") from None
        return replace(token, kind="OPERATOR", value=build), position

    def _integral(
        self, sign: Token, tokens: Tokens, start: int, below: str, over: str
    ) -> tuple[Token, int]:
        """The token for all up to the dx that belongs to the sign."""
        if self.is_computed:
            raise self._error(sign, "an integral cannot be computed")
        position, depth = start, 1
        while _kind(tokens, position) not in ("", "CLOSE", "RELATION", "COMMA"):
            depth += tokens[position].value == "integral"
            is_differential = tokens[position].value is _D and _kind(tokens, position + 1) == "NAME"
            depth -= is_differential and _kind(tokens, position - 1) != "OVER"
            if depth == 0:
                body, variable = tokens[start:position], tokens[position + 1]
                is_ended = _kind(tokens, position + 2) not in ("POWER", "TRANSPOSE", "PRIME")
                if not (body and variable.value.op == "sym" and is_ended):
                    break
                whole = integral(self.of_tokens(body), variable.value, below, over)
                return Token("VALUE", whole, sign.start, variable.end), position + 2
            position = closing(tokens, position) + 1
        raise self._error(sign, "an integral must end in a differential, such as dx")

    def _called(self, token: Token, inside: Tokens) -> Syntax | None:
        """The sum in `sum(x_i, i, 1, n)`, `Sum(x[i], (i, 1, n))` or `sum(x_i, i=1..n)`."""
        position = 0
        while _kind(inside, position) not in ("COMMA", "") and inside[position].value != "for":
            position = closing(inside, position) + 1
        if position >= len(inside) - 1:
            return None
        limits, body = self.text[inside[position].end : inside[-1].end].strip(), inside[:position]
        if any(t.kind == "RELATION" for t in body[:2]):  # the limits come first
            limits, body = (
                self.text[inside[0].start : inside[position].start],
                inside[position + 1 :],
            )
        limits = re.sub(r"^\((.*)\)$", r"\1", limits)
        if ranged := re.fullmatch(r"(\w) in range\((?:0, *)?(\w+)\)", limits):
            if symbol(ranged[1]) in names_in(self.of_tokens(body)):
                raise self._error(token, "count from 1 here, with range(1, n + 1)")
            limits = f"{ranged[1]}=1..{ranged[2]}"  # the entries are only numbered differently
        limits = re.sub(r" in range\((\d), *(\w+) *\+ *1\)", r"=\1..\2", limits)
        limits = re.sub(r"^(\w+)\s*(?:,|in\b)\s*(\w+)\s*(?:,|\.\.+)", r"\1=\2..", limits)
        return self._builder(token.value, limits, UNSTATED)(self.of_tokens(body))

    def _builder(
        self, op: str, below: str, above: Syntax, over: str = ""
    ) -> Callable[[Syntax], Syntax]:
        if op == "gradient":
            variable = self.of_text(below) if below else UNSTATED
            return lambda body: call("hessian" if above.rational == 2 else op, body, variable)
        if op in ("argmax", "argmin", "maximum", "minimum"):
            listed = re.sub(r"^\((.*)\)$", r"\1", _EVERYWHERE.sub("", below).strip())
            variables = [self.of_text(part) for part in listed.split(",") if listed]
            return lambda body: call(op, body, *variables)
        if op == "lim":
            parts = re.fullmatch(
                r"(.+?)(?:\\to|\\rightarrow|->|→)(.+?)(?:\^?\{?([-+⁺⁻])\}?)?", below.strip()
            )
            if parts is None or (variable := self.of_text(parts[1])).op != "sym":
                raise BadInput("a limit needs a variable and a point, as in lim_{z -> 0}")
            side = 0 if not parts[3] else 1 if parts[3] in "+⁺" else -1
            point = self.of_text(parts[2])
            return lambda body: Syntax("lim", (body, variable, point), side)
        counted = self._sum(op, below, above)
        if counted is None and self.is_computed:
            raise BadInput("a sum must run over an index, as in sum_{i=1}^n")
        return counted or over_a_range(op, below, over)

    def _sum(self, op: str, below: str, above: Syntax) -> Callable[[Syntax], Syntax] | None:
        """What makes a sum whose index counts its terms, if the limits are of that kind."""
        below = re.sub(r"\\substack|[{}]|\\[,;!]", " ", below).replace("\\\\", ",").strip()
        below = re.sub(r"\\(?:ell|[mn]u|alpha|beta|tau)\b|\^?\s*\\prime|'", _as_a_letter, below)
        below = re.sub(r"^1\s*(?:\\leq?|<=|≤)\s*(\w)\s*(?:\\leq?|<=|≤)", r"\1=1..", below)
        parts = re.fullmatch(
            rf"(?P<letters>{_INDEX}(?:\s*,\s*{_INDEX}(?!\s*(?:\\ne|≠|!=)))*)?\s*"
            r"(?:=\s*(?P<first>\d+)\s*(?:(?:\.\.+|,\s*(?:\\[lc]?dots|\.\.\.)\s*,|"
            r"to)\s*(?P<last>\w+))?)?"
            r"(?:(?:,\s*(?P=letters)\s*)?(?:\\neq?|≠|!=)\s*(?P<excluded>.+))?",
            below,
        )
        if parts is None:
            return None
        written = re.findall(_INDEX, parts["letters"] or "")
        letters = [symbol(canonical_name(letter[0]) + letter[1:]) for letter in written]
        first = self.of_text(parts["first"]) if parts["first"] else ONE
        last = self.of_text(parts["last"]) if parts["last"] else above
        excluded = [self.of_text(parts["excluded"])] if parts["excluded"] else []
        starts_late = first.value > 1 and last.names and not (parts["last"] or self.is_computed)
        if not all(map(is_name, excluded)) or starts_late or has(last, "infinity"):
            return None

        def build(body: Syntax) -> Syntax:
            loose = sorted(loose_indices(body), key=repr)
            if not (letters or loose) and op == "Sum" and last is UNSTATED:
                return call("total", body)
            for letter in reversed(letters or loose[:1] or [symbol("i")]):
                body = call(op, body, letter, first, last, *excluded)
            return body

        return build

    def _error(self, token: Token, problem: str) -> BadInput:
        return bad_notation(self.text, token.start, problem)
