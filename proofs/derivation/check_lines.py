"""Goes through a derivation line by line, and gives each side of each chain its verdict."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from derive.errors import BadInput, Undecided, for_the_user
from derive.expr.term import RELATIONS, ZERO, Syntax, call, has, subterms
from derive.extract import summation_convention
from derive.extract.declarations import comment_for
from derive.extract.read_document import Line, Script, Side
from derive.extract.visible_text import Place
from derive.parser.ast import OPTIMA, Definition, base, is_head, is_name
from derive.parser.elaborate.environment import Environment
from derive.parser.infer_layers import without_layer
from derive.printing.statement_echo import shown
from proofs.derivation import accusations, classify_definitions, side_claims
from proofs.derivation.carried_errors import as_rewritten
from proofs.derivation.chains import Chain, Link, free_letters, has_derivative, meant_before
from proofs.derivation.diagnose import Diagnosis
from proofs.derivation.equation_steps import follows_alone
from proofs.derivation.judge_links import CIRCULAR, LinkJudge
from proofs.derivation.link_steps import Result, proved_at_once, row_and_column, undecided
from proofs.derivation.obligations import Granted
from proofs.derivation.other_views import with_a_lost_sign
from proofs.derivation.passed_over import PassedOver
from proofs.derivation.result import UNSETTLED, Outcome, StepVerdict
from proofs.derivation.rival_readings import AS_READ, Guesses
from proofs.timeouts import time_limit

DOCUMENT_SECONDS = 45
STEP_SECONDS = 10
DIAGNOSIS_SECONDS = 3
_SHARE = 10  # a hard step may take this many times an equal share of the time to spare
_RESERVE = 0.25  # seconds that are kept for each later step, while there are enough
_ADVICE = re.compile(r"(?<=add )\{((?:premise|definition|reading|assume|shape).*?)\}$")
_PASSED_OVER = ("definition", "given", "shown")
_SIGNS = {"==": "=", "=!": "=", "<=": "≤", ">=": "≥", "!=": "≠"}
_LEFT_OVER = "it was not judged; if it claims nothing, add {reading}"


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return CIRCULAR
    return str(for_the_user(error))


def _step(verdict: Outcome, reading: str, place: Place, detail: str = "") -> StepVerdict:
    return StepVerdict(verdict, reading, detail, **place._asdict())


def _count_of_steps(line: Line) -> int:
    return sum(bool(side.relation) for side in line.sides)


class LineChecker:
    def __init__(self, script: Script, assume: Sequence[str]) -> None:
        self.lines, self.links = script.lines, LinkJudge(script, assume)
        self.in_force, self.chains = self.links.in_force, self.links.chains
        self.granted, self.gaps, self.suffix = Granted(), accusations.Gaps(), script.suffix
        self.deadline = time.process_time() + DOCUMENT_SECONDS
        self.steps_left = sum(map(_count_of_steps, self.lines))
        self.implies_sums = script.implies_sums
        self.passed, self.leftovers = PassedOver(), [*script.leftovers]
        self.vouched, self.guesses = script.vouched, Guesses(script, self.in_force)

    @property
    def environment(self) -> Environment:
        return self.in_force.environment

    @property
    def literal(self) -> Environment:
        return replace(self.environment, is_literal=True)

    def findings(self, report: Callable[[StepVerdict], None]) -> Iterator[StepVerdict]:
        """Every step. Each is also reported as soon as it is judged."""
        found = []
        for step in self._in_turn():
            found.append(self._with_comment(step))
            report(found[-1])
        unchecked = self.passed.unchecked()
        for step in found:
            problem = unchecked.get(Place(step.line or 0, step.column or 0, step.cell))
            if problem and step.verdict in _PASSED_OVER and step.line not in self.vouched:
                step = self._with_comment(replace(step, verdict="unchecked", detail=problem))
            yield step
        for text, place in self.leftovers:
            if place.line not in self.vouched:
                yield self._with_comment(_step("unchecked", text, place, _LEFT_OVER))

    def _with_comment(self, step: StepVerdict) -> StepVerdict:
        """The step with the declaration that it asks for as a comment in this file's syntax."""
        return replace(
            step, detail=_ADVICE.sub(lambda m: comment_for(m[1], self.suffix), step.detail)
        )

    def _in_turn(self) -> Iterator[StepVerdict]:
        for position, line in enumerate(self.lines):
            found: list[StepVerdict] = []
            try:
                if time.process_time() > self.deadline:
                    raise Undecided(f"the document's {DOCUMENT_SECONDS} seconds ran out")
                with time_limit(self.deadline - time.process_time()):
                    self._enter(line)
                    found += self._line(line, self.lines[position + 1 :])
                    found += self._asides(line)
            except Exception as error:  # one line's trouble must not cost the others their verdicts
                found.append(_step("undecided", line.text, line.place, _reason(error)))
            is_open = any(step.verdict in ("undecided", "unread") for step in found)
            self.gaps.any_line |= is_open and bool(line.text)
            self.steps_left -= _count_of_steps(line)
            self.passed.meet(line)
            if line.sides[1:] and line.hints.is_negated and not line.hints.quotes_a_mistake:
                if all(step.verdict not in (*UNSETTLED, "refuted") for step in found):
                    self.leftovers.append((line.text, line.place))
            yield from found
            if all(step.verdict != "undecided" for step in found):
                names = filter(
                    is_name, subterms(*(t for side in line.sides for t in side.readings[:1]))
                )
                letters = {base(name).replace("X", "x") for name in names}
                self.links.met |= letters | set(map(without_layer, letters))

    def _enter(self, line: Line) -> None:
        if self.in_force.reach(line) or line.hints.new_problem:
            self.links.stop_solving()
        self.gaps.note_prose(line)
        if line.sides[1:] and not (
            line.continues or line.sides[1].readings or line.sides[1].is_list
        ):
            for head in filter(is_head, line.sides[0].readings[:1]):
                if line.sides[1].relation in ("==", ":=") and not self._is_at_hand(head):
                    self.in_force.forget(Definition(head, ZERO).name)
                    self.gaps.meanings.add(base(head))

    def _is_at_hand(self, head: Syntax) -> bool:
        """Whether the chain just before defined it, so that this line only rewrites it."""
        return bool(self.chains) and self.chains[-1].defines is head

    def _seconds(self, most: float) -> float:
        """A step's share of the time, from which its diagnosis takes less."""
        each = (self.deadline - time.process_time()) / max(self.steps_left, 1)
        share = max(each, _RESERVE + _SHARE * (each - _RESERVE))
        return min(most, share if most == STEP_SECONDS else share / 2)

    def _asides(self, line: Line) -> Iterator[StepVerdict]:
        for aside in () if line.hints.quotes_a_mistake else line.asides:
            if aside.is_doubtful and not all(side.readings for side in aside.sides):
                self.leftovers.append((aside.text, aside.place))
            elif problem := side_claims.false_aside(aside, self.literal):
                yield _step("undecided", aside.text, aside.place, problem)

    def _listed(self, line: Line) -> StepVerdict:
        """The verdict on a line that declares something, or lists entries or members."""
        stated = "" if line.sides else ", ".join(map(shown, line.conditions.terms))
        reading = line.stated or stated or line.text
        found = side_claims.as_solutions(line, self.links.solving.equation, self.literal)
        if found and not line.sides:
            self.passed.solve(*line.conditions.terms)
            step = _step(found.status, reading, line.place, found.detail)
            return replace(step, assumed=tuple(self.granted.news(found.taken)))
        if line.sides[2:]:
            return _step("undecided", reading, line.place, "these lists are not compared")
        self.passed.condition(line, line.place, line.conditions.terms, self.environment)
        return _step("given", reading, line.place, "as the words say" * bool(line.stated))

    def _line(self, line: Line, ahead: list[Line]) -> Iterator[StepVerdict]:
        if informed := side_claims.for_a_remark(line, ahead, self.literal):
            if side_claims.false_membership(line, informed):
                self.passed.remark(line)
                yield _step("shown", line.stated, line.place)
            return
        if not line.declared and (problem := side_claims.false_membership(line, self.literal)):
            yield _step("undecided", line.text, line.place, problem)
            if not line.sides:
                return
        if line.sides and line.hints.quotes_a_mistake:
            self.passed.alone(line, line.place, None)
            yield _step("shown", line.text, line.place, "it is quoted as a mistake")
            return
        if not line.sides or classify_definitions.only_lists_entries(line, self.environment):
            yield self._listed(line)
            self.in_force.declare(
                classify_definitions.with_listed_length(line), bool(line.declared)
            )
            if line.sides:  # what the list says is not used
                self.gaps.any_line = True
                self.chains.append(Chain(line, ZERO, ()))
            return
        environment = self.environment
        if condition := self.in_force.take_condition(line, ahead, self.links.solving.equation):
            self.links.solving.equation = (
                None if line.hints.branches else self.links.solving.equation
            )
            self.passed.condition(line, line.place, [condition], environment)
            yield _step("given", shown(condition), line.place)
            return
        chain = self._chain_before(line) if line.continues else None
        for side in line.sides:
            if not side.readings:
                is_alone = len(line.sides) == 1 and not re.search(
                    r"=|\\(?:input|include|subfile)", side.text
                )
                is_alone &= not line.continues and bool(line.prose.strip())
                is_alone |= line.role == "justifies" and not line.sides[1:]
                self.passed.alone(line, side.place, None)
                verdict: Outcome = "shown" if is_alone else "unread"
                yield _step(
                    verdict, side.text, side.place, f"column {side.place.column}: {side.problem}"
                )
                if chain is None:
                    self.chains.append(chain := Chain(line, ZERO, ()))
                chain.has_unread_side = True
            elif chain is None or not chain.last:
                yield from self._start(line, side, is_orphan=line.continues and chain is None)
                chain = self.chains[-1]
            else:
                yield self._link(Link(chain, chain.last, side, line, ahead))
        if not line.role:
            self.in_force.mark_used()

    def _chain_before(self, line: Line) -> Chain | None:
        """The chain that a line continues.

        A display goes on from the last display, past any formula in the prose between.
        """
        own = [chain for chain in self.chains if bool(chain.line.role) == bool(line.role)]
        displayed = [chain for chain in own if chain.line.is_display and line.is_display]
        return next(reversed(displayed or own), None)

    def _start(self, line: Line, side: Side, is_orphan: bool) -> Iterator[StepVerdict]:
        before, term = self._chain_before(line), side.readings[0]
        self.chains.append(Chain(line, term, side.readings, side.text))
        if is_orphan:
            yield _step("undecided", f"= {shown(term)}", side.place, "nothing stands before it")
        elif len(line.sides) == 1:
            meant = (
                meant_before(before, line, self.environment) if before and not is_head(term) else ()
            )
            if not meant:
                self.passed.alone(line, side.place, self.chains[-1])
                yield self._alone(before, line)
                return
            self.chains[-1] = Chain(line, meant[0], meant)
            link = Link(self.chains[-1], meant, replace(side, relation="=="), line, [])
            yield self._link(link, guess="" if line.hints.equals else AS_READ)

    def _alone(self, before: Chain | None, line: Line) -> StepVerdict:
        """The verdict on an expression that stands alone.

        Expressions set one under another, with no sign between, may be meant as equal.
        """
        (side,), environment = line.sides, self.literal
        found = _step("shown", shown(side.readings[0]), side.place)
        if not (before and before.last and len(before.line.sides) == 1) or line.prose.strip():
            return found
        pair = before.last[0], side.readings[0]
        if any(map(is_head, pair)) or not set.intersection(
            *(free_letters(t, environment) for t in pair)
        ):
            return found
        with suppress(Undecided), time_limit(self._seconds(STEP_SECONDS)):
            if result := proved_at_once(before.last, "==", side.readings, environment):
                taken = tuple(self.granted.news(result.taken))
                self.passed.go_on(before)
                return replace(found, verdict="proved", reading=f"= {found.reading}", assumed=taken)
        detail = "it was not found to equal the line before; say how they are related"
        return replace(found, verdict="undecided", detail=detail)

    def _link(self, link: Link, guess: str = "") -> StepVerdict:
        chain, side, environment = link.chain, link.side, self.environment
        if iterate := classify_definitions.next_iterate(link):
            link = replace(link, before=(iterate,))
        if self.implies_sums:
            pair = link.left, link.right
            left, right = (summation_convention.as_entry(*own) for own in (pair, pair[::-1]))
            link = replace(link, before=(left,), side=replace(side, readings=(right,)))
        try:
            with time_limit(seconds := self._seconds(STEP_SECONDS)):
                self.links.patience = seconds / 2
                result, diagnosis = self.links.judged(link), Diagnosis()
                if result.status == "proved" and link.line.leads_back and link.is_first:
                    result = self._with_converse(link, result)
                if result.status == "proved" and link.relation == "==":
                    turned = row_and_column(chain.earlier, link.left, link.right, self.environment)
                    result = undecided(turned) if turned else result
                if result.status == "proved":
                    guess = guess or self.guesses.behind(link, result, environment)
                is_false = result.status == "refuted"
        except (Undecided, BadInput, RecursionError) as error:
            result, diagnosis, is_false = undecided(_reason(error)), Diagnosis(), False
        if is_false:
            result, diagnosis = self._weighed(link, result)
        is_redefined = result.status == "definition" and accusations.is_copied_out(link)
        is_redefined = is_redefined and accusations.is_restatement(link, environment)
        is_doubted = is_redefined or (result.status == "undecided" and not chain.is_equation)
        is_doubted &= is_redefined or not (result.source or (link.is_first and chain.defines))
        if is_doubted and (certain := self._with_a_lost_sign(link, environment)):
            (result, diagnosis), is_false = certain, True
        self._note(link, result, environment)
        is_open = result.status == "undecided" and not (chain.defines or chain.is_equation)
        if is_open and accusations.is_restatement(link, self.environment):
            new = Definition(link.left, link.right)  # later lines build on this
            if self.environment.depends(new.body, new.name):  # as z_t does on the z_j
                self.in_force.forget(new.name)
            else:
                self.in_force.define(new)
            chain.defines = link.left
        elif result.status == "undecided" and accusations.is_restatement(link, self.environment):
            self.gaps.meanings.add(base(link.left))  # it may have a new meaning, which is not used
        if is_false and not (link.is_first and chain.defines):
            chain.rests_on, chain.before_slip = side.place.line, chain.before_slip or link.before
        if result.status == "undecided" and link.relation == "==" and not link.is_first:
            chain.before_slip = chain.before_slip or link.before
        is_abstract = chain.first.op in ("apply", "expected") and not is_head(link.right)
        is_finding = is_open and (is_abstract or has_derivative(chain.first, self.environment))
        is_rewriting = result.status == "undecided" and is_head(chain.first) and not link.is_first
        if not is_false and link.relation == "==" and (is_finding or is_rewriting):
            chain.rests_on = chain.rests_on or side.place.line  # later steps may follow from it
        if chain.defines:
            self.gaps.meanings.discard(base(chain.defines))
        is_settled = result.status == "proved" and result.claim is not None
        left, right = result.claim.args if result.claim and is_settled else (link.left, link.right)
        start = f"{shown(left)} " if link.is_first else ""
        reading = f"{start}{_SIGNS.get(side.relation, side.relation)} {shown(right)}"
        taken = self.granted.news(result.taken)
        step = StepVerdict.of(result.status, reading, result.detail, taken, result.counterexample)
        if result.status == "proved" and guess and side.place.line not in self.vouched:
            everything = tuple(Granted().news(result.taken))
            step = replace(step, verdict="conditional", detail=guess, assumed=everything)
        if result.status == "refuted":
            whole = "" if result.source else f"{start}= "
            correction = whole + shown(diagnosis.corrected) if diagnosis.corrected else None
            step = replace(step, slip=diagnosis.slip, correction=correction)
        chain.first = left if link.is_first else chain.first
        chain.last = (right,) if is_settled else side.readings
        chain.is_unsettled |= result.status == "undecided" and not link.is_first
        chain.links, chain.text = chain.links + 1, side.text
        chain.earlier = [*chain.earlier, left] if link.relation == "==" else []
        chain.has_open_step |= result.status == "undecided" and not is_false
        return replace(step, **side.place._asdict())

    def _note(self, link: Link, result: Result, environment: Environment) -> None:
        """Keeps account of what is passed over, and of what the steps draw on."""
        if result.status == "definition":
            made = [d for d in self.environment.definitions if d not in environment.definitions]
            sides = sorted((link.left, link.right), key=is_head, reverse=True)
            self.passed.definition(link, made[-1] if made else Definition(*sides), environment)
        elif result.status in ("given", "shown"):
            self.passed.premise(link, environment)
        else:
            self.passed.use(link, result.source, environment)

    def _with_converse(self, link: Link, result: Result) -> Result:
        """The result for a line after ⇔ or ⇐, from which the line before must follow."""
        earlier = self.lines[: next(k for k, line in enumerate(self.lines) if line is link.line)]
        sides = next((line.sides for line in reversed(earlier) if line.sides[1:]), [])
        if not sides or not (sides[-2].readings and sides[-1].readings):
            return result
        relation = sides[-1].relation if sides[-1].relation in RELATIONS else "=="
        before = result.source or call(relation, sides[-2].readings[0], sides[-1].readings[0])
        claim = self.links.solving.equation if result.source else link.claim
        unknowns = self.in_force.variables | {base(t) for t in link.claim.args if is_name(t)}
        is_whole = all(side.relation == "==" for side in sides[1:-1])  # 0 < x < 1 says two things
        if is_whole and follows_alone(claim or link.claim, before, unknowns, self.environment):
            return result
        return undecided("it follows from the line before, but the converse was not proved")

    def _doubt(self, link: Link, result: Result, mended: Diagnosis) -> str:
        others = (c for c in self.chains if c is not link.chain and c.is_unsettled and c.defines)
        shaky = {base(chain.first) for chain in others if is_head(chain.first)}
        has_gaps = self.gaps.any_line or self.passed.doubts_a_formula
        gaps = accusations.Gaps(self.gaps.meanings | shaky, has_gaps)
        return accusations.doubt_of(link, result, mended, self.in_force, gaps)

    def _with_a_lost_sign(
        self, link: Link, environment: Environment
    ) -> tuple[Result, Diagnosis] | None:
        if link.relation != "==" or has(link.claim, *OPTIMA):
            return None
        with suppress(Undecided, BadInput), time_limit(self._seconds(DIAGNOSIS_SECONDS)):
            found = with_a_lost_sign(link, environment)
            others = [c for c in self.chains if c is not link.chain and c.is_unsettled]
            rewritten = as_rewritten(others, environment)
            if not found and rewritten.reached([link.claim]) != environment.reached([link.claim]):
                found = with_a_lost_sign(link, rewritten)
            if found and not self._doubt(link, *found):
                return found
        return None

    def _weighed(self, link: Link, result: Result) -> tuple[Result, Diagnosis]:
        """The result for a step that is false as it was read, and its slip if one is found."""
        diagnosis, doubt = Diagnosis(), "the time for it ran out"
        if not accusations.why_it_is_no_claim(link):
            with suppress(Undecided, BadInput), time_limit(self._seconds(DIAGNOSIS_SECONDS)):
                diagnosis = self.links.diagnosis(link, result)
        with suppress(Undecided, BadInput), time_limit(self._seconds(DIAGNOSIS_SECONDS)):
            doubt = self._doubt(link, result, diagnosis)
        if not doubt:
            return result, diagnosis
        detail = f"as it was read, it fails: {result.detail}. But {doubt}"
        return replace(result, status="undecided", detail=detail, counterexample=None), diagnosis
