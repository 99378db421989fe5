"""The part that says "proved" refuses false claims by itself.

`judge` finds a counterexample to most false claims before the kernel sees them, which would hide an
unsound rule. So here the kernel is asked directly.
"""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import pytest

from derive.errors import BadInput
from derive.expr.context import Context
from derive.expr.term import (
    ONE,
    ZERO,
    at,
    call,
    conjuncts,
    has_limits,
    index,
    substitute,
    symbol,
    variables_in,
)
from derive.parser.elaborate.claims import elaborate
from derive.parser.read_statement import read_statement
from proofs.prover import find_counterexample, judge, methods_of_proof
from proofs.prover.trusted import signs, theorems
from proofs.prover.trusted.intervals import is_certain
from proofs.prover.trusted.kernel import proof_of
from proofs.prover.trusted.limits import NoLimit, Unknown, without_limits
from proofs.prover.trusted.points import TrialPoints, confirmed_counterexample, confirmed_example

TRAPS = (
    (Path(__file__).parents[1] / "corpus/statements/side_conditions.txt")
    .read_text("utf-8")
    .splitlines()
)
N, M = symbol("n"), symbol("m")
I, J = index("i", N), index("j", M)  # noqa: E741


def posed(case):
    text, *assume = case.split(" ;; ")
    statement = read_statement(text, assume)
    claims, environment = statement.claims[:1], statement.environment
    meaning = elaborate(claims, environment, environment.ranks_for(claims))
    return meaning.terms[0], meaning.context


def is_proved(claim, context):
    with suppress(Unknown, NoLimit, BadInput):
        claim = without_limits(claim, context) if has_limits(claim) else claim
        is_shown = (methods_of_proof(claim, context, t) is not None for t in (False, True))
        return is_certain(claim, context) or any(is_shown)
    return False


@pytest.mark.sampled(2)
@pytest.mark.parametrize("case", [line for line in TRAPS if line[0] != "#"])
def test_a_false_claim_is_not_proved(case):
    assert not is_proved(*posed(case))


@pytest.mark.parametrize(
    "case",
    [
        "diff(erfc(x), x) < 0",
        "log(x*y) = log(-x) + log(-y) ;; x < 0 ;; y < 0",
        "sum_{i=1}^n 2^i = 2^(n+1) - 2",
        "lim_{x->0} sin(x)/x = 1",
    ],
)
def test_a_true_neighbour_is(case):
    assert is_proved(*posed(case))


def reckless(goal):
    """Every theorem, with no thought for whether it suits the goal."""
    parts = [ZERO, ONE, goal.left, *goal.unknowns[:2]]
    yield from (theorems.StrictSign(), theorems.Logarithm(), theorems.Induction())
    yield from (theorems.Power(degree) for degree in (-1, 0, 2))
    yield from map(theorems.Rearrangement, (goal.claim, *goal.facts))
    yield from (theorems.TermByTerm(nested) for nested in (False, True))
    yield theorems.AddingZero(-goal.gap)
    yield theorems.Generalisation(tuple(parts))
    yield from map(theorems.Jensen, parts)
    yield from (theorems.MeanValue(unknown, anchor) for unknown in parts for anchor in parts[:2])
    yield from (theorems.Intervals(x, Fraction(1), Fraction(1, 2)) for x in parts)


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    "case",
    [
        "x^2 = 1 ;; x > 0",
        "x > 2 ;; x > 0 ;; x < 1",
        "x = -x ;; x > 0",
        "1/x > 0 ;; x != 0",
        "exp(x) != 1",
        "exp(x) > 1 + x",
        "sum_{i=1}^n x_i != 0 ;; x_i != 0",
        "sum_{i=1}^n x_i^2 >= n",
    ],
)
def test_no_suggestion_of_the_search_proves_a_false_claim(case, monkeypatch):
    monkeypatch.setattr("proofs.prover.trusted.kernel.THEOREM_DEPTHS", (1,))
    assert proof_of(*posed(case), reckless) is None


def test_no_suggestion_of_the_search_is_taken_for_a_point():
    def unfounded(assumed, *_):
        point = dict.fromkeys(variables_in(assumed), Fraction(-1))
        yield from (TrialPoints([point], {}, met) for met in ((), conjuncts(assumed)))

    claim, context = posed("x > 0 ;; x > 1 ;; x^2 = 4")
    assert confirmed_example(context, unfounded) is None
    assert confirmed_counterexample(claim, context, unfounded, True) is None


def test_z3_running_out_of_work_proves_nothing(monkeypatch):
    monkeypatch.setattr(signs, "Z3_WORK", 1)
    assert not is_proved(*posed("u^4 + 17*v^4 > 19*u*v"))


def test_a_fact_about_one_range_says_nothing_of_another():
    context = Context((), (call(">", at("x", I), 0),))
    assert is_proved(call(">", call("sum", at("x", I), I), 0), context)
    assert not is_proved(call(">", at("x", J), 0), context)
    assert not is_proved(call(">", call("sum", at("x", J), J), 0), context)


def test_a_delta_picks_nothing_from_another_range():
    def total(other):
        return call("==", call("sum", call("delta", I, other), I), 1)

    assert is_proved(total(index("k", N)), Context())
    assert not is_proved(total(J), Context())


def test_substitution_does_not_capture_an_index():
    total = substitute(call("sum", symbol("a"), I), {symbol("a"): at("x", I)})
    assert is_proved(call("==", total, N * at("x", I)), Context())


def test_contradictory_assumptions_prove_nothing():
    with pytest.raises(BadInput, match="contradict"):
        judge(*posed("x = 3 ;; x > 1 ;; x < 0"))


@pytest.mark.parametrize(
    "case",
    [
        "y != 1 ;; sin(y*pi)^2 > 0",
        "y <= 0 ;; sqrt(x) = -y",
        "diff(x*abs(x), x) = 2*abs(x)",
    ],
)
def test_a_true_claim_has_no_counterexample(case):
    claim, context = posed(case)
    assert not any(find_counterexample(claim, context, thorough=t) for t in (False, True))
