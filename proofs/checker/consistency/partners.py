"""Finds inputs for a forward computation, and joins it to what may be its derivative."""

from __future__ import annotations

import ast
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from proofs.checker.consistency.purpose import claims_a_derivative, is_a_hessian, wholes
from proofs.checker.consistency.starting_inputs import Starts
from proofs.checker.consistency.trials import returned
from proofs.checker.demands import Demands
from proofs.checker.discover import model_names, names
from proofs.checker.inputs.earlier_calls import UNRELATED, candidates, kept_results, label
from proofs.checker.inputs.experiment import Experiment, Failure, Run
from proofs.checker.inputs.hints import Hints
from proofs.checker.inputs.moves import fitting_layouts, wirings
from proofs.checker.inputs.repair_search import Search
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import (
    GLOBALS,
    Array,
    Number,
    Same,
    Specs,
    as_array,
)
from proofs.checker.load.stand_ins import ACTIVATIONS
from proofs.checker.load.submission import Submission

_KEPT = 5  # ways of calling a forward computation


@dataclass
class Forward:
    """The ways found to run a routine, or a model and then its cost."""

    runs: list[tuple[Experiment, Run]] = field(default_factory=list)
    search: Search | None = None

    @property
    def gives_a_number(self) -> bool:
        """Whether one of its results may be a loss."""
        return any(a.size == 1 for e, run in self.runs for _, a in returned(run, e.last, 1))


class Partners:
    def __init__(
        self, submission: Submission, routines: Sequence[Routine], demands: Demands
    ) -> None:
        self.submission, self.routines, self.roles = submission, routines, demands.arguments
        self.hints = cache(lambda routine: Hints(routine, demands.arguments, demands.shapes))
        self._patience = 4 if any(r.library == "jax" for r in routines) else 1  # it compiles
        self.changes: dict[Any, Any] = {}  # of forward computations, which many trials share
        self.deadline = math.inf
        self.starts = Starts(submission, routines, self.hints)
        self._forwards: dict[tuple[Routine, ...], Forward] = {}

    def search(self, starts: Iterator[Experiment], tries: int, **options: object) -> Search:
        seconds = min((0.1 + tries / 900) * self._patience, self.deadline - time.process_time())
        return Search(starts, self.hints, tries, seconds, lambda: self.starts.made, **options)  # type: ignore[arg-type]

    def forward(self, *chain: Routine, tries: int = 900) -> Forward:
        known = self._forwards.get(chain)
        if known and (known.runs or not known.search or known.search.tries >= tries):
            return known
        starts = (
            self.joined(self.forward(*chain[:-1]), chain[-1])
            if chain[1:]
            else self.starts.of(chain[0])
        )
        found = self._forwards[chain] = Forward(search=(search := self.search(starts, tries)))
        partial: list[tuple[Experiment, Run]] = []
        for experiment, run in search:
            arrays = [a for _, a in returned(run, experiment.last, 1)]
            arrays = arrays or [as_array(run.result(p)) for p in kept_results(run, experiment.last)]
            result = run.results[-1]
            results = len(result) if isinstance(result, tuple | list) else 1
            is_whole = results >= chain[-1].most_results
            is_whole = is_whole and not all(a.size > 1 and np.all(a == 1) for a in arrays)
            if (
                arrays and not is_whole
            ):  # a flag or a label of None cut it short, or it has one class
                partial += [(experiment, run)] * all(np.isfinite(array).all() for array in arrays)
                search.rank = (-1,)
                if search.runs > 60:
                    break
            elif arrays and all(np.isfinite(array).all() for array in arrays):
                found.runs.append((experiment, run))
                search.rank, search.tries = (1,), min(search.tries, search.tried + 12)
            elif search.runs > 30 or (result is None and not arrays and search.runs > 3):
                break
            elif not arrays:
                search.rank = (-1,)
            if len(found.runs) >= (
                1 if experiment.library == "jax" else _KEPT
            ):  # it compiles for each
                break
        if "loss" in names.parts_of(chain[-1].own_name) and not found.gives_a_number:
            found.runs[:0] = [own for e, _ in found.runs[:1] for own in _with_a_setting(e)]
        for experiment, _ in found.runs[:1] if len(chain) == 1 else ():
            self.starts.known.append(
                {p[1:]: s for p, s in experiment.specs.items() if p[0] == experiment.last}
            )
        found.runs = found.runs or partial[:_KEPT]
        return found

    def remember(self, agreeing: Experiment, forward: int) -> None:
        """Inputs on which a derivative agrees are the first to try for the rest of the file."""
        specs = {path: spec for path, spec in agreeing.specs.items() if path[0] <= forward}
        own = Experiment(agreeing.steps[: forward + 1], specs, agreeing.strangeness)
        self.starts.proven.append(agreeing)
        if known := self._forwards.get(tuple(r for r in own.routines if not r.is_maker)):
            with suppress(Failure):
                others = [pair for pair in known.runs if pair[0].key != own.key]
                known.runs = [(own, own.run(own.values(0))), *others]

    def searched(self, routine: Routine) -> Search | None:
        return self._forwards.get((routine,), Forward()).search

    def rewired(self, experiment: Experiment) -> Iterator[Experiment]:
        """With an argument of the last call taken from elsewhere, such as the output."""
        with suppress(Failure):
            run = experiment.run(experiment.values(0), experiment.last - 1)
            for name in experiment.routines[-1].required:
                path = (experiment.last, name)
                yield from (
                    experiment.changed({path: wire})
                    for _, wire in wirings(experiment, run, path)[:6]
                )

    def joined(self, forward: Forward, routine: Routine) -> Iterator[Experiment]:
        """Each way to run the forward computation, with a call that takes what it can from it."""
        for is_by_position in (False, True):
            for experiment, run in forward.runs:
                longer = experiment.then(routine)
                fresh = self.starts.filled(
                    longer, experiment.last + 1, dict(fitting_layouts(experiment)[0])
                )
                fresh |= _namesakes(experiment, routine)
                wired = longer.changed(fresh).changed(self._wires(longer, run, is_by_position))
                yield from [wired, *self._with_labels_like_outputs(wired, run)]

    def _with_labels_like_outputs(self, experiment: Experiment, run: Run) -> Iterator[Experiment]:
        """A model that fixes its own number of outputs fixes the shape of the labels."""
        hints, last = self.hints(experiment.routines[-1]), experiment.last
        _, output = next(returned(run, run.experiment.last, 1), (None, np.zeros(())))
        for name in experiment.routines[-1].required if output.ndim == 2 else ():
            spec = experiment.specs.get((last, name))
            if isinstance(spec, Array) and hints.role(name) == "y" and not hints.is_settled(name):
                axes = {"one-hot": 1, "column one-hot": 0}
                kinds = (k for k, axis in axes.items() if np.allclose(output.sum(axis), 1))
                yield experiment.changed({(last, name): Array(output.shape, next(kinds, "binary"))})

    def _wires(self, experiment: Experiment, run: Run, is_by_position: bool) -> Specs:
        routine, index = experiment.routines[-1], experiment.last
        hints, wires = self.hints(routine), dict[tuple, object]()
        options = [
            (cost, (index, name), spec)
            for name in routine.parameters
            for cost, spec in candidates(experiment, run, (index, name))
            if cost < UNRELATED
            or (name in routine.required and hints.role(name) not in ("y", "rate", "l2"))
            if name in routine.required or cost < 0.7
        ]
        if {"outputs", "scores"} & {*map(hints.role, routine.required)}:  # so y is no output
            options = [o for o in options if hints.role(o[1][1]) != "y" or isinstance(o[2], Same)]
        if is_by_position:
            options = [
                (cost - UNRELATED * isinstance(spec, Same), p, spec) for cost, p, spec in options
            ]
        for _, path, spec in sorted(options, key=lambda option: option[0]):
            if path not in wires and spec not in wires.values():
                wires[path] = spec
        return wires  # type: ignore[return-value]

    @cached_property
    def activations(self) -> list[Routine]:
        """For a derivative whose function is imported."""
        return [Routine(f"the usual {name}", f, self.submission) for name, f in ACTIVATIONS.items()]

    def likely(self, derivative: Routine) -> list[Routine]:
        """The routines that it may be the derivative of, the likeliest first."""
        is_named = claims_a_derivative(derivative)
        others = [
            other
            for other in self.routines
            if other is not derivative and other.computes and not other.calls(derivative)
            if not names.trains(other.own_name) or model_names.claims_a_value(other.own_name)
            if model_names.may_differentiate(derivative.own_name, other.own_name)
            if other.maker in (None, derivative.maker)
            if is_named or not wholes(other, self.routines)
            if is_a_hessian(derivative) or not _gives_only_derivatives(other)
        ]
        return sorted(others, key=lambda other: -affinity(derivative, other, self.routines))


def _gives_only_derivatives(routine: Routine) -> bool:
    """As a booster's objective does."""
    results = [label(routine, (k,)) for k in range(routine.most_results)]
    return len(results) > 1 and all(map(model_names.claims_a_derivative, results))


def _namesakes(forward: Experiment, routine: Routine) -> Specs:
    """A global that the script left unset stands for the forward pass's argument of that name."""
    submission = routine.submission
    unset = (routine.words & {*submission.variables}) - submission.space.keys()
    arguments = (path for path in forward.specs if len(path) == 2 and path[0] >= 0)
    return {(GLOBALS, path[1]): Same(path) for path in arguments if path[1] in unset}


def _with_a_setting(experiment: Experiment) -> Iterator[tuple[Experiment, Run]]:
    """The runs in which a loss is one number, since an argument of no known name is one too."""
    for path, spec in experiment.specs.items():
        if len(path) == 2 and isinstance(spec, Array) and not model_names.any_role_of(path[1]):
            with suppress(Failure):
                other = experiment.changed({path: Number()})
                if (own := Forward([(other, other.run(other.values(0)))])).gives_a_number:
                    yield from own.runs


def affinity(derivative: Routine, forward: Routine, routines: Sequence[Routine]) -> float:
    """How much suggests that the two belong together."""
    own, other = (
        model_names.subject_of(derivative.own_name),
        model_names.subject_of(forward.own_name),
    )
    takes, gives = set(derivative.parameters), set(forward.parameters)
    wants_gradient = "hessian" in names.parts_of(derivative.own_name)
    is_a_derivative = model_names.claims_a_derivative(
        forward.own_name
    ) and not derivative.own_name.startswith(forward.own_name)
    is_a_pass = "back" in derivative.own_name.lower() and "forward" in forward.own_name.lower()
    kept = {node.attr for node in derivative.nodes if isinstance(node, ast.Attribute)}
    return (
        3 * (derivative.maker is not None and derivative.maker is forward.maker)
        + 4 * (len(own & other) + 0.1) / (len(own | other) + 0.1)
        + 2 * len(takes & gives) / max(len(takes | gives), 1)
        + 2 * model_names.claims_a_value(forward.own_name)
        + (3 if wants_gradient else -4) * is_a_derivative
        + is_a_pass
        + any(name[1:] in kept for name in forward.stored)
        + (len(takes) == len(gives)) / 2
        - 2
        * (
            names.has_another_job(forward.own_name)
            and not model_names.claims_a_value(forward.own_name)
        )
        + 1 / (1 + abs(routines.index(derivative) - routines.index(forward) - 0.25))
    )
