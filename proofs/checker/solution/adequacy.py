"""Lets the solution's own code say whether its questions are enough, and adds those that help.

They should reach each of its lines, use each optional argument, and tell it from its mutants.
"""

from __future__ import annotations

import ast
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from proofs.checker.consistency.links import measured
from proofs.checker.inputs.experiment import STATE, Experiment
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import Array, draw
from proofs.checker.solution.further_inputs import FurtherInputs, Group, Variation
from proofs.checker.solution.inputs import SolutionInputs
from proofs.checker.solution.key import GIVEN, GUESSED, Question
from proofs.checker.solution.questions import Asker
from proofs.checker.solution.slips import (
    HARMLESS,
    OF_CASES,
    OF_LAYOUT,
    PROBES,
    SUM_FOR_MEAN,
    Mutant,
    mutants,
)

Ask = Callable[[Variation], Iterator[Question]]  # at one seed after another
_SECONDS = 4  # for the mutants of one function
_MOST_MUTANTS, _MOST_STARTS, _MOST_ALTERNATIVES, _MOST_GROUPS = 200, 5, 24, 24
_NUDGE = 1e-11  # of an input, which changes the answer only where a matrix is singular
_EXEMPT = "pragma: no cover"


class Adequacy:
    """Of the questions for one function. `own` are it and its helpers that are not marked."""

    def __init__(
        self,
        experiment: Experiment,
        usual: Sequence[Question],
        own: Collection[object],
        asker: Asker,
    ) -> None:
        self.experiment, self.asker, self.questions = experiment, asker, [*usual]
        self.routine = routine = experiment.routines[-1]
        self._deadline = time.process_time() + _SECONDS
        probes = islice(mutants(routine, PROBES, None if self._is_narrow else own), _MOST_MUTANTS)
        self.survivors = [m for m in probes if not any(self._tells(q, m) for q in usual)]
        self._twins = [m for m in mutants(routine, HARMLESS) if not self._tells(usual[0], m)]
        self.reached = self._lines(usual)
        self._used: set[str] = set()  # the optional arguments with which the solution has run
        self._shown: set[str] = set()  # and those that have changed its answer
        self._done: set[str] = set()
        self._required: set[str] = set()  # the titles of groups that count against no limit

    def extend(self, inputs: SolutionInputs, ask: Ask) -> None:
        """An input that opens more of the code is itself varied in turn."""
        starts = [(Variation("", self.experiment, GIVEN), self.questions[0])]
        further = FurtherInputs(self.experiment, self.questions[0].case.forward, inputs)
        for group in (group for group in further.calls() if group.title not in self._required):
            starts += self._taken(group, *starts[0], ask)
        if other := inputs.other_rank(self.experiment):  # an axis may matter only for a matrix
            asked = [question for question in self.questions if question.case.is_other_rank]
            starts += [(Variation("", other, GUESSED), question) for question in asked[:1]]
        for start, usual in islice(starts, _MOST_STARTS):
            for group in FurtherInputs(start.experiment, usual.case.forward, inputs):
                is_open = group.title not in self._done and len(self._done) < _MOST_GROUPS
                is_open = is_open and group.argument not in start.arguments
                is_open = is_open and group.title not in self._required
                if is_open and (group.aims is None or self._targets(group)):
                    starts += self._taken(group, start, usual, ask)
        for group in further.sizes() if self.questions[0].case.is_attested else ():
            starts += self._taken(group, *starts[0], ask)

    def _taken(
        self, group: Group, start: Variation, usual: Question, ask: Ask
    ) -> Iterator[tuple[Variation, Question]]:
        """Adds the group's useful questions, and yields those that opened more of the code."""
        for own in islice(group.variations, _MOST_ALTERNATIVES):
            text = " and ".join(filter(None, (start.text, own.text)))
            standing, planted = max(start.standing, own.standing), start.planted | own.planted
            arguments = start.arguments | own.arguments | {group.argument} - {""}
            variation = Variation(text, own.experiment, standing, planted, arguments)
            if not (asked := [*islice(filter(self._is_fair, ask(variation)), 2)]):
                continue
            own_specs = variation.experiment.specs.items()
            given = (p[1] for p, s in own_specs if getattr(s, "value", 0) is not None)
            self._used |= {group.argument, *given}
            told = [m for m in self.survivors if any(self._tells(q, m) for q in asked)]
            lines = {s.lineno for s in self.missed} & self._lines(asked)
            is_first = group.aims is None and group.title not in self._done
            is_new = group.is_required or (is_first and not _is_alike(asked[0], usual))
            if not (is_new or lines or {*told} & {*self._targets(group)}):
                continue
            is_meant = lines or (group.is_optional and any(m.slip in OF_CASES for m in told))
            if not (is_meant or _is_consistent(asked[0], self.asker)):
                continue
            is_needed = bool(lines) or (group.is_optional and group.argument not in self._shown)
            case = replace(asked[0].case, is_needed=is_needed or group.aims is OF_LAYOUT)
            self.questions += [replace(question, case=case) for question in asked]
            self.survivors = [mutant for mutant in self.survivors if mutant not in told]
            self.reached |= self._lines(asked)
            self._shown.add(group.argument)
            (self._required if group.is_required else self._done).add(group.title)
            yield from [(variation, asked[0])] * is_needed
            if not (group.takes_several and self._targets(group)):
                return

    def _targets(self, group: Group) -> list[Mutant]:
        is_in_time = time.process_time() < self._deadline
        return [m for m in self.survivors if is_in_time and m.slip in (group.aims or PROBES)]

    def _tells(self, question: Question, mutant: Mutant) -> bool:
        """Once the time is up, a mutant is no longer tried, and counts as told."""
        if time.process_time() > self._deadline and mutant.slip not in HARMLESS:
            return True
        with mutant.applied():
            return self.asker.misses(question)

    def _is_fair(self, question: Question) -> bool:
        """Not if the answer turns on rounding, a guard's size, or what an empty selection gives."""
        specs = self.asker.replay.experiment(question.case).specs
        masks = (
            question.values[path]
            for path, spec in specs.items()
            if isinstance(spec, Array) and spec.shape and spec != self.experiment.specs.get(path)
            if spec.kind in ("mask", "binary")
        )
        is_full = all(mask.any(axis=-1).all() for mask in masks)
        nudged = {
            path: np.asarray(array * (1 + _NUDGE * draw(Array(array.shape), path, 0)))
            for path, array in question.values.items()
            if getattr(specs.get(path), "kind", "") == "real"
        }
        is_steady = not self.asker.misses(replace(question, values=question.values | nudged))
        return (
            is_full and is_steady and not any(self._tells(question, twin) for twin in self._twins)
        )

    def _lines(self, asked: Sequence[Question]) -> set[int]:
        return set().union(*(self.asker.replay.reached(q.case, q.values) for q in asked))

    @property
    def missed(self) -> list[ast.stmt]:
        """The statements that no question runs, but for those that refuse, report or are exempt."""
        return [
            statement
            for statement in _work(self.routine.node, self.routine)
            if self.reached.isdisjoint(range(statement.lineno, (statement.end_lineno or 0) + 1))
        ]

    @property
    def hides_a_mean(self) -> bool:
        """Whether guessed inputs with an axis of length 1 leave one of its sums a single term."""
        return self._is_narrow and self._has_a_lone_term

    @property
    def shortfall(self) -> tuple[int, int]:
        return len(self.missed), len(self.survivors)

    @property
    def is_suspect(self) -> bool:
        """Some mutants are the solution in other words, so they count only against odd inputs."""
        return bool(self.survivors) and (self._is_narrow or self._has_a_lone_term)

    @property
    def _has_a_lone_term(self) -> bool:
        return any(m.slip in SUM_FOR_MEAN and m.line in self.reached for m in self.survivors)

    @property
    def _is_narrow(self) -> bool:
        """Whether the inputs were guessed, and have a single sample, unit or class."""
        first = self.questions[0]
        given = (array for path, array in first.values.items() if path[0] != STATE)
        return not first.case.is_attested and any(1 in array.shape for array in given)

    def gaps(self, answers: Sequence[range]) -> Iterator[str]:
        """What plainly matters and is not tested. `answers` are the students' lines, if known."""
        routine, parsed = self.routine, self.routine.submission.parsed
        for statement in filter(_computes, self.missed):
            if not answers or any(statement.lineno in lines for lines in answers):
                yield f"reaches {parsed.place(statement.lineno)} of {routine.name}"
                break
        given = {
            p[1] for p, s in self.experiment.specs.items() if getattr(s, "value", 0) is not None
        }
        read = {node.id for node in ast.walk(routine.node) if isinstance(node, ast.Name)}
        for node in (node for node in ast.walk(routine.node.args) if isinstance(node, ast.arg)):
            is_absent = node.arg in routine.parameters.keys() & read - given - self._used
            is_a_source = self.questions[0].is_random or node.arg in routine.called_parameters
            if is_absent and routine.parameters[node.arg].default is None and not is_a_source:
                if not _is_exempt(node, routine):
                    yield f"gives {routine.name} its argument {node.arg}"


def _work(node: ast.AST, routine: Routine) -> Iterator[ast.stmt]:
    for field in ("body", "orelse"):
        block = getattr(node, field, None)
        if isinstance(block, list) and block and not isinstance(block[-1], ast.Raise):
            for statement in (own for own in block if not _is_exempt(own, routine)):
                if isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Return):
                    yield statement
                yield from _work(statement, routine)


def _is_exempt(node: ast.stmt | ast.arg, routine: Routine) -> bool:
    lines = routine.submission.parsed.text.splitlines()
    return _EXEMPT in "".join(lines[node.lineno - 1 : node.lineno])


def _computes(statement: ast.stmt) -> bool:
    """A conversion, or a constant for a case with no data, does not plainly matter."""
    return any(
        isinstance(node, ast.BinOp | ast.AugAssign)
        or (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store))
        or (isinstance(node, ast.Call) and len(node.args) > 2)
        for node in ast.walk(statement)
    )


def _is_alike(question: Question, usual: Question) -> bool:
    """Whether the solution answers both in the same way."""
    if len(question.expected) != len(usual.expected):
        return False
    return not usual.wrong_in(dict(zip(usual.expected, question.expected.values(), strict=True)))


def _is_consistent(question: Question, asker: Asker) -> bool:
    """Whether the solution's own derivatives are right here, where it may never have been tried."""
    if question.case.is_autodiff:
        return True
    trial, claims = asker.trial(question), question.expected.keys() & question.case.links
    links = (question.link(path, question.expected[path]) for path in claims)
    return all(measured(trial, link, question.seed).agrees for link in links)
