"""Exact rational functions in numbered generators, on FLINT's polynomials."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any, TypeVar

from flint import fmpq, fmpq_mpoly_ctx

Polynomial = Any  # flint.fmpq_mpoly
Monomial = tuple[tuple[int, int], ...]  # (generator, power) pairs

Result = TypeVar("Result")

GENERATORS = 64
MAX_TERMS = 20_000
MAX_DEGREE = 2000
RING = fmpq_mpoly_ctx.get(("g", GENERATORS), "lex")
UNIT = RING.constant(1)


class TooLarge(Exception):
    """The algebra would outgrow its limits."""


def fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


class PolynomialKey:
    """A polynomial that can be hashed. Its text will not do: python-flint never frees that."""

    __slots__ = ("polynomial",)
    _POINT = tuple(fmpq(g**3 + 2) for g in range(GENERATORS))

    def __init__(self, polynomial: Polynomial) -> None:
        self.polynomial = polynomial

    def __hash__(self) -> int:
        return hash(self.polynomial(*self._POINT).p)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PolynomialKey) and self.polynomial == other.polynomial


def _remembered(function: Callable[[Polynomial], Result]) -> Callable[[Polynomial], Result]:
    cached = lru_cache(maxsize=20_000)(lambda key: function(key.polynomial))
    # Hashing takes longer than most of the work. An entry keeps its polynomial, and so its id.
    recent: dict[int, tuple[Polynomial, Result]] = {}

    def remembered(polynomial: Polynomial) -> Result:
        if (found := recent.get(id(polynomial))) is None:
            if len(recent) > 2000:
                recent.clear()
            found = recent[id(polynomial)] = polynomial, cached(PolynomialKey(polynomial))
        return found[1]

    return remembered


@_remembered
def generators(polynomial: Polynomial) -> tuple[int, ...]:
    return tuple(g for g, degree in enumerate(polynomial.degrees()) if degree > 0)


@_remembered
def monomials(polynomial: Polynomial) -> tuple[tuple[Monomial, Fraction], ...]:
    used = generators(polynomial)
    return tuple(
        (tuple((g, int(powers[g])) for g in used if powers[g]), fraction(coefficient))
        for powers, coefficient in polynomial.terms()
    )


@_remembered
def _factor(polynomial: Polynomial) -> Any:
    return polynomial.factor()


@lru_cache(maxsize=20_000)
def expand(monomial: Monomial) -> Polynomial:
    product = UNIT
    for g, power in monomial:
        product = product * RING.gen(g) ** power
    return product


def collect(polynomial: Polynomial, chosen: Iterable[int]) -> dict[Monomial, Polynomial]:
    """The coefficient of each monomial in the chosen generators."""
    chosen = set(chosen)
    groups: dict[Monomial, Polynomial] = {}
    for monomial, coefficient in monomials(polynomial):
        key = tuple(pair for pair in monomial if pair[0] in chosen)
        rest = expand(tuple(pair for pair in monomial if pair[0] not in chosen))
        groups[key] = groups.get(key, 0) + rest * fmpq(
            coefficient.numerator, coefficient.denominator
        )
    return groups


def _times(a: Polynomial, b: Polynomial) -> Polynomial:
    if a.is_one() or b.is_one():  # the same object, whose generators and factors are remembered
        return b if a.is_one() else a
    if len(a) * len(b) > 50 * MAX_TERMS:
        raise TooLarge
    return a * b


class Ratio:
    """A quotient of polynomials in lowest terms. Equal quotients have equal parts."""

    __slots__ = ("denominator", "numerator")

    def __init__(self, numerator: Polynomial, denominator: Polynomial = UNIT) -> None:
        if denominator.is_zero():
            raise ZeroDivisionError
        if (
            len(numerator) + len(denominator) > MAX_TERMS
            or max(numerator.total_degree(), denominator.total_degree()) > MAX_DEGREE
        ):
            raise TooLarge
        if denominator.is_one():
            self.numerator, self.denominator = numerator, UNIT
            return
        if not denominator.is_constant():
            common = numerator.gcd(denominator)
            if not common.is_one():
                numerator, denominator = numerator / common, denominator / common
        if (scale := denominator.leading_coefficient()) != 1:
            numerator, denominator = numerator / scale, denominator / scale
        self.numerator, self.denominator = numerator, UNIT if denominator.is_one() else denominator

    @staticmethod
    def of(value: Ratio | Fraction | int) -> Ratio:
        return value if isinstance(value, Ratio) else _number(value.numerator, value.denominator)

    @staticmethod
    @cache
    def generator(number: int) -> Ratio:
        if number >= GENERATORS:
            raise TooLarge
        return Ratio(RING.gen(number))

    @property
    def rational(self) -> Fraction | None:
        if not (self.numerator.is_constant() and self.denominator.is_constant()):
            return None
        return (
            Fraction(0)
            if self.numerator.is_zero()
            else fraction(self.numerator.leading_coefficient())
        )

    @property
    def generators(self) -> list[int]:
        return sorted({*generators(self.numerator), *generators(self.denominator)})

    def factors(self) -> tuple[Fraction, list[tuple[Polynomial, int]]]:
        """A number and irreducible polynomials with their powers, negative ones from below."""
        (above, numerator), (below, denominator) = (
            _factor(self.numerator),
            _factor(self.denominator),
        )
        signed = [(p, int(k)) for p, k in numerator] + [(p, -int(k)) for p, k in denominator]
        return fraction(above / below), signed

    def replace(self, generator: int, value: Ratio, step: int = 1) -> Ratio:
        """The ratio with a value in place of generator^step."""

        def part(polynomial: Polynomial) -> tuple[Polynomial, int]:
            """The result, times the power of the value's denominator that clears it."""
            terms = [
                (divmod(m[0][1] if m else 0, step), c)
                for m, c in collect(polynomial, [generator]).items()
            ]
            most = max((times for (times, _), _ in terms), default=0)
            total = UNIT * 0
            for (times, left), coefficient in terms:
                scale = _times(
                    (value**times).numerator, (Ratio(value.denominator) ** (most - times)).numerator
                )
                total += _times(coefficient * RING.gen(generator) ** left, scale)
            return total, most

        if generator not in self.generators or step > max(
            self.numerator.degrees()[generator], self.denominator.degrees()[generator]
        ):
            return self
        (numerator, above), (denominator, below) = part(self.numerator), part(self.denominator)
        return Ratio(numerator, denominator) * Ratio(value.denominator) ** (below - above)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Ratio)
            and self.numerator == other.numerator
            and self.denominator == other.denominator
        )

    def __add__(self, other: Ratio | Fraction | int) -> Ratio:
        other = Ratio.of(other)
        if self.denominator == other.denominator:
            return Ratio(self.numerator + other.numerator, self.denominator)
        common = self.denominator.gcd(other.denominator)
        mine, theirs = self.denominator / common, other.denominator / common
        return Ratio(
            _times(self.numerator, theirs) + _times(other.numerator, mine),
            _times(self.denominator, theirs),
        )

    def __neg__(self) -> Ratio:
        return Ratio(-self.numerator, self.denominator)

    def __sub__(self, other: Ratio | Fraction | int) -> Ratio:
        return self + -Ratio.of(other)

    def __mul__(self, other: Ratio | Fraction | int) -> Ratio:
        other = Ratio.of(other)
        return Ratio(
            _times(self.numerator, other.numerator), _times(self.denominator, other.denominator)
        )

    def __truediv__(self, other: Ratio | Fraction | int) -> Ratio:
        return self * Ratio.of(other) ** -1

    def __pow__(self, power: int) -> Ratio:
        if power < 0:
            return Ratio(self.denominator, self.numerator) ** -power
        if power <= 1:
            return self if power else Ratio(UNIT)
        if power > MAX_DEGREE:
            raise TooLarge
        half = self ** (power // 2)
        return half * half * self ** (power % 2)


@lru_cache(maxsize=4096)
def _number(numerator: int, denominator: int) -> Ratio:
    return Ratio(RING.constant(fmpq(numerator, denominator)))
