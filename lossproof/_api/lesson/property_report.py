"""A lesson's theorems as Hypothesis properties: on generated code, on broken code, under pytest."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import dataclass

from derive.errors import BadInput
from lossproof._api.lesson.lookup import Source, found, module_of
from proofs.lessons.dsl import Lesson, Theorem
from proofs.lessons.mutants import MUTANTS, Broken, LessonMutant
from proofs.lessons.property_runner import Outcome, run
from proofs.lessons.prove_theorem import Argument


@dataclass(frozen=True, repr=False)
class PropertyReport:
    lesson: str
    outcomes: tuple[Outcome, ...]
    fault: str = ""  # what was broken on purpose

    @property
    def verdict(self) -> str:
        return "passed" if all(outcome.passed for outcome in self.outcomes) else "failed"

    def __repr__(self) -> str:
        lines = [f"{self.lesson}, on code in which {self.fault}" if self.fault else self.lesson]
        for outcome in self.outcomes:
            through = f", through {', '.join(outcome.functions)}" * bool(outcome.functions)
            count = f"{outcome.examples} example{'s' * (outcome.examples > 1)}"
            if outcome.passed:
                lines.append(f"  ✓ {outcome.name}: {count}{through}")
            else:
                lines.append(f"  ✗ {outcome.name}\n{textwrap.indent(outcome.failure, ' ' * 6)}")
        return "\n".join(lines)


def tested(lesson: Lesson) -> PropertyReport:
    return PropertyReport(lesson.name, tuple(_run(lesson, theorem) for theorem in lesson.theorems))


def tested_on_broken_code(lesson: Lesson) -> PropertyReport:
    """The report on code with the first of the known faults that a property catches."""
    sound = tested(lesson)
    if sound.verdict != "passed":
        return sound
    for fault in MUTANTS:
        outcomes = tuple(
            _run(lesson, theorem, fault) if fault.function in before.functions else before
            for theorem, before in zip(lesson.theorems, sound.outcomes, strict=True)
        )
        if (report := PropertyReport(lesson.name, outcomes, fault.words)).verdict == "failed":
            return report
    raise BadInput(f"the theorems of {lesson.name} catch none of the known faults in the code")


def _run(lesson: Lesson, theorem: Theorem, fault: LessonMutant | None = None) -> Outcome:
    def code(loss: str) -> object:
        return Broken(module_of(loss)[0], fault) if fault else module_of(loss)[0]

    with lesson.naming(lesson.parts.index(theorem)):
        return run(Argument(lesson, theorem), code)


def tests_of(source: Source) -> Callable[..., None]:
    """A pytest function with a case for each theorem: `test_ridge = tests_of("ridge")`."""
    import pytest

    lesson = found(source)

    @pytest.mark.parametrize("theorem", lesson.theorems, ids=lambda theorem: theorem.name)
    def test(theorem: Theorem) -> None:
        if failure := _run(lesson, theorem).failure:
            pytest.fail(failure, pytrace=False)

    return test


tests_of.__test__ = False  # type: ignore[attr-defined]
