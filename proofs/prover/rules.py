"""Theorems that reduce an inequality to others. Which instance to try is a guess; each is sound.

A reduction's parts are shown in order, so a part may rely on the earlier ones for being defined.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, count, permutations
from typing import NamedTuple

from derive.calculus import differentiate, needs, outside_sums
from derive.term import (
    ONE,
    ZERO,
    Term,
    as_term,
    call,
    connect,
    fold,
    free_indices,
    fresh_index,
    substitute,
    subterms,
    symbol,
)
from proofs.prover.sums import general_term, regrouped

MAX_SUMS = 5
MAX_ANCHORS = 4
Holds = Callable[..., bool]  # whether a goal follows without these rules, given more facts
_serial = count()


class Part(NamedTuple):
    goal: Term
    facts: tuple[Term, ...] = ()
    is_hard: bool = False  # worth trying the rules on


Reduction = tuple[str, list[Part]]


def reductions(
    goal: Term, facts: Sequence[Term], sizes: set[Term], holds: Holds
) -> Iterator[Reduction]:
    left, right = goal.args[::-1] if goal.op in ("<", "<=") else goal.args
    gap, op = call("add", left, -right), {"<": ">", "<=": ">="}.get(goal.op, goal.op)
    sums = [
        t for t in dict.fromkeys(t for x in (gap, *facts) for t in outside_sums(x)) if t.op == "sum"
    ]
    if lemmas := [f for f in _about_sums(sums[:MAX_SUMS], goal, holds) if fold(f) not in facts]:
        yield "sums", [Part(goal, tuple(lemmas))]
    if op in ("==", "!="):
        for side in (">", "<") if op == "!=" else ():
            yield "signs", [Part(call(side, gap, 0), is_hard=True)]
        yield from _constant(gap, sizes, holds) if op == "==" else ()
        return
    if sums:
        for term in (*regrouped(gap), general_term(gap, nested=True)):
            yield from [("terms", [Part(call(op, term, 0))])] if term else ()
        for zero in _zeros(sums, facts):
            for multiple in (zero, -zero):
                if term := general_term(gap + multiple, nested=False):
                    parts = [Part(n.condition, n.guards) for n in needs(zero)]
                    yield "terms", [*parts, Part(call("==", zero, 0)), Part(call(op, term, 0))]
    yield from _mean_value(gap, op, facts, sizes, holds)


def _about_sums(sums: list[Term], goal: Term, holds: Holds) -> Iterator[Term]:
    """True facts: a sum of terms ≥ 0 is at least any one, and the Cauchy–Schwarz inequality."""
    for size in dict.fromkeys(total.args[1].args[0] for total in sums):
        k = fresh_index(size)
        terms = [substitute(s.args[0], {s.args[1]: k}) for s in sums if s.args[1].args[0] is size]
        terms = list(dict.fromkeys(terms))

        def total(term: Term, k: Term = k) -> Term:
            return call("sum", term, k)

        signed = [a for a in terms if holds(call(">=", a, 0))]
        for a in signed:
            yield call(">=", total(a), 0)
            for j in free_indices(goal):
                if j.args[0] is size:
                    is_more = holds(call(">", a, 0)) and holds(call(">", size, 1))
                    yield call(">" if is_more else ">=", total(a), substitute(a, {k: j}))
        for a, b in permutations(signed, 2):
            if holds(call("<=", a, b)):
                yield call("<=", total(a), total(b))
            elif holds(call("<=", a, b**2)):
                yield call("<=", total(a), total(b) ** 2)
        roots = [a.args[0] for a in terms if a.op == "pow" and a.args[1].rational == 2]
        roots += [a.args[0] for a in terms if a.op == "mul" and a.args[1:] == a.args[:1]]
        for u, v in combinations(roots, 2):
            yield call("<=", total(u * v) ** 2, total(u**2) * total(v**2))
        for a, b in combinations([*signed, ONE], 2):
            for c in terms:
                if c not in (a, b) and holds(call("==", c**2, a * b)):
                    yield call("<=", total(c) ** 2, total(a) * total(b))


def _zeros(sums: list[Term], facts: Sequence[Term]) -> Iterator[Term]:
    """Things that are 0, but whose terms are not: added, they may give every term one sign."""
    gaps = [f.args[0] - f.args[1] for f in facts if f.op == "==" and set(sums) & set(subterms(f))]
    yield from gaps[:2]
    yield from (a - b for a, b in combinations(gaps[:3], 2))
    for total in sums[:2]:
        yield call("sum", total.args[0] / total, total.args[1]) - 1


def _unknowns(gap: Term, sizes: set[Term]) -> list[Term]:
    found = [t for t in outside_sums(gap) if t.op in ("sym", "at", "sum") and t not in sizes]
    return sorted(found, key=lambda t: "#" not in str(t.value))[:3]


def _between(gap: Term, unknown: Term, anchor: Term) -> tuple[Term, Term, list[Part]]:
    """A point t from the anchor to the unknown, the slope there, and that the slope exists."""
    t = symbol(f"t#{next(_serial)}")
    moved = substitute(gap, {unknown: t})
    closed = [
        (call("<=", low, t), call("<=", t, high))
        for low, high in ((anchor, unknown), (unknown, anchor))
    ]
    smooth = [
        Part(need.condition, (*inside, *need.guards))
        for need in (*needs(moved), *needs(moved, t))
        for inside in closed
    ]
    return t, differentiate(moved, t), smooth


def _mean_value(
    gap: Term, op: str, facts: Sequence[Term], sizes: set[Term], holds: Holds
) -> Iterator[Reduction]:
    """g(u) = g(a) + (u - a) g'(t) for some t strictly between a and u."""
    unknowns = _unknowns(gap, sizes)
    if all(
        part.op not in ("exp", "log", "erfc", "atan", "sin", "cos", "pow") for part in subterms(gap)
    ):
        return
    numbers = [
        as_term(s * t.value) for t in subterms(*facts, gap) if t.op == "num" for s in (1, -1)
    ]
    anchors = dict.fromkeys([*unknowns, ZERO, ONE, as_term(1) / 2, *numbers[:8]])
    touching, clear = [], []
    for unknown in unknowns:
        for anchor in (a for a in anchors if a is not unknown):
            there = substitute(gap, {unknown: anchor})
            if all(holds(need.condition, *need.guards) for need in needs(there)):
                if holds(call("==", there, 0)):
                    touching.append((unknown, anchor, there))
                elif any({unknown, anchor} <= set(fact.args) for fact in facts):
                    clear.append((unknown, anchor, there))
    for unknown, anchor, there in (*touching, *clear)[:MAX_ANCHORS]:
        t, slope, smooth = _between(gap, unknown, anchor)
        is_flat = (unknown, anchor, there) in touching
        start = call("!=", unknown, anchor) if is_flat and op == ">" else call(op, there, 0)
        steep = op if is_flat else ">="
        rising = Part(call(steep, slope, 0), (call("<", anchor, t), call("<", t, unknown)), True)
        falling = Part(call(steep, -slope, 0), (call("<", unknown, t), call("<", t, anchor)), True)
        yield "slope", [*smooth, Part(start, is_hard=not is_flat), rising, falling]


def _constant(gap: Term, sizes: set[Term], holds: Holds) -> Iterator[Reduction]:
    """A function with slope 0 keeps its value."""
    if any(part.op in ("atan", "sin", "cos") for part in subterms(gap)):
        for unknown in _unknowns(gap, sizes)[:1]:
            _, slope, smooth = _between(gap, unknown, ZERO)
            inside = connect("and", *(part.goal for part in smooth))
            start = Part(call("==", substitute(gap, {unknown: ZERO}), 0))
            yield "slope", [*smooth, start, Part(call("==", slope, 0), (inside,))]
