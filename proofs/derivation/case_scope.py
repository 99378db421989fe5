"""Which definitions and conditions are in force. A case's condition ends with the case."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from derive.errors import BadInput
from derive.expr.term import (
    FALSE,
    RELATIONS,
    TRUE,
    Syntax,
    call,
    conjuncts,
    connect,
    has,
    negation,
    subterms,
    symbol,
)
from derive.extract.markdown import HEADING
from derive.extract.read_document import Line, Script
from derive.parser.ast import Definition, base, is_name, loose_indices, names_in
from derive.parser.conditions import Conditions
from derive.parser.elaborate.environment import Environment
from derive.printing.statement_echo import shown
from proofs.derivation.chains import Link, Rival, derivative_variables, is_derivative
from proofs.derivation.obligations import obligation_for
from proofs.prover import judge, proves

_MAX_PREMISES = 4  # Notes pile them up, and each makes every later step slower.
_REMOTE = 12  # formulas, after which a definition that none of them used may be forgotten


@dataclass(eq=False)
class Case:
    condition: Syntax
    sentence: int
    lasts: bool  # beyond its sentence
    is_branch: bool  # one of several, as after "if"
    is_for_one_chain: bool = False
    is_used: bool = False
    is_stale: bool = False  # words have come since it was used, and they may have ended it
    definitions: list[Definition] = field(default_factory=list)

    @property
    def letters(self) -> set[str]:
        return set(map(base, names_in(self.condition)))

    @property
    def subjects(self) -> set[object]:
        """What it is about. w_1 and w_2 are two things, though y and y_i are one."""
        return {n if n.args and not loose_indices(n) else base(n) for n in names_in(self.condition)}


class InForce:
    def __init__(self, script: Script, assume: Sequence[str]) -> None:
        self.outer = Environment(
            seen=script.seen,
            curved=frozenset(script.usage.curved),
            has_entrywise_norms=script.has_entrywise_norms,
        )
        self.indices = {k for name in script.seen if name.op == "sub" for k in name.args[1:]}
        self.variables = derivative_variables(script.lines)
        self.varied = _varied(script.lines) - set(map(symbol, self.variables))
        self.cases: list[Case] = []
        self.branches: list[Case] = []  # all that there have been
        self.old: set[Definition] = set()
        self.particular: set[Syntax] = set()  # inequalities that may be about one entry alone
        self.premises: list[Syntax] = []  # these end with their section
        # What was said of a letter before it was introduced again. A name stands for its symmetry.
        self.lifted: set[Syntax] = set()
        self.fresh: set[str] = set()  # the letters of the conditions since the last display or step
        for text in assume:
            (conditions := Conditions()).read(text, script.usage)
            self.outer = self.outer.declaring(conditions)
        self.spent: set[Syntax] = set()  # what a step has drawn on
        self.stale: set[Syntax] = set()  # and words have come since, which may have ended it
        self.clock = 0  # in formulas
        self.shaped: dict[str, int] = {}  # when the text last gave each name its lengths
        self.last_used: dict[Definition, int] = {}
        self.declared: set[Syntax] = set()  # by a comment, and so never lifted
        self.fixed, self.always_symmetric = self.outer.assumptions, self.outer.symmetric
        if self.fixed:  # raises if they contradict each other
            judge(TRUE, obligation_for(self.fixed, self.outer).context)

    @property
    def environment(self) -> Environment:
        environment = self.outer
        for condition in (case.condition for case in self.cases):
            is_value = condition.op == "==" and condition.args[0].op == "sym"
            if (
                is_value
                and not condition.args[1].names
                and not environment.definition(condition.args[0])
            ):
                environment = environment.defining(Definition(*condition.args))
            else:
                environment = environment.assuming(condition)
        values = (case.condition for case in self.cases if case.condition.op == "==")
        entries = (c for c in values if c.args[0].op == "sub" and not c.args[1].names)
        particular = frozenset(filter(loose_indices, entries)) | self.particular
        return replace(environment, particular=particular) if particular else environment

    def is_outdated(self, definition: Definition) -> bool:
        """Whether it was made for an earlier case or topic, and may be replaced without a word."""
        ended = (case for case in self.branches if case not in self.cases)
        return definition in self.old or any(definition in case.definitions for case in ended)

    def may_be_replaced(self, definition: Definition) -> bool:
        """Whether it is outdated, or has gone unused for so long that it may be forgotten."""
        idle = self.clock - self.last_used.get(definition, self.clock)
        return idle >= _REMOTE or self.is_outdated(definition)

    def define(self, definition: Definition) -> None:
        if self.outer.definition(definition.name):  # so do those that were built on the old one
            self.old |= {
                d for d in self.outer.definitions if self.outer.depends(d.body, definition.name)
            }
        if not (definition.body.names or definition.parameters):  # a value ends what bound it
            self._drop(lambda old: old in self.premises and definition.name in names_in(old))
        self.outer = self.outer.defining(definition)
        self.old.discard(definition)
        self.lifted.discard(call("==", definition.head, definition.body))
        self.last_used[definition] = self.clock
        for case in self.cases:
            case.definitions.append(definition)

    def renew(self, name: Syntax) -> None:
        """Marks a name as the present topic, since the author has restated its meaning."""
        self.old = {definition for definition in self.old if definition.name is not name}

    def declare(self, conditions: Conditions, is_by_comment: bool) -> None:
        """Adds some conditions. A name's new set replaces its old one."""
        names = set(map(base, names_in(*conditions.terms))) if conditions.is_set else set()
        self._drop(lambda old: old.op == "or" and self.outer.letters([old]) <= names)
        for condition in conditions.terms:
            self._make_room(condition)
        self.fresh.update(conditions.one_hot)
        self.lifted -= set(conditions.expanded(self.outer.seen))
        self._lift(set(conditions.reals))
        self.lifted |= _values_of(set(conditions.reals), self.environment)
        self.particular -= set(conditions.terms)
        self.outer = self.outer.declaring(conditions)
        self.shaped |= dict.fromkeys(conditions.sizes, sys.maxsize if is_by_comment else self.clock)
        if is_by_comment:
            self.declared |= set(
                Environment(seen=self.outer.seen).declaring(conditions).assumptions
            )
            self.always_symmetric |= Environment().declaring(conditions).symmetric

    def _lift(self, letters: set[str]) -> None:
        """Notes that some letters start afresh, so that their old conditions may have ended."""
        letters -= self.fresh
        own = {
            *self.outer.assumptions,
            *(c.condition for c in self.cases if c.condition.op != "=="),
        }
        own -= {*self.fixed, *self.declared}
        self.lifted |= {a for a in own if letters & set(map(base, names_in(a)))}
        self.lifted |= set(map(symbol, letters & self.outer.symmetric - self.always_symmetric))

    def without_lifted(self, link: Link, environment: Environment) -> Iterator[Rival]:
        """The reading in which each condition that may have ended has ended."""
        letters, written = environment.letters([link.claim]), set(map(base, names_in(link.right)))
        stale = [c for c in self.cases if c.is_stale and (c.is_branch or c.letters & written)]
        over = {part for case in stale for part in conjuncts(case.condition)}
        reached = environment.reached([link.claim])
        of_a_model = environment.letters([d.body for d in reached])  # these last as its formulas do
        over |= {a for a in self.stale if not environment.letters([a]) & of_a_model}
        over |= {part for condition in self.lifted for part in conjuncts(condition)}
        freed = link.chain.line.hints.freed | link.line.hints.freed_after
        over |= _values_of(set(freed), environment)
        real = {symbol(name) for name, is_real in link.line.hints.freed_after.items() if is_real}
        over |= {a for a in environment.assumptions if real.intersection(a.args)}
        names = sorted(name for name in environment.symmetric & letters if symbol(name) in over)
        ended = [a for a in environment.bearing_on([link.claim]) if a in over]
        values = [d for d in reached if call("==", d.head, d.body) in over]
        said = [*map(shown, ended), *(f"{shown(d.head)} = {shown(d.body)}" for d in values)]
        if needed := ", ".join([*said, *(f"{name} symmetric" for name in names)]):
            rival = replace(
                environment,
                definitions=tuple(d for d in environment.definitions if d not in values),
                assumptions=tuple(a for a in environment.assumptions if a not in ended),
                symmetric=environment.symmetric - {*names},
            )
            yield Rival(rival, f"it needs {needed}, which may have ended; if not, add {{reading}}")

    def forget(self, name: Syntax) -> None:
        """Drops a name's meaning, since it was given another that could not be read."""
        old = self.outer.definition(name)
        kept = tuple(d for d in self.outer.definitions if d is not old)
        self.outer = replace(self.outer, definitions=kept)

    def assume(self, condition: Syntax) -> None:
        self._make_room(condition)
        self.outer = self.outer.assuming(condition)
        premises = [a for a in self.outer.assumptions if a in self.premises]
        self._drop(set(premises[:-_MAX_PREMISES]).__contains__)

    def take_condition(
        self, line: Line, ahead: list[Line], equation: Syntax | None
    ) -> Syntax | None:
        """The condition that the line sets, such as `0 < p < 1` or `i ≠ j`, now in force."""
        terms = [term for side in line.sides for term in side.readings[:1]]
        pairs = zip(line.sides[1:], terms, terms[1:], strict=False)
        parts = [call(side.relation, a, b) for side, a, b in pairs]
        condition, names = connect("and", *parts), list(names_in(*terms))
        if line.continues or line.follows or not (parts and names) or len(terms) < len(line.sides):
            return None
        if any(p.op not in RELATIONS for p in parts) or any(
            map(is_derivative, subterms(condition))
        ):
            return None
        if not (line.role or line.declared) and (line.hints.draws or line.hints.quantifies):
            if condition.op != "==" or self.constrains(terms[0]) or self._has_value(terms[0]):
                return None  # it is offered as following from what came before
        environment = self.environment
        is_branch = line.role == "restricts" or line.hints.branches
        is_cued = is_branch or (line.hints.conditional and not line.is_display)
        is_branch |= line.hints.loosely_branches
        is_cued &= not (ahead and ahead[0].follows)
        is_cued |= line.declared == "premise" and not line.is_display
        is_known = has(condition, "apply") or any(map(self.outer.namesakes, names))
        is_known |= equation is not None and base(names[0]) in environment.letters([equation])
        if (
            terms[0] in self.varied
            and equation is None
            and len(terms) == 2
            and not terms[1].args[1:]
        ):
            is_branch = is_cued = is_cued or is_branch or is_name(terms[1]) or not is_known
        if condition.op == "==":
            is_index = all(t.op == "sym" and len(t.value) == 1 for t in terms) and (
                terms[0].value in "ijk" or set(terms) <= self.indices
            )
            is_value = is_name(terms[0]) and not terms[1].names
            is_taken = is_index or (is_value and (is_cued or not (is_known or line.is_display)))
            is_taken |= line.hints.at_a_point and not line.is_display
            is_used = any(n.sentence == line.sentence or n.is_display for n in ahead[:1])
            is_used |= bool(line.hints.opens_case or line.role)
            if is_value and terms[0].value in self.variables and not is_used:
                return None  # it may be offered as a solution
        else:
            is_simple = all(
                is_name(t.args[0] if t.op == "abs" else t) or not t.names for t in terms
            )
            is_general = len(terms) == 2 and terms[0].names == terms[1].names  # as x² ≥ x is
            is_reason = line.hints.since and (
                is_known or is_general or has(condition, "exp", "log")
            )
            is_taken = (is_simple and not is_known) or (is_cued and not is_reason)
            is_taken &= all(part.op != "==" for part in parts)
        if is_taken and self._is_impossible(condition):
            return None
        if is_taken and condition.op != "==":
            is_of_one = _is_of_one_entry(condition, line, ahead, bool(is_branch))
            (self.particular.update if is_of_one else self.particular.difference_update)(parts)
        if is_taken and (is_branch or condition.op == "=="):
            self._open(condition, line, is_branch)
        elif is_taken:
            self.assume(condition)
        return condition if is_taken else None

    def constrains(self, name: Syntax) -> bool:
        """Whether an equation that was taken for granted holds the name, so that it is not free."""
        equations = [premise for premise in self.premises if premise.op == "=="]
        return is_name(name) and name in names_in(*equations)

    def contradicts(self, old: Syntax, new: Syntax) -> bool:
        is_related = self.outer.letters([old]) & self.outer.letters([new])
        return bool(is_related) and self._is_impossible(old, new)

    def _has_value(self, name: Syntax) -> bool:
        return any(c.condition.op == "==" and c.condition.args[0] is name for c in self.cases)

    def _open(self, condition: Syntax, line: Line, is_branch: bool) -> None:
        lasts = bool(line.hints.opens_case or line.is_display or line.role == "explains")
        is_brief = line.role == "restricts" or line.hints.at_a_point
        new = Case(condition, line.sentence, lasts, is_branch, is_brief)
        for old in [case for case in self.cases if case.subjects & new.subjects]:
            is_together = not old.is_used and old.sentence == line.sentence
            if (
                old.condition.op == condition.op == "=="
                and old.subjects == new.subjects
                and is_together
            ):
                self.cases.remove(old)  # "y = 1 for spam and y = 0 for the rest"
                return self.assume(connect("or", old.condition, condition))
            if not is_together and (old.is_branch or old.subjects == new.subjects):
                self.cases.remove(old)
        self._make_room(condition)
        self.cases.append(new)
        self.branches += [new] * is_branch

    def _make_room(self, condition: Syntax) -> None:
        """Drops whatever the author said before that contradicts the new condition."""
        self.fresh |= set(map(base, names_in(condition)))
        self.lifted -= {*conjuncts(condition), *condition.args[1:] * has(condition, "transpose")}
        self.spent -= set(subterms(condition))
        self.stale &= self.spent
        self.cases = [c for c in self.cases if not self.contradicts(c.condition, condition)]
        self._drop(lambda old: self.contradicts(old, condition))

    def _is_impossible(self, *conditions: Syntax) -> bool:
        try:
            obligation = obligation_for(conditions, replace(self.outer, assumptions=()))
            return proves(FALSE, obligation.context.assuming(*obligation.terms))
        except (BadInput, RecursionError):
            return False

    def _drop(self, is_outdated: Callable[[Syntax], bool]) -> None:
        kept = tuple(a for a in self.outer.assumptions if a in self.fixed or not is_outdated(a))
        self.outer = replace(self.outer, assumptions=kept)

    def reach(self, line: Line) -> bool:
        """Whether any case ends before this line. Those that do are dropped."""
        old = (name for name, when in self.shaped.items() if self.clock - when >= _REMOTE)
        self.outer = replace(self.outer, bold=line.bold, old_sizes=frozenset(old))
        if line.hints.new_problem or (HEADING in line.prose and not line.hints.goes_on):
            self.old |= set(self.outer.definitions)
            self.shaped = {name: when - _REMOTE for name, when in self.shaped.items()}
            self._drop(self.premises.__contains__)
        self._lift(line.hints.introduced)
        if line.hints.generalises and not line.role:
            self.fresh.clear()
            self._lift(self.outer.letters([*self.outer.assumptions]) | self.outer.symmetric)
        if line.hints.has_words and not line.role:
            self.stale |= self.spent - {*self.fixed, *self.declared}
            for case in self.cases:
                case.is_stale |= case.is_used and case.sentence != line.sentence
        self.clock += bool(line.sides[1:]) + _REMOTE * line.hints.new_item
        if line.is_display:
            self.fresh.clear()
        before = self.cases
        self.cases = [case for case in before if line.continues or not _ends(case, line)]
        if freed := line.hints.freed if not line.role else {}:  # "for all x" ends what fixed x
            self.cases = [
                c for c in self.cases if c.sentence == line.sentence or not c.letters & freed.keys()
            ]
            real = {symbol(name) for name, is_real in freed.items() if is_real}
            self._drop(lambda old: any(real.intersection(p.args) for p in conjuncts(old)))
        has_ended = len(self.cases) < len(before)
        if self.branches and self.branches[-1].is_used and not line.role and line.sides:
            if line.hints.otherwise:
                self._open(negation(self.branches[-1].condition), line, is_branch=True)
        for case in self.cases:
            case.lasts |= line.is_display and case.sentence == line.sentence
        return has_ended

    def spend(self, claim: Syntax) -> None:
        """Notes a step that was proved."""
        self.fresh.clear()
        self.last_used |= dict.fromkeys(self.outer.reached([claim]), self.clock)
        symmetric = self.outer.symmetric & self.outer.letters([claim]) - self.always_symmetric
        self.spent |= {*self.outer.bearing_on([claim]), *map(symbol, symmetric)}

    def mark_used(self) -> None:
        for case in self.cases:
            case.is_used = True


def _values_of(letters: set[str], environment: Environment) -> set[Syntax]:
    """The definitions of some letters, as equations."""
    own = (d for d in environment.definitions if d.head.op == "sym" and d.head.value in letters)
    return {call("==", d.head, d.body) for d in own}


def _is_of_one_entry(condition: Syntax, line: Line, ahead: list[Line], is_branch: bool) -> bool:
    """Whether `x_i > 0` may not be meant for every i, as after "if", or before "for some i"."""
    letters = {str(letter.value) for letter in loose_indices(condition)}
    near = [later for later in ahead[:1] if later.sentence <= line.sentence + 1]
    said = " ".join([line.words, *(later.prose for later in near)])
    is_ranged = any(not later.sides and later.text[:1] in letters for later in near)
    if is_ranged or letters <= replace(line, words=said).hints.freed.keys():
        return False
    quantified = " ".join(later.prose for later in near if later.hints.restricts)
    return is_branch or any(f"⟦{letter}⟧" in quantified for letter in letters)


def _varied(lines: Sequence[Line]) -> set[Syntax]:
    """The letters that the author takes in cases, as y = 1 and y = 0 show in any language."""
    tests: dict[Syntax, set[tuple[str, Syntax]]] = {}
    for line in lines:
        match [side.readings[:1] for side in line.sides]:
            case [[Syntax("sym") as name], [value]] if line.sides[1].relation in ("==", "!="):
                if value.rational in (-1, 0, 1) or (name.value in "ijk" and value.op == "sym"):
                    tests.setdefault(name, set()).add((line.sides[1].relation, value))
    return {name for name, own in tests.items() if len(own) > 1}


def _ends(case: Case, line: Line) -> bool:
    is_set_apart = case.is_used and case.lasts and line.prose.isspace() and "\n\n" in line.prose
    if case.sentence == line.sentence and not is_set_apart:
        return case.is_for_one_chain and case.is_used and (case.is_branch or line.is_display)
    if not case.lasts or case.is_for_one_chain:
        return True
    if not (case.is_branch and case.is_used):
        return case.is_used and line.hints.new_problem
    sides = [side.readings[0] for side in line.sides[1:] if side.readings]
    names = list(names_in(*sides))
    if case.condition.op == "==" and (case.letters - set("ijk")) & set(map(base, names)):
        return True  # nobody goes on writing y where it is 1
    is_general = any(has(side, "cases", "indicator") for side in sides)
    is_general |= any(base(name) == "delta" and name.args[2:] for name in names)
    return is_general or bool(line.hints.closes_cases or line.hints.new_problem)
