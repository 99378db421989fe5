"""Wrong code does not get full marks for want of an input that shows it."""

import subprocess
import sys

import pytest

import lossproof

pytestmark = pytest.mark.slow

SOLUTION = '''import numpy as np
def project(x, w):
    return x.reshape(len(x), -1) @ w
def spread(x):
    """x: (N, D)"""
    return np.tanh(x) / x.shape[1]
def shrink(x):
    return np.tanh(x) / x.shape[1]
def leak(x, slope=0.1):
    return np.where(x > 0, x, slope * x)
def score(x, w, y=None):
    out = np.tanh(project(x, w))
    if y is None:
        return out
    return np.sum((out - y) ** 2)
def soften(z):
    shifted = z - z.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
def split(x, w):
    """Two summaries."""
    return x.std(axis=0), np.sin(x @ w)
if __name__ == "__main__":
    draw = np.random.default_rng(0).standard_normal
    score(draw((4, 6)), draw((6, 5)), draw((4, 5)))
    project(draw((3, 6)), draw((6, 5)))
    project(draw((4, 2, 3)), draw((6, 5)))
    score(draw((4, 6)), draw((6, 5)))
    spread(draw((3, 2)))
    shrink(draw((3, 2)))
    leak(draw((3, 4)))
    leak(draw((3, 4)), 3.0)
    soften(draw((2, 2)))
    split(draw((3, 2)), draw(2))
'''


def outcome(folder, function, *replacement, solution=SOLUTION, **options):
    assert not replacement or replacement[0] in solution
    (folder / "solution.py").write_text(solution)
    (folder / "answer.py").write_text(solution.replace(*replacement or ("", "")))
    like = f"{folder / 'solution.py'}:{function}"
    return lossproof.check(folder / "answer.py", like=like, **options)


@pytest.mark.parametrize(
    ("function", "right", "wrong", "verdict"),
    [
        ("project", "x.reshape(len(x), -1)", "x", "failed"),
        ("project", "len(x), -1", "len(x), -1, order='F'", "failed"),
        ("leak", "np.where(x > 0, x, slope * x)", "np.maximum(x, slope * x)", "failed"),
        ("score", "return out\n", "return -out\n", "failed"),
        ("spread", "x.shape[1]", "2", "failed"),
        ("spread", "x.shape[1]", "(len(x) - 1)", "failed"),
        ("spread", "x.shape[1]", "len(x.T)", "passed"),
        ("shrink", "x.shape[1]", "2", "partly checked"),  # its rows may be points in the plane
    ],
)
def test_each_call_and_other_sizes_count(tmp_path, function, right, wrong, verdict):
    assert outcome(tmp_path, function, right, wrong).verdict == verdict


def test_an_optional_argument_is_left_out_though_no_call_does_that(tmp_path):
    solution = SOLUTION.replace("    score(draw((4, 6)), draw((6, 5)))\n", "")
    result = outcome(tmp_path, "score", "return out\n", "return -out\n", solution=solution)
    assert result.verdict == "failed"


@pytest.mark.parametrize("shape", ["2,2", "3,2", "4,3", "2,5"])
def test_an_overflow_shows_whatever_was_drawn(tmp_path, shape):
    unshifted = " - z.max(axis=1, keepdims=True)", ""
    result = outcome(tmp_path, "soften", *unshifted, shapes={"z": shape})
    assert [finding.mistake for finding in result.findings] == ["overflow"]


def test_a_shape_overrules_the_calls_and_no_result_is_named_for_an_input(tmp_path):
    said = []
    options = {"shapes": {"x": "5,7", "w": "7"}, "progress": said.append}
    assert outcome(tmp_path, "split", **options).verdict == "passed"
    assert "solution.py: split is marked on result[0], result[1], with x 5×7, w 7" in said


def test_a_dictionary_for_a_tuple_is_left_to_a_person(tmp_path):
    named = "x.std(axis=0), np.sin(x @ w)", "dict(a=x.std(axis=0), b=np.sin(x @ w))"
    (report,) = outcome(tmp_path, "split", *named).reports.values()
    assert not report.findings and "a tuple is expected" in report.unchecked["split"]


def test_no_size_is_tried_at_which_the_answer_is_rounding(tmp_path):
    solution = '''import numpy as np
def fit(X, y):
    """X: (7, d), y: (7,)"""
    return np.linalg.inv(X.T @ X) @ X.T @ y
fit(np.random.randn(7, 4), np.random.randn(7))
'''
    other_way = "np.linalg.inv(X.T @ X) @ X.T @ y", "np.linalg.lstsq(X, y, rcond=None)[0]"
    assert outcome(tmp_path, "fit", *other_way, solution=solution).verdict == "passed"


def test_an_exercise_on_an_expression_tells_a_size_from_a_constant(cli, tmp_path):
    layer = ["Y_ij = g_j X_ij/d", "--shape", "X=n,d", "--shape", "g=d", "--wrt", "X,g"]
    assert cli("exercise", *layer, "-o", tmp_path).returncode == 0
    starter = (tmp_path / "exercise.py").read_text("utf-8")
    assert "Returns a tuple of dX, dg." in starter
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    for d, status in (("len(g)", 0), ("2", 1)):
        answers = "g * X / len(g)", f"upstream * g / {d}, (upstream * X).sum(0) / len(g)"
        text = starter.replace("raise NotImplementedError", "return {}").format(*answers)
        (tmp_path / "exercise.py").write_text(text, "utf-8")
        assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == status
