"""`prove` from the shell and from Python, and the examples in its guide."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import sympy

import lossproof
from derive.errors import Undecided
from lossproof._api.prove import Proof, decoded
from lossproof._runtime import worker
from proofs.derivation.result import StepVerdict
from proofs.derivation.written_derivation import findings

WRONG = "f(x) = (2x + 1)^2\nf'(x) = 2(2x + 1)\n      = 4x + 2\n"


@pytest.mark.parametrize(
    ("arguments", "status", "start"),
    [
        (["-log(p) > 0", "--assume", "0 < p < 1"], 0, "proved"),
        (["sqrt(x^2) = x"], 1, "refuted"),
        (["f(x) = 1 + f(y)"], 3, "undecided"),
        (["x = x", "--assume", "x < x"], 2, "lossproof: the assumptions contradict"),
        (["missing.tex"], 2, "lossproof: cannot read missing.tex"),
    ],
)
def test_exit_status(cli, arguments, status, start):
    done = cli("prove", *arguments)
    assert done.returncode == status and (done.stdout + done.stderr).startswith(start)


def test_json_of_a_file(cli, tmp_path):
    (tmp_path / "work.txt").write_text(WRONG)
    result = json.loads(cli("prove", tmp_path / "work.txt", "--json").stdout)
    assert (result["verdict"], result["line"]) == ("refuted", 2)
    assert result["counterexample"] == {"point": {"x": "0"}, "left": 4, "right": 2}
    assert [step["verdict"] for step in result["steps"]] == ["definition", "refuted", "proved"]


def test_the_report_is_typeset_and_replaces_no_one_s_file(cli, tmp_path):
    (tmp_path / "work.txt").write_text(WRONG + "= <script>?\n")
    report = tmp_path / "report.html"
    assert cli("prove", tmp_path / "work.txt", "-o", report).returncode == 1
    page = report.read_text("utf-8")
    assert "<math" in page and 'class="refuted"' in page and "<script" not in page
    report.write_text("mine")
    assert cli("prove", tmp_path / "work.txt", "-o", report).returncode == 2
    assert report.read_text() == "mine"


def test_a_shape_may_be_declared(cli):
    assert cli("prove", "a b = b a", "--shape", "a=n,n", "--shape", "b=n,n").returncode == 1
    assert lossproof.prove("a b = b a", shapes={"a": ("n", "n"), "b": "n,n"}).verdict == "refuted"


def test_work_that_is_cut_short_keeps_its_verdicts(monkeypatch):
    def cut_short(task, *arguments, seconds, progress):
        findings(*arguments, progress)
        raise Undecided("gave up")

    monkeypatch.setattr(worker, "run", cut_short)
    seen = []
    proof = lossproof.prove("f = x + x\n = 2x\n", progress=seen.append)
    assert [step.verdict for step in proof.steps] == ["definition", "proved", "undecided"]
    assert list(proof.steps[:2]) == seen


def test_standard_input():
    command = [sys.executable, "-P", "-m", "lossproof", "prove", "-"]
    done = subprocess.run(command, input=WRONG.encode(), capture_output=True, check=False)
    assert done.returncode == 1 and b"the first wrong step is at line 2" in done.stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings(encoding):
    assert decoded("σ(z) = 1".encode(encoding), "work.txt") == "σ(z) = 1"


def test_bytes_that_are_not_utf8_matter_only_in_a_formula():
    text = decoded("Élodie Peña\nf = x + x\n  = 2x\n  = 2·x".encode("cp1252"), "work.txt")
    steps = findings(text, ".txt")
    assert [step.verdict for step in steps[-3:]] == ["definition", "proved", "unread"]
    assert "save the file as UTF-8" in steps[-1].detail


def test_sympy_is_read():
    x = sympy.Symbol("x")
    assert lossproof.prove(sympy.Eq(sympy.exp(sympy.log(x**2 + 1) * 2), x**4 + 2 * x**2 + 1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lossproof.prove("\frac{1}{2} = 0.5"), r'of \\frac as an escape; write r"'),
        (
            lambda: lossproof.prove(Path(__file__).parents[1]),
            "a folder; give it to `lossproof check`",
        ),
        (lambda: lossproof.prove("hw2.py"), "code; give it to `lossproof check`"),
        (lambda: decoded(b"%PDF-1.5\n\xd0", "work.pdf"), "work.pdf is not a text file"),
        (lambda: lossproof.prove(3), "not int"),
        (lambda: lossproof.prove("x = x", assume=[True]), "must be text"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(lossproof.BadInput, match=message):
        call()


def test_in_jupyter_the_author_s_text_stays_text():
    page = Proof((StepVerdict("unread", "<script>x</script>", "a < b", line=1),))._repr_html_()
    assert "<script>" not in page and "&lt;script&gt;" in page and "a &lt; b" in page


@pytest.mark.slow
def test_the_guide_s_examples(cli, tmp_path, monkeypatch):
    guide = (Path(__file__).parents[2] / "docs/prove.md").read_text("utf-8")
    (homework,) = re.findall(r"```latex\n([^`]*)```", guide)
    (tmp_path / "homework.tex").write_text(homework, "utf-8")
    sessions = re.findall(r"^\$ lossproof (.*)\n([^$`]*)", guide, re.MULTILINE)
    assert len(sessions) == 4
    for command, output in sessions:
        assert cli(*shlex.split(command), cwd=tmp_path).stdout == output
    monkeypatch.chdir(tmp_path)
    for code in re.findall(r"```python\n([^`]*)```", guide):
        exec(code, {})
