"""Makes the key: which functions of a solution are marked, and what each is asked."""

from __future__ import annotations

import ast
import re
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from derive.errors import BadInput
from proofs.checker.consistency.trials import Autodiff
from proofs.checker.demands import Demands
from proofs.checker.discover import names
from proofs.checker.inputs.experiment import Experiment
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import (
    Array,
    Constant,
    Path,
    Result,
    Specs,
    Upstream,
)
from proofs.checker.load.plain_data import encoded
from proofs.checker.load.submission import Submission
from proofs.checker.solution.adequacy import Adequacy
from proofs.checker.solution.answer_regions import answer_regions, has_answer, unpaired
from proofs.checker.solution.further_inputs import Variation
from proofs.checker.solution.inputs import SolutionInputs
from proofs.checker.solution.key import Call, Case, Key, Question
from proofs.checker.solution.questions import Asker, carried_items, name_of
from proofs.checker.solution.variations import filled, runs, settled, with_integers

_TOOLS = re.compile(
    r"tests?|check\w*|gradcheck|numeric\w*|plot|show|print|load|read|save|main|demo"
)
_MOST_EXPERIMENTS, _SECONDS = 30, 5  # for one function, to look for better inputs than the first


def key_of(
    submission: Submission,
    demands: Demands,
    chosen: Collection[str],
    waived: Collection[str],
    seeds: Sequence[int],
) -> tuple[Key, list[str]]:
    """The key, and remarks for the teacher. Raises `BadInput` for what the teacher must settle."""
    inputs, asker = SolutionInputs(submission, demands), Asker(submission)
    key, routines = Key(caches=inputs.caches()), inputs.survey.routines
    if unknown := {*waived} - {routine.name for routine in routines}:
        raise BadInput(f"it has no function {min(unknown)} to give 0 points to")
    wanted = [routine for routine in routines if _is_wanted(routine, chosen)]
    wanted = [
        routine
        for routine in wanted
        if routine.name in chosen or not names.is_private(routine.name)
    ] or wanted
    regions = [] if chosen else answer_regions(submission.parsed.text)
    remarks = [
        f"{submission.parsed.place(line)} starts or ends an answer, but has no partner, so"
        " such comments are ignored"
        for line in unpaired(submission.parsed.text)[:1]
    ]
    wanted = [routine for routine in wanted if has_answer(routine.node, regions)] or wanted
    wanted = [r for r in wanted if r.name not in waived and not _gives_nothing(r)]
    needs: dict[Routine, set[Routine]] = {}
    setter, unsettled, gaps = _Setter(inputs, asker, key.caches, seeds, wanted), [], list[str]()
    for routine in wanted:
        if isinstance(found := setter.best(routine), str):
            unsettled.append(f"{routine.name} ({found})")
            continue
        experiment, key.questions[routine.name] = found.experiment, found.questions
        key.carried[routine.name] = carried_items(routine)[0]
        needs[routine] = {r for r in wanted if routine.calls(r) or r in experiment.routines}
        gaps += found.gaps(regions)
        missed = (submission.parsed.place(statement.lineno) for statement in found.missed[:1])
        remark = _remark(found.questions, experiment.specs)
        remarks.append(remark + "".join(f"; {place} is never reached" for place in missed))
    if unsettled:
        raise BadInput(
            f"no inputs were found that suit {', '.join(unsettled)}. Call it in the solution's "
            "main block or in a test there, or give --shape NAME=n,d or --argument NAME=VALUE; or "
            f"name the others, as FILE:{','.join(r.name for r in needs) or 'FUNCTION,...'}"
        )
    if gaps:
        raise BadInput(
            f"no input was found that {', or that '.join(gaps)}, so a mistake there would cost "
            "nothing. Make such a call first in the solution's main block, or give --shape "
            "NAME=n,d or --argument NAME=VALUE; or end that line with `# pragma: no cover`"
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
    return is_offered and not (names.is_private(routine.own_name) or is_a_tool)


def _gives_nothing(routine: Routine) -> bool:
    """Such as the empty table of weights of a layer that has none."""
    results = [ast.unparse(n) for n in ast.walk(routine.node) if isinstance(n, ast.Return)]
    return results in (["return {}"], ["return []"]) and not routine.has_arithmetic


def _closure(routine: Routine, needs: dict[Routine, set[Routine]]) -> list[Routine]:
    found = [routine]
    for own in found:
        found += needs.get(own, set()) - {*found}
    return found


@dataclass(frozen=True)
class _Setter:
    """Sets the questions for each function."""

    inputs: SolutionInputs
    asker: Asker
    caches: dict[str, list[Path]]
    seeds: Sequence[int]
    marked: Sequence[Routine]

    def best(self, routine: Routine) -> Adequacy | str:
        """The first inputs that miss the fewest lines and mutants; or why there are none.

        Code can run on inputs that it is not for, as a loop over no layers does.
        """
        best, why, deadline = None, "", time.process_time() + _SECONDS
        by_hand = (own for own in self.inputs.trials.values() if not isinstance(own, Autodiff))
        is_confirmed = any(routine in own.experiment.routines for own in by_hand)
        for experiment in islice(self.inputs.experiments(routine), _MOST_EXPERIMENTS):
            if not self.inputs.obeys(experiment):
                why = why or "it ran only on other shapes than --shape gives"
            elif not (found := self._examined(with_integers(filled(experiment)))):
                why = why or "it gave no finite numbers"
            elif found.hides_a_mean:
                why = "it ran only on a single sample or unit, where a mean would pass for a sum"
            else:
                best = min(best or found, found, key=lambda own: own.shortfall)
                is_enough = not (best.missed or best.is_suspect)
                is_sure = is_confirmed or found.questions[0].case.is_attested
                if is_sure or is_enough or time.process_time() > deadline:
                    break
        return best or why or self.inputs.obstacle(routine)

    def _examined(self, experiment: Experiment) -> Adequacy | None:
        """None, unless the solution answers at the usual seeds."""
        routine, seeds = experiment.routines[-1], self.seeds
        case = replace(
            _case(experiment, self.inputs), is_attested=self.inputs.is_attested(experiment)
        )
        more = [seed + 1000 * k for k in (1, 2, 3) for seed in seeds]

        def asked(own: Experiment, seeds: Sequence[int], **fields: Any) -> Iterator[Question]:
            varied = replace(case, calls=_calls(own), specs=encoded(settled(own)), **fields)
            caches = self.caches.get(routine.name, ())
            return filter(None, (self.asker.question(varied, caches, seed) for seed in seeds))

        def further(own: Variation) -> Iterator[Question]:
            fields = {"setting": own.text, "standing": own.standing, "planted": own.planted}
            if own.experiment.last != experiment.last and (case.links or case.is_autodiff):
                return iter(())  # whether gradients add up from call to call is the author's choice
            return asked(
                own.experiment, [*seeds, *more[:4]] * runs(own.experiment, False), **fields
            )

        if not (usual := [*asked(experiment, seeds)]):
            return None
        if all(array.dtype.kind != "f" for array in usual[0].expected.values()):  # such as classes
            usual += asked(experiment, more)
        if other := self.inputs.other_rank(experiment):
            usual += asked(other, seeds, is_other_rank=True)
        others = {own.function for own in self.marked if own is not routine}
        found = Adequacy(experiment, usual, {*routine.reached} - others, self.asker)
        found.extend(self.inputs, further)
        found.questions += self.asker.extremes(usual[0])
        return found


def _calls(experiment: Experiment) -> list[Call]:
    calls = []
    for step in experiment.steps:
        own = {name: p.kind == p.KEYWORD_ONLY for name, p in step.routine.parameters.items()}
        calls.append(Call(step.routine.name, own, step.receiver, step.routine.is_maker))
    return calls


def _case(experiment: Experiment, inputs: SolutionInputs) -> Case:
    calls = _calls(experiment)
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
