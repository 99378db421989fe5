"""Searches for what one routine is the derivative of, and for inputs on which it agrees with that.

Code passes on any inputs that it agrees on, since it need not be meant for all. It is charged only
with the best that the search found.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product
from typing import Any

from proofs.checker.consistency import purpose
from proofs.checker.consistency.comparison import CAREFULLY, GLANCE, Comparison, compare
from proofs.checker.consistency.copies import has_copies, is_a_mixture, with_copies_of_a_sample
from proofs.checker.consistency.judgement import Judgement, crashed, judged
from proofs.checker.consistency.other_inputs import on_other_inputs, without_a_detaching_option
from proofs.checker.consistency.partners import Forward, Partners
from proofs.checker.consistency.preconditions import under_preconditions
from proofs.checker.consistency.special_inputs import (
    hides,
    is_degenerate,
    is_for_one,
    is_smaller,
    on_several_samples,
)
from proofs.checker.consistency.trials import IMPLIED, Autodiff, Trial, returned
from proofs.checker.discover import model_names, names
from proofs.checker.inputs.experiment import Experiment, Failure, Run
from proofs.checker.inputs.other_forms import (
    with_one_hot_labels,
    with_other_labels,
    with_several_outputs,
)
from proofs.checker.inputs.repair_search import Search
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import Array, Result
from proofs.checker.load.exceptions import explained, is_unavoidable, line_of
from proofs.checker.load.submission import Submission

_NO_FORWARD = "nothing in the file computes what it is the derivative of; give --loss or --like"
_SAY_MORE = "give --shape NAME=n,d or --argument NAME=VALUE"
_THOROUGH, _BRIEF = 900, 60  # tries, for a likely pair and for any other
_MOST_RUNS, _RUNS_WITHOUT_A_CLUE, _RUNS_AFTER_AGREEMENT = 90, 30, 10


class Examination:
    def __init__(self, routine: Routine, partners: Partners, may_train: bool = False) -> None:
        self.routine, self.partners, self.may_train = routine, partners, may_train
        self.claims = purpose.claims_a_derivative(routine)
        self.is_a_value = purpose.claims_a_value(routine) or purpose.has_rules(routine)
        self.is_likely = (self.claims and not may_train) or purpose.may_hold_a_derivative(routine)
        self._searches: list[Search] = []
        self._backward_failures: list[Failure] = []  # on inputs that the forward pass took

    def judgement(self) -> Judgement | None:
        """None if nothing suggests that the routine holds a derivative."""
        best = self._best()
        if self.may_train and not (best and (best.rank.agreed or best.rank.explained)):
            return None
        if best and best.opposed:
            best = self._appeal(best)
        elif best and best.is_agreement:
            best = self._cross_examined(best)
            best = on_several_samples(best) if best.is_agreement else best
        judgement = best and judged(best)
        if best and judgement and judgement.agrees and _mixes_samples_up(best):
            why = "it agrees only where all samples are alike, so read it by hand"
            return Judgement(parts=judgement.parts, doubt=why, is_opposed=True)
        if best and judgement and judgement.agrees:
            judgement = on_other_inputs(judgement, best.trial, self.partners)
        elif best and judgement and judgement.findings:
            undetached = without_a_detaching_option(best.trial, self.partners)
            judgement = undetached or under_preconditions(judgement, best)
        if judgement and judgement.agrees and (search := self.partners.searched(self.routine)):
            # A name that nothing defines fails the defaults, even if other options avoid it.
            return crashed(search.undefined) if search.undefined else judgement
        return judgement or self._unreached()

    def _best(self) -> Comparison | None:
        best: Comparison | None = None
        for rival in self._comparisons():
            is_implied = any(link.output[0] == IMPLIED for link in rival.agreed)
            if is_implied and best and best.rank.explained:
                continue  # the cost that the file writes comes before one that it might have meant
            if (
                not best
                or rival.rank[:2] > best.rank[:2]
                or (rival.is_agreement and rival.rank.agreed == best.rank.agreed)
            ):
                best = rival
            if best.rank.agreed and not best.misshapen:
                break
        is_right = best and (best.is_agreement or best.trial.is_booster)
        if best and is_right and best.unread and best.trial.partner is not self.routine:
            # What is left may be a Hessian, beside the gradient that agrees.
            return next(
                (own for own in self._with_itself if own.opposed and own.trial.is_booster), best
            )
        return best

    def _comparisons(self) -> Iterator[Comparison]:
        """The best with itself and with each routine that it may belong to, the likeliest first."""
        routine = self.routine
        likely = self.partners.likely(routine)
        others = likely[: 8 if self.is_likely else 4]
        others += [r for r in likely[8:] if self.claims and routine.calls(r)]
        if not self.claims or self.is_a_value:
            yield from self._with_itself
        if not self.claims and (routine.library == "jax" or self._is_a_forward_pass):
            return
        if self.claims and (stages := purpose.stages(routine, self.partners.routines)):
            for chain in self._chains(stages, self.partners.forward(*stages)):
                starts = self.partners.joined(chain, routine)
                yield from self._search(starts, chain.runs[0][0].last, _BRIEF)
        first = self._tries if self.is_likely or not self.is_a_value else _BRIEF
        for place, partner in enumerate(others):
            tries = first // (1 + 3 * place) if place < 2 else _BRIEF // (2 if self.claims else 6)
            yield from self._with(partner, place, tries)
            if place == 1:
                yield from self._with_itself
        yield from self._with_itself
        if self.claims and len(routine.required) <= 2 and not routine.maker:
            for usual in self.partners.activations:
                starts = self.partners.joined(self.partners.forward(usual), routine)
                yield from (c for c in self._search(starts, 0, _BRIEF // 6) if c.is_agreement)

    @cached_property
    def _tries(self) -> int:
        routine = self.routine
        if self.is_likely or self.is_a_value or routine.submission.is_chosen:
            return _THOROUGH
        is_spare = names.has_another_job(routine.own_name) or not routine.has_arithmetic
        return _BRIEF // 2 if is_spare else 3 * _BRIEF

    @property
    def _is_a_forward_pass(self) -> bool:
        """Whether it is what its name says. `loss_g` gives no number, and may be a gradient."""
        routine = self.routine
        if "loss" not in names.parts_of(routine.own_name) or purpose.is_differentiated(routine):
            return self.is_a_value
        return self.partners.forward(routine).gives_a_number

    @cached_property
    def _with_itself(self) -> list[Comparison]:
        """Its results against each other, and its value against what autodiff makes of it."""
        routine = self.routine
        is_backward = self.claims and not self.is_a_value and routine.most_results != 2
        own = self.partners.forward(routine, tries=4 * _BRIEF if is_backward else self._tries)
        self._searches += filter(None, [own.search])
        if purpose.has_rules(routine):
            return self._by_autodiff(own)
        found: list[Comparison] = []
        if routine.has_arithmetic and any(
            _gives_several(experiment, run) for experiment, run in own.runs
        ):
            starts = [experiment for experiment, _ in own.runs]
            found += self._search(starts, starts[0].last, self._tries, patience=12)
        is_wanted = self.is_a_value or routine.submission.is_chosen
        has_its_own = self.claims or found or purpose.returns_a_derivative(routine)
        if is_wanted and purpose.is_differentiated(routine) and not has_its_own:
            found += self._by_autodiff(own)
        return found

    def _with(self, partner: Routine, place: int, tries: int) -> Iterator[Comparison]:
        """Against a routine, and against that followed by a cost."""
        partners, routine = self.partners, self.routine
        forward = partners.forward(partner, tries=max(tries, 2 * _BRIEF))
        if not forward.runs:
            self._searches += filter(None, [forward.search] * (place == 0))
            return
        is_near = place < (3 if self.is_likely else 1) or (self.claims and routine.calls(partner))
        chains = list(self._chains([partner], forward)) if is_near else []
        takes_labels = "y" in map(partners.hints(routine).role, routine.required)
        for chain in [*chains, forward] if takes_labels else [forward, *chains]:
            starts, last = partners.joined(chain, routine), chain.runs[0][0].last
            if purpose.picks_samples(routine, partner):
                starts = (own for e in starts for own in (e, *with_copies_of_a_sample(e)))
            yield from self._search(starts, last, tries)

    def _chains(self, stages: Sequence[Routine], forward: Forward) -> Iterator[Forward]:
        """The model followed by each cost that can take its output."""
        routine, model = self.routine, stages[-1]
        is_a_cost = forward.gives_a_number and purpose.claims_a_value(model) and model.required[2:]
        if is_a_cost or not forward.runs or len(routine.required) < (1 if routine.maker else 2):
            return
        costs = [
            other
            for other in self.partners.likely(routine)
            if other not in stages and not (model.calls(other) or other.calls(model))
            if not (purpose.claims_a_derivative(other) or purpose.is_trainer(other))
            if 1 <= len(other.required) <= 5
        ]
        for cost in sorted(costs, key=lambda r: "loss" not in names.parts_of(r.own_name))[:3]:
            chain = self.partners.forward(*stages, cost, tries=3 * _BRIEF)
            wires = (spec for e, _ in chain.runs for spec in e.specs.values())
            if chain.gives_a_number and (cost.maker or any(isinstance(w, Result) for w in wires)):
                yield chain

    def _search(
        self,
        starts: Iterable[Experiment],
        forward: int,
        tries: int,
        patience: int = _RUNS_WITHOUT_A_CLUE,
    ) -> list[Comparison]:
        """The best comparison that the search finds, if there is any."""
        partners = self.partners
        self._searches.append(search := partners.search(iter(starts), tries))
        best: Comparison | None = None
        last_run = max(
            patience * (patience > _RUNS_WITHOUT_A_CLUE), min(_MOST_RUNS, 3 + tries // 8)
        )
        for experiment, _ in search:
            with suppress(Failure), search.timed():
                trial = Trial(experiment, forward, partners.roles, partners.changes)
                found = compare(trial, *GLANCE)
                search.rank = found.rank
                found = compare(trial, *CAREFULLY) if found.is_agreement else found
                is_contested = found.is_agreement and best and best.opposed
                if best and best.opposed and found.opposed and is_smaller(found, best):
                    is_stranger = experiment.strangeness > best.trial.experiment.strangeness
                    if is_stranger and found.rank.agreed <= best.rank.agreed:
                        found = best  # on special sizes, a fault can look like another
                if not best or (
                    found.rank > best.rank and not (is_contested and hides(found, best))
                ):
                    found.is_for_one = bool(is_contested and best and is_for_one(found, best))
                    best = found
                    if found.is_agreement:
                        last_run = search.runs + _RUNS_AFTER_AGREEMENT * bool(found.unread)
            has_a_clue = best and any(best.rank[: 3 if patience >= _RUNS_WITHOUT_A_CLUE else 4])
            if search.runs >= last_run or (search.runs > patience and not has_a_clue):
                break
        with suppress(Failure):
            if best and any(best.rank):
                return [best if best.is_careful else compare(best.trial, *CAREFULLY)]
        return []

    def _appeal(self, best: Comparison) -> Comparison:
        """Before a fault is charged, other labels and orders of roles are tried."""
        trial = best.trial
        if isinstance(trial, Autodiff) or not (self.claims or self.routine.most_results > 1):
            return best
        starts = [*with_one_hot_labels(trial.experiment), *with_several_outputs(trial.experiment)]
        if trial.is_blind or not best.rank.explained:
            starts += with_other_labels(trial.experiment)
            starts += self.partners.rewired(trial.experiment)
            starts += self.partners.starts.rearranged(trial.experiment)
        rivals = self._search(starts, trial.forward, len(starts), patience=len(starts))
        rivals = [rival for rival in rivals if not (rival.is_agreement and hides(rival, best))]
        if not trial.is_blind:  # roles that go against the names may acquit, but never convict
            rivals = [rival for rival in rivals if rival.is_agreement]
        return max([best, *rivals], key=lambda found: found.rank[:2])

    def _cross_examined(self, best: Comparison) -> Comparison:
        """Where no name suggested the shapes, those that agree may be those of a single sample."""
        trial = best.trial
        if isinstance(trial, Autodiff) or not trial.is_blind:
            return best
        starts = list(self.partners.starts.rearranged(trial.experiment))
        rivals = self._search(starts, trial.forward, len(starts), patience=len(starts))
        return next((r for r in rivals if r.rank.agreed and r.opposed and hides(best, r)), best)

    def _by_autodiff(self, own: Forward) -> list[Comparison]:
        """Autodiff is right on any inputs, so the first that show anything will do."""
        has_classes = any("softmax" in w or w == "cross_entropy" for w in self.routine.words)
        runs = sorted(own.runs, key=lambda pair: has_classes and is_degenerate(pair[0]))
        for experiment, _ in runs:  # flat scores would be those of a single sample
            try:
                found = compare(Autodiff(experiment, experiment.last), *CAREFULLY)
            except Failure as failure:
                self._backward_failures.append(failure)
            else:
                if any(found.rank):
                    return [next(self._on_hard_labels(found), found)]
        return []

    def _on_hard_labels(self, found: Comparison) -> Iterator[Comparison]:
        """A cross-entropy's rule may hold only for labels that sum to 1."""
        experiment = found.trial.experiment
        if not (found.opposed and any("log" in w or "softmax" in w for w in self.routine.words)):
            return
        arrays = [(p, s) for p, s in experiment.specs.items() if isinstance(s, Array) and s.shape]
        others = [(path, spec) for path, spec in arrays[:3] if path != found.opposed[0].variable]
        for (path, spec), kind in product(others, ("one-hot", "binary")):
            with suppress(Failure):
                changed = experiment.changed({path: Array(spec.shape, kind)})
                again = compare(Autodiff(changed, experiment.last), *CAREFULLY)
                yield from [again] * again.is_agreement

    def _unreached(self) -> Judgement | None:
        """Why it was not compared, if the file must not pass without it."""
        routine, submission = self.routine, self.routine.submission
        is_owed = self.claims or purpose.has_rules(routine)
        if purpose.has_rules(routine) and self._backward_failures:
            return _of_a_failing_rule(self._backward_failures, submission)
        if any(search.runs and search.last is routine for search in self._searches):
            is_owed = is_owed or purpose.returns_a_derivative(routine)
            return Judgement(doubt=_NO_FORWARD) if is_owed else None
        failures = [s.furthest for s in self._searches if s.furthest and not s.runs]
        is_a_part = self.claims or (self.is_a_value and not names.has_another_job(routine.own_name))
        for failure in failures if is_a_part else ():
            if is_unavoidable(failure.error, submission):
                return crashed(failure)
        if routine.called_parameters or routine.name in submission.factories:
            return None  # it differentiates or checks whatever it is given, or only makes others
        computes = routine.has_arithmetic and not names.has_another_job(routine.own_name)
        for failure in failures if computes else ():
            if isinstance(failure.error, TypeError) and is_unavoidable(failure.error, submission):
                return Judgement(doubt=f"it {explained(failure.error, submission)}")
        if not (is_owed or self.is_likely):
            return None
        error = f"; at best, it {explained(failures[0].error, submission)}" if failures else ""
        return Judgement(doubt=f"no inputs were found on which it runs{error}; {_SAY_MORE}")


def _mixes_samples_up(comparison: Comparison) -> bool:
    trial, claim = comparison.trial, (comparison.agreed + comparison.opposed)[0].claim

    def gradient(experiment: Experiment) -> Any:
        return trial.claims(0, trial.point(0) | experiment.values(0))[claim]

    return has_copies(trial.experiment) and not is_a_mixture(trial.experiment, gradient)


def _of_a_failing_rule(failures: Sequence[Failure], submission: Submission) -> Judgement:
    """For a rule that raised an error on every input that its forward pass took."""
    error = failures[0].error
    if isinstance(error, NotImplementedError) and line_of(error):
        return Judgement(doubt="its backward pass is not written yet")
    if _are_one_fault(failures) or is_unavoidable(error, submission):
        return crashed(failures[0], "gradient")
    return Judgement(doubt=f"differentiating it {explained(error, submission)}; {_SAY_MORE}")


def _are_one_fault(failures: Sequence[Failure]) -> bool:
    """Whether one line fails to unpack or call something in the same way on inputs of any shape."""
    errors = {(line_of(f.error), repr(f.error)) for f in failures}
    is_of_python = all(isinstance(f.error, ValueError | TypeError) for f in failures)
    return len(failures) > 2 and len(errors) == 1 and is_of_python and all(errors.pop())


def _gives_several(experiment: Experiment, run: Run) -> bool:
    """A number and more, or two arrays of a size, as a gradient and a Hessian are."""
    sizes = [array.size for _, array in returned(run, experiment.last)]
    if any(array.size == 1 for _, array in returned(run, experiment.last, depth=1)):
        held = (path[-1] for path, array in run.state().items() if path[3:] and array.any())
        stored = (*experiment.routines[-1].stored, *(key for key in held if isinstance(key, str)))
        kept = (model_names.differentiated(name.lstrip(".")) for name in stored)
        return len(sizes) > 1 or any(stem is not None for stem in kept)
    return len(sizes) == 2 and sizes[1] in (sizes[0], sizes[0] ** 2)
