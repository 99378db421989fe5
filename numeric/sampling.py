"""Points at which to measure: the whole floating-point range, densely where code tends to fail."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from derive.term import RELATIONS, Term, Y, Z, connect, subterms
from numeric.balls import Array
from numeric.floats import Floats

DTYPES = (np.float32, np.float64)
LABEL_DECADES = 9  # labels are measured up to this many powers of ten either side of 1
PARAMETER_DECADES = (-3, 2)  # and parameters this many below and above their default

Random = np.random.Generator


@dataclass(frozen=True)
class Points:
    columns: Mapping[Term, Array]

    def __len__(self) -> int:
        return len(self.columns[Z])

    def __getitem__(self, rows: Array) -> Points:
        return Points({variable: values[rows] for variable, values in self.columns.items()})

    def __add__(self, other: Points) -> Points:
        return Points({v: np.concatenate([c, other.columns[v]]) for v, c in self.columns.items()})

    @property
    def dtype(self) -> Any:
        return self.columns[Z].dtype.type

    @cached_property
    def floats(self) -> Floats:
        return Floats(self.columns, self.dtype)

    def evaluate(self, term: Term) -> Array:
        return np.broadcast_to(self.floats(term), len(self))

    @cached_property
    def _gradual(self) -> Floats:
        return Floats(self.columns, self.dtype, gradual=True)

    def outcomes(self, term: Term) -> tuple[Array, Array]:
        """The term's values under each way of underflowing."""
        return self.evaluate(term), np.broadcast_to(self._gradual(term), len(self))

    def row(self, number: int) -> dict[Term, float]:
        return {variable: float(values[number]) for variable, values in self.columns.items()}


@dataclass(frozen=True, eq=False)
class Space:
    """The inputs that a function must be accurate for."""

    conditions: tuple[Term, ...]
    parameters: Mapping[Term, Fraction]
    labels: tuple[float, ...] | None  # their values, if there are few; () if there is no label
    landmarks: tuple[Term, ...] = ()  # the score is sampled densely around their roots

    def sample(self, count: int, dtype: Any, seed: int) -> Points:
        random = np.random.default_rng(seed)
        others, roots = self._rows[dtype]
        rows = random.integers(len(others), size=count)
        points, root = others[rows], roots[rows]
        with np.errstate(all="ignore"):
            offsets = _scores(random, count, dtype)
            relative = root * _signed_decades(random, count, -17, 0)
            near = root + np.where(random.random(count) < 0.3, relative, offsets)
            scores = np.where(np.isfinite(near) & (random.random(count) < 0.5), near, offsets)
            points = Points({**points.columns, Z: _rounded(scores, dtype)})
        return points[
            points.evaluate(connect("and", *self.conditions)) & np.isfinite(points.columns[Z])
        ]

    @cached_property
    def _rows(self) -> dict[Any, tuple[Points, Array]]:
        """Labels and parameters, each row with a score at which some landmark changes sign."""
        found = {}
        for dtype in DTYPES:
            random = np.random.default_rng(7)
            count = 1500 if self.parameters or self.labels is None else 16
            columns = {v: self._column(v, random, count, dtype) for v in self._variables}
            rows = Points({**columns, Z: np.zeros(count, dtype)})
            rows = rows[
                rows.evaluate(connect("and", *(c for c in self.conditions if "z" not in c.names)))
            ]
            found[dtype] = rows, _roots(self.landmarks, rows, random)
        return found

    @property
    def _variables(self) -> list[Term]:
        return [*([] if self.labels == () else [Y]), *self.parameters]

    def _column(self, variable: Term, random: Random, count: int, dtype: Any) -> Array:
        if variable is Y and self.labels:
            return random.choice(np.array(self.labels, dtype), count)
        own = connect("and", *(c for c in self.conditions if c.names == variable.names))
        marks = sorted(
            {s * float(t.value) for t in subterms(own) if t.op == "num" for s in (1, -1)}
        )
        draws = 40 * count
        if variable is Y:
            kinds = [
                (3, _signed_decades(random, draws, -LABEL_DECADES, LABEL_DECADES)),
                (2, random.normal(0, 3, draws)),
                (1, random.uniform(-1, 1, draws)),
                (3, random.choice([0, 0, 1, 1, -1], draws)),
                (1, random.integers(-10, 30, draws) / 2),
                (1, np.round(_signed_decades(random, draws, 0, 5))),
                (
                    1,
                    random.choice([1, -1, *marks], draws)
                    + _signed_decades(random, draws, -LABEL_DECADES, 0),
                ),
            ]
        else:
            default = float(self.parameters[variable])
            scale = abs(default) or 1
            low, high = PARAMETER_DECADES
            edges = [*marks, default]
            kinds = [
                (2, np.full(draws, default)),
                (3, scale * _signed_decades(random, draws, low, high)),
                (3, scale * random.uniform(-3, 3, draws)),
                (1, random.uniform(min(edges), max(edges), draws)),
                (
                    2,
                    random.choice(
                        [
                            *marks,
                            *(
                                v
                                for v in (0, 0.5, 1, 2, 3, -1, -2)
                                if v == 0 or 10**low <= abs(v) / scale <= 10**high
                            ),
                        ],
                        draws,
                    ),
                ),
                (1, random.choice(edges, draws) + scale * _signed_decades(random, draws, low, 0)),
            ]
        values = _rounded(_mix(random, kinds), dtype)
        if variable is not Y:
            values = values[(values == 0) | (abs(values) >= scale * 10.0**low)]
        allowed = values[np.broadcast_to(Floats({variable: values}, dtype)(own), len(values))]
        return np.resize(allowed if len(allowed) else values, count)


def _mix(random: Random, kinds: Sequence[tuple[float, Array]]) -> Array:
    weights = np.array([weight for weight, _ in kinds], dtype=float)
    draws = np.array([values for _, values in kinds], dtype=float)
    chosen = random.choice(len(kinds), draws.shape[1], p=weights / weights.sum())
    return draws[chosen, np.arange(draws.shape[1])]


def _signed_decades(random: Random, count: int, low: float, high: float) -> Array:
    return random.choice([-1.0, 1.0], count) * 10 ** random.uniform(low, high, count)


def _rounded(values: Array, dtype: Any) -> Array:
    rounded = values.astype(dtype)
    return np.where(abs(rounded) < np.finfo(dtype).tiny, 0, rounded).astype(dtype)


def _scores(random: Random, count: int, dtype: Any) -> Array:
    top = float(np.log10(np.finfo(dtype).max))
    overflow = top * np.log(10)
    sign = random.choice([-1.0, 1.0], count)
    edges = [overflow, overflow / 2, np.sqrt(2 * overflow), np.log(overflow)]
    return _mix(
        random,
        [
            (14, _signed_decades(random, count, -12, 0)),
            (14, _signed_decades(random, count, -2, 1)),
            (18, random.normal(0, 3, count)),
            (14, _signed_decades(random, count, 0, 3)),
            (8, sign * random.choice(edges, count) * random.uniform(0.8, 1.25, count)),
            (3, sign * (overflow + random.uniform(-1, 3, count))),
            (9, _signed_decades(random, count, 2.5, 7)),
            (12, _signed_decades(random, count, -top, top)),
            (
                3,
                _signed_decades(random, count, -2, 2)
                * 10 ** (top * random.choice([0.5, -0.5, 1 / 3], count)),
            ),
            (2, _signed_decades(random, count, top - 1.5, top)),
            (4, sign * random.choice([0, 0, 0, 0.5, 1, 2, 1e5], count)),
        ],
    )


def _roots(landmarks: Sequence[Term], rows: Points, random: Random) -> Array:
    """For each row, a root in the score of one of the landmarks, or NaN."""
    roots = np.full(len(rows), np.nan)
    turn = random.integers(max(len(landmarks), 1), size=len(rows))
    steps = 4.0 ** np.arange(-8, 18)
    grid = np.concatenate([-steps[::-1], [0], steps]).astype(rows.dtype)
    for number, landmark in enumerate(landmarks):
        chosen = np.flatnonzero(turn == number)
        columns = rows[chosen].columns

        def value(
            scores: Array, landmark: Term = landmark, columns: Mapping[Term, Array] = columns
        ) -> Array:
            return np.broadcast_to(
                Floats({**columns, Z: scores}, rows.dtype)(landmark), scores.shape
            )

        signs = np.sign(value(np.repeat(grid[:, None], len(chosen), axis=1)))
        crossing = (signs[:-1] * signs[1:] <= 0) & (signs[:-1] != signs[1:])
        start = np.argmax(crossing * (1 + random.random(crossing.shape)), axis=0)
        low, high, first = grid[start], grid[start + 1], signs[start, np.arange(len(chosen))]
        for _ in range(np.finfo(rows.dtype).nmant + 6):
            middle = (low + high) / 2
            before = (np.sign(value(middle)) == first) & (first != 0)
            low, high = np.where(before, middle, low), np.where(before, high, middle)
        best = np.where(abs(value(low)) < abs(value(high)), low, high)
        roots[chosen] = np.where(crossing.any(axis=0), best, np.nan)
    return roots


def gaps(*terms: Term) -> Iterator[Term]:
    """For each comparison that the score can reverse, the difference of its sides."""
    for part in subterms(*terms):
        if part.op in RELATIONS and "z" in part.names:
            yield part.args[0] - part.args[1]
