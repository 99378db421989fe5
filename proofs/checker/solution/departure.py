"""Names the change to the solution's answer that reproduces a wrong one, and quotes no code."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from proofs.checker.consistency.altered_forward import alterations
from proofs.checker.consistency.derivative_mistakes import Diagnosis, Mistake, is_close, multiple
from proofs.checker.consistency.links import Link, measured
from proofs.checker.inputs.experiment import STATE, Failure, Values
from proofs.checker.inputs.specs import Number, Path
from proofs.checker.solution.key import GRADIENT, GUESSED, Question, is_same
from proofs.checker.solution.questions import Asker, name_of
from proofs.checker.solution.slips import slip_that

UNNAMED = Mistake(None, "is not what it should be")
_CANNOT_TELL = (Failure, LookupError, TypeError, ValueError)
# The first witness words these for a derivative, and here an output may be anything.
_REWORDED = {
    "the derivative of {output}": "what it should be",
    "the derivative of the penalty": "the penalty term",
    "{output} has none on {variable}": "none is due there",
    "of {variable} than {output} does": "than it should",
}


class AnswerDiagnosis(Diagnosis):
    """Of one output. `student` gives theirs at other values. With no `asker`, less can be told."""

    def __init__(
        self,
        question: Question,
        path: Path,
        got: Any,
        student: Callable[[Values], Any],
        asker: Asker | None,
        passed: Sequence[Question] = (),
    ) -> None:
        self.passed = passed  # questions that they got right, as a slip of theirs must too
        self.question, self.path, self.student, self.asker = question, path, student, asker
        self.got, self.expected, self.values = got, question.expected[path], question.values
        self.link = Link(path, (), (), "")
        if asker:
            self.trial = asker.trial(question)

    @cached_property
    def both(self) -> tuple[Any, Any]:
        return self.at(self.values) if self.asker else (_flat([self.got]), _flat([self.expected]))

    def at(self, values: Values) -> tuple[Any, Any]:
        return _flat([*map(self.student, self._points(values))]), self._right(values)

    def _right(self, values: Values) -> Any:
        assert self.asker
        replay, case = self.asker.replay, self.question.case
        return _flat(
            [replay.outputs(case, own, [self.path])[self.path] for own in self._points(values)]
        )

    def _points(self, values: Values) -> list[Values]:
        """Any one number is a multiple of another, so a single one is tried at several inputs."""
        specs = self.trial.experiment.specs
        real = [p for p in values if p[0] == STATE or getattr(specs[p], "kind", "") == "real"]
        turns = range(1, 3) if self.expected.size == 1 else ()
        factors = (
            {p: 1 - 0.2 * ((k + turn) % 3) - 0.1 * turn for k, p in enumerate(real)}
            for turn in turns
        )
        return [
            values,
            *(values | {p: np.asarray(k * values[p]) for p, k in own.items()} for own in factors),
        ]

    @cached_property
    def mistake(self) -> Mistake:
        if self.question.case.standing == GUESSED:  # a looser likeness may be a lawful choice
            return self.slip or UNNAMED
        with suppress(*_CANNOT_TELL):
            for name, text in self._explanations():
                for old, new in _REWORDED.items():
                    text = text.replace(old, new)
                # The example that is shown has smaller sizes.
                return Mistake(name, re.sub(r"the size \d+", "the number of terms", text))
        return UNNAMED

    def _explanations(self) -> Iterator[Mistake]:
        got, expected = self.got.astype(float), self.expected.astype(float)
        if got.squeeze().shape != expected.squeeze().shape:
            is_turned = got.T.shape == expected.shape and is_close(got.T, expected)
            yield Mistake(
                "transposed" if is_turned else "wrong-shape",
                f"has shape {got.shape}, not {expected.shape}",
            )
        if not np.isfinite(got).all():
            yield Mistake(None, "is not finite at ordinary inputs")
        if self.path[0] == GRADIENT and not expected.any():
            yield Mistake("chain-rule", "should be zero, since that argument is held constant")
        is_masked = self.question.is_random and any(x.ndim for x in self.values.values())
        if not (got.any() or is_masked):  # a random mask may happen to keep nothing
            yield Mistake("always-zero", "is all zeros")
        for path, other in self.question.expected.items():
            if (
                path != self.path
                and other.size == got.size
                and is_close(got.ravel(), _flat([other]))
            ):
                yield Mistake("swapped", f"is what {self.question.labels[path]} should be")
        got, true = self.both
        if len({*true}) < min(len(true), 3) or len(true) == 1:
            return  # a few bits, or a single number, agree with anything by chance
        if (ratio := multiple(got, true)) and abs(ratio - 1) > 0.01 and self._is_constant(ratio):
            yield self._of_scale(ratio)
        if len(true) > 2 and is_close(np.sort(got), np.sort(true)) and not is_close(got, true):
            yield Mistake("transposed", "has the right entries in the wrong places")
        if self.asker:
            for explanations in (self._of_arguments, self._of_chain_rule):
                with suppress(*_CANNOT_TELL):
                    yield from explanations()
            yield from filter(None, [self.slip])

    @cached_property
    def slip(self) -> Mistake | None:
        """The one slip in the solution's code that gives these very numbers."""
        with suppress(*_CANNOT_TELL):
            got, true = self.both
            if self.asker and not (got.shape == true.shape and is_same(got, true)):
                return slip_that(self._is_given_by_the_solution, self.trial.routine)
        return None

    def _is_given_by_the_solution(self) -> bool:
        """To the last digits, since so many slips are tried."""
        got = self.both[0]
        with suppress(*_CANNOT_TELL):
            own = self._right(self.values)
            if own.shape == got.shape and abs(own - got).max() < 1e-6 * abs(got).max():
                return not any(self.asker and self.asker.misses(q) for q in self.passed)
        return False

    def _is_constant(self, ratio: float) -> bool:
        """If not, the factor is made of a setting."""
        specs = self.trial.experiment.specs if self.asker else {}
        settings = [path for path, spec in specs.items() if isinstance(spec, Number)]
        others = self.values | {path: np.asarray(0.8 * self.values[path]) for path in settings}
        return not settings or math.isclose(multiple(*self.at(others)) or 0, ratio, rel_tol=0.01)

    def _of_arguments(self) -> Iterator[Mistake]:
        """It may be right but for how it uses one argument."""
        specs = self.trial.experiment.specs
        settings = [path for path, spec in specs.items() if isinstance(spec, Number)]
        arrays = {
            p: x for p, x in self.values.items() if p not in settings and x.dtype.kind in "fb"
        }
        for path in settings:
            is_a_strength = self.trial.role_of(path) in ("l2", "l1", "C")
            if not is_a_strength and self._is_reproduced_by(path, -self.values[path]):
                yield Mistake("sign", f"has the wrong sign in the term with {name_of(path)}")
            for found in self._of_setting(path):
                is_as_said = is_a_strength or found.name == "parameter"
                yield (
                    found
                    if is_as_said
                    else Mistake("parameter", f"is wrong in how it uses {name_of(path)}")
                )
        factor = "chain-rule" if self.path in self.question.case.links else "missing-term"
        for path, x in arrays.items():
            changes = [
                ("missing-term", "leaves out {}", np.zeros_like(x)),
                (factor, "lacks the factor {}", np.ones_like(x)),
            ]
            changes += (
                [("sign", "has the wrong sign in the term with {}", -x)] if x.dtype != bool else []
            )
            changes += [("transposed", "has {} the wrong way round", x.T)] * (x.shape == x.T.shape)
            for name, text, changed in changes:
                if self._is_reproduced_by(path, changed):
                    yield Mistake(name, text.format(name_of(path)))

    def _is_reproduced_by(self, path: Path, value: Any) -> bool:
        with suppress(Failure):
            (got, true), changed = self.both, self._right(self.values | {path: np.asarray(value)})
            # Where the fault is tiny, a change that does next to nothing would be close too.
            return is_close(got, changed) and abs(got - changed).max() < 0.1 * abs(got - true).max()
        return False

    def _of_chain_rule(self) -> Iterator[Mistake]:
        if self.path not in self.question.case.links or self.question.case.is_autodiff:
            return
        seed, link = self.question.seed, self.question.link(self.path, self.got)
        for name, text in alterations(
            self.trial, seed, lambda seed: measured(self.trial, link, seed).agrees
        ):
            if name == "wrong-activation":
                yield Mistake(
                    name, f"takes an activation's derivative to be {text.rpartition(' to be ')[2]}"
                )
            yield Mistake(
                name,
                "misses a path of the chain rule: it treats as a constant something that is not",
            )


def _flat(arrays: Sequence[Any]) -> Any:
    return np.concatenate([np.ravel(array) for array in arrays]).astype(float)
