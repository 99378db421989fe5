"""Where brackets go. Each notation fills in how its pieces are spelled."""

from __future__ import annotations

from abc import ABC, abstractmethod
from decimal import Decimal
from fractions import Fraction

from derive.expr.term import RELATIONS, Syntax, call, node

CONDITION, SUM, PRODUCT, POWER, ATOM = range(5)
_USUAL_NAMES = {"row_softmax": "softmax", "row_logsumexp": "logsumexp", "diagonal": "diag"}
_USUAL_NAMES["trace"] = "tr"


def decimal(value: Fraction) -> str | None:
    """Digits for a number that people would not write as a fraction."""
    if value.denominator == 1:
        return str(value)
    if value.denominator in (2, 4, 8, 16) or 10**140 % value.denominator:
        return None
    places = next(k for k in range(141) if 10**k % value.denominator == 0)
    return f"{Decimal(f'{value * 10**places}e-{places}'):f}"


class Printer(ABC):
    minus = "-"
    entrywise = "⊙"
    gap = ""  # marks a place where a line may break

    def show(self, term: Syntax) -> str:
        match term:
            case Syntax("add", (first, *rest)):
                parts = [self.show(first) if first.op == "neg" else self.operand(first, PRODUCT)]
                for part in rest:
                    sign, size = (self.minus, part.args[0]) if part.op == "neg" else ("+", part)
                    parts.append(f"{self.gap}{sign} {self.operand(size, PRODUCT)}")
                return " ".join(parts)
            case Syntax("neg", (a,)):
                return self.minus + self.operand(a, PRODUCT)
            case Syntax("mul" | "matmul", factors):
                return self.product(factors)
            case Syntax("hadamard", factors):
                return f" {self.entrywise} ".join(self.operand(f, POWER) for f in factors)
            case Syntax("bracketed", (a,)):
                return self.brackets(self.show(a))
            case Syntax("matrix_power", (Syntax("inverse", (a,)), count)):
                return self.show(call("pow", a, -count))
            case Syntax("matrix_power", args):
                return self.show(call("pow", *args))
            case Syntax("inverse", (a,)):
                return self.show(call("pow", a, -1))
            case Syntax(op, (a,)) if op in _USUAL_NAMES:
                return self.other(call(_USUAL_NAMES[term.op], a))
            case Syntax("norm2", (a,)) if term.value == "F":
                return self.show(call("frobenius", a))
            case Syntax("identity"):
                return "I"
            case Syntax("det_of", (matrix,)):
                return self.show(call("det", _whole(matrix)))
            case Syntax("inverse_at", (matrix, *place)):
                return self.show(call("pick", call("inverse", _whole(matrix)), *place))
            case Syntax("each", (body, _)):
                return self.show(body) if body.op == "each" else f"[{self.show(body)}]"
            case Syntax(op, (a, b)) if op in RELATIONS:
                return f"{self.operand(a, SUM)} {self.relation(op)} {self.operand(b, SUM)}"
            case Syntax(
                "and", (Syntax("<" | "<=", (_, b)) as low, Syntax("<" | "<=", (c, d)) as high)
            ) if b is c:
                return f"{self.show(low)} {self.relation(high.op)} {self.operand(d, SUM)}"
            case Syntax("and" | "or", parts):
                shown = [
                    self.brackets(self.show(p)) if p.op == "or" else self.show(p) for p in parts
                ]
                return self.word(term.op).join(shown)
        return self.other(term)

    def binding(self, term: Syntax) -> int:
        """How tightly the printed term holds together."""
        if term.op in RELATIONS or term.op in ("and", "or"):
            return CONDITION
        if term.op in ("add", "neg", "cases"):
            return SUM
        if term.op in ("mul", "matmul", "div", "sum", "prod", "diff", "gradient", "hessian"):
            return PRODUCT
        if term.op in ("lim", "hadamard"):
            return PRODUCT
        if term.op == "num" and decimal(term.value) is None:
            return PRODUCT
        is_raised = term.op in ("pow", "transpose", "sample", "inverse", "entrywise_power")
        return POWER if is_raised or term.op == "matrix_power" else ATOM

    def operand(self, term: Syntax, binding: int) -> str:
        shown = self.show(term)
        return shown if self.binding(term) >= binding else self.brackets(shown)

    def factor(self, factors: tuple[Syntax, ...], position: int) -> str:
        """A factor, bracketed if it would swallow the ones after it."""
        term = factors[position]
        last = term.args[-1] if term.op == "mul" else term
        operator = last.op == "diff" and last.args[0].op not in ("sym", "at", "sample")
        is_open = position + 1 < len(factors) and (last.op in ("sum", "prod") or operator)
        if is_open or term.op == "hadamard":
            return self.brackets(self.show(term))
        return self.operand(term, PRODUCT)

    def brackets(self, text: str) -> str:
        return f"({text})"

    def relation(self, op: str) -> str:
        return "=" if op == "==" else op

    def word(self, word: str) -> str:
        return f" {word} "

    @abstractmethod
    def product(self, factors: tuple[Syntax, ...]) -> str: ...

    @abstractmethod
    def other(self, term: Syntax) -> str: ...


def _whole(matrix: Syntax) -> Syntax:
    """A matrix's name, if it is given by its own entries."""
    (entry, column), row = matrix.args[0].args, matrix.args[1]
    if entry.op != "at" or entry.args[-2:] != (row, column):
        return matrix
    return node("at" if entry.args[2:] else "sym", entry.args[:-2], entry.value)


def without_accent(name: str) -> tuple[str, str]:
    """A name and the accent over it, if it has one: W_1_bar is a bar over W_1."""
    rest, _, accent = name.rpartition("_")
    return (rest, accent) if rest and accent in ("hat", "bar", "tilde", "dot") else (name, "")


def derivative_parts(term: Syntax) -> tuple[Syntax, list[Syntax]]:
    """The body and the variables of a repeated derivative."""
    variables = []
    while term.op == "diff":
        variables.append(term.args[1])
        term = term.args[0]
    return term, variables
