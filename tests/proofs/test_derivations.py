"""Written derivations: which lines are wrong, why, and that no line is passed over."""

import json
import re
from pathlib import Path

import pytest

import lossproof
from derive.errors import BadInput
from derive.losses.catalogue import LOSSES
from lossproof._api.prove import Proof
from proofs.derivation import check_lines
from proofs.derivation.result import UNSETTLED
from proofs.derivation.written_derivation import findings

PARTS = {
    file.stem: re.split(r"(?m)^=== (\S+)\n", file.read_text("utf-8"))[1:]
    for file in sorted((Path(__file__).parents[1] / "corpus/derivations").glob("*.txt"))
}
CASES = {
    n: text for parts in PARTS.values() for n, text in zip(parts[::2], parts[1::2], strict=True)
}
SLOW = PARTS["whole_documents"] + PARTS["real_notes"]
NAMES = [pytest.param(n, marks=[pytest.mark.slow] * (n in SLOW)) for n in CASES]


def judged(text, suffix="", assume=()):
    return Proof(findings(re.sub("[⚑⍰]", "", text), suffix, assume))


def lines(proof, *verdicts):
    return {step.line for step in proof.steps if step.verdict in verdicts}


@pytest.mark.sampled(4)
@pytest.mark.parametrize("name", NAMES)
def test_exactly_the_wrong_lines_are_reported(name):
    rows = list(enumerate(CASES[name].split("\n"), start=1))
    wrong, unsettled = ({number for number, row in rows if mark in row} for mark in "⚑⍰")
    proof = judged(CASES[name], Path(name).suffix)
    assert (lines(proof, "refuted"), lines(proof, *UNSETTLED)) == (wrong, unsettled)
    assert proof.verdict == ("refuted" if wrong else "undecided" if unsettled else "proved")


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("name", "slip", "correction"),
    [
        ("sigmoid_power.md", "a sign is lost", "= (1 + exp(−x))⁻² · exp(−x)"),
        ("ridge_slope.tex", "a factor is dropped", "= −2 Σ_{i=1..N} xᵢ (yᵢ − β xᵢ) + 2 λ β"),
        ("log_one_minus_sigmoid.md", "the log of a sum", "= −z − log(1 + exp(−z))"),
        ("missing_feature.md", "an inner derivative is missing", "xᵢⱼ"),
        ("numbered.txt", "an inner derivative is missing", "∂/∂x[−2 x]"),
        ("likelihood_product.tex", "the log of a sum", "(1 − yᵢ) log(1 − pᵢ)"),
        ("missing_transpose.tex", "a transpose", "Xᵀ X w − Xᵀ y"),
        ("exponential_rate.txt", "upside down", "t = n/S"),
        ("bernoulli_sum.md", "a constant is summed once", "Σ_{i=1..n} (1 − xᵢ)"),
    ],
)
def test_the_slip_is_named_and_corrected(name, slip, correction):
    (step,) = [s for s in judged(CASES[name], Path(name).suffix).steps if s.verdict == "refuted"]
    assert slip in step.slip and correction in step.correction


def test_the_domain_is_taken_and_stated_once():
    steps = judged(CASES["bernoulli_sum.md"], ".md").steps
    assert [note for step in steps for note in step.assumed] == ["p > 0", "p < 1"]


def test_a_line_that_is_defined_nowhere_is_wrong():
    assert judged("f = log(1 - p)\n  = log(p - 1)").line == 2


def test_an_unstated_label_set_is_asked_for():
    text = "L = (1 - y*z)^2\n  = 1 - 2*y*z + z^2"
    assert "y in {-1, 1}" in judged(text).steps[-1].detail
    assert judged(text, assume=["y in {-1, 1}"]).verdict == "proved"
    assert judged(text, assume=["0 <= y <= 1"]).verdict == "refuted"


def test_an_unreadable_line_has_its_position():
    step = judged("f = (x+1)^2\n  = x^2 + 2x ? 1\n  = (1+x)^2").steps[1]
    assert (step.verdict, step.line, step.column) == ("unread", 2, 14)


def test_definitions_alone_prove_nothing():
    assert judged("p = sigmoid(z)\nL = -log(p)").verdict == "undecided"


@pytest.mark.sampled(4)
@pytest.mark.parametrize("name", ["sigmoid_power.md", "ridge_slope.tex", "squared_log_plain.txt"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("-", "−"),
        lambda text: text.replace("-", "–"),
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: text.replace(" ", "\t").replace("\n", " \u200b\n"),
    ],
    ids=["crlf", "cr", "mark", "minus", "dash", "no-break", "tabs"],
)
def test_how_a_file_was_saved_changes_nothing(name, change):
    suffix = Path(name).suffix
    clean, saved = (judged(text, suffix).steps for text in (CASES[name], change(CASES[name])))
    assert [(s.line, s.verdict, s.reading) for s in saved] == [
        (s.line, s.verdict, s.reading) for s in clean
    ]


@pytest.mark.parametrize("indent", [1, None])
def test_a_notebook_gives_the_line_of_the_file_and_of_the_cell(indent):
    cells = [
        {"cell_type": "markdown", "source": "Let $f(x) = x^2$."},
        {"cell_type": "code", "source": ["f = 0"], "outputs": [{"metadata": {"source": "x"}}]},
        {"cell_type": "markdown", "source": ["So\n", "$$f'(x) = 3x$$"]},
    ]
    text = json.dumps({"cells": cells}, indent=indent)
    step = judged(text, ".ipynb").steps[-1]
    assert step.cell == "cell 3, line 2" and "3x" in text.split("\n")[step.line - 1]


def test_what_would_steer_a_terminal_is_not_printed():
    cell = {"cell_type": "markdown", "source": "$x = ?\x1b]0;a\x07 \u202e \x9b31m \ud800$"}
    assert str(judged(json.dumps({"cells": [cell]}), ".ipynb")).replace("\n", "").isprintable()


def test_the_summary_counts_what_was_not_judged():
    proof = judged("0 < p < 1\nL = -log(p)\ndL/dp = -1/p")
    assert str(proof).endswith("the one step holds (not judged: 1 definition, 1 premise)")


def test_no_two_cases_share_a_name():
    assert len(CASES) == sum(len(parts) // 2 for parts in PARTS.values())


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".tex", "$L = (z-y)^2$, so $\\frac{dL}{dz} = 2(z-y)$.\n\n\\[ L = |z - y| \\]\n"),
        (".md", "$L = (1 - yz)^2$\n\n$$= 1 - 2yz + z^2$$\n"),
        (".txt", "(a + b)^2 = a^2 + 2*a*b + b^2\n\nu^2 + v^2 = 1\n"),
        (".md", "$x + x = 2x$\n\n$$|\\alpha| = \\alpha$$\n"),
        (".md", "$x + x = 2x$\n\n$$e^{A + B} = e^A e^B$$\n"),
        (".md", "$x + x = 2x$\n\nIts slope is $3x$, and $s \\in [0, 1]$.\n"),
        (".tex", "$x + x = 2x$\n\nThe answers are $a = 1$, $b = 2$.\n"),
    ],
)
def test_the_comment_that_an_unsettled_line_quotes_settles_it(suffix, text):
    step = next(step for step in judged(text, suffix).steps if step.verdict in UNSETTLED)
    comment = step.detail.partition(" add ")[2]
    assert judged(text.replace("\n\n", f"\n{comment}\n"), suffix).verdict == "proved"


def test_a_confirmed_reading_does_not_stop_a_step_from_being_judged():
    assert judged("# lossproof: reading\n(x + 1)^2 = x^2 + 1").verdict == "refuted"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("Let $f = (x+1)^2$.\n\n## Answer\n\n$$f = x^2 + 1$$", "unchecked"),
        ("Let $f = (x+1)^2$.\n\n## Answer\n\nLet $f = x^2 + 1$.", "definition"),
        ("$$\\sqrt{\\sigma^2} = \\sigma$$", "conditional"),
        ("Let $\\sigma > 0$. $$\\sqrt{\\sigma^2} = \\sigma$$", "proved"),
        ("$$1/3 = 0.3$$", "conditional"),
        ("$$1/3 \\approx 0.3$$", "proved"),
        ("$$1/3 = 0.333$$", "proved"),
        ("$$[1/3, 2/3] = [0.333, 0.667]$$", "proved"),
        ("$$[1/3, 2/3] = [0.333, 0.767]$$", "undecided"),
    ],
)
def test_only_what_the_author_declared_is_let_through(text, verdict):
    assert judged(text, ".md").steps[-1].verdict == verdict


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (r"$$u = 3x \quad \text{definition}$$", "proved"),
        (r"$$u = 3x \quad \text{definition of the slope}$$", "undecided"),
        ("Let $f = x^2$.\n\n# Next\n\n" r"$$f = 3x \quad \text{definition}$$", "undecided"),
        (r"Here $\operatorname{sign}$ and $\nabla$ are as usual.", "proved"),
        (r"$x x = x^2$$^3$", "undecided"),
        (r"$$x x = x^2 \quad \text{note that $e^x > 0$}$$", "proved"),
        (r"$$x x = x^2 \quad \text{note that $e^x > 1$}$$", "undecided"),
        ("Words. <!-- lossproof: reading -->\n\n" r"$$\sqrt{\sigma^2} = \sigma$$", "undecided"),
        ("<!-- lossproof: reading -->\n\n" r"$$\sqrt{\sigma^2} = \sigma$$", "proved"),
        (r"$u^2 = 9$ if and only if $u = 3$.", "undecided"),
        (r"Solve $4u = 8$. We are left with $u = 3$, so $u + 1 = 4$.", "undecided"),
        (r"Note that $2^j = 1$.", "undecided"),
        (r"$$j = 1, \dots, m \; (u_j + 1)^2 = u_j^2$$", "undecided"),
        (r"Also $\tan 1 \in \mathbb{Q}$.", "undecided"),
        (r"So $m m = m^2$ and $m = O(1)$.", "undecided"),
        (r"Let $u \in \mathbb{C}$. Then $u^4 \ge 0$.", "undecided"),
        (r"$$g \circ h = h \circ g$$", "undecided"),
        (r"$$\underbrace{u/u}_{\text{= 2}} + 1 = 2$$", "undecided"),
        (r"Let $u := 1$. Then $u^2 = u$ for all $u$.", "undecided"),
        (r"$$\frac{1}{u} = e^{-\log u} > 0$$", "undecided"),
        (r"$$\frac{1}{7} = 0.143 > 0.1429$$", "undecided"),
        (r"Also $e \doteq 2.17$.", "refuted"),
    ],
)
def test_what_stands_beside_a_true_step_decides_the_whole(text, verdict):
    assert judged(f"$$x + x = 2x$$\n\n{text}\n", ".md").verdict == verdict


def test_a_superscript_in_html_is_a_power():
    assert judged("(u v)<sup>2</sup> = u<sup>2</sup> v v", ".md").verdict == "proved"
    assert judged("(u + v)<sup>m</sup> = u<sup>m</sup> + v<sup>m</sup>", ".md").verdict != "proved"


@pytest.mark.parametrize(
    "text",
    ["9 mod 4 = 4", "half of 4 + 4 = 8", "3 * 3 = 9 factorial", "6 = 6 -- 1", "- 2 + 3 = 5"],
)
def test_a_formula_that_a_word_may_cut_short_is_not_proved(text):
    assert judged(text, ".txt").verdict == "undecided"


TRUE_LINES = (Path(__file__).parents[1] / "corpus/statements/true_in_notes.txt").read_text("utf-8")


@pytest.mark.sampled(4)
@pytest.mark.parametrize("text", TRUE_LINES.splitlines()[1:])
def test_a_true_step_is_proved(text):
    assert judged(text, ".md").steps[-1].verdict == "proved"


def test_that_a_name_is_not_random_is_a_guess():
    text = r"$$E_{x,y}[(y - w x)^2] = E_{x,y}[y^2] - 2 w E_{x,y}[x y] + w^2 E_{x,y}[x^2]$$"
    assert judged(text, ".md").steps[-1].verdict == "conditional"


@pytest.mark.parametrize(
    ("step", "alone", "after_a_gap"),
    [
        (r"(u + v)^2 = u^2 - 2 u v + v^2", "refuted", "refuted"),
        (r"(u + v)^2 = u^2 + u v + v^2", "refuted", "refuted"),
        (r"\frac{d}{du} u^3 = 4 u^2", "refuted", "refuted"),
        (r"7 \cdot 8 = 54", "refuted", "refuted"),
        (r"(u + v)^2 = u^7 v^5", "refuted", "undecided"),
        (r"u + v = u - w", "undecided", "undecided"),
    ],
)
def test_a_refutation_needs_evidence_that_the_line_was_read_rightly(step, alone, after_a_gap):
    assert judged(f"$${step}$$", ".md").verdict == alone
    assert judged(f"$$u \\heartsuit v = 1$$\n\nNext,\n\n$${step}$$", ".md").verdict == after_a_gap


@pytest.mark.parametrize(("opening", "verdict"), [("The loss is", "refuted"), ("Let", "undecided")])
def test_a_loss_that_is_copied_with_another_sign_is_refuted_unless_declared(opening, verdict):
    loss = r"$$J = \frac12 \sum_{{i=1}}^n (y_i {} w x_i)^2$$"
    text = f"{loss.format('-')}\n\n# Later\n\n{opening}\n{loss.format('+')}"
    assert judged(text, ".md").verdict == verdict


def test_a_derivative_that_would_hold_with_any_slip_is_not_proved():
    text = r"Let $s = \mathrm{sign}(w)$. $$\frac{d}{dw} (s - y)^2 = 7 (s + y) \frac{ds}{dw}$$"
    assert judged(text, ".md").steps[-1].verdict == "conditional"


def test_a_comment_says_that_the_norm_of_a_matrix_is_entrywise():
    text = r"Let $A \in R^{n \times d}$. $$\|A\|_1 = \sum_{i=1}^n \sum_{j=1}^d |A_{ij}|$$"
    assert judged(text, ".md").steps[-1].verdict == "conditional"
    assert judged(f"<!-- lossproof: entrywise -->\n{text}", ".md").verdict == "proved"


def test_what_is_left_over_is_quoted_in_whole_words():
    text = "$x + x = 2x$\n\nNotwithstanding considerable reservations u > 3 notwithstanding further"
    text += " considerations"
    assert judged(text, ".md").steps[-1].reading == (
        "considerable reservations u > 3 notwithstanding further"
    )


def test_a_result_that_is_put_into_an_earlier_formula_is_not_refuted():
    rows = r"f(u) - f(v) &= 0 \\ \text{Note: } f(t) &= -c \text{, so} \\ &= (-c) - (-c)"
    assert judged(rf"\begin{{align}} {rows} \end{{align}}", ".tex").verdict == "undecided"


@pytest.mark.parametrize(
    "text",
    [
        "$$s = t (c_1 - c_2) t = -t c_1 t$$",
        "$$SE = u + v$$ and so $$SE = u - v$$",
        r"$$g = u_j \delta_{ja} v_b + u_j u_a v_b = u_a v_b + u_j u_a v_b$$",
        r"Let $g(u) = u^3$ and $v = g(u)$. So $g(u, v) = u v$. $$\frac{dg}{du} = v$$",
        r"$$2 (u + 1) = 2u + 2 ~~ (4)$$",
        r"$$V^g_2 = -3$$",
        r"$$g_a = u_j \delta_{ja} v + u_j v w_a = u_a v + u_j v w_a$$",
        r"$$h = \sum_{i=1}^n w_i x_i = w x^T$$",
        r"So ${\sigma}'(x) = \sigma(x) (1 - \sigma(x))$.",
        r"One root is $r = -b + \sqrt{b^2 - c}$, and the other is $r = -b - \sqrt{b^2 - c}$.",
        r"$$\sum_{c=1}^K y_{ci} (u_c - t) = -t + \sum_{c=1}^K y_{ci} u_c$$",
    ],
)
def test_a_line_that_may_be_misread_is_not_refuted(text):
    assert judged(text, ".md").verdict != "refuted"


def test_a_document_past_its_time_is_undecided(monkeypatch):
    monkeypatch.setattr(check_lines, "DOCUMENT_SECONDS", -1)
    assert [step.verdict for step in judged("f = x*x\n = x^2").steps] == ["undecided"] * 2


def test_a_fault_on_one_line_leaves_the_others_their_verdicts(monkeypatch):
    monkeypatch.setattr(check_lines.LineChecker, "_alone", lambda *_: 1 / 0)
    steps = judged("x + 1\n(x+1)^2 = x^2 + 1").steps
    assert [step.verdict for step in steps] == ["undecided", "refuted"]


def test_a_long_document_opens_with_a_count_and_its_wrong_lines():
    text = "f = x + x\n" + " = 2x\n" * 30 + " = -2x\n"
    count, wrong, *_ = str(judged(text)).split("\n")
    assert count == "1 refuted, 30 proved, 0 undecided, 0 unread" and wrong.startswith("line 32")


BOMB = "".join(
    rf"\def\{a}{{\{b}\{b}\{b}\{b}}}" for a, b in zip("ghijklmnopq", "hijklmnopqr", strict=True)
)


@pytest.mark.parametrize(
    ("text", "suffix", "assume", "message"),
    [
        ("Only words here.", ".md", [], "no formula"),
        ("{", ".ipynb", [], "not a Jupyter notebook"),
        ("x = \0", ".txt", [], "not a text file"),
        ("x = 1\n" * 60_000, ".txt", [], "300,000 characters"),
        (BOMB + r"$\g = 1$", ".tex", [], "expands"),
        (r"\boxed{" * 60, ".tex", [], "never closed"),
        ("f = x^2\n = x*x", ".txt", ["x > 1", "x < 0"], "contradict"),
        ("% lossproof: asume x > 0\n$x = x$", ".tex", [], "cannot read the comment"),
        ("% lossproof: shape X\n$x = x$", ".tex", [], "cannot read the shape"),
    ],
    ids=[
        "prose",
        "notebook",
        "binary",
        "long",
        "macros",
        "braces",
        "assumptions",
        "comment",
        "shape",
    ],
)
def test_bad_input_is_named(text, suffix, assume, message):
    with pytest.raises(BadInput, match=message):
        judged(text, suffix, assume)


@pytest.mark.slow
@pytest.mark.parametrize("loss", [*LOSSES, "beta", "negative-binomial"])
def test_the_product_s_own_handouts_read_back_as_proved(loss):
    derivation = lossproof.derive(loss)
    claims = sum(step.status == "proved" for step in derivation.steps)
    for form, suffix in (("latex", ".tex"), ("markdown", ".md")):
        proof = judged(derivation.render(form), suffix)
        assert proof.verdict == "proved", str(proof)
        assert len(lines(proof, "proved")) >= claims


@pytest.mark.slow
def test_a_handout_with_one_sign_changed_is_refuted_there():
    rows = lossproof.derive("logistic").render("latex").split("\n")
    row = next(k for k, text in enumerate(rows) if text.lstrip().startswith("&= p - y"))
    rows[row] = rows[row].replace("p - y", "p + y")
    assert judged("\n".join(rows), ".tex").line == row + 1


@pytest.mark.parametrize("line", [r"A^2 \succeq 0", r"A B + B A = 2 A B \succeq 2 A B"])
def test_a_capital_beside_a_curved_sign_is_not_taken_for_a_number(line):
    assert judged(f"Note that\n$${line}$$", ".md").verdict != "proved"
