"""`check` judges any model against its own forward computation, and never on a guess."""

import ast
import json
import random
import signal
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import lossproof
from derive.losses.spec_options import as_request
from lossproof._api.verified_modules import verified_module
from proofs.checker.consistency.differences import derivatives
from proofs.checker.demands import Demands
from proofs.checker.diagnose.reference_loss import ReferenceLoss
from proofs.checker.discover.likely_losses import likely_losses
from proofs.checker.load.submission import load
from proofs.checker.load.time_limits import TooSlow, cpu_limit
from proofs.checker.weigh_evidence import judge

HOMEWORK = Path(__file__).parents[1] / "corpus/homework"
IMPORTS = "import math\nimport numpy as np\nfrom scipy.special import expit\n"
ALLOWED = {
    "right": {"passed"},
    "wrong": {"failed"},
    "unstable": {"right but unstable"},
    "suspect": {"failed", "partly checked"},
    "faulty": {"failed", "partly checked", "not checked"},
    "open": {"passed", "partly checked", "not checked"},
}


@cache
def reference(loss):
    return ReferenceLoss(verified_module(as_request(loss), "numpy"))


@pytest.fixture
def judged(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(code, loss=None, **demands):
        (path := tmp_path / "homework.py").write_text(code, "utf-8")
        first, *others = map(reference, [loss] if loss else likely_losses(str(path)))
        return judge(
            load(str(path), ()), first, Demands(is_loss_assumed=not loss, **demands), others
        )

    return run


def case(code, *rest, name):
    """Whatever needs JAX, PyTorch or a further verified loss is left to the slow tests."""
    if "import torch" in code:
        absent = not __import__("importlib.util").util.find_spec("torch")
        marks = [pytest.mark.slow, pytest.mark.skipif(absent, reason="PyTorch is an extra")]
    else:
        marks = [pytest.mark.slow] * ("import jax" in code or "focal" in rest)
    return pytest.param(code, *rest, id=name, marks=marks)


def bundle(name):
    for text in (HOMEWORK / name).read_text("utf-8").split("\n=== ")[1:]:
        heading, *lines = text.split("\n")
        changes = [line[2:].split(" | ") for line in lines if line.startswith("! ")]
        yield heading, IMPORTS + "\n".join(lines[len(changes) :]), changes


def mistaken_models():
    for name, code, changes in bundle("models.txt"):
        for change, mistake, word in changes:
            old, new = change.split(" -> ")
            assert code.count(old) == 1, change
            yield code.replace(old, new), mistake, word, f"{name}-{mistake}"


def labelled_files():
    for name, label in json.loads((HOMEWORK / "verdicts/expected.json").read_text()).items():
        code = (HOMEWORK / "verdicts" / name).read_text("utf-8")
        yield code, [None, *label["args"]][-1], label["truth"], label.get("says", ""), name


@pytest.mark.sampled(4)
@pytest.mark.parametrize("code", [case(code, name=name) for name, code, _ in bundle("models.txt")])
def test_a_right_model_passes(judged, code):
    report = judged(code)
    assert report.outcome == "passed", report.text("")
    assert all(report.witnesses[name] for name in report.checked)


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("code", "mistake", "word"), [case(*own, name=name) for *own, name in mistaken_models()]
)
def test_a_mistake_in_it_is_named_and_placed(judged, code, mistake, word):
    report = judged(code)
    assert {f.mistake or "unnamed" for f in report.findings} == {mistake}, report.text("")
    assert any(word in finding.message for finding in report.findings), report.text("")
    assert all(finding.place == f"line {finding.line}" for finding in report.findings)


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("code", "loss", "truth", "says"), [case(*own, name=name) for *own, name in labelled_files()]
)
def test_a_wrong_guess_is_not_charged_to_the_author(judged, code, loss, truth, says):
    report = judged(code, loss)
    assert report.outcome in ALLOWED[truth] and says in report.text(""), report.text("")


def test_a_finding_points_to_the_line_that_makes_the_output(judged):
    code, *_ = next(mistaken_models())
    (finding,) = judged(code).findings
    assert code.splitlines()[finding.line - 1].strip().startswith("dw =")
    assert finding.example.got == pytest.approx(2 * finding.example.expected)


def test_the_penalty_is_not_blamed_for_a_wrong_data_term(judged):
    code = (HOMEWORK / "verdicts/blames_zero_penalty.py").read_text()
    assert not any("penalty" in finding.message for finding in judged(code, "logistic").findings)


ODD_SHAPES = """
def score(a, B):
    assert a.shape == (11,) and B.shape[0] * 1.0 == 13 * B.shape[1] / 11
    loss = np.sum(np.sin(B @ a))
    grad = B.T @ np.cos(B @ a)
    return loss, grad
"""


def test_shapes_that_cannot_be_found_can_be_given(judged):
    report = judged(IMPORTS + ODD_SHAPES)
    assert report.verdict == "not checked" and "--shape" in report.refusal
    assert judged(IMPORTS + ODD_SHAPES, shapes={"a": (11,), "B": (13, 11)}).verdict == "passed"


def test_shapes_are_taken_from_the_file_s_own_call(judged):
    call = "print(score(np.linspace(0, 1, 11), np.random.randn(13, 11)))"
    assert judged(IMPORTS + ODD_SHAPES + call).verdict == "passed"


def test_made_up_inputs_write_no_file(judged, tmp_path):
    saves = (
        f"def save_weights(w, X):\n    np.save({str(tmp_path / 'w.npy')!r}, w * X)\n    return w"
    )
    judged(IMPORTS + saves)
    assert not (tmp_path / "w.npy").exists()


def test_a_model_that_is_not_the_loss_asked_for_does_not_pass(judged):
    network = next(code for name, code, _ in bundle("models.txt") if name == "inline_training")
    assert judged(network, "logistic").verdict != "passed"


@pytest.mark.parametrize(
    ("function", "is_precise"),
    [
        (lambda t: np.sin(1 + t), True),
        (lambda t: np.maximum(0, 3e-5 + t) * np.cos(1), True),  # a kink, within the usual step
        (lambda t: np.sin(1 + t).astype(np.float32), False),
        (lambda t: np.round(np.sin(1 + t), 4), False),
        (lambda t: np.sin(1 + t) + abs(t) + t, False),  # a kink at the point itself
    ],
)
def test_the_error_of_a_difference_covers_kinks_and_rounding(function, is_precise):
    def outputs(t):
        return {"f": np.asarray(function(np.float64(t)), float)}

    value, error = derivatives(outputs, outputs(0))["f"]
    assert abs(value - np.cos(1)) <= error + 1e-12
    assert (error < 1e-6) == is_precise


def renamed(code, seed):
    """With a meaningless name for each function, method and argument of the author's."""
    tree, draw = ast.parse(code), random.Random(seed)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    is_fixed = "torch" in code  # it calls `forward` and `backward` by name
    own = {f.name for f in functions if f.name[:2] != "__" and not is_fixed}
    methods = {
        f.name
        for c in ast.walk(tree)
        if isinstance(c, ast.ClassDef)
        for f in c.body
        if f in functions
    }
    arguments = {a.arg for f in functions for a in f.args.args} - {"self", "cls"}
    chosen = sorted([own, arguments, own | arguments][seed % 3])
    new = {name: "".join(draw.choices("qzvu", k=6)) + str(k) for k, name in enumerate(chosen)}
    callees = own | {c.name for c in ast.walk(tree) if isinstance(c, ast.ClassDef)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in callees:
            for keyword in node.keywords:
                keyword.arg = new.get(keyword.arg, keyword.arg)
    for node in ast.walk(tree):
        for field in ("name", "arg", "id", "attr"):
            name = getattr(node, field, None)
            is_mine = not isinstance(node, ast.keyword | ast.alias | ast.ClassDef)
            if (
                name in new
                and is_mine
                and (
                    field != "attr"
                    or (name in methods & own and ast.unparse(node.value) not in ("np", "math"))
                )
            ):
                setattr(node, field, new[name])
    return ast.unparse(tree)


def whole_corpus():
    """Each with whether it passes under its own names, which other tests assert."""
    for name in ("correct_code.txt", "known_mistakes.txt", "unusual_styles.txt"):
        for heading, code, _ in bundle(name):
            title, loss, mistakes = map(str.strip, heading.split("|"))
            yield code, loss, not mistakes, f"{name[0]}-{title}"
    yield from ((code, None, True, name) for name, code, _ in bundle("models.txt"))
    for k, (code, *_, name) in enumerate(mistaken_models()):
        yield code, None, False, f"{name}-{k}"
    for code, loss, truth, _, name in labelled_files():
        yield code, loss, truth in ("right", "open"), name


def renamings():
    for seed, (code, loss, is_right, name) in enumerate(whole_corpus()):
        own = case(code, loss, is_right, seed, name=name)
        is_quick = loss in (None, "logistic") and seed % 16 == 0
        yield own if is_quick else own._replace(marks=[*own.marks, pytest.mark.slow])


@pytest.mark.sampled(4)
@pytest.mark.parametrize(("code", "loss", "is_right", "seed"), list(renamings()))
def test_renaming_never_turns_a_failure_into_a_pass_or_the_reverse(
    judged, code, loss, is_right, seed
):
    after = judged(renamed(code, seed), loss)
    if after.verdict == ("failed" if is_right else "passed"):
        before = judged(ast.unparse(ast.parse(code)), loss)  # renaming also drops the comments
        assert {before.verdict, after.verdict} != {"passed", "failed"}, after.text("")


def test_a_crash_on_an_invented_argument_of_a_constructor_is_not_charged(judged):
    code = """
class Squared:
    def grad_hess(self, y_pred, y_true):
        return y_pred - y_true, np.ones_like(y_true)
class Custom:
    def __init__(self, rule):
        self.rule = rule
    def grad_hess(self, y_pred, y_true):
        return self.rule(y_pred, y_true)
"""
    assert not judged(IMPORTS + code, "squared").findings


@pytest.mark.parametrize(
    "line", ["display(x)", "if mode * 1 != 'a' + 'b': raise SystemExit('no such mode')"]
)
def test_what_jupyter_or_another_input_would_avoid_is_not_charged(judged, line):
    code = f"def cube_forward(x, mode):\n    {line}\n    return x**3, x\n"
    code += "def cube_backward(dout, x):\n    return dout * 3 * x**2"
    assert judged(code).verdict != "failed"


def test_huber_s_loss_is_not_failed_as_the_squared_loss_that_it_starts_as(judged):
    code = """
def loss(w, X, y):
    r = abs(X @ w - y)
    return np.mean(np.where(r < 8, r**2 / 2, 8 * r - 32))
def gradient(w, X, y):
    return X.T @ (X @ w - y) / len(y)
"""
    report = judged(IMPORTS + code)
    assert report.verdict != "passed" and all(f.function != "loss" for f in report.findings)


PADDED = """
def pad_forward(x, pad):
    for _ in range(pad):
        x = np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1)))
    return x**2, (x, pad)
def pad_backward(dout, cache):
    x, pad = cache
    N, C, H, W = x.shape
    return (2 * x * dout)[:, :, pad:H - pad, pad:W - pad]
"""
MEAN_SQUARE = """
class MSE:
    def forward(self, y_pred, y):
        self.error = y_pred - y
        return np.mean(self.error**2)
    def backward(self):
        return 2 * self.error / self.error.size
"""


@pytest.mark.parametrize(
    ("code", "old", "new", "when"),
    [
        (PADDED, "pad:H - pad, pad:W - pad", "pad:-pad, pad:-pad", "when pad is 0"),
        (PADDED, "pad:W - pad", "pad:H - pad", "when x is not square"),
        (MEAN_SQUARE, "self.error.size", "len(self.error)", "for several outputs"),
    ],
    ids=["padding", "oblong", "columns"],
)
def test_what_is_right_only_at_some_sizes_does_not_pass(judged, code, old, new, when):
    assert judged(IMPORTS + code).verdict == "passed"
    report = judged(IMPORTS + code.replace(old, new))
    assert report.verdict != "passed" and when in report.text("")


def test_a_gradient_may_overflow_where_its_value_does_not(judged):
    code = "def softplus(x):\n    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))\n"
    code += "def softplus_derivative(x):\n    return np.exp(x) / (1 + np.exp(x))"
    (finding,) = judged(IMPORTS + code).findings
    assert (finding.kind, finding.function) == ("unstable", "softplus_derivative")


@pytest.mark.parametrize(("factor", "verdict"), [("2", "passed"), ("3", "failed")])
def test_a_private_helper_is_judged_through_the_function_that_it_serves(judged, factor, verdict):
    code = f"""
def _scaled_gradient(residuals):
    return {factor} * residuals.mean_of_products()
class _Residuals:
    def __init__(self, w, X, y):
        self.X, self.r = X, X @ w - y
    def mean_of_products(self):
        return self.X.T @ self.r / len(self.r)
def loss(w, X, y):
    return np.mean((X @ w - y) ** 2)
def gradient(w, X, y):
    return _scaled_gradient(_Residuals(w, X, y))
"""
    assert judged(IMPORTS + code, "squared").verdict == verdict


OVERWRITTEN = """
import torch
def ridge_loss(W, X):
    loss, dW = ((X @ W) ** 2).sum(), 2 * X.T @ X @ W
    loss = 1111
    return loss, dW
"""


@pytest.mark.parametrize("code", [case(OVERWRITTEN, name="torch")])
def test_autodiff_does_not_vouch_for_a_gradient_that_is_written_out(judged, code):
    assert judged(code).verdict != "passed"
    assert judged(code.replace("loss = 1111", "")).verdict == "passed"


WEIGHTED_BY_CLASS = """
import torch
class WeightedLoss(torch.nn.Module):
    def __init__(self, alpha=None):
        super().__init__()
        self.alpha = alpha
    def forward(self, scores, y):
        return (self.alpha * (scores - y) ** 2).mean()
"""


@pytest.mark.parametrize("code", [case(WEIGHTED_BY_CLASS, name="torch")])
def test_a_module_that_cannot_run_with_its_defaults_does_not_pass(judged, code):
    assert judged(code).verdict != "passed"
    assert judged(code.replace("alpha=None", "alpha=0.5")).verdict == "passed"


def test_a_time_limit_never_stops_python_while_it_holds_the_import_lock():
    def frame(filename):
        return SimpleNamespace(f_code=SimpleNamespace(co_filename=filename))

    with cpu_limit(1):
        stop = signal.getsignal(signal.SIGVTALRM)
        stop(0, frame("<frozen importlib._bootstrap>"))
        with pytest.raises(TooSlow):
            stop(0, frame("homework.py"))


COSH = """
def loss(w, X, y): return np.sum(np.cosh(residual(w, X, y)))
def gradient(w, X, y): return X.T @ np.sinh(residual(w, X, y))
"""


@pytest.mark.parametrize(
    ("helper", "verdict"),
    [
        ("print 'ready'\ndef residual(w, X, y): return X.dot(w) - y", "passed"),
        ("data = open('absent.csv')\ndef residual(w, X, y): return X @ w - y", "passed"),
        ("def residual(w, X, y): return 2 * X @ w - y", "failed"),
        ("from absent import residual", "not checked"),
        ("import absent\ndef residual(w, X, y): return absent.dot(X, w) - y", "not checked"),
    ],
)
def test_a_neighbour_is_run_as_leniently_as_the_file(tmp_path, helper, verdict):
    (tmp_path / "course").mkdir()
    (tmp_path / "course/tools.py").write_text(helper)
    (tmp_path / "course/hw.py").write_text(f"{IMPORTS}from course.tools import *{COSH}")
    try:
        assert lossproof.check(tmp_path / "course/hw.py").verdict == verdict
    except lossproof.BadInput as error:
        assert verdict == "not checked" and "No module named 'absent'" in str(error)
