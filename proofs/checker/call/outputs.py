"""Calls a function, and works out which piece of its result is which quantity."""

from __future__ import annotations

import dis
import math
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from proofs.checker.call.array_adapters import pieces_of, plain
from proofs.checker.call.layouts import Layout, table
from proofs.checker.checks import probes
from proofs.checker.diagnose.reference_loss import Array, Probe, ReferenceLoss
from proofs.checker.diagnose.staged_objective import QUANTITIES
from proofs.checker.discover.function import Function
from proofs.checker.discover.names import label_column, parts_of, role_of, variable_of, words
from proofs.checker.load.exceptions import explained
from proofs.checker.load.guard import harmless
from proofs.checker.load.seeds import reseed
from proofs.checker.load.submission import MODULE, Submission
from proofs.checker.load.time_limits import TooSlow, cpu_limit

Reading = tuple[tuple[str, int, int | None], ...]  # quantity, piece, place of the intercept


class Crash(Exception):
    """The function raised, or returned something that cannot be read."""

    def __init__(self, what: str, cause: BaseException | None = None, mistake: str = "crash"):
        super().__init__(what)
        self.cause, self.mistake = cause, mistake

    @property
    def is_deliberate(self) -> bool:
        """The code itself refused the input, by `raise` or `assert`."""
        if not isinstance(self.cause, ValueError | TypeError | AssertionError):
            return False
        last = self.cause.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        if not last or last.tb_frame.f_globals.get("__name__") != MODULE:
            return False
        return dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


@dataclass
class CallResult:
    pieces: list[tuple[str, Array]]  # each array in it, with its key if it had one
    changed: dict[str, tuple[Any, Any]]  # the arguments that it altered, before and after
    used_weights: bool
    has_gap: bool  # a None among what it returned


@dataclass(frozen=True, eq=False)
class Caller:
    """A function, with the layout of its arguments and the reading of its result."""

    function: Function
    layout: Layout
    truth: ReferenceLoss
    submission: Submission
    reading: Reading = ()

    def posed(self, problem: Probe) -> Probe:
        """The problem without what the function cannot be told."""
        inputs = self.function.inputs
        if self.layout.samples == "one feature":
            problem = problem.with_one_feature()
        return replace(
            problem,
            b=np.asarray(problem.b * self.layout.has_intercept),
            weights=problem.weights if self.takes_weights else None,
            strength=problem.strength or float("C" in inputs),
            parameters={n: v for n, v in problem.parameters.items() if f"={n}" in inputs},
        )

    def sample_problems(self) -> list[Probe]:
        return [self.posed(problem) for problem in probes.ordinary(self.truth)]

    @property
    def is_booster(self) -> bool:
        quantities = {quantity for quantity, *_ in self.reading}
        return self.function.is_booster or {"dz", "d2z"} <= quantities

    @property
    def takes_weights(self) -> bool:
        return bool({"weights", "dataset"} & self.function.inputs.keys())

    def arguments(self, problem: Probe) -> dict[str, Any]:
        values = self.layout.values(problem, self.truth, self.submission.strings)
        if "table" in self.function.inputs:
            values["table"] = table(values["X"], values["y"], self._heading)
        return values

    @cached_property
    def _heading(self) -> str | None:
        """Of the labels, if the table is a data frame. A file may load one and pass its array."""
        submission = self.submission
        is_frame = self.layout.arrays.startswith("pandas")
        return label_column(submission.code, submission.strings) if is_frame else None

    def run(self, problem: Probe, watch: bool = False) -> CallResult:
        if self.layout.samples == "one sample" and len(problem.y) > 1:
            return self._by_sample(problem, watch)
        values = self.arguments(problem)
        function = self.function
        watched = {n: values[r] for r, n in function.inputs.items()}
        before = plain(watched) if watch else {}
        if problem.weights is None:  # optional weights are left out, as most callers would
            function = _without_weights(function)
        spent, began = self.submission.spent, time.process_time()
        if spent[function.name] > self.submission.call_seconds * (1 + self.submission.uses_jax):
            raise Crash(
                "is too slow to be compared; allow more with --seconds", None, "out-of-time"
            )
        try:
            reseed()
            is_a_guess = (function.is_guessed or not function.claims) and not function.is_chosen
            with (
                cpu_limit(self.submission.call_seconds),
                harmless() if is_a_guess else nullcontext(),
            ):
                returned = function(values)
                pieces = list(pieces_of(returned, is_apart=self.layout.samples == "one feature"))
        except TooSlow:
            raise Crash("does not finish", mistake="too-slow") from None
        except (Exception, SystemExit) as error:
            crash = Crash(explained(error, self.submission), error)
            if crash.is_deliberate and not problem.strength and "l2" in function.inputs:
                return self.run(replace(problem, strength=1e-300), watch)  # it must be above 0
            raise crash from None
        finally:
            spent[function.name] += time.process_time() - began
        if not pieces:
            raise Crash("returns no numbers", mistake="no-result")
        after = plain(watched) if watch else {}
        changed = {
            name: (before[name], now)
            for name, now in after.items()
            if _entries(now) != _entries(before[name])
        }
        weighted = "weights" in self.function.inputs or values["dataset"].was_asked_for_weights
        has_gap = isinstance(returned, tuple) and any(item is None for item in returned)
        return CallResult(pieces, changed, weighted, has_gap)

    def _by_sample(self, problem: Probe, watch: bool) -> CallResult:
        results = [self.run(problem.rows([i]), watch) for i in range(len(problem.y))]
        is_mean = not self.function.is_pointwise and self.function.claims[:1] != ["prediction"]
        try:
            columns = zip(*([piece for _, piece in r.pieces] for r in results), strict=True)
            stacks = [np.stack(column) for column in columns]
        except (ValueError, IndexError):
            raise Crash("returns results of changing shape") from None
        pieces = [
            (key, stack.mean(axis=0) if is_mean else stack)
            for (key, _), stack in zip(results[0].pieces, stacks, strict=True)
        ]
        return replace(results[0], pieces=pieces)

    def __call__(self, problem: Probe) -> dict[str, Array]:
        key = problem.fingerprint
        if key not in self._answers:
            self._answers[key] = self.read(self.run(problem), problem)
        return self._answers[key]

    @cached_property
    def _answers(self) -> dict[tuple, dict[str, Array]]:
        return {}

    def read(self, result: CallResult, problem: Probe) -> dict[str, Array]:
        if (
            len(result.pieces) == 2
            and {(q, i) for q, i, _ in self.reading} <= {("dw", 0), ("db", 0)}
            and not any(piece.ndim for _, piece in result.pieces)
        ):  # a tuple of two numbers, which was first read when it held more
            result = replace(result, pieces=[("", np.array([p for _, p in result.pieces]))])
        try:
            return {
                quantity: self._extract(quantity, result.pieces[index][1], place, problem)
                for quantity, index, place in self.reading
            }
        except (ValueError, IndexError):
            raise wrong_shape(result, problem) from None

    def _extract(self, quantity: str, piece: Array, place: int | None, problem: Probe) -> Array:
        (n, d), per_class = problem.X.shape, self.truth.per_class
        piece = piece.astype(float)
        if quantity in ("loss", "losses"):
            return piece.reshape(() if quantity == "loss" else n)
        if quantity.startswith("hessian"):
            size = (d + (quantity == "hessian")) * math.prod(per_class)
            matrix = piece.reshape(size, size)
            return np.roll(matrix, -math.prod(per_class), (0, 1)) if place == 0 else matrix
        if quantity in ("dw", "db"):
            if self.layout.weights == "row":
                is_flattened = per_class and piece.ndim == 1  # as for an optimiser
                piece = (piece.reshape(*per_class, -1) if is_flattened else piece).T
            if place is None:
                return piece.reshape((d, *per_class) if quantity == "dw" else per_class)
            whole = piece.reshape(d + 1, *per_class)
            return np.delete(whole, place, axis=0) if quantity == "dw" else whole[place]
        if quantity == "predictions" and per_class and piece.size == n:
            return np.eye(*per_class)[piece.astype(int).ravel()]
        if quantity == "predictions" and not per_class and piece.shape == (n, 2):
            return piece[:, 1]
        piece = piece.T if self.layout.samples == "d by n" else piece
        return piece.reshape(n, *per_class)

    def readings(self, result: CallResult, problem: Probe) -> list[Reading]:
        """Every way to read a result that its shapes allow, the likeliest first."""
        found: dict[Reading, int] = {}
        for wanted in self._contents(result):
            for reading in product(*(list(self._sources(q, result, problem)) for q in wanted)):
                pieces = {(index, place) for _, index, place in reading}
                shared = sum(q == "db" and place is not None for q, _, place in reading)
                if not shared and any(q == "dw" and place is not None for q, _, place in reading):
                    continue  # the entry beside dw is db, which may not go unread
                if len(pieces) == len({i for i, _ in pieces}) == len(reading) - shared:
                    found[reading] = len(pieces)
                    if wanted == ("dz", "d2z"):
                        break  # in that order, as the boosting libraries demand
        if found and all(self._lacks_db(reading, result) for reading in found):
            if result.has_gap:
                raise Crash("returns None for db", mistake="no-result")
            found = {}
        if not found:
            if result.has_gap:
                raise Crash("returns None for a part of its result", mistake="no-result")
            raise wrong_shape(result, problem)
        return [reading for reading, used in found.items() if used == max(found.values())]

    def _lacks_db(self, reading: Reading, result: CallResult) -> bool:
        """It takes b and returns something beside dw, but that is not shaped like db."""
        is_only_dw = [quantity for quantity, *_ in reading] == ["dw"]
        is_pair = len(result.pieces) + result.has_gap == 2
        return is_only_dw and is_pair and "b" in self.function.inputs

    def _contents(self, result: CallResult) -> list[tuple[str, ...]]:
        """What the result might hold, the fullest first."""
        claims, several = self.function.claims, len(result.pieces) > 1
        if claims[:1] == ["prediction"]:
            return [("predictions",)]
        losses: list[tuple[str, ...]] = [("loss",)]
        gradients: list[tuple[str, ...]] = [("dz",)]
        hessians: list[tuple[str, ...]] = [("d2z",)]
        if self.function.is_pointwise:
            losses.append(("losses",))
        else:
            gradients = [("dw", "db")] if self.layout.has_intercept else []
            gradients += [("dw",)] if self.layout.place is None else []
            hessians = [("hessian",)] if self.layout.has_intercept else []
            hessians.append(("hessian of w",))
            if set(words(self.function.name)) & {"losses", "sample", "pointwise", "each", "per"}:
                losses.append(("losses",))
            said, b = words(self.function.name), self.function.inputs.get("b", "b").lower()
            if {b, f"d{b}"} & {*said} or any("b" in (role_of(w), variable_of(w)) for w in said):
                gradients.append(("db",))
        pairs = [a + b for a, b in product(gradients, hessians)] + [
            a + b for a, b in product(losses, gradients)
        ]
        together = [a + b + c for a, b, c in product(losses, gradients, hessians)] + pairs
        alone = {"loss": losses, "gradient": gradients, "hessian": hessians}
        own = alone[claims[0]] if claims else losses + gradients + hessians
        if not several:
            return own
        is_derivative = claims[:1] == ["gradient"] and "and" not in words(self.function.name)
        return own + together if is_derivative else together + own + gradients

    def _sources(self, quantity: str, result: CallResult, problem: Probe) -> Iterator[tuple]:
        places: list[int | None] = [None]
        if quantity in ("dw", "db", "hessian") and self.layout.has_intercept:
            apart: list[int | None] = [-1, 0] if quantity == "hessian" else [None, -1, 0]
            places = apart if self.layout.place is None else [self.layout.place]
        for (index, (key, piece)), place in product(enumerate(result.pieces), places):
            if _key_allows(key, quantity):
                try:
                    self._extract(quantity, piece, place, problem)
                except (ValueError, IndexError):
                    continue
                yield quantity, index, place


def _entries(value: Any) -> Any:
    """Without the shape: code that makes a column of its labels has not changed them."""
    return (
        [entry for item in value for entry in _entries(item)]
        if isinstance(value, list)
        else [value]
    )


def _key_allows(key: str, quantity: str) -> bool:
    if not key:
        return True
    if variable := variable_of(key):
        return quantity == "db" or (quantity == "dw" and variable == "w")
    if parts := parts_of(key):
        return QUANTITIES[quantity][1] in parts
    return quantity == "dw" or key.lower() in ("value", "f", "g", "h", "l")


def _without_weights(function: Function) -> Function:
    name = function.inputs.get("weights")
    if name not in function.optional:
        return function
    return replace(function, roles={n: r for n, r in function.roles.items() if n != name})


def wrong_shape(result: CallResult, problem: Probe) -> Crash:
    n, d = problem.X.shape
    shapes = [piece.shape for _, piece in result.pieces]
    what = f"returns shape {' and '.join(map(str, shapes))} for {n} samples of {d} features"
    if any(n in shape and sum(size > 1 for size in shape) > 1 for shape in shapes):
        return Crash(f"{what}: a column and a flat vector were broadcast", mistake="broadcasting")
    if any(n in shape for shape in shapes):
        return Crash(f"{what}: it is not summed over the samples", mistake="not-reduced")
    return Crash(f"{what}, which is not the shape of what it computes", mistake="wrong-shape")
