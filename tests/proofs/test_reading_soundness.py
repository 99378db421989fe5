"""No wording makes a wrong derivation proved, and no misreading makes a false statement true."""

import math
import random
import re
from itertools import product
from pathlib import Path

import pytest

from derive.errors import BadInput
from derive.extract.math_delimiters import passages
from derive.extract.source_map import Text
from lossproof._api.prove import Proof
from proofs.derivation.single_statement import judge_statement
from proofs.derivation.written_derivation import findings

WRONG = {
    name: text.replace("⚑", "").replace("⍰", "")
    for stem in ("common_slips", "latex", "markdown", "real_notes")
    for parts in [
        re.split(
            r"(?m)^=== (\S+)\n",
            (Path(__file__).parents[1] / f"corpus/derivations/{stem}.txt").read_text("utf-8"),
        )
    ]
    for name, text in zip(parts[1::2], parts[2::2], strict=True)
    if "⚑" in text and not name.endswith(".txt") and "\\documentclass" not in text
}
# "Let" and "assume" are left out, since they do make a definition or a premise.
WORDINGS = [
    "Consider",
    "It is a constant, so",
    "The new form is",
    "This occurs when",
    "We need",
    "Instead we have another one:",
    "By the usual rule,",
    "Daraus folgt",
]


def reworded(text, words):
    parts = passages(Text.of(text))
    return "".join(
        (r"\[{}\]" if p.is_display else "${}$").format(p.text.chars) if p.is_math else words()
        for p in parts
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", WRONG)
def test_no_wording_gets_a_wrong_derivation_proved(name):
    chance = random.Random(name)
    for words in (lambda: "\n\n", lambda: f".\n{chance.choice(WORDINGS)} "):
        text = reworded(WRONG[name], words)
        proof = Proof(findings(text, ".tex"))
        assert proof.verdict != "proved", f"{text}\n{proof}"


FALSE_LINES = (Path(__file__).parents[1] / "corpus/statements/false_in_notes.txt").read_text(
    "utf-8"
)


@pytest.mark.sampled(4)
@pytest.mark.parametrize("text", [line for line in FALSE_LINES.splitlines() if line[0] != "#"])
def test_the_reading_loses_nothing_that_makes_a_line_false(text):
    true = "$$(q + 1)^2 = q^2 + 2 q + 1$$\n\n"  # so that passing over the rest would prove it all
    proof = Proof(findings(true + text.replace(" ¶ ", "\n\n"), ".md"))
    assert proof.steps[0].verdict == "proved" and proof.verdict != "proved", str(proof)


# Each choice is a pair: its notation, and the same in Python. Neither is made from the other.
SIGN = [("+", "+"), ("-", "-")]
COUNT = [("n", "n"), ("1", "1"), ("m", "m"), ("d", "d")]
ENTRY = [("x_j", "x[j]"), ("w_j", "w[j]"), ("x_1", "x[0]"), ("0", "0")]
INNER = [("a c", "a*c"), ("a", "a"), ("c", "c")]
FACTOR = [("c", "c"), ("a", "a"), ("1", "1")]
TEMPLATES = [
    (
        r"\sum_i (x_i + c) = \sum_i x_i {} {} c where x in R^n",
        "sum(v + c for v in x) - (sum(x) {} {}*c)",
        SIGN,
        COUNT,
    ),
    (
        r"\partial_{{w_j}} (w^T x) = 0 {} {}",
        "slope(lambda h: dot(moved(w, j, h), x)) - (0 {} {})",
        SIGN,
        ENTRY,
    ),
    (
        r"\partial_{{w_1}} \|w - x\|^2 = 2 (w_1 {} {})",
        ("slope(lambda h: sum((p - q)**2 for p, q in zip(moved(w, 0, h), x))) - 2*(w[0] {} {})"),
        SIGN,
        ENTRY,
    ),
    (
        r"\frac{{d}}{{da}} f(a c) = {} f'({})",
        ("slope(lambda h: f((a + h)*c)) - {}*slope(lambda h: f({} + h))"),
        FACTOR,
        INNER,
    ),
    (r"\mathrm{{elu}}(a c) = {} \mathrm{{elu}}({})", "f(a*c) - {}*f({})", FACTOR, INNER),
    (r"|{}| + w^T x = {} + w^T x", "abs({}) - {}", COUNT[1:], COUNT[1:]),
]


def holds(gap):
    """Whether the Python expression is 0 at a few points, with vectors of each small length."""
    chance = random.Random(0)
    for n in (1, 2, 3, 3, 3):
        names = {letter: chance.uniform(-2, 2) for letter in "acmd"}
        names |= {letter: [chance.uniform(-2, 2) for _ in range(n)] for letter in "wx"}
        names |= {
            "n": n,
            "j": n - 1,
            "f": lambda t: math.exp(t) + t**3,
            "dot": lambda u, v: sum(p * q for p, q in zip(u, v, strict=True)),
            "moved": lambda v, k, h: [p + h * (place == k) for place, p in enumerate(v)],
            "slope": lambda g: (g(1e-6) - g(-1e-6)) / 2e-6,
        }
        if abs(eval(gap, names)) > 1e-5:
            return False
    return True


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda template: template[0])
def test_a_verdict_agrees_with_plain_python(template):
    text, gap, *choices = template
    verdicts = []
    for chosen in product(*choices):
        written, computed = zip(*chosen, strict=True)
        try:
            verdicts.append(judge_statement(text.format(*written)).verdict)
        except BadInput:
            continue
        opposite = "refuted" if holds(gap.format(*computed)) else "proved"
        assert verdicts[-1] != opposite, text.format(*written)
    assert "proved" in verdicts and len(set(verdicts)) > 1


def test_a_matrix_that_may_be_the_identity_refutes_nothing():
    step = judge_statement(r"(X^T X + \lambda I_d)^T = X^T X + \lambda I_d")
    assert step.verdict == "undecided" and "write I" in step.detail
    assert judge_statement("I_a + I_b = I_a").verdict == "refuted"
