"""Calls of functions, with or without primes."""

from __future__ import annotations

import unicodedata
from dataclasses import replace

from derive.errors import Unclear
from derive.expr.context import Context
from derive.expr.lower import Lowering
from derive.expr.tensor import Tensor, total
from derive.expr.term import Syntax, Term, call, subterms, symbol
from derive.parser.ast import (
    BIG,
    DERIVATIVES,
    UNSTATED,
    Definition,
    base,
    is_name,
    is_variance,
    loose_indices,
    names_in,
)
from derive.parser.elaborate.environment import Environment
from derive.parser.elaborate.quantities import of_definition, of_name, refuse_hidden_index
from derive.parser.elaborate.state import Bindings, Elaboration, with_arguments
from derive.parser.elaborate.subscripts import entry_of, index_of, new_axis
from derive.parser.elaborate.unknown_functions import unknown_call
from derive.parser.spellings import CONSTANTS
from derive.printing.statement_echo import shown

_BUILT_IN = {"sigma": "sigmoid", "Phi": "Phi", "phi": "phi", "Gamma": "Gamma", "gamma": "Gamma"}


def has_a_usual_meaning(name: Syntax, environment: Environment) -> bool:
    """Whether it would mean something even if its author had not defined it."""
    usual = (*_BUILT_IN, *CONSTANTS, "relu", "psi", "I", "Var", "var", "Cov", "cov")
    return base(name) in usual or replace(environment, definitions=()).is_built_in(name)


def of_call(
    state: Elaboration, name: Syntax, arguments: list[Syntax], primes: int, bindings: Bindings
) -> Tensor:
    definition = state.environment.definition(name, called=True, count=len(arguments))
    if definition is None and len(arguments) == 1 and _is_digamma(state, name):
        name = symbol("digamma")
    is_known = (
        definition or name.value in (*_BUILT_IN, "relu") or state.environment.is_built_in(name)
    )
    if primes and len(arguments) == 1 and not is_known:
        return _of_unknown(state, name, arguments, primes, bindings)
    if primes:
        return _primed(state, name, definition, arguments, primes, bindings)
    if definition is None:
        if name.value == "relu" and len(arguments) == 1:
            return state.value(call("max", 0, *arguments), bindings)
        known = _BUILT_IN.get(name.value, name.value) if name.op == "sym" else None
        if name.value in _BUILT_IN or state.environment.is_built_in(name):
            if len(arguments) == 1 and known:
                return state.value(call(known, *arguments), bindings)
        if state.environment.namesakes(name) and name.op == "sub":  # L_i(w), where L is a vector
            if not all(a.op == "sym" and a not in bindings.arguments for a in arguments):
                raise Unclear(f"{shown(name)} cannot take these arguments")
            return of_name(state, name, bindings)
        return _of_unknown(state, name, arguments, 0, bindings)
    parameters = definition.parameters
    if not parameters and len(arguments) == 1 and not is_name(arguments[0]):
        parameters = state.environment.variables(definition)
    if len(parameters) != len(arguments):
        inside = {base(n) for n in names_in(*state.environment.with_bodies([definition.body]))}
        named = {base(a) for a in names_in(*arguments)}
        is_plain = all(
            a.op == "sym" or a in definition.head.args[1:] or is_variance(a) for a in arguments
        )
        if not is_plain or not inside & named or named - _own_letters(state, definition):
            return _of_unknown(state, name, arguments, 0, bindings)
        parameters = ()
        first = state.listed.setdefault(name, arguments)
        # The chain rule writes L(w) beside L(z), but never the same letters in two ways.
        is_chained = any(part.op in DERIVATIVES for part in state.parts)
        if first != arguments and (not is_chained or named == set(map(base, names_in(*first)))):
            raise Unclear(f"{shown(name)} is not defined with these arguments")
    written = definition.head.args[1:] if definition.parameters else parameters
    bound = {
        parameter: state.value(_argument(state, definition, own, argument), bindings)
        for parameter, own, argument in zip(parameters, written, arguments, strict=False)
        if own is not argument and not _only_renames(state, definition, own, argument)
    }
    return of_definition(state, definition, name, with_arguments(bindings, bound))


def _is_digamma(state: Elaboration, name: Syntax) -> bool:
    """Whether it is a ψ of an author who writes the gamma function too."""
    return name.value == "psi" and any(
        t.op == "apply" and base(t) == "Gamma" for t in (*state.environment.seen, *state.parts)
    )


def _own_letters(state: Elaboration, definition: Definition) -> set[str]:
    """The letters that may be listed after a function's name without changing its value."""
    letters = state.environment.letters([definition.head, definition.body])
    return letters | {letter.upper() for letter in letters} | {"theta", "Theta", "D"}


def _only_renames(
    state: Elaboration, definition: Definition, parameter: Syntax, argument: Syntax
) -> bool:
    """Whether it is like L(w), where L(θ) was defined in terms of w, or f(x) for f(x_1, …, x_n)."""
    inside = state.environment.letters([definition.body])
    if argument.op == "collection":
        return argument.args == (parameter,) and _lists_every_entry(state, definition, argument)
    if parameter.op == "collection":
        return parameter.args == (argument,)
    is_idle = len(definition.parameters) == 1 and base(definition.parameters[0]) not in inside
    return is_idle and argument.op == "sym" and argument.value in inside


def _lists_every_entry(state: Elaboration, definition: Definition, entries: Syntax) -> bool:
    """Whether `x_1, ..., x_n` is all of x: it has the limits of x's sums and of its other lists."""
    (whole,), written = entries.args, unicodedata.normalize("NFKC", entries.value)
    sums = (t for t in subterms(*state.environment.with_bodies([definition.body])) if t.op in BIG)
    own = (t for t in sums if any(n.args == (whole, t.args[1]) for n in names_in(t)))
    limits = (shown(k) for t in own if t.args[3] is not UNSTATED for k in t.args[2:4])
    is_list = written != f"{{{shown(whole)}}}" and all(limit in written for limit in limits)
    return is_list and state.listed.setdefault(whole, [entries]) == [entries]


def _argument(
    state: Elaboration, definition: Definition, parameter: Syntax, argument: Syntax
) -> Syntax:
    """What a parameter's name stands for. Raises if the argument would be lost."""
    environment = state.environment
    listed = set(map(base, names_in(*definition.parameters)))
    others = {base(name) for name in environment.free_names(definition.body)} - listed
    own = set(map(base, names_in(parameter)))
    is_idle = others and not own & environment.letters([definition.body])
    if is_idle or "collection" in (parameter.op, argument.op):
        raise Unclear(f"nothing says how {shown(definition.name)} depends on {shown(parameter)}")
    if is_variance(parameter) != is_variance(argument) and set(names_in(parameter)) == set(
        names_in(argument)
    ):
        state.doubts.append(f"{shown(definition.name)} is given both σ and σ²")
    return call("sqrt", argument) if is_variance(parameter) else argument


def _of_unknown(
    state: Elaboration, name: Syntax, arguments: list[Syntax], primes: int, bindings: Bindings
) -> Tensor:
    """A call of a function that is not defined. It also depends on its subscripts, as h_θ does.

    It gives a number, unless its author writes its derivative with a prime, as for an activation.
    """
    if name.value in ("o", "Theta") and len(arguments) == 1 and not primes:
        raise Unclear(f"{shown(name)} may be an order of growth, which is no one function")
    values = [_whole(state, argument, bindings) for argument in arguments]
    axes: tuple[Term, ...] = ()
    if any(t.op == "apply" and t.value and t.args[0] is name for t in state.environment.seen):
        axes, values[0] = values[0].axes, Tensor(values[0].entry)
    values += [Tensor(index_of(state, letter, bindings)) for letter in name.args[1:]]
    values += [
        _whole(state, symbol(part), bindings)
        for part in base(name).partition("#")[0].split("_")[1:]
        if part in state.environment.letters(state.parts)
    ]
    refuse_hidden_index(name, bindings)
    entry = unknown_call(state, base(name), values, (0,) * primes).entry
    context = Context(tuple(state.equations))
    if any(Lowering(context).lower(value.entry)[1] for value in values):
        # A call is defined only where its arguments are.
        entry = call("add", entry, *(call("mul", 0, total(value).entry) for value in values))
    return Tensor(entry, axes)


def _whole(state: Elaboration, argument: Syntax, bindings: Bindings) -> Tensor:
    """An argument's value. The θ of f(θ) is the whole vector, if a derivative is taken in θ_j."""
    value = state.value(argument, bindings)
    variables = (part.args[1] for part in state.parts if part.op in DERIVATIVES)
    counts = [len(v.args) - 1 for v in variables if argument in v.args[:1] and loose_indices(v)]
    if not counts or value.entry is not argument:
        return value
    axes = tuple(new_axis(state) for _ in range(counts[0]))
    return Tensor(entry_of(state, argument.value, axes), axes)


def _primed(
    state: Elaboration,
    name: Syntax,
    definition: Definition | None,
    arguments: list[Syntax],
    primes: int,
    bindings: Bindings,
) -> Tensor:
    if not arguments:
        arguments = list(state.environment.variables(definition))
        arguments = [name for name in arguments if base(name) != "y"] or arguments  # a label
    if len(arguments) != 1:
        raise Unclear(f"it is not clear in which variable {shown(name)}′ is a derivative")
    own: Syntax = symbol("t#prime")
    variables = state.environment.variables(definition)
    if definition and not definition.parameters and is_name(arguments[0]):
        variables = tuple(arguments)
    own = variables[0] if len(variables) == 1 else own
    term = Syntax("apply", (name, own), 0)
    for _ in range(primes):
        term = call("diff", term, own)
    place = state.value(arguments[0], bindings)
    if definition and any(state.ranks.form(definition.body)) != any(state.ranks.form(own)):
        return state.value(term, with_arguments(bindings, {own: place}))
    derivative = state.value(
        term, with_arguments(bindings, {own: Tensor(place.entry)})
    )  # entry by entry
    if place.axes and derivative.axes:
        raise Unclear(f"it is not clear what {shown(name)}′ of a vector is")
    return replace(place, entry=derivative.entry) if place.axes else derivative


def opaque(state: Elaboration, term: Syntax, bindings: Bindings, reason: str) -> Tensor:
    """A quantity that is the same wherever it is written in the same way."""
    inside = state.environment.with_bodies([term])
    names = set(names_in(*inside))
    if any(own in bindings.arguments for name in names for own in (name, *name.args[:1])):
        raise Unclear(reason)
    moving = names.union(*map(loose_indices, inside)) & bindings.indices.keys()
    letters = sorted(loose_indices(term) | moving, key=repr)
    name = shown(term)
    state.doubts.append(reason)
    state.unknown[name] = reason
    return Tensor(entry_of(state, name, [index_of(state, letter, bindings) for letter in letters]))
