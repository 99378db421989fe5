"""Makes the key: which functions of a solution are marked, and what each is asked."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from derive.errors import BadInput
from proofs.checker.consistency.links import measured
from proofs.checker.consistency.trials import Autodiff
from proofs.checker.demands import Demands
from proofs.checker.discover import names
from proofs.checker.inputs.experiment import Experiment, Failure
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import (
    Array,
    Constant,
    Result,
    Specs,
    Upstream,
)
from proofs.checker.load.plain_data import encoded
from proofs.checker.load.submission import Submission
from proofs.checker.solution.answer_regions import answer_regions, has_answer, unpaired
from proofs.checker.solution.geometry import Geometry
from proofs.checker.solution.inputs import Inputs
from proofs.checker.solution.key import Call, Case, Key, Question
from proofs.checker.solution.questions import Asker, name_of
from proofs.checker.solution.slips import SUM_FOR_MEAN, slip_that
from proofs.checker.solution.variations import filled, options, settled

_TOOLS = re.compile(
    r"tests?|check\w*|gradcheck|numeric\w*|plot|show|print|load|read|save|main|demo"
)
_MOST_EXPERIMENTS, _MOST_SETTINGS = 30, 8


def key_of(
    submission: Submission,
    demands: Demands,
    chosen: Collection[str],
    waived: Collection[str],
    seeds: Sequence[int],
) -> tuple[Key, list[str]]:
    """The key, and remarks for the teacher. Raises `BadInput` for what the teacher must settle."""
    inputs, asker = Inputs(submission, demands), Asker(submission)
    key, routines = Key(caches=inputs.caches()), inputs.survey.routines
    if unknown := {*waived} - {routine.name for routine in routines}:
        raise BadInput(f"it has no function {min(unknown)} to give 0 points to")
    wanted = [routine for routine in routines if _is_wanted(routine, chosen)]
    regions = [] if chosen else answer_regions(submission.parsed.text)
    remarks = [
        f"{submission.parsed.place(line)} starts or ends an answer, but has no partner, so"
        " such comments are ignored"
        for line in unpaired(submission.parsed.text)[:1]
    ]
    wanted = [routine for routine in wanted if has_answer(routine.node, regions)] or wanted
    wanted = [routine for routine in wanted if routine.name not in waived]
    needs: dict[Routine, set[Routine]] = {}
    unsettled = []
    for routine in wanted:
        if isinstance(found := _best(routine, inputs, asker, key, seeds), str):
            unsettled.append(f"{routine.name} ({found})")
            continue
        experiment, key.questions[routine.name], missed = found
        needs[routine] = {r for r in wanted if routine.calls(r) or r in experiment.routines}
        remarks.append(_remark(key.questions[routine.name], experiment.specs))
        remarks[-1] += (
            f"; {submission.parsed.place(min(missed))} is never reached" if missed else ""
        )
    if unsettled:
        raise BadInput(
            f"no inputs were found that suit {', '.join(unsettled)}. Call it in the solution's "
            "main block or in a test there, or give --shape NAME=n,d or --argument NAME=VALUE; or "
            f"name the others, as FILE:{','.join(r.name for r in needs) or 'FUNCTION,...'}"
        )
    if not wanted:
        raise BadInput("it has no function to mark")
    key.needs = {r.name: [own.name for own in _closure(r, needs)[1:]] for r in wanted}
    key.questions = dict(sorted(key.questions.items(), key=lambda item: len(key.needs[item[0]])))
    others = [routine.name for routine in routines if routine not in wanted]
    return key, remarks + [f"not marked: {', '.join(others)}"] * bool(others)


def _is_wanted(routine: Routine, chosen: Collection[str]) -> bool:
    maker = routine.maker
    if maker and not maker.is_class:
        return False
    if routine.name in chosen:
        return True
    is_a_tool = any(map(_TOOLS.fullmatch, names.words(routine.own_name)))
    is_offered = not chosen or bool(maker and maker.name in chosen)
    return is_offered and not (names.is_private(routine.name) or is_a_tool)


def _closure(routine: Routine, needs: dict[Routine, set[Routine]]) -> list[Routine]:
    found = [routine]
    for own in found:
        found += needs.get(own, set()) - {*found}
    return found


def _best(
    routine: Routine, inputs: Inputs, asker: Asker, key: Key, seeds: Sequence[int]
) -> tuple[Experiment, list[Question], set[int]] | str:
    """The first inputs that reach the most of its lines, and the lines that they miss; or why none.

    Code can run on inputs that it is not for, as a loop over no layers does.
    """
    work = (ast.Assign, ast.AugAssign, ast.AnnAssign)
    lines = {node.lineno for node in ast.walk(routine.node) if isinstance(node, work)}
    best, why = None, ""
    for experiment in map(filled, islice(inputs.experiments(routine), _MOST_EXPERIMENTS)):
        if not (asked := [*_questions(experiment, inputs, asker, key, seeds)]):
            why = why or "it gave no finite numbers"
        elif _hides_a_mean(routine, asked, asker):
            why = "it ran only on a single sample or unit, where a mean would pass for a sum"
        else:
            missed = lines.difference(*(asker.replay.reached(q.case, q.values) for q in asked))
            best = (experiment, asked, missed) if not best or len(missed) < len(best[2]) else best
            if not missed or routine in inputs.trials:
                break
    if best:
        return best if 2 * len(best[2]) <= len(lines) else "most of its lines were never reached"
    return why or inputs.obstacle(routine)


def _hides_a_mean(routine: Routine, asked: Sequence[Question], asker: Asker) -> bool:
    """Whether guessed inputs with an axis of length 1 leave one of its sums a single term."""

    def is_unchanged() -> bool:
        with suppress(Failure):
            answers = ((q, asker.replay.outputs(q.case, q.values, [*q.expected])) for q in asked)
            return all(np.array_equal(own[p], q.expected[p]) for q, own in answers for p in own)
        return False

    has_one = any(1 in array.shape for array in asked[0].values.values())
    is_guessed = not asked[0].case.is_attested
    return has_one and is_guessed and bool(slip_that(is_unchanged, routine, SUM_FOR_MEAN))


def _questions(
    experiment: Experiment, inputs: Inputs, asker: Asker, key: Key, seeds: Sequence[int]
) -> Iterator[Question]:
    """None, unless the solution answers the first."""
    case = replace(_case(experiment, inputs), is_attested=inputs.is_attested(experiment))
    caches = key.caches.get(experiment.routines[-1].name, ())

    def asked(own: Experiment, seeds: Sequence[int], **fields: Any) -> list[Question]:
        varied = replace(case, specs=encoded(settled(own)), **fields)
        return [*filter(None, (asker.question(varied, caches, seed) for seed in seeds))]

    if not (usual := asked(experiment, seeds)):
        return
    yield from usual
    if all(array.dtype.kind != "f" for array in usual[0].expected.values()):  # such as classes
        yield from asked(experiment, [seed + 1000 * k for k in (1, 2, 3) for seed in seeds])
    for setting, change in islice(options(experiment, inputs.partners), _MOST_SETTINGS):
        yield from asked(experiment.changed(change), seeds[:2], setting=setting)
    for setting, change in islice(inputs.other_calls(experiment), _MOST_SETTINGS):
        found = asked(experiment.changed(change), seeds[:1], setting=setting)
        yield from (question for question in found if _is_consistent(question, asker))
    hints = inputs.partners.hints(experiment.routines[case.forward])
    for setting, change in Geometry(experiment, case.forward).others():
        if any(hints.is_settled(name_of(path)) for path in change):
            continue
        found = asked(experiment.changed(change), seeds[:1], setting=setting, is_optional=True)
        yield from (question for question in found if _is_consistent(question, asker))
    if other := inputs.other_rank(experiment):
        yield from asked(other, seeds, is_other_rank=True)
    yield from filter(None, [asker.extreme(usual[0])])


def _is_consistent(question: Question, asker: Asker) -> bool:
    """Whether the solution's own derivatives are right here, where it may never have been tried."""
    if question.case.is_autodiff:
        return True
    trial, claims = asker.trial(question), question.expected.keys() & question.case.links
    links = (question.link(path, question.expected[path]) for path in claims)
    return all(measured(trial, link, question.seed).agrees for link in links)


def _case(experiment: Experiment, inputs: Inputs) -> Case:
    calls = []
    for step in experiment.steps:
        own = {name: p.kind == p.KEYWORD_ONLY for name, p in step.routine.parameters.items()}
        calls.append(Call(step.routine.name, own, step.receiver, step.routine.is_maker))
    judgement = inputs.survey.judgements.get(experiment.routines[-1])
    if not (
        judgement
        and (found := judgement.comparison)
        and found.trial.experiment.steps == experiment.steps
    ):
        return Case(calls, None, experiment.library, experiment.last, {})
    links = {k.claim: (k.output, k.variable, k.form, k.scale) for k in found.agreed if not k.part}
    return Case(
        calls,
        None,
        experiment.library,
        found.trial.forward,
        links,
        isinstance(found.trial, Autodiff),
    )


def _remark(asked: Sequence[Question], specs: Specs) -> str:
    first, inputs = asked[0], {}
    for path, spec in specs.items():
        if isinstance(spec, Array | Upstream) and (shape := first.values[path].shape):
            kind = getattr(spec, "kind", "real").removeprefix("column ").removeprefix("real")
            inputs[name_of(path)] = f"{kind} {'×'.join(map(str, shape))}".strip()
        elif isinstance(spec, Result):
            inputs[name_of(path)] = f"from {first.case.calls[spec.path[0]].name}"
        elif isinstance(spec, Constant) and isinstance(spec.value, int | str | list | tuple):
            inputs[name_of(path)] = f"= {spec.value!r}"
    given = ", ".join(map(" ".join, inputs.items())) or "numbers"
    text = (
        f"{first.case.calls[-1].name} is marked on {', '.join(first.labels.values())}, with {given}"
    )
    if settings := dict.fromkeys(filter(None, (question.case.setting for question in asked))):
        text += f"; also when {', or '.join(settings)}"
    if any(question.case.is_other_rank for question in asked):
        text += "; and as nothing says whether it takes vectors or matrices, on both"
    return (
        text + "; it draws random numbers, so only the same draws can be marked" * first.is_random
    )
