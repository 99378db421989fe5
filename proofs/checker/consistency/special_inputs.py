"""Tells inputs on which wrong code agrees by accident: square, single, or all positive ones."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import combinations, product

import numpy as np

from proofs.checker.consistency.comparison import CAREFULLY, GLANCE, Comparison, compare
from proofs.checker.consistency.derivative_mistakes import Diagnosis
from proofs.checker.consistency.links import TOLERANCE
from proofs.checker.consistency.trials import Trial
from proofs.checker.inputs.experiment import Experiment, Failure
from proofs.checker.inputs.specs import Array, Path, Specs

_MOST_ARRAYS = 5
_MODERATE = 100  # a derivative of this size swamps nothing
_NEED_A_DOMAIN = {"log", "log2", "sqrt"}
_CLIP = {"clip", "clamp", "maximum", "minimum", "where", "max", "min", "nan_to_num", "abs"}


def hides(agreement: Comparison, disagreement: Comparison) -> bool:
    """Whether the agreement must not outweigh a disagreement on other inputs."""
    special, usual = agreement.trial.experiment, disagreement.trial.experiment
    is_squarer = is_degenerate(special) and not is_degenerate(usual)
    is_suspect = (
        special.strangeness > usual.strangeness + 1
        or is_smaller(agreement, disagreement)
        or is_squarer
        or disagreement.rank.agreed > 0
    )
    is_known = is_suspect and _has_a_known_mistake(
        disagreement.trial, _is_a_special_case(agreement, disagreement)
    )
    return is_known or _is_narrowed(agreement) or _is_swamped(agreement, disagreement)


def _is_swamped(agreement: Comparison, disagreement: Comparison) -> bool:
    """Whether a few huge terms make the tolerance there wider than the error seen elsewhere."""
    for right, wrong in product(agreement.agreed, disagreement.opposed):
        if (right.claim, right.variable) == (wrong.claim, wrong.variable):
            error = abs(wrong.rows[0][0] - wrong.rows[0][1]).min()
            sizes = [(abs(measured) + size).min() for _, measured, _, size in right.rows]
            if sum(size < max(error / TOLERANCE, _MODERATE) for size in sizes) < len(sizes) - 1:
                return True
    return False


def _is_a_special_case(agreement: Comparison, disagreement: Comparison) -> bool:
    """Whether the search went far from the inputs that the code suggests, to smaller ones."""
    special, usual = (c.trial.experiment.strangeness for c in (agreement, disagreement))
    return usual <= 1 and special > usual + 1 and is_smaller(agreement, disagreement)


def on_several_samples(agreement: Comparison) -> Comparison:
    """The same comparison on a batch, if a layer that agrees on one sample is written for one.

    The batch goes to as few inputs as leave each gradient shaped like its variable, so that the
    others are shared by the samples. Only there does a sum over the samples differ from a mean.
    """
    trial = agreement.trial
    specs = trial.experiment.specs.items() if trial.upstreams else ()
    arrays = {p: s for p, s in specs if isinstance(s, Array) and s.shape and p[0] <= trial.forward}
    paths = sorted(arrays, key=lambda path: trial.role_of(path) != "X")[:_MOST_ARRAYS]
    shape = arrays[paths[0]].shape if paths else ()
    is_flat = len(shape) == 1
    size = min({*range(4, 99)} - {size for array in arrays.values() for size in array.shape})
    for axis in [0] if is_flat else [k for k in (0, 1) if shape[k : k + 1] == (1,)]:
        alike = [p for p in paths[1:] if is_flat or arrays[p].shape[axis : axis + 1] == (1,)]
        # Flat inputs that all take the batch share nothing, so their rank stays a free choice.
        most = len(alike) + (not is_flat or len(trial.variables(0)) > len(paths))
        for others in (some for count in range(most) for some in combinations(alike, count)):
            change: Specs = {}
            for path in (paths[0], *others):
                old = arrays[path].shape
                new = (*old[:axis], size, *old[axis + (not is_flat) :])
                change[path] = replace(arrays[path], shape=new)
            if found := _changed(agreement, change):
                return _changed(found, _shaped_like_gradients(found)) or found
    return agreement


def _changed(comparison: Comparison, change: Specs) -> Comparison | None:
    """On other shapes, if each gradient is there too, and is right or off by a factor."""

    def pairs(own: Comparison) -> set[tuple[Path, Path]]:
        return {(link.claim, link.variable) for link in own.agreed + own.opposed}

    trial = comparison.trial
    other = Trial(trial.experiment.changed(change), trial.forward, trial.roles)
    with suppress(Failure):
        if change and pairs(comparison) <= pairs(compare(other, *GLANCE)):
            found = compare(other, *CAREFULLY)
            is_explained = found.rank.agreed and found.rank.explained
            return found if found.is_agreement or is_explained else None
    return None


def _shaped_like_gradients(comparison: Comparison) -> Specs:
    """A row whose gradient is flat was meant to be flat."""
    specs, change = comparison.trial.experiment.specs, Specs()
    for link in comparison.agreed:
        spec, shape = specs.get(link.variable), link.claims[link.seeds[0]].shape
        if isinstance(spec, Array) and spec.shape == (1, *shape):
            change[link.variable] = replace(spec, shape=shape)
    return change


def is_smaller(first: Comparison, second: Comparison) -> bool:
    """Whether the first has fewer axes that are longer than 1, or fewer different sizes."""
    own, other = (
        [size for array in _arrays(c.trial.experiment) for size in array.shape if size > 1]
        for c in (first, second)
    )
    return len(own) < len(other) or len({*own}) < len({*other})


def is_for_one(agreement: Comparison, disagreement: Comparison) -> bool:
    """Whether code agrees for one sample or at a few sizes, though it runs as well on others."""
    single, several = (_arrays(c.trial.experiment) for c in (agreement, disagreement))
    is_plain = disagreement.trial.experiment.strangeness <= 1 and not disagreement.misshapen
    is_a_row = any(len(array.shape) == 2 and array.shape[0] == 1 for array in single[:2])
    least, most = (max(map(_rank, arrays), default=0) for arrays in (single, several))
    is_one = least < most and (is_a_row or not least)
    kinds = [[(a.kind, sorted(a.shape)) for a in arrays] for arrays in (single, several)]
    forms = [[(a.kind, _rank(a)) for a in arrays] for arrays in (single, several)]
    is_resized = forms[0] == forms[1] and kinds[0] != kinds[1]
    is_special = is_resized or is_one or _is_a_special_case(agreement, disagreement)
    if not is_plain or disagreement.trial.is_blind or not is_special:
        return False
    with suppress(Failure):
        return bool(compare(disagreement.trial, *CAREFULLY).opposed)
    return False


def is_degenerate(experiment: Experiment) -> bool:
    """Whether it has a square matrix, or no matrix at all."""
    arrays = _arrays(experiment)
    is_square = any(len(a.shape) == 2 and a.shape[0] == a.shape[1] > 1 for a in arrays)
    return is_square or all(_rank(array) < 2 for array in arrays)


def _arrays(experiment: Experiment) -> list[Array]:
    return [spec for spec in experiment.specs.values() if isinstance(spec, Array)]


def _rank(array: Array) -> int:
    return sum(size > 1 for size in array.shape)


@lru_cache(maxsize=4)
def _has_a_known_mistake(trial: Trial, is_deep: bool) -> bool:
    """A missing path is none, since code for one sample misses those between samples."""
    with suppress(Failure):
        links = compare(trial, *CAREFULLY).opposed
        found = (Diagnosis(trial, link, is_deep).mistake.name for link in links)
        return any(name not in (None, "always-zero", "missing-path") for name in found)
    return False


def _is_narrowed(agreement: Comparison) -> bool:
    """Whether a variable is kept between 0 and 1, though the code is as finite outside."""
    experiment = agreement.trial.experiment
    words = set().union(*(routine.words for routine in experiment.routines))
    if words & _NEED_A_DOMAIN and words & _CLIP:
        return False  # it is finite outside its domain only because it clips
    for link in agreement.agreed:
        spec = experiment.specs.get(link.variable)
        if isinstance(spec, Array) and spec.kind != "real":
            wider = experiment.changed({link.variable: Array(spec.shape)})
            trial = Trial(wider, agreement.trial.forward)
            outputs = (a for s in range(3) for a in trial.outputs(trial.point(s), s).values())
            with suppress(Failure):
                if all(np.isfinite(array).all() for array in outputs):
                    return True
    return False
