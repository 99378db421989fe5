"""Judges one side of a chain against the side before it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice, product

from derive.errors import BadInput
from derive.statement.display import shown
from derive.statement.setting import Setting
from derive.statement.syntax import DERIVATIVES, MAX_READINGS, has
from derive.statement.tensors import Misshapen, Unclear
from derive.term import FALSE, RELATIONS, ZERO, Term, call, connect, subterms
from proofs.derivation.posing import Posed, pose, settings
from proofs.prover import Verdict, find_example, judge, proves
from proofs.prover.limits import has_limits


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    taken: tuple[str, ...] = ()
    reading: Term | None = None  # of the later side
    is_foreign: bool = False  # the sides do not speak of the same things

    @property
    def status(self) -> str:
        return self.verdict.status


def undecided(reason: str, is_foreign: bool = False) -> Result:
    return Result(Verdict("undecided", reason), is_foreign=is_foreign)


def best_of(attempts: Iterable[Callable[[], Result]]) -> Result:
    """A step is proved if one way to read it is, and refuted if each that makes sense is."""
    results, problems = [], []
    for attempt in attempts:
        try:
            results.append(attempt())
        except BadInput as error:
            problems.append(error)
            continue
        if results[-1].status == "proved":
            return results[-1]
    if results and (not problems or all(isinstance(p, Unclear) for p in problems)):
        return next((r for r in results if r.status == "undecided"), results[0])
    if all(isinstance(problem, Misshapen) for problem in problems):
        return Result(Verdict("refuted", str(problems[0])))
    return undecided(str(problems[0]), is_foreign="is not defined" in str(problems[0]))


def judge_link(
    before: Sequence[Term],
    relation: str,
    after: Sequence[Term],
    setting: Setting,
    starts: Sequence[Term],
) -> Result:
    """Each side comes in all its readings."""
    pairs = islice(product(before, after), MAX_READINGS)
    claims = [call(relation, a, b) for a, b in pairs]
    ways = [(claim, own) for claim in claims for own in settings(setting, [claim])]
    for claim, own in ways:
        if result := _at_once(claim, own):
            return replace(result, reading=claim.args[1])
    return best_of(
        lambda c=claim, s=own: replace(_in_full(c, s, starts), reading=c.args[1])
        for claim, own in ways
    )  # type: ignore[misc]


def _at_once(claim: Term, setting: Setting) -> Result | None:
    try:
        posed = _on_domain(pose([claim], setting))
        goal = posed.terms[0]
        if has_limits(goal) or not proves(goal, posed.context):
            return None
    except BadInput:
        return None
    return (
        Result(Verdict("proved"), posed.notes) if find_example(posed.context) is not None else None
    )


def _sides(posed: Posed) -> tuple[Term, ...]:
    goal = posed.terms[0]
    return goal.args if goal.op in RELATIONS else (goal, goal)


def _on_domain(posed: Posed) -> Posed:
    """Where both sides are defined. But log u² = 2 log u may not just assume that u > 0."""
    left, right = _sides(posed)
    posed = posed.taking(*posed.needs(left))
    logs = (
        []
        if has_limits(left)
        else [t.args[0] for t in subterms(posed.lowered(left)) if t.op == "log"]
    )
    narrowing = {call(">", t.args[0], 0) for t in logs if t.op == "pow" and t.args[1].rational == 2}
    return posed.taking(*(need for need in posed.needs(right) if need not in narrowing))


def _in_full(claim: Term, setting: Setting, starts: Sequence[Term]) -> Result:
    try:
        start = pose([claim], setting, starts)
    except Unclear:
        try:
            start = pose([claim], setting, ())
        except Misshapen as error:
            pose(claim.args[:1], setting)  # or else the fault is in the side before
            raise Misshapen(f"it is undefined: {error}") from None
    posed = _on_domain(start)
    if find_example(posed.context) is None:  # the later side is defined nowhere
        posed = start.taking(*start.needs(_sides(start)[0]))
    if find_example(posed.context) is None and proves(FALSE, posed.context):
        return undecided("the side before is not defined anywhere")
    verdict = judge(posed.terms[0], posed.context)
    if verdict.status != "proved" and (doubt := _doubt(claim, posed, setting)):
        return undecided(doubt, is_foreign=True)
    return Result(verdict, posed.notes if verdict.status == "proved" else ())


def _doubt(claim: Term, posed: Posed, setting: Setting) -> str | None:
    """Why a counterexample might not be one to what the author meant."""
    if posed.meaning.doubts:
        return posed.meaning.doubts[0]
    first = claim.args[0]
    if first.op in DERIVATIVES and first.args[1].names and claim.args[1].names:
        if not setting.letters(first.args[:1]) & setting.letters(first.args[1:]):
            if not has(first.args[0], *DERIVATIVES) and claim.args[1] is not ZERO:
                return f"nothing says how {shown(first.args[0])} depends on {shown(first.args[1])}"
    left, right = (
        {
            (t.value, len(t.args))
            for t in subterms(*_with_definitions(side, posed))
            if t.op in ("sym", "at")
        }
        for side in _sides(posed)
    )
    for name, _ in sorted(right - left):
        if name in dict(left):
            return f"{name} has a different number of indices on the two sides"
    return None


def _with_definitions(term: Term, posed: Posed) -> list[Term]:
    names = posed.context.reach(term)
    return [term, *(d for d in posed.context.definitions if d.args[0].value in names)]


def judge_rounded(before: Term, after: Term, places: int, setting: Setting) -> Result:
    """Between plain numbers, a decimal stands for those that round to it, give or take what
    earlier rounding can add."""
    try:
        posed = pose([before, after], setting)
        left, right = map(posed.lowered, posed.terms)
    except BadInput as error:
        return undecided(str(error))
    if left.names or right.names:
        return undecided("an approximation is judged only between plain numbers")
    unit = Fraction(1, 10**places)
    close = connect("and", call("<=", left - right, unit), call("<=", right - left, unit))
    if judge(close, posed.context).status == "proved":
        return Result(Verdict("proved", f"to {places} decimal places"))
    if judge(call("<=", call("abs", left - right), 5 * unit), posed.context).status != "refuted":
        return undecided("the sides differ by a little more than rounding")
    return Result(judge(call("==", left, right), posed.context))
