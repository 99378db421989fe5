"""What code is to be held to, and marked on: a named loss, or the functions of a solution."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from derive.errors import BadInput
from derive.losses.spec_options import LossOptions, as_request
from lossproof._api.check_options import roles_of
from lossproof._api.verified_modules import reference_module
from lossproof._grading.examiners import ByLoss, BySolution, Examiner
from lossproof._grading.process_limits import Limits
from lossproof._grading.rubric import TITLES, Rubric, waived_in
from lossproof._grading.solutions import KEY, MARKING_SEEDS, convention_of, key_of
from lossproof._grading.targets import WRITTEN, Target
from lossproof._runtime import worker
from proofs.checker.demands import Demands
from proofs.checker.discover.likely_losses import likely_losses


class MarkingStandard(NamedTuple):
    examiner: Examiner
    rubric: Rubric
    words: str


@dataclass(frozen=True)
class Assignment:
    loss: Any
    options: LossOptions
    solution: Target | None
    demands: Demands  # with the arguments as they were typed
    points: Mapping[str, float | str]
    limits: Limits
    progress: worker.Progress | None

    def standard(
        self, only: Target | None, is_marking: bool, closed: frozenset[str]
    ) -> MarkingStandard:
        """`only` is the work, unless there is a folder of it. `closed` is what it may not read."""
        solution, limits = self.solution, replace(self.limits, closed=closed)
        if solution and solution.suffix == KEY:
            return self._by_solution(solution, self.demands, limits)
        # Any other name may be that of one of the solution's functions.
        rubric = Rubric.of({k: n for k, n in self.points.items() if k in TITLES or not solution})
        is_named = self.loss is not None or bool(self.options.get("likelihood"))
        losses = [self.loss if is_named else "logistic"]
        is_alone = bool(only) and not (is_named or solution or any(self.options.values()))
        modules = tuple(
            reference_module(as_request(loss, **self.options), self.progress)
            for loss in (_likely_losses(only) if only and is_alone else losses)
        )
        roles = roles_of(self.demands.arguments, modules[0])
        demands = replace(
            self.demands, arguments=roles, parts=rubric.parts, is_loss_assumed=is_alone
        )
        words = f"loss: {str(self.loss or modules[0].name).strip()}"
        if solution:
            examiner = ByLoss(modules, replace(demands, strict=False), self.limits)
            if not (reference := convention_of(solution, examiner, is_named, self.progress)):
                return self._by_solution(solution, demands, limits)
            demands, words = replace(demands, reference=reference), f"{words}; like {solution.name}"
            rubric = replace(
                Rubric.of(self.points), parts=rubric.parts or (*demands.required_parts,)
            )
        is_marking = is_marking or bool(rubric.parts)
        return MarkingStandard(ByLoss(modules, demands, limits, rubric, is_marking), rubric, words)

    def _by_solution(self, solution: Target, demands: Demands, limits: Limits) -> MarkingStandard:
        if demands.convention or demands.strict:
            raise BadInput(
                f"--convention and --strict need a named loss, which {solution.name} is not for"
            )
        waived = waived_in(self.points)
        key = key_of(solution, demands, self.limits, waived, MARKING_SEEDS, self.progress)
        points = {k: n for k, n in self.points.items() if k in key["functions"] or k not in waived}
        examiner = BySolution(key, None if solution.suffix == KEY else solution.location, limits)
        return MarkingStandard(
            examiner, Rubric.of(points, key["functions"]), f"like {solution.name}"
        )


def _likely_losses(target: Target) -> list[str]:
    if target.suffix in WRITTEN:
        return ["logistic"]
    return likely_losses(target.location) if target.suffix else ["logistic", "squared"]
