"""`check` and `exercise` as people use them: targets, flags, folders, reports and bad input."""

import json
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import lossproof
from lossproof import BadInput

SUBMISSIONS = Path(__file__).parents[1] / "corpus/homework/submissions"
RIGHT = (SUBMISSIONS / "ok_vectorised.py").read_text()
WRONG = (SUBMISSIONS / "bug_db_sum.py").read_text()


def loss(w, X, y):
    return np.mean(np.logaddexp(0, X @ w) - y * (X @ w))


def gradient(w, X, y):
    return X.T @ (expit(X @ w) - y) / len(y)


def with_body(line):
    return RIGHT.replace("    z = X @ w + b\n", f"    {line}\n    z = X @ w + b\n", 1)


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def notebook(*cells):
    cells = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": "# Title"}, *cells]})


@pytest.mark.slow
def test_a_wrong_file_as_json(cli):
    run = cli("check", SUBMISSIONS / "bug_db_sum.py", "--json")
    result = json.loads(run.stdout)
    assert (run.returncode, result["verdict"]) == (1, "failed")
    assert result["convention"]["reduction"] == "mean"
    (finding,) = result["findings"]
    inputs, got, expected = finding["example"].values()
    space = {}
    exec(WRONG, space)
    assert space["gradient"](*map(np.array, inputs.values()))[1] == pytest.approx(got)
    assert got == pytest.approx(expected * len(inputs["y"]))


def test_callables_are_checked_here_and_leave_the_random_state_alone():
    np.random.seed(5)
    assert lossproof.check([loss, gradient]).convention["intercept"] == "absent"
    assert np.random.rand() == np.random.RandomState(5).rand()
    result = lossproof.check({"loss": loss, "gradient": lambda w, X, y: 3 * gradient(w, X, y)})
    assert not result and "3 times" in repr(result) and "3 times" in result._repr_html_()


def test_a_convention_can_be_required():
    assert lossproof.check(loss, convention={"reduction": "mean"})
    summed = lossproof.check(loss, convention={"reduction": "sum"})
    assert [finding.mistake for finding in summed.findings] == ["extra-1/n"]


def test_a_reference_fixes_the_layout_and_the_parts():
    def transposed(w, X, y):
        return loss(w, X.T, y)

    assert lossproof.check({"loss": transposed})
    result = lossproof.check({"loss": transposed}, like=[loss, gradient])
    assert {finding.mistake for finding in result.findings} == {"layout", "missing"}
    with pytest.raises(BadInput, match=r"reference .* does not pass"):
        lossproof.check(loss, like={"gradient": lambda w, X, y: -gradient(w, X, y)})


@pytest.mark.slow
def test_the_message_names_the_flag_that_settles_an_argument():
    def cost(w, X, y, tilt):
        return loss(w, X, y) * np.cos(tilt) + tilt**3

    with pytest.raises(BadInput, match="--argument NAME=ROLE"):
        lossproof.check(cost)
    assert lossproof.check(cost, arguments={"tilt": 0})


def test_a_stand_in_hessian_is_described():
    def objective(y_true, y_pred):
        return expit(y_pred) - y_true, np.full(len(y_true), 0.25)

    assert lossproof.check(objective).convention["hessian"] == "a stand-in: the constant 0.25"


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("missing.py", {}, "no file or folder"),
        (3, {}, "expected a path"),
        (loss, {"convention": {"reduction": "median"}}, "choose from mean, sum"),
        (loss, {"convention": {"colour": "red"}}, "has no 'colour'"),
        (loss, {"convention": {"penalty scale": "half"}}, "0.5 lambda"),
        (loss, {"arguments": {"w": "wheat"}}, "give a number or one of"),
        (loss, {"seconds": 0}, "limits must be"),
        (loss, {"like": SUBMISSIONS}, "is a folder"),
        (SUBMISSIONS, {"pattern": "hw*.py"}, "holds no .py"),
        (loss, {"points": {"style": 5}}, "no test is called"),
        (loss, {"points": {"loss": "-1"}}, "from 0 up"),
        (f"{SUBMISSIONS}/ok_margin.py:cost", {}, "cost is not defined"),
        ("no_such_module:loss", {}, "cannot import"),
    ],
)
def test_bad_input(target, options, message):
    with pytest.raises(BadInput, match=message):
        lossproof.check(target, **options)


@pytest.mark.parametrize(
    ("name", "reason"), [("hw.py", "not valid Python: line 1"), ("hw3.py", "no file or folder")]
)
def test_nothing_checked_is_bad_input_but_gradescope_still_hears(cli, tmp_path, name, reason):
    written(tmp_path, {"hw.py": "def loss(w, X, y:\n"})
    run = cli("check", name, "--gradescope", "results.json", cwd=tmp_path)
    assert (run.returncode, run.stdout) == (2, "")
    assert reason in run.stderr and "Traceback" not in run.stderr
    tests = json.loads((tmp_path / "results.json").read_text())["tests"]
    assert sum(t["score"] for t in tests) == 0 and sum(t["max_score"] for t in tests) == 100


def test_a_report_never_replaces_someone_s_file(cli, tmp_path):
    written(tmp_path, {"hw.py": RIGHT})
    run = cli("check", "hw.py", "--csv", "hw.py", cwd=tmp_path)
    assert run.returncode == 2 and (tmp_path / "hw.py").read_text() == RIGHT


@pytest.mark.parametrize(
    ("path", "reason"), [("m.xlsx", "are text"), ("hw.py/m.csv", "cannot write")]
)
def test_if_one_report_cannot_be_written_none_is(cli, tmp_path, path, reason):
    written(tmp_path, {"hw.py": RIGHT})
    run = cli("check", "hw.py", "--html", "m.html", "--csv", path, cwd=tmp_path)
    assert run.returncode == 2 and reason in run.stderr
    assert os.listdir(tmp_path) == ["hw.py"]


@pytest.mark.slow
def test_each_file_spoils_only_its_own_result(tmp_path):
    script = "import sys\nX = open('data.csv').read()\nname = input()\nwhile True: pass\nsys.exit()"
    files = {
        "loop.py": (with_body("while True: pass"), "too-slow"),
        "compiled_loop.py": (with_body("sum(range(10**15))"), "too-slow"),
        "sleep.py": (with_body("__import__('time').sleep(1000)"), "too-slow"),
        "nap.py": (with_body("__import__('time').sleep(0.5)"), None),
        "exit.py": (with_body("raise SystemExit(0)"), "crash"),
        "hard_exit.py": (with_body("__import__('os')._exit(0)"), "crash"),
        "asks.py": (with_body("input()"), "crash"),
        "memory.py": (with_body("bytearray(2**31)"), "crash"),
        "recursion.py": (with_body("loss(w, b, X, y, lam)"), "crash"),
        "flood.py": (with_body("print('x' * 10**6)"), None),
        "litter.py": (with_body("open('litter.txt', 'w').close()"), None),
        "script.py": (f"{RIGHT}\n{script}", None),
        "random.py": (with_body("assert np.random.default_rng().integers(100) == 85"), None),
        "numpy.py": (RIGHT, None),
        "neighbour/hw.py": (RIGHT.replace("scipy.special", "tools"), None),
    }
    written(tmp_path, {name: text for name, (text, _) in files.items()})
    written(tmp_path, {"neighbour/tools.py": "from scipy.special import expit"})
    result = lossproof.check(tmp_path, seconds=6, megabytes=1024)
    named = {name: [f.mistake for f in result[name].findings] for name in files}
    assert named == {name: [mistake] * bool(mistake) for name, (_, mistake) in files.items()}
    left = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")}
    assert left == {*files, *result.skipped}
    assert (result.marks["compiled_loop.py"], result.marks["hard_exit.py"]) == (None, 0)


@pytest.mark.slow
def test_files_as_people_save_them_get_the_same_result_on_every_run(tmp_path):
    text = f"# Zoë\n{WRONG}"
    saved = {
        "plain.py": text.encode(),
        "windows.py": text.replace("\n", "\r\n").encode("utf-8-sig"),
        "mac.py": text.replace("\n", "\r").encode(),
        "declared.py": f"# coding: latin-1\n{text}".encode("latin-1"),
        "tabs.PY": text.replace("    ", "\t").encode(),
        "marked.ipynb": notebook(text).encode("utf-8-sig"),
    }
    for name, content in saved.items():
        (tmp_path / name).write_bytes(content)
    results = json.loads(lossproof.check(tmp_path).to_json())
    line = next(n for n, own in enumerate(text.split("\n"), 1) if "np.sum(r)" in own)
    for name, result in results.items():
        (finding,), is_notebook = result["findings"], name.endswith(".ipynb")
        own = line + (name == "declared.py")
        assert finding.pop("place") == f"{'cell 2, ' * is_notebook}line {own}"
        assert finding.pop("line") == own + is_notebook
    first, *others = results.values()
    assert first["findings"][0]["mistake"] == "missing-1/n" and others == [first] * 5


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("wide.py", RIGHT.encode("utf-16"), "UTF-16 .* save it as UTF-8"),
        ("class.zip", b"PK", "cannot unpack .* not a zip file"),
        ("class.tgz", b"", "unpack it"),
        ("long.py", b"#" * 1_000_001, "limit of 1 MB"),
        ("long.ipynb", notebook("#" * 1_000_001).encode(), "limit of 1 MB"),
        ("script.py", b"for i in range(3): loss = i", "defines no function"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_checked_says_why(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(BadInput, match=message):
        lossproof.check(tmp_path / name)


def test_a_crash_in_a_notebook_is_placed_by_its_cell(tmp_path):
    cells = notebook("import numpy as np\nnp.exp?", "\ndef loss(w, X, y):\n    return nope")
    (finding,) = lossproof.check(written(tmp_path, {"hw.ipynb": cells}) / "hw.ipynb").findings
    assert finding.message.endswith("at cell 3, line 3")


def test_the_pytest_helper_checks_nothing_until_its_tests_run():
    calls = []

    def hessian(w, X, y):
        calls.append(w)
        return np.eye(len(w))

    test = lossproof.as_tests([loss, hessian])
    lossproof.as_tests("not written yet.py")
    assert not calls
    test("loss is right")
    with pytest.raises(pytest.skip.Exception):
        test("gradient is right")
    with pytest.raises(pytest.fail.Exception, match="hessian is wrong"):
        test("the rest is right")


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_class_leaves_no_report_and_no_process(tmp_path, how):
    os.mkfifo(pipe := tmp_path / "pipe")
    hold = f"subprocess.run(['sleep', '100'], stdout=open({str(pipe)!r}, 'w'))"
    written(tmp_path, {"class/a.py": with_body(f"import subprocess; {hold}")})
    command = [sys.executable, "-P", "-m", "lossproof", "check", "class", "--csv", "m.csv"]
    heeded = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # background jobs ignore it
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True, "preexec_fn": heeded}
    with subprocess.Popen(command, **options) as run, pipe.open() as held:
        run.send_signal(how)
        assert "Traceback" not in run.communicate(timeout=60)[1]
        assert select.select([held], [], [], 60)[0]  # it ends when the last of them has
    assert run.returncode != 0 and not (tmp_path / "m.csv").exists()


@pytest.mark.slow
def test_an_exercise_keeps_its_formula_as_text(cli, tmp_path):
    formula = r"\frac{(z - y)^2}{2 \sigma}"
    folder = tmp_path / 'it\'s "week" 3: \\input'
    assert cli("exercise", formula, "--param", "sigma=2", "-o", folder).returncode == 0
    command = [sys.executable, "-W", "error::SyntaxWarning", "-m", "pytest", "-q"]
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    assert "5 failed" in output and "NotImplementedError" in output


@pytest.mark.slow
def test_a_function_of_a_module(cli, tmp_path):
    written(tmp_path, {"pack/__init__.py": "", "pack/losses.py": WRONG})
    assert cli("check", "pack.losses:loss", cwd=tmp_path).returncode == 0
    assert cli("check", "pack.losses:loss,gradient", cwd=tmp_path).returncode == 1


@pytest.mark.slow
def test_an_exercise_fails_until_it_is_solved(cli, tmp_path):
    def outcome():
        command = [sys.executable, "-m", "pytest", "-q", "-rA", "-p", "no:cacheprovider"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    assert cli("exercise", "-o", tmp_path).returncode == 0
    assert "5 failed" in outcome()
    written(tmp_path, {"exercise.py": (SUBMISSIONS / "bug_both_sum.py").read_text()})
    assert "FAILED test_exercise.py::test_exercise[gradient is right]" in outcome()
    written(tmp_path, {"exercise.py": RIGHT})
    assert "5 passed" in outcome()
    assert cli("generate", "logistic", "-o", tmp_path / "exercise.py", "--force").returncode == 0
    assert "5 passed" in outcome()
    written(tmp_path, {"exercise.py": RIGHT})
    assert cli("exercise", "-o", tmp_path).returncode == 2
    assert (tmp_path / "exercise.py").read_text() == RIGHT


@pytest.mark.slow
def test_the_guide_s_examples(cli, tmp_path, monkeypatch):
    docs = Path(__file__).parents[2] / "docs"
    guide = "".join((docs / page).read_text("utf-8") for page in ("check.md", "marking.md"))
    shutil.copy(SUBMISSIONS / "bug_grad_missing_1_over_n.py", tmp_path / "hw3.py")
    shutil.copy(SUBMISSIONS / "ok_vectorised.py", tmp_path / "solution.py")
    (tmp_path / "class").mkdir()
    students = {"ada": "ok_loops", "bo": "bug_both_sum", "cy": "bug_textbook_log0"}
    for student, name in students.items():
        shutil.copy(SUBMISSIONS / f"{name}.py", tmp_path / "class" / f"{student}.py")
    (tmp_path / "class/di.md").write_text("d/dx (x^2 + x) = d/dx x^2 + 1\n= x + 1")
    (tmp_path / "class/ed.py").write_text("def loss(w, X, y:")
    sessions = re.findall(r"```console\n\$ lossproof (.*)\n([^`]*)```", guide)
    assert len(sessions) == 2
    for command, output in sessions:
        assert cli(*shlex.split(command), cwd=tmp_path).stdout == output
    monkeypatch.chdir(tmp_path)
    for code in re.findall(r"```python\n([^`]*)```", guide):
        exec(code, {})


@pytest.mark.parametrize("verb", ["build", "derive", "generate", "check", "exercise"])
def test_every_verb_that_takes_a_loss_takes_all_that_describes_it(cli, verb):
    described = {"--labels", "--param", "--assume", "--link", "--likelihood", "--score", "--data"}
    assert described <= set(re.findall(r"--\w+", cli(verb, "--help").stdout))


@pytest.mark.slow
@pytest.mark.parametrize(("factor", "status"), [("event", 0), ("1", 1)])
def test_a_typed_loss_with_a_named_score_and_data(cli, tmp_path, factor, status):
    code = (
        "def loss(mu, y, event):\n    return event * (mu - y) ** 2\n"
        f"def gradient(mu, y, event):\n    return 2 * {factor} * (mu - y)\n"
    )
    options = "--loss", "event*(mu - y)^2", "--score", "mu", "--data", "event=binary"
    run = cli("check", written(tmp_path, {"hw.py": code}) / "hw.py", *options)
    assert (run.returncode, "gradient is wrong" in run.stdout) == (status, bool(status))
