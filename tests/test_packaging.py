"""What an installation holds, and how it lives beside a user's own files."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import lossproof

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PACKAGES = ("derive", "numeric", "proofs", "lossproof")
USE = "import lossproof; print(lossproof.prove('x + x = 2 x').verdict)"


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


def test_the_dependencies_are_the_libraries_that_are_imported():
    imported = {
        module.partition(".")[0]
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for module in ([a.name for a in node.names] if type(node) is ast.Import else [node.module])
    } - {*PACKAGES, *sys.stdlib_module_names}
    distributions = packages_distributions()
    needed = {distributions[module][0].lower() for module in imported}
    declared = {line.partition(">=")[0] for line in PROJECT["dependencies"]}
    assert needed - PROJECT["optional-dependencies"].keys() == declared


def test_importing_it_loads_no_library_and_pytest_loads_no_plugin(tmp_path):
    listing = "import sys; old = set(sys.modules); import lossproof; print(*set(sys.modules) - old)"
    loaded = {name.partition(".")[0] for name in python("-c", listing, cwd=tmp_path).stdout.split()}
    assert loaded - sys.stdlib_module_names == set(PACKAGES)
    assert "entry-points" not in PROJECT


def test_every_public_name_exists():
    assert all(getattr(lossproof, name).__name__ == name for name in lossproof.__all__)


def test_the_version_is_shown(cli):
    assert re.fullmatch(r"lossproof \d+\.\d+\.\d+\n", cli("--version").stdout)


def test_a_script_may_be_called_derive(tmp_path):
    (tmp_path / "derive.py").write_text(USE)
    (tmp_path / "proofs").mkdir()
    result = python("derive.py", cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("proved\n", "")


def test_the_command_ignores_the_working_folder(tmp_path):
    (tmp_path / "derive.py").write_text("raise SystemExit(9)")
    result = python("-m", "lossproof", "losses", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_module_with_one_of_its_names_is_pointed_out(tmp_path):
    (tmp_path / "proofs.py").touch()
    unused = python("-c", USE, cwd=tmp_path)
    assert unused.stdout == "proved\n"
    assert "proofs.py as well, rename it" in unused.stderr
    used = python("-c", f"import proofs; {USE}", cwd=tmp_path)
    assert "ImportError: lossproof has a package called proofs" in used.stderr
