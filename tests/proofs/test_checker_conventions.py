"""Right code that a guess would fail, each beside the change that makes it truly wrong."""

import sys
from functools import cache

import numpy as np
import pytest

from derive.losses.spec_options import as_request
from lossproof._api.verified_modules import verified_module
from proofs.checker.demands import Demands
from proofs.checker.diagnose.reference_loss import ReferenceLoss
from proofs.checker.discover.likely_losses import likely_losses
from proofs.checker.load.guard import harmless
from proofs.checker.load.submission import load
from proofs.checker.weigh_evidence import judge


@cache
def reference(loss):
    return ReferenceLoss(verified_module(as_request(loss), "numpy"))


@pytest.fixture
def judged(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])

    def run(code):
        (path := tmp_path / "homework.py").write_text(f"import numpy as np\n{code}", "utf-8")
        first, *others = map(reference, likely_losses(str(path)))
        return judge(load(str(path), ()), first, Demands(is_loss_assumed=True), others)

    return run


NEGATIVE_GRADIENT = """
def loss(y, scores):
    return np.sum((y - scores) ** 2) / 2
def gradient(y, scores):
    return y - scores
def boost(trees, y, scores):
    for tree in trees:
        scores += 0.1 * tree.fitted(gradient(y, scores))
"""
DIVIDED_LATER = """
def loss(w, X, y):
    return np.mean((X @ w - y) ** 2) / 2
def gradient(w, X, y):
    return X.T @ (X @ w - y)
def step(w, X, y):
    return w - 0.1 * gradient(w, X, y) / len(y)
"""
MASKED = """
def cost(w, y, mask):
    '''
    w: (n, d)
    y: (n, d)
    mask: (n, d)
    '''
    errors = np.tanh(w) * mask - y
    grad = errors / np.cosh(w) ** 2
    return np.sum(errors**2) / 2, grad
"""
FUSED = """
class NLL:
    def forward(self, x, y):
        self.x, self.y = x, y
        return -np.sum(np.log(np.clip(x[np.arange(len(x)), y], 1e-12, 1)))
    def backward(self):
        grad = self.x.copy()
        grad[np.arange(len(grad)), self.y] -= 1
        return grad
"""
GIVEN_ITS_PREDICTIONS = """
class Model:
    def loss(self, X, y, p):
        return np.mean((p - y) ** 2)
    def gradients(self, X, y, p):
        return 2 * X.T @ (p - y) / len(y), 2 * np.mean(p - y)
    def fit(self, X, y, lr=0.1, iterations=100):
        self.w, self.b, self.history = np.zeros(X.shape[1]), 0.0, []
        for _ in range(iterations):
            p = X @ self.w + self.b
            self.history.append(self.loss(X, y, p))
            dw, db = self.gradients(X, y, p)
            self.w -= lr * dw
            self.b -= lr * db
"""
CLIPPED = """
def loss(w, X):
    grad = np.clip(9 * X.T @ np.cos(X @ w), -5, 5)
    return 9 * np.sum(np.sin(X @ w)), grad
"""
BESIDE_A_DRAFT = """
def cube_forward(x):
    return x**3, x
def cube_backward(dout, x):
    return 3 * x**2 * dout
def old_loss(x, y):
    return np.sum(x * y * forgotten)
"""
PYTHON_2 = """
def loss(w, X, y):
\tprint "computing", len(y),
\treturn np.mean((X.dot(w) - y) ** 2) / 2
def gradient(w, X, y):
    try:
        return 1.0 / len(y) * X.T.dot(X.dot(w) - y)
    except ValueError, error:
        raise ValueError, "the shapes differ"
"""
CASES = {
    "negative gradient": (NEGATIVE_GRADIENT, "partly checked", "scores +=", "scores -="),
    "divided later": (DIVIDED_LATER, "partly checked", "y) / len(y)", "y)"),
    "mask": (MASKED, "not checked", "np.cosh(w) ** 2", "np.cosh(w)"),
    "fused softmax": (FUSED, "passed", "-= 1", "-= 2"),
    "given its predictions": (GIVEN_ITS_PREDICTIONS, "passed", "X.T @ (p - y)", "X.T @ (p + y)"),
    "clipped": (CLIPPED, "not checked", "np.cos", "np.sin"),
    "beside a draft": (BESIDE_A_DRAFT, "partly checked", "* dout", "* dout * typo"),
    "python 2": (PYTHON_2, "passed", "1.0 / len", "1 / len"),
}


@pytest.mark.slow
@pytest.mark.parametrize(("code", "outcome", "old", "new"), CASES.values(), ids=CASES)
def test_it_fails_only_when_it_is_wrong(judged, code, outcome, old, new):
    report = judged(code)
    assert report.outcome == outcome, report.text("")
    assert code.count(old) == 1
    report = judged(code.replace(old, new))
    assert report.outcome == "failed", report.text("")


def test_a_lone_function_is_not_held_to_a_convention_that_nobody_asked_for(judged):
    report = judged("def gradient(w, X, y):\n    return X.T @ (y - 1 / (1 + np.exp(-X @ w)))")
    assert report.verdict == "partly checked" and "wrong sign" in report.unchecked["gradient"]


SOFTMAX = """
def softmax_forward(x, axis=-1):
    n, k = x.shape
    e = np.exp(x - x.max(axis=axis, keepdims=True))
    p = e / e.sum(axis=axis, keepdims=True)
    return p, (p, axis)
def softmax_backward(dout, cache):
    p, axis = cache
    return p * (dout - np.sum(dout * p, axis=axis, keepdims=True))
"""


@pytest.mark.slow
def test_a_layer_is_tried_along_its_other_axis(judged):
    assert judged(SOFTMAX).verdict == "passed"
    report = judged(SOFTMAX.replace("* p, axis=axis", "* p, axis=-1"))
    assert report.verdict != "passed" and "when axis is 0" in report.text("")


def test_a_neighbour_in_python_2_is_imported(judged, tmp_path):
    (tmp_path / "old_cube.py").write_text("def cube(x):\n    print 'cubing'\n    return x**3\n")
    code = "from old_cube import cube\ndef layer_forward(x):\n    return cube(x), x\n"
    code += "def layer_backward(dout, x):\n    return 3 * x**2 * dout"
    assert judged(code).verdict == "passed"


def test_what_is_saved_on_made_up_inputs_is_discarded(tmp_path):
    (kept := tmp_path / "weights.txt").write_text("trained")
    with harmless():
        np.save(tmp_path / "checkpoint", np.ones(3))
        with open(kept, "w") as file:
            file.write("made up")
        with pytest.raises(PermissionError):
            kept.write_text("made up")
    assert [*tmp_path.iterdir()] == [kept] and kept.read_text() == "trained"


def test_a_made_up_number_is_not_opened_as_a_file():
    with harmless(), pytest.raises(PermissionError):
        open(0, closefd=False)  # noqa: SIM115
