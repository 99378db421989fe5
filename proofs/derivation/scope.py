"""Which definitions and conditions are in force. Those of a case end with the case."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from derive.errors import BadInput
from derive.statement.conditions import Conditions
from derive.statement.reading import as_definition
from derive.statement.setting import Setting
from derive.statement.syntax import Definition, base, has, is_name, names_in
from derive.term import FALSE, Term, connect, negation
from derive.written import cues
from derive.written.script import Line
from proofs.derivation.posing import pose
from proofs.prover import proves


@dataclass(eq=False)
class Case:
    condition: Term
    sentence: int
    lasts: bool  # beyond its sentence
    is_for_one_chain: bool = False
    is_used: bool = False
    definitions: list[Definition] = field(default_factory=list)

    @property
    def letters(self) -> set[str]:
        return set(map(base, names_in(self.condition)))


class Scope:
    def __init__(self, setting: Setting) -> None:
        self.outer = setting  # without the cases
        self.cases: list[Case] = []
        self.last_case: Case | None = None

    @property
    def setting(self) -> Setting:
        setting = self.outer
        for case in self.cases:
            condition = case.condition
            is_value = (
                condition.op == "=="
                and condition.args[0].op == "sym"
                and not condition.args[1].names
            )
            if is_value and not setting.definition(condition.args[0]):
                setting = setting.defining(Definition(*condition.args))
            else:
                setting = setting.assuming(condition)
            for definition in case.definitions:
                setting = setting.defining(definition)
        return setting

    def define(self, definition: Definition) -> None:
        """A quantity that is defined from scratch in a case may differ in the next."""
        branch = next((c for c in reversed(self.cases) if not c.lasts or c is self.last_case), None)
        if branch and not self.outer.letters([definition.body]) >= branch.letters - set("ijk") | {
            ""
        }:
            branch.definitions.append(definition)
        else:
            self.outer = self.outer.defining(definition)

    def declare(self, conditions: Conditions) -> None:
        """A name's new set replaces its old one."""
        outer = self.outer
        names = {base(n) for n in names_in(*conditions.terms)}
        kept = [
            a
            for a in outer.assumptions
            if not (a.op == "or" and outer.letters([a]) <= names and conditions.is_set)
        ]
        self.outer = replace(outer, assumptions=tuple(kept), ranks=outer.ranks | conditions.ranks)
        for condition in conditions.expanded(outer.seen):
            definition = as_definition(condition, self.outer)
            if definition:
                self.outer = self.outer.defining(definition)
            else:
                self.assume(condition)

    def assume(self, condition: Term) -> None:
        self._make_room(condition)
        self.outer = self.outer.assuming(condition)

    def open(self, condition: Term, line: Line) -> None:
        lasts = (
            bool(cues.OPENS_CASE.search(line.words)) or line.is_display or line.role == "explains"
        )
        new = Case(condition, line.sentence, lasts, line.role == "restricts")
        for old in [case for case in self.cases if case.letters == new.letters]:
            is_value = old.condition.op == condition.op == "=="
            if is_value and not old.is_used and old.sentence == line.sentence:
                self.cases.remove(old)  # "y = 1 for spam and y = 0 for the rest"
                return self.assume(connect("or", old.condition, condition))
            if is_value or old.is_used or old.sentence != line.sentence:
                self.cases.remove(old)
        self._make_room(condition)
        self.cases.append(new)
        if cues.BRANCHES.search(line.words) or line.role == "restricts":
            self.last_case = new

    def _make_room(self, condition: Term) -> None:
        """What the author says now holds, even if it contradicts what they said before."""

        def clashes(old: Term) -> bool:
            if not self.outer.letters([old]) & self.outer.letters([condition]):
                return False
            try:
                posed = pose([old, condition], replace(self.outer, assumptions=()))
                return proves(FALSE, posed.context.assuming(*posed.terms))
            except BadInput:
                return False

        self.cases = [case for case in self.cases if not clashes(case.condition)]
        kept = tuple(a for a in self.outer.assumptions if not clashes(a))
        self.outer = replace(self.outer, assumptions=kept)

    def reach(self, line: Line) -> None:
        """End the cases that do not reach this line."""
        if not line.continues:
            self.cases = [case for case in self.cases if not self._ends(case, line)]
        last = self.last_case
        if (
            last
            and last.is_used
            and cues.OTHERWISE.search(line.words)
            and not line.role
            and line.prose.strip()
        ):
            self.open(negation(last.condition), line)
        for case in self.cases:
            case.lasts |= (
                line.is_display
                and case.sentence == line.sentence
                and not cues.AT_A_POINT.search(line.words)
            )

    def mark_used(self) -> None:
        for case in self.cases:
            case.is_used = True

    def _ends(self, case: Case, line: Line) -> bool:
        if case.is_for_one_chain:
            return case.is_used
        if case.sentence == line.sentence:
            return False
        if not case.lasts or (case.is_used and cues.NEW_PROBLEM.search(line.prose)):
            return True
        if case is not self.last_case or not case.is_used:
            return False
        sides = [side.readings[0] for side in line.sides[1:] if side.readings]
        if case.condition.op == "==" and case.letters & {base(n) for n in names_in(*sides)} - set(
            "ijk"
        ):
            return True  # nobody goes on writing y where it is 1
        is_general = any(has(side, "cases", "indicator") for side in sides)
        is_general |= any(
            is_name(n) and base(n) == "delta" and n.args[2:] for n in names_in(*sides)
        )
        return is_general or bool(cues.CLOSES_CASES.search(line.prose))
