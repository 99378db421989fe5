"""The first step of training, beside the derivatives of everything that its round computes."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from types import CodeType
from typing import Any

import numpy as np

from proofs.checker.consistency.differences import entrywise
from proofs.checker.consistency.purpose import Loop, draws_samples
from proofs.checker.consistency.recognition import linear_losses, network_losses
from proofs.checker.consistency.training_round import CALLED, NETWORK, USUAL, Round
from proofs.checker.consistency.trials import shaken
from proofs.checker.discover import model_names
from proofs.checker.inputs.experiment import Experiment, Failure, Values, profiled
from proofs.checker.inputs.specs import Number, Path

_RATE = 2e-4
_ENTRIES = 6  # that are sampled from each array of weights


class TrainingStep:
    """The first round of training on some inputs, as a function of the weights."""

    def __init__(self, experiment: Experiment, seed: int, skipped: int = 0) -> None:
        self.seed, self.skipped = seed, skipped
        self.experiment, self.values = experiment, experiment.values(seed)
        self.routine = experiment.routines[-1]
        first = self._shortened(self.round({}))
        self.start = {
            p: shaken(first.before[p], p, seed) for p in first.moved if not _is_a_counter(first, p)
        }
        if any(array.size > 1 for array in self.start.values()):
            self.start = {p: a for p, a in self.start.items() if a.size > 1 or is_a_weight(p)}
        self.start = {path: self.start[path] for path in self._kept()} if skipped else self.start
        self.start = {path: array for path, array in self.start.items() if self._matters(path)}
        self.base = self.round(self.start)

    def round(self, weights: Values) -> Round:
        watcher = Round(self.routine, weights, skipped=self.skipped)
        return self.experiment.run(self.values, invoke=watcher).results[-1]

    @cached_property
    def has_batches(self) -> bool:
        """Whether its round may see only some of the samples, or take a step for each few."""
        nodes = ast.walk(self.base.loop or self.routine.node)
        return draws_samples(self.routine) or sum(isinstance(node, Loop) for node in nodes) > 1

    @cached_property
    def executed(self) -> set[CodeType]:
        """The code that its round runs."""
        found: set[CodeType] = set()
        with suppress(Failure):
            profiled(lambda frame, *_: found.add(frame.f_code), lambda: self.round(self.start))
        return found

    def _shortened(self, first: Round) -> Round:
        """With a tiny learning rate, which is the setting that the step is proportional to."""
        for path, spec in self.experiment.specs.items():
            if isinstance(spec, Number) and spec.size > _RATE:
                values = self.values
                self.values = values | {path: np.asarray(_RATE)}
                with suppress(Failure):
                    short, share = self.round({}), _RATE / float(values[path])
                    sizes = (
                        (abs(own.after[p] - own.before[p]).max() for own in (short, first))
                        for p in short.moved
                        if p in first.moved
                    )
                    if any(new < 10 * share * old for new, old in sizes):
                        return short
                self.values = values
        return first

    def _kept(self) -> list[Path]:
        """What a round only moves a little. The rest it computes afresh, for the next round."""
        held = self.experiment.run(self.values, invoke=Round(self.routine)).results[-1].before
        start = {p: np.asarray(1.3 * array + 0.1) for p, array in self.start.items() if p in held}
        after, norm = self.round(start).after, np.linalg.norm
        return [p for p, array in start.items() if norm(after[p] - array) < 0.02 * norm(array)]

    def _matters(self, path: Path) -> bool:
        """A weight decides the steps. A history is overwritten, and a velocity is left at rest."""
        with suppress(Failure):
            first, second = (
                self.round(self.start | {path: self.start[path] + k}) for k in (0, 0.01)
            )
            old, new = (own.after[path] - own.before[path] for own in (first, second))
            is_overwritten = np.allclose(
                first.after[path][old != 0], second.after[path][old != 0], 0, 1e-12
            )
            is_averaged = old.size > 1 and np.ptp(new - old) < 1e-14 and abs(new - old).max() > 1e-5
            # A hinge's step does not change with its weights, though its loss does.
            is_idle = not is_a_weight(path) and np.allclose(old, new, 0, 1e-14)
            return not (is_overwritten or is_averaged or is_idle)
        return False

    @cached_property
    def entries(self) -> dict[Path, Any]:
        counts = {p: a.size if a.size <= 2 * _ENTRIES else _ENTRIES for p, a in self.start.items()}
        return {
            p: np.linspace(0, self.start[p].size - 1, n).round().astype(int)
            for p, n in counts.items()
        }

    def sampled(self, arrays: Values) -> Any:
        return np.concatenate(
            [arrays[path].ravel()[entries] for path, entries in self.entries.items()]
        )

    def by_array(self, sampled: Any) -> Values:
        """Sampled entries, apart for each array of weights."""
        ends = np.cumsum([len(entries) for entries in self.entries.values()])[:-1]
        return dict(zip(self.entries, np.split(sampled, ends), strict=True))

    def change(self, own: Round) -> Any:
        return self.sampled(own.after) - self.sampled(own.before)

    def change_on(self, experiment: Experiment) -> Any:
        """Its step from the same weights, on the arrays of another experiment."""
        other, arrays = copy.copy(self), experiment.values(self.seed).items()
        other.values = self.values | {path: array for path, array in arrays if array.ndim}
        return self.change(other.round(self.start))

    def descent(self, own: Round) -> Any:
        """The step; in Newton's method, the gradient that it was made from."""
        change = self.change(own)
        return self.hessian(own) @ change if self.hessian(own) is not None else change

    def hessian(self, own: Round) -> Any:
        size = sum(array.size for array in self.start.values())
        fitting = [
            m for m in own.matrices if m.shape == (size, size) and size == len(self.change(own))
        ]
        return fitting[-1] if fitting else None

    def _numbers(self, own: Round) -> Values:
        found = {
            p: a.ravel() for p, a in own.results.items() if a.size == 1 and p not in self.start
        }
        usual = linear_losses(own.before, list(self.start))
        if len(self.start) > 2 or sum(a.ndim > 1 for a in self.start.values()) > 1:
            outputs = {p: a for p, a in own.results.items() if p not in self.start}
            labels = {path: own.after[path] for path in self._labels if path in own.after}
            usual |= {(*key, NETWORK): v for key, v in network_losses(outputs, labels).items()}
        return (
            found
            | {(USUAL, *key): np.ravel(value) for key, value in usual.items()}
            | {(): self.descent(own)}
        )

    @cached_property
    def _labels(self) -> list[Path]:
        """The arrays that may be labels, since other weights leave them as they are."""
        held, other = self.base.after, self.round({p: -a for p, a in self.start.items()}).after
        return [p for p, a in held.items() if a.ndim and np.array_equal(a, other.get(p, ()))]

    @cached_property
    def numbers(self) -> Values:
        return self._numbers(self.base)

    def _by(self, start: Values, path: Path) -> Callable[[Any], Any]:
        """Those numbers in a row, as a function of one array of weights."""

        def at(weights: Any) -> Any:
            found = self._numbers(self.round(start | {path: weights}))
            return np.concatenate([found.get(key, np.nan * v) for key, v in self.numbers.items()])

        return at

    @cached_property
    def derivatives(self) -> Values:
        """In the sampled weights, of each number that the round computes. `()` is for the step."""
        start, base = self.start, self.numbers
        rows = np.hstack(
            [entrywise(self._by(start, p), start[p], e) for p, e in self.entries.items()]
        )
        found = {key: rows[place] for place, key in enumerate(base) if key}
        found = {
            key: row
            for key, row in found.items()
            if np.isfinite(row).all() and abs(row).max() > 1e-7
        }
        return found | {(): rows[len(base) - 1 :]}

    @cached_property
    def without_features(self) -> Values:
        """The same derivatives where every feature is 0."""
        tables = {p: a for p, a in self.values.items() if a.ndim and is_of_features(p)}
        tables = tables or {p: a for p, a in self.values.items() if a.squeeze().ndim > 1}
        features = {path: 0 * table for path, table in tables.items()}
        blank = copy.copy(self)
        blank.values = self.values | features
        del blank.derivatives
        with suppress(Failure, KeyError, ValueError):
            return blank.derivatives if features else {}
        return {}

    def scaled(self, key: Path, scale: float) -> float:
        """A number that the round computes, from weights that many times as large."""
        own = self.round({path: scale * weights for path, weights in self.start.items()})
        return float(np.sum(own.results.get(key, 0)))

    def follows(self, gradient: Any) -> int:
        """-1 for straight down it, but for a decay of the weights; 1 for straight up; else 0."""
        step, weights = self.descent(self.base), self.sampled(self.start)
        masks = [np.zeros(len(step)), np.ones(len(step)), np.arange(len(step)) > 0]
        masks += [
            np.concatenate(
                [
                    np.full(len(e), self.start[p].squeeze().ndim == k)
                    for p, e in self.entries.items()
                ]
            )
            for k in (1, 2)
        ]
        for mask in masks[: 1 if len(step) < 3 else None]:
            for decay in (weights * mask, np.sign(weights) * mask):
                basis = np.column_stack([gradient, decay])
                factors = np.linalg.lstsq(basis, step)[0]
                is_fit = np.linalg.norm(step - basis @ factors) < 0.01 * np.linalg.norm(
                    gradient * factors[0]
                )
                is_apart = abs(cosine(gradient, decay)) < 0.9999  # or either could be the other
                if is_fit and is_apart and factors[1] <= 1e-12:
                    return int(np.sign(factors[0]))
        return 0

    def keeps_pace(self, key: Path) -> bool:
        """Whether the step is the same multiple of a number's gradient at other weights.

        That is asked only where its direction stays the same, as it does for one weight or one
        sample, whatever the loss.
        """
        has_decay = abs(cosine(self.descent(self.base), self.derivatives[key])) < 0.9995
        return has_decay or all(
            np.isclose(there.get(key, np.nan), self.derivatives[key][entry] * growth, 0.02, 0)
            for entry, growth, there in self._elsewhere
        )

    @cached_property
    def _elsewhere(self) -> list[tuple[int, float, Values]]:
        """At two points uphill: the step's largest entry, its growth, and the derivatives there."""
        near, after, found = self.descent(self.base), self.base.after, []
        entry = int(abs(near).argmax())
        path, place = [(p, e) for p, own in self.entries.items() for e in own][entry]
        for length in (0.2, 0.5):
            other = {
                p: np.asarray(w - length * np.sign(after[p] - w)) for p, w in self.start.items()
            }
            far = self.descent(self.round(other))
            if abs(cosine(near, far)) > 0.995:
                column = entrywise(self._by(other, path), other[path], [place])[:, 0]
                there = dict(zip(self.numbers, column, strict=False))
                found.append((entry, far[entry] / near[entry], there))
        return found

    def climbing(self, gradient: Any) -> Path | None:
        """The one array of weights that goes straight up it, while the others go straight down."""
        owners = [path for path, entries in self.entries.items() for _ in entries]
        for path in self.start if len(owners) > 3 and not self.follows(gradient) else ():
            signs = np.array([-1 if owner == path else 1 for owner in owners])
            is_plain = signs.sum() > 0 or all(model_names.layer_of(name_of(p)) for p in self.start)
            if is_plain and self.follows(signs * gradient) < 0:
                return path
        return None

    def is_downhill_by_array(self, gradient: Any) -> bool:
        """Whether each array of weights moves down it, if at a pace of its own."""
        steps, gradients = self.by_array(self.change(self.base)), self.by_array(gradient)
        return all(cosine(steps[path], own) < -0.9999 for path, own in gradients.items())

    def left_out(self) -> Iterator[str]:
        """The weights that stay as they are, though they have a gradient as their neighbours do."""
        offered = {
            path[-1]
            for path, g in self.base.given.items()
            if path[0] == CALLED and len(path) > 3 and g.any()
        }
        homes = {
            path[:-1]
            for path in self.start
            if path[1:] and path[-1] in offered and isinstance(path[-1], str)
        }
        still = self.base.before.keys() - {*self.base.moved}
        yield from sorted(
            str(path[-1]) for path in still if path[:-1] in homes and path[-1] in offered
        )

    def offered_gradients(self) -> Iterator[tuple[str, Any]]:
        """What each callee gives that is shaped like the weights."""
        for callee in dict.fromkeys(path[:3] for path in self.base.given if path[0] == CALLED):
            given = {p: a for p, a in self.base.given.items() if p[:3] == callee}
            matched: Values = {}
            for path, weights in self.start.items():
                step = (self.base.after[path] - weights).ravel()
                fitting = [a.ravel() for a in given.values() if a.size == weights.size]
                if fitting:
                    matched[path] = max(
                        fitting, key=lambda a: (round(abs(cosine(a, step)), 3), -cosine(a, step))
                    )
            if len(matched) == len(self.start):
                yield callee[1], self.sampled(matched)


def _is_a_counter(first: Round, path: Path) -> bool:
    old, new = first.before[path], first.after[path]
    return not old.ndim and (new - old in (1, -1) or not np.isfinite(old + new))


def is_a_weight(path: Path) -> bool:
    return model_names.any_role_of(name_of(path)) in ("w", "b")


def is_of_features(path: Path) -> bool:
    return model_names.any_role_of(name_of(path)) == "X"


def is_of_labels(path: Path) -> bool:
    return model_names.any_role_of(name_of(path)) == "y"


def name_of(path: Path) -> str:
    return next(key for key in reversed(path) if isinstance(key, str) and key != "entry").lstrip(
        "."
    )


def cosine(first: Any, second: Any) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-300))
