"""The graph of a request: each named quantity as a general entry, from the declared shapes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from derive.errors import BadInput, Misshapen
from derive.expr.indices import sizes_in
from derive.expr.square_matrices import entry_at, matrix_of, new_axes
from derive.expr.tensor import Tensor
from derive.expr.term import (
    ONE,
    Syntax,
    Term,
    as_term,
    call,
    is_condition,
    mul,
    rewrite,
    substitute,
    symbol,
)
from derive.matrix.graph import (
    Graph,
    Quantity,
    as_logsumexp,
    as_softmax,
    exponent_beside_one,
    index_letters,
    matrix_name,
)
from derive.matrix.notation.environment import MatrixEnvironment, MustBeFixed, Scope
from derive.matrix.notation.expressions import value_of
from derive.matrix.notation.kronecker import flattened, without_pairs
from derive.matrix.notation.properties import facts, with_properties_apart
from derive.matrix.notation.reading import (
    Clause,
    Reader,
    as_written,
    clauses,
    loose_letters,
    separated,
    spelling,
)
from derive.matrix.notation.subscripts import settle_reaches, with_selections_named
from derive.matrix.notation.sums import off_the_diagonal
from derive.matrix.spec import MatrixRequest
from derive.parser.spellings import canonical_name

MAX_SIZE = 5000
_IN_PRINT = {"lam": "lambda", "eps": "epsilon", "Σ": "Sigma"}


def graph_of(request: MatrixRequest) -> Graph:
    fixed: dict[str, int] = {}
    while True:
        try:
            return _Elaboration(request, fixed).graph
        except MustBeFixed as parameter:
            fixed[parameter.args[0]] = int(dict(request.params)[parameter.args[0]])


class _Elaboration(MatrixEnvironment):
    def __init__(self, request: MatrixRequest, fixed: Mapping[str, int]) -> None:
        texts = [*clauses(request.formula), *(p for own in request.assume for p in separated(own))]
        texts, properties = with_properties_apart(texts)
        shapes = {name: own for name, own in request.shapes if name not in fixed}
        sizes = dict.fromkeys(size for own in shapes.values() for size in own)
        declared = [*sizes, *shapes, *fixed]
        self.declared = {*map(spelling, declared)}
        if len(self.declared) < len(declared):
            raise BadInput("each input and each size needs a name of its own")
        found = Reader(texts, [*shapes, *fixed], sizes).clauses(texts)
        output = self._output(found)
        others = [clause for clause in found if clause is not output]
        conditions = [c for c in others if not c.head or spelling(c.name) in self.declared]
        self.pending = [clause for clause in others if clause not in conditions]
        self.functions = {spelling(c.name): c for c in self.pending if c.parameters}
        names = [*declared, *(clause.name for clause in found)]
        defaults = {name: value for name, value in request.params if name not in fixed}
        graph = Graph({}, (), request.wrt, defaults, letters=index_letters(names), fixed=fixed)
        super().__init__(graph, {"I", *map(self._printed, names)}, " ".join(texts))

        self.known |= {spelling(size): Tensor(symbol(self._printed(size))) for size in sizes}
        self.known |= {spelling(name): Tensor(as_term(value)) for name, value in fixed.items()}
        self.inputs |= {name: self._input(name, own) for name, own in shapes.items()}
        for clause in conditions:
            self._assume(clause)
        for name, kind in properties:
            self.assumptions += map(graph.general, facts(self, name, kind))
        self._define(output, is_output=True)
        if self.pending:
            raise BadInput(f"{self.pending[0].name} is defined, but is never used")
        definite = (name for name, kind in properties if "definite" in kind)
        self.graph = self._finished({self.known[spelling(name)].entry.value for name in definite})

    def _output(self, found: Sequence[Clause]) -> Clause:
        """The first clause that no other uses, as definitions may stand before it or after."""
        for clause in found:
            used = {spelling(n) for own in found if own is not clause for n in own.body.names}
            is_input = spelling(clause.name) in self.declared
            if not is_condition(clause.body) and (is_input or spelling(clause.name) not in used):
                return clause
        return found[0]

    def _finished(self, definite: set[str]) -> Graph:
        graph = replace(
            self.graph,
            inputs=self.inputs,
            steps=tuple(self.steps),
            assumptions=tuple(dict.fromkeys(self.assumptions)),
            definite=frozenset(definite),
            derived=self.derived,
            labels={name: self.shapes.find(size) for name, size in self.labels.items()},
        )
        assumed = (name for fact in graph.assumptions for name in fact.names)
        graph = graph.needed_for([graph.output.name, *assumed])
        used = frozenset[str]().union(*(step.body.names for step in graph.steps))
        for name, quantity in self.inputs.items():
            if quantity.name not in used:
                raise BadInput(f"{name} is declared, but the formula does not use it")
        return graph

    def _printed(self, name: str) -> str:
        """The name as it is set in print: W1 is W_1, and lam is λ."""
        if name in _IN_PRINT and (name == "Σ" or _IN_PRINT[name] not in self.declared):
            return _IN_PRINT[name]
        return re.sub(r"^([A-Za-z]+)(\d+)$", r"\1_\2", re.sub(r"[\[\]]", "", canonical_name(name)))

    def _input(self, name: str, sizes: Sequence[str]) -> Quantity:
        axes = self.graph.axes(self.known[spelling(size)].entry for size in sizes)
        quantity = Quantity(self._printed(name), axes)
        self.known[spelling(name)] = Tensor(quantity.entry, axes)
        return quantity

    def value(self, term: Syntax, scope: Scope) -> Tensor:
        tensor = value_of(self, term, scope)
        if tensor.entry.size > MAX_SIZE:
            raise BadInput("this is too long once it is written out; name its parts after `where`")
        return tensor

    def lookup(self, name: str, scope: Scope) -> Tensor | None:
        key = spelling(name)
        if key in scope.arguments:
            return scope.arguments[key].renewed()
        for clause in [c for c in self.pending if spelling(c.name) == key]:
            if clause in self.pending:
                self.pending.remove(clause)
                self._define(clause)
        return self.known[key].renewed() if key in self.known else None

    def applied(self, name: str, arguments: Sequence[Tensor]) -> Tensor | None:
        if not (clause := self.functions.pop(spelling(name), None)):  # so it cannot call itself
            return None
        if len(arguments) != len(clause.parameters):
            raise BadInput(f"{clause.name} is defined for {len(clause.parameters)} arguments")
        self.pending = [other for other in self.pending if other is not clause]
        result = self.value(
            clause.body, Scope({}, dict(zip(clause.parameters, arguments, strict=True)))
        )
        self.functions[spelling(name)] = clause
        return result

    def _define(self, clause: Clause, is_output: bool = False) -> None:
        name, letters = clause.name, clause.head.args[1:] if clause.head else ()
        if spelling(name) in self.known and not is_output:
            raise BadInput(f"{name} has a meaning already; give this quantity another name")
        if is_condition(clause.body):
            raise BadInput("this is a statement; give an expression, or define one as in Y = X W")
        outer, self.reaches = self.reaches, []
        own = self.new_letters(letters)
        body = self.value(clause.body, Scope(own))
        body = replace(body, axes=(*(letter.index for letter in own.values()), *body.axes))
        if self.doubt and body.axes and not name:
            raise self.doubt
        if is_output:
            body = flattened(self, body)
        if not name or spelling(name) in self.known:
            usual = ("Y", "F", "out") if body.axes else ("L", "f", "J", "loss")
            name = next((k for k in usual if k not in self.taken), "output")
            self.taken.add(name)
        if any(size.op == "pair" for size in self.shapes.of(body)):  # it is written out where used
            self.known[spelling(name)], self.reaches = body, [*outer, *self.reaches]
            return
        if any(known.entry.value == self._printed(name) for known in self.known.values()):
            raise BadInput(f"{name} is printed as another name is; give it a different one")
        whole = self._sized(call("tuple_of", body.entry, *body.axes), name)
        quantity = self.graph.quantity(self._printed(name), whole.args[1:], whole.args[0])
        self.steps.append(quantity)
        self.known[spelling(name)] = Tensor(quantity.entry, quantity.axes, body.is_row)
        self.reaches = outer

    def _sized(self, term: Term, name: str) -> Term:
        """The term with a size for each index, and in the few forms that the derivation knows."""
        settle_reaches(self)
        unknown = {size: self.shapes.find(size) for size in self.shapes.unknown}
        term = rewrite(without_pairs(substitute(term, unknown)), _tidied)
        if not all(map(self.shapes.is_named, sizes_in(term))):
            raise Misshapen(f"nothing in {name} says how long one of its axes or sums is")
        return with_selections_named(self, off_the_diagonal(self, term))

    def _assume(self, clause: Clause) -> None:
        claim = call("==", clause.head, clause.body) if clause.head else clause.body
        if not is_condition(claim):
            raise BadInput(f"{as_written(claim)} is neither a definition nor a condition")
        if clause.head and clause.body.op not in ("transpose", "sub"):
            raise BadInput(f"{as_written(clause.head)} is an input, so it cannot be defined too")
        letters = (k for k in loose_letters(claim) if spelling(k.value) not in self.declared)
        entry = self.value(claim, Scope(self.new_letters(sorted(letters, key=repr)))).entry
        self.assumptions.append(self.graph.general(self._sized(entry, as_written(claim))))


def _tidied(term: Term) -> Term:
    """A product without the 1 that a vector of ones leaves, or with a known function in view."""
    match term:
        case Term("log", (Term("div", (Term("exp", (score,)), total)) as share,)):
            if as_logsumexp(call("log", total)) and not as_softmax(share):
                return score - call("log", total)
        case Term("div", (a, b)) if (u := exponent_beside_one(b)) and a in (ONE, call("exp", u)):
            return call("sigmoid", -u if a is ONE else u)
        case Term("det_of" | "inverse_at", (matrix, *place)):
            r, c = new_axes(matrix)
            if matrix_name(turned := matrix_of(entry_at(matrix, c, r), r, c)):
                return term.with_args((turned, *place[::-1]))
        case Term("log", (Term("exp", (exponent,)),)):
            return exponent
        case Term("log", (Term("prod", (factor, k)),)):
            return call("sum", _tidied(call("log", factor)), k)
    return mul(*term.args) if term.op == "mul" and ONE in term.args else term
