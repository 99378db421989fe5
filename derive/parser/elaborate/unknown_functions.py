"""Functions that nobody defined, and the chain rule through them.

Each call, and each partial derivative there, becomes a quantity of its own. A claim that holds for
all such quantities holds for every smooth function. The converse fails, so nothing is refuted.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from derive.errors import Unclear
from derive.expr.context import Context
from derive.expr.indices import free_indices
from derive.expr.tensor import Tensor
from derive.expr.term import Term, add, call, fresh_index, is_numbered, substitute
from derive.parser.ast import CHANCES, base
from derive.parser.elaborate.state import Elaboration, UnknownCall
from derive.parser.elaborate.subscripts import entry_of


def unknown_call(
    state: Elaboration, function: str, arguments: Sequence[Tensor], orders: tuple[int, ...] = ()
) -> Tensor:
    """The value, or the derivative in the arguments that `orders` lists by position."""
    own = {axis for argument in arguments for axis in argument.axes}
    entries = [argument.entry for argument in arguments]
    outer = [i for i in free_indices(*entries) if i not in own and not is_numbered(i)]
    if any(i.args[1:] for i in outer):
        raise Unclear(f"the function {function} is not defined")
    spelled = ", ".join(_spelled(a.entry, [*outer, *a.axes]) + "ᵀ" * a.is_row for a in arguments)
    name = f"{function}#{orders}({spelled})"
    state.calls.setdefault(name, UnknownCall(function, tuple(arguments), orders, tuple(outer)))
    state.doubts.append(
        f"what is summed or integrated over {function} is not worked out"
        if function.startswith("[")
        else f"the function {function.partition('#')[0]} is not defined"
    )
    axes = tuple(fresh_index(axis.args[0]) for k in orders for axis in arguments[k].axes)
    return Tensor(entry_of(state, name, [*outer, *axes]), axes)


def _spelled(term: Term, indices: list[Term]) -> str:
    """A text that two terms share only if they differ in nothing but the names of indices."""
    if term in indices:
        return f"${indices.index(term)}"
    if term.op in ("sum", "prod"):
        size = str(term.args[1].args[0].value)
        inside = _spelled(term.args[0], [*indices, term.args[1]])
        return f"{term.op}{'' if size[0] == '?' else size}({inside})"
    parts = " ".join(_spelled(arg, indices) for arg in term.args if term.op != "index")
    return f"{term.op}:{term.value}({parts})"


def reached(state: Elaboration, term: Term, held: Term | None = None) -> frozenset[str]:
    """The names on which a term depends, through definitions and the arguments of calls."""
    names = _within(state, term, held)
    inner = (a.entry for name in names & state.calls.keys() for a in state.calls[name].arguments)
    return names.union(*(reached(state, argument, held) for argument in inner))


def _within(state: Elaboration, term: Term, held: Term | None) -> frozenset[str]:
    others = (e for e in state.equations if held is None or e.args[0].value != held.value)
    return Context(tuple(others)).reach(term)


def _may_hide(state: Elaboration, function: str, letter: str) -> bool:
    """Whether it is a probability, or is elsewhere written with the letter, as h_θ and h(θ) are."""
    stem = function.partition("_")[0]
    calls = (t for t in state.environment.seen if t.op == "apply")
    own = (t for t in calls if re.split("[_#]", base(t))[0] == stem)
    return stem in CHANCES or any(
        letter in (*base(t).partition("#")[0].split("_"), *(a.value for a in t.args[1:]))
        for t in own
    )


def total_derivative(state: Elaboration, term: Term, variable: Term) -> Term:
    parts = [call("diff", term, variable)]
    for name in sorted(_within(state, term, variable) & state.calls.keys() - {variable.value}):
        made = state.calls[name]
        outer = {i: fresh_index(i.args[0]) for i in made.indices}
        arguments = [replace(a, entry=substitute(a.entry, outer)).renewed() for a in made.arguments]
        value = unknown_call(state, made.function, arguments, made.orders)
        moving = [
            k
            for k, a in enumerate(arguments)
            if variable.value in reached(state, a.entry, variable)
        ]
        if not moving and not made.function.startswith("["):  # a range lists its own letters
            function, letter = (n.partition("#")[0] for n in (made.function, variable.value))
            notes = state.provisos if _may_hide(state, function, letter) else state.conventions
            notes.append(f"{function} does not depend on {letter}")
        for k in moving:
            partial = unknown_call(state, made.function, arguments, (*made.orders, k))
            axes = dict(zip(partial.axes, (*value.axes, *arguments[k].axes), strict=True))
            inner = total_derivative(state, arguments[k].entry, variable)
            part = call(
                "mul", call("diff", term, value.entry), substitute(partial.entry, axes), inner
            )
            for index in (*outer.values(), *axes.values()):
                part = call("sum", part, index)
            parts.append(part)
    return add(*parts)
