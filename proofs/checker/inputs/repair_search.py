"""Searches for inputs, by repairing a guess from the error that it raises.

Guesses that fail at the same place share a queue. Most effort goes to the place that is furthest
into the code, and some to the others, since getting further can be a dead end.
"""

from __future__ import annotations

import heapq
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from proofs.checker.inputs.blame import own_frames
from proofs.checker.inputs.experiment import Experiment, Failure, Invoke, Run
from proofs.checker.inputs.hints import Hints
from proofs.checker.inputs.moves import Moves
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import (
    Specs,
)
from proofs.checker.load.exceptions import is_unavoidable
from proofs.checker.load.time_limits import TooSlow

Rank = tuple[Any, ...]
_RAN = math.inf  # in place of the step that failed


@dataclass(order=True)
class _Guess:
    cost: float
    number: int
    parent: Experiment = field(compare=False)
    change: Specs = field(compare=False)
    extra: float = field(compare=False)


class Search:
    """Iterate for each experiment that runs. `rank` says how good it was, to steer the rest."""

    def __init__(
        self,
        starts: Iterable[Experiment],
        hints: Callable[[Routine], Hints],
        tries: int,
        seconds: float,
        made: Callable[[], list[Specs]] = list,
        invoke: Invoke | None = None,
    ) -> None:
        self.starts, self.hints, self.made = starts, hints, made
        self.tries, self.seconds = tries, seconds
        self._allowed = seconds
        self.invoke, self.tried, self.runs = invoke, 0, 0
        self.last: Routine | None = None
        self.rank: Rank = ()
        self.furthest: Failure | None = None
        self.undefined: Failure | None = None  # met with the options at their defaults
        self._furthest: Rank = ()
        self._queues: dict[Rank, list[_Guess]] = {}
        self._unexpanded: dict[Rank, list[tuple[float, Experiment, Failure | Run]]] = {}
        self._spent: dict[Rank, int] = {}
        self._numbers = count()

    def __iter__(self) -> Iterator[tuple[Experiment, Run]]:
        seen: set[Any] = set()
        for cost, experiment in self._guesses():
            if self.tried >= self.tries or self.seconds < 0:
                return
            if experiment.key in seen:
                continue
            seen.add(experiment.key)
            self.tried += 1
            outcome: Failure | Run
            try:
                with self.timed():
                    outcome = experiment.run(experiment.values(0), invoke=self.invoke)
            except Failure as failure:
                outcome, place = failure, _place(failure)
                self.undefined = self.undefined or _of_an_undefined_name(failure)
                if place > self._furthest:
                    self.furthest, self._furthest = failure, place
            self.last = experiment.routines[-1]
            if isinstance(outcome, Run):
                self.rank, self.runs = (), self.runs + 1
                yield experiment, outcome
                place = (_RAN, *self.rank) if self.rank >= (0,) or not self.rank else (0, 0)
            self._unexpanded.setdefault(place, []).append((cost, experiment, outcome))
            self._queues.setdefault(place, [])

    @contextmanager
    def timed(self) -> Iterator[None]:
        began = time.process_time()
        try:
            yield
        finally:
            self.seconds -= time.process_time() - began

    def _guesses(self) -> Iterator[tuple[float, Experiment]]:
        for index, start in enumerate(self.starts):
            yield index / 32, start
            if (_RAN,) in self._queues and self.seconds < self._allowed / 2:
                break  # calls are slow, and one has run
        while places := [p for p, queue in self._queues.items() if queue or self._unexpanded[p]]:
            places.sort(reverse=True)
            shares = [(self._spent.get(p, 0) + 4) * (1 + 2 * i) ** 2 for i, p in enumerate(places)]
            place = places[shares.index(min(shares))]
            self._spent[place] = self._spent.get(place, 0) + 1
            queue, waiting = self._queues[place], self._unexpanded[place]
            while waiting:
                cheapest = min(range(len(waiting)), key=lambda i: waiting[i][0])
                if queue and queue[0].cost <= waiting[cheapest][0] + 0.6:
                    break
                cost, parent, outcome = waiting.pop(cheapest)
                for extra, change in Moves(parent, outcome, self.hints, self.made):
                    heapq.heappush(
                        queue, _Guess(cost + extra, next(self._numbers), parent, change, extra)
                    )
            if queue:
                guess = heapq.heappop(queue)
                yield guess.cost, guess.parent.changed(guess.change, max(guess.extra - 0.5, 0))


def _of_an_undefined_name(failure: Failure) -> Failure | None:
    experiment, submission = failure.run.experiment, failure.run.experiment.routines[0].submission
    parameters = (
        experiment.routines[p[0]].parameters.get(p[1]) for p in experiment.specs if p[0] >= 0
    )
    has_options = any(
        p and (p.default is None or isinstance(p.default, bool | str)) for p in parameters
    )
    is_undefined = isinstance(failure.error, NameError) and is_unavoidable(
        failure.error, submission
    )
    return failure if is_undefined and not has_options else None


def _place(failure: Failure) -> Rank:
    if isinstance(failure.error, TooSlow):
        return (failure.step, 0)
    frames = own_frames(failure)
    rounds = (v for f, _ in frames[:1] for k, v in f.f_locals.items() if len(k) == 1)
    is_later = any(type(v) is int and v == 2 for v in rounds)  # in a loop over layers
    lacks = isinstance(failure.error, KeyError | AttributeError | NameError)
    return (failure.step, 1, *(2 * at - lacks + is_later for _, at in frames), math.inf)
