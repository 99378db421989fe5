"""Searches for a way to compute a smooth formula accurately everywhere.

Forms are made for the points that nothing serves yet, and measured at all points. A tree of tests
picks among them. Then many fresh points are screened for a failure, and any found joins the rest.
Nothing here is trusted: the result is proved and measured again before it is used.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import numpy as np

from derive.calculus import domain_conditions
from derive.printing import plain
from derive.term import NAN, RELATIONS, Term, Z, call, cases, connect, substitute, subterms
from numeric.balls import Array
from numeric.fitting import Helper, X, fit_between
from numeric.floats import cost, is_computable
from numeric.forms import Form, Subject, forms_near
from numeric.merging import signs_outward
from numeric.reference import PRECISIONS, Truth, suspects, truth
from numeric.sampling import DTYPES, Points, Space
from numeric.selection import Choice, Selector, test_families

# Errors that a choice may show, tightest first. The gap up to 8 is for other libraries and inputs.
AIMS = (4, 5.5, 6.5)
_SLACK = 1.0
_POINTS = 700
_SCREENED = 12_000
_SUSPECTS = 60  # of those screened, in each dtype
_PATCHWORK = 8  # branches
_ROUNDS = 10
_SEEDS = 18
_VARIANTS = 10
_INTRICATE = ("exp", "expm1", "log", "log1p", "atan", "sqrt", "helper", "cases")
_EFFORT = 800  # the summed cost of the forms made for one point

Judge = Callable[[tuple[Term, ...], Form], bool]


class NoAccurateForm(Exception):
    def __init__(self, points: list[dict[Term, float]]) -> None:
        self.points = points


@dataclass
class _Batch:
    points: Points
    truth: Truth


class Stabiliser:
    def __init__(
        self, subject: Subject, space: Space, region: Term, shared: Sequence[Term], strictness: int
    ) -> None:
        """The formula is wanted at the points of the space where `region` holds."""
        self.subject, self.space, self.region = subject, space, region
        self.shared = shared
        self.witnesses: list[Form] = []  # forms that ball arithmetic can evaluate far out
        self.vetoed: set[Form] = set()
        self.unproved: set[tuple[Term, Form]] = set()
        self.shunned: set[Term] = set()  # what no test may contain
        self.forms: dict[Form, Array | None] = {}  # with their errors at the points so far
        self.seeds: set[tuple[float, ...]] = set()
        self.batches: list[_Batch] = []
        self.aims = [aim - strictness for aim in AIMS] + [AIMS[-1]] * bool(strictness)
        self.screened = _SCREENED * 4**strictness
        self.retries = 2
        self.seed = 1000 * strictness

    def find(self, accept: Judge, last_resorts: Iterator[Form]) -> Term:
        """`accept` may veto a form on the branch that some tests lead to."""
        self._start()
        for _ in range(_ROUNDS):
            choice, aim = self._accepted(accept, last_resorts)
            failures = self._failures(choice.term, aim + _SLACK)
            if not failures:
                break
            if len(choice.leaves) >= _PATCHWORK and len(failures) > _SUSPECTS:
                raise NoAccurateForm(failures)  # the tests only fit the points seen so far
        return choice.term

    def _accepted(self, accept: Judge, last_resorts: Iterator[Form]) -> tuple[Choice, float]:
        for _ in range(2 * _ROUNDS):
            choice, aim = self._choose(last_resorts)
            rejected = [(path, form) for path, form in choice.leaves if not accept(path, form)]
            if not rejected:
                break
            for path, form in rejected:
                self._reject(path, form)
        return choice, aim

    def _reject(self, path: tuple[Term, ...], form: Form) -> None:
        """The usual cause is that the tests do not show the form to be defined, as 1/z is not."""
        needed = (c for part in subterms(form.term) for c in domain_conditions(part))
        plain_needs = [c for c in needed if c.names and c.op in RELATIONS and not _intricate(c)]
        narrowed = Form(form.term, tuple(dict.fromkeys([*form.conditions, *plain_needs])))
        if intricate := _intricate(*path):
            self.shunned |= intricate
        elif narrowed == form and path and sum(form == f for _, f in self.unproved) < 2:
            self.unproved.add((path[-1].args[0], form))
        else:
            self.vetoed.add(form)
            self.forms |= dict.fromkeys([form, narrowed])

    def _include(self, points: Points) -> None:
        """Add points to those that a choice must serve."""
        points = points[points.evaluate(self.region)]
        batch = self.batches[DTYPES.index(points.dtype)]
        batch.truth += self._truth(points)
        batch.points += points
        self.forms = dict.fromkeys(self.forms)

    def _start(self) -> None:
        if is_computable(self.subject.formula):
            self.forms[Form(signs_outward(self.subject.formula))] = None
        samples = [self._sample(_POINTS, dtype) for dtype in DTYPES]
        ordinary = samples[-1]
        distance = _oddness(ordinary)
        for side in (ordinary.columns[Z] > 0, ordinary.columns[Z] < 0):
            if side.any():
                self._add_forms(ordinary[np.argsort(np.where(side, distance, np.inf))[:1]])
        self.ordinary = len(self.forms)  # these are the likeliest to share work
        self.batches = [_Batch(points, self._truth(points)) for points in samples]

    def _sample(self, count: int, dtype: type) -> Points:
        self.seed += 1
        points = self.space.sample(count, dtype, self.seed)
        inside = points.evaluate(self.region)
        if 0 < inside.sum() < count / 2 and count <= _POINTS:
            points = self.space.sample(
                min(int(count**2 / inside.sum()), 20 * count), dtype, self.seed
            )
        return points[points.evaluate(self.region)]

    @property
    def _count(self) -> int:
        return sum(len(batch.points) for batch in self.batches)

    def _add_forms(self, point: Points, known: Truth | None = None) -> None:
        """The first few variants, and more while none serves the point."""
        self.seeds.add(tuple(point.row(0).values()))
        served, spent = known is None, 0.0
        for number, forms in enumerate(forms_near(self.subject, point.row(0)), start=1):
            for form in forms:
                self.forms.setdefault(form)
                served = served or (
                    known is not None and _errors(form.term, _Batch(point, known))[0] < 3
                )
            spent += max((cost(form.term) for form in forms), default=_EFFORT / 8)
            if spent > (_EFFORT if served else 4 * _EFFORT) or (served and number >= _VARIANTS):
                break

    def _truth(self, points: Points) -> Truth:
        """From the formula where that is quick, and from forms made for the far points."""
        result = truth([self.subject.formula], points, PRECISIONS[:1])

        def use(forms: Iterable[Form], precisions: tuple[int, ...]) -> None:
            for form in forms:
                rows = np.flatnonzero(
                    ~result.known & points.evaluate(connect("and", *form.conditions))
                )
                result[rows] = truth([form.term], points[rows], precisions)

        use(self.witnesses, PRECISIONS[:1])
        for _ in range(4):
            rows = np.flatnonzero(~result.known)
            if not len(rows):
                break
            row = rows[np.argmin(_oddness(points[rows]))]
            variants = islice(forms_near(self.subject, points.row(row)), 3)
            made = [form for forms in variants for form in forms[:1] if form not in self.witnesses]
            use(made, PRECISIONS[:1])
            if not result.known[row]:
                break
            self.witnesses += made
        use([*self.witnesses, Form(self.subject.formula)], PRECISIONS[1:2])
        use([*self.witnesses, Form(self.subject.formula)], PRECISIONS[2:3])
        return result

    def _errors(self) -> Array:
        for form, errors in self.forms.items():
            if errors is None:
                valid = np.concatenate(
                    [b.points.evaluate(connect("and", *form.conditions)) for b in self.batches]
                )
                errors = np.concatenate([_errors(form.term, batch) for batch in self.batches])
                self.forms[form] = np.where(valid & (form not in self.vetoed), errors, np.inf)
        return np.array(list(self.forms.values())).reshape(len(self.forms), self._count)

    def _at(self, row: int) -> tuple[Points, Truth]:
        first, second = self.batches
        batch, rows = (
            (first, [row]) if row < len(first.points) else (second, [row - len(first.points)])
        )
        return batch.points[np.array(rows)], batch.truth[np.array(rows)]

    def _row(self, row: int) -> dict[Term, float]:
        return self._at(row)[0].row(0)

    def _serve(self, wanted: Callable[[], Array], tries: int) -> None:
        """Make forms for a middling one of the wanted points, the plainest, and the oddest."""
        oddness = np.concatenate([_oddness(batch.points) for batch in self.batches])
        for attempt in range(tries):
            rows = sorted(np.flatnonzero(wanted()).tolist(), key=lambda row: oddness[row])
            start = (len(rows) // 2, 0, len(rows) - 1)[attempt % 3]
            unseen = (
                r
                for r in rows[start:] + rows[:start]
                if tuple(self._row(r).values()) not in self.seeds
            )
            if (row := next(unseen, None)) is None:
                return
            self._add_forms(*self._at(row))

    def _choose(self, last_resorts: Iterator[Form]) -> tuple[Choice, float]:
        def unserved(aim: float) -> Array:
            return self._errors().min(axis=0, initial=np.inf) > aim

        self._serve(lambda: unserved(AIMS[-1]), _SEEDS)
        self._serve(lambda: unserved(self.aims[0]), 2)
        if self.seed % 1000 <= len(DTYPES):
            self._serve(self._dearest, 2)
        for row in np.flatnonzero(unserved(AIMS[-1]))[:40]:
            if unserved(AIMS[-1])[row]:
                self.forms |= dict.fromkeys(_fitted(self.subject.formula, self._row(row)))
        if self._is_patchwork():
            self.forms |= dict.fromkeys(last_resorts)
        aims = list(self.aims)
        while self.aims:
            if not unserved(self.aims[0]).any() and (choice := self._select(self.aims[0])):
                if len(choice.leaves) not in (4, 5) or len(self.aims) == 1:
                    return choice, self.aims[0]
                looser = self._select(self.aims[1])
                if looser is None or len(looser.leaves) > len(choice.leaves) - 2:
                    return choice, self.aims[0]
            self.aims.pop(0)
        if self.retries and not unserved(AIMS[-1]).any():
            # Every point has a form, but some only by luck, which no test can single out.
            self.retries, self.aims = self.retries - 1, aims
            self._serve(self._least_served, 3)
            return self._choose(last_resorts)
        best = self._errors().min(axis=0, initial=np.inf)
        worst = (
            np.flatnonzero(best > AIMS[-1]) if (best > AIMS[-1]).any() else np.argsort(-best)[:1]
        )
        raise NoAccurateForm([self._row(row) for row in worst])

    def _is_patchwork(self) -> bool:
        """Whether the three forms that serve the most points still leave some."""
        fails = self._errors() > self.aims[0]
        for _ in range(min(3, len(fails))):
            fails = fails[:, fails[np.argmin(fails.sum(axis=1))]]
        return fails.shape[1] > 0

    def _least_served(self) -> Array:
        counts = (self._errors() <= AIMS[-1]).sum(axis=0)
        return counts <= np.quantile(counts, 0.01)

    def _dearest(self) -> Array:
        """The points that only the costliest forms serve."""
        costs = np.array([cost(form.term, *self.shared) for form in self.forms])[:, None]
        cheapest = np.where(self._errors() <= self.aims[0], costs, np.inf).min(axis=0)
        dearest = cheapest[np.isfinite(cheapest)].max(initial=0)
        return (cheapest == dearest) & (cheapest > costs.min() + 8)

    def _select(self, aim: float) -> Choice | None:
        forms, fails = list(self.forms), self._errors() > aim
        useful = sorted({*_undominated(forms, fails), *range(self.ordinary)})
        forms = [forms[k] for k in useful]
        families = [f for f in test_families(forms) if self.shunned.isdisjoint(subterms(f[0]))]
        outcomes = np.array(
            [
                np.concatenate([b.points.evaluate(test) for b in self.batches])
                for f in families
                for test in f
            ]
        )
        return Selector(
            forms, fails[useful], families, outcomes, self.shared, self.unproved
        ).choose(np.arange(self._count))

    def _failures(self, program: Term, limit: float) -> list[dict[Term, float]]:
        """Among fresh points. They join those that a choice must serve."""
        found: list[dict[Term, float]] = []
        for dtype in DTYPES:
            points = self._sample(self.screened, dtype)
            points = points[suspects(program, points, points.outcomes(program), _SUSPECTS)]
            known = truth([self.subject.formula, program], points, PRECISIONS[:3])
            if len(rows := np.flatnonzero(_errors(program, _Batch(points, known)) > limit)):
                self._include(points)
                found += map(points.row, rows.tolist())
        return found


def _intricate(*terms: Term) -> set[Term]:
    return {part for part in subterms(*terms) if part.op in _INTRICATE}


def is_sharp(test: Term, space: Space) -> bool:
    """Whether floats decide a comparison rightly, except within rounding of its turning."""
    for dtype in DTYPES:
        points = space.sample(_POINTS, dtype, 0)
        gap = truth([test.args[0] - test.args[1]], points, PRECISIONS[:2])
        wrong = points.evaluate(test) != np.isin(np.sign(gap.high), list(RELATIONS[test.op]))
        if (wrong & (abs(gap.high) > 2 * gap.unit + np.finfo(dtype).tiny)).any():
            return False
    return True


def _errors(term: Term, batch: _Batch) -> Array:
    return np.maximum(*map(batch.truth.errors, batch.points.outcomes(term)))


def _oddness(points: Points) -> Array:
    """How far each point is from having all its numbers near 2.5."""
    sizes = [
        np.maximum(abs(values.astype(float)), 1e-3 if v is not Z else 1e-308)
        for v, values in points.columns.items()
    ]
    return sum(abs(np.log(size / 2.5)) for size in sizes) + np.zeros(len(points))


def _undominated(forms: list[Form], fails: Array) -> list[int]:
    """Drop each form that two cheaper ones both match wherever it is accurate."""
    kept: list[int] = []
    for k in sorted(range(len(forms)), key=lambda k: cost(forms[k].term)):
        if (~(fails[kept] & ~fails[k]).any(axis=1)).sum() < 2 and not fails[k].all():
            kept.append(k)
    return kept


def _fitted(formula: Term, point: dict[Term, float]) -> Iterator[Form]:
    """The last resort, for a function of the score alone: a polynomial between powers of two."""
    score = abs(point[Z])
    if formula.names != {"z"} or score > 2**12:
        return
    function = substitute(formula, {Z: X})
    for reach in (2, 1):
        high = Fraction(2) ** max(-1, math.ceil(math.log2(score or 1e-9) / reach) * reach)
        low = -high if high <= 1 else high / 2**reach
        low, high = (-high, -low) if point[Z] < 0 else (low, high)
        for order in range(9 if low < 0 < high else 1):  # of a root at 0, kept as a factor
            if fit := fit_between(function / X**order, low, high):
                inside = connect("and", call("<=", low, X), call("<=", X, high))
                # A module may hold several fits, and each needs a name of its own.
                name = f"fit_{zlib.crc32(repr((function, low, high, order)).encode()):08x}"
                body = cases(fit.term * X**order, inside, NAN)
                remark = f"From {low} to {high} it is {plain(X**order)} times {fit.remark}."
                yield Form(Helper(name, function, body, remark)(Z))
