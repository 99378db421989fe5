"""A forward computation, beside what the code offers as its derivatives."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from proofs.checker.consistency.differences import Estimate, derivatives
from proofs.checker.discover import model_names
from proofs.checker.inputs.earlier_calls import kept_results, label
from proofs.checker.inputs.experiment import (
    STATE,
    UPSTREAM_FACTOR,
    Experiment,
    Failure,
    Run,
    Values,
    leaves,
)
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import (
    CONTINUOUS,
    Array,
    Container,
    Number,
    Path,
    Upstream,
    as_array,
    draw,
)

WEIGHTED = ("weighted",)  # the outputs, each times its upstream gradient, and summed
IMPLIED = "implied"  # starts the key of a usual loss that the file leaves unwritten
CHANGE = "change"  # starts the key of what a call adds to a weight


def usual_losses(p: Any, y: Any) -> dict[str, Any]:
    losses = {"squared error": (p - y) ** 2}
    if p.min() > 0 and p.max() < 1:
        losses["cross-entropy"] = -y * np.log(p)
        losses["binary cross-entropy"] = -y * np.log(p) - (1 - y) * np.log1p(-p)
    return losses


@dataclass(eq=False)
class Trial:
    """The last step of the experiment offers derivatives of the step `forward`."""

    experiment: Experiment
    forward: int
    roles: Mapping[str, Any] = field(default_factory=dict)  # as the user gave them
    changes: dict[Any, Any] = field(default_factory=dict)  # what other trials have measured
    _points: dict[int, Values] = field(default_factory=dict)

    @property
    def routine(self) -> Routine:
        return self.experiment.steps[-1].routine

    @property
    def partner(self) -> Routine:
        return self.experiment.steps[self.forward].routine

    @cached_property
    def upstreams(self) -> list[Path]:
        return [s.path for s in self.experiment.specs.values() if isinstance(s, Upstream)]

    @property
    def is_booster(self) -> bool:
        """Boosting libraries want derivatives for each sample, and accept a stand-in Hessian."""
        has_dataset = Container("dataset") in self.experiment.specs.values()
        return has_dataset or (self.routine is self.partner and not self._has_scalar)

    @property
    def is_a_network(self) -> bool:
        """Whether it has the weights of a second layer."""
        return any(model_names.layer_of(self.name_of(path)) == 2 for path in self.variables(0))

    @property
    def is_blind(self) -> bool:
        """Whether no name said what the arguments are, so that the search had no hint."""
        required = [*self.partner.required, *self.routine.required]
        roles = (
            self.roles.get(n) or model_names.any_role_of(n) or model_names.differentiated(n)
            for n in required
        )
        return sum(role is None for role in roles) > len(required) / 2

    @cached_property
    def _has_scalar(self) -> bool:
        return any(value.size == 1 for value in self.outputs(self.point(0), 0).values())

    def point(self, seed: int) -> Values:
        """The arguments, and the weights that the objects hold, away from their tiny start."""
        if seed not in self._points:
            values = self.experiment.values(seed)
            held = self._held(values) if self._weights else {}
            self._points[seed] = values | {
                path: self._varied(held[path], path, seed) for path in self._weights if path in held
            }
        return self._points[seed]

    def _varied(self, array: Any, path: Path, seed: int) -> Any:
        """A constructor draws the same weights each time, and those may keep every unit active."""
        is_drawn = array.min() < 0 < array.max() and self.role_of(path) in ("w", "b")
        return shaken(-array if is_drawn and seed % 2 else array, path, seed)

    def _held(self, values: Values) -> Values:
        """What the objects and the module hold before the first call on them, or make in it."""
        first = next(i for i, step in enumerate(self.experiment.steps) if not step.routine.is_maker)
        made = self.experiment.run(values, first - 1)
        state = made.state()
        empty = [
            (STATE, index, f".{name}")
            for index, holder in enumerate(made.results)
            for name, value in getattr(holder, "__dict__", {}).items()
            if value is None and model_names.any_role_of(name) in ("w", "b")
        ]
        if empty and first < self.experiment.last:
            later = self.experiment.run(values, first).state()
            state |= {path: later[path] for path in empty if path in later}
        given = {(STATE, *path) for path in self.experiment.specs}
        return {
            path: array
            for path, array in state.items()
            if path[:3] not in given and (array.dtype.kind == "f" or not array.any())
        }

    @cached_property
    def _weights(self) -> list[Path]:
        """Of that, what the forward pass depends on. A gradient's buffer must stay as it is."""
        if (key := ("weights", self._forward_key)) not in self.changes:
            self.changes[key] = self._find_weights()
        return self.changes[key]

    def _find_weights(self) -> list[Path]:
        values = self.experiment.values(0)
        held = {
            p: a
            for p, a in self._held(values).items()
            if a.ndim or not a or _is_drawn(a, values) is None
        }
        moved = {path: shaken(array, path, 0) for path, array in held.items()}

        def outputs(changes: Values) -> bytes:
            try:
                return b"".join(a.tobytes() for a in self.outputs(values | changes, 0).values())
            except Failure:
                return b""

        arrays = {path: array for path, array in moved.items() if array.ndim}
        base = moved and outputs(arrays)
        return [
            path
            for path, array in moved.items()
            if outputs(arrays | {path: array + 0.01 * _noise(array, path, 1)}) not in (base, b"")
        ]

    def variables(self, seed: int) -> Values:
        """What a derivative may be taken in. Labels are not, where there is anything else."""
        specs = self.experiment.specs
        found = {
            path: value
            for path, value in self.point(seed).items()
            if path[0] == STATE
            or (path[0] <= self.forward and getattr(specs[path], "kind", "real") in CONTINUOUS)
        }
        others = {p: v for p, v in self.point(seed).items() if self.role_of(p) != "y" and v.ndim}
        is_free = self.upstreams or not others
        return {
            path: value for path, value in found.items() if is_free or self.role_of(path) != "y"
        }

    def role_of(self, path: Path) -> str | None:
        name = self.name_of(path)
        given = self.roles.get(name)
        return given if isinstance(given, str) else model_names.any_role_of(name)

    def outputs(self, values: Values, seed: int) -> Values:
        """What the derivatives may be derivatives of."""
        return self._outputs(self.experiment.run(values, self.forward, seed), seed)

    def _outputs(self, run: Run, seed: int) -> Values:
        if self.upstreams:
            results = ((path, as_array(run.result(path))) for path in self.upstreams)
            terms = [
                np.sum(array * draw(Array(array.shape), path, seed)) for path, array in results
            ]
            is_single = any(as_array(run.result(p)).dtype == np.float32 for p in self.upstreams)
            return {
                WEIGHTED: np.asarray(sum(terms), np.float32 if is_single else float).astype(float)
            }
        found = dict(returned(run, self.forward, depth=1))
        if self.forward == self.experiment.last or not found:
            found |= {path: as_array(run.result(path)) for path in kept_results(run, self.forward)}
        found = {path: array.astype(float) for path, array in found.items()}
        return found | dict(self._implied(found, run))

    @cached_property
    def _later_labels(self) -> list[Path]:
        specs, last = self.experiment.specs, self.experiment.last
        arrays = [path for path, spec in specs.items() if isinstance(spec, Array)]
        has_its_own = any(path[0] <= self.forward and self.role_of(path) == "y" for path in arrays)
        return [] if has_its_own else [path for path in arrays if path[0] == last > self.forward]

    @cached_property
    def _forward_key(self) -> Any:
        """All that the outputs depend on."""
        specs = self.experiment.specs
        own = frozenset(
            (p, s) for p, s in specs.items() if p[0] <= self.forward or p in self._later_labels
        )
        is_last = self.forward == self.experiment.last
        return type(self), self.experiment.steps[: self.forward + 1], own, is_last, *self.upstreams

    def _implied(self, outputs: Values, run: Run) -> Iterator[tuple[Path, Any]]:
        """A backward pass that takes labels differentiates a loss, even if none is written."""
        later = (run.values[path] for path in self._later_labels)
        for y in (value for value in later if value.ndim):
            for path, p in outputs.items():
                if (
                    y.dtype.kind == "i"
                    and p.ndim == 2
                    and y.size == len(p)
                    and y.max() < p.shape[1]
                ):
                    y = np.eye(p.shape[1])[y.ravel()]
                if p.shape == y.shape or (p.size == y.size and p.squeeze().ndim == 1):
                    for name, terms in usual_losses(p, 1.0 * y.reshape(p.shape)).items():
                        yield (IMPLIED, name, path), np.asarray(terms.sum())

    def claims(self, seed: int, values: Values) -> Values:
        """What the last step returns, keeps, or adds to the weights."""
        experiment = self.experiment
        run = experiment.run(values, seed=seed)
        found = dict(returned(run, experiment.last))
        state, is_silent = run.state(), not found
        earlier = experiment.run(values, experiment.last - 1, seed).state() if state else {}
        for path, array in state.items():
            before = earlier.get(path)
            if array.dtype.kind == "f" and not np.array_equal(array, before):  # type: ignore[arg-type]
                own = path if path in values else path[1:]
                if own not in values:
                    found[path] = array
                elif array.shape == values[own].shape:
                    found[CHANGE, own] = array - values[own]
        for path, value in run.arguments.items():
            for inner, array in leaves(value, path) if path[0] == experiment.last else ():
                source = getattr(experiment.specs[path], "path", path) + inner[2:]
                if source not in values:
                    is_added = (
                        isinstance(value, dict)
                        and model_names.differentiated(str(inner[-1])) is not None
                    )
                    found |= {inner: array} if is_added and source[0] < path[0] else {}
                elif array.shape == values[source].shape and array.dtype.kind == "f" and is_silent:
                    found |= (
                        {(CHANGE, source): array - values[source]}
                        if np.any(array != values[source])
                        else {}
                    )
        return {path: np.array(array, float) for path, array in found.items()}

    def is_linear_in_upstream(self) -> bool:
        """If not, what was taken for an upstream gradient is something else."""
        once, twice = (self.claims(0, self.point(0) | {UPSTREAM_FACTOR: k}) for k in (1, 2))
        return any(
            once[p].any() and np.allclose(2 * once[p], twice.get(p, 0)) for p in once
        ) or not any(map(np.any, once.values()))

    def along(
        self, variable: Path, direction: Any, seed: int, base: Values
    ) -> dict[Path, Estimate]:
        """The derivative of each output in one direction."""
        key = (self._forward_key, variable, seed, direction.tobytes())
        if key not in self.changes:
            self.changes[key] = self._along(variable, direction, seed, base)
        return self.changes[key]

    def _along(
        self, variable: Path, direction: Any, seed: int, base: Values
    ) -> dict[Path, Estimate]:
        values = self.point(seed)

        def moved(step: float) -> Values:
            try:
                return self.outputs(
                    values | {variable: np.asarray(values[variable] + step * direction)}, seed
                )
            except Failure:
                return {}

        return derivatives(moved, base)

    def name_of(self, path: Path) -> str:
        """What the author calls a variable, an output or a claim."""
        if path[0] == CHANGE:
            return f"the update of {self.name_of(path[1])}"
        if path in self.experiment.specs or path[0] == STATE:
            keys = path[1 + (path[0] == STATE) :]
            start = max(i for i, key in enumerate(keys) if isinstance(key, str))
            return keys[start].lstrip(".") + "".join(f"[{key}]" for key in keys[start + 1 :])
        if not isinstance(path[0], int):
            return ""
        return label(self.experiment.steps[path[0]].routine, path[1:])


class Autodiff(Trial):
    """The derivatives are those that PyTorch or JAX finds, by the file's own rules for them."""

    def _outputs(self, run: Run, seed: int) -> Values:
        _, array = next(returned(run, self.forward, depth=1), (None, None))
        if array is None:
            return {}
        total = np.sum(array * self._weights_of(array, seed))
        return {WEIGHTED: np.asarray(total, array.dtype).astype(float)}

    @staticmethod
    def _weights_of(array: Any, seed: int) -> Any:
        return draw(Array(tuple(array.shape)), WEIGHTED, seed)

    def first_output(self, run: Run) -> Any:
        return next(returned(run, self.forward, depth=1))[1]

    def claims(self, seed: int, values: Values) -> Values:
        specs = self.experiment.specs
        paths = [
            p
            for p in self.variables(seed)
            if p[0] == self.forward and not isinstance(specs[p], Number)
        ]
        if not (first := next(returned(self.experiment.run(values), self.forward, 1), None)):
            return {}

        def total(*arrays: Any) -> Any:
            run = self.experiment.run(values | dict(zip(paths, arrays, strict=True)))
            weights = self._weights_of(first[1], seed)
            result = run.result(first[0])
            return (
                result * (result.new_tensor(weights) if hasattr(result, "new") else weights)
            ).sum()

        differentiate = _by_torch if self.experiment.library == "torch" else _by_jax
        if "needs_input_grad" in self.routine.submission.code:
            differentiate = _by_torch_singly
        try:
            gradients = differentiate(total, [values[path] for path in paths]) if paths else []
        except Failure:
            raise
        except Exception as error:
            raise Failure(self.forward, error, self.experiment.run(values)) from None
        pairs = zip(paths, gradients, strict=True)
        return {("gradient", path): as_array(g).astype(float) for path, g in pairs if g is not None}

    def name_of(self, path: Path) -> str:
        return (
            f"the gradient in {self.name_of(path[1])}"
            if path[0] == "gradient"
            else super().name_of(path)
        )


def _by_torch_singly(total: Any, arrays: list[Any]) -> Any:
    """Each gradient as it is when no other input needs one, since a rule may ask which do."""
    tensors, found = [sys.modules["torch"].tensor(array) for array in arrays], []
    for k, together in enumerate(_by_torch(total, arrays)):

        def alone(own: Any, k: int = k) -> Any:
            return total(*(own if j == k else t.clone() for j, t in enumerate(tensors)))

        (gradient,) = _by_torch(alone, [arrays[k]])
        found.append(0 * together if gradient is None and together is not None else gradient)
    return found


def _by_torch(total: Any, arrays: list[Any]) -> Any:
    torch = sys.modules["torch"]
    tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
    result = total(*(tensor.clone() for tensor in tensors))  # a leaf may not be changed in place
    if not result.requires_grad:
        return [None] * len(arrays)
    return torch.autograd.grad(result, tensors, allow_unused=True)


def _by_jax(total: Any, arrays: list[Any]) -> Any:
    return sys.modules["jax"].grad(total, range(len(arrays)))(*arrays)


def returned(run: Run, step: int, depth: int = 9) -> Iterator[tuple[Path, Any]]:
    """The real arrays in a step's result. A list of pairs gives its two columns."""
    result = run.results[step]
    is_pairs = isinstance(result, list) and {type(item) for item in result} == {tuple}
    for path, array in leaves(result, (step,)) if not _is_self(run, step) else ():
        if is_pairs and array.ndim == 2:
            yield from (((*path, f"column {k}"), column) for k, column in enumerate(array.T))
        elif len(path) <= 1 + depth and (array.dtype.kind == "f" or (array.ndim and depth > 1)):
            yield path, array


def _is_self(run: Run, step: int) -> bool:
    return any(
        run.results[step] is earlier
        for earlier in run.results[:step]
        if hasattr(earlier, "__dict__") and as_array(earlier) is None
    )


def _noise(array: Any, path: Path, seed: int) -> Any:
    return draw(Array(array.shape), path, seed)


def _is_drawn(number: Any, values: Values) -> Path | None:
    """The argument that an attribute merely stores."""
    return next((p for p, v in values.items() if not v.ndim and v == number), None)


def shaken(array: Any, path: Path, seed: int) -> Any:
    """Weights that start at or near a constant would hide most mistakes."""
    if array.std() > 0.05 or (not array.ndim and array):
        return np.array(array, float)
    is_scale = array.min() > 0.5  # it may be a variance
    noise = _noise(array, path, seed)
    return np.asarray(array + (abs(noise) if is_scale else noise))
