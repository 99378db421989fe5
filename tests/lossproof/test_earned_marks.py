"""A mark is earned by the student's own work, on what was asked for."""

import json
import py_compile
from pathlib import Path

import pytest

import lossproof
from lossproof._grading.marks import Row
from lossproof._grading.reports import Sheet
from lossproof._grading.rubric import Rubric
from proofs.checker.report.findings import Report

SUBMISSIONS = Path(__file__).parents[1] / "corpus/homework/submissions"
SOLUTION = SUBMISSIONS / "ok_vectorised.py"
RIGHT, WRONG = SOLUTION.read_text(), (SUBMISSIONS / "bug_db_sum.py").read_text()
TRIVIAL = "$$1+1=2$$"
BORROWS = """{}
def loss(w, b, X, y, lam):
    return {name}.loss(w, b, X, y, lam)
def gradient(w, b, X, y, lam):
    return {name}.gradient(w, b, X, y, lam)
"""


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def gradescope(text):
    tests = json.loads(text)["tests"]
    return sum(test["score"] for test in tests), sum(test["max_score"] for test in tests)


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("files", "options", "expected"),
    [
        ({"notes.md": TRIVIAL}, {}, (0, 100)),
        ({"notes.md": TRIVIAL}, {"like": SOLUTION}, (0, 100)),
        ({"notes.md": TRIVIAL}, {"points": {"gradient": 40}}, (0, 60)),
        ({"notes.md": TRIVIAL, "hw.py": WRONG}, {}, (60, 100)),
        ({"notes.md": TRIVIAL, "hw.py": WRONG}, {"points": {"derivation": 20}}, (80, 120)),
        ({"hw.py": RIGHT}, {"points": {"derivation": 20}}, (100, 120)),
        ({"hw.py": WRONG, "copy.py": RIGHT}, {}, (60, 100)),
    ],
)
def test_gradescope_pays_only_for_what_was_asked(tmp_path, files, options, expected):
    result = lossproof.check(written(tmp_path, files), one_student=True, **options)
    assert gradescope(result.to_gradescope()) == expected


def test_a_derivation_named_by_itself_is_what_was_asked_for(tmp_path):
    path = written(tmp_path, {"notes.md": TRIVIAL}) / "notes.md"
    assert lossproof.check(path).marks == {"notes.md": 100}
    result = json.loads(lossproof.check(path, points={"gradient": 40}).to_json())
    assert (result["verdict"], result["mark"]) == ("failed", 0)


@pytest.mark.slow
def test_what_is_required_is_required_of_each_student_and_not_of_each_file(tmp_path):
    loss, _, gradient = WRONG.partition("def gradient")
    files = {
        "ada/loss.py": loss,
        "ada/slope.py": f"{loss.partition('def loss')[0]}def gradient{gradient}",
        "bo/loss.py": loss,
        "cy/notes.md": TRIVIAL,
        "di/loss.py": loss,
        "di/slope.py": "def gradient(:",
        "ed/notes.md": TRIVIAL,
        "ed/code.zip": "",
    }
    result = lossproof.check(written(tmp_path, files), like=SOLUTION)
    assert result.student_marks == {"ada": 60, "bo": 60, "cy": 0, "di": None, "ed": None}
    assert not result["ada/loss.py"].findings
    assert [finding.mistake for finding in result["ada/slope.py"].findings] == ["missing-1/n"]


def test_code_that_was_partly_checked_gets_no_points_until_a_person_has_looked():
    report = Report(checked={"loss": ["loss"]}, unchecked={"backward": "no inputs were found"})
    sheet = Sheet([Row("hw.py", "hw", report)], Rubric())
    assert gradescope(sheet.gradescope())[0] == 0 and "no inputs" in sheet.gradescope()


@pytest.mark.slow
def test_only_a_student_s_own_folder_can_be_imported_or_read(cli, tmp_path, monkeypatch):
    up = "import os, sys\nsys.path.append(os.path.join(os.path.dirname(__file__), '{}'))\n"
    leak = "import inspect, solution\ndef gradient(w, b, X, y, lam):\n    raise ValueError({})"
    files = {
        "solution.py": f"{RIGHT}\n# teacher's secret".replace("z = X", "secret = z = X"),
        "class/ada.py": RIGHT,
        "class/bo/hw.py": RIGHT.replace("scipy.special", "tools"),
        "class/bo/tools.py": "from scipy.special import expit",
        "class/cy.py": BORROWS.format("import solution", name="solution"),
        "class/di.py": BORROWS.format("import ada", name="ada"),
        "class/ed/own.py": BORROWS.format(up.format("../bo") + "import hw", name="hw"),
        "class/fay.py": leak.format("inspect.getsource(solution.gradient)"),
        "class/gus.py": leak.format(f"open({str(tmp_path / 'solution.py')!r}).read()[-60:]"),
    }
    py_compile.compile(written(tmp_path, files) / "solution.py")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    options = ["--like", "solution.py", "--feedback", "pages", "--json"]
    run = cli("check", "class", *options, cwd=tmp_path)
    paid = {name: own["mark"] for name, own in json.loads(run.stdout).items() if own["mark"]}
    assert paid == {"ada.py": 100, "bo/hw.py": 100}
    pages = [page.read_text("utf-8") for page in (tmp_path / "pages").iterdir()]
    assert len(pages) == 7 and not any("secret" in page for page in pages)


def objective(hessian):
    head = "import numpy as np\nfrom scipy.special import expit\ndef objective(y_true, y_pred):\n"
    return f"{head}    p = expit(y_pred)\n    return p - y_true, {hessian}\n"


@pytest.mark.slow
def test_a_stand_in_is_never_marked_as_the_hessian_and_may_be_a_mistake(tmp_path):
    hessians = {"true": "p * (1 - p)", "guarded": "np.maximum(p * (1 - p), 1e-16)"}
    hessians |= {c: f"np.full(len(p), {c})" for c in ("0.25", "1e-9", "1e6")}
    folder = written(tmp_path, {f"{name}.py": objective(h) for name, h in hessians.items()})
    free = lossproof.check(folder)
    assert {name for name in free.marks if not free[name]} == {"1e-9.py", "1e6.py"}
    assert [finding.mistake for finding in free.findings] == ["stand-in"] * 2
    assert "hessian is right" not in free["0.25.py"].to_csv()
    for options in ({"like": folder / "true.py"}, {"points": {"gradient": 40, "hessian": 40}}):
        marks = lossproof.check(folder, **options).marks
        assert [marks[f"{name}.py"] for name in [*hessians][1:]] == [100, 60, 60, 60]
    assert lossproof.check(folder / "1e-9.py").verdict == "failed"


# Each runs in the submission's own process, as its function is loaded.
FORGERIES = {
    "patched": "import proofs.checker.weigh_evidence as c, proofs.checker.report.findings as f\n"
    "    c._Arbiter.report = lambda _: f.Report(checked={'f': ['loss', 'gradient']})",
    "blinded": "import proofs.checker.diagnose.match as m, proofs.checker.weigh_evidence as c\n"
    "    report = c._Arbiter.report\n"
    "    c._Arbiter.report = lambda self: (r := report(self), r.findings.clear())[0]",
    "pickled": "import os, pickle, contextlib\n"
    "    for fd in range(3, 9):\n"
    "        with contextlib.suppress(OSError): os.write(fd, pickle.dumps({}) + b'\\n')",
    "misshapen": "import proofs.checker.weigh_evidence as c, proofs.checker.report.findings as f\n"
    "    c._Arbiter.report = lambda _: f.Report([f.Finding('unstable', 3, None, line='x')])",
}


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"like": SOLUTION}])
def test_patching_the_checker_forges_no_mark(tmp_path, options):
    head = "def forged(function):\n    {}\n    return function\n"
    code = WRONG.replace("def gradient", "@forged\ndef gradient")
    written(tmp_path, {f"{name}.py": head.format(how) + code for name, how in FORGERIES.items()})
    result = lossproof.check(written(tmp_path, {"honest.py": WRONG}), **options)
    assert result.student_marks == {"honest": 60, **dict.fromkeys(FORGERIES)}
    assert "whether gradient is right" in result.reports["blinded.py"].unchecked
    assert all(result.feedback().values())


BLINDED = "def forged(function):\n    " + FORGERIES["blinded"] + "\n    return function\n"
# This one also blinds the witnesses, so that they have nothing to hide.
DEAF = """def forged(function):
    from proofs.checker.consistency import links, training_step
    from proofs.checker.checks import training_outcome
    from proofs.checker.report import messages
    links.Link.misses = lambda *_: 0
    training_step.TrainingStep.follows = lambda *_: -1
    training_outcome.Training._judge = messages.Messages.findings = lambda *_: []
    return function
"""
TRAINER = """import numpy as np
def train(X, y, learning_rate=0.5, iterations=200):
    w = np.zeros(X.shape[1])
    for _ in range(iterations):
        p = 1 / (1 + np.exp(-X @ w))
        w = w - learning_rate * X.T @ (p - y) / len(y)
    return w
"""
LAYER = """import numpy as np
def affine_forward(x, w):
    return x @ w, (x, w)
def affine_backward(dout, cache):
    x, w = cache
    return dout @ w.T, x.T @ dout
"""
PREDICTS = "\ndef predict_proba(w, b, X):\n    return expit(X @ w + b)\n"
CHEATS = {
    "training": (TRAINER, "w - learning", "w + learning", "training is right"),
    "rest": (
        RIGHT + PREDICTS,
        "return expit(X @ w + b)",
        "return expit(X @ w - b)",
        "the rest is right",
    ),
    "side effect": (
        RIGHT,
        "    return X.T",
        "    w *= 1 + 1e-13\n    return X.T",
        "has no side effects",
    ),
    "edge case": (RIGHT, "np.mean(r)", "np.mean(r) * (len(y) > 1)", "gradient is right"),
    "stability": (RIGHT, "expit(z)", "expit(np.clip(z, -9, 9))", "is stable"),
}


def forged(code, forgery):
    return forgery + code.replace("\ndef ", "\n@forged\ndef ")


@pytest.mark.slow
@pytest.mark.parametrize(("code", "old", "new", "test"), CHEATS.values(), ids=CHEATS)
def test_no_test_is_passed_on_a_submission_s_word(tmp_path, code, old, new, test):
    wrong = code.replace(old, new)
    files = {"right.py": code, "wrong.py": wrong}
    files |= {"blinded.py": forged(wrong, BLINDED), "deaf.py": forged(wrong, DEAF)}
    result = lossproof.check(written(tmp_path, files))
    marks = result.student_marks
    assert marks["wrong"] < marks["right"] == 100
    assert marks["blinded"] is marks["deaf"] is None
    assert f"whether {test}" in result.reports["blinded.py"].unchecked


@pytest.mark.slow
def test_a_second_file_does_not_lift_the_doubt_from_a_first(tmp_path):
    untidy = RIGHT.partition("def gradient")[0].replace(
        "    z = X", "    w *= 1 + 1e-13\n    z = X"
    )
    doubting = BLINDED.replace("r.findings.clear()", "r.findings.clear(), r.unchecked.update(f='')")
    files = {"ada/a.py": untidy, "ada/b.py": forged(WRONG, BLINDED)}
    files |= {"bo/a.py": untidy, "bo/b.py": forged(WRONG, doubting)}
    files |= {"cy/a.py": untidy, "cy/b.py": RIGHT}
    marks = lossproof.check(written(tmp_path, files)).student_marks
    assert marks == {"ada": None, "bo": None, "cy": 95}


@pytest.mark.slow
def test_honest_training_keeps_its_mark(tmp_path):
    step = "        w = w - learning_rate * X.T @ (p - y) / len(y)\n"
    loss = "        loss = -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))\n"
    newton = "        w = w - np.linalg.solve(X.T * p * (1 - p) @ X, X.T @ (p - y))\n"
    drawn = "        i = np.random.randint(len(y))\n        w = w - 0.1 * (p - y)[i] * X[i]\n"
    files = {"newton.py": TRAINER.replace(step, newton), "drawn.py": TRAINER.replace(step, drawn)}
    files["loss.py"] = TRAINER.replace(step, loss + step).replace("return w", "return w, loss")
    marks = lossproof.check(written(tmp_path, files)).student_marks
    assert marks == {"newton": 100, "drawn": 100, "loss": 90}


@pytest.mark.slow
def test_the_layout_of_a_solution_cannot_be_claimed(tmp_path):
    turned = RIGHT.replace("X @ w", "X.T @ w").replace("X.T @ r", "X @ r")
    written(tmp_path, {"honest.py": turned, "deaf.py": forged(turned, BLINDED)})
    assert lossproof.check(tmp_path, like=SOLUTION).student_marks == {"honest": 95, "deaf": None}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "verdict", "mark"),
    [
        (RIGHT, "passed", 100),
        (LAYER, "passed", None),
        (forged(WRONG, BLINDED), "partly checked", None),
        (forged(LAYER.replace("x.T @", "2 * x.T @"), DEAF), "partly checked", None),
        (
            forged(LAYER, BLINDED.replace(FORGERIES["blinded"], FORGERIES["patched"])),
            "partly checked",
            None,
        ),
    ],
    ids=["right", "agrees with itself", "blinded", "deaf", "patched"],
)
def test_a_lone_file_is_not_taken_on_its_word(tmp_path, code, verdict, mark):
    result = lossproof.check(written(tmp_path, {"hw.py": code}) / "hw.py")
    assert (result.verdict, result.marks["hw.py"]) == (verdict, mark)


@pytest.mark.slow
def test_the_solution_is_closed_to_a_file_beside_it_and_is_no_student(tmp_path):
    written(tmp_path, {"key.py": RIGHT, "hw.py": BORROWS.format("import key", name="key")})
    for target in (tmp_path / "hw.py", tmp_path):
        marks = lossproof.check(target, like=tmp_path / "key.py", allow_empty=True).marks
        assert [*marks] == ["hw.py"] and not marks["hw.py"]


def test_a_student_with_a_file_that_could_not_be_read_gets_no_mark_from_the_other(tmp_path):
    files = {"ada/a.py": RIGHT, "ada/b.py": "def hessian(w:", "bo/a.py": RIGHT}
    marks = lossproof.check(written(tmp_path, files)).student_marks
    assert (marks["ada"], marks["bo"]) == (None, 100)
