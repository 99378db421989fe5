"""Claims that are no steps: a range, a shape, the label of a brace, or an order of growth.

What such a thing is meant as is a guess, so none is refuted, and no later line builds on one. But
one that is not proved keeps the whole from being proved.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from derive.errors import BadInput, Unclear, Undecided
from derive.expr.term import RELATIONS, Syntax, call, conjuncts, connect, has, symbol
from derive.extract.read_document import Line, Side
from derive.parser.ast import Definition, base, is_name, names_in
from derive.parser.elaborate.environment import Environment
from derive.printing.statement_echo import shown
from proofs.derivation.chains import Chain, Link, abstract_functions
from proofs.derivation.classify_definitions import is_free
from proofs.derivation.link_steps import Result, judge_link, undecided
from proofs.derivation.obligations import obligation_for
from proofs.derivation.other_views import proved_in_another_view
from proofs.derivation.rounding import judge_rounded
from proofs.prover import find_example, judge
from proofs.timeouts import time_limit

SECONDS = 2
_COUNTS = {*"nmdkpNMDKTLB"}  # the letters that grow in O(·); an h or an x may tend to 0
_LARGE = 1000  # the constant that O(·) hides
_TO_A_NUMBER = ("transpose", "norm1", "norm2", "trace", "det")  # by which shapes are known
_ARRAY = symbol("S#shape")


def for_a_remark(line: Line, ahead: Sequence[Line], environment: Environment) -> Environment | None:
    """Where to judge it, if it only reports a finding, as "so h is positive" does."""
    if line.text:
        return None
    for later in takewhile(lambda later: later.sentence == line.sentence, ahead):
        sides = [side.readings[0] for side in later.sides[:2] if side.readings]
        if (
            sides[1:]
            and later.sides[1].relation == "=="
            and is_free(sides[0], sides[1], environment)
        ):
            environment = environment.defining(Definition(*sides))
    return environment if _claimed_bounds(line, environment) else None


def false_membership(line: Line, environment: Environment) -> str | None:
    """Why `σ(z) ∈ (1, 2)` is no condition: its subject has a meaning, and may not meet it."""
    for bound in _claimed_bounds(line, environment):
        if not abstract_functions(bound, environment):  # of which anything may be declared
            if (found := _judged(bound, environment)).status != "proved":
                return _failure(bound, found)
    problems = (_other_shape(*shape, environment) for shape in line.conditions.shapes)
    return next(filter(None, problems), None)


def _claimed_bounds(line: Line, environment: Environment) -> list[Syntax]:
    def has_meaning(side: Syntax) -> bool:
        return bool(environment.namesakes(side) if is_name(side) else side.names)

    def is_claimed(part: Syntax) -> bool:
        sides = [
            side for option in (part.args if part.op == "or" else [part]) for side in option.args
        ]
        sides = [side for side in sides if side.op != "floor"]
        is_typed = line.conditions.is_set and bool(line.text)
        is_bound = is_typed or (part.op in ("<", "<=", ">", ">=") and not has(part, "floor"))
        return is_bound and (any(map(has_meaning, sides)) or not part.names)

    is_supposed = line.is_declared_in_words or line.hints.hypothesises
    if is_supposed or line.role == "restricts":
        return []
    return [part for term in line.conditions.terms for part in conjuncts(term) if is_claimed(part)]


def _judged(claim: Syntax, environment: Environment, *given: Syntax) -> Result:
    """The result for a claim where it is defined, and where some equations hold."""
    try:
        with time_limit(SECONDS):
            obligation = obligation_for([claim, *given], environment, ())
            obligation = obligation.taking(*obligation.needs(*obligation.terms))
            context = obligation.context.assuming(*obligation.terms[1:])
            if find_example(obligation.context) is None:
                return undecided("it may be defined nowhere")
            return Result.of(judge(obligation.terms[0], context), obligation.notes)
    except (Undecided, BadInput) as error:
        return undecided(str(error))


def _failure(claim: Syntax, found: Result) -> str:
    verb = "does not follow" if found.status == "refuted" else "was not proved"
    return f"{shown(claim)} {verb}" + f": {found.detail}" * bool(found.detail)


def _other_shape(subject: Syntax, sizes: tuple[str, ...], environment: Environment) -> str | None:
    """Why an expression or a defined name cannot have the shape that it is said to have."""
    if is_name(subject) and not environment.namesakes(subject):
        return None
    problem = f"{shown(subject)} may have another shape"
    is_array = any(environment.ranks_for([subject]).form(subject))
    if is_array != bool(sizes) and (is_array or has(subject, *_TO_A_NUMBER)):
        return problem
    try:
        obligation_for([subject], replace(environment, sizes={}))
    except Unclear:
        return None  # it has no shape to compare
    ranks = {**environment.ranks, _ARRAY.value: len(sizes)}
    own = replace(environment, ranks=ranks, sizes={**environment.sizes, _ARRAY.value: sizes})
    for rows in (own.rows | {_ARRAY.value}, own.rows):
        try:
            obligation_for([call("==", subject, _ARRAY)], replace(own, rows=rows))
            return None
        except Unclear as error:
            reason = str(error)
    return f"{problem}: {reason}"


def as_solutions(line: Line, solved: Syntax | None, environment: Environment) -> Result | None:
    """The result for `x = ±1` or `x ∈ (1, 3)`, if it is drawn from what was said of x before."""
    is_said = line.role or line.declared or line.hints.supposes or line.hints.defines
    if is_said or not (line.text and line.conditions.is_set and line.conditions.terms):
        return None
    claim = connect("and", *line.conditions.terms)
    names = set(names_in(claim))
    about = [a for a in (*environment.assumptions, solved) if a and names & set(names_in(a))]
    equations = [a for a in about if a.op == "=="]
    is_next = not line.prose.strip() or line.hints.solves or set(names_in(*equations)) <= names
    is_drawn = line.follows or line.hints.draws or (equations and claim.op == "or" and is_next)
    if not (about and is_drawn):
        return None
    if line.leads_back:
        return undecided("the converse was not proved")
    found = _judged(claim, environment, *equations)
    return found if found.status == "proved" else undecided(_failure(claim, found))


def false_aside(aside: Line, environment: Environment) -> str | None:
    """Why the label of a brace, or the like, is not known to hold."""
    if unread := [side.problem for side in aside.sides if not side.readings]:
        return unread[0]
    for before, side in pairwise(aside.sides):
        if not _is_a_setting(before.readings[0], side, aside, environment):
            found = _of_sides(before, side, aside, environment)
            if found.status != "proved":
                return "it was not proved" + f": {found.detail}" * bool(found.detail)
    return false_membership(aside, environment)


def _is_a_setting(left: Syntax, side: Side, aside: Line, environment: Environment) -> bool:
    """Whether it only gives a value or a bound to a name, or a name such as R(w) to a part."""
    right = side.readings[0]
    if side.relation in ("O", "Ω"):
        return is_free(left, right, environment) and left not in environment.seen
    if aside.is_doubtful:
        return any(is_free(a, b, environment) for a, b in ((left, right), (right, left)))
    name = right.args[0] if right.op == "mul" and side.text.endswith(")") else right
    is_new = is_free(name, left, environment) and base(name) != "I"
    return is_new and side.relation in ("==", ":=")


def _of_sides(before: Side, side: Side, aside: Line, environment: Environment) -> Result:
    left, right = before.readings[0], side.readings[0]
    if side.relation in ("O", "Ω"):
        slow, fast = (left, right) if side.relation == "O" else (right, left)
        return _grows_no_faster(slow, fast, environment)
    link = Link(Chain(aside, left, before.readings), before.readings, side, aside, [])
    try:
        with time_limit(SECONDS):
            if link.relation == "≈":
                return judge_rounded(left, right, side.text, environment)
            if link.relation not in RELATIONS:
                return undecided(f"{link.relation} is not judged here")
            found = judge_link(link.before, link.relation, side.readings, environment, ())
            if found.status == "proved":
                return found
            return proved_in_another_view(link, environment) or found
    except (Undecided, BadInput) as error:
        return undecided(str(error))


def _grows_no_faster(slow: Syntax, fast: Syntax, environment: Environment) -> Result:
    letters = {*environment.free_names(slow), *environment.free_names(fast)}
    if not all(letter.value in _COUNTS for letter in letters):
        return undecided("an order of growth is judged only in counts, such as n and d")
    large = [call(">=", letter, 2) for letter in sorted(letters, key=repr)]
    claim = call("<=", call("abs", slow), call("mul", _LARGE, fast))
    found = _judged(claim, replace(environment, assumptions=()).assuming(*large))
    return found if found.status == "proved" else undecided("it may be of another order")
