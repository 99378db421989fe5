"""Finds the inputs of each function of a solution: from its own calls, and else by search."""

from __future__ import annotations

import ast
import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, filterfalse, islice
from typing import Any

import numpy as np

from proofs.checker.consistency.intent import AVERAGES
from proofs.checker.consistency.judgement import Judgement
from proofs.checker.consistency.partners import Forward
from proofs.checker.consistency.purpose import claims_a_derivative
from proofs.checker.consistency.starting_inputs import Starts
from proofs.checker.consistency.survey import Survey
from proofs.checker.consistency.trials import Trial
from proofs.checker.demands import Demands
from proofs.checker.discover import model_names
from proofs.checker.inputs.earlier_calls import label, returned
from proofs.checker.inputs.experiment import Experiment, Run, leaves
from proofs.checker.inputs.hints import LAYOUTS, Hints, K
from proofs.checker.inputs.recorded import Calls, distinct_calls
from proofs.checker.inputs.repair_search import Search
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import (
    Array,
    Path,
    Result,
    Specs,
    as_array,
    constant,
    described,
)
from proofs.checker.inputs.written_shapes import written_shapes
from proofs.checker.load.exceptions import explained
from proofs.checker.load.submission import Submission
from proofs.checker.solution.plain_shapes import is_accidental, plainly_shaped
from proofs.checker.solution.questions import name_of
from proofs.checker.solution.variations import (
    matched,
    narrowed,
    runs,
    told_apart,
    with_a_positive_array,
    with_whole_labels,
)

_SECONDS, _TRIES, _MOST_RUNS = 60, 900, 10


class SolutionInputs:
    def __init__(self, submission: Submission, demands: Demands) -> None:
        first = _Survey(submission, demands, {})
        self.survey = _Survey(submission, demands, _inner_calls(first))
        self.partners, self.trials = self.survey.partners, self.survey.trials
        self._obstacles: dict[Routine, str] = {}
        self._calls = distinct_calls(submission, self.survey.routines)

    def caches(self) -> dict[str, list[Path]]:
        """The items of a forward pass's result that only carry values to its backward pass."""
        found: dict[str, list[Path]] = {}
        for routine in self.survey.routines:
            items = [(k,) for k in range(1, routine.most_results)]
            found[routine.name] = [
                k for k in items if _is_cache(label(routine, k)) or _is_saved(routine, k)
            ]
        for trial in self.trials.values():
            experiment = trial.experiment
            run = experiment.run(trial.point(0))
            taken = (
                (p[1], s.path)
                for p, s in experiment.specs.items()
                if p[0] == experiment.last and isinstance(s, Result)
            )
            for name, source in taken:
                is_named = _is_cache(name) and source[1:] not in ((), (0,))
                if is_named or as_array(run.result(source)) is None:
                    found.setdefault(experiment.routines[source[0]].name, []).append(source[1:])
        return {name: [*dict.fromkeys(paths)] for name, paths in found.items() if paths}

    def experiments(self, routine: Routine) -> Iterator[Experiment]:
        """The best attested first."""
        partners, trials = self.partners, self.trials.values()
        for trial in sorted(trials, key=lambda own: own.routine is not routine):
            if routine in trial.experiment.routines:
                yield _up_to(self._as_called(trial.experiment), routine)
        judgement = self.survey.judgements.get(routine)
        found = judgement.comparison if judgement else None
        is_for_one = found and found.is_for_one
        is_claimed = claims_a_derivative(routine) or (found and found.trial.partner is routine)
        is_opposed = judgement and ((judgement.is_opposed and is_claimed) or is_for_one)
        if is_opposed and not self.is_attested(Experiment().then(routine)):
            return  # it contradicts itself on the inputs that were found, so they may not suit it
        alone = chain(
            partners.forward(routine).runs,
            _first(partners.search(partners.starts.of(routine), _TRIES)),
        )
        later = (
            found
            for trial in trials
            if trial.routine.maker is routine.maker
            for found in self._after(trial, routine)
        )
        # A method with state is best tried on an object that has been through both its passes.
        order = chain(later, alone) if self._has_state(routine) else chain(alone, later)
        for experiment, run in order:
            if why := _implausibility(run, partners.starts.calls_of(routine)):
                self._obstacles.setdefault(routine, why)
                continue
            is_given = partners.starts.calls_of(routine) or partners.hints(routine).shapes
            whole = experiment if is_given else with_whole_labels(experiment)
            yield narrowed(whole if self.is_attested(experiment) else told_apart(whole))

    def _has_state(self, routine: Routine) -> bool:
        """Whether it is a method that may use what its object's other methods leave behind."""
        siblings = {r for r in self.survey.routines if r.maker is routine.maker} - {routine}
        is_left = any(name[1:] in routine.words for other in siblings for name in other.stored)
        return bool(routine.maker) and (is_left or routine.moves_weights or not routine.required)

    def obstacle(self, routine: Routine) -> str:
        """Why it has no experiments."""
        judgement, search = self.survey.judgements.get(routine), self.partners.searched(routine)
        if routine in self._obstacles:
            return self._obstacles[routine]
        if judgement and judgement.doubt:
            return judgement.doubt.removesuffix(", so read it by hand").partition("; give --")[0]
        if search and search.furthest and not search.runs:
            return f"at best, it {explained(search.furthest.error, routine.submission)}"
        return "it gave no result"

    def _after(self, trial: Trial, routine: Routine) -> Iterator[tuple[Experiment, Run]]:
        """Such as an update, which needs the gradients first."""
        experiment = self._as_called(trial.experiment)
        before = Forward([(experiment, experiment.run(experiment.values(0)))])
        yield from islice(
            self.partners.search(self.partners.joined(before, routine), _TRIES // 6), 2
        )

    def _as_called(self, experiment: Experiment) -> Experiment:
        """A search may have found agreement only at special sizes, such as a single sample."""
        first = next(i for i, routine in enumerate(experiment.routines) if not routine.is_maker)
        for call in self.partners.starts.calls_of(experiment.routines[first])[::-1]:
            arrays: Specs = {(first, *p): s for p, s in call.items() if isinstance(s, Array)}
            if arrays.keys() <= experiment.specs.keys() and runs(
                called := experiment.changed(arrays)
            ):
                return narrowed(called)
        apart = told_apart(with_whole_labels(experiment))
        return narrowed(apart if self.obeys(apart) else experiment)

    def distinct_calls(self, routine: Routine) -> list[Specs]:
        calls = self._calls.get(getattr(routine.function, "__qualname__", ""), [])
        return [_overruled(call, self.partners.hints(routine)) for call in calls]

    def obeys(self, experiment: Experiment) -> bool:
        """Whether its arrays have the shapes that the teacher gave."""
        shapes = self.partners.hints(experiment.routines[-1]).shapes
        arrays = ((name_of(p), s) for p, s in experiment.specs.items() if isinstance(s, Array))
        return all(spec.shape == tuple(shapes.get(name, spec.shape)) for name, spec in arrays)

    def is_attested(self, experiment: Experiment) -> bool:
        """Whether a call, a docstring or the teacher gives the shapes."""
        routine = next(own for own in experiment.routines if not own.is_maker)
        hints = self.partners.hints(routine)
        is_given = hints._documented(LAYOUTS[0]) or any(map(hints.is_settled, routine.parameters))
        return bool(is_given or self.partners.starts.calls_of(routine))

    def other_rank(self, experiment: Experiment) -> Experiment | None:
        """Where nothing says whether a function of like arrays takes vectors or matrices."""
        arrays = experiment.arrays
        shapes = {spec.shape for spec in arrays.values()}
        if len(shapes) != 1 or len(shape := shapes.pop()) > 2:
            return None
        has_an_axis = any(
            getattr(node, "arg", "") == "axis" for node in experiment.routines[-1].nodes
        )
        if self.is_attested(experiment) and not (has_an_axis and len(shape) == 1):
            return None
        other = shape[:1] if shape[1:] else (*shape, K)
        return experiment.changed({path: replace(s, shape=other) for path, s in arrays.items()})


class _OwnCallsFirst(Starts):
    """The teacher's own calls say what the arguments are, where a name only suggests it."""

    def calls_of(self, routine: Routine) -> list[Specs]:
        return [_overruled(call, self.hints(routine)) for call in super().calls_of(routine)]

    def of(self, routine: Routine) -> Iterator[Experiment]:
        calls = [
            {p: s for p, s in own.items() if isinstance(s, Array)} for own in self.calls_of(routine)
        ]

        def is_recorded(start: Experiment) -> bool:
            given = {path[1:]: spec for path, spec in start.specs.items() if path[0] == start.last}
            return any(own and own.items() <= given.items() for own in calls)

        usual = [*map(matched, super().of(routine))]
        plain = plainly_shaped(usual[0], self.hints(routine))
        for start in filter(is_recorded, usual):
            yield from [start] if runs(start) else [start, *with_a_positive_array(start)]
        yield from plain if is_accidental(usual[0]) else ()
        yield from filterfalse(is_recorded, usual)
        yield from plain


class _Survey(Survey):
    """Every function needs inputs of its own, even where a caller vouches for it."""

    def __init__(self, submission: Submission, demands: Demands, calls: Calls) -> None:
        super().__init__(submission, demands)
        starts = self.partners.starts = _OwnCallsFirst(
            submission, self.routines, self.partners.hints
        )
        if self.routines:
            starts.calls = calls | starts.calls
        self.run(_SECONDS)
        self.finish((), _SECONDS)
        self.partners.deadline = np.inf

    def _is_judged_elsewhere(self, method: Routine) -> bool:
        return method in self.judgements

    def _record(self, routine: Routine, judgement: Judgement) -> None:
        super()._record(routine, judgement)
        self.through.clear()

    @property
    def trials(self) -> dict[Routine, Trial]:
        """Those in which a derivative agrees, which shows that the inputs are as meant.

        Agreement for a single sample alone does not. A layer that averages its weights' gradients
        shows it all the same.
        """
        return {
            routine: found.trial
            for routine, own in self.judgements.items()
            if (found := own.comparison) and not found.is_for_one
            if found.is_agreement or (found.rank.agreed and AVERAGES in (own.doubt or ""))
        }


def _overruled(call: Specs, hints: Hints) -> Specs:
    """With the shapes and the values that the teacher gave, in place of its own."""
    specs = dict(call)
    for path, spec in call.items():
        if not isinstance(value := hints.roles.get(name := name_of(path), ""), str):
            specs[path] = constant(value)
        elif name in hints.shapes and spec != constant(None):
            like = spec if isinstance(spec, Array) else Array(())
            specs[path] = replace(like, shape=tuple(hints.shapes[name]))
    return {p: s for p, s in specs.items() if len(p) == 1 or specs[p[:1]] == call[p[:1]]}


def _inner_calls(survey: _Survey) -> Calls:
    """What the functions that agree with themselves hand to their helpers."""
    calls: Calls = {}

    def record(frame: Any, event: str, _: Any) -> None:
        code, path = frame.f_code, survey.submission.path
        if event == "call" and code.co_filename == frame.f_back.f_code.co_filename == path:
            given = {
                n: frame.f_locals.get(n)
                for n in code.co_varnames[: code.co_argcount]
                if n != "self"
            }
            specs = {p: s for name, value in given.items() for p, s in described(value, (name,))}
            for name, value in given.items():
                if getattr(specs[name,], "kind", "") == "real" and (
                    kind := _kind_of(as_array(value))
                ):
                    specs[name,] = Array(tuple(value.shape), kind)
            calls.setdefault(code.co_qualname, [specs])

    for trial in sorted(survey.trials.values(), key=lambda trial: -len(trial.routine.reached)):
        experiment = told_apart(trial.experiment)
        values = Trial(experiment, trial.forward).point(0)
        sys.setprofile(record)
        try:
            experiment.run(values)
        finally:
            sys.setprofile(None)
    return calls


def _kind_of(array: Any) -> str | None:
    """Of a value that was computed from normal ones, which are seldom all between 0 and 1."""
    if array.size < 4 or not 0 < array.min() <= array.max() < 1:
        return None
    axes = {"simplex": -1, "column simplex": 0}
    return next((k for k, axis in axes.items() if np.allclose(array.sum(axis), 1)), "probability")


def _first(search: Search) -> Iterator[tuple[Experiment, Run]]:
    yield from islice(search, _MOST_RUNS)


def _is_cache(name: str) -> bool:
    return model_names.any_role_of(name) == "cache"


def _is_saved(routine: Routine, keys: Path) -> bool:
    """Whether an item of a result is a bundle that hands an argument on as it came."""
    if not model_names.claims_a_value(routine.own_name) and routine.moves_weights:
        return False  # it is an optimiser's state
    node = returned(routine, keys)[0]
    bound = (n for n in ast.walk(routine.node) if isinstance(n, ast.Name))
    kept = routine.parameters.keys() - {n.id for n in bound if isinstance(n.ctx, ast.Store)}
    match node:
        case ast.Tuple(items) | ast.List(items) | ast.Dict(values=items):
            return any(getattr(item, "id", None) in kept for item in items)
        case ast.Call(ast.Name("dict"), keywords=keywords):
            return any(getattr(keyword.value, "id", None) in kept for keyword in keywords)
    return False


def _implausibility(run: Run, calls: list[Specs]) -> str | None:
    """Why inputs on which a function runs cannot be those that it is for."""
    experiment = run.experiment
    routine, specs = experiment.routines[-1], experiment.specs
    made_up = [path for path, spec in specs.items() if isinstance(spec, Array)]
    if claims_a_derivative(routine):
        for path in made_up:
            is_state = path[1][0] == "." and model_names.any_role_of(path[1][1:]) not in ("w", "b")
            if is_state or (_is_cache(path[1]) and _has_a_forward_pass(routine)):
                return f"it ran only on a made-up {name_of(path)}, and not after its forward pass"
    for name in routine.required if calls else ():
        is_an_array = all(getattr(call.get((name,)), "shape", ()) for call in calls)
        if is_an_array and not np.ndim(as_array(run.arguments.get((experiment.last, name)))):
            return f"it ran only where {name} is no array, as it is in the solution's own call"
    for name, axes in written_shapes(routine).items():
        array = as_array(run.arguments.get((experiment.last, name)))
        if array is not None and array.ndim != len(axes) > 2:
            return f"it ran only where {name} is not shaped as its docstring says"
    return "it ran only where a row was broadcast against a column" if _is_spread(run) else None


def _has_a_forward_pass(routine: Routine) -> bool:
    """Whether the file has one that is named for the same layer."""
    subject, others = model_names.subject_of(routine.own_name), routine.submission.objects
    return any(
        model_names.claims_a_value(name) and model_names.subject_of(name) == subject
        for name in others
    )


def _is_spread(run: Run) -> bool:
    """Whether a row was broadcast against a column, which says that the shapes are not as meant."""
    given = {array.shape for array in run.values.values()}
    if run.experiment.routines[-1].words & {"outer", "dot", "einsum"}:
        return False
    pairs = [
        (a, b)
        for a in given
        for b in given
        if len(a) == 2 and a[1] == 1 < a[0] and b[-1:] > (1,) and math.prod(b) == b[-1]
    ]
    made = {array.shape for _, array in leaves(run.results[-1], ())} - given
    is_product = any(isinstance(node, ast.MatMult) for node in run.experiment.routines[-1].nodes)
    return not is_product and any((a[0], b[-1]) in made for a, b in pairs)


def _up_to(experiment: Experiment, routine: Routine) -> Experiment:
    last = experiment.routines.index(routine)
    specs = {path: spec for path, spec in experiment.specs.items() if path[0] <= last}
    return Experiment(experiment.steps[: last + 1], specs)
