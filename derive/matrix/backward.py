"""The backward pass: the derivative of the result in each quantity, last to first, step by step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from derive.document.nodes import Prose, Step, listed, prose
from derive.expr.contractions import Contractions
from derive.expr.indices import nesting, with_fresh_index
from derive.expr.term import ONE, ZERO, Term, add, call, fresh_index, has, mul, substitute, subterms
from derive.matrix.compact import compacted, leaves, weight
from derive.matrix.conditions import MatrixConditions, Proves, by_definition
from derive.matrix.graph import Graph, Quantity, as_logsumexp, as_softmax, written_with
from derive.matrix.naming import names_in_use, unused_name
from derive.matrix.partials import Partial, partials
from derive.matrix.products import Product

MAX_SUBSTITUTIONS = 6
MAX_LEAVES = 40  # of a formula that is still worth simplifying
_ACCENTS = ("bar", "tilde", "dot", "hat")


@dataclass(frozen=True)
class Adjoint:
    of: Quantity
    quantity: Quantity  # the derivative of the result in it
    steps: tuple[Step, ...]


class JustifiedForm(NamedTuple):
    """A way to write something, and what it takes to show that."""

    term: Term
    definitions: tuple[Quantity, ...] = ()
    equations: tuple[Term, ...] = ()

    @property
    def reason(self) -> Prose:
        parts: list[Prose] = [(equation,) for equation in self.equations]
        if self.definitions:
            parts.insert(0, prose("put in {}", listed([q.whole for q in self.definitions])))
        return prose("; ".join(["{}"] * len(parts)), *parts) or prose("simplify")


class Backward:
    """For an array's backward pass, the result is any number that depends on the array."""

    def __init__(self, graph: Graph, proves: Proves) -> None:
        self.graph = graph
        taken = names_in_use(graph)
        self.accent = next(a for a in _ACCENTS if not any(f"{n}_{a}" in taken for n in taken))
        self.softmaxes = dict(self._softmaxes(taken))  # of the scores of each logsumexp
        self.conditions = MatrixConditions(graph, proves)
        for softmax in self.helpers:
            self.conditions.admit(softmax)
        self.adjoints: dict[str, Adjoint] = {}
        for quantity in (*graph.steps[-2::-1], *graph.variables):
            if quantity.name in graph.moving:
                self.adjoints[quantity.name] = self._adjoint(quantity)

    @property
    def helpers(self) -> list[Quantity]:
        """What the backward pass uses, though the forward pass does not."""
        return list(self.softmaxes.values())

    @property
    def steps(self) -> list[Step]:
        own = (step for adjoint in self.adjoints.values() for step in adjoint.steps)
        return [*self.conditions.steps, *self.conditions.lemmas, *own]

    @property
    def gradients(self) -> dict[str, Quantity]:
        return {key: self.adjoints[self.graph.inputs[key].name].quantity for key in self.graph.wrt}

    def bar(self, quantity: Quantity) -> Quantity:
        return Quantity(f"{quantity.name}_{self.accent}", quantity.axes)

    def step(self, left: Term, form: JustifiedForm, reason: str | Prose = ()) -> Step:
        claim = call("==", left, form.term)
        context = self.conditions.context(claim, form.definitions, form.equations)
        return Step(claim, prose("{}", reason) or form.reason, context)

    def _softmaxes(self, taken: set[str]) -> Iterator[tuple[str, Quantity]]:
        for step in self.graph.steps:
            if as_logsumexp(step.body) and step.name in self.graph.moving:
                weights = with_fresh_index(step.body.args[0]).args[0]
                axes = weights.args[0].args
                name = unused_name("PQ" if axes[1:] else "pqv", taken)
                taken.add(name)
                body = call("div", weights, step.body.args[0])
                yield step.name, self.graph.quantity(name, tuple(dict.fromkeys(axes)), body)

    def _adjoint(self, quantity: Quantity) -> Adjoint:
        bar, axes = self.bar(quantity), quantity.axes
        chained, terms, used = [], list[Product](), list[Quantity]()
        for user in self.graph.moved_by(quantity.name):
            indices = _tied(user, quantity)
            own = [k for k in indices if k not in axes]
            is_result = user is self.graph.output and not user.axes
            upstream = ONE if is_result else self.bar(user).at(*indices)
            body = user.body_at(*indices)
            if body.op == "add":
                body = add(*(part for part in body.args if quantity.name in part.names))
            derivative = call("diff", body, quantity.entry)
            chained.append(Product(above=[upstream * derivative], bound=own))
            for part, named in self._partials(user, indices, quantity.name):
                pairs = zip(part.entry.args, axes, strict=True)
                deltas = (call("delta", k, axis) for k, axis in pairs if k is not axis)
                product = Product.of(mul(upstream, part.factor, *deltas), opens_sums=False)
                terms += [replace(product, bound=[*own, *part.bound])] * (part.factor is not ZERO)
                used += [q for q in named if q not in used]
        lines = [
            (JustifiedForm(add(*map(_under_sums, chained))), "chain rule"),
            (JustifiedForm(add(*(p.term for p in terms)), tuple(used)), "differentiate"),
            (
                JustifiedForm(add(*(_without_deltas(p).term for p in terms))),
                "keep the terms that are not 0",
            ),
        ]
        steps: list[Step] = []
        current = bar.entry
        for form, reason in (*lines, *((f, "") for f in self.simplified(lines[-1][0].term))):
            right = self.graph.lettered(form.term, axes)
            if right is not current:
                steps.append(self.step(current, form._replace(term=right), reason))
                current = right
        # The chain rule speaks of the whole of each user, and of its being differentiable.
        users = self.graph.moved_by(quantity.name)
        whole = add(*(call("diff", user.body, quantity.entry) for user in users))
        steps[0] = replace(steps[0], context=self.conditions.context(call("==", whole, ZERO)))
        return Adjoint(quantity, replace(bar, body=current), tuple(steps))

    def _partials(
        self, user: Quantity, indices: Sequence[Term], name: str
    ) -> Iterator[tuple[Partial, list[Quantity]]]:
        """Each term of a step's differential, and the quantities whose names shorten it."""
        body, entry = user.body_at(*indices), user.at(*indices)
        if found := as_softmax(body):
            score, axis = found
            other = {axis: (k := fresh_index(axis.args[0]))}
            yield Partial(entry, (), score), [user]
            yield Partial(-entry * substitute(entry, other), (k,), substitute(score, other)), [user]
        elif as_logsumexp(body):
            weights, k = with_fresh_index(body.args[0]).args
            score, softmax = weights.args[0], self.softmaxes[user.name]
            yield Partial(softmax.at(*dict.fromkeys(score.args)), (k,), score), [softmax]
        elif body.op == "div" and has(body.args[0], "sum") and name not in body.args[0].names:
            for part in partials(body.args[1], name):  # the quotient's name saves a sum
                yield part.times(-entry / body.args[1]), [user]
        else:
            for part in partials(body, name):
                is_named = body.op in ("exp", "sqrt", "tanh", "sigmoid", "prod")
                factor = substitute(part.factor, {body: entry}) if is_named else part.factor
                yield part._replace(factor=factor), [user] * (factor is not part.factor)

    def simplified(self, term: Term) -> list[JustifiedForm]:
        """Steps to a shorter form. An earlier derivative is put in only where something cancels."""
        known = {a.quantity.name: a.quantity for a in self.adjoints.values()}

        def cost(part: Term) -> float:
            needed = replace(self.graph, steps=(*known.values(),)).needed_for(part.names).steps
            return sum(max(leaves(q.body) - 1, 0) for q in needed) + leaves(part)

        def latest(part: Term) -> Quantity | None:
            return next((q for q in reversed(known.values()) if q.name in part.names), None)

        slight = [q for q in known.values() if q.name in term.names and _is_slight(q.body)]
        best = self._shortest(written_with(term, *slight), slight)
        if not slight and weight(best[0].term) > weight(term) - 0.5:
            best = best[1:]
        trial, used = written_with(term, *slight), slight
        for _ in range(MAX_SUBSTITUTIONS):
            if (next_one := latest(trial)) is None or leaves(trial) > MAX_LEAVES:
                break
            trial, used = written_with(trial, next_one), [*used, next_one]
            if nesting(trial) > (3 if self._may_cancel(trial) else 1):
                break
            forms = self._shortest(trial, used)
            saving = cost(best[-1].term if best else term) - cost(forms[-1].term)
            if saving > 0 or (not saving and any(_sums_to_zero(form) for form in forms)):
                best = forms
        return best

    def _may_cancel(self, term: Term) -> bool:
        """Whether it is more than a chain of products, which only grows as it is written out."""
        is_bound = any(_arrays(equation) <= term.names for equation in self.conditions.equations)
        return is_bound or term.op == "add" or has(term, "div", "inverse_at")

    def _shortest(self, term: Term, used: Sequence[Quantity]) -> list[JustifiedForm]:
        equations = self.conditions.equations
        plain = compacted(term)
        forms = [JustifiedForm(min(plain, Product.of(term).term, key=weight), tuple(used))]
        bearing = [e for e in equations if _arrays(e) <= plain.names]
        if bearing and weight(shorter := compacted(term, bearing)) < weight(plain):
            needed = [e for e in bearing if compacted(term, {*bearing} - {e}) is not shorter]
            forms.append(JustifiedForm(shorter, (), tuple(needed or bearing)))
        for quotient, numerator, product in self._quotients(forms[-1].term):
            shorter = compacted(written_with(forms[-1].term, replace(numerator, body=product)))
            if weight(shorter) < weight(forms[-1].term) - 0.5:
                forms.append(JustifiedForm(shorter, (quotient,)))
        return forms

    def _quotients(self, term: Term) -> Iterator[tuple[Quantity, Quantity, Term]]:
        """Each step N = C/s whose C and s are in the term, with C and N s."""
        for step in self.graph.steps:
            match step.body:
                case Term("div", (Term("at", axes) as above, below)) if axes == step.axes:
                    if below.op in ("at", "sym") and {above.value, below.value} <= term.names:
                        yield step, self.graph.quantities[above.value], step.entry * below

    @cached_property
    def invariants(self) -> list[tuple[Quantity, int, Step]]:
        """Each variable and axis along which a shift changes nothing, with its proof."""
        found = []
        for variable in self.graph.variables:
            bar = self.adjoints[variable.name].quantity
            for position, axis in enumerate(bar.axes):
                total = self.graph.general(call("sum", bar.entry, axis))
                bearing = tuple(self.conditions.equations)
                if bearing and leaves(bar.body) <= MAX_LEAVES:
                    if compacted(written_with(total, bar), bearing) is ZERO:
                        step = self.step(
                            total, JustifiedForm(ZERO, (bar,), bearing), by_definition([bar])
                        )
                        found.append((variable, position, step))
        return found


def _sums_to_zero(form: JustifiedForm) -> bool:
    return any(equation.args[1] is ZERO for equation in form.equations)


def _arrays(term: Term) -> set[str]:
    return {part.value for part in subterms(term) if part.op == "at"}


def _is_slight(body: Term) -> bool:
    """Whether a formula is a multiple of one entry or of none, so that its name saves nothing."""
    return leaves(body) <= 1 and not has(body, "sum") and len(Contractions().expand(body)) <= 1


def _tied(user: Quantity, quantity: Quantity) -> list[Term]:
    """Indices for the user's entries that may depend on the quantity's general entry."""
    own = [fresh_index(size) for size in user.sizes]
    uses = [t for t in subterms(user.body_at(*own)) if t.op == "at" and t.value == quantity.name]
    for position, axis in enumerate(quantity.axes):
        (first, *others) = {use.args[position] for use in uses}
        if not others and first in own:
            own[own.index(first)] = axis
    return own


def _under_sums(product: Product) -> Term:
    term = mul(*product.above)
    for k in reversed(product.bound):
        term = call("sum", term, k)
    return term


def _without_deltas(product: Product) -> Product:
    for delta in (factor for factor in product.above if factor.op == "delta"):
        for k, other in (delta.args, delta.args[::-1]):
            if k in product.bound:
                above = list(product.above)
                above.remove(delta)
                above, below = (
                    [substitute(f, {k: other}) for f in fs] for fs in (above, product.below)
                )
                bound = [i for i in product.bound if i is not k]
                return _without_deltas(Product(product.number, above, below, bound))
    return product
