"""Asks a student's process a question, and reads what comes back as nothing more than values."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from proofs.checker.inputs.experiment import Values
from proofs.checker.inputs.specs import Array, Path, Upstream, draw
from proofs.checker.load.plain_data import decoded
from proofs.checker.solution.key import GIVEN, GUESSED, Key, Question
from proofs.checker.solution.live import Help
from proofs.checker.solution.questions import Asker


@dataclass(frozen=True)
class Helpers:
    """The functions for which the solution's results stand in."""

    names: tuple[str, ...] = ()
    keeps_caches: bool = False


@dataclass
class Answer:
    question: Question
    helpers: Helpers
    outputs: Values = field(default_factory=dict)
    error: str | None = None
    line: int | None = None
    is_unavoidable: bool = False  # whether any input would give that error
    doubt: str | None = None
    help: Help | None = None

    @property
    def is_declined(self) -> bool:
        """Whether it gave no values, or overflowed, on an input that it was free to refuse."""
        standing, arrays = self.question.case.standing, self.outputs.values()
        overflows = any(array is not None and not np.isfinite(array).all() for array in arrays)
        return (standing != GIVEN and not arrays) or (standing == GUESSED and overflows)

    @property
    def wrong(self) -> list[Path]:
        return self.question.wrong_in(self.outputs)


@dataclass(frozen=True)
class Sitting:
    key: Key
    ask: Callable[[Any], Any]  # sends a message to the student's process, and gives its reply
    solution: Callable[[], Asker | None]  # None where only the key was handed out

    def answer(self, question: Question, helpers: Helpers) -> Answer:
        answer, paths = Answer(question, helpers), [*question.expected, *question.untouched]
        if helpers.names and (asker := self.solution()):
            answer.help = Help(asker, self.key, helpers.names, question.case.library)
        order = question.case, question.values, paths, helpers.names, helpers.keeps_caches
        reply = self.ask(("answer", *order))
        while "call" in reply:
            reply = self.ask(answer.help and answer.help(reply))
        if "outputs" in reply:
            arrays = (a if isinstance(a, np.ndarray) else None for a in decoded(reply["outputs"]))
            answer.outputs = dict(zip(paths, arrays, strict=True))
        elif "error" in reply:
            answer.error, answer.line = str(reply["error"]), _line(reply["line"])
            answer.is_unavoidable = bool(reply["is_unavoidable"])
        else:
            answer.doubt = str(reply["doubt"])
        return answer

    def answers(self, name: str, helpers: Helpers) -> tuple[list[Answer], Answer | None]:
        """Those that are right, up to the first that is not. The surest inputs come first."""
        right, asked = list[Answer](), (q for q in self.key.questions[name] if not q.is_extreme)
        for question in sorted(asked, key=lambda question: question.case.standing):
            answer = self.answer(question, helpers)
            if answer.wrong and not answer.is_declined:
                return right, answer
            right.append(answer)
        return right, None

    def follows_own_forward(self, question: Question) -> bool:
        """Whether a backward pass gives the derivatives of the student's own forward pass."""
        asker, claims = self.solution(), self.answer(question, Helpers()).outputs
        specs = asker.trial(question).experiment.specs if asker else {}
        weights = {s.path: question.values[p] for p, s in specs.items() if isinstance(s, Upstream)}

        def weighted(values: Values) -> float:
            outputs = self.answer(
                replace(question, values=values, expected=weights), Helpers()
            ).outputs
            return sum(np.vdot(outputs[path], weight) for path, weight in weights.items())

        def agrees(path: Path, variable: Path) -> bool:
            x, step = (
                question.values[variable],
                1e-6 * draw(Array(question.values[variable].shape), variable, 1),
            )
            above, below = (weighted(question.values | {variable: x + h}) for h in (step, -step))
            return math.isclose(np.vdot(claims[path], step), (above - below) / 2, rel_tol=1e-3)

        links = question.case.links
        with suppress(LookupError, TypeError, ValueError):  # an output is missing or misshapen
            return bool(weights and links) and all(agrees(p, own[1]) for p, own in links.items())
        return False

    def line_of(self, question: Question, path: Path) -> int | None:
        return _line(
            self.ask(("line", question.case, question.values, path, question.labels[path]))
        )


def _line(told: Any) -> int | None:
    return told if type(told) is int and told > 0 else None
