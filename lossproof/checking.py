"""`check`: judges someone's code, and names its mistakes."""

from __future__ import annotations

import json
import math
import os
import signal
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from typing import Any, Unpack

from derive.errors import BadInput, Undecided
from lossproof import marks, worker
from lossproof.modules import verified_module
from lossproof.requests import LossOptions, as_request
from lossproof.targets import Target, read_target
from proofs.checker.demands import Demands, Job
from proofs.checker.findings import Finding, Report
from proofs.checker.limits import MEGABYTES, SECONDS
from proofs.checker.names import ROLES
from proofs.report import VerifiedModule

_CPU_SIGNAL = getattr(signal, "SIGXCPU", None)
_PATIENCE = 4  # times the limit of processor time, on the clock, for code that waits


@dataclass(frozen=True)
class Check:
    """A report for each file. For a folder, `check["hw3.py"]` is the check of one."""

    reports: Mapping[str, Report]
    is_folder: bool = False

    @property
    def verdict(self) -> str:
        return "failed" if self.findings else "passed"

    @property
    def findings(self) -> list[Finding]:
        return [finding for report in self.reports.values() for finding in report.findings]

    @property
    def convention(self) -> dict[str, str]:
        """For a folder, what all its files have in common."""
        first, *others = (report.convention for report in self.reports.values())
        return {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}

    def __bool__(self) -> bool:
        return not self.findings

    def __getitem__(self, name: str) -> Check:
        return Check({name: self.reports[name]})

    def raise_if_empty(self) -> None:
        """Code that could not be checked is bad input, and never a pass."""
        if all(report.refusal for report in self.reports.values()):
            name, report = next(iter(self.reports.items()))
            raise BadInput(
                f"{'no file could be checked; ' * self.is_folder}{report.refused_as(name)}"
            )

    def to_json(self) -> str:
        whole = {name: report.as_json() for name, report in self.reports.items()}
        return json.dumps(whole if self.is_folder else next(iter(whole.values())), indent=1)

    def to_csv(self) -> str:
        return marks.as_csv(self.reports)

    def to_html(self) -> str:
        return marks.as_html(self.reports, is_page=True)

    def to_junit(self) -> str:
        return marks.as_junit(self.reports)

    def to_gradescope(self) -> str:
        return marks.as_gradescope(self.reports)

    def __repr__(self) -> str:
        if self.is_folder:
            return marks.as_table(self.reports)
        return "".join(report.text(name) for name, report in self.reports.items()).rstrip()

    def _repr_html_(self) -> str:
        return marks.as_html(self.reports, is_page=False)


def check(
    target: Any,
    loss: Any = None,
    *,
    like: Any = None,
    convention: Mapping[str, str] | None = None,
    arguments: Mapping[str, str | float] | None = None,
    strict: bool = False,
    pattern: str | None = None,
    seconds: float = SECONDS,
    megabytes: int = MEGABYTES,
    progress: worker.Progress | None = None,
    allow_empty: bool = False,
    **options: Unpack[LossOptions],
) -> Check:
    """Check code against a loss, by default the logistic. This runs the code.

    `target` and `like` are a file, a notebook, `"file.py:function"` or `"module:function"`, each
    run in a process of its own; or a function, a class, or a list or dictionary of them, run in
    this one. `target` may also be a folder, whose files `pattern` chooses.
    """
    if not (0 < seconds <= 86_400 and 256 <= megabytes <= 2**30):
        raise BadInput("the limits must be from 0 to 86400 seconds, and 256 megabytes or more")
    targets, is_folder = read_target(target, pattern)
    reference, is_many = read_target(like) if like is not None else ([], False)
    if is_many:
        raise BadInput(f"the reference must be one solution, but {like} is a folder")
    loss = "logistic" if loss is None and not options.get("likelihood") else loss
    required = _convention(convention or {})
    module = verified_module(as_request(loss, **options), "numpy", progress)
    demands = Demands(_arguments(arguments or {}, module), required)
    runner = _Runner(module, seconds, int(megabytes))
    if reference:
        demands = replace(demands, reference=_sound(reference[0], runner(reference[0], demands)))
    demands = replace(demands, strict=strict)
    if is_folder:
        result = Check(runner.run_all(targets, demands, progress), is_folder=True)
    else:
        result = Check({targets[0].name: runner(targets[0], demands)})
    if not allow_empty:
        result.raise_if_empty()
    return result


def as_tests(target: Any, loss: Any = None, **options: Any) -> Callable[..., None]:
    """A pytest test for each thing that `check` judges: `test_it = as_tests("homework.py")`."""
    import pytest

    result = check(target, loss, allow_empty=True, **options)
    cases = {
        f"{name}: " * result.is_folder + test: findings
        for name, report in result.reports.items()
        for test, findings in report.tests().items()
    }

    @pytest.mark.parametrize("that", cases)
    def test(that: str) -> None:
        if cases[that]:
            pytest.fail(marks.explained(cases[that]), pytrace=False)

    return test


def _convention(typed: Mapping[str, str]) -> dict[str, str]:
    if not typed:
        return {}
    from proofs.checker.conventions import validated

    return validated(typed)


def _arguments(typed: Mapping[str, Any], module: VerifiedModule) -> dict[str, Any]:
    """Each argument's role, or else the number to give it."""
    if not typed:
        return {}
    from proofs.checker.truth import Truth

    roles = {role: role for role in ROLES} | {p: f"={p}" for p in Truth(module).parameters}
    found: dict[str, Any] = {}
    for name, value in typed.items():
        try:
            found[name] = roles[value] if value in roles else json.loads(str(value).lower())
        except (ValueError, TypeError):
            found[name] = None
        if value not in [*roles] and not (
            isinstance(found[name], int | float) and math.isfinite(found[name])
        ):
            known = ", ".join(roles)
            raise BadInput(
                f"the argument {name} cannot be {value!r}; give a number or one of {known}"
            )
    return found


def _sound(target: Target, report: Report) -> Report:
    """A reference may be unstable, since only its convention is copied. It may not be wrong."""
    if report.refusal:
        raise BadInput(f"the reference {report.refused_as(target.name)}")
    if wrong := [f for f in report.findings if f.kind in ("error", "wrong-value")]:
        raise BadInput(f"the reference {target.name} does not pass: {marks.explained(wrong[:1])}")
    return report


@dataclass(frozen=True)
class _Runner:
    module: VerifiedModule
    seconds: float
    megabytes: int

    def __call__(self, target: Target, demands: Demands) -> Report:
        if target.objects:
            return self._here(target, demands)
        job = Job(target.location, target.chosen, self.module, self.seconds, self.megabytes)
        task, patience = "proofs.checker.isolated:run", _PATIENCE * self.seconds + 10
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            try:
                return Report.from_data(worker.run(task, job, demands, scratch, seconds=patience))
            except BadInput as error:
                return Report.refused(str(error))
            except Undecided as error:
                if getattr(error, "__notes__", None):  # the fault is not the submission's
                    return Report.refused(str(error))
                if "time limit" in str(error) or f"status -{_CPU_SIGNAL}" in str(error):
                    return Report.too_slow(self.seconds)
                return Report.failure("crash", f"it could not be run to the end: {error}")

    def _here(self, target: Target, demands: Demands) -> Report:
        from proofs.checker.judge import judge
        from proofs.checker.readings import random_state_kept
        from proofs.checker.source import Submission
        from proofs.checker.truth import Truth

        with random_state_kept():
            return judge(Submission(target.objects, is_chosen=True), Truth(self.module), demands)

    def run_all(
        self, targets: list[Target], demands: Demands, progress: worker.Progress | None
    ) -> dict[str, Report]:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        pool = ThreadPoolExecutor(cores)
        try:
            names = {pool.submit(self, target, demands): target.name for target in targets}
            for count, done in enumerate(as_completed(names), 1):
                if progress:
                    progress(f"[{count}/{len(names)}] {done.result().headline(names[done])}")
            return {name: future.result() for future, name in names.items()}
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
