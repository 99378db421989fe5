"""Watches the first round of a training loop, which is entered as its author wrote it.

The weights are replaced as the round begins, so that the round is a function of them.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np

from proofs.checker.consistency.purpose import Loop, training_loops
from proofs.checker.inputs import objectives
from proofs.checker.inputs.experiment import Values, leaves, put
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import Path
from proofs.checker.load.submission import is_installed

RETURNED, CALLED, USUAL = "returned", "called", "usual"  # they start the keys of what a round gives
NETWORK = "network"  # in a usual loss's key: it is of outputs that the round computes
NOT_ENTERED = "its loop is never entered"


class _RoundOver(BaseException):
    pass


@dataclass
class Round:
    """What one round of the loop does."""

    routine: Routine
    weights: Values = field(default_factory=dict)  # to put in as it begins
    before: Values = field(default_factory=dict)
    after: Values = field(default_factory=dict)
    given: Values = field(default_factory=dict)  # by its callees, and by the routine at its end
    matrices: list[Any] = field(default_factory=list)  # that it inverts
    lines: set[int] = field(default_factory=set)  # of the routine, that it runs
    loop: Loop | None = None  # the one that it enters
    skipped: int = 0  # earlier rounds, which start from the same weights

    def __call__(self, call: Callable[[], Any]) -> Round:
        self.before, self.after, self.given, self.matrices = {}, {}, {}, []
        self.lines, self.loop = set(), None
        self._frame: FrameType | None = None
        self._left = self.skipped
        earlier = sys.gettrace()
        with (
            suppress(_RoundOver),
            _watching_solvers(self.matrices, getattr(self.routine.function, "__globals__", {})),
        ):
            sys.settrace(self._on_call)
            try:
                result = call()
            finally:
                sys.settrace(earlier)
            self.given |= _numbers(result, (RETURNED,))
        if not self.after:
            raise ValueError(NOT_ENTERED)
        return self

    def _on_call(self, frame: FrameType, *_: Any) -> Any:
        if (
            not self._frame
            and self.routine.function
            and frame.f_code.co_name == self.routine.function.__code__.co_name
        ):
            self._frame = frame
            return self._on_line
        if (
            self.before
            and self._frame
            and self._frame in (frame.f_back, frame.f_back and frame.f_back.f_back)
        ):
            if frame.f_globals is self._frame.f_globals or frame.f_back is self._frame:
                frame.f_trace_lines = False
                return self._on_return
        return None

    def _on_return(self, frame: FrameType, event: str, result: Any) -> Any:
        file = frame.f_code.co_filename
        if event == "return" and (file == objectives.__file__ or not is_installed(file)):
            self.given |= _numbers(
                result, (CALLED, frame.f_code.co_name, frame.f_back and frame.f_back.f_lineno)
            )
        return self._on_return

    def _on_line(self, frame: FrameType, event: str, _: Any) -> Any:
        loops = [self.loop] if self.loop else training_loops(self.routine)
        around = [n for n in loops if n.body[0].lineno <= frame.f_lineno <= (n.end_lineno or 0)]
        is_inside = event != "return" and bool(around)
        self.lines.add(frame.f_lineno)
        if is_inside and not self.before:
            variables, self.loop = frame.f_locals, around[0]
            for path, value in self.weights.items():
                put(
                    variables if path[0] in variables else frame.f_globals,
                    path,
                    value,
                    in_place=True,
                )
            self.before = self._held(variables, frame)
        elif self.before and not is_inside and self._left:
            self.before, self.given, self.matrices, self._left = {}, {}, [], self._left - 1
        elif self.before and not is_inside and not self.after:
            self.after = self._held(frame.f_locals, frame)
        elif is_inside and self.after:
            raise _RoundOver
        return self._on_line

    def _held(self, variables: Mapping[str, Any], frame: FrameType) -> Values:
        shared = {
            n: frame.f_globals.get(n)
            for n in self.routine.submission.data
            if n in self.routine.words
        }
        held = (
            leaf
            for name, value in {**shared, **variables}.items()
            for leaf in leaves(value, (name,))
        )
        return {path: array.astype(float) for path, array in held}

    @property
    def moved(self) -> list[Path]:
        kept = (p for p, new in self.after.items() if p in self.before)
        alike = (p for p in kept if self.after[p].shape == self.before[p].shape)
        return [path for path in alike if np.any(self.after[path] != self.before[path])]

    @property
    def results(self) -> Values:
        """All that it computes. Of a history, that is also the entry which it writes."""
        found = dict(self.given)
        for path, new in self.after.items():
            old = self.before.get(path, np.zeros(0))
            written = new[old != new] if old.shape == new.shape else new.ravel()[old.size :]
            if written.size or old.shape != new.shape:
                found[path] = new
            if new.size > 1 and written.size == 1:
                found[(*path, "entry")] = written
        return found


def _numbers(result: Any, path: Path) -> Values:
    return {
        inner: array.astype(float)
        for inner, array in leaves(result, path)
        if array.dtype.kind == "f"
    }


@contextmanager
def _watching_solvers(matrices: list[Any], space: dict[str, Any]) -> Iterator[None]:
    modules = filter(None, map(sys.modules.get, ("numpy.linalg", "scipy.linalg")))
    spaces = [*map(vars, modules), space]
    solvers = [s[name] for s in spaces[:-1] for name in ("solve", "inv", "pinv", "lstsq")]
    originals = [
        (s, n, f) for s in spaces for n, f in s.items() if any(f is own for own in solvers)
    ]

    def watched(original: Any) -> Any:
        def solver(matrix: Any, *rest: Any, **named: Any) -> Any:
            matrices.append(np.array(matrix, float))
            return original(matrix, *rest, **named)

        return solver

    try:
        for holder, name, original in originals:
            holder[name] = watched(original)
        yield
    finally:
        for holder, name, original in originals:
            holder[name] = original
