"""Rewrites a formula to remove the cancellation and overflow that it has near one point.

It uses log1p, expm1, conjugates, erfcx and the tails of series; add a further identity here.
Whatever is chosen, the result equals the formula wherever the signs taken for granted hold. The
point only decides which of the equal forms will round well.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from itertools import combinations

import numpy as np
from flint import arb

from derive.expr.functions import ROOT_PI, in_primitives
from derive.expr.normal_form import Algebra, Atom, Units
from derive.expr.rational_function import (
    Monomial,
    Polynomial,
    PolynomialKey,
    Ratio,
    collect,
    expand,
    generators,
    monomials,
)
from derive.expr.term import PI, Term, Z, call, substitute
from derive.losses.inputs import has_score
from numeric.eval.arb import Balls, ball
from numeric.stabilise import series
from numeric.stabilise.helper import X
from numeric.stabilise.series import POLES, STIRLING, PowerSeries

Ask = Callable[[str], bool]

_CANCELS = 1.5  # how far the sizes of a sum's terms may exceed the size of the sum
_CANCELS_IN_PAIRS = 1e8
_ROUNDS = 7
_MAX_TERMS = 120
_FAR = 2.0**20
_UNDERFLOWS = 2.0**-50
_NEAR_ZERO = {"expm1": series.EXP, "atan": series.ATAN, "sin": series.SIN}


class LocalRewriter(Algebra):
    """Turns terms into ratios of polynomials whose sums do not cancel at one point."""

    def __init__(
        self, units: Units, point: Mapping[Term, float], ask: Ask, in_pairs: bool = False
    ) -> None:
        super().__init__(units)
        self.ask, self.in_pairs = ask, in_pairs
        self.at_point = Balls({v: np.array([arb(x)], dtype=object) for v, x in point.items()}, 1)
        self.values: dict[int, arb] = {}
        self.kept_sums: set[Term] = set()  # sums to keep as they were written
        self.gammas: set[Term] = set()  # the formula's, so that f(x + 1) can cancel with f(x)
        self.is_asymptotic = False  # whether Stirling's series is used wherever it can be
        self.signs_taken: dict[Term, int] = {}
        self.settled: dict[PolynomialKey, Ratio] = {}
        self.tails: dict[str, tuple[PowerSeries, int]] = {}

    # Values at the point

    @property
    def variables(self) -> list[Term]:
        return [atom.term for atom in self.atoms if atom.argument is None]

    def value(self, ratio: Ratio) -> arb:
        return self._total(ratio.numerator) / self._total(ratio.denominator)

    def _total(self, polynomial: Polynomial) -> arb:
        total = arb(0)
        for monomial, coefficient in monomials(polynomial):
            total += self._product(monomial) * ball(coefficient)
        return total.mid()

    def _product(self, monomial: Monomial) -> arb:
        product = arb(1)
        for generator, power in monomial:
            product *= self.atom_value(generator) ** power
        return product

    def atom_value(self, generator: int) -> arb:
        if generator not in self.values:
            self.values[generator] = self._atom_value(self.atoms[generator]).mid()
        return self.values[generator]

    def _atom_value(self, atom: Atom) -> arb:
        if atom.argument is None:
            return self.at_point(atom.term)[0]
        x = self.value(atom.argument).mid()
        if atom.kind in ("exp", "expm1") and abs(x) > 2**80:
            x = x.sgn() * 2**80 * (abs(x) / 2**79).log_base(2)  # only the order of sizes matters
        if atom.kind in self.tails:
            expansion, order = self.tails[atom.kind]
            if abs(x) ** expansion.step < 2.0**-60:
                return (
                    ball(expansion.coefficient(order))
                    + ball(expansion.coefficient(order + 1)) * x**expansion.step
                )
        if atom.kind == "log" and abs(x - 1) < 2.0**-60:
            return self.value(atom.argument - 1)
        return Balls({X: np.array([x], dtype=object)}, 1)(self.computation(atom, X))[0]

    def computation(self, atom: Atom, argument: Term) -> Term:
        """The atom's function, as generated code computes it."""
        if atom.kind in self.tails:
            return series.tail(*self.tails[atom.kind])(argument)
        if atom.kind.startswith("conjugate"):
            return 1 / (1 + call("sqrt", argument))
        if atom.kind.removesuffix("1p") in STIRLING:
            make = series.gamma if atom.kind in STIRLING else series.shifted_gamma
            return make(atom.kind.removesuffix("1p"))(argument)
        return series.erfcx()(argument) if atom.kind == "erfcx" else call(atom.kind, argument)

    def groups(self, polynomial: Polynomial) -> list[tuple[arb, Ratio]]:
        """A sum's terms, largest first, with those that differ only in constants put together."""
        parts = collect(polynomial, self.leading_atoms(polynomial))
        terms = [expand(monomial) * coefficient for monomial, coefficient in parts.items()]
        valued = [(self._total(term), Ratio(term)) for term in terms]
        return sorted(valued, key=lambda pair: size(pair[0]), reverse=True)

    def leading_atoms(self, polynomial: Polynomial) -> list[int]:
        """The atoms that move with the score; failing that, the functions; failing that, all."""
        used = list(generators(polynomial))
        moving = [g for g in used if has_score(self.atoms[g].term)]
        return moving or [g for g in used if self.atoms[g].argument] or used

    def cancellation(self, ratio: Ratio) -> float:
        return max((self._cancellation(p) for p, _ in ratio.factors()[1]), default=1.0)

    def _cancellation(self, polynomial: Polynomial) -> float:
        if len(polynomial) == 1:
            return 1.0
        values = [value for value, _ in self.groups(polynomial)]
        total, sizes = size(sum(values)), size(sum(map(abs, values)))
        return 1.0 if sizes.is_zero() else 1e100 if total * 1e100 < sizes else float(sizes / total)

    # Terms to ratios

    def sign(self, polynomial: Polynomial) -> int:
        sign = -1 if self._total(polynomial) < 0 else 1
        if all(self.atoms[g].argument is None for g in generators(polynomial)):
            self.signs_taken[self.term(Ratio(polynomial))] = sign
        return sign

    def _convert(self, term: Term) -> Ratio:
        if term in self.kept_sums:
            for g, atom in enumerate(self.atoms):
                if atom.term in self.kept_sums and _are_opposite(atom.term, term):
                    return -Ratio.generator(g)
            return self.variable(term)
        return super()._convert(term)

    def centre(self, anchor: Term) -> None:
        """Measures the score from a place where something vanishes."""
        self.ratios[Z] = self.ratio(in_primitives(anchor)) + self.variable(call("add", Z, -anchor))

    def other(self, term: Term) -> Ratio:
        if not term.args:
            return self.variable(term)
        x = self.ratio(term.args[0])
        value = self.value(x)
        if term.op == "erfc":
            side = -1 if value < 0 else 1
            tail = self.exp(-x * x) * self.apply("erfcx", x * side)
            return -tail + 2 if side < 0 else tail
        if term.op == "atan" and abs(value) > 1 and self.ask("invert"):
            side = 1 if value > 0 else -1
            self.signs_taken[self.term(x)] = side
            return self.variable(PI) * side / 2 - self.apply("atan", x**-1)
        if not term.names:
            return self.apply(term.op, x)
        if term.op in ("sin", "cos"):
            return self._circular(term.op, x, "angle sums")
        if term.op in STIRLING and call(term.op, below := self.term(x - 1)) in self.gammas:
            return self.ratio(call(term.op, below)) + self._of(POLES[term.op], x - 1)
        if term.op in STIRLING and self.in_pairs and self.is_asymptotic:
            # In pairs, its tail serves for any x but the root of lgamma.
            if value >= 2 or (abs(value - 1) < 1 / _FAR) == self.ask("poles"):
                return self._stirling(term.op, x)
        if term.op == "lgamma" and abs(value - 1) < 0.25 and self.ask("near one") != self.in_pairs:
            return self.apply("lgamma1p", x - 1)
        if term.op in STIRLING and self.is_asymptotic and value >= 2:
            return self._gamma(term.op, x) or self.apply(term.op, x)
        if term.op in STIRLING and not 1 / _FAR < value < _FAR and self.ask("far"):
            return self._gamma(term.op, x) or self.apply(term.op, x)
        if term.op in STIRLING and len((x - 1).numerator) < len(x.numerator) and value >= 1:
            return self.apply(f"{term.op}1p", x - 1)
        return self.apply(term.op, x)

    def _circular(self, kind: str, angle: Ratio, question: str) -> Ratio:
        """The sine or cosine of an angle, perhaps by the formula for a sum of angles.

        Rounding a sum of large angles could move it by whole turns.
        """
        terms = self.groups(angle.numerator)
        if len(terms) > 1 and size(self.value(angle)) > 1 and self.ask(question):
            self.signs_taken[call("abs", self.term(angle)) - 1] = 1  # or the products cancel
            a = terms[0][1] / Ratio(angle.denominator)
            (sin_a, cos_a), (sin_b, cos_b) = (
                [self.apply(k, x) for k in ("sin", "cos")] for x in (a, angle - a)
            )
            return sin_a * cos_b + cos_a * sin_b if kind == "sin" else cos_a * cos_b - sin_a * sin_b
        return self.apply(kind, angle)

    def log(self, argument: Ratio) -> Ratio:
        is_exponential = all(self.atoms[g].kind == "exp" for g in argument.generators)
        single = len(argument.numerator) == len(argument.denominator) == 1
        plain = argument.rational or self.atom_of(argument) or (single and is_exponential)
        if not plain and self.ask("keep logs"):
            return self.apply("log", argument)
        return super().log(self.settle(argument))

    def log_of_factor(self, factor: Ratio) -> Ratio:
        """log(a + b) = log(a) + log(1 + b/a), where a is the larger."""
        if len(factor.numerator) > 1:
            (value, largest), *_ = self.groups(factor.numerator)
            moves = has_score(self.term(factor))
            if value > 0 and (
                largest.rational == 1
                or moves != self.ask("split logs" if moves else "split constants")
            ):
                return super().log(largest) + self.apply("log", factor / largest)
        return super().log_of_factor(factor)

    # Removing cancellation

    def settle(self, ratio: Ratio) -> Ratio:
        """The same ratio, with atoms expanded in each factor whose terms cancel at the point."""
        scale, factors = ratio.factors()
        for (a, power), (b, other) in combinations(list(factors), 2):
            if power == other and len(a) == len(b) == len(a * b) == 2 and self._as_expm1(a * b):
                factors = [f for f in factors if f[0] not in (a, b)] + [(a * b, power)]
                break
        result = Ratio.of(scale)
        for polynomial, power in factors:
            result *= (
                self._settled(polynomial) if len(polynomial) > 1 else Ratio(polynomial)
            ) ** power
        seen: set[int] = set()
        while (g := min(set(result.generators) - seen, default=-1)) >= 0:
            seen.add(g)
            # expm1(x) underflows with x, though x may be about to cancel from the product.
            vanishes = self.atoms[g].kind in (*_NEAR_ZERO, "log", "erfcx")
            if vanishes and abs(self.atom_value(g)) < _UNDERFLOWS and self.ask("underflow"):
                result = self.reduce(result.replace(g, self._expansion(g) or Ratio.generator(g)))
        return result

    def _settled(self, polynomial: Polynomial) -> Ratio:
        key = PolynomialKey(polynomial)
        if key not in self.settled:
            self.settled[key] = self._expanded(self._as_expm1(polynomial) or Ratio(polynomial))
        return self.settled[key]

    def _expanded(self, ratio: Ratio) -> Ratio:
        """The stage that cancels least, as the ratio's atoms are expanded a level at a time."""
        best, least = ratio, self.cancellation(ratio)
        known: dict[int, Ratio] = {}
        for stage in range(_ROUNDS):
            limit = (_CANCELS_IN_PAIRS if self.in_pairs else _CANCELS) * (2 if stage else 1)
            cancelling = [p for p, _ in ratio.factors()[1] if self._cancellation(p) > limit]
            atoms = sorted({g for p in cancelling for g in self.leading_atoms(p)} - set(known))
            found = {g: joined for p in cancelling for g, joined in self._joined_logs(p)}
            found |= {g: expanded for g in atoms if (expanded := self._expansion(g))}
            if not found or not self.ask("expand"):
                break
            # Atoms nearest their limits are the likeliest cause, and fewer atoms mean less code.
            nearness = {g: self._nearness(g) for g in found}
            nearest = {g: found[g] for g in found if nearness[g] <= 8 * min(nearness.values())}
            trials = [known | nearest] + [known | found] * (len(nearest) < len(found))
            results = [(trial, self._replaced(ratio, trial)) for trial in trials]
            results = [
                (trial, r)
                for trial, r in results
                if len(r.numerator) + len(r.denominator) <= _MAX_TERMS
            ]
            if not results:
                break
            levels = [self.cancellation(result) for _, result in results]
            choice = next(k for k, level in enumerate(levels) if level <= 2 * min(levels))
            known, ratio = results[choice]
            if levels[choice] < least / 1.3:
                best, least = ratio, levels[choice]
        return best

    def _nearness(self, generator: int) -> float:
        atom = self.atoms[generator]
        x = self.value(atom.argument or Ratio.of(0))
        if atom.kind == "log" or atom.kind.startswith("conjugate"):
            x -= 1
        return float(min(size(x), size(1 / x)) if not x.is_zero() else 0)

    def _replaced(self, ratio: Ratio, expansions: Mapping[int, Ratio]) -> Ratio:
        for _ in range(_ROUNDS):
            for g in sorted(set(ratio.generators) & set(expansions)):
                ratio = ratio.replace(g, expansions[g])
        return self.reduce(ratio)

    def _joined_logs(self, polynomial: Polynomial) -> Iterator[tuple[int, Ratio]]:
        """log(a) = log(b) + log(a/b), for two large logs that nearly cancel."""
        logs = [g for g in generators(polynomial) if self.atoms[g].kind == "log"]
        logs.sort(key=lambda g: has_score(self.atoms[g].term))
        for other, own in combinations(logs, 2):
            a, b = self.atoms[own].argument, self.atoms[other].argument
            if (
                a
                and b
                and 2 * abs(self.atom_value(own) - self.atom_value(other))
                < abs(self.atom_value(own))
            ):
                yield own, Ratio.generator(other) + self.apply("log", a / b)
                return

    def _as_expm1(self, polynomial: Polynomial) -> Ratio | None:
        """exp(a) - exp(b) = -exp(a) expm1(b - a)."""
        atoms = [self.atoms[g] for g in generators(polynomial)]
        if len(polynomial) != 2 or any(atom.kind != "exp" or atom.root for atom in atoms):
            return None
        terms = sorted(monomials(polynomial), key=lambda term: size(self._product(term[0])))
        (small, c), (large, d) = terms
        is_far = size(self._product(small)) * _FAR < size(self._product(large))
        if c != -d or (is_far and self.ask("plain difference")):
            return None
        gap = super().log(Ratio(expand(small), expand(large)))
        return Ratio(expand(large)) * c * self.apply("expm1", gap)

    def _expansion(self, generator: int) -> Ratio | None:
        """An atom as its limit plus a remainder, if the point is near enough to that limit."""
        atom = self.atoms[generator]
        if (x := atom.argument) is None or not atom.term.names:
            return None
        value = float(self.value(x))
        if atom.kind in self.tails:
            expansion, order = self.tails[atom.kind]
            rest = self._tail(expansion, order + 1, x) * x**expansion.step
            return rest + expansion.coefficient(order)
        if atom.root and atom.root[0] == 2 and abs(value) < 0.4:
            return (atom.root[1] - 1) * self.apply("conjugate", atom.root[1]) + 1
        if atom.kind.startswith("conjugate"):
            return -(x - 1) * self.apply(f"{atom.kind}'", x) ** 2 / 2 + Fraction(1, 2)
        if atom.kind == "exp" and abs(value) <= 1.5:
            return self.apply("expm1", x) + 1
        if atom.kind in _NEAR_ZERO and _NEAR_ZERO[atom.kind].covers(value):
            return x * self._tail(_NEAR_ZERO[atom.kind], 0, x)
        if atom.kind == "cos" and abs(value) <= 1:
            return self._tail(series.COS, 1, x) * x * x + 1
        if atom.kind == "cos" and abs(height := float(self.atom_value(generator))) > 0.5:
            half = self._circular("sin" if height > 0 else "cos", x / 2, "half angle sums")
            return (-(half**2) * 2 + 1) * (1 if height > 0 else -1)
        if atom.kind == "log" and 0.5 <= value <= 1.5:
            return (x - 1) * self._tail(series.LOG, 0, x - 1)
        if atom.kind == "erfcx":
            root_pi = self.ratio(ROOT_PI)
            if series.ERFCX.covers(value):
                return self._tail(series.ERFCX, 0, x) / (root_pi * x)
            return self.exp(x * x) * (-x * 2 / root_pi * self._tail(series.ERF, 0, x) + 1)
        if atom.kind in STIRLING:
            return self._gamma(atom.kind, x)
        if (kind := atom.kind.removesuffix("1p")) in STIRLING and value >= 2:
            return (self._gamma(kind, x) or x) + self._of(POLES[kind], x)
        return self._recentred(atom, x)

    def _recentred(self, atom: Atom, x: Ratio) -> Ratio | None:
        """log(1 + exp(z)) = log(2) + log(1 + expm1(z)/2): the limit is found one level down."""
        inner = x
        for g in x.generators if atom.kind in ("exp", "log") else ():
            if expanded := self._expansion(g):
                inner = inner.replace(g, expanded)
        if inner == x:
            return None
        return self.exp(inner) if atom.kind == "exp" else super().log(inner)

    def _gamma(self, kind: str, x: Ratio) -> Ratio | None:
        if self.value(x) < 0.5:
            return self.apply(f"{kind}1p", x) - self._of(POLES[kind], x)
        return None if self.value(x) < 2 else self._stirling(kind, x)

    def _stirling(self, kind: str, x: Ratio) -> Ratio:
        rest = self._tail(STIRLING[kind], 0, x)
        if kind == "lgamma":
            return self._of(series.stirling(X), x) + rest / x
        half = x**-1 / 2
        return (
            self.log(x) - half - rest / x**2 if kind == "digamma" else (half + 1 + rest / x**2) / x
        )

    def _of(self, function: Term, x: Ratio) -> Ratio:
        self.ratios[written := self.term(x)] = x
        return self.ratio(substitute(function, {X: written}))

    def _tail(self, expansion: PowerSeries, order: int, x: Ratio) -> Ratio:
        kind = f"{expansion.name} tail {order}"
        self.tails[kind] = expansion, order
        return self.apply(kind, x)


def size(value: arb) -> arb:
    """An exact magnitude, which can be sorted however large it is."""
    return abs(value).mid()


def _are_opposite(a: Term, b: Term) -> bool:
    return a.op == b.op == "add" and {-part for part in a.args} == set(b.args)
