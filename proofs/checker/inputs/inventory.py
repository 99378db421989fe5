"""Lists the routines of a submission, each as its users would call it."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from functools import partial, wraps
from typing import Any

from proofs.checker.discover.model_names import claims_a_derivative
from proofs.checker.inputs.routines import Routine, methods_of
from proofs.checker.load.submission import Submission


def routines(submission: Submission) -> list[Routine]:
    """Its functions, the methods of each class, and the inner functions that are handed on."""
    found: dict[Any, Routine] = {}
    for name, target in submission.objects.items():
        name = name.partition(".")[0]
        if inspect.isclass(target) and hasattr(target, "setup_context"):
            found[name] = Routine(name, _applied(target), submission)
        elif inspect.isclass(target):
            for method in methods_of(Routine(name, target, submission, is_maker=True)):
                found.setdefault(method.name, method)
        elif callable(target):
            found.setdefault(id(target), Routine(name, target, submission))
    for name, (factory, inner) in submission.factories.items():
        maker = Routine(name, factory, submission, is_maker=True)
        found |= {f: Routine(f"{name}.{f.__name__}", f, submission, maker) for f in inner}
    return [own for routine in found.values() for own in (routine, *_switched(routine))]


def _switched(routine: Routine) -> Iterator[Routine]:
    """The derivative that a function gives in place of its value, as in `tanh(x, deriv=True)`."""
    flags = (name for name, p in routine.parameters.items() if p.default is False)
    for flag in filter(claims_a_derivative, flags):
        if not routine.maker and routine.function and routine.most_results == 1:
            target = wraps(routine.target)(partial(routine.target, **{flag: True}))
            others = [p for name, p in routine.parameters.items() if name != flag]
            vars(target)["__signature__"] = inspect.Signature(others)
            yield Routine(f"{routine.name}({flag})", target, routine.submission)


def _applied(function: Any) -> Any:
    """An `autograd.Function` as its users call it, with the arguments of its forward pass."""

    @wraps(function.forward)
    def apply(*arguments: Any, **named: Any) -> Any:
        bound = apply.__signature__.bind(*arguments, **named)  # type: ignore[attr-defined]
        count = max(map([*apply.__signature__.parameters].index, bound.arguments), default=-1) + 1  # type: ignore[attr-defined]
        bound.apply_defaults()
        return function.apply(*bound.args[:count])  # its backward pass answers for each one given

    signature = inspect.signature(function.forward)
    parameters = [*signature.parameters.values()]["setup_context" not in vars(function) :]
    vars(apply).update(
        __signature__=signature.replace(parameters=parameters), backward=function.backward
    )
    return apply
