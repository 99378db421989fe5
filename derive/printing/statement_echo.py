"""Shows how a statement was read, with the reach of each sum and derivative plain to see."""

from __future__ import annotations

import re
from collections.abc import Callable

from derive.expr.term import (
    Syntax,
    Term,
    index,
    integer_condition,
    rewrite,
    substitute,
    subterms,
    symbol,
)
from derive.parser.ast import CHANCES, UNSTATED, base, is_curved, is_weight
from derive.printing.precedence import ATOM, POWER, PRODUCT, Printer
from derive.printing.text import Unicode

_ACCENTS = {"hat": "\u0302", "bar": "\u0304", "tilde": "\u0303", "star": "*"}
_OPERATORS = ("Sum", "Prod", "lim", "maximum", "minimum")


class OperatorReach(Printer):
    """Brackets a sum, a limit or a maximum that would seem to reach over the next factor.

    A product within a product keeps its brackets too, since A (u ⊙ v) is not (A u) ⊙ v.
    """

    def show(self, term: Syntax) -> str:
        if term.op == "norm2" and term.value is None:  # of a matrix, a 2 would be another norm
            return super().show(term).removesuffix("₂").removesuffix("_2")
        return super().show(term)

    def binding(self, term: Syntax) -> int:
        return PRODUCT if term.op in _OPERATORS else super().binding(term)

    def factor(self, factors: tuple[Syntax, ...], position: int) -> str:
        is_group = factors[position].op == "mul"
        if is_group or (factors[position].op in _OPERATORS and factors[position + 1 :]):
            return self.brackets(self.show(factors[position]))
        return super().factor(factors, position)


class _Echo(OperatorReach, Unicode):
    def name(self, name: str) -> str:
        name = name.partition("#")[0]  # what follows only keeps it apart from namesakes
        letter, _, accent = name.rpartition("_")
        if accent in _ACCENTS and name != "y_hat":
            return self.name(letter) + _ACCENTS[accent]
        return {"infinity": "∞", "ones": "𝟙", "Sigma": "Σ", "pi": "π"}.get(name) or super().name(
            name
        )

    def show(self, term: Syntax) -> str:
        if term.op == ">=" and term is integer_condition(term.args[1]):
            return f"{self.show(term.args[1])} is whole"
        if is_curved(term):
            return f" {term.value} ".join(map(self.show, term.args))
        return super().show(term)

    def factor(self, factors: tuple[Syntax, ...], position: int) -> str:
        """Xᵀ y/p would be read as (Xᵀ y)/p, which for arrays is not Xᵀ (y/p)."""
        term = factors[position]
        if position and term.op == "div" and any(map(_suggests_arrays, subterms(*factors))):
            return self.brackets(self.show(term))
        return super().factor(factors, position)

    def product(self, factors: tuple[Syntax, ...]) -> str:
        kept = tuple(f for f in factors if f.op != "times" or f.value not in "*×")
        return super().product(kept).replace(" ··", " · ")  # a typed dot before a number

    def other(self, term: Syntax) -> str:
        match term:
            case Syntax("times"):
                return str(term.value)
            case Syntax("sub", (name, *indices)) if "·" in name.value and indices:
                position = 0 if "^[·" in name.value else -1  # x_{i+1}
                before, _, after = (name.value.rpartition if position else name.value.partition)(
                    "·"
                )
                filled = symbol(before + self.show(indices.pop(position)) + after)
                marks = term.value[1:] if position == 0 else term.value[:-1]
                return self.show(Syntax("sub", (filled, *indices), marks) if indices else filled)
            case Syntax("sub", (name, *indices)):
                count = term.value.count("^")
                sample = "".join(f"^({self.show(k)})" for k in indices[:count])
                return self.subscripted(name.value, tuple(indices[count:])) + sample.replace(
                    "^(i)", "⁽ⁱ⁾"
                )
            case Syntax("apply", (name, *arguments)):
                pairs = zip(("", *_separators(name, len(arguments))), arguments, strict=False)
                inside = "".join(sign + self.show(argument) for sign, argument in pairs)
                inside = f"({inside})" if arguments else ""
                return self.show(name) + "′" * term.value + inside
            case Syntax("Sum", (Syntax("mul", (weight, body)), letter, *_)) if (
                is_weight(weight) and weight.args[1] == letter
            ):
                span = weight.args[0].value[1:-1].replace(" ", "_")
                body_text = self.operand(body, PRODUCT)
                if not span.startswith("∫"):
                    return f"{self.name('sum')}_{{{span}}} {body_text}"
                limits = f"_{{{span[2:]}}}" * bool(span[2:])
                return f"∫{limits} {body_text} d{self.show(letter)}"
            case Syntax("Sum" | "Prod", (body, letter, first, last, *excluded)):
                limits = self.show(letter)
                if last is not UNSTATED:
                    limits += f"={self.show(first)}..{self.show(last)}"
                limits += "".join(f", ≠{self.show(other)}" for other in excluded)
                return f"{self.name(term.op.lower())}_{{{limits}}} {self.operand(body, PRODUCT)}"
            case Syntax("lim", (body, variable, point)):
                place = f"{self.show(variable)}→{self.show(point)}{' ⁺⁻'[term.value].strip()}"
                return f"lim_{{{place}}} {self.operand(body, PRODUCT)}"
            case Syntax("evaluated", (body, variable, value)):
                return f"[{self.show(body)}]_{{{self.show(variable)}={self.show(value)}}}"
            case Syntax("collection"):
                return str(term.value)
            case Syntax("expected", (body, *given)):
                inside = " | ".join(
                    [self.show(body), ", ".join(map(self.show, given))][: 1 + bool(given)]
                )
                return f"𝔼{f'_{term.value}' * bool(term.value)}[{inside}]"
            case Syntax("List", (entry, letter, first, last)):
                ends = (self.show(substitute(entry, {letter: k})) for k in (first, last))
                return f"[{('; …; ' if term.value == 1 else ', …, ').join(ends)}]"
            case Syntax("grid", entries):
                width = term.value or len(entries)
                rows = (entries[k : k + width] for k in range(0, len(entries), width))
                return f"[{'; '.join(', '.join(map(self.show, row)) for row in rows)}]"
            case Syntax("choice", (first, _)):
                return self.operand(first, POWER)
            case Syntax("diff", (body, variable)) if variable is UNSTATED:
                return f"{self.operand(body, ATOM)}′"
            case Syntax("diff", (body, variable)) if body.op in ("sub", "apply"):
                return f"∂{self.show(body)}/∂{self.operand(variable, ATOM)}"
            case Syntax("gradient" | "hessian", (body, variable)) if variable is UNSTATED:
                return ("∇" if term.op == "gradient" else "∇²") + self.operand(body, POWER)
            case Syntax("maximum" | "minimum", (body, *variables)):
                over = ",".join(map(self.show, variables))
                return f"{term.op[:3]}_{{{over}}} {self.operand(body, PRODUCT)}"
        return super().other(term)


def _suggests_arrays(part: Syntax) -> bool:
    is_capital = part.op == "sym" and part.value[0].isupper()
    return is_capital or part.op in ("transpose", "diag") or part.value in ("⊙", "@")


def _separators(function: Syntax, count: int) -> list[str]:
    """The signs between a function's arguments, as far as its name keeps them."""
    name, _, mark = base(function).partition("#")
    if re.fullmatch("[,;|‖]+", mark):
        return [f" {sign} " if sign in "|‖" else f"{sign} " for sign in mark] + [", "] * count
    is_chance = mark and name.partition("[")[0].partition("_")[0] in CHANCES
    outcomes = [letter for letter in mark.split(",") if f"[{letter}=" not in name]
    return [" | " if is_chance and k == len(outcomes) else ", " for k in range(1, count)]


def shown(term: Syntax) -> str:
    return _Echo().show(term)


def with_norms_named(term: Syntax, form: Callable[[Syntax], tuple[bool, bool]]) -> Syntax:
    """The term with F on each plain norm of a matrix, and 2 on every other."""
    args = tuple(with_norms_named(arg, form) for arg in term.args)
    if term.op == "norm2" and term.value is None:
        return Syntax("norm2", args, "F" if all(form(term.args[0])) else "2")
    return term.with_args(args)


def with_lettered_indices(term: Term) -> Term:
    """The term with letters for the indices that have only numbers."""
    indices = [t for t in subterms(term) if t.op == "index"]
    unnamed = [t for t in indices if t.value[0] in "#@"]
    unused = [letter for letter in "ijklmt" if all(t.value[0] != letter for t in indices)]
    names = {t: index(letter, *t.args) for t, letter in zip(unnamed[::-1], unused, strict=False)}
    return rewrite(term, lambda t: names.get(t, t))
