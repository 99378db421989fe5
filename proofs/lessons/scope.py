"""Reads the formulas of one theorem together, so that each name has one meaning in all of them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from derive.errors import BadInput
from derive.expr.term import (
    NOTATION,
    Syntax,
    Term,
    at,
    call,
    index,
    is_condition,
    rewrite,
    subterms,
    symbol,
)
from derive.parser.ast import BIG, UNSTATED, Definition, base, is_head, is_name, readings
from derive.parser.conditions import Conditions
from derive.parser.elaborate.claims import Elaborated, elaborate
from derive.parser.elaborate.environment import Environment
from derive.parser.infer_shapes import MATRIX, Ranks
from derive.parser.infer_symbols import Usage
from derive.parser.spellings import canonical_name
from derive.parser.statement import read_expression
from derive.printing.statement_echo import shown
from proofs.lessons.builtins import GENERATED, SHAPES, SIGMOID, SIZES

_ALWAYS = tuple(entry.definition for entry in GENERATED.values())
_LENGTHS = {symbol(size) for size in SIZES.values()}


class LessonReader:
    """A letter that touches a bracket is a function: `g(a + b)` calls, `g (a + b)` multiplies."""

    def __init__(self, definitions: Sequence[str], formulas: Sequence[str] = ()) -> None:
        self.usage = _usage(tuple(t.replace(":=", "=") for t in (*definitions, *formulas)))

    def term(self, text: str) -> Syntax:
        try:
            return rewrite(readings(read_expression(text, self.usage))[0], _conventional)
        except BadInput as error:
            raise BadInput(f"in the formula {text!r}: {error}") from None

    def claim(self, text: str) -> Syntax:
        if not is_condition(term := self.term(text)):
            raise BadInput(f"{text!r} claims nothing; it needs an =, <, <=, > or >=")
        return term

    def definition(self, text: str) -> Definition:
        head, sign, body = text.partition(":=")
        if not sign or not is_head(name := self.term(head)):
            raise BadInput(f"{text!r} is not a definition, such as 'p := σ(z)'")
        return Definition(name, self.term(body))

    def conditions(self, text: str) -> list[Syntax]:
        found = Conditions()
        found.read(text, self.usage)
        if found.ranks:
            raise BadInput(f"give the shapes in {text!r} to the Lesson, as shapes={{'g': 'd'}}")
        return [rewrite(term, _conventional) for term in found.terms]


@lru_cache(maxsize=64)
def _usage(texts: tuple[str, ...]) -> Usage:
    usage = Usage.of([*(text.replace(":=", "=") for text in _ALWAYS), *texts])
    usage.indices |= set(SIZES)
    usage.functions |= set(re.findall(r"(?<![\w^])([a-zA-Z])\(", " ".join(texts)))
    return usage


def _conventional(term: Syntax) -> Syntax:
    """The term with each sum given its index's size, and λ_1 made one name."""
    if term.op == "sub" and all(k.op == "num" for k in term.args[1:]):
        return symbol(f"{base(term)}_{''.join(str(k.value) for k in term.args[1:])}")
    if term.op not in BIG:
        return term
    body, letter, first, last, *excluded = term.args
    size = symbol(SIZES.get(letter.value, ""))
    if letter.value not in SIZES or excluded or first.value != 1 or last not in (size, UNSTATED):
        raise BadInput("a sum runs over all of i or k (to n), j or l (to d), or t (to N)")
    return term.with_args((body, letter, first, size))


class TheoremScope(LessonReader):
    def __init__(
        self,
        definitions: Sequence[str],
        given: Sequence[str],
        formulas: Sequence[str],
        shapes: Mapping[str, str],
    ) -> None:
        own = [text for text in given if ":=" in text]
        super().__init__(definitions, [*given, *formulas])
        self.local = [*map(self.definition, own)]
        self.stated = [term for text in given if text not in own for term in self.conditions(text)]
        written = [*map(self.definition, definitions), *self.local]
        self.generated = {n: g for n, g in GENERATED.items() if n not in map(_name, written)}
        known = [self.definition(entry.definition) for entry in self.generated.values()]
        self.all = {_name(definition): definition for definition in (*known, *written)}

        self.used: dict[str, Definition] = {}
        self._open: set[str] = set()
        terms = [*self.stated, *map(self.term, formulas)]
        self.names = list(self.free(*terms))
        parts = subterms(*terms, *(definition.body for definition in self.used.values()))
        self.has_indicators = any(part.op == "indicator" for part in parts)
        required = {g.requires for name, g in self.generated.items() if name in self.used}
        self.given = [
            *(t for text in required if text for t in self.conditions(text)),
            *self.stated,
        ]
        self.shapes = self._shapes(SHAPES | {canonical_name(n): s for n, s in shapes.items()})
        self._check_names()

    def free(self, *terms: Syntax, bound: frozenset[str] = frozenset()) -> Iterator[Syntax]:
        """Each name that is not a parameter, with those in the definitions that are used."""
        for term in terms:
            if (is_name(term) and base(term) not in bound) or term.op == "apply":
                name = base(term)
                yield term
                definition = self.all.get(name)
                # With no bracket after it, σ is a number like any other.
                if definition and bool(definition.parameters) == (term.op == "apply"):
                    if term.op == "apply" and len(term.args) != len(definition.head.args):
                        raise BadInput(f"{shown(term)} should be like {shown(definition.head)}")
                    if name in self._open:
                        raise BadInput(f"{name} is defined in terms of itself")
                    self.used[name] = definition
                    self._open.add(name)
                    inside = frozenset(map(base, definition.parameters))
                    found = list(self.free(definition.body, bound=inside))
                    self._open.remove(name)
                    yield from found
            if term.op in (*BIG, "pick"):
                yield from self.free(term.args[0], bound=bound)
            elif term.op == "lim":
                yield from self.free(*term.args, bound=bound | {term.args[1].value})
            elif not is_name(term):
                yield from self.free(*term.args[term.op == "apply" :], bound=bound)

    def _shapes(self, declared: Mapping[str, str]) -> dict[str, str]:
        """The sizes of each name that is not a function. The rows of X are x_i."""
        shapes: dict[str, str] = {}
        heads = [d.head for d in self.used.values()]
        for name in sorted(
            filter(is_name, (*self.names, *heads)), key=lambda name: -len(name.args)
        ):
            if any(letter.value not in SIZES for letter in name.args[1:]):
                raise BadInput(f"an index is one of {', '.join(SIZES)}; give {base(name)} another")
            own = "".join(SIZES[letter.value] for letter in name.args[1:])
            matrix = base(name).upper()
            if own[:1] == "n" and declared.get(matrix) == "nd":
                shapes[matrix] = declared[matrix]
            else:
                shapes.setdefault(base(name), declared.get(base(name), own))
        return shapes | ({"I": "dd"} if "I" in shapes else {})

    def _check_names(self) -> None:
        called = {base(name) for name in self.names if name.op == "apply"}
        if both := called & {base(name) for name in self.names if is_name(name)}:
            raise BadInput(f"{min(both)} is used both as a function and as a number")
        for name, shape in self.shapes.items():
            stem = name.partition("_")[0]
            if not shape and name not in self.used and stem != name and self.shapes.get(stem):
                raise BadInput(f"{name} has no tie to {stem}; define it, or give its shape")
        # A condition on some indices only would not carry from one line to the next.
        letters = {letter for name in self.names if name.op == "sub" for letter in name.args[1:]}
        if found := letters & set(self.free(*self.given)):
            raise BadInput(f"a condition holds for every {found.pop().value}, and cannot limit it")

    def elaborated(self, claim: Syntax, facts: Sequence[Syntax] = ()) -> Elaborated:
        """The claim as the prover takes it, under the conditions and some facts."""
        # The prover knows the sigmoid as it is.
        definitions = tuple(d for n, d in self.used.items() if self.generated.get(n) is not SIGMOID)
        sizes = [call(">=", size, 1) for size in sorted(_LENGTHS & set(self.names), key=repr)]
        environment = Environment(definitions).assuming(*sizes, *self.given, *facts)
        ranks = {name: len(shape) for name, shape in self.shapes.items()}
        ranks |= {f"{name.lower()}_": 1 for name, shape in self.shapes.items() if shape == "nd"}
        found = Ranks([claim, *environment.assumptions], definitions, ranks)
        for part in subterms(claim, *environment.assumptions):
            # It could be meant entry by entry or of the quadratic form, and a chain would mix them.
            if part.op in ("<", "<=", ">", ">=") and MATRIX in map(found.form, part.args):
                raise BadInput("compare numbers, not matrices: write v^T A v >= 0, or A_jl >= 0")
        elaborated = elaborate([claim, *self._lengths(claim)], environment, found)
        if elaborated.provisos:
            raise BadInput(f"a lesson cannot take for granted that {elaborated.provisos[0]}")
        return elaborated

    def _lengths(self, claim: Syntax) -> Iterator[Syntax]:
        """Sums over each array, which show the reader that the length of w is d."""
        names = set(self.free(claim))
        for name, shape in self.shapes.items():
            letters = _letters(shape)
            if letters and symbol(name) in names and {*map(symbol, shape)} & names:
                total = call("pick", symbol(name), *map(symbol, letters))
                for letter, size in zip(letters, shape, strict=True):
                    total = call("Sum", total, symbol(letter), 1, symbol(size))
                yield total


def _letters(shape: str) -> str:
    """An index for each axis; or none, if a size has too few."""
    unused = {size: [k for k in SIZES if SIZES[k] == size] for size in shape}
    is_enough = all(shape.count(size) <= len(own) for size, own in unused.items())
    return "".join(unused[size].pop(0) for size in shape) if is_enough else ""


def _name(definition: Definition) -> str:
    return base(definition.name)


def typeset(syntax: Syntax) -> Term:
    """The term that a document shows for a lesson's formula. It is printed, never judged."""
    if syntax.op == "mul":
        syntax = syntax.with_args(tuple(factor for factor in syntax.args if factor.op != "times"))
    if syntax.op in BIG:
        return call(syntax.op.lower(), typeset(syntax.args[0]), _index(typeset(syntax.args[1])))
    args = tuple(map(typeset, syntax.args))
    match syntax.op:
        case "sub":
            return at(args[0].value, *map(_index, args[1:]))
        case "apply":
            return Term("call", args, syntax.value)
        case "or" if {(o.op, *o.args[:1]) for o in args} == {("==", *args[0].args[:1])}:
            return call("member", args[0].args[0], *(option.args[1] for option in args))
        case op if op in NOTATION:
            return Term("call", (symbol(op), *args), 0) if args else symbol(op)
    return Term(syntax.op, args, syntax.value)


def _index(name: Term) -> Term:
    return index(name.value, symbol(SIZES[name.value])) if name.value in SIZES else name
