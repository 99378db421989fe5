"""Whether a claim that disagrees is a lawful form, an excusable one, or plainly a fault."""

from __future__ import annotations

import ast
from contextlib import suppress
from typing import Any

import numpy as np

from proofs.checker.consistency.comparison import GLANCE, Comparison, compare
from proofs.checker.consistency.copies import has_copies
from proofs.checker.consistency.derivative_mistakes import Diagnosis, is_close, multiple
from proofs.checker.consistency.links import Link
from proofs.checker.consistency.trials import IMPLIED, WEIGHTED, Autodiff, Trial
from proofs.checker.diagnose.stand_in_hessians import wrecking
from proofs.checker.discover import model_names, names
from proofs.checker.inputs.experiment import STATE, Failure
from proofs.checker.inputs.specs import (
    Array,
    Constant,
    Container,
    Number,
    Path,
    Result,
    Same,
    Upstream,
)

AVERAGES = "the layer may be meant to average over the samples, in place of the loss"
_STRANGE = 4  # beyond this, inputs are too far from what the code suggests to be known to suit it


def lawful_form(comparison: Comparison, diagnosis: Diagnosis, part: str) -> str | None:
    """What the claim is, if that is a lawful thing to give in place of the derivative."""
    trial, link, specs = diagnosis.trial, diagnosis.link, diagnosis.trial.experiment.specs
    if link.is_step or isinstance(trial, Autodiff):
        return None
    if _is_flattened_by_column(diagnosis):
        return "flattened column by column"
    if trial.upstreams:
        return _with_a_penalty(diagnosis)
    if has_copies(trial.experiment) and _is_for_some_samples(diagnosis):
        return "a multiple of the gradient, from samples that it draws"
    if _is_for_each_sample(comparison, diagnosis):
        return "the gradient of each sample's own loss, which the weights' gradients average"
    got, true = diagnosis.both
    if part == "hessian" and _is_the_inverse(diagnosis):
        return "the inverse of the Hessian, as Newton's method needs it"
    if trial.is_booster and part == "hessian":
        is_diagonal = diagnosis.is_diagonal or diagnosis.is_for_classes
        if is_diagonal and 0.99 < (multiple(got, diagnosis.diagonal) or 0) < 2.01:
            return (
                "the Hessian's diagonal, or up to twice that, as boosters take for several classes"
            )
        gradient = trial.outputs(diagnosis.values, diagnosis.seed)[link.output]
        wrecks = got.min() > 0 and wrecking(got.min(), np.ptp(got) == 0, gradient, true)
        return None if wrecks or (link.ratio or 0) < 0 else _stand_in(got, true)
    if link.ratio is None and diagnosis.is_through_a_link:
        return "the gradient in the scores behind the probabilities"
    if trial.is_booster and link.ratio and link.ratio > 0:
        return f"the gradient of {link.ratio:.4g} times {trial.partner.name}"
    if trial.is_booster and trial.routine is not trial.partner:
        return f"not the gradient of {trial.partner.name}, which may measure something else"
    # A loss outside the model's class is not given the constructor's settings either.
    hidden = (p for p in specs if p[0] > trial.forward or _is_the_model_s(trial, p))
    for path in (p for p in hidden if isinstance(specs[p], Number)):
        bare, due = diagnosis.at(diagnosis.values | {path: np.asarray(0.0)})
        weights = diagnosis.x.ravel()[diagnosis.entries]
        if (
            is_close(bare, due)
            and not diagnosis.is_matrix
            and np.all((got - bare) * weights >= -1e-9)
        ):
            if not _takes_a_setting(trial):
                return (
                    f"the gradient of {trial.partner.name} plus a penalty in "
                    f"{trial.name_of(path)}, which that lacks"
                )
    return None


def _is_for_some_samples(diagnosis: Diagnosis) -> bool:
    """Whether it is a sum over a batch, or over some terms of the loss."""
    arrays = diagnosis.trial.experiment.arrays.values()
    count = next(spec.shape[spec.copies.axis] for spec in arrays if spec.copies)
    terms = (diagnosis.link.ratio or 0) * count
    return terms > 0.5 and abs(terms - round(terms)) < 0.01


def _is_the_model_s(trial: Trial, path: Path) -> bool:
    return path[0] >= 0 and trial.experiment.routines[path[0]].is_maker and not trial.partner.maker


def _is_the_inverse(diagnosis: Diagnosis) -> bool:
    """Whether it is that, and its name says so or the file uses it without inverting it again."""
    size, routine = diagnosis.x.size, diagnosis.trial.routine
    if not diagnosis.is_matrix or diagnosis.both[0].size != size**2:
        return False
    elsewhere = {*ast.walk(routine.submission.parsed.tree)} - {*ast.walk(routine.node)}
    words = {getattr(node, "attr", None) or getattr(node, "id", "") for node in elsewhere}
    is_used, is_inverted = routine.own_name in words, words & {"inv", "pinv", "solve", "lstsq", "I"}
    if not ("inv" in routine.own_name.lower() or (is_used and not is_inverted)):
        return False
    got, true = (matrix.reshape(size, size) for matrix in diagnosis.both)
    return is_close(got @ true, np.eye(size))


def _is_flattened_by_column(diagnosis: Diagnosis) -> bool:
    """A flat gradient has no order to keep to, unless the code takes its matrix flat as well."""
    got, true = diagnosis.both
    link, x = diagnosis.link, diagnosis.x
    is_flat = link.claims[diagnosis.seed].ndim == 1 and x.ndim == 2 and len(got) == x.size
    if not is_flat or link.part or not is_close(got, true.reshape(x.shape).ravel("F")):
        return False
    trial = diagnosis.trial
    with suppress(Failure):
        if link.variable in trial.experiment.specs:
            flat = trial.experiment.changed({link.variable: Array((x.size,))})
            return not compare(Trial(flat, trial.forward, trial.roles), *GLANCE).opposed
    return True


def _is_for_each_sample(comparison: Comparison, diagnosis: Diagnosis) -> bool:
    """A network may divide by the number of samples at its weights, and not at its loss."""
    trial, link = diagnosis.trial, diagnosis.link
    is_summed = link.ratio and diagnosis.count(link.ratio / link.scale) in diagnosis.x.shape
    has_weights = any(trial.role_of(other.variable) == "w" for other in comparison.agreed)
    return bool(is_summed and has_weights and trial.role_of(link.variable) == "X")


def _with_a_penalty(diagnosis: Diagnosis) -> str | None:
    """A layer may add the gradient of a penalty on its weights, which the loss accounts for."""
    trial, values = diagnosis.trial, diagnosis.values
    settings = (p for p, spec in trial.experiment.specs.items() if isinstance(spec, Number))

    def output(changes: dict) -> Any:
        return trial.outputs(values | changes, diagnosis.seed)[WEIGHTED]

    unused = {path: np.asarray(0.0) for path in settings}
    unused = {p: zero for p, zero in unused.items() if output({p: values[p] / 2}) == output({})}
    if not unused or _has_samples(trial, diagnosis.link):
        return None
    (bare, due), (got, _) = diagnosis.at(values | unused), diagnosis.both
    is_inward = np.all((got - bare) * diagnosis.x.ravel()[diagnosis.entries] >= -1e-9)
    return "the gradient plus that of a penalty" if is_close(bare, due) and is_inward else None


def _takes_a_setting(trial: Trial) -> bool:
    return any(
        p[0] == trial.forward and isinstance(s, Number) for p, s in trial.experiment.specs.items()
    )


def _stand_in(got: Any, true: Any) -> str | None:
    """Boosters need a positive Hessian, so one may stand in where the true one is not."""
    if got.min() < 0 or not got.any():
        return None
    wrong = abs(got - true) > 2e-3 * (abs(got) + abs(true)) + 1e-7
    if np.ptp(got) == 0 and (np.ptp(true) > 1e-4 or abs(true).max() < 1e-6):
        return f"a stand-in: the constant {got[0]:.6g}"
    if np.all(true[wrong] <= 1e-7) and not (wrong.all() and true.max() < -1e-7):
        return "a stand-in where the true Hessian is not positive"
    is_floored = wrong.sum() > 1 and got[wrong].max() == got.min() > true[wrong].max()
    return f"a stand-in: floored at {got[wrong][0]:.6g}" if is_floored and not wrong.all() else None


def excuse_for(comparison: Comparison, diagnosis: Diagnosis, part: str) -> str | None:
    """Why a real disagreement may still be what the rest of the author's program expects."""
    trial, link, mistake = comparison.trial, diagnosis.link, diagnosis.mistake.name
    if isinstance(trial, Autodiff):
        if link.is_flat or _passes_through(trial, diagnosis):
            return "that is how a straight-through or reversed gradient is written"
        if mistake is None and _must_be_square(trial, link):
            return "it may be meant only for symmetric or positive definite matrices"
        is_custom = "backward" in dir(trial.routine.target) or trial.experiment.library == "jax"
        if not is_custom and comparison.rank.agreed:
            return "a target may be detached on purpose"
        return "it may be detached on purpose" if mistake == "always-zero" else None
    got, true = diagnosis.both
    if diagnosis.is_for_classes and got.min() >= 0:
        return "it may stand in for the diagonal, as boosters allow"
    if not link.is_step and got.any() and is_close(got, np.clip(true, got.min(), got.max())):
        if abs(got).max() == round(abs(got).max(), 2) and "clip" in trial.routine.words:
            return "it may be clipped on purpose"
    if link.is_step and not link.direction and (takes_all(trial) or comparison.rank.agreed):
        return "an optimiser may change the direction on purpose"
    if link.output[0] == IMPLIED and not comparison.rank.agreed and not link.is_step:
        return "the file has no loss that says what is meant"
    if (
        trial.is_booster
        and link.ratio
        and link.ratio > 1
        and names.damps_hessian(trial.routine.submission.code)
    ):
        return "it may be inflated on purpose"
    if trial.upstreams:
        ratios = {round(other.ratio or 0, 4) for other in comparison.opposed}
        if mistake == "extra-1/n" and len(ratios) == 1 and not _has_samples(trial, link):
            if all(_has_samples(trial, other) for other in comparison.agreed if not other.is_flat):
                return AVERAGES
        if _passes_through(trial, diagnosis) and _is_softmax(trial):
            return "the loss may be meant to include the softmax's derivative"
    return None


def _must_be_square(trial: Trial, link: Link) -> bool:
    """Whether the variable is a square matrix, and the forward pass takes no other."""
    spec = trial.experiment.specs.get(link.variable)
    if not (isinstance(spec, Array) and spec.shape[1:] and spec.shape[-1] == spec.shape[-2]):
        return False
    oblong = trial.experiment.changed(
        {link.variable: Array((*spec.shape[:-1], 2 * spec.shape[-1]))}
    )
    try:
        oblong.run(oblong.values(0), trial.forward)
    except Failure:
        return True
    return False


def _has_samples(trial: Trial, link: Link) -> bool:
    """Whether the variable is one of the layer's inputs, and none of its weights."""
    specs = trial.experiment.specs.items()
    arrays = {p: s for p, s in specs if p[0] == trial.forward and isinstance(s, Array)}
    if trial.partner.maker and any(path[0] == STATE for path in trial.variables(0)):
        return link.variable in arrays  # the object holds the weights
    return link.variable == next(iter(arrays), None)


def _passes_through(trial: Trial, diagnosis: Diagnosis) -> bool:
    """Whether the forward pass is the identity, or the backward pass is."""
    run = trial.experiment.run(diagnosis.values, seed=diagnosis.seed)
    got, _ = diagnosis.both
    if isinstance(trial, Autodiff):
        return diagnosis.link.ratio is not None and np.array_equal(
            trial.first_output(run), diagnosis.x
        )
    handed = (
        u.ravel()[diagnosis.entries] for u in run.upstreams.values() if u.size == diagnosis.x.size
    )
    return any(is_close(got, upstream) for upstream in handed)


def _is_softmax(trial: Trial) -> bool:
    output = np.asarray(
        trial.experiment.run(trial.point(0), trial.forward).result(trial.upstreams[0])
    )
    return any(np.allclose(output.sum(axis=axis), 1) for axis in range(output.ndim))


def is_certain(comparison: Comparison, diagnosis: Diagnosis) -> bool:
    """Whether the claim is plainly offered as this derivative, on inputs that suit the code."""
    trial, link = comparison.trial, diagnosis.link
    if isinstance(trial, Autodiff):
        return True
    if not _is_suited(comparison, diagnosis):
        return False
    if comparison.rank.agreed and (link.is_named or diagnosis.mistake.name):
        return True
    if trial.routine is trial.partner:
        return _is_offered_beside_its_value(comparison, diagnosis)
    return _is_offered_apart(trial, diagnosis)


def _is_suited(comparison: Comparison, diagnosis: Diagnosis) -> bool:
    """Whether the inputs are near what the code suggests, or a known mistake bears them out."""
    trial, link, mistake = comparison.trial, diagnosis.link, diagnosis.mistake.name
    strangeness = trial.experiment.strangeness
    is_a_multiple = link.is_named and link.ratio and not link.is_scalar  # that is no accident
    if (
        trial.is_blind
        and not is_a_multiple
        and (strangeness > _STRANGE / 3 or mistake in (None, "always-zero"))
    ):
        return False
    if _only_clears(comparison, diagnosis):
        return False
    wants_upstream = any(
        model_names.differentiated(n) is not None for n in trial.routine.required[:1]
    )
    is_borne_out = comparison.rank.agreed or (link.ratio and mistake != "always-zero")
    if wants_upstream and not (trial.upstreams or is_borne_out):
        return False
    has_weights = "w" in map(trial.role_of, trial.variables(0))
    if has_weights and trial.role_of(link.variable) == "X":  # it is seldom differentiated in
        if not (link.is_named or trial.upstreams or comparison.rank.agreed):
            return False
    # With no mistake to reproduce it, a disagreement may only mean that the shapes are wrong.
    is_its_variable = (
        link.variable[0] != STATE or link.is_named or trial.role_of(link.variable) == "w"
    )
    is_plain = (
        strangeness <= _STRANGE if comparison.rank.agreed else strangeness <= 1 and is_its_variable
    )
    is_all_off = len(comparison.opposed) > 2 and not comparison.rank.agreed and strangeness > 0.5
    return bool(mistake) or (is_plain and not (comparison.misshapen or is_all_off))


def _only_clears(comparison: Comparison, diagnosis: Diagnosis) -> bool:
    """Whether it sets gradients to 0 and says nothing of computing them, as a reset does."""
    trial = comparison.trial
    says_so = (
        model_names.claims_a_derivative(trial.routine.own_name) or trial.routine is trial.partner
    )
    return not (says_so or comparison.rank.agreed or diagnosis.both[0].any())


def is_miswired(trial: Trial, link: Link) -> bool:
    """Whether the search has taken something for what the code says that it is not."""
    experiment = trial.experiment
    for path, spec in experiment.specs.items():
        role = trial.role_of(path)
        if isinstance(spec, Result) and not spec.path[1:] and role == "X":
            if "loss" in names.parts_of(experiment.routines[spec.path[0]].own_name):
                return True  # a loss for its features
        elif isinstance(spec, Upstream) and role in ("X", "y", "w"):
            return True
        elif isinstance(spec, Same) and isinstance(experiment.specs.get(spec.path), Constant):
            if experiment.routines[spec.path[0]].is_maker and spec.path[-1] != path[-1]:
                return True  # a constructor's size for an argument of another name
    is_one_call = trial.routine is trial.partner and not trial.is_booster
    is_a_gradient = is_one_call and model_names.differentiated(trial.name_of(link.output))
    return bool(is_a_gradient) and link.form == "gradient"  # one gradient for another's loss


def _is_offered_beside_its_value(comparison: Comparison, diagnosis: Diagnosis) -> bool:
    trial, link, routine = comparison.trial, diagnosis.link, comparison.trial.routine
    if diagnosis.mistake.name and link.ratio != 0 and not (link.is_scalar or routine.moves_weights):
        has_labels = "y" in map(trial.role_of, trial.experiment.specs)
        # Two arrays from unlabelled inputs are as likely an output and its cache.
        if (len(routine.required) > 1 or routine.maker) and (has_labels or not trial.is_booster):
            return True
    says_so = (
        model_names.differentiated(trial.name_of(link.claim)) is not None
        or model_names.claims_a_derivative(routine.own_name)
        or Container("dataset") in trial.experiment.specs.values()  # by the boosters' protocol
    )
    is_named_a_loss = any(
        map(model_names.claims_a_value, (routine.own_name, trial.name_of(link.output)))
    )
    is_its_value = trial.is_booster or comparison.rank.agreed > 0 or link.likeness > 0.8
    return says_so and (is_its_value or is_named_a_loss)


def _is_offered_apart(trial: Trial, diagnosis: Diagnosis) -> bool:
    link, routine, partner = diagnosis.link, trial.routine, trial.partner
    says_so = link.is_named and model_names.differentiated(trial.name_of(link.claim)) is not None
    is_of_a_value = model_names.claims_a_value(partner.own_name)
    if not (says_so or model_names.claims_a_derivative(routine.own_name)):
        return (
            link.is_step and link.direction > 0 and is_of_a_value and not _is_negative(trial, link)
        )
    # A model's namesake answers for what follows the model only if that is a loss.
    is_a_loss = "loss" in names.parts_of(partner.own_name)
    earlier = (r for r in trial.experiment.routines[:-1] if is_a_loss or r is partner)
    is_namesake = model_names.subject_of(routine.own_name) in [
        model_names.subject_of(r.own_name) for r in earlier if not r.is_maker
    ]
    is_neighbour = routine.maker is not None and routine.maker is partner.maker and is_of_a_value
    is_its_own = (is_namesake or is_neighbour) and takes_all(trial)
    if link.is_step:
        return is_its_own and not _is_negative(trial, link)
    is_explained = diagnosis.mistake.name is not None and link.ratio != 0
    return is_its_own or (is_explained and (takes_all(trial) or link.ratio is not None))


def _is_negative(trial: Trial, link: Link) -> bool:
    """A log-likelihood is, and is rightly climbed."""
    return link.output != WEIGHTED and bool(trial.outputs(trial.point(0), 0)[link.output].sum() < 0)


def takes_all(trial: Trial) -> bool:
    """Whether the derivative has all that it needs from the forward pass, and no array besides."""
    specs, last = trial.experiment.specs, trial.experiment.last
    own = [spec for path, spec in specs.items() if path[0] == last]
    if any(isinstance(spec, Array) and spec.shape for spec in own):
        return False
    taken = {spec.path for spec in own if isinstance(spec, Same | Result)}
    is_stateful = trial.routine.maker is not None or any(
        isinstance(s, Result | Upstream) for s in own
    )
    given = {p[:2] for p, s in specs.items() if p[0] == trial.forward and isinstance(s, Array)}
    return is_stateful or given <= taken


def is_likely(comparison: Comparison, diagnosis: Diagnosis) -> bool:
    """Whether it looks enough like a derivative that the file must not pass without it."""
    trial, link, mistake = comparison.trial, diagnosis.link, diagnosis.mistake.name
    routine, partner, name = trial.routine, trial.partner, trial.routine.own_name
    if comparison.rank.agreed or model_names.claims_a_derivative(name):
        return True
    if _only_clears(comparison, diagnosis) or names.parts_of(name) == ["prediction"]:
        return False
    if trial.experiment.strangeness > _STRANGE or not (routine.has_arithmetic and takes_all(trial)):
        return False
    is_telling = len(routine.required) > 1 or (link.ratio and routine is not partner)
    if mistake not in (None, "always-zero") and is_telling and (link.ratio or not link.is_scalar):
        return True
    is_of_a_loss = (
        link.output != WEIGHTED and trial.outputs(trial.point(0), 0)[link.output].size == 1
    )
    if routine is partner:
        return not link.is_scalar and (is_of_a_loss or len(routine.required) == 2)
    if link.is_scalar and model_names.claims_a_value(name):
        return False  # it is another loss
    has_data = len(routine.parameters) > 1 or routine.maker is not None
    if is_of_a_loss and has_data and not (names.trains(name) or names.has_another_job(name)):
        return link.likeness > (0.3 if trial.experiment.strangeness <= 1 else 0.9)
    is_neighbour = routine.maker is not None and routine.maker is partner.maker
    return (bool(trial.upstreams) or routine.calls(partner) or is_neighbour) and link.likeness > 0.9
