"""Words what is wrong with an answer, with an example that is small enough to work by hand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from proofs.checker.call.array_adapters import plain
from proofs.checker.consistency.derivative_mistakes import Mistake
from proofs.checker.inputs.experiment import Values
from proofs.checker.inputs.specs import Path
from proofs.checker.report.findings import Example, Finding
from proofs.checker.report.lesson_links import with_lesson
from proofs.checker.solution.answers import Answer, Sitting
from proofs.checker.solution.departure import UNNAMED, AnswerDiagnosis
from proofs.checker.solution.key import GUESSED, Question
from proofs.checker.solution.live import smaller
from proofs.checker.solution.questions import name_of

_MOST_DIAGNOSED = 5  # outputs of one function
_SMALL = 12  # entries of an array that is worth showing


def finding(name: str, kind: str, mistake: str | None, text: str, **more: Any) -> Finding:
    return Finding(kind, mistake, f"{name} {text}", name, function=name, **more)


def fault(sitting: Sitting, answer: Answer) -> Finding:
    question, name = answer.question, answer.question.function
    when = f", when {question.case.setting}" * bool(question.case.setting)
    if answer.error:
        text, details = f"fails: {answer.error}{when}", [f"with {shapes(question)}"]
        return finding(name, "error", "crash", text, line=answer.line, details=details)
    lines = {path: sitting.line_of(question, path) for path in answer.wrong}
    paths = sorted(lines, key=lambda path: lines[path] or 0)  # the first may cause the others
    for path in (path for path in paths if answer.outputs[path] is None):
        text = f"gives no numbers for {question.labels[path]}{when}"
        return finding(name, "error", "no-result", text, line=lines[path])
    path, mistake = next(named(sitting, answer, paths), (paths[0], UNNAMED))
    example, details = _example(sitting, answer, path)
    others = [question.labels[other] for other in paths if other != path]
    details += [f"also wrong: {', '.join(others)}"] * bool(others)
    text = f"is wrong: {question.labels[path]} {mistake.text}{when}"
    found = finding(name, "wrong-value", mistake.name, text, example=example, line=lines[path])
    part = "gradient" if path in question.case.links else None
    return replace(with_lesson(replace(found, part=part), ""), part=name, details=details)


def named(
    sitting: Sitting, answer: Answer, paths: Sequence[Path]
) -> Iterator[tuple[Path, Mistake]]:
    """Those of the outputs of which more can be said than that they are wrong."""
    is_guessed = answer.question.case.standing == GUESSED
    passed = sitting.key.questions[answer.question.function][: 2 * is_guessed]
    for path in [path for path in paths if answer.outputs[path] is not None][:_MOST_DIAGNOSED]:

        def student(values: Values, path: Path = path) -> Any:
            question = replace(answer.question, values=values)
            return sitting.answer(question, answer.helpers).outputs[path]

        got = answer.outputs[path]
        mistake = AnswerDiagnosis(
            answer.question, path, got, student, sitting.solution(), passed
        ).mistake
        yield from [(path, mistake)] * (mistake is not UNNAMED)


def small_faults(sitting: Sitting, right: Sequence[Answer]) -> Iterator[Finding]:
    """Of a function whose values are right: its shapes, its side effects and its stability."""
    first, name = right[0], right[0].question.function
    for path, array in first.question.expected.items():
        if array.size > 1 and (shape := first.outputs[path].shape) != array.shape:
            label, line = first.question.labels[path], sitting.line_of(first.question, path)
            text = f"has the right values, but {label} has shape {shape}, not {array.shape}"
            yield finding(name, "wrong-value", "layout", text, line=line)
    for answer in right:
        for path, before in answer.question.untouched.items():
            if not np.array_equal(answer.outputs[path], before):
                text = f"has a side effect: it changes the caller's {name_of(path)} in place"
                yield finding(name, "side-effect", "changed-input", text)
    for question in (q for q in sitting.key.questions[name] if q.is_extreme):
        far = sitting.answer(question, first.helpers).outputs
        large = name_of(
            max(question.values, key=lambda path: abs(1.0 * question.values[path]).max())
        )
        for path, label in question.labels.items():
            if far.get(path) is None or not np.isfinite(far[path]).all():
                text = f"is unstable: {label} is not finite when {large} is in the hundreds"
                yield finding(
                    name, "unstable", "overflow", text, line=sitting.line_of(question, path)
                )


def shapes(question: Question) -> str:
    return ", ".join(f"{name} = {value}" for name, value in _inputs(question, 1).items())


def _example(sitting: Sitting, answer: Answer, path: Path) -> tuple[Example, list[str]]:
    asker = sitting.solution()
    for question in smaller(asker, sitting.key, answer.question) if asker else ():
        small = sitting.answer(question, answer.helpers)
        if path in small.wrong and small.outputs.get(path) is not None:
            answer = small
            break
    inputs = _inputs(answer.question, _SMALL)
    got, expected = answer.outputs[path], answer.question.expected[path]
    if max(got.size, expected.size) <= _SMALL:
        return Example(inputs, plain(got), plain(expected)), []
    if got.squeeze().shape != expected.squeeze().shape:
        return Example(inputs, _sized(got), _sized(expected)), []
    gaps = np.nan_to_num(abs(1.0 * got.reshape(expected.shape) - expected), nan=np.inf)
    entry = [*map(int, np.unravel_index(gaps.argmax(), gaps.shape))]
    pair = (plain(array.flat[gaps.argmax()]) for array in (got, expected))
    return Example(inputs, *pair), [f"that is entry {entry}"]


def _inputs(question: Question, most: int) -> dict[str, Any]:
    values = {p: a.round(6) if a.dtype.kind == "f" else a for p, a in question.values.items()}
    shown = {name_of(p): plain(a) if a.size <= most else _sized(a) for p, a in values.items()}
    return shown | question.settings


def _sized(array: Any) -> str:
    return f"an array of shape {array.shape}"
