"""Runs a theorem as a Hypothesis property: draws values that meet its conditions, and computes.

Values are small multiples of 1/8, so that ties and points on the boundary are exact and common.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable

from derive.expr.functions import DEFINITIONS
from derive.expr.term import Syntax
from derive.parser.ast import base, is_name
from derive.printing import unicode
from derive.printing.statement_echo import shown
from proofs.lessons.builtins import SIZES
from proofs.lessons.evaluate import Codes, LessonEvaluator, Names
from proofs.lessons.prove_theorem import Argument
from proofs.lessons.scope import typeset
from proofs.properties.runner import Draw, draw_array, for_examples

EXAMPLES = 100
SLACK = 1e-6  # for claims; central differences and solved conditions use up about 1e-8 of it
_EXACT = 1e-11  # for conditions
_LARGEST = {"n": 4, "d": 3, "N": 4}
_VALUES = sorted(
    (k / 8 for k in range(-16, 17)), key=lambda v: (v.as_integer_ratio()[1], abs(v), -v)
)
_NEWTON_STEPS = 30


@dataclass(frozen=True)
class Outcome:
    name: str
    examples: int  # that met the conditions
    functions: tuple[str, ...]  # the generated ones that were called
    failure: str = ""

    @property
    def passed(self) -> bool:
        return not self.failure


class _Failed(Exception):
    pass


def run(argument: Argument, codes: Codes, examples: int = EXAMPLES) -> Outcome:
    """The outcome of testing a theorem's claims, and those of any fact that it cites."""
    scope, evaluator = argument.scope, LessonEvaluator(argument.scope, codes)
    cited = [scope.claim(text) for fact in argument.facts.values() for text in fact.claims]
    drawing, count = _Drawing(argument, evaluator), 0

    def holds(draw: Draw) -> None:
        nonlocal count
        names = drawing.repaired(drawing.values(draw))
        assume(all(evaluator.holds(c, names, _EXACT, strict=True) for c in scope.given))
        count += 1
        for claim in (*cited, *argument.claims):
            if not evaluator.holds(claim, names, SLACK):
                raise _Failed(_failure(claim, names, evaluator))

    failure = ""
    try:
        with np.errstate(all="ignore"):
            for_examples(holds, examples)
    except _Failed as error:
        failure = str(error)
    except Unsatisfiable:
        failure = "no values were found that meet its conditions"
    return Outcome(argument.theorem.name, count, tuple(sorted(evaluator.called)), failure)


class _Drawing:
    def __init__(self, argument: Argument, evaluator: LessonEvaluator) -> None:
        self.scope, self.facts, self.evaluator = argument.scope, argument.facts, evaluator
        self.shapes = self._variables(self.scope.names)
        self.options = {name: self._options(name) for name in self.shapes}
        conditions = (p for c in self.scope.given for p in (c.args if c.op == "and" else [c]))
        self.equations = [condition for condition in conditions if condition.op == "=="]
        # An equation is solved for the model, not for the data, nor for what has its own limits.
        free = [
            n
            for n in self._variables(self.scope.free(*self.equations))
            if self.options[n] == _VALUES
        ]
        self.unknowns = [name for name in free if name not in ("X", "y")] or free

    def _variables(self, names: Iterable[Syntax]) -> dict[str, str]:
        found, scope = dict[str, str](), self.scope
        for term in names:
            name = base(term)
            if is_name(term) and name not in scope.shapes:
                name = name.upper()
            is_known = (
                name in DEFINITIONS
                if term.op == "apply"
                else (name, len(term.args)) == ("delta", 3)
            )
            if not is_known and name not in (*scope.used, *SIZES.values(), "I"):
                found |= {name: scope.shapes[name]} if is_name(term) else {shown(term): ""}
        return found

    def _options(self, name: str) -> list[float]:
        """The values that the conditions on this name alone allow, if it had only one entry."""
        own = [c for c in self.scope.given if [*self._variables(self.scope.free(c))] == [name]]
        own = [
            c
            for c in own
            if not any(t.op == "sym" for t in self.scope.free(c)) or not self.shapes[name]
        ]
        own = [c for c in own if "Sum" not in repr(c)]
        sizes = dict.fromkeys(_LARGEST, 1)

        def allows(value: float) -> bool:
            names = {**sizes, name: np.full((1,) * len(self.shapes[name]), value)[()]}
            with np.errstate(all="ignore"):
                return all(self.evaluator.holds(c, names, _EXACT, strict=True) for c in own)

        wider = [sign * 2.0**k for k in range(-12, 13) for sign in (1, -1)]
        return [*filter(allows, _VALUES)] or [*filter(allows, wider)] or _VALUES

    def values(self, draw: Draw) -> dict[str, Any]:
        """A value for each size and each variable."""
        mentioned = {*"".join(self.scope.shapes.values()), *self.scope.shapes}
        names: dict[str, Any] = {
            size: draw(st.integers(1, largest)) if size in mentioned else 1
            for size, largest in _LARGEST.items()
        }
        for name, sizes in self.shapes.items():
            entries = st.sampled_from(self.options[name])
            names[name] = draw_array(draw, entries, *(names[size] for size in sizes))[()]
        return names

    def repaired(self, names: dict[str, Any]) -> dict[str, Any]:
        """The values, with any that cited facts supply, moved onto the conditions' equations."""
        for fact in self.facts.values():
            names = names | fact.example(names)
        if not (self.equations and self.unknowns):
            return names
        shapes = [np.shape(names[name]) for name in self.unknowns]
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])[:-1]

        def at(point: Any) -> dict[str, Any]:
            parts = zip(self.unknowns, np.split(point, ends), shapes, strict=True)
            return names | {name: part.reshape(shape)[()] for name, part, shape in parts}

        def gaps(point: Any) -> Any:
            return np.concatenate(
                [
                    np.ravel(self.evaluator(equation.args[0] - equation.args[1], own))
                    for equation in self.equations
                    for own in self.evaluator.each_index(equation, at(point))
                ]
            )

        point = np.concatenate([np.ravel(names[name]) for name in self.unknowns])
        with suppress(np.linalg.LinAlgError):
            for _ in range(_NEWTON_STEPS):
                gap = gaps(point)
                if not _EXACT / 10 < np.abs(gap).max() < np.inf:
                    break
                columns = [(gaps(point + 1e-6 * axis) - gap) / 1e-6 for axis in np.eye(len(point))]
                step = np.linalg.lstsq(np.transpose(columns), gap, rcond=1e-7)[0]
                assume(step.any() and np.abs(point - step).max() < 10)  # else it has no root near
                point = point - step
        return at(point)


def _failure(claim: Syntax, names: Names, evaluator: LessonEvaluator) -> str:
    values = ", ".join(f"{n} = {_written(v)}" for n, v in names.items() if n not in _LARGEST)
    lines = [f"{unicode(typeset(claim))} fails", *[f"with {values}"] * bool(values)]
    for own in evaluator.each_index(claim, names) if claim.op not in ("and", "or") else ():
        sides = [_written(evaluator(side, own)) for side in claim.args]
        if not evaluator.holds_at(claim, own, SLACK):
            return "\n".join(
                [*lines, "the left side is {}, and the right side is {}".format(*sides)]
            )
    return "\n".join(lines)


def _written(value: Any) -> str:
    return f"[{', '.join(map(_written, value))}]" if np.ndim(value) else f"{value + 0:.6g}"
