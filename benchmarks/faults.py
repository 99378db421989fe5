"""Injects faults into a copy of the source, one at a time, and says which ones the tests miss.

python benchmarks/faults.py prover
python benchmarks/faults.py emitters 3 17

Each list in benchmarks/faults/ has the `tests` to run and, for each `fault`, a `file` with the
`old` text and the `new`. A fault may name `tests` of its own.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
LISTS = {path.stem: path for path in sorted((ROOT / "benchmarks" / "faults").glob("*.toml"))}


def first_failure(fault, tests):
    """The test that catches the fault, or None."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(ROOT, Path(folder, "copy"), ignore=shutil.ignore_patterns(".*"))
        path = copy / fault["file"]
        source = path.read_text("utf-8")
        if (count := source.count(fault["old"])) != 1:
            raise SystemExit(f"{fault['file']} has {fault['old']!r} {count} times, not once")
        path.write_text(source.replace(fault["old"], fault["new"]), "utf-8")
        run = subprocess.run(
            [sys.executable, "-m", "pytest", "-xq", "--tb=no", *fault.get("tests", tests)],
            cwd=copy,
            env=os.environ | {"PYTHONPATH": str(copy)},
            capture_output=True,
            encoding="utf-8",
        )
    failures = [line for line in run.stdout.splitlines() if line.startswith(("FAILED", "ERROR"))]
    if run.returncode and not failures:
        raise SystemExit(f"pytest did not run:\n{run.stdout}{run.stderr}")
    return failures[0].split()[1] if failures else None


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("list", choices=LISTS)
    parser.add_argument("numbers", nargs="*", type=int, help="counted from 1; all by default")
    options = parser.parse_args()
    listed = tomllib.loads(LISTS[options.list].read_text("utf-8"))
    numbers, survivors = options.numbers or range(1, len(listed["fault"]) + 1), []
    for number in numbers:
        fault = listed["fault"][number - 1]
        catcher = first_failure(fault, listed["tests"])
        print(number, fault["file"], catcher or "SURVIVED", flush=True)
        survivors += [] if catcher else [number]
    print(f"{len(numbers) - len(survivors)} of {len(numbers)} caught; survivors: {survivors}")
    return bool(survivors)


if __name__ == "__main__":
    sys.exit(main())
