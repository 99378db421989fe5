"""The questions that are put to each function, with the solution's answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from proofs.checker.consistency.links import Link
from proofs.checker.inputs.experiment import Values
from proofs.checker.inputs.specs import Path
from proofs.checker.load.plain_data import decoded, encoded

ARGUMENT, GRADIENT = "argument", "gradient"  # start the paths of outputs that are not returned
# The standing of an input: how sure it is that the assignment allows it.
GIVEN = 0  # the usual inputs, the solution's own calls, and each value of a switch
OPTIONAL = 1  # code may refuse it, but not give wrong values
GUESSED = 2  # and here only the values of a known slip are surely wrong
TOLERANCE = (
    1e-4  # of an output's largest entry: float32, or an epsilon in a logarithm, is within it
)


@dataclass(frozen=True)
class Call:
    name: str
    parameters: dict[str, bool]  # in order, each with whether it is given only by keyword
    receiver: int | None
    is_maker: bool


@dataclass(frozen=True)
class Case:
    """An experiment, told by names, so that it can be repeated on anyone's functions."""

    calls: list[Call]
    specs: Any  # encoded, since a function among them is each author's own
    library: str
    forward: int  # the call that the last one differentiates, or else the last itself
    links: dict[Path, tuple[Any, ...]]  # for each derivative, the output and variable that it is of
    is_autodiff: bool = False
    setting: str = ""  # what tells it from the function's other cases
    is_attested: bool = False  # a call, a docstring or the teacher gave the shapes
    standing: int = GIVEN
    is_needed: bool = False  # no earlier case exercises some line or argument
    planted: dict[Path, int] = field(default_factory=dict)  # a value that some labels are to have
    is_other_rank: bool = False  # vectors for matrices, or the reverse, as either may be meant


@dataclass(frozen=True)
class Question:
    case: Case
    seed: int
    values: Values
    expected: Values
    labels: dict[Path, str]  # what the solution calls each of those
    untouched: Values  # the arguments that it leaves as they were
    settings: dict[str, Any]  # the arguments that are plain integers, words or switches
    is_random: bool = False
    is_extreme: bool = False  # here only a finite answer is required

    @property
    def function(self) -> str:
        return self.case.calls[-1].name

    def wrong_in(self, outputs: Values) -> list[Path]:
        expected = self.expected
        largest = max(abs(array.astype(float)).max() for array in expected.values())
        got = {path: outputs.get(path) for path in expected}
        return [p for p, a in got.items() if a is None or not is_same(a, expected[p], largest)]

    def link(self, path: Path, claim: Any) -> Link:
        """The hypothesis that those numbers are the derivative that is due at the path."""
        output, variable, form, scale = self.case.links[path]
        return Link(path, output, variable, form, scale=scale, claims={self.seed: claim})


@dataclass
class Key:
    questions: dict[str, list[Question]] = field(default_factory=dict)  # helpers before callers
    caches: dict[str, list[Path]] = field(default_factory=dict)  # items that are the author's own
    needs: dict[str, list[str]] = field(
        default_factory=dict
    )  # the helpers of each, in the solution

    # The items of a dictionary in which each carries its state from one call to the next.
    carried: dict[str, list[str]] = field(default_factory=dict)

    def to_data(self) -> dict[str, Any]:
        return {"functions": [*self.questions], "key": encoded(self, -20)}

    @staticmethod
    def from_data(data: dict[str, Any]) -> Key:
        classes = {f"{__name__}:{own.__name__}": own for own in (Call, Case, Question, Key)}
        key = decoded(data["key"], classes.__getitem__)
        # Students hold files of expected values that release 0.3 wrote.
        for case in (vars(q.case) for asked in key.questions.values() for q in asked):
            case.setdefault("standing", OPTIONAL if case.pop("is_optional", False) else GIVEN)
        return Key(**vars(key))


def is_same(got: Any, expected: Any, largest: float = 0.0) -> bool:
    """Axes of length 1 aside. Beside a `largest` output, one that should be 0 may be rounding."""
    got, expected = (np.squeeze(array).astype(float) for array in (got, expected))
    allowed = TOLERANCE * abs(expected).max() + 1e-6 * largest * (abs(expected).max() < 1e-9)
    return got.shape == expected.shape and bool(np.all(abs(got - expected) <= allowed + 1e-12))
