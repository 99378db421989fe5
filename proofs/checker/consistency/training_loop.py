"""Searches for the inputs and the options on which a training loop's first step is judged."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from proofs.checker.consistency.activation_use import misused_activation
from proofs.checker.consistency.copies import is_a_mixture, with_copies_of_a_sample
from proofs.checker.consistency.judgement import Judgement, crashed
from proofs.checker.consistency.partners import Partners
from proofs.checker.consistency.purpose import has_feedback, training_loops
from proofs.checker.consistency.step_verdict import ONLY_LOWERS, OWN_GRADIENT, OWN_LOSS, judged_step
from proofs.checker.consistency.training_round import (
    NOT_ENTERED,
    Round,
)
from proofs.checker.consistency.training_step import (
    TrainingStep,
    is_a_weight,
    is_of_features,
    is_of_labels,
)
from proofs.checker.discover import names
from proofs.checker.inputs.experiment import Experiment, Failure
from proofs.checker.inputs.hints import D
from proofs.checker.inputs.other_forms import with_other_labels
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import CONTINUOUS, Array, Number, Spec, constant
from proofs.checker.load.assignments import variables_in
from proofs.checker.load.exceptions import explained, is_unavoidable

_MOST_UNSUITED = 150


def judged_training(
    routine: Routine, partners: Partners, judged: Mapping[Routine, Judgement]
) -> Judgement | None:
    """None if its loop moves no weights."""
    if not (found := _by_search(routine, partners, judged)):
        return None
    found = _in_the_second_round(_on_copies(found, judged), judged)
    if found.is_right:
        return _with_each_option(found, partners, judged)
    is_unexplained = found.steps and not any(finding.mistake for finding in found.findings)
    if is_unexplained and (finding := misused_activation(found.steps[0], judged)):
        return Judgement("by one step", ["training"], [finding], steps=found.steps)
    return found


def _on_copies(found: Judgement, judged: Mapping[Routine, Judgement]) -> Judgement:
    """A step on some of the samples is one on all of them, if all are copies of one."""
    is_open = (found.doubt and not found.is_opposed) or found.witness.endswith(ONLY_LOWERS)
    for step in (step for step in found.steps[:1] if is_open and step.has_batches):
        for experiment in with_copies_of_a_sample(step.experiment):
            own = judged_step(experiment, judged)
            # On such data a step may rightly be 0, or follow several losses.
            faults = {f.mistake for f in own.findings if f.kind != "unstable"} if own else set()
            if own and not own.doubt and faults <= {None, "sign", "does-not-learn"}:
                is_exact = not own.witness.endswith(ONLY_LOWERS)
                is_paired = not own.is_right or is_a_mixture(experiment, own.steps[0].change_on)
                return own if is_exact and is_paired else found
    return found


def _in_the_second_round(found: Judgement, judged: Mapping[Routine, Judgement]) -> Judgement:
    """A loop may step by what the round before it computed from the weights."""
    for step in found.steps[:1] if not found.is_right else ():
        if not all(map(is_a_weight, step.start)):
            own = judged_step(_for_rounds(step.experiment, 2), judged, skipped=1)
            if own and own.steps[0].start.keys() < step.start.keys():
                return own
    return found


def _with_each_option(
    found: Judgement, partners: Partners, judged: Mapping[Routine, Judgement]
) -> Judgement:
    """An option may choose another loss, or another loop."""
    first = found.steps[0]
    seen = [first.change(first.base)]
    for experiment, when in _options(first, partners):
        with suppress(Failure, KeyError, ValueError):
            step = TrainingStep(experiment, 0, first.skipped)
            change = step.change(step.base)
            if any(np.array_equal(change, own) for own in seen):
                continue
            seen.append(change)
            if not (own := judged_step(experiment, judged, first.skipped)):
                continue
            own = _on_copies(own, judged)
            # It may log one loss, whichever it is told to lower.
            if not own.loss and (faults := [f for f in own.findings if f.kind != "unstable"]):
                faults = [replace(f, message=f"{f.message}, {when}") for f in faults]
                return replace(own, findings=faults + found.findings)
            if own.doubt and (own.is_opposed or own.steps[0].base.loop != first.base.loop):
                return replace(own, doubt=f"{when}, {own.doubt}", findings=found.findings)
    return found


def _options(step: TrainingStep, partners: Partners) -> Iterator[tuple[Experiment, str]]:
    # One that is handed its objective may be told to maximise it.
    for index, owner in enumerate(
        [] if step.routine.called_parameters else step.experiment.routines
    ):
        for name in owner.parameters:
            is_free = not partners.hints(owner).is_settled(name)
            for option in partners.hints(step.routine).choices(name) if is_free else ():
                when = f"when {name} is {option.value!r}"
                yield step.experiment.changed({(index, name): option}), when


def _by_search(
    routine: Routine, partners: Partners, judged: Mapping[Routine, Judgement]
) -> Judgement | None:
    search = partners.search(
        map(_for_rounds, partners.starts.of(routine)), 600, invoke=Round(routine)
    )
    outcomes: list[tuple[Experiment, Judgement]] = []
    unsuited: list[Experiment] = []
    for experiment, _ in search:
        if not _is_suited(experiment):
            search.rank = (-1,)
            unsuited.append(experiment)
            if len(unsuited) > _MOST_UNSUITED:
                break
            continue
        with search.timed():
            outcome = judged_step(experiment, judged)
        if outcome and not outcome.agrees and _has_a_weight_for_each_sample(outcome.steps[0]):
            search.rank = (-1,)
            unsuited.append(experiment)
        elif outcome:
            search.rank = (1,)
            is_contested = any(own.findings for _, own in outcomes[:2])
            if outcome.agrees and is_contested and _has_special_features(experiment):
                why = "its step is right only for features of a special kind, so read it by hand"
                return Judgement(parts=["training"], doubt=why, is_opposed=True)
            if outcome.witness.endswith(OWN_LOSS) or (outcome.agrees and not is_contested):
                return outcome
            outcomes.append((experiment, outcome))
        if len(outcomes) > 5 or search.runs - len(unsuited) > 24:
            break
    if outcomes:
        experiment, outcome = next((o for o in outcomes[:2] if o[1].findings), outcomes[0])
        appeals = (
            judged_step(other, judged)
            for other in (*with_other_labels(experiment), *_with_two_weights(experiment))
        )
        is_strong = (OWN_LOSS, OWN_GRADIENT) if outcome.findings else ""
        return next(
            (a for a in appeals if a and a.agrees and a.witness.endswith(is_strong)), outcome
        )
    if found := [*filter(None, (judged_step(experiment, judged) for experiment in unsuited[:4]))]:
        why = "it ran only on features and labels that do not match; give --shape NAME=n,d"
        unsettled = Judgement(parts=["training"], doubt=why, is_opposed=bool(found[0].findings))
        return next((own for own in found if own.agrees), found[0] if found[0].doubt else unsettled)
    if search.furthest and str(search.furthest.error) == NOT_ENTERED:
        return None
    if search.runs or not search.furthest:
        return None
    error, submission = search.furthest.error, routine.submission
    if is_unavoidable(error, submission):
        return crashed(search.furthest, "training")
    if any(routine.calls(other) for other, own in judged.items() if "training" in own.parts):
        return None  # it only drives another
    movers = (other for other in partners.routines if routine.calls(other) and other.moves_weights)
    if (
        not any(has_feedback(routine, loop) for loop in training_loops(routine))
        and not any(movers)
        and not routine.maker
        and not any(map(names.is_rate, routine.parameters))
    ):
        return None  # only its name says that it trains
    why = f"no inputs were found on which it runs; at best, it {explained(error, submission)}"
    return Judgement(parts=["training"], doubt=why)


def _is_suited(experiment: Experiment) -> bool:
    """Whether the weights are any numbers, and the labels not just broadcast against the data."""
    specs = {p: s for p, s in experiment.specs.items() if isinstance(s, Array | Number)}
    if any(is_a_weight(path) and _is_discrete(spec) for path, spec in specs.items()):
        return False
    X, y = (
        next((getattr(s, "shape", ()) for p, s in specs.items() if is_wanted(p)), None)
        for is_wanted in (is_of_features, is_of_labels)
    )
    if X is None or y is None:
        return True
    return bool({*X} & {*y} - {1}) and len(y) - y.count(1) <= len(X)


def _has_a_weight_for_each_sample(step: TrainingStep) -> bool:
    """Whether flat features were taken both for one sample, and for one feature of several."""
    shapes = {
        array.shape for p, array in step.values.items() if is_of_features(p) or is_of_labels(p)
    }
    return any(array.ndim == 1 and shapes == {array.shape} for array in step.start.values())


def _has_special_features(experiment: Experiment) -> bool:
    """Such as features of 0 and 1, on which a wrong term may vanish."""
    return any(is_of_features(p) and _is_discrete(spec) for p, spec in experiment.specs.items())


def _is_discrete(spec: Spec) -> bool:
    return isinstance(spec, Array) and spec.kind not in CONTINUOUS


def _for_rounds(experiment: Experiment, count: int = 1) -> Experiment:
    """So that the routine goes on to return its loss."""
    loops = training_loops(experiment.routines[-1])
    header = {v for n in loops for v in variables_in(n.iter if isinstance(n, ast.For) else n.test)}
    counts = (p for p, s in experiment.specs.items() if type(getattr(s, "value", None)) is int)
    return experiment.changed({p: constant(count) for p in counts if {p[1], f".{p[1]}"} & header})


def _with_two_weights(experiment: Experiment) -> Iterator[Experiment]:
    """Code that sets w[0] and w[1] is for a line."""
    nodes = ast.walk(experiment.routines[-1].node)
    targets = (n for n in nodes if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store))
    if any(ast.unparse(target.slice).partition(",")[0].strip("(") == "1" for target in targets):
        arrays = ((p, s) for p, s in experiment.specs.items() if isinstance(s, Array))
        yield experiment.changed(
            {p: replace(s, shape=tuple(2 if k == D else k for k in s.shape)) for p, s in arrays}
        )
