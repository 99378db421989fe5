"""Names for the sizes that an author left unstated."""

from __future__ import annotations

from derive.errors import Unclear
from derive.expr.term import Syntax, Term, as_term, call, symbol
from derive.parser.ast import BIG, DERIVATIVES, base
from derive.parser.elaborate.state import Elaboration

MAX_FIXED_SIZE = 5
SHAPES_DISAGREE = "the shapes agree only if"
COUNTS = ("n", "N", "m")


def named_sizes(state: Elaboration) -> dict[Term, Term]:
    """A name for each unstated size: that of a like sum, or the count that is mentioned."""
    _refuse_other_lengths(state)
    stated = {
        p.args[1]: symbol(p.args[3].value)
        for p in state.parts
        if p.op in BIG and p.args[3].op == "sym"
    }
    used = {part.value for part in state.parts if part.op == "sym"}
    used -= {part.args[1].value for part in state.parts if part.op in DERIVATIVES}
    used -= {part.args[1].value for part in state.parts if part.op in BIG}
    used -= {letter.value for letter in state.loose} - {
        part.args[3].value for part in state.parts if part.op in BIG
    }
    used -= {letter for letter in "md" if not _may_count(state, symbol(letter))}
    if state.environment.is_literal:
        used = {letter for letter in used if is_a_size(state, symbol(letter))}
    counts = [symbol(n) for n in COUNTS if n in used and symbol(n) not in stated.values()]
    for letter, size in sorted(state.unstated, key=lambda pair: pair[0].value):
        if not state.sizes.is_named(size) and (letter in stated or counts):
            if letter not in stated:
                stated[letter] = counts.pop(0)
                state.conventions.append(f"{stated[letter].value} is the number of terms")
            state.sizes.unite(size, stated[letter])
    _name_axes(
        state,
        used
        - {str(state.sizes.find(size).value) for size in (*state.sizes.unknown, *stated.values())},
    )
    of_arrays = set(map(state.sizes.find, state.axes.values()))
    for letter, size in state.unstated:  # Σ_i 1 has as many terms as the Σ_i x_i beside it
        alike = (other for own, other in state.unstated if own is letter)
        other = next((other for other in alike if state.sizes.find(other) in of_arrays), size)
        if state.sizes.find(size) not in of_arrays and not state.sizes.is_named(size):
            state.sizes.unite(size, other)
    for size in state.sizes.unknown:
        if not state.sizes.is_named(size):
            state.sizes.unite(size, symbol(f"size#{size.value[1:]}"))
    return {size: state.sizes.find(size) for size in state.sizes.unknown}


def is_a_size(state: Elaboration, letter: Syntax) -> bool:
    """Whether it is declared as a size, or ends one of the author's sums."""
    is_declared = any(letter.value in sizes for sizes in state.environment.sizes.values())
    return is_declared or any(t.op in BIG and t.args[3] is letter for t in state.environment.seen)


def _may_count(state: Elaboration, letter: Term) -> bool:
    """Whether it is a size, or divides as in a mean."""
    divisors = [t.args[1] for t in state.parts if t.op == "div"]
    is_divisor = any(letter in (t, *t.args) for t in divisors if t.op in ("sym", "mul"))
    return is_divisor or is_a_size(state, letter)


def _refuse_other_lengths(state: Elaboration) -> None:
    """Raises if an axis would need another length than the one that it was declared with."""
    environment, lengths = state.environment, dict[Term, str]()
    pairs = [(d.head, d.body) for d in environment.definitions]
    equal = [*pairs, *(a.args for a in environment.assumptions if a.op == "==")]
    for declared, size, is_old in sorted(state.declared, key=lambda length: length[2]):
        name = (size := state.sizes.find(size)).value.removeprefix("size#is")
        other = lengths.setdefault(size, name if name.isalnum() else declared)
        is_stated = any({str(t.value) for t in pair} == {declared, other} for pair in equal)
        if other != declared and not is_stated and is_old and not declared.isdecimal():
            state.conventions.append(f"a length that was {declared} is now {other}")
        elif other != declared and not is_stated:
            raise Unclear(f"{SHAPES_DISAGREE} {other} = {declared}")


def _name_axes(state: Elaboration, unused: set[str]) -> None:
    """Names the lengths of the arrays' axes.

    They come from `w ∈ R^d`, or from custom: n counts the rows of X, and d a lone vector's entries.
    """
    unused -= {base(head) for head in state.environment.heads}
    declared = {name.lower(): sizes for name, sizes in state.environment.sizes.items()}
    is_lone = len({state.sizes.find(size) for size in state.axes.values()}) == 1
    for (stem, arity, position), size in state.axes.items():
        letters = (declared.get(stem.lower()) or ())[position - arity :][:1]
        if letters and letters[0].isdecimal() and not state.sizes.is_named(size):
            _fix_size(state, size, int(letters[0]))
        if not letters and (is_lone or (stem, arity, position) == ("x", 2, 0)):
            letters = (*COUNTS, "d") if is_lone else COUNTS
        for letter in [letter for letter in letters if letter in unused][:1]:
            if not state.sizes.is_named(size) and stem.lower() not in declared:
                state.conventions.append(f"{letter} is the length of {stem}")
            state.sizes.unite(size, symbol(letter), must=False)


def fixed_size(state: Elaboration, count: int) -> Term:
    size = symbol(f"size#is{count}")
    state.fixed_sizes += {call("==", size, count)}.difference(state.fixed_sizes)
    return size


def _fix_size(state: Elaboration, size: Term, count: int) -> None:
    """Assumes a short vector's length. A long one may have any, as it cannot be written out."""
    if count <= MAX_FIXED_SIZE:
        state.sizes.unite(size, fixed_size(state, count))
    elif as_term(count) in state.parts or state.has_inequality:
        state.doubts.append(f"it fails for another length, and {count} is too long to try")
