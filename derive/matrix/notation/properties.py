"""What is said of an array in words, such as "A and B are symmetric", as facts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from derive.errors import BadInput
from derive.expr.tensor import pick
from derive.expr.term import Term, call
from derive.matrix.notation.environment import MatrixEnvironment, Scope
from derive.matrix.notation.operations import Operand
from derive.matrix.notation.reading import spelling
from derive.parser.lexer import without_fonts

# The derivation holds without those that give no fact, as it takes entries to be independent.
_PROPERTIES = {
    "semidefinite": r"positive[ -]semi-?definite|PSD|(?:⪰|\\succeq)\s*0",
    "definite": r"positive[ -]definite|S?PD|(?:≻|\\succ)\s*0",
    "symmetric": r"symmetric",
    "invertible": r"invertible|non-?singular",
    "sums to 1": r"one[ -]hot|(?:probability )?distribution|probability vector|row[ -]stochastic",
    "positive": r"positive",
    "unused": r"(?:lower |upper )?triangular|diagonal|orthogonal|full(?: \w+)?[ -]rank|binary",
}
_ANY = "|".join(f"(?:{pattern})" for pattern in _PROPERTIES.values())
_NAME = r"\\?[^\W\d][\w{}]*"
_SENTENCE = re.compile(
    rf"(?:({_NAME})(?:\s+(?:is |are )?(?:an? )?|(?=[≻⪰\\])))??((?:(?:{_ANY})\s*)+)"
)


def with_properties_apart(texts: Iterable[str]) -> tuple[list[str], list[tuple[str, str]]]:
    """The clauses that are formulas, and each name with a property that the others give it."""
    formulas, found, subjects = list[str](), list[tuple[str, str]](), list[str]()
    for text in texts:
        sentence = _SENTENCE.fullmatch(" ".join(without_fonts(text).split()))
        if not sentence or not formulas or not (sentence[1] or subjects):
            formulas.append(text)
            continue
        if sentence[1]:
            subjects = [sentence[1]]
            while formulas[1:] and re.fullmatch(_NAME, without_fonts(formulas[-1]).strip()):
                subjects.append(without_fonts(formulas.pop()).strip())
        for words in re.findall(_ANY, sentence[2]):
            kind = next(k for k, pattern in _PROPERTIES.items() if re.fullmatch(pattern, words))
            found += [(name, kind) for name in subjects[::-1]]
    return formulas, found


def facts(env: MatrixEnvironment, name: str, kind: str) -> Iterator[Term]:
    if not (tensor := env.lookup(spelling(name), Scope())):
        raise BadInput(f"something is assumed of {name}, but it is not an input")
    if kind == "sums to 1":  # of one-hot rows, only this is used
        yield call("==", env.shapes.along("sum", Operand(tensor, name), -1).entry, 1)
    elif kind == "positive":
        yield call(">", tensor.entry, 0)
    elif kind != "unused":
        matrix = pick(env.shapes, tensor, tensor.axes[:-2])  # each of a stack
        determinant = env.shapes.of_square("det", Operand(matrix, name)).entry
        if kind != "invertible" and tensor.rank == 2:
            yield call("==", tensor.entry, tensor.entry.with_args(tensor.entry.args[::-1]))
        if kind in ("definite", "invertible"):
            yield call(">" if kind == "definite" else "!=", determinant, 0)
