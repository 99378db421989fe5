"""Subscripts: plain letters, and those that are labels, numbers or formulas such as i + 1.

Any but a plain letter becomes a sum with a selection: x_{i+1} is Σ_t [t = i + 1] x_t. The bracket
is then given a name, so the algebra sees only products of arrays, and code can index instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from derive.errors import BadInput, Misshapen, Unclear
from derive.expr.contractions import Contractions
from derive.expr.indices import free_indices
from derive.expr.tensor import Tensor, identity, pick
from derive.expr.term import (
    ONE,
    ZERO,
    Syntax,
    Term,
    call,
    fresh_index,
    has,
    rewrite,
    substitute,
    subterms,
    symbol,
)
from derive.matrix.compact import compacted
from derive.matrix.graph import entries
from derive.matrix.notation.environment import MatrixEnvironment, Scope
from derive.matrix.notation.operations import Operand
from derive.matrix.notation.reading import as_written, called
from derive.parser.ast import base, is_name
from derive.printing import unicode


def selection(index: Term, position: Term) -> Term:
    return call("indicator", call("==", index, position))


def of_name(env: MatrixEnvironment, name: Syntax, scope: Scope) -> Tensor:
    word, subscripts = base(name), name.args[1:]
    if name in scope.letters:
        if env.lookup(word, scope):
            raise Unclear(f"{word} is an index here, and also a name; use another letter")
        own = scope.letters[name]
        return Tensor(own.index + ((own.first or ONE) - 1))
    if whole := env.lookup(word, scope):
        if whole.entry.value in env.labels:
            raise Unclear(f"{word} holds labels, which cannot also be used as numbers")
        return picked(env, Operand(whole, word), subscripts, scope)
    if word == "I" and not subscripts:
        return identity(env.shapes.new())
    if word == "I" and (size := env.lookup("".join(map(as_written, subscripts)), scope)):
        if size.entry in env.sizes:
            return identity(size.entry)
    if word in ("I", "delta") and len(subscripts) == 2:
        return picked(env, Operand(identity(env.shapes.new()), "I"), subscripts, scope)
    if subscripts and (whole := env.lookup(word.capitalize(), scope)):  # x_ij is an entry of X
        letter, sizes = scope.letters.get(subscripts[0]), env.shapes.of(whole)
        if letter and not subscripts[1:] and whole.rank == 2:
            if sizes[0] is not env.shapes.find(letter.index.args[0]) is sizes[1]:
                whole = replace(whole, axes=whole.axes[::-1])  # only its columns can be meant
        return picked(env, Operand(whole, word.capitalize()), subscripts, scope)
    if not {*subscripts} <= scope.letters.keys() and all(not k.args for k in subscripts):
        word += "_" + "".join(map(as_written, subscripts))
    raise BadInput(
        f"{word} is not declared, or is defined by itself. Declare an array as in --shape "
        f"{word}=n,d, or a number as in --param {word}=1"
    )


def picked(
    env: MatrixEnvironment, whole: Operand, subscripts: Sequence[Syntax], scope: Scope
) -> Tensor:
    """The array with its first indices fixed."""
    if not subscripts:
        return whole.tensor
    if sum(not called(k, "NEWAXIS") for k in subscripts) > whole.tensor.rank:
        raise Misshapen(f"{env.shapes.described(whole)}, but has {len(subscripts)} indices here")
    entry, axes, kept = whole.tensor.entry, [*whole.tensor.axes], []
    listed: tuple[Term, ...] = ()
    for subscript in subscripts:
        if called(subscript, "NEWAXIS") or called(subscript, "COLON"):
            kept.append(
                axes.pop(0) if called(subscript, "COLON") else fresh_index(env.shapes.new())
            )
            continue
        axis, position = axes.pop(0), _position(env, whole, subscript, scope)
        if listed:  # as in NumPy, arrays of indices are taken together
            position = pick(env.shapes, position, listed)
        elif position.axes:
            if any(k in scope.letters for k in subscripts):
                raise Unclear(f"{as_written(subscript)} needs an index of its own here")
            kept += (listed := position.axes)
        if position.entry.op == "index" and position.entry.args[0] not in env.derived:
            env.shapes.unite(position.entry.args[0], axis.args[0])
            entry = substitute(entry, {axis: position.entry})
        else:
            _note_reach(env, position.entry, axis.args[0], whole.text)
            entry = call("sum", call("mul", selection(axis, position.entry), entry), axis)
        if env.shapes.clash:
            sizes = [*map(unicode, env.shapes.clash)]
            size = sizes[sizes[0] == unicode(env.shapes.find(axis.args[0]))]
            raise Misshapen(
                f"the shapes do not fit at the index {as_written(subscript)}: it runs up to "
                f"{size}, and {env.shapes.described(whole)}"
            )
    return Tensor(entry, (*kept, *axes))


def _note_reach(env: MatrixEnvironment, position: Term, size: Term, array: str) -> None:
    if position.op in ("at", "sym"):
        env.shapes.unite(env.labels.setdefault(position.value, size), size)
    else:
        env.reaches.append((position, size, array))


def _label(env: MatrixEnvironment, term: Syntax, scope: Scope) -> Tensor | None:
    """The entry of an input that a subscript such as y_i names."""
    whole = env.lookup(base(term), scope) if is_name(term) and term not in scope.letters else None
    keys = [key for key, q in env.inputs.items() if whole and q.name == whole.entry.value]
    if not whole or not keys:
        return None
    if keys[0] in env.graph.wrt:
        raise Unclear(f"{keys[0]} is used as an index, so there is no derivative in it")
    return picked(env, Operand(whole, keys[0]), term.args[1:], scope)


def _position(env: MatrixEnvironment, whole: Operand, subscript: Syntax, scope: Scope) -> Tensor:
    """The place along an axis, counted from 1, that a subscript names."""
    if label := _label(env, subscript, scope):
        if label.entry.op not in ("at", "sym"):
            raise Unclear(f"the subscript {as_written(subscript)} must be one entry of an input")
        return label
    if length := called(subscript, "ARANGE"):
        return Tensor(own := fresh_index(env.value(length[0], scope).entry), (own,))
    letters = [k for k in subterms(subscript) if k.op == "sym" and k in scope.letters]
    for k in (k for k in subterms(subscript) if k.op == "sym" and k not in letters):
        if not letters or not env.lookup(k.value, scope):
            raise Unclear(
                f"the index {as_written(k)} of {whole.text} is not summed over; "
                "sum over it, or put it on the left, as in Y_ij = ..."
            )

    def counted_from(origin: Term) -> Term:
        own = {
            k: replace(scope.letters[k], first=scope.letters[k].first or origin) for k in letters
        }
        return Contractions().normal(env.value(subscript, scope.binding(own)).entry + (1 - origin))

    firsts = {scope.letters[k].first for k in letters} - {None}
    position = counted_from(ZERO if firsts == {ZERO} else ONE)
    if letters and not firsts and counted_from(ZERO) is not position:
        # The author of x_{i+k} counts from 0, and that of x_{i+k-1} from 1.
        ways = (p for p in (position, counted_from(ZERO)) if _extreme(env, p, -1) is ONE)
        position = next(ways, position)
    env.fix_parameters(position)
    atoms = (part for part in subterms(position) if part.args and part.op != "index")
    is_linear = all(part.op in ("add", "mul", "neg") for part in atoms)
    numbers = (part.value.denominator == 1 for part in subterms(position) if part.op == "num")
    if not is_linear or not all(numbers) or position.names & {q.name for q in env.inputs.values()}:
        raise Unclear(f"the subscript {as_written(subscript)} must be a sum of indices, or a label")
    return Tensor(compacted(position))


def _extreme(env: MatrixEnvironment, position: Term, way: int) -> Term:
    """The greatest value of a subscript, or for the way −1 its least."""
    normal, ends = Contractions().normal, {}
    for k in free_indices(position):
        step = normal(substitute(position, {k: k + 1}) - position).rational
        if step is None:
            raise Unclear("an index in a subscript may be multiplied only by a number")
        ends[k] = env.shapes.find(k.args[0]) if step * way > 0 else ONE
    return normal(substitute(substitute(position, ends), env.derived))


def settle_reaches(env: MatrixEnvironment) -> None:
    """Lets an index of no stated range run as far as it can, and keeps each within its array."""
    reaches, env.reaches = env.reaches, []
    for k in dict.fromkeys(k for position, _, _ in reaches for k in free_indices(position)):
        own = env.shapes.find(k.args[0])
        rooms = [env.shapes.find(size) + own - _extreme(env, p, 1) for p, size, _ in reaches]
        rooms = [Contractions().normal(substitute(room, env.derived)) for room in rooms]
        rooms = [room for room in rooms if not any(name[0] == "?" for name in room.names)]
        if rooms and not env.shapes.is_named(own):
            shortest = min(rooms, key=lambda room: Contractions().expand(room).get(frozenset(), 0))
            env.shapes.unite(own, env.size_of(shortest))
    for position, size, array in reaches:
        last = substitute(env.shapes.find(size), env.derived)
        for low, high in ((ONE, _extreme(env, position, -1)), (_extreme(env, position, 1), last)):
            if any(name[0] == "?" for name in (high - low).names):
                continue  # it is reported with the other lengths that nothing gives
            room = Contractions().expand(high - low)
            grows = [c > 0 for monomial, c in room.items() if monomial]
            if all(grows) and sum(room.values()) >= 0:
                continue
            if not any(grows) and (low is ONE or sum(room.values()) < 0):
                raise Misshapen(
                    f"a subscript of {array} runs past its {'start' if low is ONE else 'end'}, "
                    "where entries count from 1; give the sum limits, as in sum_{i=1}^{n-1}"
                )
            env.assumptions.append(call("<=", compacted(low), compacted(high)))


def comparison(env: MatrixEnvironment, test: Syntax, scope: Scope) -> Term | None:
    """The number 1 or 0 for whether an index equals, or differs from, another or a label."""
    for a, b in (test.args, test.args[::-1]) if test.op in ("==", "!=") else ():
        if a not in scope.letters:
            continue
        own, other = scope.letters[a], scope.letters.get(b)
        if other and len({own.first, other.first} - {None}) < 2:
            same = picked(env, Operand(identity(env.shapes.new()), "I"), (a, b), scope).entry
        elif (label := _label(env, b, scope)) and not label.axes:
            _note_reach(env, label.entry, own.index.args[0], "")
            same = selection(own.index, label.entry)
        else:
            continue
        return same if test.op == "==" else 1 - same
    return None


def extreme_over(op: str, entry: Term, index: Term) -> Term:
    """The largest or smallest entry, for the op "argmax" or "argmin"."""
    return call("sum", Term("chosen", (entry, index), op), index)


def with_selections_named(env: MatrixEnvironment, term: Term) -> Term:
    """The term with a name for each array of zeros and ones that its indices or labels make."""

    def summing_to_one(body: Term, letters: str) -> Term:
        index, position = body.args[0].args
        axes = (*(k for k in free_indices(position) if k is not index), index)
        entry = env.named(body, axes, letters)
        if position.op != "index" and not has(position, "add"):  # no derivation needs it of a shift
            env.assumptions.append(env.graph.general(call("==", call("sum", entry, index), 1)))
        return entry

    def rule(part: Term) -> Term:
        match part:
            case Term("chosen", (entry, k)):
                if entry.op != "at" or len({*entry.args}) < len(entry.args):
                    entry = env.named(
                        entry, [*(i for i in free_indices(entry) if i is not k), k], "ZD"
                    )
                choice = selection(k, call(part.value, entry, k))
                return call("mul", summing_to_one(choice, "CBG"), entry)
            case Term("indicator", (Term("==", (Term("index"), position)),)):
                label = position.value if position.op in ("at", "sym") else ""
                capital = label.upper() if label in env.labels and not label[1:] else ""
                if capital or label in env.labels or not entries(position):
                    return summing_to_one(part, capital + "ESFG")
            case Term("indicator", (test,)) if free_indices(test) and not entries(test):
                if not test.names & {q.name for q in (*env.inputs.values(), *env.steps)}:
                    return env.named(part, free_indices(test), "MBG")
        return part

    named = rewrite(term, rule)
    for label in env.labels.keys() & named.names:
        raise Unclear(f"{as_written(symbol(label))} holds labels, which cannot also be numbers")
    return named
