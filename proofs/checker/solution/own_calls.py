"""Each distinct call that the solution makes, as a change to a function's usual inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from proofs.checker.discover import model_names
from proofs.checker.inputs.experiment import Experiment
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import CONTINUOUS, Array, Constant, Path, Spec, Specs, constant
from proofs.checker.solution.questions import name_of
from proofs.checker.solution.variations import filled, opened, runs

_WIDEST = 99  # of a constructor's integers; a larger one is for real data
_NONE = constant(None)


def other_calls(
    usual: Experiment, calls_of: Callable[[Routine], list[Specs]]
) -> Iterator[tuple[str, Experiment]]:
    """Those that differ from the usual inputs, and how. An object is made to suit its method."""
    first = next(i for i, routine in enumerate(usual.routines) if not routine.is_maker)
    changes = [
        [_change(usual, step, call) for call in calls_of(usual.routines[step])]
        for step in range(first + 1)
    ]
    for own in changes:
        partners = [change for other in changes if other is not own for change in other]
        for change in (change for change in own if _said(usual, change)):
            for partner in ({}, *partners):
                both = partner | change
                if runs(called := filled(usual.changed(both)), must_be_finite=False):
                    yield _said(usual, both), called
                    break


def _change(usual: Experiment, step: int, call: Specs) -> Specs:
    """A container that is there already keeps the items that the call leaves out."""
    specs = opened({(step, *path): spec for path, spec in call.items()})
    change: Specs = {}
    for path, spec in specs.items():
        now = _now(usual, path)
        if isinstance(spec, Array):
            is_narrower = spec.kind == "real" and getattr(now, "kind", "") in CONTINUOUS
            kind = vars(now)["kind"] if is_narrower and len(spec.shape) == _rank(now) else spec.kind
            change[path] = replace(spec, kind=kind)
        elif isinstance(spec, Constant):
            change |= {path: spec} if _is_a_setting(usual, path, spec.value) else {}
        elif now == _NONE:
            change[path] = spec
    present = change.keys() | usual.specs.keys()
    return {path: s for path, s in change.items() if len(path) == 2 or path[:-1] in present}


def _rank(spec: Spec) -> int:
    return len(getattr(spec, "shape", ()))


def _default(usual: Experiment, path: Path) -> Any:
    parameter = usual.routines[path[0]].parameters.get(path[1])
    return parameter.default if parameter and len(path) == 2 else None


def _now(usual: Experiment, path: Path) -> Spec:
    return usual.specs.get(path, constant(_default(usual, path)))


def _is_a_setting(usual: Experiment, path: Path, value: Any) -> bool:
    """Whether it can be sent to a student, and is not drawn afresh for each question anyway."""
    if isinstance(value, list | tuple):
        return all(type(item) in (int, str) for item in value)
    if isinstance(value, float):
        default, role = _default(usual, path), model_names.any_role_of(name_of(path))
        is_chosen = isinstance(default, float) and value != default
        return _now(usual, path) == _NONE or (is_chosen and role not in ("w", "b", "rate"))
    if type(value) is int and usual.routines[path[0]].is_maker:
        return value <= _WIDEST
    return value is None or type(value) in (int, bool, str)


def _said(usual: Experiment, change: Specs) -> str:
    said = []
    for path, spec in change.items():
        now, name = _now(usual, path), name_of(path)
        if spec == now or (len(path) > 2 and _now(usual, path[:2]) == _NONE):
            continue
        if isinstance(spec, Constant):
            said.append(f"{name} is {spec.value!r}")
        elif now == _NONE or not isinstance(spec, Array):
            said.append(f"{name} is given")
        elif spec.shape != getattr(now, "shape", ()):
            said.append(f"{name} has shape {spec.shape}")
        elif isinstance(now, Array) and _family(spec) != _family(now):
            said.append(f"{name} is {spec.kind}")
    return " and ".join(said)


def _family(spec: Array) -> str:
    return "real" if spec.kind in CONTINUOUS else spec.kind.removesuffix(" from 1")
