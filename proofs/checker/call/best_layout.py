"""Searches the ways of calling a function for the one that explains its output best."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from proofs.checker.call.layouts import Layout, layouts
from proofs.checker.call.outputs import Caller, CallResult, Crash
from proofs.checker.checks import probes
from proofs.checker.diagnose.fitted_formula import STRENGTHS
from proofs.checker.diagnose.match import Fit, fit, oddities
from proofs.checker.diagnose.penalty_terms import LAWFUL_COVERS, LAWFUL_PENALTIES
from proofs.checker.diagnose.reference_loss import ReferenceLoss
from proofs.checker.diagnose.staged_objective import QUANTITIES
from proofs.checker.discover import names
from proofs.checker.discover.function import Function
from proofs.checker.load.submission import Submission

# Costs, in units of one named mistake.
_UNEXPLAINED, _MISSHAPEN, _CRASHED = 6, 8, 20
_MANY_WAYS, _USUAL_SHAPES = 12, 4  # with more orders of arguments, only promising ones get more


@dataclass(frozen=True, eq=False)
class Attempt:
    caller: Caller
    fits: tuple[Fit, ...] = ()
    crash: Crash | None = None

    @cached_property
    def cost(self) -> float:
        if self.crash:
            is_misshapen = self.crash.mistake in ("broadcasting", "not-reduced")
            return _MISSHAPEN if is_misshapen else _CRASHED - (self.crash.cause is None)
        if unexplained := sum(not found.is_explained for found in self.fits):
            return _UNEXPLAINED + unexplained / len(self.fits)
        costs = [_cost(found) for found in self.fits]
        return min(max(costs) + (sum(costs) - max(costs)) / 4, _UNEXPLAINED - 1)

    @property
    def is_explained(self) -> bool:
        return self.cost < _UNEXPLAINED

    @property
    def mistakes(self) -> set[str]:
        named = {mistake.name for found in self.fits for mistake in found.model.mistakes}
        return named | ({self.crash.mistake} if self.crash else set())

    @property
    def parts(self) -> list[str]:
        found = dict.fromkeys(QUANTITIES[quantity][1] for quantity, *_ in self.caller.reading)
        return list(found) or self.caller.function.claims[:1]


def _cost(found: Fit) -> float:
    facts = found.model.facts
    odd = sum(
        facts.get(name, "none") not in ("none", *LAWFUL_PENALTIES)
        or facts.get(f"{name} covers", "every weight") not in LAWFUL_COVERS
        for name in STRENGTHS
    )
    return oddities(found.model) + odd + 2 * len(found.unexplained)


class Subject:
    """A function to be checked."""

    def __init__(
        self,
        ways: list[Function],
        truth: ReferenceLoss,
        submission: Submission,
        known: dict[Any, Any],
    ) -> None:
        self.ways, self.truth, self.submission, self.known = ways, truth, submission, known
        self.function = ways[0]
        self.name, self.is_cut_short = self.function.name, False
        self._spent = 0.0
        self._attempts: dict[tuple[Function, Layout, bool], Attempt] = {}

    @property
    def _seconds(self) -> float:
        """For all its searches. What says nothing about itself gets the least."""
        function = self.function
        share = 0.6 if function.claims else 0.08 if function.is_guessed else 0.2
        is_late = time.process_time() > self.submission.deadline
        return self.submission.call_seconds * (0 if is_late else 1 if function.is_chosen else share)

    def best(self, required: Mapping[str, str], intercept: str | None = None) -> Attempt:
        """Among equals the most usual wins, after one that has its intercept where asked."""
        tried: list[Attempt] = []
        for batch in self._batches(required, tried):
            # Another container only helps where the usual one broke.
            if batch and batch[0][1].arrays != self.submission.containers[0]:
                batch = [way for way in batch if self._may_need_container(*way)]
            # A single sample would hide most mistakes of code that was meant for many.
            is_for_many = self.function.inputs.get("X") == "X" or any(not a.crash for a in tried)
            if is_for_many and not names.is_for_one(self.name):
                batch = [way for way in batch if way[1].samples != "one sample"]
            batch = [way for way in batch if self._may_have_one_feature(*way)]
            batch.sort(key=lambda way: way[1].intercept != intercept)
            for function, layout in batch:
                is_new = (function, layout, False) not in self._attempts
                if tried and is_new and self._spent > self._seconds:
                    self.is_cut_short = True
                    return min(tried, key=lambda attempt: attempt.cost)
                tried.append(attempt := self._attempt(function, layout, deeply=False))
                if not attempt.cost or attempt.mistakes & {
                    "too-slow",
                    "out-of-time",
                    "keeps-state",
                }:
                    return attempt
            best = min(tried, key=lambda attempt: attempt.cost, default=None)
            if best and best.cost < 1:
                return best
        if not tried:
            return self.best({})
        if not any(attempt.is_explained for attempt in tried) and not self.function.is_guessed:
            callers = [attempt.caller for attempt in tried if not attempt.crash]
            tried += [
                self._attempt(c.function, c.layout, deeply=True)
                for c in callers[:12]
                if self._spent < self._seconds
            ]
        # Frames are tried where arrays lack a method, so their crash is the code's own.
        return min(tried, key=lambda a: (a.cost, "pandas" not in a.caller.layout.arrays))

    def _may_have_one_feature(self, function: Function, layout: Layout) -> bool:
        """Except in fitting a line, `X * w` is a slip for `X @ w`, which that would hide."""
        if layout.samples != "one feature" or function.inputs["X"] != "X":
            return True
        code = self.submission.code
        return bool(code) and not names.uses_matrices(code) and not self.truth.has_link

    def _may_need_container(self, function: Function, layout: Layout) -> bool:
        usual = replace(layout, arrays=self.submission.containers[0])
        attempt = self._attempt(function, usual, deeply=False)
        if "lists" in (layout.arrays, usual.arrays):
            return not attempt.is_explained
        if "table" in function.inputs:
            return attempt.crash is not None
        cause = attempt.crash and attempt.crash.cause
        return isinstance(
            cause, IndexError | TypeError if "labels" in layout.arrays else AttributeError
        )

    def _batches(
        self, required: Mapping[str, str], tried: list[Attempt]
    ) -> Iterator[list[tuple[Function, Layout]]]:
        ways = [way for way in self.ways if way.is_complete]
        usual, *others = self.submission.containers
        options = {
            arrays: [list(layouts(way, self.truth, arrays)) for way in ways]
            for arrays in (usual, *others)
        }
        count = max(map(len, options[usual]), default=0)
        for shape in range(count):
            is_rare = len(ways) > _MANY_WAYS and _USUAL_SHAPES <= shape < count - 2
            promising = {a.caller.function for a in tried if a.is_explained}
            for arrays in (usual, *others) if shape in (0, 1, count - 2) else (usual,):
                yield [
                    (way, layout)
                    for way, batches in zip(ways, options[arrays], strict=True)
                    if way in promising or not (is_rare and tried)  # the usual may be ruled out
                    for layout in (batches[shape] if shape < len(batches) else ())
                    if all(
                        required.get(key, value) == value
                        for key, value in layout.facts(way, self.truth).items()
                    )
                ]

    def _attempt(self, function: Function, layout: Layout, deeply: bool) -> Attempt:
        if (key := (function, layout, deeply)) not in self._attempts:
            caller, began = (
                Caller(function, layout, self.truth, self.submission),
                time.process_time(),
            )
            try:
                self._attempts[key] = self._read(caller, deeply)
            except Crash as crash:
                self._attempts[key] = Attempt(caller, crash=crash)
            self._spent += time.process_time() - began
        return self._attempts[key]

    def _read(self, caller: Caller, deeply: bool) -> Attempt:
        problem = caller.posed(probes.ordinary(self.truth)[0])
        try:
            result = caller.run(problem)
        except Crash as crash:
            if "domain error" not in str(crash):
                raise
            problem = caller.posed(probes.ordinary(self.truth, narrow=True)[0])
            result = caller.run(problem)
        if not _same(result, caller.run(problem)):
            raise Crash("gives another result when it is called again", mistake="keeps-state")
        attempts = []
        for reading in caller.readings(result, problem):
            reader = replace(caller, reading=reading)
            if reader.is_booster and caller.layout.outputs != "scores":
                if not names.means_probability(caller.function.inputs["outputs"]):
                    raise Crash("must take raw scores, as boosting libraries hand over")
            attempts.append(Attempt(reader, tuple(fit(reader, self.known, deeply))))
            if not attempts[-1].cost:
                break
        return min(attempts, key=lambda attempt: attempt.cost)


def _same(first: CallResult, second: CallResult) -> bool:
    return len(first.pieces) == len(second.pieces) and all(
        a.shape == b.shape and np.allclose(a, b, rtol=1e-6, atol=1e-9, equal_nan=True)
        for (_, a), (_, b) in zip(first.pieces, second.pieces, strict=True)
    )
