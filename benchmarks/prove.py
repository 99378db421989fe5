"""Times `lossproof prove` from the shell, or scores it on labelled cases or on real notes.

    python benchmarks/prove.py [FOLDER [SLIPS]]

If FOLDER holds statements.json, a list of "statement", "assume" and "truth", it also holds notes/,
with an expected.json that gives each file's "verdict" and first wrong "line". Otherwise it holds
documents. Their steps are counted, each refuted line is shown for reading, and then one sign is
changed in each of SLIPS proved steps, by default 20.
"""

from __future__ import annotations

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest
from pathlib import Path
from statistics import median

import lossproof
from derive.errors import BadInput
from lossproof._api.prove import decoded
from proofs.derivation.result import UNSETTLED, StepVerdict
from proofs.derivation.single_statement import judge_statement
from proofs.derivation.written_derivation import findings

STEPS = ("proved", "refuted", "undecided", "unread", "conditional")
CASES = Path(__file__).parents[1] / "tests/corpus/statements"
# Twenty lines of mathematics, two of them wrong. K is a number, so that no two copies are alike.
PROBLEM = r"""\section*{Problem K}
Let $z_i = \sum_{j=1}^d w_j x_{ij} + K b$ and $p_i = \sigma(z_i)$.
\begin{align*}
J &= -\frac{K}{n} \sum_{i=1}^n \log\left( p_i^{y_i} (1-p_i)^{1-y_i} \right) \\
&= -\frac{K}{n} \sum_{i=1}^n y_i \log p_i + (1-y_i) \log(1-p_i) \\
&= \frac{K}{n} \sum_{i=1}^n \left[ \log(1+e^{z_i}) - y_i z_i \right] \\
\frac{\partial p_i}{\partial z_i} &= \frac{e^{-z_i}}{(1+e^{-z_i})^2} \\
&= p_i (1-p_i) \\
\frac{\partial z_i}{\partial w_j} &= x_{ij} \\
\frac{\partial J}{\partial w_j} &= -\frac{K}{n} \sum_{i=1}^n \left( \frac{y_i}{p_i} - \frac{1-y_i}{1-p_i} \right) \frac{\partial p_i}{\partial w_j} \\
&= -\frac{K}{n} \sum_{i=1}^n \frac{y_i - p_i}{p_i (1-p_i)} p_i (1-p_i) x_{ij} \\
&= \frac{K}{n} \sum_{i=1}^n (p_i - y_i) x_{ij} \\
\nabla_w J &= \frac{K}{n} X^T (p - y) \\
\frac{\partial J}{\partial b} &= \frac{K^2}{n} \sum_{i=1}^n (y_i - p_i) \\
\frac{\partial^2 J}{\partial w_j \partial w_k} &= \frac{K}{n} \sum_{i=1}^n \frac{\partial p_i}{\partial w_k} x_{ij} \\
&= \frac{K}{n} \sum_{i=1}^n p_i (1-p_i) x_{ij} x_{ik} \\
R(\beta) &= \sum_{i=1}^n (t_i - \beta u_i)^2 + K \lambda \beta^2 \\
R'(\beta) &= -2 \sum_{i=1}^n u_i (t_i - \beta u_i) + K \lambda \beta \\
&= \beta \left( K \lambda + 2 \sum_{i=1}^n u_i^2 \right) - 2 \sum_{i=1}^n u_i t_i = 0 \\
\Rightarrow \beta \left( K \lambda + 2 \sum_{i=1}^n u_i^2 \right) &= 2 \sum_{i=1}^n u_i t_i \\
\Rightarrow \hat\beta &= \frac{2 \sum_{i=1}^n u_i t_i}{K \lambda + 2 \sum_{i=1}^n u_i^2}
\end{align*}
"""  # noqa: E501


def from_the_shell(source: str | Path, runs: int) -> str:
    command = [sys.executable, "-m", "lossproof", "prove", str(source), "--json"]
    wall, processor = [], []
    for _ in range(runs):
        before = os.times()
        output = subprocess.run(command, capture_output=True, check=False).stdout
        after = os.times()
        wall.append(after.elapsed - before.elapsed)
        processor.append(sum(after[2:4]) - sum(before[2:4]))
    verdicts = dict(Counter(step["verdict"] for step in json.loads(output)["steps"]))
    return f"{median(wall):.1f} s, {median(processor):.1f} s of processor time, {verdicts}"


def timings() -> None:
    print("a statement:", from_the_shell("diff(softplus(z) - y*z, z) = sigmoid(z) - y", 5))
    with tempfile.TemporaryDirectory() as folder:
        for count, runs in ((1, 5), (10, 1)):
            path = Path(folder, "work.tex")
            path.write_text("".join(PROBLEM.replace("K", f"{k + 2}") for k in range(count)))
            print(f"{20 * count} lines:", from_the_shell(path, runs))
    seconds = []
    for file in ("verdicts.txt", "slow_verdicts.txt"):
        for line in (CASES / file).read_text("utf-8").splitlines():
            if line[0] in "TFO":
                statement, *assume = line[2:].split(" ;; ")
                start = time.process_time()
                judge_statement(statement, assume)
                seconds.append(time.process_time() - start)
    print(
        f"judging the tests' {len(seconds)} statements: median {median(seconds):.3f} s,",
        f"{sum(s > 1 for s in seconds)} over 1 s, longest {max(seconds):.1f} s",
    )


def score(folder: Path) -> None:
    def outcome(proof: lossproof.Proof, is_true: bool, line: int | None = None) -> str:
        is_right = (bool(proof), proof.line) == (is_true, line)
        return "undecided" if proof.verdict == "undecided" else "right" if is_right else "wrong"

    statements = {
        case["statement"] + str(case["assume"]): outcome(
            lossproof.prove(case["statement"], assume=case["assume"]), case["truth"]
        )
        for case in json.loads((folder / "statements.json").read_text("utf-8"))
    }
    expected = json.loads((folder / "notes/expected.json").read_text("utf-8"))
    derivations = {
        name: outcome(lossproof.prove(folder / "notes" / name), e["verdict"] == "proved", e["line"])
        for name, e in expected.items()
    }
    for kind, outcomes in (("statements", statements), ("derivations", derivations)):
        print(kind, dict(Counter(outcomes.values())))
        print(
            *(f"  {found}: {name}\n" for name, found in outcomes.items() if found != "right"),
            end="",
        )


def judged(text: str, suffix: str) -> tuple[StepVerdict, ...]:
    try:
        return findings(text, suffix)
    except BadInput as error:
        print(f"  refused: {error}")
        return ()


def last_step_of(line: int, text: str, suffix: str) -> StepVerdict | None:
    """Its verdict, with no time spent on the lines after it."""
    found: list[StepVerdict] = []

    def note(step: StepVerdict) -> None:
        if step.line == line:
            found.append(step)
        elif any(own.verdict in STEPS for own in found):
            raise InterruptedError

    with suppress(BadInput, InterruptedError):
        findings(text, suffix, report=note)
    return max(found, key=lambda step: step.column or 0, default=None)


def survey(folder: Path, slips: int) -> None:
    counts, seconds, places = Counter[str](), {}, []
    for path in sorted(set(folder.glob("[0-9a-z]*.*")) - set(folder.glob("*.json"))):
        text, start = decoded(path.read_bytes(), path.name), time.process_time()
        steps = judged(text, path.suffix)
        seconds[path.name] = time.process_time() - start
        own = Counter(step.verdict for step in steps if step.verdict in (*STEPS, *UNSETTLED))
        counts += own + Counter(faults=sum("a fault in" in step.detail for step in steps))
        print(f"{path.name}: {dict(own)}, {seconds[path.name]:.1f} s", flush=True)
        for step in (step for step in steps if step.verdict == "refuted"):
            print(f"  refuted at line {step.line}: {step.reading}")
        places += [[(path, *found) for found in with_slips(text, steps)]]
    decided, total = counts["proved"] + counts["refuted"], sum(counts[v] for v in STEPS)
    print(f"{dict(counts)}: {decided} of {total} decided, {decided / total:.0%}")
    print(f"longest {max(seconds.values()):.1f} s, median {median(seconds.values()):.1f} s")
    chance, outcomes = random.Random(0), Counter[str]()
    for own_places in places:
        chance.shuffle(own_places)
    chance.shuffle(places)
    in_turn = filter(None, chain.from_iterable(zip_longest(*places)))  # one from each file first
    for path, line, text in islice(in_turn, slips):
        step = last_step_of(line, text, path.suffix)
        outcomes[verdict := step.verdict if step else "lost"] += 1
        if verdict != "refuted":
            print(f"  {verdict}: {path.name}, line {line}:", step and (step.reading, step.detail))
    print("planted slips:", dict(outcomes))


def with_slips(text: str, steps: tuple[StepVerdict, ...]) -> Iterator[tuple[int, str]]:
    """Each line that ends in a proved step, and the text with that step's last sign changed."""
    rows = text.split("\n")
    for line, step in {step.line: step for step in steps}.items():
        if line and step.verdict == "proved":
            row = rows[line - 1]
            start = max((sign.end() for sign in re.finditer(r"=(?![^{}]*\}\s*\^)", row)), default=0)
            side = re.match(r"(?:(?!\\text|\\tag|\\label|\\quad)[^$])*", row[start:])
            marks = re.finditer(r"[_^]\{[^{}]*\}|([-+])(?!\s*0(?!\.))", side[0] if side else "")
            if start and (signs := [start + mark.start() for mark in marks if mark[1]]):
                changed = row[: signs[-1]] + "+-"[row[signs[-1]] == "+"] + row[signs[-1] + 1 :]
                yield line, "\n".join([*rows[: line - 1], changed, *rows[line:]])


if __name__ == "__main__":
    if not sys.argv[1:]:
        timings()
    elif Path(sys.argv[1], "statements.json").exists():
        score(Path(sys.argv[1]))
    else:
        survey(Path(sys.argv[1]), int((*sys.argv[2:], 20)[0]))
