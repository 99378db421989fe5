"""Judges a theorem and each line of its proof. Whatever uses a cited line is itself cited."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from derive.errors import BadInput, NotVerified
from derive.expr.context import Context
from derive.expr.indices import free_indices
from derive.expr.term import RELATIONS, Syntax, Term, call, has, has_limits, relation
from derive.parser.ast import base
from derive.printing import unicode
from proofs.lessons.cited_facts import FACTS, Fact
from proofs.lessons.dsl import Lesson, Misconception, Theorem
from proofs.lessons.scope import TheoremScope, typeset
from proofs.prover import Verdict, find_example, judge, methods_of_proof, proves

_CONTINUES = re.compile(r"<=|>=|[=<>≤≥]")
_WORST_FIRST = ("refuted", "undecided", "cited", "proved")


class ProofLine(NamedTuple):
    claim: Syntax
    reason: str
    status: str
    detail: str = ""
    cites: frozenset[str] = frozenset()


@dataclass
class Argument:
    """A theorem as it was read. Its verdicts come only from `judged`."""

    lesson: Lesson
    theorem: Theorem
    written: list[tuple[str, str]] = field(default_factory=list)  # formulas and reasons
    facts: dict[str, Fact] = field(default_factory=dict)

    def __post_init__(self) -> None:
        proof = self.theorem.proof if isinstance(self.theorem.proof, str) else ""
        formulas, shapes = list(self.theorem.claims), dict(self.lesson.shapes)
        for line in filter(None, map(str.strip, re.sub(r"\s+--\s", " -- ", proof).splitlines())):
            formula, _, reason = map(str.strip, line.partition(" -- "))
            if not formula.startswith("cite "):
                self.written.append((formula, reason))
                formulas.append(formula.lstrip("=<>≤≥"))
                continue
            name = formula.removeprefix("cite ").strip()
            if name not in FACTS:
                raise BadInput(f"{name!r} cannot be cited; the facts are: {', '.join(FACTS)}")
            fact = self.facts[name] = FACTS[name]
            self.written.append((name, "cite"))
            formulas += [*fact.conditions, *fact.claims]
            shapes |= fact.shapes
        definitions = self.lesson.definitions_before(self.theorem)
        self.scope = TheoremScope(definitions, self.theorem.given, formulas, shapes)
        self.claims = [*map(self.scope.claim, self.theorem.claims)]

    def judged(self) -> tuple[list[ProofLine], list[ProofLine]]:
        """The claims, and the lines of the proof."""
        lines: list[ProofLine] = []
        results: list[
            ProofLine
        ] = []  # each run of lines, from its first left side to its last right
        for formula, reason in self.written:
            if formula in self.facts:
                cited = self._cited(formula, results)
                lines, results = (
                    lines + cited,
                    results + cited[len(self.facts[formula].conditions) :],
                )
                continue
            continues = _CONTINUES.match(formula)
            if continues and not (lines and lines[-1].claim.op in RELATIONS):
                raise BadInput(f"the line {formula!r} has no line to continue")
            earlier = results[:-1] if continues else results
            if continues:
                rest = self.scope.claim(f"0 {formula}")
                if rest.op not in RELATIONS:
                    raise BadInput(f"the line {formula!r} should hold one relation")
                claim = call(rest.op, lines[-1].claim.args[1], rest.args[1])
            else:
                claim = self.scope.claim(formula)
            lines.append(self._line(claim, reason, earlier if "above" in reason else []))
            results = [*earlier, _joined(results[-1], lines[-1]) if continues else lines[-1]]
        claims = [self._conclusion(claim, results) for claim in self.claims]
        if (
            lines
            and len(claims) == 1
            and claims[0].claim.args not in (r.claim.args for r in results)
        ):
            lines.append(claims[0]._replace(reason="so the theorem follows"))
        return claims, lines

    def _conclusion(self, claim: Syntax, results: Sequence[ProofLine]) -> ProofLine:
        for result in results:
            is_same = result.claim.args == claim.args and claim.op in RELATIONS
            if is_same and RELATIONS.get(result.claim.op, {2}) <= RELATIONS[claim.op]:
                return result._replace(claim=claim, reason="")
        return self._line(claim, "", results)

    def _line(self, claim: Syntax, reason: str, earlier: Sequence[ProofLine]) -> ProofLine:
        """The judged line. Few facts are tried before many, which slow the prover down."""
        known = [line for line in earlier if line.status in ("proved", "cited")]
        attempts = [known[-count:] for count in range(1, len(known) + 1)]
        if find_example(self.scope.elaborated(claim).context) is not None:
            for thorough in (False, True):
                for used in ([], *attempts):
                    elaborated = self.scope.elaborated(claim, [line.claim for line in used])
                    if _is_proved(elaborated.terms[0], elaborated.context, thorough):
                        cites = frozenset[str]().union(*(line.cites for line in used))
                        return ProofLine(claim, reason, "cited" if cites else "proved", cites=cites)
        verdict = _verdict(claim, self.scope)
        if verdict.status == "refuted" and self.facts:  # what a fact introduces is not arbitrary
            verdict = Verdict("undecided", "it does not follow from what was cited")
        if verdict.status == "refuted":
            raise NotVerified(f"{unicode(typeset(claim))} is wrong: {verdict.detail}")
        return ProofLine(claim, reason, verdict.status, verdict.detail)

    def _cited(self, name: str, earlier: Sequence[ProofLine]) -> list[ProofLine]:
        fact, scope = self.facts[name], self.scope
        taken = {*scope.used, *map(base, scope.free(*scope.given))}
        for mentioned in list(scope.free(*map(scope.claim, (*fact.conditions, *fact.claims)))):
            if definition := scope.used.get(base(mentioned)):
                parameters = frozenset(map(base, definition.parameters))
                taken |= set(map(base, scope.free(definition.body, bound=parameters)))
        if clash := taken & set(fact.fresh):
            raise BadInput(f"the {name} needs the name {min(clash)}, which is in use")
        lines = [
            self._line(scope.claim(text), f"the condition of the {name}", earlier)
            for text in fact.conditions
        ]
        status = _worst("cited", *(line.status for line in lines))
        cites = frozenset([name]).union(*(line.cites for line in lines))
        return lines + [
            ProofLine(scope.claim(t), f"the {name}", status, "", cites) for t in fact.claims
        ]


class LessonVerdicts(NamedTuple):
    """By each part's place in the lesson."""

    theorems: dict[int, tuple[list[ProofLine], list[ProofLine]]]
    misconceptions: dict[int, Verdict]  # those that give no values of their own


def judged(lesson: Lesson, _: object = None) -> LessonVerdicts:
    """All that the prover has to say about a lesson. It runs none of the lesson's code."""
    found = LessonVerdicts({}, {})
    for place, part in enumerate(lesson.parts):
        with lesson.naming(place):
            if isinstance(part, Theorem):
                found.theorems[place] = Argument(lesson, part).judged()
            elif isinstance(part, Misconception) and part.at is None:
                scope = scope_of(lesson, part)
                found.misconceptions[place] = _verdict(scope.claim(part.claim), scope)
    return found


def scope_of(lesson: Lesson, error: Misconception) -> TheoremScope:
    return TheoremScope(lesson.definitions_before(error), error.given, [error.claim], lesson.shapes)


def _is_proved(claim: Term, context: Context, thorough: bool) -> bool:
    """Whether the claim is proved.

    A claim is often easier when less is known: no condition on sums, or any score at all.
    """

    def follows(known: Context) -> bool:
        return methods_of_proof(claim, known, thorough) is not None

    if any(map(has_limits, (claim, *context.assumptions))):
        return False
    sums = [d for d in context.definitions if has(d, "sum")]
    names = {d.args[0].value for d in sums}
    simple = (a for a in context.assumptions if not (has(a, "sum") or context.reach(a) & names))
    plain = replace(context, assumptions=tuple(simple))
    if claim.op == "==" and not thorough and follows(plain):
        return True
    # A derivative looks inside a name, and a name that is undefined stands for no number.
    held = [d for d in sums if free_indices(d) == free_indices(d.args[0])]
    if held and not has(call("list", claim, *context.definitions, *context.assumptions), "diff"):
        kept = tuple(d for d in context.definitions if d not in held)
        if follows(replace(context, definitions=kept)):
            defined = [call("==", d.args[0], d.args[0]) for d in held]
            if all(proves(each, plain) or proves(each, context) for each in defined):
                return True
    return follows(context)


def _verdict(claim: Syntax, scope: TheoremScope) -> Verdict:
    if claim.op == "and":
        verdicts = [_verdict(part, scope) for part in claim.args]
        return min(verdicts, key=lambda verdict: _WORST_FIRST.index(verdict.status))
    elaborated = scope.elaborated(claim)
    verdict = judge(elaborated.terms[0], elaborated.context)
    is_doubtful = verdict.status == "refuted" and elaborated.doubts
    return Verdict("undecided", elaborated.doubts[0]) if is_doubtful else verdict


def _worst(*statuses: str) -> str:
    return min(statuses, key=_WORST_FIRST.index)


def _joined(first: ProofLine, second: ProofLine) -> ProofLine:
    """Two lines as one: a < b and b = c give a < c."""
    signs = {
        sign
        for a in RELATIONS[first.claim.op]
        for b in RELATIONS[second.claim.op]
        for sign in ((-1, 0, 1) if a * b < 0 else (a or b,))
    }
    if len(signs) == 3:
        raise BadInput(f"the relations turn round at {unicode(typeset(second.claim))}")
    claim = relation(signs, first.claim.args[0], second.claim.args[1])
    return ProofLine(claim, "", _worst(first.status, second.status), "", first.cites | second.cites)
