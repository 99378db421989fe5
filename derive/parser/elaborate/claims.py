"""A whole claim with its assumptions, as the prover takes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from derive.errors import Unclear
from derive.expr.context import Context
from derive.expr.indices import free_indices
from derive.expr.lower import Lowering
from derive.expr.tensor import Tensor, entrywise, squared_norm, transpose
from derive.expr.term import (
    RELATIONS,
    TRUE,
    ZERO,
    Syntax,
    Term,
    at,
    call,
    connect,
    fold,
    has,
    substitute,
    subterms,
)
from derive.parser.ast import (
    BIG,
    CURVED,
    DERIVATIVES,
    is_curved,
    is_name,
    key,
    loose_indices,
    names_in,
)
from derive.parser.elaborate.environment import Environment
from derive.parser.elaborate.expressions import of_expression
from derive.parser.elaborate.products import product
from derive.parser.elaborate.state import Bindings, Elaboration
from derive.parser.elaborate.subscripts import new_axis
from derive.parser.elaborate.unstated_sizes import SHAPES_DISAGREE, named_sizes
from derive.parser.infer_shapes import Ranks
from derive.printing.statement_echo import shown

_ANY_VECTOR = "v#any"  # the v of vᵀ A v ≥ 0
_NOT_POLYNOMIAL = ("abs", "max", "min", "sign", "sqrt", "log", "cases", "indicator")
_MATRIX_ALGEBRA = (
    "add",
    "neg",
    "mul",
    "div",
    "pow",
    "transpose",
    "diag",
    "sym",
    *BIG,
    *DERIVATIVES,
)


@dataclass(frozen=True)
class Elaborated:
    terms: tuple[Term, ...]
    context: Context
    doubts: tuple[str, ...]  # why a counterexample might not be one to what the author meant
    provisos: tuple[str, ...]  # what a proof would take for granted
    conventions: tuple[str, ...]  # how sizes and norms that nobody stated were read


def elaborate(terms: Sequence[Syntax], environment: Environment, ranks: Ranks) -> Elaborated:
    state = Elaboration(environment, ranks, terms, of_expression)
    _refuse_two_spellings(terms, ranks)
    entries = [_asserted(state, term) for term in terms]
    assumed = [_assumed(state, assumption) for assumption in state.assumptions]
    given = zip(state.assumptions, assumed, strict=True)
    definite = {n for a, entry in given if _ANY_VECTOR in entry.names for n in names_in(a)} | {
        part
        for part in filter(is_name, state.parts)
        if part.value in environment.definite and not environment.namesakes(part)
    }
    # A polynomial identity that holds for definite matrices holds for all symmetric ones.
    others = [a for a in state.assumptions if a.op == "=="]
    others += [t for t in state.parts if t.op in _NOT_POLYNOMIAL]
    others += [t.args[1] for t in state.parts if t.op == "div"]
    if definite and (
        state.has_inequality or definite.intersection(names_in(*environment.with_bodies(others)))
    ):
        state.doubts.append("that a matrix is positive definite is not used")
    state.provisos += _for_every_index(state.assumptions) + _for_whole_exponents(state)
    state.conventions += _taken_for_every_entry(state, terms)
    sizes = named_sizes(state)
    assumed += [*state.fixed_sizes, *dict.fromkeys(state.granted)]
    groups = [tuple(substitute(t, sizes) for t in g) for g in (entries, state.equations, assumed)]
    if clash := state.sizes.clash:
        raise Unclear(f"{SHAPES_DISAGREE} {shown(clash[0])} = {shown(clash[1])}")
    doubts, provisos = (tuple(dict.fromkeys(notes)) for notes in (state.doubts, state.provisos))
    context = Context(groups[1])
    context = context.assuming(*(_either_defined(fact, context) for fact in groups[2]))
    return Elaborated(groups[0], context, doubts, provisos, (*dict.fromkeys(state.conventions),))


def _assumed(state: Elaboration, assumption: Syntax) -> Term:
    """The assumption, or nothing if it makes no sense, so that it costs no other line its proof."""
    try:
        return _asserted(state, assumption, is_given=True)
    except Unclear as error:
        state.doubts.append(str(error))
        return TRUE


def _refuse_two_spellings(terms: Sequence[Syntax], ranks: Ranks) -> None:
    """Raises if x⁽ⁱ⁾ and xᵢ would be one entry, since authors who write both mean two things."""
    for term in terms:
        first: dict[object, Syntax] = {}
        for name in (name for name in names_in(term) if name.op == "sub"):
            other = first.setdefault((key(name), ranks.form(name)), name)
            if other.value != name.value:
                raise Unclear(f"it is not clear how {shown(name)} is related to {shown(other)}")


def _either_defined(fact: Term, context: Context) -> Term:
    """An assumption in which each side of an `or` has its own domain.

    The prover takes an assumption to be defined, which would rule out x ≤ 0 from
    `x ≤ 0 or log(x) > 1`.
    """
    if fact.op == "and":
        return fact.with_args(tuple(_either_defined(part, context) for part in fact.args))
    sides = fact.args if fact.op == "or" else ()
    needs = [Lowering(context).lower(side)[1] for side in sides]
    needs = [tuple(n for n in own if fold(n.implication) is not TRUE) for own in needs]
    if len({frozenset(own) for own in needs}) < 2:
        return fact
    counted = []
    for side, own in zip(sides, needs, strict=True):
        if has(side, "or") or set(free_indices(*(n.implication for n in own))) - set(
            free_indices(fact)
        ):
            raise Unclear("the sides of this `or` have different domains; state the cases apart")
        count = call("cases", 1, side, 0)
        for need in reversed(own):
            count = call("cases", count, need.implication, 0)
        counted.append(count)
    return call(">", call("add", *counted), 0)


def _for_whole_exponents(state: Elaboration) -> list[str]:
    """The provisos that a base is positive, which the prover asks of x^k even for a whole k."""
    parts = list(subterms(*state.environment.with_bodies(state.assumptions)))
    whole = {name for part in parts if part.op == "floor" for name in names_in(part)}
    assumed = subterms(*state.assumptions)
    powers = (p for p in assumed if p.op == "pow" and whole.intersection(names_in(p.args[1])))
    return [f"{shown(power.args[0])} ≥ 0" for power in powers if power.args[0].names]


def _for_every_index(assumptions: Sequence[Syntax]) -> list[str]:
    """The provisos that a condition is meant for every value of its index.

    Beside `j ≠ k`, the condition `p_j = 0` may not be meant for every j.
    """
    bare = [a for a in assumptions if not loose_indices(a)]
    restricted = {name for a in bare for name in names_in(a)}
    return [
        f"{shown(assumption)} for every {shown(letter)}"
        for assumption in assumptions
        for letter in sorted(loose_indices(assumption) & restricted, key=repr)
        if letter.value != "y"
    ]


def _taken_for_every_entry(state: Elaboration, terms: Sequence[Syntax]) -> list[str]:
    """The notes that a condition on `x_i` is used of the other entries that the terms have."""
    names = set(names_in(*state.environment.with_bodies(terms)))
    return [
        f"{shown(assumption)} for every {', '.join(sorted(map(shown, letters)))}"
        for assumption in state.assumptions
        if (letters := loose_indices(assumption)) and not any("#" in k.value for k in letters)
        if {key(n) for n in names - {*names_in(assumption)}} & {*map(key, names_in(assumption))}
    ]


def _asserted(state: Elaboration, term: Syntax, is_given: bool = False) -> Term:
    """A whole claim or assumption. Only there does `A ⪰ B` say that A − B is semidefinite."""
    if term.op == "or" and any(map(partial(_orders_matrices, state), subterms(term))):
        raise Unclear("an inequality between matrices is judged only on its own")
    if term.op in ("and", "or") and any(map(partial(_is_about_arrays, state), subterms(term))):
        is_listed = len({(part.op, *part.args[:1]) for part in term.args}) == 1
        if term.op == "or" and is_listed and term.args[0].op == "==":
            return state.value(term, Bindings()).entry  # y ∈ {0, 1} is said of each entry
        if term.op == "or" and has(term, *CURVED.values()):
            state.doubts.append("to compare vectors beside `or` or `iff`, write their indices")
        return connect(term.op, *(_asserted(state, part, is_given) for part in term.args))
    if not _orders_matrices(state, term):
        return state.value(term, Bindings()).entry
    is_definite = is_curved(term) or bool(state.environment.curved)
    is_usual = is_definite or (term.op[0] == ">" and term.args[1] is ZERO)
    may_mean_entries = not is_definite and any(map(partial(_acts_on_entries, state), term.args))
    if not is_usual and (is_given or may_mean_entries):
        return state.value(term, Bindings()).entry
    if not is_usual or may_mean_entries:
        state.doubts.append("it is false with ⪰; to compare entries, write their indices")
    sides = [state.value(side, Bindings()) for side in term.args]
    gap = entrywise(state.sizes, lambda a, b: a - b, *sides)
    v = Tensor(at(_ANY_VECTOR, axis := new_axis(state)), (axis,))
    form = product(state.sizes, [("", transpose(v)), ("", gap), ("", v)]).entry
    is_zero = call("<=", squared_norm(v).entry, 0)
    return connect("or", *[is_zero] * (term.op in ("<", ">")), call(term.op, form, 0))


def _is_about_arrays(state: Elaboration, term: Syntax) -> bool:
    return term.op in RELATIONS and any(state.ranks.form(term))


def _orders_matrices(state: Elaboration, term: Syntax) -> bool:
    sides = [side for side in term.args if side is not ZERO]
    is_order = term.op in CURVED.values() and bool(sides) and _is_about_arrays(state, term)
    return is_order and all(len(state.value(side, Bindings()).axes) == 2 for side in sides)


def _acts_on_entries(state: Elaboration, term: Syntax) -> bool:
    return any(
        part.value == "⊙" or (all(state.ranks.form(part)) and part.op not in _MATRIX_ALGEBRA)
        for part in subterms(term)
        if part.op != "apply" or state.environment.is_built_in(part.args[0])
    )
