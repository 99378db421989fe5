"""What a name stands for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from derive.errors import Unclear
from derive.expr.tensor import Tensor, pick
from derive.expr.term import ONE, ZERO, Syntax, Term, as_term, call, fresh_index, subterms, symbol
from derive.parser.ast import BIG, UNSTATED, Definition, base, key, loose_indices, names_in
from derive.parser.elaborate.state import Bindings, Elaboration
from derive.parser.elaborate.subscripts import entry_of, index_of, kronecker, new_axis
from derive.parser.infer_shapes import symbolic_indices
from derive.parser.infer_symbols import SHORT_WORDS
from derive.printing.statement_echo import shown


def refuse_hidden_index(name: Syntax, bindings: Bindings) -> None:
    """Raises if a sum's index is part of a name's spelling, where it would not move."""
    labels = base(name).partition("#")[0].split("_")[1:]
    words = {word for label in labels for word in re.findall("[a-zA-Z]+", label)}
    words |= {
        letter for word in words if len(word) == 2 and word not in SHORT_WORDS for letter in word
    }
    if hidden := [letter for letter in bindings.indices if letter.value in words]:
        raise Unclear(
            f"it is not clear whether the {shown(hidden[0])} of {shown(name)} is an index"
        )


def of_name(state: Elaboration, name: Syntax, bindings: Bindings) -> Tensor:
    if name in bindings.arguments:
        return bindings.arguments[name].renewed()
    if name in bindings.indices:
        return Tensor(bindings.indices[name])
    if name.op == "sub" and name.args[0] in bindings.arguments:
        whole = bindings.arguments[name.args[0]]
        if whole.axes or not whole.entry.names:
            if 0 < whole.rank < len(name.args) - 1:
                raise Unclear(f"{shown(name)} has more indices than its argument")
            indices = [index_of(state, k, bindings) for k in name.args[1:]]
            if whole.axes and any(k.op == "num" for k in indices):
                raise Unclear(f"{shown(name)} is one numbered entry of an argument")
            return pick(state.sizes, whole, indices)
        if base(name) not in whole.entry.names:
            raise Unclear(f"{shown(name)} is an entry, but its argument is taken for a number")
    refuse_hidden_index(name, bindings)
    if re.search(r"·|_[^[]*[a-z\d][-+*/]", base(name)):  # as for x_{i+1} and x_{n+1}
        state.doubts.append(f"{shown(name)} is not tied to the other entries")
    if definition := state.environment.definition(name):
        return of_definition(state, definition, name, bindings)
    if name in state.loose and name.value in ("i", "j", "k"):
        return Tensor(index_of(state, name, bindings))
    if name.op == "sub" and base(name) == "delta" and len(name.args) == 3:
        return Tensor(kronecker(state, name.args[1], name.args[2], bindings))
    if name.value == "I" and state.ranks.rank(name):
        row = new_axis(state)
        return Tensor(call("delta", row, column := fresh_index(row.args[0])), (row, column))
    if usual := by_custom(state, name):
        return state.value(usual, bindings)
    axes = tuple(new_axis(state) for _ in range(state.ranks.rank(name)))
    if name.op == "sym" and len(sizes := state.environment.sizes.get(name.value, ())) == len(axes):
        lengths = zip(sizes, (axis.args[0] for axis in axes), strict=True)
        is_old = name.value in state.environment.old_sizes
        state.declared += [(letter, size, is_old) for letter, size in lengths if letter.isalnum()]
    indices = [_subscript(state, name, k, bindings) for k in name.args[1:]] + [*axes]
    for other in state.environment.namesakes(name):
        if (other.parameters and name.op == "sub") or key(name) in map(key, names_in(other.body)):
            continue  # N₁ is no entry of N = N₁ + N₂
        own = [new_axis(state) for _ in other.name.args[1:]]
        inner = dict(zip(other.name.args[1:], own, strict=True))
        whole = of_definition(
            state, other, other.name, replace(bindings, indices={**bindings.indices, **inner})
        )
        if len(inner) < len(own):
            whole = replace(whole, entry=_on_the_diagonal(state, other, own, whole.entry))
        if len(own) + len(whole.axes) == len(indices) and all(k.op == "index" for k in indices):
            entry = pick(
                state.sizes, Tensor(whole.entry, (*own, *whole.axes)), indices, False
            ).entry
            return Tensor(entry, axes)
        if name not in names_in(*(definition.body for definition in state.environment.definitions)):
            state.doubts.append(f"{shown(name)} is not defined, though {shown(other.head)} is")
    entry = entry_of(state, _stem(state, name, len(indices)), indices)
    if base(name) in state.environment.diagonal and len(indices) == 2 and entry.args[1:]:
        state.sizes.unite(indices[0].args[0], indices[1].args[0])
        entry = call("delta", *indices) * entry_of(state, entry.value, [indices[0]] * 2)
    elif base(name) in state.environment.symmetric and len(indices) == 2:
        entry = (entry + entry_of(state, entry.value, indices[::-1])) / 2
    return Tensor(entry, axes, is_row=len(axes) == 1 and base(name) in state.environment.rows)


def by_custom(state: Elaboration, name: Syntax) -> Syntax | None:
    """What an undefined name stands for by custom, if anything.

    A bar is a mean, and σ alone is σ(z) for an author who writes σ(z).
    """
    if name.op == "sym" and name.value.endswith("_bar"):
        letter, stem = symbol("i"), symbol(name.value.removesuffix("_bar"))
        seen = (*state.parts, *state.environment.seen)
        entries = [t for t in seen if t.op == "sub" and t.args[0] is stem]
        if entries and len(entries[0].args) == 2:
            entry = entries[0].with_args((stem, letter))
            return call("div", *(call("Sum", t, letter, 1, UNSTATED) for t in (entry, ONE)))
    if name.value == "sigma":
        calls = (t for t in state.environment.seen if t.op == "apply" and t.args[0] is name)
        arguments = {t.args[1] for t in calls if t.args[1:]}
        if len(arguments) == 1 and not state.environment.depends(min(arguments, key=id), name):
            return call("sigmoid", *arguments)
    return None


def _subscript(state: Elaboration, name: Syntax, letter: Syntax, bindings: Bindings) -> Term:
    """The index or the number that a subscript stands for.

    A number is part of the name, unless it picks one of arbitrarily many entries.
    """
    value = as_term(letter.value) if letter.op == "num" else index_of(state, letter, bindings)
    if value.op == "num" and name.value == "_" and _is_counted_from_zero(state, name):
        return index_of(state, value + 1, Bindings())
    is_general = state.ranks.rank(name.args[0]) or any(
        part.op == "sub"
        and part.args[0] is name.args[0]
        and len(part.args) == len(name.args)
        and part.args[name.args.index(letter, 1)] in _general_letters(state)
        for part in state.parts
    )
    is_entry = value.op == "num" and value.value and is_general and not state.ranks.rank(name)
    return index_of(state, value, Bindings()) if is_entry else value


def _is_counted_from_zero(state: Elaboration, name: Syntax) -> bool:
    """Whether it is an entry of a vector that its author sums from 0."""
    sums = (t for t in (*state.environment.seen, *state.parts) if t.op in BIG and t.args[2] is ZERO)
    return not state.ranks.rank(name) and any(
        any(n.args == (name.args[0], big.args[1]) for n in names_in(big))
        and any(state.ranks.rank(n.args[0]) for n in names_in(big) if n.args)
        for big in sums
    )


def _general_letters(state: Elaboration) -> Iterable[Syntax]:
    summed = (p.args[1] for p in state.parts if p.op in BIG and p.args[3].rational is None)
    return [*summed, *state.loose]


def _stem(state: Elaboration, name: Syntax, arity: int) -> str:
    """The name of an array's entries. Those of X are x_ij, unless x means something else."""
    stem = base(name)
    small = symbol(stem[0].lower() + stem[1:])
    if (
        len(stem.partition("_[")[0]) > 1
        or not arity
        or (name.op == "sub" and symbol(stem) not in state.parts)
    ):
        return stem
    is_taken = state.ranks.rank(small) == arity or state.environment.namesakes(small)
    return stem if is_taken or not state.ranks.rank(symbol(stem)) else small.value


def of_definition(
    state: Elaboration, definition: Definition, name: Syntax, bindings: Bindings
) -> Tensor:
    letters = definition.name.args[1:]
    if letters and name.op == "sym":  # s(x), where each s_i(x) is defined
        axes = {letter: new_axis(state) for letter in letters if letter.op == "sym"}
        inner = replace(bindings, indices={**bindings.indices, **axes})
        entry = of_definition(state, definition, definition.name, inner)
        return Tensor(entry.entry, (*axes.values(), *entry.axes))
    given = [
        as_term(k.value) if k.op == "num" else index_of(state, k, bindings) for k in name.args[1:]
    ]
    inside = state.environment.with_bodies([definition.body])
    last = {part.args[3] for part in state.parts if part.op in BIG}.intersection(letters)
    if name is not definition.name and last - set(subterms(*inside)):  # unlike a_n = 1/n
        raise Unclear(f"{shown(definition.name)} may be the last entry alone")
    is_local = any(
        n in bindings.arguments
        or (n in bindings.indices and n not in letters)
        or (n.args[:1] and n.args[0] in bindings.arguments)
        for n in names_in(*inside)
    )
    is_local |= any(loose_indices(definition.body) - set(letters)) and bool(bindings.indices)
    if definition.name is name and not symbolic_indices(name):
        letters, given = (), []
    if is_local or any(k.op == "num" for k in given):
        return _body(state, definition, letters, given, bindings)
    if definition not in state.defined:
        own = [new_axis(state) for _ in letters]
        body = _body(state, definition, letters, own, Bindings())
        stem = f"{base(name)}#{len(state.equations)}"
        head = entry_of(state, stem, [*own, *body.axes])
        state.equations.append(call("==", head, body.entry))
        state.defined[definition] = replace(body, entry=head, is_derivative=False)
    whole = state.defined[definition].renewed()
    return replace(whole, entry=entry_of(state, whole.entry.value, [*given, *whole.axes]))


def _body(
    state: Elaboration,
    definition: Definition,
    letters: Sequence[Syntax],
    given: Sequence[Term],
    bindings: Bindings,
) -> Tensor:
    if len(letters) != len(given):
        raise Unclear(f"{shown(definition.head)} is defined with other indices")
    if len(set(letters)) < len(letters) and any(k.op == "index" for k in given):
        given = [index_of(state, k, Bindings()) if k.op == "num" and k.value else k for k in given]
    inner = replace(
        bindings, indices={**bindings.indices, **dict(zip(letters, given, strict=True))}
    )
    body = state.value(definition.body, inner)
    if len(set(letters)) < len(letters) and given[0] is not given[1]:
        return replace(body, entry=_on_the_diagonal(state, definition, given, body.entry))
    return body


def _on_the_diagonal(
    state: Elaboration, definition: Definition, indices: Sequence[Term], entry: Term
) -> Term:
    """The general entry of a matrix of which only D_ii is defined."""
    name = base(definition.name)
    if len(indices) != 2 or any(k.op == "num" for k in indices):
        raise Unclear(f"only the diagonal of {name} is defined")
    if name not in state.environment.diagonal:
        state.provisos.append(f"{name} is diagonal")
        state.doubts.append(f"only the diagonal of {name} is defined")
    state.sizes.unite(indices[0].args[0], indices[1].args[0])
    return call("mul", call("delta", *indices), entry)
