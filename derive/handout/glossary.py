"""A sentence for each special function or sign, where a handout first shows it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from derive.document.nodes import Block, Chain, Document, Paragraph, Prose, Section, prose
from derive.expr.functions import FUNCTIONS, define
from derive.expr.term import Term, call, subterms, symbol

_BRACKET = "a condition in square brackets counts as 1 if it is true and as 0 if it is not"
_SIGNS = {
    "indicator": _BRACKET,
    "delta": _BRACKET,
    "argmax": "arg max and arg min are the values at which a function is greatest and least",
    "gradient": "∇ is the gradient, which lists the derivative in each entry of its subscript",
    "hessian": "∇² is the Hessian, the matrix of second derivatives",
    "diag": "diag puts a vector on the diagonal of a matrix of zeros",
}
_FUNCTIONS = {
    "sigmoid": "the sigmoid",
    "Phi": "the standard normal distribution function",
    "phi": "the standard normal density",
    "erf": "the error function",
    "erfc": "1 minus the error function",
    "Gamma": "the gamma function",
    "lgamma": "the log of the gamma function",
    "digamma": "the derivative of the log of the gamma function",
    "trigamma": "the second derivative of the log of the gamma function",
    "sign": "1 for a positive number, −1 for a negative one and 0 for 0",
}
_BY_FORMULA = ("softplus", "logit", "log1p", "expm1", "erfcx")


def with_glossary(document: Document) -> Document:
    """The document, with an explanation after each display that brings in such a sign."""
    explained: set[Prose] = set()

    def blocks(section: Section) -> Iterator[Block]:
        for block in section.blocks:
            yield block
            claims = [step.claim for step in block.steps] if isinstance(block, Chain) else []
            if new := [m for m in meanings(subterms(*claims)) if m not in explained]:
                explained.update(new)
                yield Paragraph(in_a_sentence(new), is_given=True)

    sections = (replace(section, blocks=tuple(blocks(section))) for section in document.sections)
    return replace(document, sections=tuple(sections))


def meanings(terms: Iterable[Term]) -> list[Prose]:
    """What the outermost sign of each term means, for those that need explaining."""
    return [*dict.fromkeys(filter(None, map(_meaning, terms)))]


def function_meanings(terms: Iterable[Term]) -> list[Prose]:
    """The same for functions alone, of a general number, with the sigmoid's formula too."""
    found, t = [], symbol("t")
    for op in dict.fromkeys(term.op for term in terms if term.op in FUNCTIONS):
        if op == "sigmoid":
            found.append(prose("{} is the sigmoid, {}", call(op, t), define(call(op, t))))
        elif op not in _SIGNS:
            found += meanings([call(op, *[t] * FUNCTIONS[op].arity)])
    return found


def in_a_sentence(clauses: Sequence[Prose]) -> Prose:
    return prose(f"Here {'; '.join(['{}'] * len(clauses))}.", *clauses) if clauses else ()


def _meaning(term: Term) -> Prose:
    if term.op in _FUNCTIONS:
        return prose("{} is {}", Term(term.op), _FUNCTIONS[term.op])
    if term.op in _BY_FORMULA:
        return prose("{} is {}", term, define(term))
    if term.op == "xlogy":
        return prose(
            "xlogy is its first argument times the log of its second, or 0 if that factor is 0"
        )
    return prose(_SIGNS.get(term.op, ""))
