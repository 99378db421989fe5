import subprocess
import sys

import numpy as np
import pytest

import lossproof

RIDGE = "norm(X w - y)^2 + lam*norm(w)^2"
DECLARED = ["--shape", "X=n,d", "--shape", "w=d", "--shape", "y=n", "--param", "lam=0.1"]


def run(*arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


def test_no_ready_made_expression_hides_a_loss():
    assert not lossproof.losses().keys() & lossproof.losses().expressions.keys()


def test_derive_takes_a_matrix_expression():
    done = run("lossproof", "derive", RIDGE, *DECLARED, "--wrt", "w")
    assert done.returncode == 0
    assert "= 2 Xᵀ (X w − y) + 2 λ w" in done.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": {"w": "d"}}, "say in which input"),
        ({"shapes": {"w": "d"}, "wrt": "v"}, "--wrt v is not an input"),
        ({"shapes": {"w": "d"}, "wrt": "w", "labels": "binary"}, "no option labels"),
        ({"shapes": {"w": "d"}, "wrt": "w", "backend": "numba"}, "not 'numba'"),
        ({"shapes": {"w); import os": "d"}, "wrt": "w"}, "cannot name an input"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(lossproof.BadInput, match=message):
        lossproof.generate("norm(w)", **options)


@pytest.mark.slow
def test_a_build_has_tests_that_catch_a_changed_sign(tmp_path):
    shapes = {"X": "n,d", "w": "d", "y": "n"}
    built = lossproof.build(RIDGE, tmp_path, shapes=shapes, params={"lam": 0.5}, wrt="w")
    module = built.modules["numpy"].module
    inputs = {"X": [[1, 2]], "w": [1, 0], "y": [0]}
    np.testing.assert_allclose(module.gradient(**inputs)["w"], [3, 4])
    np.testing.assert_allclose(module.hessian(**inputs)["w"]["w"], [[3, 4], [4, 9]])
    file = tmp_path / "custom_numpy.py"
    file.write_text(file.read_text("utf-8").replace("X @ w - y", "X @ w + y"), "utf-8")
    assert "1 failed, 1 passed" in run("pytest", "-q", tmp_path).stdout


@pytest.mark.slow
def test_a_worksheet_compiles_and_every_format_renders(tmp_path):
    sheet = lossproof.derive("multivariate-gaussian", worksheet=True)
    for name in ("text", "markdown", "html", "json"):
        assert "to fill in" in sheet.render(name)
    assert "___" not in sheet.render("text").partition("1. The expression")[2].partition("\n2. ")[0]
    for path in sheet.save(tmp_path / "sheet.tex"):
        command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", path.name]
        assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


@pytest.mark.slow
def test_code_is_checked_against_an_expression(tmp_path):
    assert (
        run("lossproof", "exercise", RIDGE, *DECLARED, "--wrt", "w", "-o", tmp_path).returncode == 0
    )
    file = tmp_path / "exercise.py"
    starter = file.read_text("utf-8")
    assert "@" not in starter
    for factor, verdict in (("2", "passed"), ("1", "failed")):
        answers = (
            "np.sum((X @ w - y) ** 2) + lam * w @ w",
            f"2 * X.T @ (X @ w - y) + {factor} * lam * w",
        )
        file.write_text(
            starter.replace("raise NotImplementedError", "return {}").format(*answers), "utf-8"
        )
        assert lossproof.check(file, "ridge").verdict == verdict


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "shapes", "assume", "loss", "right", "wrong"),
    [
        (
            "-sum(Y ⊙ log(softmax(Z)))",
            *({"Z": "n,c", "Y": "n,c"}, "Y one-hot"),
            "-(Y * log_softmax(Z, 1)).sum()",
            *("softmax(Z, 1) - Y", "softmax(Z, 0) - Y"),
        ),
        (
            "logdet(Z) + tr(inv(Z) Y)",
            *({"Z": "d,d", "Y": "d,d"}, "Z positive definite, Y symmetric"),
            "np.log(det(Z)) + np.trace(inv(Z) @ Y)",
            *("inv(Z) - inv(Z) @ Y @ inv(Z)", "inv(Z) - inv(Z) @ inv(Z) @ Y"),
        ),
    ],
    ids=["one-hot", "definite"],
)
def test_marking_keeps_to_the_assumptions(tmp_path, formula, shapes, assume, loss, right, wrong):
    file = tmp_path / "answer.py"
    for gradient, verdict in ((right, "passed"), (wrong, "failed")):
        file.write_text(
            "import numpy as np\nfrom numpy.linalg import det, inv\n"
            "from scipy.special import log_softmax, softmax\n"
            f"def loss(Z, Y):\n    return {loss}\ndef gradient(Z, Y):\n    return {gradient}\n",
            "utf-8",
        )
        found = lossproof.check(file, formula, shapes=shapes, wrt="Z", assume=[assume])
        assert found.verdict == verdict


@pytest.mark.slow
def test_marking_finds_the_log_of_a_softmax_unstable(tmp_path):
    file = tmp_path / "answer.py"
    file.write_text(
        "import numpy as np\nfrom scipy.special import softmax\n"
        "def loss(Z, Y):\n    return -(Y * np.log(softmax(Z, 1))).sum()\n"
        "def gradient(Z, Y):\n    return softmax(Z, 1) - Y\n",
        "utf-8",
    )
    shapes, formula = {"Z": "n,c", "Y": "n,c"}, "-sum(Y ⊙ log(softmax(Z)))"
    found = lossproof.check(file, formula, shapes=shapes, wrt="Z", assume=["Y one-hot"])
    assert "right but unstable" in str(found)
