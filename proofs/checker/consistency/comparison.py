"""Works out which output is the derivative in which input, and which only should be."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from proofs.checker.consistency.links import TOLERANCE, Link, measure
from proofs.checker.consistency.trials import CHANGE, IMPLIED, WEIGHTED, Autodiff, Trial
from proofs.checker.discover import model_names, names
from proofs.checker.inputs.earlier_calls import returned
from proofs.checker.inputs.experiment import STATE, Values
from proofs.checker.inputs.specs import Number, Path
from proofs.checker.load.assignments import variables_in

GLANCE, CAREFULLY = ((0,), 2), ((0, 1, 2, 3), 2)  # the seeds, and the directions at each


class Rank(NamedTuple):
    """How well some inputs suit the code. Each field counts claims."""

    agreed: int
    explained: int  # they are off by a factor, or belong to another variable
    named: int  # they are wrong, and named for their variable
    has_any: bool


@dataclass(eq=False)
class Comparison:
    trial: Trial
    agreed: list[Link]
    opposed: list[Link]
    unread: list[Path]  # claims that are shaped like no variable
    rejected: list[Link] = field(default_factory=list)
    is_careful: bool = False
    is_for_one: bool = False  # it agrees for a single sample or at some sizes, but not at others

    @property
    def rank(self) -> Rank:
        agreed = sum(not link.is_flat for link in self.agreed)
        explained = sum(
            bool(link.ratio or link.mistaken_for or (link.is_step and link.direction))
            for link in self.opposed
        )
        return Rank(
            agreed,
            explained,
            sum(link.is_named for link in self.opposed),
            bool(self.opposed and not agreed),
        )

    @cached_property
    def misshapen(self) -> list[Path]:
        """The claims that are named for an array, and do not have its shape."""
        trial, linked = self.trial, {link.variable for link in self.agreed + self.opposed}
        arrays = [
            p
            for p, a in trial.point(0).items()
            if a.ndim and p not in linked and (p[0] == STATE or p[0] <= trial.forward)
        ]
        named = [
            c for c in self.unread if c[0] == STATE or model_names.differentiated(trial.name_of(c))
        ]
        found = [
            c
            for c in named
            if any(is_named_for(trial.name_of(c), trial.name_of(p)) for p in arrays)
        ]
        if trial.upstreams and trial.is_blind and arrays:  # a layer returns nothing but gradients
            return found or [
                claim for claim in self.unread if claim[:-1] == (trial.experiment.last,)
            ]
        return found

    @property
    def is_agreement(self) -> bool:
        return bool(self.rank.agreed) and not self.opposed and not self.misshapen


def compare(trial: Trial, seeds: Sequence[int], directions: int) -> Comparison:
    """Raises `Failure` if the code does."""
    first = trial.outputs(trial.point(seeds[0]), seeds[0])
    claims = trial.claims(seeds[0], trial.point(seeds[0]))
    is_finite = all(np.isfinite(array).all() for array in first.values())
    links = list(_links(trial, first, claims, trial.variables(seeds[0]))) if is_finite else []
    for seed in seeds if links else ():
        outputs = first if seed == seeds[0] else trial.outputs(trial.point(seed), seed)
        if all(np.isfinite(array).all() for array in outputs.values()):
            offered = claims if seed == seeds[0] else trial.claims(seed, trial.point(seed))
            measure(trial, links, outputs, offered, seed, directions)
    links = [link for link in links if link.rows]
    # Which output is the loss is not known, but a function's gradients are all of one output.
    orders = [
        [k for k in links if (k.output in claims and first[k.output].size > 1) == second]
        for second in (False, True)
    ]
    agreed: list[Link] = []
    opposed: list[Link] = []
    for own in orders:
        taken = {link.claim for link in agreed}
        readings = [
            _read(
                trial,
                {p: a.size for p, a in first.items()},
                [link for link in own if link.output == output and link.claim not in taken],
            )
            for output in dict.fromkeys(link.output for link in own)
        ]
        if readings:
            best = max(readings, key=lambda reading: reading.rank)
            settled = {link.claim for link in best.agreed}
            opposed = [link for link in opposed if link.claim not in settled]
            is_extra = bool(agreed or opposed)
            doubted = [
                k for k in best.opposed if not is_extra or _is_a_hessian(k, agreed + opposed)
            ]
            agreed, opposed = agreed + best.agreed, opposed + doubted
    if agreed and model_names.claims_a_derivative(trial.partner.own_name):
        # Of a gradient in several parts, each second derivative is that of its own part.
        off = {(link.claim, link.variable) for link in opposed}
        own = [k for k in links if (k.claim, k.variable) in off and k.agrees and not k.is_flat]
        agreed, opposed = agreed + own, [k for k in opposed if all(k.claim != o.claim for o in own)]
    used = {path for link in agreed + opposed for path in (link.claim, link.output)}
    unread = [path for path in claims if path not in used and _may_be_a_derivative(trial, path)]
    if opposed and not agreed and trial.upstreams and not trial.is_linear_in_upstream():
        opposed = []
    return Comparison(trial, agreed, opposed, unread, links, len(seeds) > 1)


def _is_a_hessian(link: Link, gradients: Sequence[Link]) -> bool:
    is_of_one = any((g.claim, g.variable) == (link.output, link.variable) for g in gradients)
    return is_of_one and all(link.claim != g.claim for g in gradients)


def _links(trial: Trial, outputs: Values, claims: Values, variables: Values) -> Iterator[Link]:
    """Every hypothesis that the shapes allow."""
    is_together = trial.routine is trial.partner and not isinstance(trial, Autodiff)
    for (claim, g), (output, y) in product(claims.items(), outputs.items()):
        if (
            is_together
            and y.size == 1
            and model_names.differentiated(trial.name_of(output))
            and g.size > 1
        ):
            continue  # it is db, and no loss
        if (
            claim == output
            or (STATE, *output) == claim
            or (is_together and not _may_follow(claim, g, output, y))
        ):
            continue
        if claim[0] in (CHANGE, "gradient"):
            if claim[1] in variables and (claim[0] != CHANGE or trial.routine.moves_weights):
                form = "step" if claim[0] == CHANGE else "gradient"
                yield Link(
                    claim,
                    output,
                    claim[1],
                    form,
                    is_named=form == "gradient",
                    is_scalar=g.size == 1,
                )
            continue
        fitting = [path for path, x in variables.items() if x.size == g.size]
        for path, x in variables.items():
            forms = []
            if path in fitting and not (
                _is_setting(trial, path) and x.size == y.size == 1 and is_together
            ):
                forms = ["gradient", "new weights"][
                    : 1 + (y.size == 1 and trial.routine.moves_weights)
                ]
            if y.size > 1 and x.size > 1 and g.size == x.size * y.size:
                forms = ["matrix"]
            elif x.ndim == 2 and y.shape == x.shape and g.shape == (*x.shape, x.shape[1]):
                forms = ["blocks"]
            for form in forms:
                is_named = is_named_for(trial.name_of(claim), trial.name_of(path))
                yield Link(claim, output, path, form, is_named=is_named, is_scalar=x.size == 1)
        if not fitting and g.squeeze().ndim == 1 and y.size == 1:
            yield from _unrolled(
                claim,
                output,
                g.size,
                {p: x for p, x in variables.items() if not _is_setting(trial, p)},
            )


def _may_follow(claim: Path, g: Any, output: Path, y: Any) -> bool:
    """Of two results of one call: a derivative of a number, or a Hessian after a gradient."""
    return y.size == 1 or (
        len(claim) == 2 and str(claim) > str(output) and g.size in (y.size, y.size**2)
    )


def _is_setting(trial: Trial, path: Path) -> bool:
    return isinstance(trial.experiment.specs.get(path), Number)


def _unrolled(claim: Path, output: Path, size: int, variables: Values) -> Iterator[Link]:
    paths = list(variables)
    runs = [paths[i:j] for i in range(len(paths)) for j in range(i + 2, len(paths) + 1)]
    for run in runs + [[a, b] for a in paths for b in paths if a != b and [a, b] not in runs]:
        ends = np.cumsum([0, *(variables[path].size for path in run)]).tolist()
        for path, start, end in zip(run, ends, ends[1:], strict=False) if ends[-1] == size else ():
            yield Link(
                claim, output, path, "gradient", slice(start, end), is_scalar=end == start + 1
            )


def is_named_for(claim: str, variable: str) -> bool:
    plain = re.sub(r"[\W_]", "", variable.lower())
    return bool(claim) and plain in (
        model_names.differentiated(claim),
        re.sub(r"[\W_]", "", claim.lower()),
    )


def _read(trial: Trial, sizes: dict[Path, int], links: Sequence[Link]) -> Comparison:
    """Gives each claim a variable of its own: first those that agree, then those that nearly do."""
    if links and links[0].output[0] == IMPLIED:  # a loss that is not written has no fixed scale
        scale = next((link.ratio for link in links if link.ratio and not link.is_scalar), 1)
        for link in links:
            link.scale = scale
    for link in links:  # of a loss for each sample, the sum and the mean are both usual
        count = sizes.get(link.output, 1)
        is_mean = link.ratio and math.isclose(abs(link.ratio) * count, 1, rel_tol=2 * TOLERANCE)
        link.scale = 1 / count if is_mean and len(trial.partner.required) > 1 else link.scale
    has_steps = any(link.is_step and link.direction and not link.is_scalar for link in links)
    links = [
        k for k in links if k.form != "new weights" or (has_steps and (k.direction or k.is_named))
    ]
    found = Comparison(trial, [], [], [])
    claimed: dict[Path, list[Link]] = {}

    def merit(link: Link) -> tuple[Any, ...]:
        is_clear = link.agrees and not (link.is_flat and not link.is_named)
        is_explained = link.ratio is not None or (link.is_step and bool(link.direction))
        role = model_names.any_role_of(trial.name_of(link.variable))
        return (
            is_clear,
            is_explained and bool(link.ratio != 0),
            link.is_named,
            not link.is_flat,
            link.is_step,
            role not in ("X", "y"),
            role == "w",
            link.likeness,
        )

    for link in (link for link in links if link.is_named and not link.agrees and not link.is_flat):
        others = (
            k
            for k in links
            if k.claim == link.claim and k.variable != link.variable and k.agrees and not k.is_flat
        )
        other = next(others, None)  # which is rightly named if layers share their names
        if (
            other
            and not other.is_named
            and any(k.is_named and k.variable == other.variable for k in links)
        ):
            link.mistaken_for = other.variable
    swapped = {link.claim for link in links if link.mistaken_for}
    links = [link for link in links if link.mistaken_for or link.claim not in swapped]
    for link in sorted(links, key=merit, reverse=True):
        siblings = claimed.setdefault(link.claim, [])
        is_free = all(link.part and o.part and not _overlap(link.part, o.part) for o in siblings)
        rivals = [o for o in found.agreed + found.opposed if o.variable == link.variable]
        is_twin = link.agrees and not link.is_flat
        if not is_free or any(not is_twin and o.is_step == link.is_step for o in rivals):
            continue
        if link.agrees:
            found.agreed.append(link)
        elif link.is_off and _is_meant(trial, link, found) and not (rivals and link.is_step):
            found.opposed.append(link)
        else:
            continue
        siblings.append(link)
    return found


def _overlap(first: slice, second: slice) -> bool:
    return first.start < second.stop and second.start < first.stop


def _is_meant(trial: Trial, link: Link, found: Comparison) -> bool:
    """Whether a claim that does not agree may have been meant to, and is not something else."""
    if link.claim[0] in (CHANGE, "gradient"):
        return not link.is_flat or link.claim[0] == "gradient"
    name = trial.name_of(link.claim)
    stem = model_names.differentiated(name)
    is_its_own = (
        trial.routine.maker
        and trial.routine is not trial.partner
        and model_names.claims_a_derivative(trial.routine.own_name)
    )
    is_for_classes = trial.is_booster and trial.point(0)[link.variable].squeeze().ndim == 2
    if (
        link.is_flat
        and not (is_for_classes and "hessian" in names.parts_of(name))  # their gradients sum to 0
        and not (link.is_named and stem)
        and not (is_its_own and len(trial.variables(0)) == 1)
    ):
        return False
    if link.ratio and (stem is not None or link.claim[0] != STATE):
        return not _feeds_output(trial, link)
    if not _may_be_a_derivative(trial, link.claim) or _feeds_output(trial, link):
        return False
    if link.is_named:
        return True
    is_of_another = bool(stem) and stem in _intermediates(trial)
    unclaimed = trial.variables(0).keys() - {other.variable for other in found.agreed}
    if stem and any(is_named_for(name, trial.name_of(path)) for path in unclaimed):
        return False  # it is named for another variable
    is_setting = _is_setting(trial, link.variable) or (link.is_scalar and link.variable[0] == STATE)
    has_others = bool(found.agreed or found.opposed)
    return (
        not is_of_another
        and not (is_setting and stem is None)
        and not (link.is_scalar and stem is None and not has_others)
    )


def _may_be_a_derivative(trial: Trial, claim: Path) -> bool:
    """Whatever is returned may be. What is kept may be only if its name says so."""
    if claim[0] != STATE:
        return claim[0] != CHANGE
    return any(
        isinstance(key, str) and model_names.differentiated(key.lstrip(".")) is not None
        for key in claim[2:]
    )


def _feeds_output(trial: Trial, link: Link) -> bool:
    """Such as the probabilities that are returned beside the loss that is computed from them."""
    if (
        trial.routine is not trial.partner
        or link.output == WEIGHTED
        or link.claim[0] != trial.forward
    ):
        return False
    if link.claim[2:] and link.is_named:  # a table of gradients may name each as its variable
        seed = link.seeds[0]
        return np.array_equal(link.claims[seed], trial.point(seed)[link.variable])
    output, _ = returned(trial.routine, link.output[1:])
    name = trial.name_of(link.claim).partition("[")[0]
    sources = trial.routine.sources(variables_in(output)) if output else set()
    return name in sources and model_names.differentiated(name) is None


def _intermediates(trial: Trial) -> set[str]:
    """What the forward pass computes on its way, spelt as `differentiated` spells it."""
    routines = trial.experiment.routines[: trial.forward + 1]
    nodes = [n for routine in routines for n in routine.nodes]
    stored = (
        getattr(n, "id", None) or getattr(n, "attr", "")
        for n in nodes
        if isinstance(getattr(n, "ctx", None), ast.Store)
    )
    variables = {trial.name_of(path) for path in trial.variables(0)}
    return {
        re.sub(r"[\W_\d]+$|[\W_]", "", name.lower()) + end
        for name in {*stored} - variables
        for end in ("", *"12345", "prev")
    }
