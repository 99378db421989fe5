"""Statements: verdicts, counterexamples and refusals."""

import math
from fractions import Fraction
from pathlib import Path

import pytest

import lossproof
from derive.errors import BadInput
from proofs.derivation.single_statement import judge_statement
from proofs.timeouts import time_limit

VERDICTS = {"T": {"proved"}, "F": {"refuted"}, "O": {"proved", "undecided"}}
VERDICTS["X"] = {"refuted", "undecided"}


def cases(name, *marks):
    lines = (Path(__file__).parents[1] / "corpus/statements" / name).read_text("utf-8").splitlines()
    return [pytest.param(line, marks=marks) for line in lines if line[0] != "#"]


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    "case",
    cases("verdicts.txt") + cases("readings.txt") + cases("slow_verdicts.txt", pytest.mark.slow),
)
def test_verdict(case):
    statement, *assume = case[2:].split(" ;; ")
    if case[0] == "B":
        with pytest.raises(BadInput, match="contradict"):
            judge_statement(statement, assume)
    else:
        assert judge_statement(statement, assume).verdict in VERDICTS[case[0]]


def test_a_counterexample_is_simple_and_gives_both_sides():
    found = judge_statement("log(1 + exp(z)) = z").counterexample
    assert found == {"point": {"z": "0"}, "left": pytest.approx(math.log(2)), "right": 0}


def test_a_counterexample_meets_the_assumptions():
    point = judge_statement("a*b >= 1", ["a + b = 3", "a > 0"]).counterexample["point"]
    a, b = Fraction(point["a"]), Fraction(point["b"])
    assert a + b == 3 and a > 0 and a * b < 1


@pytest.mark.parametrize(
    ("statement", "detail"),
    [
        ("x/x = 1", "at x = 0, it is undefined: it needs x ≠ 0"),
        ("diff(abs(x), x)^2 = 1", "at x = 0, the derivative does not exist"),
        ("sigmoid(z) = sigmoid(z) + exp(-200)", "both sides are about 0.5, but they differ by"),
        ("sum_{i=1}^n (x_i + 1) = sum_{i=1}^n x_i + 1", "at n = 2"),
        ("lim_{x->0} abs(x)/x = 1", "the limit does not exist"),
    ],
)
def test_a_refutation_says_what_fails(statement, detail):
    finding = judge_statement(statement)
    assert finding.verdict == "refuted" and detail in finding.detail


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("f(x) = f(y) + 1", "the function f is not defined"),
        ("dL/dz = p - y", "L is not defined"),
        (r"\log(x^2+1)^2 = 2\log(x^2+1)", "add brackets"),
        ("(X^T X)^{-1} X^T X w = w", "invertible"),
        ("d(x^2) = x dx", "d may be an operator"),
        ("sum_{i=1}^n x_i > 0 where x_n > 0", "for which entries"),
    ],
)
def test_what_cannot_be_told_is_undecided(statement, reason):
    finding = judge_statement(statement)
    assert finding.verdict == "undecided" and reason in finding.detail


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("", "empty"),
        ("sigmoid(z)", "not a statement"),
        ("1 = sigmod(z)", "position 5: no function is called 'sigmod'"),
        ("log(1 + x = 2", "position 4.*never closed"),
        ("sigmoid(z) grows > 0", "the word 'grows'"),
        (r"\oint x = 1", r"\\oint is not a command"),
        ("x > 0 for x in R_{>-1}", "cannot read the set"),
        ("x > 0 for x in {a = b}", "a set holds numbers"),
        ("x > 0 for x in (0, a < b)", "a set holds numbers"),
        (r"3\frac12 = 1.5", "mixed number"),
        ("[0, 1] = (0, 1)", "may be an interval"),
        ("3!! = 720", "double factorial"),
        ("3!=7", "may be a factorial"),
        ("(n+1)!=n", "may be a factorial"),
        (r"\ln(2e+1) > 2", "Euler's number"),
        ("max(1,000, 2) = 2", "thousands"),
        ("x[0] = 0", "an entry or a call"),
        ("V[X+Y] = V[X] + V[Y]", "an entry or a call"),
        ("np.max(x, 0) >= 0", "an axis"),
        ("A^+ >= 0", "pseudo-inverse"),
        (r"2 \cdot {x+1} = 2x + 2", "does not print these braces"),
        ("9^9^9^9 > 0", "exponent"),
        ("1e999999999 > 0", "power of ten"),
        ("x = " + "x + " * 2000 + "x", "4000 characters"),
        ("__import__('os') = 1", "position"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_input_is_named(statement, message):
    with pytest.raises(BadInput, match=message):
        judge_statement(statement)


@pytest.mark.parametrize(
    ("statement", "note"),
    [("grad(w^T x, w) = x^T", "∇_w (wᵀ x) is a row"), ("x_j > 0 if x_i > 0", "xᵢ > 0 for every i")],
)
def test_a_convention_that_a_proof_uses_is_shown(statement, note):
    finding = judge_statement(statement)
    assert finding.verdict == "proved" and note in finding.assumed


def test_running_out_of_time_is_undecided():
    with time_limit(-1):
        finding = judge_statement("exp(t + 17) > t")
    assert (finding.verdict, finding.detail) == ("undecided", "gave up at the time limit")


@pytest.mark.parametrize(
    "claim",
    [
        r"\sum_{i=1}^{n+1} x_i = x_{n+1} + \sum_{i=1}^n x_i",
        r"\sum_{i=1}^n x_{i+1} = n x_{i+1}",
        "x_{n+1} = x_{1+n}",
        "x_{i+1} = x_{1+i}",
    ],
)
def test_a_formula_in_an_index_is_not_taken_for_a_name(claim):
    assert lossproof.prove(claim).verdict == "undecided"
