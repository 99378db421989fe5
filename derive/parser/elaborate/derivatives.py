"""Derivatives, in a number, a vector or a matrix."""

from __future__ import annotations

import re
from dataclasses import replace

from derive.errors import Unclear
from derive.expr.context import Context
from derive.expr.tensor import Tensor, jacobian, total, transpose
from derive.expr.term import ONE, Syntax, call, is_numbered, substitute, subterms, symbol
from derive.parser.ast import (
    UNSTATED,
    Definition,
    base,
    integrated,
    is_name,
    loose_indices,
    names_in,
)
from derive.parser.elaborate import unknown_functions
from derive.parser.elaborate.quantities import by_custom
from derive.parser.elaborate.state import Bindings, Elaboration, with_arguments
from derive.parser.elaborate.subscripts import entry_of
from derive.printing.statement_echo import shown

NOT_IN_TERMS = "is not written in terms of"


def of_derivative(
    state: Elaboration, term: Syntax, body: Syntax, variable: Syntax, bindings: Bindings
) -> Tensor:
    if variable is UNSTATED and term.op == "gradient" and (each := _partials(state, body)):
        return state.value(each, bindings)
    if variable is UNSTATED:
        variable, body, bindings = _implied_variable(state, body, bindings)
        is_plane = variable.value == "x" and "y" in state.environment.letters([body])
        if term.op != "diff" and is_plane and body.op != "apply":
            if not any(state.ranks.form(variable)):
                raise Unclear("this ∇ may be in both x and y; give it a subscript")
    if variable in integrated(*state.environment.with_bodies([body])):
        raise Unclear("the derivative of an integral in its own variable is not worked out")
    if term.op == "hessian":
        return state.value(call("diff", call("diff", body, variable), variable), bindings)
    if variable.op == "transpose":
        found = state.value(call("diff", body, variable.args[0]), bindings)
        is_of_a_number = not any(state.ranks.form(body))
        return transpose(found) if all(state.ranks.form(variable)) and is_of_a_number else found
    if _is_unspecified(state, body, variable, bindings):
        return _of_unspecified(state, body, variable, bindings)
    whole = variable.args[0] if variable.op == "sub" else variable
    if whole in bindings.arguments:
        bindings = with_arguments(
            bindings, {whole: _standing_for(state, bindings.arguments[whole])}
        )
    along = state.value(variable, bindings)
    if along.entry.op not in ("sym", "at"):
        return _through(state, body, variable, bindings)
    inner = state.value(body, bindings)
    context = Context(tuple(state.equations))
    reached = unknown_functions.reached(state, inner.entry)
    for name in reached & (state.unknown.keys() - {along.entry.value}):
        raise Unclear(state.unknown[name])
    if along.entry.value not in reached and context.reach(along.entry) & reached:
        if context.definition_of(along.entry) is not None:
            raise Unclear(f"{shown(body)} {NOT_IN_TERMS} {shown(variable)}")
    if along.entry.value not in reached and (tie := _tie(state, body, variable)):
        raise Unclear(f"{shown(tie)} is no definition, so it gives no derivative")
    if along.entry.value not in reached and (calls := sorted(reached & state.calls.keys())):
        raise Unclear(f"the function {calls[0].partition('#')[0]} is not defined")
    if state.environment.layout == "entrywise" and inner.rank == along.rank > 0:
        _refuse_mixed_entries(state, inner, along)
    if is_name(variable):
        _refuse_hidden_paths(state, variable, reached, is_reached=along.entry.value in reached)
    passed = (a.entry for name in reached & state.calls.keys() for a in state.calls[name].arguments)
    defined = (e for e in state.equations if e.args[0].value in reached)
    used = subterms(inner.entry, *defined, *passed)
    arities = {len(t.args) for t in used if t.op in ("sym", "at") and t.value == along.entry.value}
    if arities and len(along.entry.args) not in arities:
        raise Unclear(f"{shown(variable)} has a different number of indices in {shown(body)}")
    found = jacobian(inner, along)
    if reached & state.calls.keys():
        found = replace(
            found, entry=unknown_functions.total_derivative(state, inner.entry, along.entry)
        )
    if state.environment.layout == "entrywise" and inner.rank == along.rank > 0:
        for own, other in zip(inner.axes, along.axes, strict=True):
            state.sizes.unite(own.args[0], other.args[0])
        return replace(along, entry=total(replace(inner, entry=found.entry)).entry)
    if found.rank > 2 and inner.axes and along.axes:
        state.doubts.append("authors differ on the order of this derivative's indices")
    is_transposed = inner.axes and along.axes and state.environment.layout == "transposed"
    return transpose(found) if is_transposed else found


def _partials(state: Elaboration, body: Syntax) -> Syntax | None:
    """The list that ∇f stands for, if f is a function of several numbers."""
    name = body.args[0] if body.op == "apply" else body
    definition = state.environment.definition(name, called=True) if is_name(name) else None
    parameters = definition.parameters if definition else ()
    if not parameters[1:] or any(not is_name(p) or any(state.ranks.form(p)) for p in parameters):
        return None
    if {p.value for p in parameters} & {"theta", "beta", "w"} and symbol("x") in parameters:
        return None  # x is data
    general, point = (
        Syntax("apply", (name, *parameters), 0),
        body.args[1:] if body is not name else (),
    )
    if point and point != parameters:
        if len(point) != len(parameters) or set(names_in(*point)) & set(parameters):
            raise Unclear(f"cannot take the gradient at {shown(body)}")
    each: Syntax = Syntax("grid", tuple(call("diff", general, p) for p in parameters), 0)
    for parameter, value in zip(parameters, point if point != parameters else (), strict=False):
        each = call("evaluated", each, parameter, value)
    return each


def _is_unspecified(state: Elaboration, body: Syntax, variable: Syntax, bindings: Bindings) -> bool:
    if not is_name(body) or base(body) in map(base, names_in(variable)):
        return False
    return not (
        state.environment.namesakes(body) or body in bindings.arguments or by_custom(state, body)
    )


def _of_unspecified(
    state: Elaboration, body: Syntax, variable: Syntax, bindings: Bindings
) -> Tensor:
    """The derivative of a name that is not defined, as a quantity that may have any value."""
    reason = f"{shown(body)} is not defined, so its derivative is not known"
    if not is_name(variable) or bindings.arguments:
        raise Unclear(reason)
    above, below = (state.value(part, bindings) for part in (body, variable))
    if {above.entry.op, below.entry.op} - {"sym", "at"} or (above.axes and below.axes):
        raise Unclear(reason)
    name = f"∂({above.entry.value})/∂({below.entry.value})"
    state.doubts.append(reason)
    state.unknown[name] = reason
    entry = entry_of(state, name, [*above.entry.args, *below.entry.args])
    return Tensor(entry, (*above.axes, *below.axes), is_derivative=True)


def _refuse_mixed_entries(state: Elaboration, inner: Tensor, along: Tensor) -> None:
    """Raises unless each entry depends on its own alone, so that the derivative is a vector."""
    others = [e for e in state.equations if e.args[0].value != along.entry.value]
    reached = unknown_functions.reached(state, inner.entry, along.entry)
    for part in subterms(inner.entry, *(e for e in others if e.args[0].value in reached)):
        is_mixing = part.op in ("sum", "prod", "delta") or any(map(is_numbered, part.args))
        if is_mixing and along.entry.value in unknown_functions.reached(state, part, along.entry):
            raise Unclear("this derivative is a matrix")


def _refuse_hidden_paths(
    state: Elaboration, variable: Syntax, reached: frozenset[str], is_reached: bool
) -> None:
    """Raises if the variable may also act under another name, as an entry or through a layer."""
    stem, _, label = base(variable).rpartition("_")
    if variable.op == "sub" and not is_reached:
        stem, label = base(variable), "0"
    is_array = stem in reached and any(name == stem for name, *_ in state.axes)
    if variable.op == "sub" and not is_reached and loose_indices(variable):  # A_ij may be A_12
        is_array |= any(re.fullmatch(rf"{re.escape(stem)}(?:_\d+)+", name) for name in reached)
    letter = re.sub(r"_\^?\[[^\]]*·.*", "", base(variable))
    shifted = {name for name in reached if "·" in name and "#" not in name}
    for other in (shifted | reached & {letter}) - {base(variable)}:
        if other.lower().partition("_")[0] == letter.lower().partition("_")[0]:
            raise Unclear(f"it is not clear which entries are {shown(variable)}")
    for name in sorted(shifted - {base(variable)}):
        if any(base(head) == name.rpartition("_")[0] for head in state.environment.heads):
            state.provisos.append(f"the other entries of {name.rpartition('_')[0]} are held fixed")
    if is_array and label not in ("hat", "bar", "tilde", "star", "new", "old"):
        raise Unclear(f"it is not clear whether {shown(variable)} is an entry of {stem}")
    primed = sorted(name for name in reached if name.endswith("′") and name[0] != variable.value)
    if primed and variable.value in ("x", "t"):
        raise Unclear(f"{primed[0]} may be a derivative, and so may depend on {shown(variable)}")
    if not is_reached and any("[" in name for name in reached):
        raise Unclear(f"nothing says how the other layers depend on {shown(variable)}")


def _tie(state: Elaboration, body: Syntax, variable: Syntax) -> Syntax | None:
    """An assumed equation by which the body may move with the variable after all."""
    letters = [state.environment.letters([term]) for term in (body, variable)]
    equations = (a for a in state.assumptions if a.op == "==")
    return next(
        (e for e in equations if all(state.environment.letters([e]) & s for s in letters)), None
    )


def _standing_for(state: Elaboration, value: Tensor) -> Tensor:
    """A new name for a value, so that a derivative can be taken there."""
    bound = [t for t in subterms(value.entry) if t.op == "index" and t.value in value.entry.names]
    extra = [k for k in bound if k not in value.axes and not k.args[1:]]
    stem = f"t#{len(state.equations)}"
    head = entry_of(state, stem, [*extra, *value.axes])
    state.equations.append(call("==", head, value.entry))
    return replace(value, entry=head)


def _through(state: Elaboration, body: Syntax, variable: Syntax, bindings: Bindings) -> Tensor:
    """The derivative in σ², or in σ(z), by the chain rule."""
    names = {
        name
        for name in names_in(variable)
        if variable.op != "apply" or name is not variable.args[0]
    }
    own = symbol(f"t#through{len(bindings.arguments)}")
    outer = substitute(body, {variable: own})
    is_whole = not any(state.ranks.form(variable)) and not is_name(variable)
    if (
        is_whole
        and not state.environment.letters([outer]) & set(map(base, names))
        and outer is not body
    ):
        return (
            state.value(call("evaluated", call("diff", outer, own), own, variable), bindings)
            if outer is not own
            else Tensor(ONE)
        )
    if len(names) != 1 or variable in names or any(state.ranks.form(variable)):
        raise Unclear(f"cannot take a derivative in {shown(variable)}")
    return state.value(call("div", *(call("diff", t, *names) for t in (body, variable))), bindings)


def _implied_variable(
    state: Elaboration, body: Syntax, bindings: Bindings
) -> tuple[Syntax, Syntax, Bindings]:
    """The variable of `∇f(x)`, `∇J` or `(x^2)'`, with the body and bindings to use."""
    name = body.args[0] if body.op == "apply" else body
    definition = state.environment.definition(name, called=True) if is_name(name) else None
    variables = state.environment.variables(definition or Definition(name, body))
    if (
        body.op == "apply"
        and not (definition and definition.parameters)
        and (definition or len(body.args) == 2)
    ):
        variables = body.args[1:]
    if len(variables) != 1:
        usual = [v for v in variables if v.value in ("w", "theta", "beta", "W")]
        variables = tuple(usual or [v for v in variables if v.value in ("z", "x")])
    if len(variables) != 1 or not is_name(variables[0]):
        raise Unclear(f"say in which variable the derivative of {shown(body)} is taken")
    if definition and len(definition.parameters) == len(body.args[1:]) == 1 and body.op == "apply":
        if body.args[1] is not variables[0]:
            bindings = with_arguments(bindings, {variables[0]: state.value(body.args[1], bindings)})
            body = body.with_args((name, variables[0]))
    return variables[0], body, bindings
