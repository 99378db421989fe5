"""Finds the derivative of an activation being handed the wrong one of its input and its output."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

from proofs.checker.consistency.judgement import Judgement
from proofs.checker.consistency.training_step import TrainingStep
from proofs.checker.inputs.experiment import Failure, profiled
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import Result, as_array
from proofs.checker.report.findings import Finding


class _Call(NamedTuple):
    given: Any
    result: Any
    caller: CodeType
    line: int


def misused_activation(step: TrainingStep, judged: Mapping[Routine, Judgement]) -> Finding | None:
    """The first such call in a round of training."""
    pairs, name, submission = [*_activations(judged)], step.routine.name, step.routine.submission
    codes = {own.function.__code__ for pair in pairs for own in pair[:2]}
    calls = _calls(partial(step.round, step.start), codes)
    for activation, derivative, takes_the_output in pairs:
        code = derivative.function.__code__
        forward = [call for call in calls[activation.function.__code__] if call.caller is not code]
        inputs, outputs = [call.given for call in forward], [call.result for call in forward]
        due, other = (outputs, inputs) if takes_the_output else (inputs, outputs)
        for call in calls[code]:
            is_here = call.caller.co_filename == submission.path
            is_smooth = np.unique(call.result).size > 2  # a ReLU's may be given either
            is_swapped = _is_among(call.given, other) and not _is_among(call.given, due)
            if is_here and is_smooth and is_swapped:
                wanted, got = ("output", "input") if takes_the_output else ("input", "output")
                text = f"{derivative.name} is written for the {wanted} of {activation.name}"
                text = f"{name} is wrong: {text}, but is given its {got}"
                finding = Finding(
                    "wrong-value", "wrong-activation", text, "training", function=name
                )
                return replace(finding, line=call.line, place=submission.parsed.place(call.line))
    return None


def _activations(judged: Mapping[Routine, Judgement]) -> Iterator[tuple[Routine, Routine, bool]]:
    """Each with a derivative that was found to be right, and whether that takes its output."""
    for derivative, own in judged.items():
        trial = own.comparison.trial if own.comparison and own.agrees else None
        if trial and trial.partner is not derivative and not trial.upstreams:
            if len(derivative.parameters) == len(trial.partner.parameters) == 1:
                given = trial.experiment.specs.get((trial.experiment.last, *derivative.parameters))
                yield trial.partner, derivative, isinstance(given, Result)


def _calls(run: Callable[[], Any], codes: set[CodeType]) -> dict[CodeType, list[_Call]]:
    found: dict[CodeType, list[_Call]] = {code: [] for code in codes}
    given: dict[FrameType, Any] = {}

    def record(frame: FrameType, event: str, result: Any) -> None:
        code, caller = frame.f_code, frame.f_back
        if code in codes and event == "call":
            given[frame] = np.copy(as_array(frame.f_locals[code.co_varnames[code.co_argcount - 1]]))
        elif code in codes and event == "return" and caller:
            own = _Call(given.pop(frame), np.copy(as_array(result)), caller.f_code, caller.f_lineno)
            found[code] += [own] * (own.given.shape == own.result.shape)

    with suppress(Failure):
        profiled(record, run)
    return found


def _is_among(array: Any, others: list[Any]) -> bool:
    """Whether it has all the entries of one of them, perhaps turned or beside a bias unit."""
    return any(np.unique(other).size > 1 and np.isin(other, array).all() for other in others)
