"""Indices, the entries that they pick, and the sums that bind them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from derive.errors import Unclear
from derive.expr.tensor import Tensor, entrywise
from derive.expr.term import (
    ZERO,
    Syntax,
    Term,
    as_term,
    at,
    call,
    fold,
    fresh_index,
    has,
    index,
    subterms,
    symbol,
)
from derive.parser.ast import (
    BIG,
    UNSTATED,
    base,
    integrated,
    is_name,
    is_weight,
    loose_indices,
    names_in,
)
from derive.parser.elaborate.state import Bindings, Elaboration, with_arguments
from derive.parser.infer_symbols import LETTER_FUNCTIONS
from derive.printing.statement_echo import shown

MAX_WRITTEN_OUT = 12
CONVERGE = "the integrals and series of unknown functions converge"
COUNTERS = tuple("ijklmnt")  # any other letter of a sum with no limits may take any values


def new_axis(state: Elaboration) -> Term:
    return fresh_index(state.sizes.new())


def is_index(state: Elaboration, term: Syntax, bindings: Bindings) -> bool:
    is_letter = term.op == "sym" and term.value.removesuffix("′") in tuple("ijklctro")
    in_use = any(term in part.args[1:] for part in state.parts if part.op in ("sub", "pick"))
    return term in bindings.indices or (in_use and (is_letter or term.value == "y"))


def is_label(state: Elaboration, i: Syntax, j: Syntax, bindings: Bindings) -> bool:
    return any(
        is_name(a) and base(a) == "y" and is_index(state, b, bindings) for a, b in ((i, j), (j, i))
    )


def index_of(state: Elaboration, letter: Syntax, bindings: Bindings) -> Term:
    if letter in bindings.indices:
        return bindings.indices[letter]
    name = letter.args[0] if letter.op == "sub" else letter
    if any(part.op in BIG and part.args[3] is name for part in state.parts):
        state.doubts.append(f"entry {name.value} is taken for any entry, though it is the last")
    if name not in state.letters:
        state.letters[name] = index(str(name.value), state.sizes.new())
    own = state.letters[name]
    return own.with_args((*own.args, *(index_of(state, k, bindings) for k in letter.args[1:])))


def kronecker(state: Elaboration, i: Syntax, j: Syntax, bindings: Bindings) -> Term:
    first, second = index_of(state, i, bindings), index_of(state, j, bindings)
    if first.op == second.op == "num":
        return as_term(int(first is second))
    if "num" in (first.op, second.op):
        raise Unclear("cannot compare an index with a number")
    state.sizes.unite(first.args[0], second.args[0])
    return call("delta", first, second)


def entry_of(state: Elaboration, stem: str, indices: Sequence[Term]) -> Term:
    stem += "".join(f"_{k.value}" for k in indices if k.op == "num")
    indices = [k for k in indices if k.op != "num"]
    for position, k in enumerate(indices):
        size = state.axes.setdefault((stem, len(indices), position), k.args[0])
        state.sizes.unite(size, k.args[0], must=False)
    return at(stem, *indices) if indices else symbol(stem)


def size_of(state: Elaboration, last: Syntax, bindings: Bindings) -> Term:
    """The name of a number of terms. A formula such as K − 1 stands for any number."""
    inside = set(subterms(last))
    is_moving = inside & {*bindings.indices, *bindings.arguments} or has(last, "infinity")
    if is_moving or (last.op != "sym" and inside & state.loose - loose_indices(last)):
        size = state.value(last, bindings).entry
        if size.op != "sym":
            raise Unclear(f"cannot take {shown(last)} as a number of terms")
        return size
    if last.op == "sym" and last not in state.environment.heads:
        return symbol(last.value)
    state.doubts.append(f"{shown(last)} is taken for any number of terms")
    return symbol(f"size#of {shown(last)}")


def _only_if(test: Term, otherwise: int, entry: Term) -> Term:
    return call("cases", entry, test, otherwise)


def _counts_from_zero(state: Elaboration, term: Syntax) -> bool:
    """Whether it is a sum or a product over a vector's entries, from entry 0."""
    is_from_zero = term.op in BIG and term.args[2] is ZERO
    return is_from_zero and any(state.ranks.rank(n.args[0]) for n in names_in(term) if n.args)


def _is_unknown(state: Elaboration, function: Syntax) -> bool:
    name = function.args[0]
    return name.value not in LETTER_FUNCTIONS and not state.environment.definition(name, True)


def big_operator(state: Elaboration, term: Syntax, bindings: Bindings) -> Tensor:
    body, letter, first, last, *excluded = term.args
    op, joined = ("sum", "add") if term.op == "Sum" else ("prod", "mul")
    weights = [base(t) for t in subterms(body) if is_weight(t) and letter in t.args]
    is_a_counter = last is not UNSTATED or (letter.value[0] in COUNTERS and not weights)
    if letter in integrated(body) and letter in bindings.arguments:
        raise Unclear(f"{shown(letter)} is both an argument and the variable of an integral")
    if any("∫" in name or "∞" in name for name in weights):
        calls = (t for t in state.parts if t.op == "apply" and not is_weight(t))
        is_abstract = any(_is_unknown(state, t) for t in calls if letter in names_in(t))
        state.provisos.append(CONVERGE if is_abstract else "the integral or series converges")

    def at_index(k: Term) -> Tensor:
        inner = replace(bindings, indices={**bindings.indices, letter: k})
        if not is_a_counter and letter in names_in(*state.environment.with_bodies([body])):
            axes = tuple(new_axis(state) for _ in range(state.ranks.rank(letter)))
            any_value = entry_of(state, f"{letter.value.partition('#')[0]}#value", [k, *axes])
            inner = with_arguments(inner, {letter: Tensor(any_value, axes)})
        value = state.value(body, inner)
        for other in excluded:
            divisors = (t.args[-1] for t in subterms(body) if t.op in ("div", "log"))
            if any({letter, other} <= set(subterms(t)) for t in divisors):
                state.doubts.append("the term that the sum leaves out may be undefined")
                is_kept = call("!=", k, index_of(state, other, inner))
                value = value.map(partial(_only_if, is_kept, int(op == "prod")))
                continue
            kept = 1 - kronecker(state, letter, other, inner)
            entry = call("mul", kept, value.entry)
            value = replace(value, entry=entry if op == "sum" else entry + (1 - kept))
        return value

    while (
        last not in bindings.arguments
        and is_name(last)
        and (own := state.environment.definition(last))
        and not state.environment.depends(own.body, last)
    ):
        last = own.body
    start, end = int(first.value), fold(last).rational
    if end is not None and end.denominator == 1 and 0 <= end - start < MAX_WRITTEN_OUT:
        terms = [at_index(as_term(k)) for k in range(start, int(end) + 1)]
        return entrywise(state.sizes, partial(call, joined), *terms)
    if end is not None and end.denominator == 1 and end > start:
        state.doubts.append(f"it fails for another number of terms, and {end} is too many to try")
        last = symbol(f"size#of{end}")
    if start > 1 or (end is not None and last.op != "sym"):
        raise Unclear("a sum must start at 0 or 1, or run over a few whole numbers")
    size = state.sizes.new() if last is UNSTATED else size_of(state, last, bindings)
    if last is UNSTATED and not weights:
        state.unstated.append((letter, size))
    parts = []
    if _counts_from_zero(state, term):
        size = symbol(f"{size.value}+1")  # entry 0 is part of the vector
        if letter in names_in(body):
            raise Unclear("an index that counts a vector's entries from 0 cannot be a number")
        others = [p for p in state.parts if last in p.args and not _counts_from_zero(state, p)]
        state.doubts += ["some entries are counted from 0 and some from 1"] * bool(others)
    elif start == 0:
        parts = [at_index(ZERO)]
    bound = fresh_index(size)
    general = at_index(bound)
    parts.append(replace(general, entry=call(op, general.entry, bound)))
    return entrywise(state.sizes, partial(call, joined), *parts) if parts[1:] else parts[0]
