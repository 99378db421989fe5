"""Names the change to the true derivative that reproduces a wrong one."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from proofs.checker.consistency.altered_forward import alterations
from proofs.checker.consistency.differences import entrywise
from proofs.checker.consistency.links import TOLERANCE, Link, measured
from proofs.checker.consistency.rewriting import adding_at_every_index
from proofs.checker.consistency.trials import Trial
from proofs.checker.inputs.experiment import Failure, Values
from proofs.checker.inputs.specs import Number, Path

_MOST_ENTRIES = 120
_WRONG_POWERS = {
    1: "has an extra factor",
    -1: "lacks the factor",
    2: "is multiplied, where it should be divided, by",
    -2: "is divided, where it should be multiplied, by",
}


class Mistake(NamedTuple):
    name: str | None
    text: str  # it follows the name of the output


REPEATED_INDICES = Mistake("repeated-indices", "adds only once where an index is repeated")


def is_close(first: Any, second: Any) -> bool:
    size = abs(first).max() + abs(second).max()
    return bool(size > 1e-9 and np.all(abs(first - second) <= 2 * TOLERANCE * size))


def multiple(got: Any, basis: Any) -> float | None:
    """The constant that makes one the other, if there is one."""
    if not abs(basis).max() > 1e-9:
        return None
    ratio = float(got @ basis / (basis @ basis))
    return (
        0.0
        if abs(got).max() < 1e-7 * abs(basis).max()
        else ratio
        if is_close(got, ratio * basis)
        else None
    )


class Diagnosis:
    """Of one claim that does not agree, at the seed where it is furthest off."""

    def __init__(self, trial: Trial, link: Link, is_deep: bool = True) -> None:
        self.is_deep = is_deep  # whether to try altering the forward pass, which is slow
        self.trial, self.link, self.seed = trial, link, link.worst_seed
        self.values = trial.point(self.seed)
        self.x = self.values[link.variable]
        count = min(self.x.size, _MOST_ENTRIES)
        self.entries = np.linspace(0, self.x.size - 1, count).round().astype(int)
        self.is_matrix = link.form in ("matrix", "blocks")

    def at(self, values: Values) -> tuple[Any, Any]:
        """Some entries of the claim, and of the true derivative."""
        trial, link = self.trial, self.link
        claim = link.offered(trial.claims(self.seed, values), values)

        def output(x: Any) -> Any:
            return trial.outputs(values | {link.variable: x}, self.seed)[link.output]

        columns = entrywise(output, self.x, self.entries)
        if not self.is_matrix:
            self.columns = columns
            if self.is_for_classes:
                return claim.ravel()[self.entries], self.diagonal
            return claim.ravel()[self.entries], link.scale * columns.sum(axis=0)
        if link.form == "blocks":
            claim = np.einsum("ijk,il->ijlk", claim, np.eye(len(claim)))
        return claim.reshape(-1, self.x.size)[:, self.entries].ravel(), columns.ravel()

    @cached_property
    def both(self) -> tuple[Any, Any]:
        return self.at(self.values)

    def worst_entry(self) -> tuple[str, float, float]:
        """Its index, what the claim has there, and what it should have."""
        got, true = self.both
        place = int(np.argmax(np.nan_to_num(abs(got - true), nan=np.inf)))
        row, column = divmod(place, len(self.entries))
        index: Any = (
            (row, column)
            if self.is_matrix
            else np.unravel_index(self.entries[column], self.x.shape)
        )
        return (
            f"[{', '.join(map(str, index))}]" * (self.x.size > 1),
            float(got[place]),
            float(true[place]),
        )

    @cached_property
    def mistake(self) -> Mistake:
        unnamed = Mistake(None, "is not the derivative of {output} in {variable}")
        try:
            return next(self._explanations(), unnamed)
        except (Failure, KeyError, ValueError):
            return unnamed

    def _explanations(self) -> Iterator[Mistake]:
        link = self.link
        if link.mistaken_for:
            other = self.trial.name_of(link.mistaken_for)
            yield Mistake("swapped", f"is the derivative in {other}, and not in {{variable}}")
        if link.is_step and link.direction:
            yield Mistake("sign", "goes uphill: the gradient of {output} has the wrong sign in it")
        if link.ratio is not None:
            yield self._of_scale(link.ratio / link.scale)
        got, true = self.both
        if not np.isfinite(got).all():
            yield Mistake(None, "is not finite at ordinary inputs")
        specs = self.trial.experiment.specs
        settings = [p for p in specs if isinstance(specs[p], Number) and p != link.variable]
        in_terms = [m for p in settings * (not link.is_step) for m in self._of_setting(p)]
        yield from (mistake for mistake in in_terms if mistake.name != "penalty-form")
        if self.is_diagonal:
            yield Mistake("diagonal-only", "has only the diagonal of the Jacobian of {output}")
        if len(got) == self.x.size > 2 and is_close(np.sort(got), np.sort(true)):
            yield Mistake(
                "transposed",
                "has the right entries in the wrong places, as when a block is transposed",
            )
        if self._drops_repeated_indices:
            yield REPEATED_INDICES
        is_telling = self.is_deep and (got.any() or self.trial.routine is not self.trial.partner)
        for name, text in (
            alterations(self.trial, self.seed, self._is_reproduced) if is_telling else ()
        ):
            yield Mistake(name, text)
        yield from in_terms  # only which term is wrong
        if (
            self.x.ndim
            and not self.is_matrix
            and not link.is_step
            and (ratio := multiple(got - true, self.x.ravel()[self.entries]))
            and is_close(got - ratio * self.x.ravel()[self.entries], true)
            and not is_close(got, self.x.ravel()[self.entries])
        ):
            yield Mistake(
                "penalty-scale",
                f"is off by {ratio:.3g} times {{variable}}, as with a wrong penalty",
            )

    @property
    def _drops_repeated_indices(self) -> bool:
        if not any(isinstance(node, ast.AugAssign) for node in self.trial.routine.nodes):
            return False
        with adding_at_every_index(self.trial.routine), suppress(Failure):
            claim = self.link.offered(self.trial.claims(self.seed, self.values), self.values)
            return not self.is_matrix and is_close(claim.ravel()[self.entries], self.both[1])
        return False

    def _is_reproduced(self, seed: int) -> bool:
        return measured(self.trial, self.link, seed).agrees

    @property
    def is_for_classes(self) -> bool:
        """Whether a booster's gradients keep their sum, so that only the diagonal can be meant."""
        is_flat = self.link.is_flat and not self.is_matrix and self.x.squeeze().ndim == 2
        return is_flat and self.trial.is_booster and len(self.columns) == self.x.size

    @property
    def diagonal(self) -> Any:
        return self.columns[self.entries, np.arange(len(self.entries))]

    @property
    def is_diagonal(self) -> bool:
        """Whether it is a multiple of the Jacobian's diagonal, where that is not all there is."""
        got, true = self.both
        if self.is_matrix or len(self.columns) != self.x.size or self.x.size == 1:
            return False
        return bool(multiple(got, self.diagonal)) and not is_close(self.diagonal, true)

    @property
    def is_through_a_link(self) -> bool:
        """Whether it is the derivative in the scores behind probabilities, as p - y is."""
        got, true = self.both
        if self.is_matrix or len(got) < self.x.size or not 0 < self.x.min() < self.x.max() < 1:
            return False
        p, t = self.x, true.reshape(self.x.shape)
        chained = [
            t * p * (1 - p),
            *(p * (t - (p * t).sum(axis, keepdims=True)) for axis in range(p.ndim)),
        ]
        ratios = (multiple(got, own.ravel()) for own in chained)
        return any(
            ratio and (math.isclose(ratio, 1, rel_tol=0.01) or self.count(ratio))
            for ratio in ratios
        )

    def count(self, ratio: float) -> int | None:
        """The size of an axis, or of a whole array, that a ratio equals."""
        shapes = [value.shape for value in self.values.values()]
        sizes = {size for shape in shapes for size in (*shape, math.prod(shape)) if size > 2}
        return next((size for size in sizes if math.isclose(ratio, size, rel_tol=0.002)), None)

    def _of_scale(self, ratio: float) -> Mistake:
        if abs(ratio) < 1e-9:
            return Mistake("always-zero", "is always 0, but {output} changes with {variable}")
        if math.isclose(ratio, -1, rel_tol=0.002):
            return Mistake("sign", "has the wrong sign")
        also = ", and has the wrong sign" * (ratio < 0)
        if size := self.count(abs(ratio)):
            return Mistake(
                "missing-1/n",
                f"is a sum where a mean is due: it is not divided by the size {size}{also}",
            )
        if size := self.count(1 / abs(ratio)):
            return Mistake(
                "extra-1/n",
                (
                    f"is a mean where a sum is due: it is divided by the size {size} once too "
                    f"often{also}"
                ),
            )
        return Mistake(
            "constant-factor",
            f"is off by a constant factor: it is {ratio:.4g} times the derivative of {{output}}"
            + also,
        )

    @property
    def _is_of_an_activation(self) -> bool:
        """Whether the forward computation maps one array to another, and so has no penalty."""
        is_alone = sum(value.ndim > 0 for value in self.values.values()) == 1
        return is_alone and len(getattr(self, "columns", ())) > 1

    def _of_setting(self, path: Path) -> Iterator[Mistake]:
        """Where all is right without a setting, the mistake is in the term that it multiplies."""
        name, (got, true) = self.trial.name_of(path), self.both
        if (ratio := multiple(got, true)) and abs(ratio - 1) > 0.01:  # or 1 - eps would fit
            value = float(self.values[path])
            for (factor, text), (power, verb) in product(
                ((value, name), (1 - value, f"1 - {name}")), _WRONG_POWERS.items()
            ):
                if math.isclose(ratio, factor**power, rel_tol=0.002):
                    yield Mistake("parameter", f"{verb} {text}")
        try:
            bare, due = self.at(self.values | {path: np.asarray(0.0)})
        except Failure:
            return
        if not is_close(bare, due):
            return
        term, true_term = got - bare, true - due
        ratio = multiple(term, true_term)
        if self.trial.role_of(path) == "rate":
            yield Mistake("early-update", "is computed from weights that were already updated")
        elif self._is_of_an_activation:
            yield Mistake("parameter", f"is wrong in how it uses {name}")
        elif abs(true_term).max() < 1e-7 * abs(term).max():
            yield Mistake(
                "extra-penalty", f"has a penalty in {name}, but {{output}} has none on {{variable}}"
            )
        elif ratio == 0:
            yield Mistake("missing-penalty", f"lacks the derivative of the penalty in {name}")
        elif ratio and math.isclose(ratio, -1, rel_tol=0.01):
            yield Mistake("penalty-sign", f"has the wrong sign in the penalty in {name}")
        elif ratio:
            yield Mistake(
                "penalty-scale", f"has {ratio:.4g} times the derivative of the penalty in {name}"
            )
        elif (both := (abs(term) > 1e-7) & (abs(true_term) > 1e-7)).any() and is_close(
            term[both], true_term[both]
        ):
            yield Mistake(
                "penalised-coordinates", "penalises other entries of {variable} than {output} does"
            )
        else:
            yield Mistake("penalty-form", f"is wrong in the term that {name} multiplies")
