"""Terms on one line: in ASCII that reads back, and in Unicode for a terminal."""

from __future__ import annotations

import re

from derive.expr.functions import FUNCTIONS
from derive.expr.term import NAN, ONE, RELATIONS, Syntax
from derive.parser.spellings import GREEK
from derive.printing.precedence import (
    ATOM,
    POWER,
    PRODUCT,
    SUM,
    Printer,
    decimal,
    derivative_parts,
    without_accent,
)


class Plain(Printer):
    def name(self, name: str) -> str:
        return name

    def subscripted(self, name: str, indices: tuple[Syntax, ...]) -> str:
        shown = "".join(map(self.show, indices))
        return f"{self.name(name)}_{shown}" if indices else self.name(name)

    def raised(self, base: str, exponent: Syntax) -> str:
        return f"{base}^{self.operand(exponent, ATOM)}"

    def product(self, factors: tuple[Syntax, ...]) -> str:
        return "*".join(self.factor(factors, k) for k in range(len(factors)))

    def show(self, term: Syntax) -> str:
        if term.op in RELATIONS and term.args[0].op == "cases":
            left, right = self.brackets(self.show(term.args[0])), self.operand(term.args[1], SUM)
            return f"{left} {self.relation(term.op)} {right}"
        return super().show(term)

    def other(self, term: Syntax) -> str:
        match term:
            case Syntax("num"):
                return decimal(term.value) or str(term.value)
            case Syntax("sym" | "array" | "tensor"):
                return self.name(term.value)
            case Syntax("at", indices) | Syntax("index", (_, *indices)):
                return self.subscripted(term.value, tuple(indices))
            case Syntax("div", (a, b)):
                numerator = (
                    self.brackets(self.show(a)) if a.op == "sum" else self.operand(a, PRODUCT)
                )
                return f"{numerator}/{self.operand(b, POWER)}"
            case Syntax("pow", (a, b)):
                return self.raised(self.operand(a, ATOM), b)
            case Syntax("exp", (a,)) if a is ONE:
                return "e"
            case Syntax("abs", (a,)):
                return f"|{self.show(a)}|"
            case Syntax("indicator", (a,)):
                return f"[{self.show(a)}]"
            case Syntax("delta", (a, b)):
                return f"[{self.show(a)} = {self.show(b)}]"
            case Syntax("sum" | "prod", (body, bound)):
                return f"{self.subscripted(term.op, (bound,))} {self.operand(body, PRODUCT)}"
            case Syntax("cases", (value, test, *rest)):
                first = f"{self.operand(value, SUM + (value.op == 'cases'))} if {self.show(test)}"
                other = term.with_args(tuple(rest)) if rest[1:] else rest[0]
                return first if other is NAN else f"{first} else {self.show(other)}"
            case Syntax(op, ()):
                return self.name(op)
        return f"{self.name(term.op)}({', '.join(map(self.show, term.args))})"


_LETTERS = GREEK | {
    "sum": "Σ",
    "prod": "Π",
    "y_hat": "ŷ",
    "infinity": "∞",
    "Sigma": "Σ",
    "total": "sum",
}
_LETTERS |= {name: function.unicode for name, function in FUNCTIONS.items() if function.unicode}
_ACCENTS = {"hat": "\u0302", "bar": "\u0304", "tilde": "\u0303", "dot": "\u0307"}
_SUBSCRIPTS = dict(zip("0123456789ijklmrt", "₀₁₂₃₄₅₆₇₈₉ᵢⱼₖₗₘᵣₜ", strict=True))
_SUPERSCRIPTS = str.maketrans("0123456789−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


class Unicode(Plain):
    minus = "−"

    def name(self, name: str) -> str:
        base, _, subscript = name.partition("_")
        if name in _LETTERS or not subscript:
            return _LETTERS.get(name, name)
        rest, accent = without_accent(name)
        if accent:
            return re.sub(r"^[^_₀-₉ᵢⱼₖ-ₜᵣ]+", rf"\g<0>{_ACCENTS[accent]}", self.name(rest))
        return self._lowered(self.name(base), subscript)

    def subscripted(self, name: str, indices: tuple[Syntax, ...]) -> str:
        base = self.name(name)
        if indices and "_" in without_accent(name)[0] and re.search("[_₀-₉ᵢⱼₖ-ₜᵣ]", base):
            base = f"({base})"  # the entries of W_1
        return self._lowered(base, "".join(map(self.show, indices)))

    def _lowered(self, base: str, subscript: str) -> str:
        if all(letter in _SUBSCRIPTS for letter in subscript):
            return base + "".join(_SUBSCRIPTS[letter] for letter in subscript)
        is_nested = any(letter in _SUBSCRIPTS.values() for letter in subscript)
        return f"{base}_{{{subscript}}}" if is_nested else f"{base}_{subscript}"

    def raised(self, base: str, exponent: Syntax) -> str:
        if re.fullmatch(r"−?\d+", shown := self.show(exponent)):
            return base + shown.translate(_SUPERSCRIPTS)
        return super().raised(base, exponent)

    def relation(self, op: str) -> str:
        return {"<=": "≤", ">=": "≥", "!=": "≠"}.get(op) or super().relation(op)

    def product(self, factors: tuple[Syntax, ...]) -> str:
        text = ""
        for position, term in enumerate(factors):
            shown = self.factor(factors, position)
            if position + 1 < len(factors) and "/" in shown and self.binding(term) == PRODUCT:
                is_enclosed = shown[0] == "(" and shown != self.show(term)
                shown = shown if is_enclosed else f"({shown})"
            text += ("" if not text else "·" if shown[0] in "0123456789" else " ") + shown
        return text

    def other(self, term: Syntax) -> str:
        match term:
            case Syntax("diff"):
                body, variables = derivative_parts(term)
                numerator = "∂²" if variables[1:] else "∂"
                names = [f"∂{self.show(variable)}" for variable in variables]
                denominator = f"{names[0]}²" if names[1:] == names[:1] else "".join(names)
                if body.op in ("sym", "at", "sample"):
                    return f"{numerator}{self.show(body)}/{denominator}"
                return f"{numerator}/{denominator}[{self.show(body)}]"
            case Syntax("sqrt", (a,)):
                return (
                    f"√{self.show(a)}"
                    if not a.args and self.binding(a) == ATOM
                    else f"√({self.show(a)})"
                )
            case Syntax("blank"):
                return f"{'_' * 20} ({term.value})"
            case Syntax("member", (a, *values)):
                return f"{self.show(a)} ∈ {{{', '.join(map(self.show, values))}}}"
            case Syntax("sample", (a, i)):
                return f"{self.show(a)}^({self.show(i)})".replace("^(i)", "⁽ⁱ⁾").replace(
                    "^(k)", "⁽ᵏ⁾"
                )
            case Syntax("call", (name, *arguments)):
                return (
                    f"{self.show(name)}{'′' * term.value}({', '.join(map(self.show, arguments))})"
                )
            case Syntax("lim", (body, variable, point)):
                place = f"{self.show(variable)}→{self.show(point)}{' ⁺⁻'[term.value].strip()}"
                return f"lim_{{{place}}} {self.operand(body, PRODUCT)}"
            case Syntax("transpose", (a,)):
                return f"{self.operand(a, ATOM)}ᵀ"
            case Syntax("updated", (a,)):
                return f"new {self.show(a)}"
            case Syntax("numbers"):
                rows = typeset_numbers("; ".join(map(", ".join, term.value)))
                return f"[{rows}]" if term.value[1:] or term.value[0][1:] else rows
            case Syntax("all_ones"):
                return "𝟙"
            case Syntax("entrywise_power", (a, b)):
                return f"{self.operand(a, ATOM)}^⊙{self.operand(b, ATOM)}"
            case Syntax("norm2", (Syntax("array", (_, _)) as a,)) | Syntax("frobenius", (a,)):
                return f"‖{self.show(a)}‖_F"
            case Syntax("norm1" | "norm2", (a,)):
                return f"‖{self.show(a)}‖{_SUBSCRIPTS[term.op[-1]]}"
            case Syntax("row", (a, i)):
                return self.subscripted(a.value.lower(), (i,))
            case Syntax("pick", (a, *indices)):
                return self._lowered(f"[{self.show(a)}]", "".join(map(self.show, indices)))
            case Syntax("gradient" | "hessian", (body, variable)):
                nabla = "∇" if term.op == "gradient" else "∇²"
                return f"{nabla}_{self.show(variable)} {self.operand(body, POWER)}"
            case Syntax("argmax" | "argmin", (body, *variables)):
                over = ",".join(map(self.show, variables))
                return f"{term.op}_{{{over}}} {self.operand(body, PRODUCT)}"
        return super().other(term)


def plain(term: Syntax) -> str:
    return Plain().show(term)


def unicode(term: Syntax) -> str:
    return Unicode().show(term)


def typeset_numbers(text: str) -> str:
    """Numbers as Python formats them, set as a book would: -2e-08 is −2×10⁻⁸."""

    def power(number: re.Match[str]) -> str:
        exponent = str(int(number[2])).replace("-", "−").translate(_SUPERSCRIPTS)
        return f"{number[1]}×" * (number[1] != "1") + f"10{exponent}"

    text = re.sub(r"(?<![\w.])(\d(?:\.\d+)?)e([-+]\d{2,3})\b", power, text)
    return re.sub(r"(?<![\w)])-(?=\d)", "−", text)
