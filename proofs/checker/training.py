"""Judges a class that shows nothing but its `fit`, by what any training must do."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from proofs.checker import names, probes
from proofs.checker.finder import Finder
from proofs.checker.findings import Example, Finding
from proofs.checker.functions import Roles, apply, arguments
from proofs.checker.layouts import Layout
from proofs.checker.limits import TooSlow, cpu_limit
from proofs.checker.readings import reseed
from proofs.checker.source import described
from proofs.checker.truth import Array, Truth

_SAMPLES, _FEATURES = 60, 3
_SECONDS = 5
_LONGER = 20  # times the default number of iterations, before slow training is called wrong
_SOFT = ("predict_proba", "predict_prob", "predict_probs", "predict_probability")
_SHAPES = (("n by d", "flat"), ("n by d", "column"), ("d by n", "row"))


@dataclass(frozen=True)
class Run:
    scores: Array | None  # if they can be recovered
    decisions: Array
    changed: bool


def training_method(owner: Any) -> str | None:
    found = (name for name in ("fit", "train") if callable(getattr(owner, name, None)))
    return next(found, None) if isinstance(owner, type) else None


def _required(roles: Roles, function: Any) -> dict[str, str | float]:
    wanted = arguments(function)
    return {n: role for n, role in roles.items() if wanted[n].default is wanted[n].empty}


class Training:
    def __init__(self, name: str, owner: type, method: str, finder: Finder) -> None:
        self.name, self.owner, self.method = f"{name}.{method}", owner, method
        self.truth, fit = finder.truth, getattr(owner, method)
        # Whatever has a default keeps it.
        self.setup = _required(finder.setup(owner), owner)
        self.roles = _required(finder.setup(fit, skip=1), fit)
        if not {"X", "y"} <= set(self.roles.values()):
            self.roles |= dict(zip(list(arguments(fit))[1:], "Xy", strict=False))
        self.X, self.y = _data(self.truth)
        self.facts: dict[str, str] = {}
        self.notes: list[str] = []

    def findings(self) -> list[Finding]:
        """Under the first layout that leaves none, or else the first that runs."""
        outcomes = []
        for layout in self._layouts():
            try:
                found = list(self._judge(layout))
            except TooSlow:
                return [self._finding("error", "too-slow", "fails: it does not finish")]
            except (Exception, SystemExit) as error:
                found = [self._finding("error", "crash", f"fails: it raises {described(error)}")]
            if not found:
                self.facts = {"X": layout.samples, "y": layout.targets}
                self.facts |= {"labels": layout.labels} if self.truth.is_binary else {}
                return []
            outcomes.append(found)
        self.notes = []
        return min(outcomes, key=lambda found: found[0].kind == "error")

    def _layouts(self) -> Iterator[Layout]:
        codings = ["indices", "one-hot"] if self.truth.per_class else ["as declared"]
        if self.truth.is_binary:
            codings = ["0/1", "-1/+1"][:: 1 if 0 in self.truth.labels else -1]
        for samples, targets in _SHAPES:
            for labels in codings:
                yield Layout(samples, targets=targets, labels=labels)

    def _finding(self, kind: str, mistake: str, text: str, shown: Example | None = None) -> Finding:
        return Finding(kind, mistake, f"{self.name} {text}", "training", shown, function=self.name)

    def _judge(self, layout: Layout) -> Iterator[Finding]:
        self.notes = []
        run = self._train(layout, self.y)
        if run.changed:
            yield self._finding("side-effect", "changed-input", "changes the caller's X or y")
        faults = list(self._faults(layout, run, 1))
        if faults and self._iterations():
            with suppress(TooSlow):
                if not list(self._faults(layout, self._train(layout, self.y, _LONGER), _LONGER)):
                    faults = []
                    self.notes.append(f"{self.name} needs more iterations than its default")
        yield from faults[:1]
        if run.scores is not None and not faults:
            excess = self._loss(run) - self._optimum()
            self.notes.append(f"{self.name} ends {excess:.2g} above the least unpenalised loss")

    def _faults(self, layout: Layout, run: Run, length: float) -> Iterator[Finding]:
        data = {"data": f"{_SAMPLES} noisy samples of {_FEATURES} standardised features"}
        start = self._loss(replace(run, scores=None if run.scores is None else 0 * run.scores,
                                   decisions=np.zeros_like(run.decisions)))  # fmt: skip
        if run.scores is None:
            start = min(start, 0.4)  # of the samples are misclassified; chance gives half
        if not (end := self._loss(run)) < start:
            measure = "loss" if run.scores is not None else "error rate"
            text = f"is wrong: training does not lower the {measure}, as with a wrong sign or step"
            shown = Example(data, end if np.isfinite(end) else str(end), f"less than {start:.6g}")
            yield self._finding("wrong-value", "does-not-learn", text, shown)
        if self.truth.is_binary:
            other = self._train(layout, sum(self.truth.labels) - self.y, length)
            if (share := float(np.mean(other.decisions != run.decisions))) < 0.85:
                text = "is wrong: flipping the labels does not flip the predictions"
                shown = Example(data, f"{share:.0%} flipped", "nearly all")
                yield self._finding("wrong-value", "not-symmetric", text, shown)

    def _loss(self, run: Run) -> float:
        if run.scores is None:
            return float(np.mean(run.decisions != (self.y if self.truth.per_class else self.y > 0)))
        return float(np.mean(self.truth(0, run.scores, self.y, {})))

    def _optimum(self) -> float:
        from scipy.optimize import minimize

        design = np.column_stack([self.X, np.ones(_SAMPLES)])
        shape = (_FEATURES + 1, *self.truth.per_class)

        def objective(flat: Array) -> tuple[float, Array]:
            z = design @ flat.reshape(shape)
            slopes = self.truth(1, z, self.y, {})
            return self.truth(0, z, self.y, {}).mean(), (design.T @ slopes).ravel() / _SAMPLES

        return float(minimize(objective, np.zeros(shape).ravel(), jac=True).fun)

    def _iterations(self) -> dict[str, int]:
        everything = {**arguments(self.owner), **arguments(getattr(self.owner, self.method))}
        given = {name: a.default for name, a in everything.items()} | self.setup | self.roles
        return {n: v for n, v in given.items() if names.is_iterations(n) and type(v) is int}

    def _train(self, layout: Layout, y: Array, length: float = 1) -> Run:
        problem = replace(probes.draw(self.truth, *self.X.shape), X=self.X, y=y, strength=0.01)
        values = layout.values(problem, self.truth, ())
        before = [values[role].copy() for role in "Xy"]

        def lengthened(roles: Roles, function: Any) -> Roles:
            counts = self._iterations().items()
            return {**roles, **{n: int(v * length) for n, v in counts if n in arguments(function)}}

        reseed()
        with cpu_limit(_SECONDS):
            model = apply(self.owner, lengthened(self.setup, self.owner), values)
            fit = getattr(model, self.method)
            apply(fit, lengthened(self.roles, fit), values)
        changed = not all(map(np.array_equal, before, (values["X"], values["y"])))
        return Run(*self._outputs(model, before[0], layout), changed)

    def _outputs(self, model: Any, X: Array, layout: Layout) -> tuple[Array | None, Array]:
        truth = self.truth
        name = next((n for n in (*_SOFT, "predict") if hasattr(model, n)), None)
        stored = _stored_scores(model, self.X)
        if name is None and stored is None:
            raise AttributeError("there is no predict method, and no weights were found")
        scores = stored
        if name:
            out = np.asarray(getattr(model, name)(X), float)
            out = (out.T if layout.samples == "d by n" else out).reshape(_SAMPLES, -1)
            out = out if truth.per_class and out.shape[1] > 1 else out[:, -1]
            if (truth.is_binary or truth.per_class) and np.array_equal(out, np.round(out)):
                decisions = out.argmax(axis=1) if out.ndim == 2 else out
                decisions = decisions if truth.per_class else decisions > 0
                is_theirs = stored is not None and np.mean((stored > 0) == decisions) > 0.9
                return stored if is_theirs and not truth.per_class else None, decisions
            scores = np.log(out) if truth.per_class else truth.score_of(out)
        assert scores is not None
        return scores, scores.argmax(axis=1) if truth.per_class else scores > 0


def _stored_scores(model: Any, X: Array) -> Array | None:
    """From the weights that a fitted model keeps, if their names say which they are."""
    kept = {names.role_of(name): value for name, value in getattr(model, "__dict__", {}).items()}
    try:
        w, b = (np.ravel(np.asarray(v, float)) for v in (kept["w"], kept.get("b", 0.0)))
        return X @ w[1:] + w[0] if len(w) == _FEATURES + 1 else X @ w + b
    except (KeyError, TypeError, ValueError):
        return None


def _data(truth: Truth) -> tuple[Array, Array]:
    """Each label is the best one for a noisy score, so that there is something to learn."""
    random = np.random.default_rng(0)
    X = random.normal(size=(_SAMPLES, _FEATURES))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    w = random.normal(size=(_FEATURES, *truth.per_class))
    z = (
        X @ w / np.linalg.norm(w, axis=0)
        + 0.25
        + random.normal(0, 0.5, (_SAMPLES, *truth.per_class))
    )
    losses = [truth(0, z, np.full(_SAMPLES, y), {}) for y in truth.labels]
    if not truth.is_binary and not truth.per_class:
        losses = [abs(truth(1, z, np.full(_SAMPLES, y), {})) for y in truth.labels]
    return X, np.array(truth.labels)[np.argmin(np.nan_to_num(losses, nan=np.inf), axis=0)]
