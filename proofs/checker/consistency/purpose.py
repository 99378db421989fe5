"""What a routine seems to be for, by its name and its syntax.

These guesses share out the effort, and say whose absence from the comparisons withholds a verdict.
"""

from __future__ import annotations

import ast
import inspect
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from proofs.checker.discover import model_names, names
from proofs.checker.inputs import usage
from proofs.checker.inputs.earlier_calls import label
from proofs.checker.inputs.routines import Routine
from proofs.checker.load.assignments import assignments, moves, stored_names, variables_in

Loop = ast.For | ast.While
_ATTACH_RULES = ("defvjp", "defjvp")
_DRAW_SAMPLES = {"choice", "shuffle", "permutation", "randint", "sample", "randperm", "multinomial"}


def claims_a_derivative(routine: Routine) -> bool:
    return model_names.claims_a_derivative(routine.own_name)


def claims_a_value(routine: Routine) -> bool:
    return model_names.claims_a_value(routine.own_name)


def is_a_hessian(routine: Routine) -> bool:
    return [*names.parts_of(routine.own_name)] == ["hessian"]


def takes_a_derivative(routine: Routine) -> bool:
    """As an optimiser's step does."""
    arrays = (name for name in routine.required if name not in routine.called_parameters)
    return any(map(model_names.claims_a_derivative, arrays))


def returns_a_derivative(routine: Routine) -> bool:
    """By what its results, or the keys that it writes, are called."""
    count = routine.most_results
    labels = [label(routine, (k,) * (count > 1)) for k in range(count)]
    tables = (node for node in ast.walk(routine.node) if isinstance(node, ast.Dict))
    labels += [str(getattr(key, "value", "")) for table in tables for key in table.keys]
    is_named = any(
        model_names.claims_a_derivative(own) or model_names.is_a_partial(own) for own in labels
    )
    return (
        is_named and not takes_a_derivative(routine) and not names.has_another_job(routine.own_name)
    )


def may_hold_a_derivative(routine: Routine) -> bool:
    """By the variables that it assigns; or as a loss whose derivative autodiff is to give."""
    if claims_a_value(routine) and is_differentiated(routine) and len(routine.required) > 1:
        return True
    targets = (n for n in ast.walk(routine.node) if isinstance(getattr(n, "ctx", 0), ast.Store))
    stored = {getattr(n, "id", None) or getattr(n, "attr", "") for n in targets}
    variables = {names.role_of(model_names.differentiated(name) or "") for name in stored}
    is_named = any(map(model_names.claims_a_derivative, stored)) or bool(variables & {"w", "b"})
    is_named = is_named or returns_a_derivative(routine)
    uses_one = any(map(model_names.claims_a_derivative, routine.parameters))
    return is_named and not uses_one and not names.has_another_job(routine.own_name)


def takes_differences(routine: Routine) -> bool:
    """Whether it takes differences of a loss weight by weight, as a gradient check does."""
    calls = (n.func for n in ast.walk(routine.node) if isinstance(n, ast.Call))
    called = {ast.unparse(function).replace("self.", ".") for function in calls}
    losses = {n for n in called if model_names.claims_a_value(n) or n in routine.parameters}
    loops = (n for n in ast.walk(routine.node) if isinstance(n, Loop))
    repeated, quotients = {inner for loop in loops for inner in ast.walk(loop)}, set()
    for node in ast.walk(routine.node):
        match node:
            case ast.BinOp(ast.BinOp(first, ast.Sub(), second), ast.Div()):
                sides = (routine.sources(variables_in(side)) for side in (first, second))
                quotients |= {node} if losses.intersection(*sides) else set()
    return len(quotients) > 2 or bool(quotients & repeated)  # a booster's objective has two


def has_rules(routine: Routine) -> bool:
    """Whether the author tells PyTorch or JAX how to differentiate it."""
    return any(hasattr(routine.target, name) for name in (*_ATTACH_RULES, "backward"))


def is_differentiated(routine: Routine) -> bool:
    """Whether its users take its derivative from autodiff, which its code can mislead."""
    return routine.library == "torch" or has_rules(routine)


def is_a_rule(routine: Routine) -> bool:
    """Such as the two halves of a `custom_vjp`, which are run through the function they are for."""
    if routine.library != "jax" and "jax" not in routine.submission.imports:
        return False
    calls = (n for n in ast.walk(routine.submission.parsed.tree) if isinstance(n, ast.Call))
    rules = (a for n in calls if getattr(n.func, "attr", "") in _ATTACH_RULES for a in n.args)
    decorators = getattr(routine.node, "decorator_list", ())
    is_decorated = any(getattr(d, "attr", "") in _ATTACH_RULES for d in decorators)
    return is_decorated or any(getattr(rule, "id", "") == routine.own_name for rule in rules)


def is_a_wrapper(routine: Routine) -> bool:
    """Whether it calls the author's other code, and computes nothing by itself."""
    sums = (n for n in ast.walk(routine.node) if isinstance(n, ast.BinOp | ast.AugAssign))
    return bool(routine.reached[1:]) and not any(sums)


def is_idle(routine: Routine) -> bool:
    """Whether it is a method that only hands over what its object holds, or calls such methods."""
    calls = (ast.unparse(node.func) for node in routine.nodes if isinstance(node, ast.Call))
    own = {f"self.{function.__name__}" for function in routine.reached}
    return bool(routine.maker) and not routine.has_arithmetic and own.issuperset(calls)


def is_a_getter(routine: Routine, everything: Sequence[Routine]) -> bool:
    """Whether it only hands over what another method stores, which is judged for it."""
    if routine.parameters or not is_idle(routine):
        return False
    siblings = (r for r in everything if r.maker is routine.maker and r is not routine)
    read = variables_in(routine.node)
    return any(read & {*other.stored} for other in filter(None, [routine.maker, *siblings]))


def stages(backward: Routine, everything: Sequence[Routine]) -> list[Routine]:
    """The methods that leave what it reads, where no one method runs them all."""
    read = variables_in(backward.node)
    siblings = [r for r in everything if backward.maker and r.maker is backward.maker]
    found = [
        other
        for other in siblings
        if read & {*other.stored} and other.required
        if not (claims_a_derivative(other) or other.moves_weights or is_trainer(other))
    ]
    is_whole = any(sum(map(other.calls, found)) for other in (backward, *found))
    return found if 1 < len(found) < 5 and not is_whole else []


def has_heirs(routine: Routine, everything: Sequence[Routine]) -> bool:
    """Whether it is a method of a class that others extend."""
    classes = {r.maker.target for r in everything if r.maker and r.maker.is_class}
    return any(routine.maker and routine.maker.target in other.__mro__[1:] for other in classes)


def wholes(piece: Routine, everything: Sequence[Routine]) -> list[Routine]:
    """The public losses and derivatives that a private routine helps to compute."""
    maker = piece.maker
    if maker and not maker.is_class:  # a closure is a piece of the function that it is in
        users = [r for r in everything if r.name == maker.name and not r.returns_a_function]
    else:
        users = [r for r in everything if r.calls(piece) and piece.own_name in r.words]
        users *= names.is_private(piece.name)
    return [
        r
        for r in users
        if (claims_a_derivative(r) or claims_a_value(r))
        and not (names.is_private(r.name) or is_trainer(r))
    ]


def is_abstract(routine: Routine, everything: Sequence[Routine]) -> bool:
    """Whether it is, or needs, a stub that another class fills in or is meant to."""
    owner = routine.maker and routine.maker.target
    if not inspect.isclass(owner):
        return False
    stubs = (r for r in everything if r.maker is routine.maker and r.is_stub)
    needs_one = routine.is_stub or any(map(routine.calls, stubs))
    is_a_base = has_heirs(routine, everything) or "base" in names.words(owner.__name__)
    return inspect.isabstract(owner) or (needs_one and is_a_base)


def is_unfinished(routine: Routine, everything: Sequence[Routine]) -> bool:
    """Whether it is work that is still to do, and no hook that nothing needs."""
    maker, name = routine.maker, routine.own_name
    is_inherited = maker and maker.is_class and name not in vars(maker.target)
    if not routine.is_stub or is_inherited or is_abstract(routine, everything):
        return False
    raises = any(isinstance(node, ast.Raise) for node in ast.walk(routine.node))
    is_a_part = claims_a_derivative(routine) or claims_a_value(routine) or name in ("fit", "train")
    siblings = (r for r in everything if maker and r.maker is maker and r.computes)
    if not (routine.parameters or raises) and any(map(claims_a_derivative, siblings)):
        return False  # such as the reset of a layer that has no weights
    return is_a_part or (len(routine.required) > 1 and (raises or not maker))


def is_a_template(routine: Routine) -> bool:
    """Whether it returns only the zeros and the arguments that a course's starter code does."""
    nodes = [*ast.walk(routine.node)]
    results = [n.value for n in nodes if isinstance(n, ast.Return) and n.value]
    items = [item for result in results for item in getattr(result, "elts", [result])]
    values = {name: v for t, v in assignments(routine.node) for name in stored_names(t[0])}
    blanks = {name for name, value in values.items() if _is_zero(value)}
    uses = Counter(n.id for n in nodes if isinstance(n, ast.Name))
    returned = Counter(getattr(item, "id", "") for item in items)
    untouched = {name for name in blanks if uses[name] == returned[name] + 1}
    unchanged = routine.parameters.keys() - values.keys()
    is_a_part = claims_a_derivative(routine) or claims_a_value(routine)
    return is_a_part and bool(untouched & {*returned}) and {*returned} <= untouched | unchanged


def _is_zero(node: ast.expr) -> bool:
    is_of_zeros = isinstance(node, ast.Call) and "zeros" in ast.unparse(node.func)
    return is_of_zeros or getattr(node, "value", None) == 0


def has_feedback(routine: Routine, loop: Loop) -> bool:
    """Whether the loop moves something by an amount that depends on it."""
    return any(moved & routine.sources(variables_in(step)) for moved, step in moves(loop))


@lru_cache(maxsize=512)
def training_loops(routine: Routine) -> list[Loop]:
    """The outermost loops with feedback; or the longest, if the routine says that it trains."""
    loops = [node for node in ast.walk(routine.node) if isinstance(node, Loop)]
    if own := [loop for loop in loops if has_feedback(routine, loop)]:
        inner = {n for loop in own for n in ast.walk(loop) if n is not loop}
        branches = [n for n in ast.walk(routine.node) if isinstance(n, ast.If) and n not in inner]
        optional = {n for branch in branches for n in ast.walk(branch)}
        # Only where options choose among them does a later loop come first.
        return [loop for loop in own if loop is own[0] or {own[0], loop} <= optional - inner]
    takes_data = len(routine.required) > 1 or routine.maker is not None
    is_named = names.trains(routine.own_name) or any(map(names.is_iterations, routine.parameters))
    if takes_data and is_named and not names.tries_settings(routine.own_name):
        return sorted(loops, key=lambda loop: loop.lineno - (loop.end_lineno or 0))[:1]
    return []


def draws_samples(routine: Routine) -> bool:
    return bool(routine.words & _DRAW_SAMPLES)


def picks_samples(derivative: Routine, loss: Routine) -> bool:
    """Whether it may use only some of the samples that the loss does, by chance or by an index."""
    own = (name for name in derivative.required if name not in loss.parameters)
    is_indexed = any(usage.is_an_index(derivative, name) for name in own)
    return claims_a_derivative(derivative) and (is_indexed or draws_samples(derivative))


def may_fit(routine: Routine) -> bool:
    """Whether it may find weights from data, as a closed form or a library's solver does."""
    solves = routine.words & {"solve", "lstsq", "inv", "pinv", "minimize"}
    is_named = names.has_another_job(routine.own_name) or names.parts_of(routine.own_name)
    return len(routine.required) > 1 and (
        names.trains(routine.own_name)
        or bool(solves and not is_named and len(routine.required) > 2)
    )


def is_trainer(routine: Routine) -> bool:
    return bool(training_loops(routine)) and not (takes_a_derivative(routine) or has_rules(routine))
