"""Changes to a solution's inputs, so that no mistake hides and right code stays in its domain."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from proofs.checker.discover import model_names
from proofs.checker.inputs.experiment import Experiment, Failure, Values, leaves
from proofs.checker.inputs.hints import TINY, _Sampler
from proofs.checker.inputs.other_forms import with_one_hot_labels
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import (
    GLOBALS,
    Array,
    Constant,
    Container,
    Number,
    Path,
    Specs,
    as_array,
    constant,
)
from proofs.checker.solution.questions import name_of, optional_items

_RATE, _ROUNDS = 0.3, 3  # so that a wrong step shows in the weights
_MOST_AXES = 10  # of one size, whose subsets are tried


def runs(experiment: Experiment, must_be_finite: bool = True) -> bool:
    with suppress(Failure):
        result = experiment.run(experiment.values(0)).results[-1]
        return not must_be_finite or all(np.isfinite(a).all() for _, a in leaves(result, ()))
    return False


def matched(experiment: Experiment) -> Experiment:
    """With an argument such as `dw` shaped like its `w`, and with a sampler for a data set."""
    arrays = {p: s for p, s in experiment.specs.items() if isinstance(s, Array)}
    by_name = {re.sub(r"[\W_]", "", name_of(path).lower()): spec for path, spec in arrays.items()}
    stems = {path: model_names.differentiated(name_of(path)) for path in arrays}
    weights = next(
        (s for p, s in arrays.items() if model_names.any_role_of(name_of(p)) == "w"), None
    )
    like = {
        path: by_name.get(stem) if stem else weights
        for path, stem in stems.items()
        if stem is not None
    }
    changes: Specs = {path: Array(spec.shape) for path, spec in like.items() if spec}
    return experiment.changed(changes | samplers(experiment.routines[-1], experiment.last))


def samplers(routine: Routine, step: int) -> Specs:
    """For each argument that it draws samples from."""
    attributes = [n for n in routine.nodes if isinstance(n, ast.Attribute)]
    return {
        (step, name): constant(_Sampler())
        for name in routine.required
        for node in attributes
        if getattr(node.value, "id", "") in routine.aliases(name) and "sample" in node.attr.lower()
    }


def with_a_positive_array(experiment: Experiment) -> Iterator[Experiment]:
    """A call's zeros or ones may stand for a variance, which fresh normal values do not suit."""
    for path, spec in experiment.specs.items():
        if isinstance(spec, Array) and spec.kind == "real":
            yield from filter(runs, [experiment.changed({path: replace(spec, kind="probability")})])


def with_whole_labels(experiment: Experiment) -> Experiment:
    """With a label for each score or sample, where fewer were only broadcast across a matrix."""
    arrays = {p: s for p, s in experiment.specs.items() if isinstance(s, Array)}
    matrix = next(([*spec.shape] for spec in arrays.values() if len(spec.shape) == 2), [])
    others: list[Experiment] = []
    for path, spec in arrays.items() if len(arrays) == 2 and matrix else ():
        if spec.shape[1:] == (1,):
            others += with_one_hot_labels(experiment)
        elif not spec.shape and model_names.any_role_of(name_of(path)) == "y":
            others.append(experiment.changed({path: Array((matrix[0],), "index", matrix[1])}))
    return next(filter(runs, others), experiment)


def told_apart(experiment: Experiment) -> Experiment:
    """With other sizes wherever two are equal, or a layer has one unit, for no reason."""
    has_labels = any(model_names.any_role_of(name_of(path)) == "y" for path in experiment.specs)
    for size in sorted({size for _, _, size in _axes(experiment)}):
        axes = [(path, axis) for path, axis, own in _axes(experiment) if own == size]
        axes = (
            axes if size > 1 else [(p, axis) for p, axis in axes if axis is None and not has_labels]
        )
        counts = range(1, len(axes) + (size == 1)) if len(axes) <= _MOST_AXES else ()
        new = min({*range(4, 99)} - {own for _, _, own in _axes(experiment)})
        # A slice or an index can let one of two tied sizes grow or shrink, but not do both.
        subsets = (some for k in counts for some in combinations(axes, k))
        sizes = (new, 2 + (size == 2), 23)
        if some := next(
            (s for s in subsets if all(runs(_resized(experiment, s, n)) for n in sizes)), None
        ):
            return told_apart(_resized(experiment, some, new))
    return experiment


def _axes(experiment: Experiment) -> Iterator[tuple[Path, int | None, int]]:
    """Those of its vectors and matrices, and the sizes that constructors are given."""
    for path, spec in experiment.specs.items():
        if isinstance(spec, Array) and len(spec.shape) < 3:
            yield from ((path, axis, size) for axis, size in enumerate(spec.shape))
        elif isinstance(spec, Constant) and type(spec.value) is int and spec.value > 0:
            is_a_size = model_names.any_role_of(name_of(path)) in ("d", "hidden", "classes")
            yield from [(path, None, spec.value)] * (
                is_a_size and experiment.routines[path[0]].is_maker
            )


def _resized(
    experiment: Experiment, axes: Sequence[tuple[Path, int | None]], size: int
) -> Experiment:
    specs: dict[Path, Any] = dict(experiment.specs)
    for path, axis in axes:
        shape = (
            ()
            if axis is None
            else (*specs[path].shape[:axis], size, *specs[path].shape[axis + 1 :])
        )
        specs[path] = replace(specs[path], shape=shape) if shape else constant(size)
    return experiment.changed(specs)


def narrowed(experiment: Experiment) -> Experiment:
    """An array whose negative entries are clipped before a logarithm holds probabilities."""
    values = experiment.values(0)

    def outputs(changed: Values) -> list[bytes]:
        return [a.tobytes() for _, a in leaves(experiment.run(values | changed).results[-1], ())]

    for path, spec in experiment.specs.items():
        if "log" in experiment.routines[path[0]].words and getattr(spec, "kind", "") == "real":
            with suppress(Failure):
                x = values[path]
                if x.min() < 0 and outputs({}) == outputs({path: np.minimum(x, 2 * x)}) != outputs(
                    {path: 0.9 * x}
                ):
                    return experiment.changed({path: Array(x.shape, "probability")})
    return experiment


def opened(specs: Specs) -> Specs:
    """With a path for each item of a dictionary of settings."""
    result = dict(specs)
    for path, spec in specs.items():
        if isinstance(spec, Constant) and isinstance(spec.value, dict):
            result[path] = Container("dict")
            result |= {(*path, key): constant(item) for key, item in spec.value.items()}
    return result


def filled(experiment: Experiment) -> Experiment:
    """With its dictionaries' optional items: settings, and what a call leaves for the next."""
    experiment = replace(experiment, specs=opened(experiment.specs))
    added: Specs = {}
    with suppress(Failure):
        run = experiment.run(experiment.values(0))
        for path in (p for p in run.arguments if experiment.specs[p] == Container("dict")):
            routine, result = experiment.routines[path[0]], run.results[path[0]]
            usual = optional_items(routine, path[1])
            # The state may come back in a copy of the dictionary.
            copies = (own for own in result if type(own) is dict) if type(result) is tuple else ()
            left = {k: item for own in copies for k, item in own.items() if k in usual}
            left |= run.arguments[path]
            plain = {k: node.value for k, node in usual.items() if isinstance(node, ast.Constant)}
            # A state may start as a plain 0, and be an array after one call.
            arrays = {k: item for k, item in left.items() if getattr(item, "ndim", 0)}
            for key, item in (plain | arrays).items():
                if type(item) is float:
                    added[*path, key] = Number(item if 0 < item <= TINY else Number.size)
                elif type(item) is int:
                    is_counted = left.get(key, item) != item
                    added[*path, key] = constant(item + _ROUNDS * is_counted)
                elif type(item) in (bool, str):
                    added[*path, key] = constant(item)
                elif (array := as_array(item)) is not None and array.ndim:
                    added[*path, key] = Array(array.shape, "probability")
    fuller = experiment.changed(
        {path: s for path, s in added.items() if path not in experiment.specs}
    )
    return fuller if runs(fuller) else experiment


def with_integers(experiment: Experiment) -> Experiment:
    """A number where the default is an integer, and which changes nothing, is no real number."""
    for path, spec in experiment.specs.items():
        parameters = experiment.routines[path[0]].parameters if path[0] != GLOBALS else {}
        usual = getattr(parameters.get(path[-1]), "default", None)
        if isinstance(spec, Number) and type(usual) is int:
            whole = experiment.changed({path: constant(usual)})
            with suppress(Failure):
                if _results(whole, whole.values(0)) == _results(experiment, experiment.values(0)):
                    return with_integers(whole)
    return experiment


def _results(experiment: Experiment, values: Values) -> list[bytes]:
    run = experiment.run(values)
    return [array.tobytes() for _, array in leaves([run.results[-1], run.state()], ())]


def settled(experiment: Experiment) -> Specs:
    """With steps that are long enough to see, and with no gap among the positional arguments."""
    specs = dict(experiment.specs)
    for path, spec in experiment.specs.items():
        role = model_names.any_role_of(path[-1].lstrip(".")) if isinstance(path[-1], str) else None
        if role == "rate" and isinstance(spec, Number):
            specs[path] = Number(max(spec.size, _RATE))
        elif role == "iterations" and spec == constant(1):
            specs[path] = constant(_ROUNDS)
        elif isinstance(spec, Constant) and any(
            "sample" in name.lower() for name in dir(spec.value)
        ):
            specs[path] = constant(_Sampler())  # a test's own data set cannot be sent to a student
    for index, routine in enumerate(experiment.routines):
        ordered = [p for p in routine.parameters.values() if p.kind != p.KEYWORD_ONLY]
        given = [place for place, p in enumerate(ordered) if (index, p.name) in specs]
        for parameter in ordered[: max(given, default=0)]:
            specs.setdefault((index, parameter.name), constant(parameter.default))
    return specs
