"""Tries a derivative that agrees on other options, sizes and ranges, where a mistake may hide."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from proofs.checker.consistency.comparison import CAREFULLY, GLANCE, compare
from proofs.checker.consistency.judgement import Judgement, judged
from proofs.checker.consistency.partners import Partners
from proofs.checker.consistency.purpose import has_rules
from proofs.checker.consistency.trials import Autodiff, Trial
from proofs.checker.discover import names
from proofs.checker.inputs.experiment import STATE, Failure
from proofs.checker.inputs.specs import Array, Constant, Number, Same, Specs, constant
from proofs.checker.inputs.written_shapes import K, N, written_shapes
from proofs.checker.load.assignments import variables_in
from proofs.checker.load.exceptions import explained

_CLIPS = ("clip", "clamp", "minimum", "maximum")
_AXES = ("axis", "dim")


class Suits(Enum):
    """How well some inputs are known to suit the code, and so what a disagreement there shows."""

    SURELY = auto()  # it is a fault
    LIKELY = auto()  # it is a fault if a known mistake explains it
    IF_THE_REST_AGREES = auto()  # and only if the other derivatives are right there
    PERHAPS = auto()  # it only withholds the verdict


@dataclass(frozen=True)
class Retrial:
    change: Specs
    when: str  # completes "it does not agree ..."
    suits: Suits = Suits.LIKELY


def on_other_inputs(judgement: Judgement, trial: Trial, partners: Partners) -> Judgement:
    """The judgement of what agrees in `trial`, with what its variations add."""
    derivatives = len(judgement.comparison.agreed) if judgement.comparison else 0
    variations = *_ranges(trial), *_options(trial, partners), *_batches(trial), *_sizes(trial)
    for variation in (
        *_fractions(trial),
        *_repeats(trial),
        *variations,
        *_units(trial),
        *_thresholds(trial),
    ):
        other = type(trial)(trial.experiment.changed(variation.change), trial.forward, trial.roles)
        with suppress(Failure):
            if variation.suits is Suits.PERHAPS:
                if _fails_only_backwards(other, derivatives):
                    return _doubted(judgement, variation)
                continue
            glance = compare(other, *GLANCE)
            judgement.retrials += [other] * glance.is_agreement
            if not glance.opposed or (_only_detaches(trial) and _has_the_same_value(trial, other)):
                continue
            is_unsure = variation.suits is Suits.IF_THE_REST_AGREES
            is_of_an_array = any(isinstance(spec, Array) for spec in variation.change.values())
            is_alone = is_unsure and not glance.rank.agreed
            if (is_alone and is_of_an_array) or not (found := judged(compare(other, *CAREFULLY))):
                continue
            if faults := [
                f for f in found.findings if f.mistake or variation.suits is Suits.SURELY
            ]:
                if is_alone:
                    judgement = _doubted(judgement, variation)
                    continue
                faults = [replace(f, message=f"{f.message}, {variation.when}") for f in faults]
                return replace(judgement, findings=faults)
            if is_of_an_array and not (found.agrees or is_unsure):
                judgement = _doubted(judgement, variation)
    return replace(judgement, doubt=judgement.doubt or _failing_default(trial))


def _failing_default(trial: Trial) -> str | None:
    """A loss module that the search could run only by replacing a default of None."""
    experiment = trial.experiment
    maker = experiment.routines[0]
    for name, parameter in maker.parameters.items() if isinstance(trial, Autodiff) else ():
        if maker.is_maker and parameter.default is None and (0, name) in experiment.specs:
            usual = experiment.changed({(0, name): constant(None)})
            try:
                usual.run(usual.values(0))
            except Failure as failure:
                if failure.step and "NoneType" in str(failure.error):
                    error = explained(failure.error, maker.submission)
                    return f"with the default {name}=None, it {error}, so read it by hand"
    return None


def without_a_detaching_option(trial: Trial, partners: Partners) -> Judgement | None:
    """Its agreement when an option is changed, if that option only tells autodiff what to skip."""
    if not _only_detaches(trial):
        return None
    for variation in _options(trial, partners):
        other = Autodiff(trial.experiment.changed(variation.change), trial.forward, trial.roles)
        with suppress(Failure):
            if _has_the_same_value(trial, other):
                found = judged(compare(other, *CAREFULLY))
                if found and found.agrees:
                    note = f"{trial.routine.name} has the whole gradient only {variation.when}"
                    return replace(found, notes=[*found.notes, note])
    return None


def _only_detaches(trial: Trial) -> bool:
    """With no rule of its own, autodiff is wrong only where it is told to skip something."""
    return isinstance(trial, Autodiff) and not has_rules(trial.routine)


def _has_the_same_value(first: Trial, second: Trial) -> bool:
    one, other = ([*own.outputs(own.point(0), 0).values()] for own in (first, second))
    return bool(np.allclose(one, other))


def _doubted(judgement: Judgement, variation: Retrial) -> Judgement:
    doubt = f"it does not agree {variation.when}, so read it by hand"
    return replace(judgement, doubt=doubt, is_of_a_setting=True)


def _fails_only_backwards(trial: Trial, derivatives: int) -> bool:
    """Whether the forward computation takes these inputs, and its derivatives do not follow."""
    outputs = trial.outputs(trial.point(0), 0).values()
    if not all(array.any() and np.isfinite(array).all() for array in outputs):
        return False
    try:
        found = compare(trial, *GLANCE)
    except Failure as failure:
        return failure.step == trial.experiment.last > trial.forward
    is_short = len(found.agreed) < derivatives
    return is_short and not compare(trial, *CAREFULLY).is_agreement


def _options(trial: Trial, partners: Partners) -> Iterator[Retrial]:
    """Those of its constructor and its own. A forward pass's may turn training off."""
    experiment, routine = trial.experiment, trial.routine
    for path in experiment.specs if trial.upstreams else ():
        if trial.role_of(path) == "rate":  # a layer may update its weights too early
            yield Retrial({path: Number()}, f"where {path[1]} is large", Suits.SURELY)
    takers = [(i, n) for i, r in enumerate(experiment.routines) for n in r.parameters if n in _AXES]
    for axis in (0, 1) if takers and not _only_detaches(trial) else ():
        along: Specs = dict.fromkeys(takers, constant(axis))
        yield Retrial(along, f"when {takers[0][1]} is {axis}", Suits.PERHAPS)
    for index, owner in enumerate(experiment.routines[: trial.forward + 1]):
        hints = partners.hints(owner)
        for name, parameter in owner.parameters.items():
            path = (index, name)
            if hints.is_settled(name):
                continue
            if owner.is_maker or owner is routine:
                options = [*partners.hints(routine).choices(name), *hints.choices(name)]
                now = getattr(experiment.specs.get(path), "value", None)
                now = now if parameter.default is parameter.empty else parameter.default
                options += [constant(not now)] * isinstance(now, bool)
                for option in dict.fromkeys(o for o in options if isinstance(o, Constant)):
                    yield Retrial({path: option}, f"when {name} is {option.value!r}")
                is_unused = parameter.default is None and path not in experiment.specs
                if is_unused and names.is_a_weighting(name) and not _only_detaches(trial):
                    for size in (N, K):  # one for each sample, or for each class
                        weights = Array((size,), "probability")
                        yield Retrial({path: weights}, f"when {name} is given")
            elif parameter.default is None and name in routine.parameters:
                if path not in experiment.specs:
                    weights = Array((N,), "probability")  # as for the samples
                    change: Specs = {path: weights, (experiment.last, name): Same(path)}
                    yield Retrial(change, f"when {name} is given")


def _fractions(trial: Trial) -> Iterator[Retrial]:
    """A fraction, where the search gave a small integer: 0 or 1 may switch a term off."""
    for path, spec in trial.experiment.specs.items():
        is_an_integer = isinstance(spec, Array) and spec.kind.startswith("index") and not spec.shape
        if is_an_integer and trial.role_of(path) != "y":
            yield Retrial({path: Number()}, f"where {trial.name_of(path)} is a fraction")


def _thresholds(trial: Trial) -> Iterator[Retrial]:
    """A setting below its default of 1 or more, where the code asks which side it is on."""
    tests = (n for n in trial.partner.nodes if isinstance(n, ast.Compare))
    compared = {name.lstrip(".") for test in tests for name in variables_in(test.left)}
    for path, spec in trial.experiment.specs.items():
        if isinstance(spec, Number) and spec.size > 1 and path[-1] in compared:
            yield Retrial(
                {path: Number()}, f"where {path[-1]} is under 1", Suits.IF_THE_REST_AGREES
            )


def _repeats(trial: Trial) -> Iterator[Retrial]:
    """Indices that recur, where the search drew each once."""
    for path, spec in trial.experiment.specs.items():
        if isinstance(spec, Array) and 2 < math.prod(spec.shape) <= spec.bound:
            if spec.kind.startswith("index") and trial.role_of(path) != "y":
                yield Retrial({path: replace(spec, bound=2)}, f"where {path[-1]} has repeats")


def _batches(trial: Trial) -> Iterator[Retrial]:
    """Several samples, where there was one: a lost 1/n does not show on that."""
    specs = trial.experiment.specs.items()
    data = {p: s for p, s in specs if isinstance(s, Array) and trial.role_of(p) in ("X", "y")}
    for axis in (0, 1) if data and all(len(s.shape) == 2 for s in data.values()) else ():
        if all(spec.shape[axis] == 1 for spec in data.values()):
            shapes = {p: (N, s.shape[1]) if axis == 0 else (s.shape[0], N) for p, s in data.items()}
            change: Specs = {path: replace(data[path], shape=s) for path, s in shapes.items()}
            yield Retrial(change, "for several samples", Suits.IF_THE_REST_AGREES)


def _sizes(trial: Trial) -> Iterator[Retrial]:
    """Oblong images, other strides and paddings, and a layer's loss on several outputs."""
    if isinstance(trial, Autodiff) or trial.routine is trial.partner:
        return
    specs = {p: s for p, s in trial.experiment.specs.items() if 0 <= p[0] <= trial.forward}
    arrays = {p: s for p, s in specs.items() if isinstance(s, Array) and s.shape}
    images = {p: s for p, s in arrays.items() if len(s.shape) == 4 and s.shape[2] > 1}
    for path, image in images.items():
        axis = next((k for k in (2, 1) if image.shape[k] == image.shape[k + 1] > 1), None)
        if axis and path == next(iter(images)):
            shape = tuple(size + 2 * (k == axis) for k, size in enumerate(image.shape))
            when = f"when {trial.name_of(path)} is not square"
            yield Retrial({path: replace(image, shape=shape)}, when, Suits.PERHAPS)
    for path, spec in specs.items() if images else ():
        if isinstance(spec, Constant) and type(spec.value) is int and spec.value <= 2:
            for value in {0, 1, 2} - {spec.value}:
                when = f"when {trial.name_of(path)} is {value}"
                yield Retrial({path: constant(value)}, when, Suits.PERHAPS)
    for path, spec in arrays.items() if trial.experiment.strangeness else ():
        for axis in (k for k, size in enumerate(spec.shape) if size == 1 and len(spec.shape) == 3):
            longer = replace(spec, shape=(*spec.shape[:axis], 4, *spec.shape[axis + 1 :]))
            yield Retrial({path: longer}, f"when {trial.name_of(path)} has shape {longer.shape}")
    is_a_layer = trial.routine.maker and len(trial.partner.required) == 2
    is_a_layer = is_a_layer and not written_shapes(trial.partner)
    if is_a_layer and len(arrays) == 2 and all(s.shape in ((N,), (N, 1)) for s in arrays.values()):
        wider: Specs = {path: replace(spec, shape=(N, K)) for path, spec in arrays.items()}
        yield Retrial(wider, "for several outputs", Suits.PERHAPS)


def _units(trial: Trial) -> Iterator[Retrial]:
    """Several units, where the search gave a layer one: a wrong axis does not show on that."""
    held = [array for path, array in trial.variables(0).items() if path[0] == STATE]
    if trial.upstreams and any(array.ndim > 1 and 1 in array.shape for array in held):
        for path, spec in trial.experiment.specs.items():
            is_a_size = path[0] >= 0 and trial.experiment.routines[path[0]].is_maker
            if is_a_size and spec == constant(1) and _widens(trial, {path: constant(K)}):
                when = f"when {trial.name_of(path)} is {K}"
                yield Retrial({path: constant(K)}, when, Suits.PERHAPS)


def _widens(trial: Trial, change: Specs) -> bool:
    """Whether a change gives the layer more weights."""
    other = Trial(trial.experiment.changed(change), trial.forward, trial.roles)
    with suppress(Failure):
        old, new = (sum(a.size for a in own.variables(0).values()) for own in (trial, other))
        return new > old
    return False


def _ranges(trial: Trial) -> Iterator[Retrial]:
    """With an input that reaches past the thresholds in the code, such as the 6 of a ReLU6."""
    if trial.partner.words & {"exp", "expit", "log", "tanh", "sigmoid", "softmax"}:
        return  # these saturate, and are tried at large scores in another way
    sides = (side for node in trial.partner.nodes + trial.routine.nodes for side in _bounds(node))
    values = (n.value for side in sides for n in ast.walk(side) if isinstance(n, ast.Constant))
    sizes = [abs(value) for value in values if isinstance(value, int | float)]
    if largest := max((size for size in sizes if 1.5 < size <= 100), default=0):
        for path, spec in trial.experiment.specs.items():
            if len(path) == 2 and isinstance(spec, Array) and spec.kind == "real" and spec.shape:
                wide = Array(spec.shape, "wide", round(2.5 * largest))
                yield Retrial({path: wide}, f"where {path[1]} is large", Suits.SURELY)
                return


def _bounds(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in _CLIPS:
        return node.args
    return node.comparators if isinstance(node, ast.Compare) else []
