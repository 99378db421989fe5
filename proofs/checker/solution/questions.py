"""Puts a case to the solution itself: at which values, and which of its outputs count."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from proofs.checker.consistency.trials import Autodiff, Trial, shaken
from proofs.checker.discover import model_names
from proofs.checker.inputs import earlier_calls
from proofs.checker.inputs.earlier_calls import kept_results, label
from proofs.checker.inputs.experiment import STATE, Experiment, Failure, Run, Values, leaves
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import (
    CONTINUOUS,
    GLOBALS,
    Array,
    Path,
    Result,
    Upstream,
    as_array,
    draw,
)
from proofs.checker.load.plain_data import encoded
from proofs.checker.load.seeds import random_state
from proofs.checker.load.submission import Submission
from proofs.checker.solution.key import ARGUMENT, GRADIENT, Case, Question
from proofs.checker.solution.replay import Replay

_FAR = 1000  # times the usual inputs, to try stability
_MOST_SCALED = 4  # arrays of one function
_STOPS = {"detach", "no_grad", "stop_gradient"}


class Asker:
    """Puts questions to the solution itself."""

    def __init__(self, submission: Submission) -> None:
        self.replay = Replay(submission)

    def question(
        self, case: Case, caches: Sequence[Path], seed: int, digits: int | None = None
    ) -> Question | None:
        """None unless the solution gives finite numbers. `digits` rounds the inputs."""
        with suppress(Failure, LookupError, AttributeError):
            experiment = self.replay.experiment(case)
            values = self._point(case, experiment, seed)
            if not all(value.size for value in values.values()):
                return None  # a window is larger than its image
            for path, value in values.items() if digits else ():
                is_real = getattr(experiment.specs.get(path), "kind", "real") == "real"
                values[path] = (
                    np.asarray(value.round(digits)) if is_real and abs(value).max() > 0.1 else value
                )
            experiment = self.replay.experiment(case, values)
            labels, untouched = self._outputs(case, experiment, values, caches)
            expected = self.replay.outputs(case, values, [*labels])
            if expected and all(a is not None and np.isfinite(a).all() for a in expected.values()):
                given = {p: getattr(spec, "value", None) for p, spec in experiment.specs.items()}
                settings = {name_of(p): v for p, v in given.items() if isinstance(v, int | str)}
                is_random = _draws(experiment, values)
                return Question(
                    case, seed, values, expected, labels, untouched, settings, is_random
                )
        return None

    def misses(self, question: Question) -> bool:
        """Whether the code, as a mutant now has it, fails a question."""
        with suppress(Failure, LookupError):
            got = self.replay.outputs(question.case, question.values, [*question.expected])
            return bool(question.wrong_in(got))
        return True

    def trial(self, question: Question) -> Trial:
        """The solution's forward computation, at the question's values."""
        experiment = self.replay.experiment(question.case)
        return Trial(experiment, question.case.forward, _points={question.seed: question.values})

    def _point(self, case: Case, experiment: Experiment, seed: int) -> Values:
        """The arguments, the upstream gradients, and the weights that the objects are to hold."""
        point = Trial(experiment, case.forward).point(seed)
        # A constant that the constructor stores is no weight, and may have any name.
        values = {
            p: a for p, a in point.items() if p[0] != STATE or a.ndim or float(f"{a:.6g}") != a
        }
        for path, special in case.planted.items():
            values[path] = values[path].copy()
            values[path].flat[1::3] = special
        for path, spec in experiment.specs.items():
            if isinstance(spec, Upstream):
                run = experiment.run(values, path[0] - 1, seed)
                values[path] = draw(Array(as_array(run.result(spec.path)).shape), spec.path, seed)
        first = next(i for i, call in enumerate(case.calls) if not call.is_maker)
        for path, array in experiment.run(values, first - 1).state().items():
            if path not in values and path[1] != GLOBALS and array.ndim and array.dtype.kind == "f":
                moved = values | {path: shaken(array, path, seed)}
                if np.ptp(array) or self._matters(case, experiment, values, moved):
                    values = moved
        return values

    def _matters(self, case: Case, experiment: Experiment, values: Values, moved: Values) -> bool:
        """For what is returned, such as predicted classes."""
        paths = [path for path, _ in leaves(experiment.run(values).results[-1], (experiment.last,))]
        before, after = (self.replay.outputs(case, own, paths) for own in (values, moved))
        is_finite = all(np.isfinite(array).all() for array in after.values())
        return not case.links and is_finite and any(np.any(before[p] != after[p]) for p in paths)

    def _outputs(
        self, case: Case, experiment: Experiment, values: Values, caches: Sequence[Path]
    ) -> tuple[dict[Path, str], Values]:
        """Names for what the last call returns, changes or keeps; and what it leaves alone."""
        run, idle = experiment.run(values), experiment.run(values, invoke=lambda _: None)
        last, routine, trial = (
            experiment.last,
            experiment.routines[-1],
            Trial(experiment, case.forward),
        )
        is_self = (
            routine.maker and run.results[-1] is run.results[experiment.steps[-1].receiver or 0]
        )
        returned = {} if is_self else dict(leaves(run.results[-1], (last,)))
        shown = [p for p in returned if not any(p[1 : 1 + len(c)] == c for c in caches)] or returned
        # Right code need not write the defaults of its settings into a dictionary.
        whole = {path[-1] for path, array in returned.items() if array.ndim}
        settings = {*carried_items(routine)[1]} - whole
        shown = [path for path in shown if path[-1] not in settings] or shown
        labels = {path: _label(routine, path[1:], len(returned)) for path in shown}
        if len({*labels.values()}) < len(labels):
            labels = {path: "result" + "".join(f"[{k!r}]" for k in path[1:]) for path in shown}
        before, after = (_arguments(own, last) | own.state() for own in (idle, run))
        changed = [p for p, a in after.items() if not np.array_equal(a, before.get(p))]  # type: ignore[arg-type]
        for path in changed:
            is_returned = any(np.array_equal(after[path], array) for array in returned.values())
            is_a_gradient = (
                path in case.links or model_names.differentiated(name_of(path)) is not None
            )
            is_kept = (path in before or path[0] == ARGUMENT) and (
                path[0] == ARGUMENT or path in values or _is_a_buffer(path, experiment, values)
            )
            # What a call with a result does to an array that it is handed is no part of its job.
            is_scratch = path[0] == ARGUMENT and len(path) == 3 and returned
            is_scratch = is_scratch or (path[0] == ARGUMENT and path[-1] in settings)
            if (is_a_gradient or is_kept) and not (is_returned or is_scratch):
                labels[path] = name_of(path)
        for path in kept_results(run, last)[: not labels]:
            labels[STATE, *path] = name_of(path)
        if case.is_autodiff:
            gradients = [*Autodiff(experiment, last).claims(0, values)]
            if routine.words & _STOPS:
                gradients += _stopped(experiment, gradients)
            labels |= {
                path: f"the gradient in {trial.name_of(path[1])}"
                for path in gradients
                if path[0] == GRADIENT
            }
        is_pure = all(path[0] != ARGUMENT for path in changed)
        # A cache may hand on the caller's own array, from an earlier call.
        calls = (index for index, call in enumerate(case.calls[:-1]) if not call.is_maker)
        earlier = (item for index in calls for item in _arguments(run, index).items())
        before |= {p: a for p, a in earlier if p[1:] in values and np.array_equal(a, values[p[1:]])}
        return labels, {p: a for p, a in before.items() if p[0] == ARGUMENT and a.ndim and is_pure}

    def extremes(self, usual: Question) -> Iterator[Question]:
        """At large inputs, where the solution stays finite.

        Each array in turn is taken past what `exp` can hold, both ways, whatever was drawn.
        """
        specs = self.replay.experiment(usual.case).specs
        real = [p for p, s in specs.items() if isinstance(s, Array) and s.kind == "real"]
        yield from filter(None, (self._scaled(usual, path, _FAR) for path in real[:1]))
        for path in real[:_MOST_SCALED]:
            factor = 2 * _FAR / (abs(usual.values[path]).max() or 1)
            both = [*filter(None, (self._scaled(usual, path, s * factor) for s in (1, -1)))]
            yield from both * (len(both) == 2)  # else the solution is finite only by luck

    def _scaled(self, usual: Question, path: Path, factor: float) -> Question | None:
        values = usual.values | {path: np.asarray(usual.values[path] * factor)}
        with suppress(Failure):
            expected = self.replay.outputs(usual.case, values, [*usual.expected])
            if all(a is not None and np.all(abs(a) < 1e30) for a in expected.values()):
                return replace(
                    usual, values=values, expected=expected, untouched={}, is_extreme=True
                )
        return None


def _arguments(run: Run, step: int) -> Values:
    """But for what an earlier call made, which is the author's own."""
    specs = run.experiment.specs
    own = {
        p: v for p, v in run.arguments.items() if p[0] == step and not isinstance(specs[p], Result)
    }
    return {
        inner: array
        for path, value in own.items()
        for inner, array in leaves(value, (ARGUMENT, *path))
    }


def _stopped(experiment: Experiment, gradients: Sequence[Path]) -> list[Path]:
    """The gradients that are to be zero. If some are in outputs like a trained one, only those."""
    arrays = {(GRADIENT, p): s for p, s in experiment.specs.items() if isinstance(s, Array)}
    stopped = [
        path
        for path, spec in arrays.items()
        if path not in gradients and path[1][0] == experiment.last and spec.kind in CONTINUOUS
    ]
    trained = {spec.shape for path, spec in arrays.items() if path in gradients}
    return [path for path in stopped if arrays[path].shape in trained] or stopped


def optional_items(routine: Routine, name: str) -> dict[Any, ast.expr]:
    """The keys that a dictionary among its arguments may lack, with what stands in for each."""
    found = {}
    for node in routine.nodes:
        match node:
            case ast.Call(
                ast.Attribute(ast.Name(table), "get" | "setdefault"), [ast.Constant(key), usual]
            ) if table in routine.aliases(name):
                found[key] = usual
    return found


def carried_items(routine: Routine) -> tuple[list[Any], list[Any]]:
    """Of those keys, the ones that it assigns, which are its state; and the rest, its settings."""
    keys = [key for name in routine.parameters for key in optional_items(routine, name)]
    items = (n for n in routine.nodes if isinstance(n, ast.Subscript))
    stored = {getattr(n.slice, "value", None) for n in items if isinstance(n.ctx, ast.Store)}
    updates = (n for n in routine.nodes if isinstance(n, ast.Call))
    for call in (n for n in updates if getattr(n.func, "attr", "") == "update"):
        stored |= {keyword.arg for keyword in call.keywords}
        stored |= {getattr(k, "value", None) for a in call.args for k in getattr(a, "keys", ())}
    return [key for key in keys if key in stored], [key for key in keys if key not in stored]


def _is_a_buffer(path: Path, experiment: Experiment, values: Values) -> bool:
    """An array that the constructor makes, such as a running mean."""
    array = experiment.run(values, path[1]).state().get(path) if path[1] != GLOBALS else None
    return array is not None and array.ndim > 0


def name_of(path: Path) -> str:
    start = max(place for place, key in enumerate(path) if isinstance(key, str))
    return path[start].lstrip(".") + "".join(f"[{key}]" for key in path[start + 1 :])


def _label(routine: Routine, keys: Path, count: int) -> str:
    """An item of a dictionary keeps the dictionary's name, since `W1` alone is also an input."""
    if any(isinstance(key, str) and key[0] != "." for key in keys):
        place = next(place for place, key in enumerate(keys) if isinstance(key, str))
        whole = label(routine, keys[:place]) or "result"
        return whole + "".join(f"[{key!r}]" for key in keys[place:])
    node, name = earlier_calls.returned(routine, keys)
    is_derived = name in routine.parameters and not isinstance(node, ast.Name | ast.Attribute)
    return ("" if is_derived else label(routine, keys)) or (  # `dout.sum(0)` is not `dout`
        "result" + "".join(f"[{k}]" for k in keys) if count > 1 else "its result"
    )


def _draws(experiment: Experiment, values: Values) -> bool:
    """Whether the last call takes random numbers, which right code may take in another order."""
    states = []

    def watched(call: Any) -> Any:
        states.append(encoded(random_state()))
        result = call()
        states.append(encoded(random_state()))
        return result

    experiment.run(values, invoke=watched)
    words = experiment.routines[-1].words
    draws = any(re.match("rand|default_rng|Random|rng|bernoulli|dropout", word) for word in words)
    is_hidden = words & {"default_rng", "RandomState", "rng"} or experiment.library != "numpy"
    return draws and (states[0] != states[1] or bool(is_hidden))
