"""Which definitions and conditions are in force. Those of a case end with the case."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from derive.errors import BadInput
from derive.statement.conditions import Conditions
from derive.statement.setting import Setting
from derive.statement.syntax import Definition, base, is_name, names_in
from derive.term import FALSE, RELATIONS, TRUE, Term, call, connect, has, negation, subterms
from derive.written import cues
from derive.written.script import Line, Script
from proofs.derivation.chains import is_derivative
from proofs.derivation.posing import pose
from proofs.prover import judge, proves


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
    def __init__(self, script: Script, assume: Sequence[str]) -> None:
        self.outer = Setting(
            seen=script.seen, bold=frozenset(script.usage.bold)
        )  # without the cases
        self.cases: list[Case] = []
        self.last_case: Case | None = None
        for text in assume:
            (conditions := Conditions()).read(text, script.usage)
            self.outer = self.outer.declaring(conditions)
        self.fixed = self.outer.assumptions
        if self.fixed:  # raises if they contradict each other
            judge(TRUE, pose(self.fixed, self.outer).context)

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
        """What is defined within a branch may differ in the next."""
        branch = next((c for c in reversed(self.cases) if c is self.last_case), None)
        if branch and not branch.is_for_one_chain:
            branch.definitions.append(definition)
        else:
            self.outer = self.outer.defining(definition)

    def declare(self, conditions: Conditions) -> None:
        """A name's new set replaces its old one."""
        names = set(map(base, names_in(*conditions.terms))) if conditions.is_set else set()
        self._drop(lambda old: old.op == "or" and self.outer.letters([old]) <= names)
        for condition in conditions.terms:
            self._make_room(condition)
        self.outer = self.outer.declaring(conditions)

    def take_condition(self, line: Line, ahead: list[Line], equation: Term | None) -> Term | None:
        """Takes in such as `0 < p < 1`, `y = 1` and `i ≠ j`, unless they are claims."""
        terms = [term for side in line.sides for term in side.readings[:1]]
        pairs = zip(line.sides[1:], terms, terms[1:], strict=False)
        parts = [call(side.relation, a, b) for side, a, b in pairs]
        if line.continues or line.follows or not parts or len(terms) < len(line.sides):
            return None
        condition, names = connect("and", *parts), list(names_in(*terms))
        if (
            not names
            or any(p.op not in RELATIONS for p in parts)
            or any(map(is_derivative, subterms(condition)))
        ):
            return None
        is_branch = line.role == "restricts" or bool(cues.BRANCHES.search(line.words[-40:]))
        is_cued = is_branch or bool(cues.CONDITIONAL.search(line.words[-40:]))
        is_cued &= not (ahead and ahead[0].follows)
        setting = self.setting
        is_known = has(condition, "apply") or any(map(setting.namesakes, names))
        is_known |= equation is not None and base(names[0]) in setting.letters([equation])
        if condition.op == "==":
            is_index = (
                all(t.op == "sym" and len(t.value) == 1 for t in terms) and terms[0].value in "ijk"
            )
            is_value = is_name(terms[0]) and not terms[1].names
            is_taken = is_index or (is_value and (is_cued or not (is_known or line.is_display)))
        else:
            is_simple = all(
                is_name(t) or not t.names or (t.op == "abs" and is_name(t.args[0])) for t in terms
            )
            is_taken = (is_simple and not is_known) or (is_cued and not line.is_display)
            is_taken &= all(part.op != "==" for part in parts)
        if is_taken and (is_branch or condition.op == "=="):
            self._open(condition, line, is_branch)
        elif is_taken:
            self.assume(condition)
        return condition if is_taken else None

    def assume(self, condition: Term) -> None:
        self._make_room(condition)
        self.outer = self.outer.assuming(condition)

    def _open(self, condition: Term, line: Line, is_branch: bool) -> None:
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
        if is_branch:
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
        self._drop(clashes)

    def _drop(self, is_outdated: Callable[[Term], bool]) -> None:
        kept = tuple(a for a in self.outer.assumptions if a in self.fixed or not is_outdated(a))
        self.outer = replace(self.outer, assumptions=kept)

    def reach(self, line: Line) -> bool:
        """End the cases that do not reach this line, and say whether any did end."""
        before, last = self.cases, self.last_case
        self.cases = [case for case in before if line.continues or not self._ends(case, line)]
        has_ended = len(self.cases) < len(before)
        if last and last.is_used and not line.role and cues.OTHERWISE.search(line.prose[-40:]):
            self._open(negation(last.condition), line, is_branch=True)
        if line.is_display and not cues.AT_A_POINT.search(line.words):
            for case in self.cases:
                case.lasts |= case.sentence == line.sentence
        return has_ended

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
