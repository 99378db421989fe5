"""Decides what a comparison shows: agreement, a fault, or only a reason to withhold a verdict."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from proofs.checker.consistency.comparison import Comparison, is_named_for
from proofs.checker.consistency.derivative_mistakes import Diagnosis
from proofs.checker.consistency.intent import (
    excuse_for,
    is_certain,
    is_likely,
    is_miswired,
    lawful_form,
    takes_all,
)
from proofs.checker.consistency.links import Link
from proofs.checker.consistency.training_step import TrainingStep
from proofs.checker.consistency.trials import IMPLIED, Autodiff, Trial
from proofs.checker.discover import model_names, names
from proofs.checker.inputs.earlier_calls import label, returned
from proofs.checker.inputs.experiment import STATE, Experiment, Failure
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import Array, Path
from proofs.checker.load.assignments import assignments, stored_names
from proofs.checker.load.exceptions import explained, line_of
from proofs.checker.report.findings import Example, Finding

_MOST_FINDINGS = 4


@dataclass
class Judgement:
    """Of one routine. With neither findings nor a doubt, it agrees."""

    witness: str = ""  # what it was compared with
    parts: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    doubt: str | None = None
    notes: list[str] = field(default_factory=list)
    comparison: Comparison | None = None
    is_opposed: bool = False  # the doubt is from a disagreement, and not from a lack of evidence
    is_ambiguous: bool = False  # it is right only if its arguments have the roles that were tried
    is_of_a_setting: bool = False  # it disagrees only in a term that some setting multiplies
    loss: str | None = None  # the usual loss that its training follows
    retrials: list[Trial] = field(default_factory=list)  # on other inputs, where it agreed too
    steps: list[TrainingStep] = field(default_factory=list)  # that its training was judged by

    @property
    def agrees(self) -> bool:
        return not self.findings and not self.doubt

    @property
    def is_right(self) -> bool:
        """Whether it agrees, though it may be unstable."""
        return not self.doubt and all(finding.kind == "unstable" for finding in self.findings)


def judged(comparison: Comparison) -> Judgement | None:
    """None if nothing suggests that the routine was meant as a derivative."""
    trial, links = comparison.trial, comparison.agreed + comparison.opposed
    parts = {_part(trial, link, links) for link in links}
    if not links or (trial.routine is not trial.partner and _is_by_chance(comparison, parts)):
        return None
    if not comparison.rank.agreed and any(is_miswired(trial, link) for link in links):
        return None
    parts |= {"loss"} if trial.routine is trial.partner and not trial.is_booster else set()
    judgement = Judgement(_witness(trial, links), sorted(parts), comparison=comparison)
    judgement.is_opposed = bool(comparison.opposed)
    judgement.is_ambiguous = _rival(comparison) is not None
    judgement.doubt = _doubt_about_inputs(comparison)
    if summed := list(_summed_too_far(comparison)):
        judgement.findings, judgement.doubt = summed, None
    judgement.findings += [*_upside_down(comparison), *_for_unused_weights(comparison)]
    for link in comparison.opposed[:_MOST_FINDINGS]:
        try:
            is_meant = _add(judgement, comparison, link, _part(trial, link, links))
        except (Failure, KeyError, ValueError):
            judgement.doubt, is_meant = "it could not be compared at all the inputs tried", True
        if not (is_meant or comparison.rank.agreed):
            return None
    return judgement


def _is_by_chance(comparison: Comparison, parts: set[str]) -> bool:
    """Whether two routines seem related only as unrelated ones often do."""
    trial, links = comparison.trial, comparison.agreed + comparison.opposed
    is_named = model_names.claims_a_derivative(trial.routine.own_name)
    is_telling = len(trial.routine.required) > 2 and any(link.ratio for link in links)
    if not (is_named or is_telling) and all(link.is_scalar and not link.is_step for link in links):
        return True
    is_unlike = not comparison.agreed and not any(link.ratio for link in links)
    return trial.is_booster and is_unlike and "hessian" not in parts  # a metric may be any other


def _doubt_about_inputs(comparison: Comparison) -> str | None:
    for claim in comparison.misshapen:
        why = f"{comparison.trial.name_of(claim)} is not shaped like its variable"
        return f"{why} at the inputs that were found; give --shape NAME=n,d"
    trial, last = comparison.trial, comparison.trial.experiment.last
    if trial.routine.most_results > 1 and not (trial.upstreams or isinstance(trial, Autodiff)):
        result = trial.experiment.run(trial.point(0)).results[last]
        for k, item in enumerate(result) if isinstance(result, tuple) else ():
            if item is None and model_names.differentiated(name := trial.name_of((last, k))):
                return f"{name} is None, so read it by hand"
    if _has_one_weight(comparison):
        return "it agrees for a single weight, and ran on no more; give --shape NAME=n,d"
    if comparison.is_for_one:
        return "it agrees only for a single sample or at some sizes, so read it by hand"
    if rival := _rival(comparison):
        advice = "say which holds the labels, as --argument NAME=y"
        return f"it has the right sign for only one of {rival}; {advice}"
    return None


def _has_one_weight(comparison: Comparison) -> bool:
    """Whether the search had to shrink a vector to one entry, which a penalty may leave out."""
    trial = comparison.trial
    arrays = [trial.point(0)[link.variable] for link in comparison.agreed]
    is_single = bool(arrays) and all(array.ndim and array.size == 1 for array in arrays)
    return is_single and trial.experiment.strangeness > 0 and not comparison.opposed


def _summed_too_far(comparison: Comparison) -> Iterator[Finding]:
    """A single number, offered for weights whose shape the object itself chose."""
    trial = comparison.trial
    held = [p for p, array in trial.variables(0).items() if p[0] == STATE and array.size > 1]
    for claim in comparison.misshapen if comparison.rank.agreed else ():
        name, routine = trial.name_of(claim), trial.routine
        weights = (p for p in held if is_named_for(name, trial.name_of(p)))
        if (path := next(weights, None)) and trial.claims(0, trial.point(0))[claim].size == 1:
            text = (
                f"{routine.name} is wrong: {name} is one number, but {trial.name_of(path)} is an "
                "array"
            )
            finding = Finding("wrong-value", "wrong-axis", text, "gradient", function=routine.name)
            yield located(finding, routine, claim, name)


def _for_unused_weights(comparison: Comparison) -> Iterator[Finding]:
    """A gradient for weights that the object holds, and that its forward pass never mentions."""
    trial, routine = comparison.trial, comparison.trial.routine
    if not (comparison.rank.agreed and comparison.unread and trial.upstreams and routine.maker):
        return
    said = {getattr(n, "attr", None) or getattr(n, "value", None) for n in trial.partner.nodes}
    held = trial.experiment.run(trial.point(0), 0).state()
    unused = [p for p in held if trial.role_of(p) in ("w", "b") and p not in trial.variables(0)]
    for claim, path in product(comparison.unread, unused):
        name, gradient = trial.name_of(path), trial.claims(0, trial.point(0))[claim]
        is_its_own = claim != path and is_named_for(trial.name_of(claim), name)
        is_a_weight = not any(
            model_names.differentiated(str(key).lstrip(".")) is not None for key in path[2:]
        )
        if is_its_own and is_a_weight and gradient.any() and name not in said:
            text = f"it gives {name} a gradient, but {trial.partner.name} never uses {name}"
            message = f"{routine.name} is wrong: {text}"
            finding = Finding(
                "wrong-value", "missing-term", message, "gradient", function=routine.name
            )
            yield located(finding, routine, claim, trial.name_of(claim))


def _upside_down(comparison: Comparison) -> Iterator[Finding]:
    """CatBoost climbs what it is given, so it wants both derivatives of a loss negated."""
    trial, routine = comparison.trial, comparison.trial.routine
    for link in comparison.agreed if routine.own_name == "calc_ders_range" else ():
        values, seed = trial.point(link.seeds[0]), link.seeds[0]
        labels = values.get((trial.experiment.last, [*routine.parameters, ""][1]), np.nan)
        # The loss's own gradient points away from the labels, and its Hessian is mostly positive.
        away = trial.outputs(values, seed)[link.output] * (values[link.variable] - labels)
        second = np.concatenate([np.ravel(claim) for claim in link.claims.values()])
        if all(np.mean(signs[signs != 0] > 0) > 0.7 for signs in (away, second)):
            text = f"{routine.name} is wrong: CatBoost wants both derivatives of the loss negated"
            finding = Finding("wrong-value", "sign", text, "gradient", function=routine.name)
            yield located(finding, routine)


def _add(judgement: Judgement, comparison: Comparison, link: Link, part: str) -> bool:
    """Adds a note, a finding or a doubt for a claim that disagrees. False if it needs none."""
    trial, routine = comparison.trial, comparison.trial.routine
    is_its_own = model_names.claims_a_derivative(routine.own_name) and takes_all(trial)
    is_deep = comparison.rank.agreed or trial.upstreams or routine is trial.partner or is_its_own
    diagnosis = Diagnosis(trial, link, bool(is_deep) and not link.is_step)
    name = trial.name_of(link.claim) or "its result"
    if form := lawful_form(comparison, diagnosis, part):
        judgement.notes.append(f"in {routine.name}, {name} is {form}")
        return True
    text = f"{name} {diagnosis.mistake.text}".replace("{output}", _output(trial, link))
    text = text.replace("{variable}", trial.name_of(link.variable))
    if part == "hessian" and diagnosis.mistake.name == "sign" and diagnosis.both[0].min() > 0:
        text = (
            f"{_output(trial, link)} has the wrong sign: it falls where {name} says that it rises"
        )
    judgement.is_of_a_setting |= "penalt" in (diagnosis.mistake.name or "")
    excuse = excuse_for(comparison, diagnosis, part)
    if not excuse and is_certain(comparison, diagnosis):
        judgement.findings.append(_finding(diagnosis, text, part))
    elif (excuse and (link.output[0] != IMPLIED or link.likeness > 0.9)) or is_likely(
        comparison, diagnosis
    ):
        why = excuse or "it may be meant as something else"
        judgement.doubt = judgement.doubt or f"{text}; {why}, so read it by hand"
    else:
        return False
    return True


def crashed(failure: Failure, part: str = "") -> Judgement:
    """For an error that no input could avoid."""
    culprit = failure.run.experiment.routines[failure.step]
    part = part or ("gradient" if model_names.claims_a_derivative(culprit.own_name) else "loss")
    text = f"{culprit.name} fails: it {explained(failure.error, culprit.submission)}"
    line = line_of(failure.error)
    place = culprit.submission.parsed.place(line) if line else None
    finding = Finding("error", "crash", text, part, function=culprit.name, line=line, place=place)
    return Judgement(findings=[finding], parts=[part])


def _part(trial: Trial, link: Link, links: list[Link]) -> str:
    if link.is_step:
        return "training"
    is_of_a_gradient = (
        model_names.claims_a_derivative(trial.partner.own_name)
        and trial.routine is not trial.partner
    )
    is_second = any(other.claim == link.output for other in links) or (
        trial.routine is trial.partner and trial.is_booster
    )
    return "hessian" if is_second or (is_of_a_gradient and not trial.upstreams) else "gradient"


def _witness(trial: Trial, links: list[Link]) -> str:
    if links and links[0].output[0] == IMPLIED:
        return f"against the {links[0].output[1]} of {trial.partner.name}"
    if trial.routine is trial.partner:
        return (
            "against its own value"
            if not trial.is_booster
            else "its Hessian against its own gradient"
        )
    forward = [r.name for r in trial.experiment.routines[: trial.forward + 1] if not r.is_maker]
    return f"against {' and '.join(forward)}"


def _output(trial: Trial, link: Link) -> str:
    if link.output[0] == IMPLIED:
        return f"the {link.output[1]}"
    if trial.routine is not trial.partner:
        return trial.partner.name
    return trial.name_of(link.output) or ("its gradient" if trial.is_booster else "its value")


def _rival(comparison: Comparison) -> str | None:
    """Where the loss sees only p - y, a gradient of the wrong sign is right for the labels."""
    trial = comparison.trial
    if len(comparison.agreed) != 1 or trial.upstreams or isinstance(trial, Autodiff):
        return None
    (link,) = comparison.agreed
    if link.is_named or trial.role_of(link.variable) is not None or link.is_step:
        return None
    others = (k for k in comparison.rejected if (k.claim, k.output) == (link.claim, link.output))
    other = next((k for k in others if k.ratio and math.isclose(k.ratio, -1, rel_tol=0.01)), None)
    return f"{trial.name_of(link.variable)} and {trial.name_of(other.variable)}" if other else None


def _finding(diagnosis: Diagnosis, text: str, part: str) -> Finding:
    trial, link = diagnosis.trial, diagnosis.link
    index, got, expected = diagnosis.worst_entry()
    inputs = dict(described_inputs(trial.experiment, diagnosis.values))
    example = None if link.is_step else Example(inputs, _plain(got), _plain(expected))
    entry = (
        f"that is entry {index}; the expected value is from differences of {_output(trial, link)}"
    )
    details = [entry] if index and example else []
    routine = trial.routine
    finding = Finding(
        "wrong-value",
        diagnosis.mistake.name,
        f"{routine.name} is wrong: {text}",
        part,
        example,
        function=routine.name,
        details=details,
    )
    return located(finding, routine, link.claim, trial.name_of(link.claim))


def _plain(number: float) -> float | str:
    return number if math.isfinite(number) else str(number)


def described_inputs(experiment: Experiment, values: dict[Path, Any]) -> Iterator[tuple[str, Any]]:
    for path, spec in experiment.specs.items():
        name = str(path[-1]).lstrip(".")
        if isinstance(spec, Array) and spec.shape:
            kind = "random" if spec.kind == "real" else spec.kind.removeprefix("column ")
            yield (
                name,
                f"{kind} {'×'.join(map(str, spec.shape))}" + " entries" * (len(spec.shape) == 1),
            )
        elif path in values:
            yield name, round(float(values[path]), 6)
        elif isinstance(value := getattr(spec, "value", None), int | str | list):
            yield name, value


def located(
    finding: Finding,
    routine: Routine,
    claim: Path = (),
    name: str = "",
    reached: Collection[int] = (),
) -> Finding:
    """With the line at which the routine last computes that output, or else returns it."""
    if not routine.function or routine.function.__code__.co_filename != routine.submission.path:
        return finding
    stem = (name if claim else name or _variable_for(finding, routine)).partition("[")[0]
    lines = [
        target.lineno
        for targets, value in assignments(routine.node)
        if getattr(value, "id", None) != stem
        for target in targets
        if stem in (n.lstrip(".") for n in stored_names(target))
        or (isinstance(target, ast.Subscript) and getattr(target.slice, "value", None) == stem)
    ]
    is_returned = claim[0] != STATE if claim else finding.part in ("loss", "gradient", "hessian")
    node = returned(routine, claim[1:])[0] if is_returned else None
    line = max({*lines} & {*reached} or lines, default=getattr(node, "lineno", routine.node.lineno))
    return replace(finding, line=line, place=routine.submission.parsed.place(line))


def _variable_for(finding: Finding, routine: Routine) -> str:
    """The returned variable that a finding on a whole part is about."""
    count = routine.most_results
    labels = [label(routine, (k,) * (count > 1)) for k in range(count)]
    derivatives = [own for own in labels if model_names.differentiated(own) is not None]
    if finding.part == "loss":
        return next((own for own in labels if own not in derivatives), "")
    is_of_b = bool(re.search(r"\bdb\b", finding.message))
    return max(derivatives or labels, key=lambda own: (names.variable_of(own) == "b") == is_of_b)
