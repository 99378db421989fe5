"""Judges one step of a training loop, against the loss that the loop itself computes."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from proofs.checker.consistency.activation_use import misused_activation
from proofs.checker.consistency.judgement import Judgement, crashed, located
from proofs.checker.consistency.large_scores import breakdown, overflow
from proofs.checker.consistency.partners import Partners, with_copies_of_a_sample, with_other_labels
from proofs.checker.consistency.purpose import Loop, draws_samples, has_feedback, training_loops
from proofs.checker.consistency.training_faults import (
    adds_one_number,
    astray,
    hessian_fault,
    may_stray,
    never_moved,
    penalty_ratio,
)
from proofs.checker.consistency.training_round import (
    CALLED,
    NETWORK,
    NOT_ENTERED,
    RETURNED,
    USUAL,
    Round,
)
from proofs.checker.consistency.training_step import (
    TrainingStep,
    cosine,
    is_a_weight,
    is_of_features,
    is_of_labels,
    name_of,
)
from proofs.checker.discover import names
from proofs.checker.inputs import objectives
from proofs.checker.inputs.earlier_calls import label
from proofs.checker.inputs.experiment import Experiment, Failure
from proofs.checker.inputs.hints import D
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import CONTINUOUS, Array, Number, Path, Spec, constant
from proofs.checker.load import script_loops
from proofs.checker.load.assignments import variables_in
from proofs.checker.load.exceptions import explained, is_unavoidable
from proofs.checker.report.findings import Finding

OWN_LOSS = "against the loss that it computes"
_OWN_GRADIENT = "with the Hessian against its own gradient"
_MOST_UNSUITED = 150
_RESHAPE_A_STEP = {"sqrt", "sign", "clip", "solve", "inv", "pinv"}
_BENDS = _RESHAPE_A_STEP | {"norm", "maximum", "minimum", "where", "abs"}  # or only the loss
_ONLY_LOWERS = "which was only seen to lower the loss"


def judged_training(
    routine: Routine, partners: Partners, judged: Mapping[Routine, Judgement]
) -> Judgement | None:
    """None if its loop moves no weights."""
    found = _by_search(routine, partners, judged)
    found = found and _on_copies(found, judged)
    if found and found.steps and not found.agrees and not any(f.mistake for f in found.findings):
        step = found.steps[0]
        if misuse := misused_activation(partial(step.round, step.start), judged):
            text, line = f"{routine.name} is wrong: {misuse[0]}", misuse[1]
            finding = Finding("wrong-value", "wrong-activation", text, "training")
            place = routine.submission.parsed.place(line)
            finding = replace(finding, function=routine.name, line=line, place=place)
            return Judgement("by one step", ["training"], [finding], steps=found.steps)
    return _with_each_option(found, partners, judged) if found and found.agrees else found


def _on_copies(found: Judgement, judged: Mapping[Routine, Judgement]) -> Judgement:
    """A step on some of the samples is one on all of them, if all are copies of one."""
    is_open = (found.doubt and not found.is_opposed) or found.witness.endswith(_ONLY_LOWERS)
    for step in filter(_has_batches, found.steps[:1] if is_open else ()):
        for experiment in with_copies_of_a_sample(step.experiment):
            own = _judged_on(experiment, judged)
            # On such data a step may rightly be 0, or follow several losses.
            faults = {f.mistake for f in own.findings if f.kind != "unstable"} if own else set()
            if own and not own.doubt and faults <= {None, "sign", "does-not-learn"}:
                return found if own.witness.endswith(_ONLY_LOWERS) else own
    return found


def _with_each_option(
    found: Judgement, partners: Partners, judged: Mapping[Routine, Judgement]
) -> Judgement:
    """An option may choose another loss, or another loop."""
    first = found.steps[0]
    experiment, seen = first.experiment, {*first.base.lines}
    for index, owner in enumerate(experiment.routines):
        for name in (
            name for name in owner.parameters if not partners.hints(owner).is_settled(name)
        ):
            for option in partners.hints(first.routine).choices(name):
                other = experiment.changed({(index, name): option})
                with suppress(Failure):
                    lines = (
                        other.run(other.values(0), invoke=Round(first.routine)).results[-1].lines
                    )
                    if lines <= seen or not (own := _judged_on(other, judged)):
                        continue
                    seen |= lines
                    own, when = _on_copies(own, judged), f"when {name} is {option.value!r}"
                    if own.findings:
                        faults = [replace(f, message=f"{f.message}, {when}") for f in own.findings]
                        return replace(own, findings=faults)
                    if own.doubt and (own.is_opposed or own.steps[0].base.loop != first.base.loop):
                        return replace(own, doubt=f"{when}, {own.doubt}")
    return found


def _has_batches(step: TrainingStep) -> bool:
    loops = sum(isinstance(node, Loop) for node in ast.walk(step.base.loop or step.routine.node))
    return draws_samples(step.routine) or loops > 1


def _by_search(
    routine: Routine, partners: Partners, judged: Mapping[Routine, Judgement]
) -> Judgement | None:
    search = partners.search(
        map(_for_one_round, partners.starts(routine)), 600, invoke=Round(routine)
    )
    outcomes: list[tuple[Experiment, Judgement]] = []
    unsuited: list[Experiment] = []
    for experiment, _ in search:
        if not _is_suited(experiment):
            search.rank = (-1,)
            unsuited.append(experiment)
            if len(unsuited) > _MOST_UNSUITED:
                break
            continue
        with search.timed():
            outcome = _judged_on(experiment, judged)
        if outcome and not outcome.agrees and _has_a_weight_for_each_sample(outcome.steps[0]):
            search.rank = (-1,)
            unsuited.append(experiment)
        elif outcome:
            search.rank = (1,)
            is_contested = any(own.findings for _, own in outcomes[:2])
            if outcome.agrees and is_contested and _has_special_features(experiment):
                why = "its step is right only for features of a special kind, so read it by hand"
                return Judgement(parts=["training"], doubt=why, is_opposed=True)
            if outcome.witness.endswith(OWN_LOSS) or (outcome.agrees and not is_contested):
                return outcome
            outcomes.append((experiment, outcome))
        if len(outcomes) > 5 or search.runs - len(unsuited) > 24:
            break
    if outcomes:
        experiment, outcome = next((o for o in outcomes[:2] if o[1].findings), outcomes[0])
        appeals = (
            _judged_on(other, judged)
            for other in (*with_other_labels(experiment), *_with_two_weights(experiment))
        )
        is_strong = (OWN_LOSS, _OWN_GRADIENT) if outcome.findings else ""
        return next(
            (a for a in appeals if a and a.agrees and a.witness.endswith(is_strong)), outcome
        )
    if found := [*filter(None, (_judged_on(experiment, judged) for experiment in unsuited[:4]))]:
        why = "it ran only on features and labels that do not match; give --shape NAME=n,d"
        unsettled = Judgement(parts=["training"], doubt=why, is_opposed=bool(found[0].findings))
        return next((own for own in found if own.agrees), found[0] if found[0].doubt else unsettled)
    if search.furthest and str(search.furthest.error) == NOT_ENTERED:
        return None
    if search.runs or not search.furthest:
        return None
    error, submission = search.furthest.error, routine.submission
    if is_unavoidable(error, submission):
        return crashed(search.furthest, "training")
    if any(routine.calls(other) for other, own in judged.items() if "training" in own.parts):
        return None  # it only drives another
    movers = (other for other in partners.routines if routine.calls(other) and other.moves_weights)
    if (
        not any(has_feedback(routine, loop) for loop in training_loops(routine))
        and not any(movers)
        and not routine.maker
        and not any(map(names.is_rate, routine.parameters))
    ):
        return None  # only its name says that it trains
    why = f"no inputs were found on which it runs; at best, it {explained(error, submission)}"
    return Judgement(parts=["training"], doubt=why)


def _is_suited(experiment: Experiment) -> bool:
    """Whether the weights are any numbers, and the labels not just broadcast against the data."""
    specs = {p: s for p, s in experiment.specs.items() if isinstance(s, Array | Number)}
    if any(is_a_weight(path) and _is_discrete(spec) for path, spec in specs.items()):
        return False
    X, y = (
        next((getattr(s, "shape", ()) for p, s in specs.items() if is_wanted(p)), None)
        for is_wanted in (is_of_features, is_of_labels)
    )
    if X is None or y is None:
        return True
    return bool({*X} & {*y} - {1}) and len(y) - y.count(1) <= len(X)


def _has_a_weight_for_each_sample(step: TrainingStep) -> bool:
    """Whether flat features were taken both for one sample, and for one feature of several."""
    shapes = {
        array.shape for p, array in step.values.items() if is_of_features(p) or is_of_labels(p)
    }
    return any(array.ndim == 1 and shapes == {array.shape} for array in step.start.values())


def _has_special_features(experiment: Experiment) -> bool:
    """Such as features of 0 and 1, on which a wrong term may vanish."""
    return any(is_of_features(p) and _is_discrete(spec) for p, spec in experiment.specs.items())


def _is_discrete(spec: Spec) -> bool:
    return isinstance(spec, Array) and spec.kind not in CONTINUOUS


def _for_one_round(experiment: Experiment) -> Experiment:
    """So that the routine goes on to return its loss."""
    loops = training_loops(experiment.routines[-1])
    header = {v for n in loops for v in variables_in(n.iter if isinstance(n, ast.For) else n.test)}
    counts = (p for p, s in experiment.specs.items() if type(getattr(s, "value", None)) is int)
    return experiment.changed({p: constant(1) for p in counts if {p[1], f".{p[1]}"} & header})


def _with_two_weights(experiment: Experiment) -> Iterator[Experiment]:
    """Code that sets w[0] and w[1] is for a line."""
    nodes = ast.walk(experiment.routines[-1].node)
    targets = (n for n in nodes if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store))
    if any(ast.unparse(target.slice).partition(",")[0].strip("(") == "1" for target in targets):
        arrays = ((p, s) for p, s in experiment.specs.items() if isinstance(s, Array))
        yield experiment.changed(
            {p: replace(s, shape=tuple(2 if k == D else k for k in s.shape)) for p, s in arrays}
        )


def _judged_on(experiment: Experiment, judged: Mapping[Routine, Judgement]) -> Judgement | None:
    with suppress(Failure, KeyError, ValueError):
        steps = [step for seed in range(2) if (step := TrainingStep(experiment, seed)).start]
        if len(steps) == 2 and all(np.isfinite(s.descent(s.base)).all() for s in steps):
            return replace(_judged(steps, judged), steps=steps)
    return None


def _judged(steps: list[TrainingStep], judged: Mapping[Routine, Judgement]) -> Judgement:
    first, routine = steps[0], steps[0].routine
    keys = [key for key in first.derivatives if key and key in steps[1].derivatives]
    ways = {
        key: way
        for key in keys
        if len({*(signs := [s.follows(s.derivatives[key]) for s in steps])}) == 1
        and (way := signs[0])
    }
    by_chance = {key for key in ways if not all(s.keeps_pace(key) for s in steps)}
    # A layer with a small gradient may go anywhere, and the whole step still seem to follow.
    ways = {key: way for key, way in ways.items() if not (key in by_chance or astray(steps, key))}
    losses = [key for key in keys if key[0] != USUAL and _is_a_loss(key, routine)]
    usual = next((key[1] for key, way in ways.items() if key[0] == USUAL and way < 0), None)
    agreeing = {r.own_name for r, own in judged.items() if own.agrees} | objectives.NAMES
    offered = [dict(step.offered_gradients()) for step in steps]
    followed = [
        n
        for n in offered[0]
        if all(n in own and s.follows(own[n]) for s, own in zip(steps, offered, strict=True))
    ]
    is_a_script = script_loops.is_one(routine.name)
    is_newton = first.hessian(first.base) is not None
    has_batches = _has_batches(first)
    is_plain = not has_batches and not routine.words & _BENDS

    def wrong(mistake: str | None, text: str, part: str = "training") -> Judgement:
        finding = Finding(
            "wrong-value", mistake, f"{routine.name} is wrong: {text}", part, function=routine.name
        )
        return Judgement(
            "by one step",
            ["training"],
            [located(finding, routine, (), name_of(next(iter(first.start))))],
        )

    def right(how: str) -> Judgement:
        if [(array.size, bool(array.ndim)) for array in first.start.values()] == [(1, True)]:
            return doubt("its step was right for a single weight, but for no more")
        found = Judgement(f"by one step, {how}", ["training"], loss=usual)
        for key in (key for key in losses if key in ways):
            if broken := breakdown(partial(first.scaled, key)):
                found.findings.append(located(overflow(routine, _title(key), broken), routine))
                break
        return found

    def doubt(why: str) -> Judgement:
        return Judgement(
            parts=["training"], doubt=f"{why}, so read it by hand", is_opposed=is_plain or is_newton
        )

    if frozen := next(first.left_out(), None):
        return wrong("missing-term", f"it is given a gradient for {frozen}, but never updates it")
    if unmoved := never_moved(steps):
        still, cancels = unmoved
        if not cancels:
            return replace(doubt(f"its first step adds nothing to {still}"), is_opposed=True)
        return wrong("always-zero", f"what it adds to {still} is always 0, so {still} never learns")
    penalised = ((key, penalty_ratio(steps, key)) for key in losses if not is_newton)
    ratios = {key: ratio for key, ratio in penalised if ratio is not None}
    if ratios and not any(abs(ratio - 1) < 0.05 for ratio in ratios.values()):
        mistake, text = _misweighed(*ratios.popitem())
        return replace(doubt(text), is_opposed=True) if has_batches else wrong(mistake, text)
    if is_newton:
        if fault := hessian_fault(steps):
            is_shown = usual or any(key in ways for key in losses) or followed or fault[0]
            return wrong(*fault, "hessian") if is_shown else doubt(fault[1])
        if usual or followed:
            return right(_OWN_GRADIENT)
    for key in (key for key in losses if key in ways):
        text = routine.submission.parsed.text.lower()
        if ways[key] < 0 or "ascent" in text or (first.numbers[key][0] < 0 and "likel" in text):
            return right(OWN_LOSS)
        if first.numbers[key][0] < 0:
            if names.speaks_of_likelihood(_name(key, routine)):
                return right(OWN_LOSS)
            return doubt(f"training raises {_title(key)}, as is right only for a likelihood")
    if climbed := next((key for key in losses if key in ways), None):
        if usual:
            return wrong(
                "sign",
                f"{_title(climbed)} has the wrong sign: it rises as the {usual} loss falls",
                "loss",
            )
        text = f"its step goes straight up the gradient of {_title(climbed)}"
        is_an_attack = is_a_script and not any(map(is_a_weight, first.start))  # on the inputs
        return doubt(text) if is_an_attack else wrong("does-not-learn", text)
    for key in (key for key in losses if not _is_an_error(_name(key, routine))):
        if climber := next(filter(None, (s.climbing(s.derivatives[key]) for s in steps)), None):
            text = f"it moves {name_of(climber)} up the gradient of {_title(key)}"
            return wrong("sign", f"{text}, and the other weights down it")
    of_outputs = [key for key in keys if key[-1] == NETWORK]
    for key in [] if usual else [*losses, *of_outputs]:
        if parted := astray(steps, key):
            loss = f"the {key[1]} loss" if key in of_outputs else _title(key)
            follower, stray = map(name_of, parted)
            text = f"{follower} moves down the gradient of {loss}, but {stray} does not"
            reshapes = routine.words & _RESHAPE_A_STEP - {"sqrt"}  # which may only scale the start
            if reshapes or may_stray(steps, key, parted[1], keys):
                return replace(doubt(text), is_opposed=True)
            return wrong(None, text)
    if by_chance.intersection(losses) or (by_chance and not usual):
        found = doubt("its step has a loss's direction, but no steady pace along it")
        return replace(found, is_opposed=bool(by_chance.intersection(losses)) or not has_batches)
    is_short = all(
        np.linalg.norm(s.change(s.base)) < 0.02 * np.linalg.norm(s.sampled(s.start)) for s in steps
    )
    # An error may be watched while another loss is lowered, and so may whatever only stops a loop.
    meant = [key for key in losses if not _is_an_error(_name(key, routine))]
    meant = [key for key in meant if not (usual and _only_steers(key, routine))]
    if (
        meant
        and is_short
        and _has_one_set(first)
        and (is_plain or usual or (followed and not has_batches))
    ):
        what = (
            f"the {usual} loss"
            if usual
            else f"what {followed[0]} gives"
            if followed
            else "another direction"
        )
        text = f"its step follows {what}, which is not the gradient of {_title(meant[-1])}"
        has_rates = any(all(s.is_downhill_by_array(s.derivatives[k]) for s in steps) for k in meant)
        # If no name says which are the labels, the shapes that were found may not suit the code.
        is_blind = is_a_script or not any(map(is_of_labels, first.base.before))
        is_unexplained = is_blind and not (usual or followed)
        return doubt(text) if has_rates or is_unexplained else wrong("other-loss", text)
    if usual:
        for key in (key for key in first.numbers if key and key[0] != USUAL):
            if _is_a_loss(key, routine) and not any(
                np.isfinite(s.numbers.get(key, 0)) for s in steps
            ):
                return doubt(f"{_title(key)} is not finite at ordinary weights")
        return right(f"against the {usual} loss")
    if trusted := next((name for name in followed if name in agreeing), None):
        if first.follows(offered[0][trusted]) < 0:
            return right(f"against {trusted}")
    # Nearly any backward pass lowers the loss, so this serves only beside one that was compared.
    is_compared = any(routine.calls(r) and own.agrees for r, own in judged.items())
    of_a_line = [key for key in keys if key[0] == USUAL and key not in of_outputs]
    if is_plain and any(adds_one_number(steps, key) for key in of_a_line):
        text = "it adds the same number to every weight's gradient, as no penalty on each does"
        return wrong("penalty-form", text)
    lowered = (*losses * is_compared, *of_a_line * bool(has_batches))
    for key in lowered:
        if (has_batches or routine.words & _RESHAPE_A_STEP) and all(
            cosine(s.change(s.base), s.derivatives[key]) < -0.5 for s in steps
        ):
            return right(_ONLY_LOWERS)
    found = doubt("its step is not along the gradient of any loss that was found")
    return replace(found, is_opposed=found.is_opposed or bool(meant and not has_batches))


def _misweighed(key: Path, ratio: float) -> tuple[str, str]:
    loss = _title(key)
    if abs(ratio) < 0.005:
        return "missing-penalty", f"its step leaves out the penalty that {loss} has"
    if ratio < 0:
        text = f"its step and {loss} disagree in the sign of the penalty or of the data's term"
        return "penalty-sign", text
    text = f"the penalty weighs {ratio:.3g} times as much in its step as in {loss}"
    return "penalty-scale", text


def _has_one_set(step: TrainingStep) -> bool:
    """Whether all its samples are for training, as far as its arguments show."""
    data = {p: a for p, a in step.values.items() if names.any_role_of(name_of(p)) != "w"}
    records = [path[:2] for path, array in data.items() if path[2:] and array.ndim]
    return sum(a.squeeze().ndim > 1 for a in data.values()) < 2 and len({*records}) < 2


def _only_steers(key: Path, routine: Routine) -> bool:
    """Whether it is a variable that is neither returned, kept nor shown."""
    outlets = (n for n in ast.walk(routine.node) if isinstance(n, ast.Return | ast.Expr))
    shown = routine.sources({*routine.stored}.union(*map(variables_in, outlets)))
    return key[0] not in (RETURNED, CALLED, "self") and key[0] not in shown


def _is_a_loss(key: Path, routine: Routine) -> bool:
    """A number that is named as one, or that the routine returns."""
    name = _name(key, routine)
    if key[0] == RETURNED:
        return not name or names.any_role_of(name) not in ("w", "b")
    return "loss" in names.parts_of(name) or _is_an_error(name)


def _is_an_error(name: str) -> bool:
    return bool({"error", "errors", "err", "rmse"} & {*names.words(name)})


def _name(key: Path, routine: Routine) -> str:
    if key[0] == RETURNED:
        return label(routine, key[1:])
    return key[1] if key[0] == CALLED else name_of(key)


def _title(key: Path) -> str:
    if key[0] == CALLED:
        return "the objective that it is given" if key[1] in objectives.NAMES else key[1]
    return "the loss that it returns" if key[0] == RETURNED else name_of(key)
