"""What is known while a formula is elaborated, and the quantities that are named on the way."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from derive.errors import Unclear
from derive.expr.contractions import Contractions
from derive.expr.tensor import Tensor
from derive.expr.term import Syntax, Term, fresh_index, substitute, symbol
from derive.matrix.graph import Graph, Quantity
from derive.matrix.naming import unused_name
from derive.matrix.notation.operations import Operand, Shapes
from derive.matrix.notation.reading import as_written


@dataclass(frozen=True)
class Letter:
    """What a letter in a subscript runs over. The index itself always counts from 1."""

    index: Term
    first: Term | None = None  # the letter's first value, if a sum states it


@dataclass(frozen=True)
class Scope:
    letters: Mapping[Syntax, Letter] = field(default_factory=dict)
    arguments: Mapping[str, Tensor] = field(default_factory=dict)  # of the function being defined

    def binding(self, letters: Mapping[Syntax, Letter]) -> Scope:
        return replace(self, letters={**self.letters, **letters})


class MustBeFixed(Exception):
    """This parameter counts something, so the formula is read again with its value put in."""


class MatrixEnvironment(ABC):
    def __init__(self, graph: Graph, taken: set[str], text: str) -> None:
        self.graph, self.taken, self.text = graph, taken, text
        self.shapes = Shapes()
        self.known: dict[str, Tensor] = {}  # by spelling
        self.inputs: dict[str, Quantity] = {}
        self.steps: list[Quantity] = []
        self.assumptions: list[Term] = []
        self.derived: dict[Term, Term] = {}  # each new size, in the declared ones
        self.labels: dict[str, Term] = {}  # each input that holds indices, and what they run up to
        self.reaches: list[tuple[Term, Term, str]] = []  # a subscript, its axis's size, its array
        self.doubt: Unclear | None = None  # raised unless the result shows that it was unfounded

    @abstractmethod
    def value(self, term: Syntax, scope: Scope) -> Tensor: ...

    @abstractmethod
    def lookup(self, name: str, scope: Scope) -> Tensor | None:
        """What a name stands for, with new indices for its axes."""

    @abstractmethod
    def applied(self, name: str, arguments: Sequence[Tensor]) -> Tensor | None:
        """The value of a function that the formula defines."""

    def operand(self, term: Syntax, scope: Scope) -> Operand:
        return Operand(self.value(term, scope), as_written(term))

    def new_letters(self, letters: Sequence[Syntax]) -> dict[Syntax, Letter]:
        return {letter: Letter(fresh_index(self.shapes.new())) for letter in letters}

    @property
    def sizes(self) -> set[Term]:
        return {size for quantity in self.inputs.values() for size in quantity.sizes}

    def fix_parameters(self, term: Term) -> None:
        """Starts again if a parameter stands where an integer is needed."""
        for key, quantity in self.inputs.items():
            if quantity.name in term.names and key in self.graph.defaults:
                if self.graph.defaults[key].is_integer() and key not in self.graph.wrt:
                    raise MustBeFixed(key)

    def seen_through(self, entry: Term) -> Term:
        """The formula for an entry, if it is that of a named quantity."""
        own = (q for q in self.steps if entry.op in ("at", "sym") and q.name == entry.value)
        return next((q.body_at(*entry.args) for q in own), entry)

    def _unused(self, letters: str) -> str:
        self.taken.add(name := unused_name(letters, self.taken | {*self.graph.letters}))
        return name

    def size_of(self, length: Term) -> Term:
        """A size that is a formula in the declared ones, such as n − 1, under a name of its own."""
        length = Contractions().normal(substitute(length, self.derived))
        for size, known in chain(self.derived.items(), ((size, size) for size in self.sizes)):
            if known is length:
                return size
        self.derived[size := symbol(self._unused("rsuv"))] = length
        return size

    def named(self, body: Term, axes: Sequence[Term], letters: str) -> Term:
        """An entry of the quantity that has this formula, which is made if there is none yet."""
        new = self.graph.quantity("", axes, body)
        for step in self.steps:
            if (step.axes, step.body) == (new.axes, new.body):
                return step.at(*axes)
        name = self._unused(letters if axes[1:] else letters.lower())
        self.steps.append(replace(new, name=name))
        return self.steps[-1].at(*axes)
