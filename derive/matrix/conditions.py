"""Where a graph is defined and differentiable, and which of its arrays sum to a constant."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations

from derive.document.nodes import Prose, Step, listed, prose
from derive.errors import BadInput
from derive.expr.context import Context
from derive.expr.contractions import Contractions
from derive.expr.functions import FUNCTIONS
from derive.expr.indices import free_indices
from derive.expr.lower import Lowering
from derive.expr.rational_function import TooLarge
from derive.expr.side_conditions import side_conditions
from derive.expr.term import FALSE, RELATIONS, Term, call, fold, has, negation, substitute
from derive.matrix.graph import Graph, Quantity, entries, written_with
from derive.printing import unicode

MAX_DEPTH = 4  # of definitions that are written out to find a constant sum
Proves = Callable[[Term, Context], bool]


def by_definition(quantities: Sequence[Quantity]) -> Prose:
    word = "definitions" if quantities[1:] else "definition"
    return prose(f"{word} of {{}}", listed([q.whole for q in quantities]))


class MatrixConditions:
    """The facts that the steps may use. Each is an assumption, or a claim that is to be judged."""

    def __init__(self, graph: Graph, proves: Proves) -> None:
        self.graph, self.proves = graph, proves
        if graph.assumptions and proves(FALSE, Context((), graph.assumptions)):
            stated = ", ".join(map(unicode, graph.assumptions))
            raise BadInput(f"the assumptions contradict each other: {stated}")
        self.steps = [Step(fact, (), Context(), "assumption") for fact in graph.assumptions]
        self.lemmas: list[Step] = []  # equations that follow from the definitions
        for step in graph.steps:
            self.admit(step)

    def admit(self, quantity: Quantity) -> None:
        if quantity.position:
            return
        for condition in self._needed_by(quantity):
            if not self.proves(condition, self.context(condition)):
                self.steps.append(self._settled(condition))
        self.lemmas += (*self._totals(quantity), *self._symmetry(quantity))

    @property
    def assumed(self) -> list[Term]:
        return [step.claim for step in self.steps if step.kind == "assumption"]

    @property
    def equations(self) -> list[Term]:
        return [step.claim for step in (*self.steps, *self.lemmas) if step.claim.op == "=="]

    @property
    def symmetries(self) -> dict[str, Term]:
        """The fact that a matrix is symmetric, by its name."""
        return {e.args[0].value: e for e in self.equations if e.args[0].op == e.args[1].op == "at"}

    def context(
        self, claim: Term, quantities: Sequence[Quantity] = (), equations: Sequence[Term] = ()
    ) -> Context:
        """The definitions and equations, with the facts that bear on the claim's domain."""
        quantities = [q for q in quantities if not q.position]  # any array would do in their place
        context = Context(tuple(q.equation for q in quantities))
        parts = [claim, *(q.body for q in quantities)]
        needs = [*Lowering(context).lower(claim)[1]]
        needs += [need for part in parts for need in Lowering(Context()).lower(part)[1]]
        at_risk = frozenset[str]().union(*(need.implication.names for need in needs))
        if claim.op != "==":
            at_risk |= context.reach(claim)
        sizes = [call(">=", size, 1) for size in self.graph.sizes if size.value in at_risk]
        # A fact such as n − 1 ≠ 0 is about its sizes. Any other is about its arrays alone.
        arrays = self.graph.quantities.keys()
        facts = (s.claim for s in self.steps if s.claim.op != "==")
        facts = (fact for fact in facts if (fact.names & arrays or fact.names) & at_risk)
        return context.assuming(*sizes, *facts, *equations)

    def in_full(
        self, claim: Term, quantities: Sequence[Quantity], equations: Sequence[Term]
    ) -> Context:
        """The context for a claim in which new names are written out, though facts use them."""
        context = self.context(claim, quantities, equations)
        reach, new = set(context.reach(claim)), list[Quantity]()
        for q in self.graph.steps:
            if not q.is_stated and q.body.names & self.graph.quantities.keys() <= reach:
                reach.add(q.name)
                new.append(q)
        names = {q.name for q in new}
        facts = [s.claim for s in self.steps if s.claim.op != "==" and s.claim.names & names]
        if not facts or not Lowering(context).lower(claim)[1]:
            return context
        more = (q.equation for q in new if q.name not in {own.name for own in quantities})
        return context.defining(*more).assuming(*facts)

    def _needed_by(self, quantity: Quantity) -> list[Term]:
        lowered, defined = Lowering(Context()).lower(quantity.body)
        moving = sorted(quantity.body.names & self.graph.moving)
        variables = (self.graph.quantities[name].entry for name in moving)
        needs = [*defined, *(n for v in variables for n in side_conditions(lowered, v))]
        found = [_turned(fold(need.implication)) for need in needs]
        found.sort(key=lambda condition: condition.op != ">")  # the strongest first
        if quantity.body.op == "sqrt" and moving:  # its derivative is written with its name
            found.append(call(">", quantity.entry, 0))
        return list(dict.fromkeys(map(self.graph.general, found)))

    def _settled(self, condition: Term) -> Step:
        used = [step for step in self.graph.steps if step.name in condition.names]
        context = self.context(condition, used)
        if used and self.proves(condition, context):
            return Step(condition, by_definition(used), context)
        if condition.op != "!=" and self.proves(negation(condition), context):
            raise BadInput(f"the formula is nowhere differentiable: it needs {unicode(condition)}")
        if self._fails_on_the_diagonal(condition):
            needed = written_with(condition, *(q for q in used if not q.is_stated))
            raise BadInput(
                f"the derivation needs {unicode(self.graph.general(needed))} for all indices, "
                "which fails where two of them are equal"
            )
        return Step(condition, (), Context(), "assumption")

    def _fails_on_the_diagonal(self, condition: Term) -> bool:
        """Whether it is like x_i − x_j ≠ 0, which as an assumption would prove anything."""
        for i, j in combinations(free_indices(condition), 2) if condition.op in RELATIONS else ():
            if i.args == j.args:
                gap = on_the_diagonal(condition.args[0] - condition.args[1], i, j, self.graph.steps)
                if fold(call(condition.op, gap, 0)) is FALSE:
                    return True
        return False

    def _symmetry(self, quantity: Quantity) -> Iterator[Step]:
        if len(quantity.axes) == 2 and len({*quantity.sizes}) == 1:
            known, turned = [*self.symmetries.values()], quantity.axes[::-1]
            with suppress(TooLarge):
                if not Contractions(known).expand(quantity.body - quantity.body_at(*turned)):
                    claim = call("==", quantity.entry, quantity.at(*turned))
                    yield Step(
                        claim, by_definition([quantity]), self.context(claim, [quantity], known)
                    )

    def _totals(self, quantity: Quantity) -> Iterator[Step]:
        """That a softmax sums to 1, and that what was centred sums to 0."""
        for axis in quantity.axes if quantity.body.op in ("add", "div") else ():
            total, used = self.graph.general(call("sum", quantity.entry, axis)), [quantity]
            body = written_with(total, quantity)
            for _ in range(MAX_DEPTH):
                with suppress(TooLarge):
                    body = Contractions().normal(body)
                if body.rational is not None:
                    claim = call("==", total, body)
                    yield Step(claim, by_definition(used), self.context(claim, used))
                    break
                more = [q for q in self.graph.steps if q.name in body.names and _is_linear(q.body)]
                body, used = written_with(body, *more), [*dict.fromkeys([*used, *more])]


def on_the_diagonal(term: Term, i: Term, j: Term, steps: Sequence[Quantity]) -> Term:
    """The term where j = i, with some definitions put in, so that a constant shows as one."""
    term = substitute(term, {j: i})
    for _ in range(MAX_DEPTH):
        used = [q for q in steps if q.name in term.names and not q.position]
        with suppress(TooLarge):
            term = Contractions().normal(written_with(term, *used))
        if not used:
            break
    return term


def _is_linear(body: Term) -> bool:
    return not has(body, "pow", *FUNCTIONS) and (len(entries(body)) < 2 or not has(body, "mul"))


def _turned(condition: Term) -> Term:
    """z ≠ 0 in place of 0 ≠ z."""
    is_turned = condition.op == "!=" and not condition.args[0].names
    return condition.with_args(condition.args[::-1]) if is_turned else condition
