"""Runs someone's training, a class's `fit` or a plain function, and reads what it learnt."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from proofs.checker.call.array_adapters import pieces_of
from proofs.checker.call.layouts import Layout, label_codings
from proofs.checker.diagnose.reference_loss import Array, Probe
from proofs.checker.discover import names
from proofs.checker.discover.argument_roles import Finder
from proofs.checker.discover.function import Roles, apply, arguments
from proofs.checker.inputs.routines import is_own, plain_function
from proofs.checker.load.seeds import reseed
from proofs.checker.load.time_limits import cpu_limit

_SOFT = ("predict_proba", "predict_prob", "predict_probs", "predict_probability")
_SHAPES = (("n by d", "flat", "flat"), ("n by d", "column", "column"), ("d by n", "column", "row"))
_STEPS = 200  # for a function that takes only one


@dataclass(frozen=True)
class TrainingRun:
    scores: Array | None  # if they can be recovered
    decisions: Array
    changed: bool


def trainers(finder: Finder) -> Iterator[Trainer]:
    submission = finder.submission
    for name, target in submission.objects.items():
        name, _, only = name.partition(".")
        if isinstance(target, type):
            method = next((m for m in ("fit", "train") if _has_own(target, m)), None)
            is_wanted = submission.is_chosen or names.is_model(name, target, finder.truth.name)
            if method and only in ("", method) and is_wanted:
                yield Trainer(f"{name}.{method}", target, method, finder)
        elif finder.is_trainer(name, target):
            if submission.is_chosen or not names.other_loss(name, finder.truth.name):
                yield Trainer(name, target, None, finder)


def _has_own(owner: type, method: str) -> bool:
    """`nn.Module.train` is no training."""
    function = plain_function(getattr(owner, method, None))
    return bool(function and is_own(function))


def _required(roles: Roles, function: Any) -> dict[str, str | float]:
    """Whatever has a default keeps it."""
    wanted = arguments(function)
    return {n: role for n, role in roles.items() if wanted[n].default is wanted[n].empty}


class Trainer:
    def __init__(self, name: str, target: Any, method: str | None, finder: Finder) -> None:
        self.name, self.target, self.method = name, target, method
        self.truth, self.submission = finder.truth, finder.submission
        self.setup = _required(finder.setup(target), target)
        self.roles: Roles = {}
        self._runs: dict[Any, TrainingRun] = {}
        if method:
            fit = getattr(target, method)
            self.roles = _required(finder.setup(fit, skip=1), fit)
            if not {"X", "y"} <= set(self.roles.values()):
                self.roles |= dict(zip(list(arguments(fit))[1:], "Xy", strict=False))

    @property
    def has_pace(self) -> bool:
        """Whether both its number of iterations and its learning rate can be set."""
        functions = [self.target, *([getattr(self.target, self.method)] if self.method else [])]
        settings = {name for function in functions for name in arguments(function)}
        has_count = any(map(names.is_iterations, settings)) or names.is_one_step(self.name)
        return has_count and any(map(names.is_rate, settings))

    @property
    def takes_strength(self) -> bool:
        return "l2" in {*self.setup.values(), *self.roles.values()}

    def layouts(self) -> Iterator[Layout]:
        taken = {*self.setup.values(), *self.roles.values()}
        intercepts = ("absent", "first") if "w" in taken and "b" not in taken else ("apart",)
        ways = [(shape, "numpy") for shape in _SHAPES]
        ways += [(("n by d", "row", "flat"), "numpy")] * ("w" in taken) * len(self.truth.per_class)
        ways += [(_SHAPES[0], "pandas")] * self.submission.uses_frames
        for shape, arrays in ways:
            for intercept in intercepts:
                for labels in label_codings(self.truth):
                    yield Layout(*shape, intercept, labels, arrays=arrays)

    def run(
        self, layout: Layout, problem: Probe, length: float = 1, step: float = 1
    ) -> TrainingRun:
        """With its number of iterations times `length`, and its learning rate times `step`."""
        if (key := (layout, problem.fingerprint, length, step)) not in self._runs:
            self._runs[key] = self._run(layout, problem, length, step)
        return self._runs[key]

    def _run(self, layout: Layout, problem: Probe, length: float, step: float) -> TrainingRun:
        values = layout.values(problem, self.truth, ())
        before = [values[role].copy() for role in "Xy"]
        reseed()
        with cpu_limit(self.submission.call_seconds):
            setup = _adjusted(self.setup, self.target, length, step)
            result = apply(self.target, setup, values)
            if self.method:
                fit = getattr(result, self.method)
                apply(fit, _adjusted(self.roles, fit, length, step), values)
            elif names.is_one_step(self.name):
                for _ in range(int(_STEPS * length)):
                    values |= _carried(result, values, "b" in setup.values())
                    result = apply(self.target, setup, values)
            if self.method or hasattr(result, "predict"):
                scores, decisions = self._of_model(result, before[0], layout, problem)
            else:
                scores = self._of_weights(values["w"] if result is None else result, problem)
                decisions = self._decisions(scores)
        changed = not all(map(np.array_equal, before, (values["X"], values["y"])))
        return TrainingRun(scores, decisions, changed)

    def _decisions(self, scores: Array) -> Array:
        return scores.argmax(axis=1) if self.truth.per_class else scores > 0

    def _of_model(
        self, model: Any, X: Array, layout: Layout, problem: Probe
    ) -> tuple[Array | None, Array]:
        truth = self.truth
        name = next((n for n in (*_SOFT, "predict") if hasattr(model, n)), None)
        stored = _stored_scores(model, problem.X)
        if name is None:
            if stored is None:
                raise AttributeError("there is no predict method, and no weights were found")
            return stored, self._decisions(stored)
        out = np.asarray(getattr(model, name)(X), float)
        out = (out.T if layout.samples == "d by n" else out).reshape(len(problem.y), -1)
        out = out if truth.per_class and out.shape[1] > 1 else out[:, -1]
        if (truth.is_binary or truth.per_class) and np.array_equal(out, np.round(out)):
            if truth.per_class:
                return None, out.argmax(axis=1) if out.ndim == 2 else out
            is_theirs = stored is not None and np.mean((stored > 0) == (out > 0)) > 0.9
            return stored if is_theirs else None, out > 0
        scores = np.log(out) if truth.per_class else truth.score_of(out)
        return scores, self._decisions(scores)

    def _of_weights(self, result: Any, problem: Probe) -> Array:
        """The kindest reading: a number beside the weights may be the intercept or a loss."""
        X, per_class = problem.X, self.truth.per_class
        pieces = [np.squeeze(piece) for _, piece in pieces_of(result)]
        pieces += [piece[-1] for piece in pieces if piece.ndim > 1 + len(per_class)]  # a history
        intercepts = [0, *(piece for piece in pieces if piece.shape == per_class)]
        readings = []
        for w in (*pieces, *(piece.T for piece in pieces if per_class)):
            if w.shape == problem.w.shape:
                readings += [X @ w + b for b in intercepts]
            elif w.shape == (X.shape[1] + 1, *per_class):
                readings += [X @ w[1:] + w[0], X @ w[:-1] + w[-1]]
        if not readings:
            raise ValueError("it returns no weights")
        losses = [self.truth(0, z, problem.y, {}).mean() for z in readings]
        return readings[np.argmin(np.nan_to_num(losses, nan=np.inf))]


def _adjusted(roles: Roles, function: Any, length: float, step: float) -> Roles:
    given: dict[str, Any] = {name: a.default for name, a in arguments(function).items()}
    given |= roles
    counts = {
        n: int(v * length) for n, v in given.items() if names.is_iterations(n) and type(v) is int
    }
    rates = {n: v * step for n, v in given.items() if names.is_rate(n) and type(v) in (int, float)}
    return {**roles, **counts, **rates}


def _carried(result: Any, values: dict[str, Any], has_intercept: bool) -> dict[str, Any]:
    """The weights that one step hands to the next."""
    pieces = [piece for _, piece in pieces_of(result)]
    return {
        role: next((p for p in pieces if p.size == np.size(values[role])), values[role])
        for role in "wb"[: 1 + has_intercept]
    }


def _stored_scores(model: Any, X: Array) -> Array | None:
    """From the weights that a fitted model keeps, if their names say which they are."""
    kept = {names.role_of(name): value for name, value in getattr(model, "__dict__", {}).items()}
    try:
        w, b = (np.ravel(np.asarray(v, float)) for v in (kept["w"], kept.get("b", 0.0)))
        return X @ w[1:] + w[0] if len(w) == X.shape[1] + 1 else X @ w + b
    except (KeyError, TypeError, ValueError):
        return None
