"""Gives syntax its meaning: a claim about numbers, with sums, derivatives and defined names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from derive.context import Context
from derive.statement.display import shown
from derive.statement.ranks import Ranks, symbolic_indices
from derive.statement.setting import Setting
from derive.statement.syntax import (
    BIG,
    DERIVATIVES,
    ONES,
    UNSTATED,
    Definition,
    base,
    is_name,
    loose_indices,
    names_in,
)
from derive.statement.tensors import Sizes, Tensor, Unclear
from derive.term import (
    ONE,
    RELATIONS,
    ZERO,
    Term,
    as_term,
    at,
    call,
    connect,
    fold,
    fresh_index,
    index,
    substitute,
    subterms,
    symbol,
)

MAX_WRITTEN_OUT = 12
MAX_SIZE = 20_000
IDENTITY = symbol("I#identity")
_COUNTS = ("n", "N", "m")
_BUILT_IN = {"sigma": "sigmoid", "Phi": "Phi", "phi": "phi", "Gamma": "Gamma", "gamma": "Gamma"}


@dataclass(frozen=True)
class Meaning:
    terms: tuple[Term, ...]
    context: Context
    doubts: tuple[str, ...]  # why a counterexample might not be one to what the author meant
    provisos: tuple[str, ...]  # what a proof would take for granted


@dataclass(frozen=True)
class _Scope:
    indices: Mapping[Term, Term] = field(default_factory=dict)
    arguments: Mapping[Term, Tensor] = field(default_factory=dict)


def meaning_of(terms: Sequence[Term], setting: Setting, ranks: Ranks) -> Meaning:
    reader = _Interpreter(setting, ranks, terms)
    entries = [reader.value(term, _Scope()).entry for term in terms]
    assumed = [reader.value(a, _Scope()).entry for a in reader.assumptions]
    sizes = reader.named_sizes()
    assumed += reader.fixed_sizes
    groups = [tuple(substitute(t, sizes) for t in g) for g in (entries, reader.equations, assumed)]
    if clash := reader.sizes.clash:
        raise Unclear(f"the shapes agree only if {shown(clash[0])} = {shown(clash[1])}")
    doubts, provisos = (tuple(dict.fromkeys(notes)) for notes in (reader.doubts, reader.provisos))
    return Meaning(groups[0], Context(*groups[1:]), doubts, provisos)


class _Interpreter:
    def __init__(self, setting: Setting, ranks: Ranks, terms: Sequence[Term]) -> None:
        self.setting, self.ranks, self.sizes = setting, ranks, Sizes()
        self.assumptions = setting.bearing_on(terms)
        self.parts = list(subterms(*setting.with_bodies([*terms, *self.assumptions])))
        self.equations: list[Term] = []
        self.defined: dict[Definition, Tensor] = {}
        self.axes: dict[tuple[str, int, int], Term] = {}
        self.letters: dict[Term, Term] = {}  # the indices that no sum binds
        self.unstated: list[tuple[Term, Term]] = []  # a sum's letter, and its size
        self.unknown: dict[str, str] = {}  # values of functions that were never defined
        self.fixed_sizes: list[Term] = []
        self.doubts: list[str] = []
        self.provisos: list[str] = []

    def value(self, term: Term, scope: _Scope) -> Tensor:
        tensor = self._value(term, scope)
        if tensor.entry.size > MAX_SIZE:
            raise Unclear(f"this has more than {MAX_SIZE} symbols once it is written out")
        return tensor

    def _value(self, term: Term, scope: _Scope) -> Tensor:
        match term:
            case Term("sym" | "sub"):
                return self._name(term, scope)
            case Term("apply", (name, *arguments)):
                return self._call(name, arguments, term.value, scope)
            case Term("mul", factors):
                return self._product(factors, scope)
            case Term(op) if op in BIG:
                return self._big(term, scope)
            case Term(op, (body, variable)) if op in DERIVATIVES:
                return self._derivative(term, body, variable, scope)
            case Term("evaluated", (body, variable, place)):
                return self.value(body, _binding(scope, {variable: self.value(place, scope)}))
            case Term("lim", (body, variable, point)):
                own = symbol(f"{variable.value}#limit{len(scope.arguments)}")
                inner = self.value(body, _binding(scope, {variable: Tensor(own)}))
                limit = Term("lim", (inner.entry, own, self.value(point, scope).entry), term.value)
                return replace(inner, entry=limit)
            case Term("pick", (body, *letters)):
                whole = self.value(body, scope)
                if len(letters) > len(whole.axes):
                    raise Unclear(f"{shown(body)} has no entry {shown(term)}")
                return self.sizes.pick(whole, [self._index(k, scope) for k in letters])
            case Term("diag", (body,)) if (letters := loose_indices(body)) and not loose_indices(
                term
            ):
                axis = self._axis()  # diag(p_i) lists its entries by their index
                inner = self.value(
                    body, replace(scope, indices={**scope.indices, letters.pop(): axis})
                )
                return self._operation(term, [inner if inner.axes else Tensor(inner.entry, axis)])
            case Term("argmin" | "argmax" | "maximum" | "minimum"):
                return self._opaque(term, scope, f"{term.op} is not evaluated")
            case Term("==" | "!=", (i, j)) if self._is_index(i, scope) and self._is_index(j, scope):
                return Tensor(call(term.op, self._delta(i, j, scope), 1))
            case Term("indicator", (Term("==" | "!=", (i, j)) as test,)) if all(
                self._is_index(k, scope) for k in (i, j)
            ) or self._is_label(i, j, scope):
                delta = self._delta(i, j, scope)
                return Tensor(delta if test.op == "==" else 1 - delta)
            case Term("cases", (a, Term("==" | "!=", (i, j)) as test, b)) if all(
                self._is_index(k, scope) for k in (i, j)
            ):
                first = call("indicator", test)
                return self.value(
                    call("add", call("mul", first, a), call("mul", 1 - first, b)), scope
                )
            case _ if term is ONES:
                return Tensor(ONE, self._axis())
            case _ if not term.args:
                return Tensor(term)
        return self._operation(term, [self.value(arg, scope) for arg in term.args])

    def _operation(self, term: Term, operands: list[Tensor]) -> Tensor:
        first, total = operands[0], self.sizes.total
        entry = first.entry
        match term.op:
            case "transpose":
                return first.transposed
            case "total":
                return total(first)
            case "mean":
                return Tensor(total(first).entry / total(replace(first, entry=ONE)).entry)
            case "norm1":
                return total(replace(first, entry=call("abs", entry)))
            case "norm2":
                return Tensor(
                    call("sqrt", total(replace(first, entry=call("pow", entry, 2))).entry)
                )
            case "softmax":
                top = replace(first, entry=call("exp", entry))
                return replace(top, entry=top.entry / total(top.renewed()).entry)
            case "trace" if first.row and first.column:
                return total(Tensor(self.sizes.pick(first, [first.row] * 2).entry, first.row))
            case "diag" if len(first.axes) == 1:
                other = fresh_index(first.axes[0].args[0])
                return Tensor(
                    call("mul", call("delta", *first.axes, other), entry), *first.axes, other
                )
            case "pow" if term.args[0].op == "norm2" and term.args[1].rational == 2:
                return Tensor(entry.args[0])
            case "pow" if first.row and first.column:
                return self._matrix_power(term, first)
            case ">=" | ">" if first.row and first.column and term.args[1] is ZERO:
                v = Tensor(at("v#any", axis := self._axis()), axis)
                form = self.sizes.product([("", v.transposed), ("", first), ("", v)]).entry
                is_zero = call("<=", total(replace(v, entry=v.entry**2)).entry, 0)
                return Tensor(connect("or", *[is_zero] * (term.op == ">"), call(term.op, form, 0)))
            case "!=" if first.axes:
                gap = self.sizes.entrywise(lambda a, b: call("pow", a - b, 2), *operands)
                return Tensor(call(">", total(gap).entry, 0))
            case "trace" | "diag" | "abs" if first.column and first.row:
                raise Unclear(f"cannot tell what {shown(term)} means")
            case "trace" | "diag":
                raise Unclear(f"{shown(term.args[0])} has the wrong shape for {term.op}")
            case op if op in (*RELATIONS, "add") and any(o.axes for o in operands):
                numbers = [t for t, o in zip(term.args, operands, strict=True) if not o.axes]
                if op != "add" and any(number.names for number in numbers):
                    self.doubts.append("one side is a number and the other a vector")
        return self.sizes.entrywise(lambda *args: term.with_args(args), *operands)

    def _matrix_power(self, term: Term, matrix: Tensor) -> Tensor:
        count = fold(term.args[1]).rational
        self.sizes.unite(matrix.axes[0].args[0], matrix.axes[1].args[0])
        if count in (2, 3, 4):
            return self.sizes.product([("", matrix)] * int(count))
        if count != -1:
            raise Unclear(f"cannot take this power of a matrix: {shown(term)}")
        self.provisos.append(f"{shown(term.args[0])} is invertible")
        self.doubts.append("the inverse of a matrix is not evaluated")
        name = shown(term)
        self.unknown[name] = "cannot differentiate the inverse of a matrix"
        if loose_indices(term):
            raise Unclear("cannot invert a matrix that depends on an index")
        return replace(matrix, entry=at(name, *matrix.axes))

    def _product(self, signed: tuple[Term, ...], scope: _Scope) -> Tensor:
        signed = self._cancelled(signed)
        factors, sign = [], ""
        for part in signed:
            if part.op != "times":
                factors.append((sign, self.value(part, scope)))
            sign = part.value if part.op == "times" else ""
        return self.sizes.product(factors)

    def _cancelled(self, factors: tuple[Term, ...]) -> tuple[Term, ...]:
        """Without A⁻¹ A and A A⁻¹, for a matrix A."""
        for k, factor in enumerate(factors):
            if (
                factor.op == "pow"
                and factor.args[1].rational == -1
                and all(self.ranks.form(factor))
            ):
                matrix = factor.args[0]
                for run in ((matrix,), matrix.args * (matrix.op == "mul")):
                    for start in (k - len(run), k + 1) if run else ():
                        if start >= 0 and factors[start : start + len(run)] == run:
                            self.provisos.append(f"{shown(matrix)} is invertible")
                            rest = (
                                factors[: min(k, start)] + factors[max(k + 1, start + len(run)) :]
                            )
                            if any(any(self.ranks.form(f)) for f in rest):
                                return self._cancelled(rest)
                            return (*rest, IDENTITY)
        return factors

    # Indices and sums

    def _axis(self) -> Term:
        return fresh_index(self.sizes.new())

    def _is_index(self, term: Term, scope: _Scope) -> bool:
        is_letter = term.op == "sym" and term.value in "ijklctr" and len(term.value) == 1
        in_use = any(term in part.args[1:] for part in self.parts if part.op in ("sub", "pick"))
        return term in scope.indices or (in_use and (is_letter or term.value == "y"))

    def _is_label(self, i: Term, j: Term, scope: _Scope) -> bool:
        return any(
            is_name(a) and base(a) == "y" and self._is_index(b, scope) for a, b in ((i, j), (j, i))
        )

    def _index(self, letter: Term, scope: _Scope) -> Term:
        if letter in scope.indices:
            return scope.indices[letter]
        name = letter.args[0] if letter.op == "sub" else letter
        if name not in self.letters:
            self.letters[name] = index(str(name.value), self.sizes.new())
        own = self.letters[name]
        return own.with_args((*own.args, *(self._index(k, scope) for k in letter.args[1:])))

    def _delta(self, i: Term, j: Term, scope: _Scope) -> Term:
        first, second = self._index(i, scope), self._index(j, scope)
        if first.op == second.op == "num":
            return as_term(int(first is second))
        if "num" in (first.op, second.op):
            raise Unclear("cannot compare an index with a number")
        self.sizes.unite(first.args[0], second.args[0])
        return call("delta", first, second)

    def _big(self, term: Term, scope: _Scope) -> Tensor:
        body, letter, first, last, *excluded = term.args
        op, joined = ("sum", "add") if term.op == "Sum" else ("prod", "mul")

        def at_index(k: Term) -> Tensor:
            inner = replace(scope, indices={**scope.indices, letter: k})
            value = self.value(body, inner)
            for other in excluded:
                kept = 1 - self._delta(letter, other, inner)
                entry = call("mul", kept, value.entry)
                value = replace(value, entry=entry if op == "sum" else entry + (1 - kept))
            return value

        start, end = int(first.value), fold(last).rational
        if end is not None and end.denominator == 1 and 0 <= end - start < MAX_WRITTEN_OUT:
            terms = [at_index(as_term(k)) for k in range(start, int(end) + 1)]
            return self.sizes.entrywise(partial(call, joined), *terms)
        size = self.sizes.new() if last is UNSTATED else self.value(last, scope).entry
        if last is UNSTATED:
            self.unstated.append((letter, size))
        elif start > 1 or size.op != "sym" or size in self.setting.heads:
            raise Unclear("a sum must run from 0 or 1 to a letter, or over a few whole numbers")
        parts = []
        if start == 0 and any(self.ranks.rank(n.args[0]) for n in names_in(body) if n.args):
            size = symbol(f"{size.value}+1")  # entry 0 is part of the vector
            if letter in names_in(body):
                raise Unclear("an index that counts a vector's entries from 0 cannot be a number")
            others = [
                p for p in self.parts if last in p.args and not (p.op in BIG and p.args[2] is ZERO)
            ]
            self.doubts += ["some entries are counted from 0 and some from 1"] * bool(others)
        elif start == 0:
            parts = [at_index(ZERO)]
        bound = fresh_index(size)
        general = at_index(bound)
        parts.append(replace(general, entry=call(op, general.entry, bound)))
        return self.sizes.entrywise(partial(call, joined), *parts) if parts[1:] else parts[0]

    def named_sizes(self) -> dict[Term, Term]:
        """A size that nobody stated is that of a like sum, or the count that is mentioned."""
        stated = {p.args[1]: p.args[3] for p in self.parts if p.op in BIG and p.args[3].op == "sym"}
        used = {part.value for part in self.parts if part.op == "sym"}
        used -= {part.args[1].value for part in self.parts if part.op in DERIVATIVES}
        counts = [symbol(n) for n in _COUNTS if n in used and symbol(n) not in stated.values()]
        for letter, size in sorted(self.unstated, key=lambda pair: pair[0].value):
            if not self.sizes.is_named(size) and (letter in stated or counts):
                stated.setdefault(letter, counts.pop(0) if letter not in stated else letter)
                self.sizes.unite(size, stated[letter])
        self._name_axes(
            used
            - {str(self.sizes.find(size).value) for size in (*self.sizes.unknown, *stated.values())}
        )
        for size in self.sizes.unknown:
            if not self.sizes.is_named(size):
                self.sizes.unite(size, symbol(f"size#{size.value[1:]}"))
        return {size: self.sizes.find(size) for size in self.sizes.unknown}

    def _name_axes(self, unused: set[str]) -> None:
        """By `w ∈ R^d`, or else by custom: n counts the rows of X, and d a lone vector's entries."""
        unused -= {base(head) for head in self.setting.heads}
        declared = {name.lower(): sizes for name, sizes in self.setting.sizes.items()}
        is_lone = len({self.sizes.find(size) for size in self.axes.values()}) == 1
        for (stem, arity, position), size in self.axes.items():
            letters = (declared.get(stem.lower()) or ())[position - arity :][:1]
            if letters and letters[0] in ("2", "3") and not self.sizes.is_named(size):
                self.sizes.unite(size, fixed := symbol(f"size#is{letters[0]}"))
                self.fixed_sizes.append(call("==", fixed, int(letters[0])))
            if not letters and (is_lone or (stem, arity, position) == ("x", 2, 0)):
                letters = (*_COUNTS, "d") if is_lone else _COUNTS
            for letter in [letter for letter in letters if letter in unused][:1]:
                self.sizes.unite(size, symbol(letter), must=False)

    # Names

    def _name(self, name: Term, scope: _Scope) -> Tensor:
        if name in scope.arguments:
            return scope.arguments[name].renewed()
        if name in scope.indices:
            return Tensor(scope.indices[name])
        if name.op == "sub" and name.args[0] in scope.arguments:
            whole = scope.arguments[name.args[0]]
            if whole.axes or not whole.entry.names:
                return self.sizes.pick(whole, [self._index(k, scope) for k in name.args[1:]])
        if definition := self.setting.definition(name):
            return self._defined(definition, name, scope)
        if name.op == "sub" and base(name) == "delta" and len(name.args) == 3:
            return Tensor(self._delta(name.args[1], name.args[2], scope))
        if name is IDENTITY or (name.value == "I" and self.ranks.rank(name)):
            row = self._axis()
            return Tensor(call("delta", row, column := fresh_index(row.args[0])), row, column)
        if usual := self._usual(name):
            return self.value(usual, scope)
        axes = [self._axis() for _ in range(self.ranks.rank(name))]
        indices = [self._subscript(name, k, scope) for k in name.args[1:]] + axes
        for other in self.setting.namesakes(name):
            if other.parameters and name.op == "sub":
                continue
            own = [self._axis() for _ in other.name.args[1:]]
            inner = dict(zip(other.name.args[1:], own, strict=True))
            whole = self._defined(
                other, other.name, replace(scope, indices={**scope.indices, **inner})
            )
            if len(own) + len(whole.axes) == len(indices) and all(k.op == "index" for k in indices):
                entry = self.sizes.pick(
                    Tensor.over(whole.entry, [*own, *whole.axes]), indices, False
                ).entry
                return Tensor.over(entry, axes)
            self.doubts.append(f"{shown(name)} is not defined, though {shown(other.head)} is")
        entry = self._entry(self._stem(name, len(indices)), indices)
        if base(name) in self.setting.diagonal and len(indices) == 2 and entry.args[1:]:
            self.sizes.unite(indices[0].args[0], indices[1].args[0])
            entry = call("delta", *indices) * self._entry(entry.value, [indices[0]] * 2)
        elif base(name) in self.setting.symmetric and len(indices) == 2:
            entry = (entry + self._entry(entry.value, indices[::-1])) / 2
        return Tensor.over(entry, axes)

    def _usual(self, name: Term) -> Term | None:
        """A bar is a mean, and σ alone is σ(z) for an author who writes σ(z)."""
        if name.op == "sym" and name.value.endswith("_bar"):
            letter, stem = symbol("i"), symbol(name.value.removesuffix("_bar"))
            entries = [t for t in self.setting.seen if t.op == "sub" and t.args[0] is stem]
            if entries and len(entries[0].args) == 2:
                entry = entries[0].with_args((stem, letter))
                return call("div", *(call("Sum", t, letter, 1, UNSTATED) for t in (entry, ONE)))
        if name.value == "sigma":
            calls = {
                t for t in self.setting.seen if t.op == "apply" and t.args[0] is name and t.args[1:]
            }
            if (
                len(arguments := {t.args[1] for t in calls}) == 1
                and "sigma" not in min(arguments, key=id).names
            ):
                return call("sigmoid", *arguments)
        return None

    def _subscript(self, name: Term, letter: Term, scope: _Scope) -> Term:
        """A number is part of the name, unless it picks one of arbitrarily many entries."""
        value = letter if letter.op == "num" else self._index(letter, scope)
        is_general = self.ranks.rank(name.args[0]) or any(
            part.op == "sub"
            and part.args[0] is name.args[0]
            and len(part.args) == len(name.args)
            and part.args[name.args.index(letter, 1)] in self._general_letters()
            for part in self.parts
        )
        is_entry = value.op == "num" and value.value and is_general and not self.ranks.rank(name)
        return self._index(value, _Scope()) if is_entry else value

    def _general_letters(self) -> Iterable[Term]:
        return [p.args[1] for p in self.parts if p.op in BIG and p.args[3].rational is None]

    def _stem(self, name: Term, arity: int) -> str:
        """The entries of X are x_ij, unless x means something else."""
        stem = base(name)
        small = symbol(stem.lower())
        if len(stem) > 1 or not arity or (name.op == "sub" and symbol(stem) not in self.parts):
            return stem
        is_taken = self.ranks.rank(small) == arity or self.setting.namesakes(small)
        return stem if is_taken or not self.ranks.rank(symbol(stem)) else small.value

    def _entry(self, stem: str, indices: Sequence[Term]) -> Term:
        stem += "".join(f"_{k.value}" for k in indices if k.op == "num")
        indices = [k for k in indices if k.op != "num"]
        for position, k in enumerate(indices):
            size = self.axes.setdefault((stem, len(indices), position), k.args[0])
            self.sizes.unite(size, k.args[0], must=False)
        return at(stem, *indices) if indices else symbol(stem)

    def _defined(self, definition: Definition, name: Term, scope: _Scope) -> Tensor:
        letters = definition.name.args[1:]
        given = [k if k.op == "num" else self._index(k, scope) for k in name.args[1:]]
        inside = self.setting.with_bodies([definition.body])
        is_local = any(
            n in scope.arguments or (n.args[:1] and n.args[0] in scope.arguments)
            for n in names_in(*inside)
        )
        is_local |= any(loose_indices(definition.body) - set(letters)) and bool(scope.indices)
        if definition.name is name and not symbolic_indices(name):
            letters, given = (), []
        if is_local or any(k.op == "num" for k in given):
            return self._body(definition, letters, given, scope)
        if definition not in self.defined:
            own = [self._axis() for _ in letters]
            body = self._body(definition, letters, own, _Scope())
            stem = f"{base(name)}#{len(self.equations)}"
            head = self._entry(stem, [*own, *body.axes])
            self.equations.append(call("==", head, body.entry))
            self.defined[definition] = replace(body, entry=head, is_slope=False)
        whole = self.defined[definition].renewed()
        return replace(whole, entry=self._entry(whole.entry.value, [*given, *whole.axes]))

    def _body(
        self, definition: Definition, letters: Sequence[Term], given: Sequence[Term], scope: _Scope
    ) -> Tensor:
        inner = replace(scope, indices={**scope.indices, **dict(zip(letters, given, strict=True))})
        body = self.value(definition.body, inner)
        if len(set(letters)) < len(letters) and given[0] is not given[1]:  # D_ii: a diagonal
            self.sizes.unite(given[0].args[0], given[1].args[0])
            return replace(body, entry=call("mul", call("delta", *given), body.entry))
        return body

    # Functions and derivatives

    def _call(self, name: Term, arguments: list[Term], primes: int, scope: _Scope) -> Tensor:
        definition = self.setting.definition(name, called=True, count=len(arguments))
        if primes:
            return self._primed(name, definition, arguments, primes, scope)
        if definition is None:
            known = _BUILT_IN.get(name.value, name.value) if name.op == "sym" else None
            if name.value in _BUILT_IN or self.setting.is_built_in(name):
                if len(arguments) == 1 and known:
                    return self.value(call(known, *arguments), scope)
            if self.setting.namesakes(name) and name.op == "sub":  # L_i(w), where L is a vector
                return self._name(name, scope)
            term = Term("apply", (name, *arguments), 0)
            return self._opaque(term, scope, f"the function {shown(name)} is not defined")
        parameters = definition.parameters
        if not parameters and len(arguments) == 1 and not is_name(arguments[0]):
            parameters = self.setting.variables(definition)
        if len(parameters) != len(arguments):
            inside = {base(n) for n in names_in(*self.setting.with_bodies([definition.body]))}
            if not all(a.op == "sym" for a in arguments) or not inside & set(map(base, arguments)):
                raise Unclear(f"{shown(definition.head)} cannot take these arguments")
            parameters = ()
        pairs = zip(parameters, arguments, strict=False)
        bound = {p: self.value(a, scope) for p, a in pairs if p is not a}
        return self._defined(definition, name, _binding(scope, bound))

    def _primed(
        self,
        name: Term,
        definition: Definition | None,
        arguments: list[Term],
        primes: int,
        scope: _Scope,
    ) -> Tensor:
        if not arguments:
            arguments = list(self.setting.variables(definition))
        if len(arguments) != 1:
            raise Unclear(f"it is not clear in which variable {shown(name)}′ is a derivative")
        own = symbol("t#prime")
        variables = self.setting.variables(definition)
        if definition and not definition.parameters and is_name(arguments[0]):
            variables = tuple(arguments)
        own = variables[0] if len(variables) == 1 else own
        term = Term("apply", (name, own), 0)
        for _ in range(primes):
            term = call("diff", term, own)
        place = self.value(arguments[0], scope)
        if definition and any(self.ranks.form(definition.body)) != any(self.ranks.form(own)):
            return self.value(term, _binding(scope, {own: place}))
        slope = self.value(term, _binding(scope, {own: Tensor(place.entry)}))  # entry by entry
        return replace(place, entry=slope.entry) if place.axes else slope

    def _opaque(self, term: Term, scope: _Scope, reason: str) -> Tensor:
        """A quantity that is the same wherever it is written in the same way."""
        if any(name in scope.arguments for name in names_in(term)):
            raise Unclear(reason)
        letters = sorted(loose_indices(term), key=repr)
        name = shown(term)
        self.doubts.append(reason)
        self.unknown[name] = reason
        return Tensor(self._entry(name, [self._index(letter, scope) for letter in letters]))

    def _derivative(self, term: Term, body: Term, variable: Term, scope: _Scope) -> Tensor:
        if variable is UNSTATED:
            variable, body, scope = self._implied_variable(body, scope)
        if term.op == "hessian":
            return self.value(call("diff", call("diff", body, variable), variable), scope)
        while variable.op == "transpose":
            variable = variable.args[0]
        if is_name(body) and base(body) not in map(base, names_in(variable)):
            if not (self.setting.namesakes(body) or body in scope.arguments or self._usual(body)):
                raise Unclear(f"{shown(body)} is not defined, so its derivative is not known")
        whole = variable.args[0] if variable.op == "sub" else variable
        if whole in scope.arguments:
            scope = _binding(scope, {whole: self._standing_for(scope.arguments[whole])})
        along = self.value(variable, scope)
        if along.entry.op not in ("sym", "at"):
            return self._through(body, variable, scope)
        inner = self.value(body, scope)
        context = Context(tuple(self.equations))
        reached = context.reach(inner.entry)
        for name in reached & (self.unknown.keys() - {along.entry.value}):
            raise Unclear(self.unknown[name])
        if along.entry.value not in reached and context.reach(along.entry) & reached:
            if context.meaning(along.entry) is not None:
                raise Unclear(f"{shown(body)} is not written in terms of {shown(variable)}")
        axes = [*inner.axes, *along.axes]
        entry = call("diff", inner.entry, along.entry)
        if self.setting.layout == "entrywise" and len(inner.axes) == len(along.axes) > 0:
            for own, other in zip(inner.axes, along.axes, strict=True):
                self.sizes.unite(own.args[0], other.args[0])
            return replace(along, entry=self.sizes.total(replace(inner, entry=entry)).entry)
        if len(axes) > 2:
            raise Unclear("this derivative would have more than two indices")
        if not along.axes:
            return replace(inner, entry=entry)
        slope = replace(Tensor.over(entry, axes), is_slope=True)
        return slope.transposed if inner.axes and self.setting.layout == "transposed" else slope

    def _standing_for(self, value: Tensor) -> Tensor:
        """A new name for a value, so that a derivative can be taken there."""
        bound = [
            t for t in subterms(value.entry) if t.op == "index" and t.value in value.entry.names
        ]
        extra = [k for k in bound if k not in value.axes and not k.args[1:]]
        stem = f"t#{len(self.equations)}"
        head = self._entry(stem, [*extra, *value.axes])
        self.equations.append(call("==", head, value.entry))
        return replace(value, entry=head)

    def _through(self, body: Term, variable: Term, scope: _Scope) -> Tensor:
        """The derivative in σ², or in σ(z), by the chain rule."""
        names = {
            name
            for name in names_in(variable)
            if variable.op != "apply" or name is not variable.args[0]
        }
        if len(names) != 1 or any(self.ranks.form(variable)):
            raise Unclear(f"cannot take a derivative in {shown(variable)}")
        return self.value(call("div", *(call("diff", t, *names) for t in (body, variable))), scope)

    def _implied_variable(self, body: Term, scope: _Scope) -> tuple[Term, Term, _Scope]:
        """That of `∇f(x)`, `∇J` or `(x^2)'`."""
        name = body.args[0] if body.op == "apply" else body
        definition = self.setting.definition(name, called=True) if is_name(name) else None
        variables = self.setting.variables(definition or Definition(name, body))
        if definition and not definition.parameters and body.op == "apply":
            variables = body.args[1:]
        if len(variables) != 1:
            usual = [v for v in variables if v.value in ("w", "theta", "beta", "W")]
            variables = tuple(usual or [v for v in variables if v.value in ("z", "x")])
        if len(variables) != 1 or not is_name(variables[0]):
            raise Unclear(f"say in which variable the derivative of {shown(body)} is taken")
        if (
            definition
            and len(definition.parameters) == len(body.args[1:]) == 1
            and body.op == "apply"
        ):
            if body.args[1] is not variables[0]:
                scope = _binding(scope, {variables[0]: self.value(body.args[1], scope)})
                body = body.with_args((name, variables[0]))
        return variables[0], body, scope


def _binding(scope: _Scope, arguments: Mapping[Term, Tensor]) -> _Scope:
    return replace(scope, arguments={**scope.arguments, **arguments})
