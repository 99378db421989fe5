"""Which signs a rational function of atoms can have, given the facts.

Most signs are evident from those of the atoms. The rest go to Z3, which sees each atom as a real
number bound by true lemmas. It knows less than the truth, so only its `unsat` is believed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import combinations

import z3
from flint import arb

from derive.expr.normal_form import Algebra
from derive.expr.rational_function import (
    RING,
    Polynomial,
    PolynomialKey,
    Ratio,
    collect,
    generators,
    monomials,
)
from derive.expr.term import PI, RELATIONS
from proofs.timeouts import check_time

ANY = {-1, 0, 1}
# Work, not time, so that verdicts do not depend on the machine's load. The clock is a backstop.
Z3_WORK = 300_000
Z3_MILLISECONDS = 4_000
MAX_DEGREE = 48  # beyond it, Z3 runs long without counting its work


def _product(factors: Iterable[tuple[set[int], int]]) -> set[int]:
    result = {1}
    for signs, power in factors:
        result = {a * b ** abs(power) for a in result for b in signs if b or power > 0}
    return result


def _sign(number: Fraction) -> set[int]:
    return {(number > 0) - (number < 0)}


class Signs:
    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self.known: dict[PolynomialKey, set[int]] = {}  # of irreducible polynomials
        self.facts: list[tuple[Ratio, set[int]]] = []
        self.searched: set[tuple[PolynomialKey, int]] = set()

    def record(self, ratio: Ratio, signs: set[int]) -> None:
        self.facts.append((ratio, signs))
        if ratio.rational is not None:
            return
        scale, factors = ratio.factors()
        for position, (polynomial, power) in enumerate(factors):
            others = [
                (self._evident(p), k) for p, k in factors[:position] + factors[position + 1 :]
            ]
            self.known[PolynomialKey(polynomial)] = {
                sign
                for sign in self._evident(polynomial)
                if _product([({sign}, power), (_sign(scale), 1), *others]) & signs
            }

    def evident(self, ratio: Ratio) -> set[int]:
        if ratio.rational is not None:
            return _sign(ratio.rational)
        scale, factors = ratio.factors()
        return _product([(_sign(scale), 1), *((self._evident(p), k) for p, k in factors)])

    def _evident(self, polynomial: Polynomial) -> set[int]:
        atoms = {g: self._of_atom(g) for g in generators(polynomial)}
        total = {0}
        for monomial, coefficient in monomials(polynomial):
            term = _product([(_sign(coefficient), 1), *((atoms[g], k) for g, k in monomial)])
            total = {s for a in total for b in term for s in (ANY if a * b < 0 else {a or b})}
        return total & self.known.get(PolynomialKey(polynomial), ANY)

    def _of_atom(self, generator: int) -> set[int]:
        atom, key = self.algebra.atoms[generator], PolynomialKey(RING.gen(generator))
        if key not in self.known:
            signs = ANY
            if atom.kind in ("exp", "erfc", "trigamma") or atom.term.op in ("pi", "index"):
                signs = {1}
            elif atom.kind == "delta":
                signs = {0, 1}
            elif atom.argument and atom.kind in ("log", "atan"):
                signs = self.evident(atom.argument - int(atom.kind == "log"))
            elif atom.argument and atom.kind.startswith("sum"):
                terms = self.evident(atom.argument)
                signs = ANY if {-1, 1} <= terms else terms
            self.known[key] = signs
        return self.known[key]

    def possible(self, polynomial: Polynomial) -> set[int]:
        """The signs of an irreducible polynomial that could not be ruled out."""
        signs, key = self._evident(polynomial), PolynomialKey(polynomial)
        if len(signs) > 1 and (key, len(self.facts)) not in self.searched:
            self.searched.add((key, len(self.facts)))
            signs = {s for s in signs if not self._contradicts(Ratio(polynomial), {s})}
            self.known[key] = signs
        return signs

    def follows(self, ratio: Ratio, signs: set[int]) -> bool:
        if self.evident(ratio) <= signs:
            return True
        if ratio.rational is not None or signs == {0}:
            return self._contradicts(ratio, ANY - signs, lemmas=ratio.rational is not None)
        for polynomial, _ in ratio.factors()[1]:
            self.possible(polynomial)
        return self.evident(ratio) <= signs or self._contradicts(ratio, ANY - signs)

    def impossible(self) -> bool:
        return self._contradicts(Ratio.of(0), {0})

    def _contradicts(self, ratio: Ratio, signs: set[int], lemmas: bool = True) -> bool:
        facts, atoms = self._related(ratio)
        if any(
            max(r.numerator.total_degree(), r.denominator.total_degree()) > MAX_DEGREE
            for r, _ in (*facts, (ratio, ANY))
        ):
            return False
        script = [self._has_sign(r, s) for r, s in (*facts, (ratio, signs))]
        script += [line for g in atoms for line in self._meaning(g)]
        ratios = [r for r in (ratio, *(fact for fact, _ in facts)) if r.rational is None]
        polynomials = [polynomial for r in ratios for polynomial, _ in r.factors()[1]]
        script += [line for polynomial in polynomials for line in self._monotone(polynomial)]
        if _unsatisfiable(tuple(atoms), tuple(script)):
            return True
        for lemma in (self._tangents(polynomials[:4]), self._bounds(atoms)) if lemmas else ():
            if (lines := [*lemma]) and _unsatisfiable(tuple(atoms), (*script, *lines)):
                return True
        return False

    def _logarithms(self, polynomial: Polynomial) -> list[tuple[Ratio, Ratio]]:
        """Pairs (a, log a), for the logs that stand in it with one coefficient, up to its sign."""
        atoms = self.algebra.atoms
        logs = {g: atoms[g].argument for g in generators(polynomial) if atoms[g].kind == "log"}
        groups: dict[PolynomialKey, tuple[Ratio, Ratio]] = {}
        for monomial, coefficient in collect(polynomial, logs).items():
            if len(monomial) == 1 and monomial[0][1] == 1 and (argument := logs[monomial[0][0]]):
                sign = 1 if coefficient.leading_coefficient() > 0 else -1
                a, log_a = groups.get(
                    key := PolynomialKey(coefficient * sign), (Ratio.of(1), Ratio.of(0))
                )
                groups[key] = a * argument**sign, log_a + Ratio.generator(monomial[0][0]) * sign
        return [pair for pair in groups.values() if len(pair[1].generators) > 1]

    def _exponentials(self, polynomial: Polynomial) -> list[tuple[Ratio, Ratio]]:
        """The pair (a, log a) for the quotient of its two terms, if they are products of exps."""
        terms, atoms = (
            monomials(polynomial),
            {g: self.algebra.atoms[g] for g in generators(polynomial)},
        )
        if (
            len(terms) != 2
            or len(atoms) < 2
            or any(a.kind != "exp" or a.root for a in atoms.values())
        ):
            return []
        a, log_a = Ratio.of(1), Ratio.of(0)
        for (monomial, _), side in zip(terms, (1, -1), strict=True):
            for g, power in monomial:
                a *= Ratio.generator(g) ** (power * side)
                log_a += Ratio.of(atoms[g].argument or 0) * (power * side)
        return [(a, log_a)]

    def _monotone(self, polynomial: Polynomial) -> Iterator[str]:
        """Lemmas which say that log a has the sign of a - 1."""
        for a, log_a in (*self._logarithms(polynomial), *self._exponentials(polynomial)):
            for sign in (-1, 0, 1):
                yield f"(= {self._has_sign(a - 1, {sign})} {self._has_sign(log_a, {sign})})"

    def _tangents(self, polynomials: list[Polynomial]) -> Iterator[str]:
        for a, log_a in (pair for p in polynomials for pair in self._logarithms(p)):
            yield from (self._below_tangent(a, log_a), self._below_tangent(a**-1, -log_a))

    def _below_tangent(self, a: Ratio, log_a: Ratio) -> str:
        """The lemma that log a < a - 1, unless a = 1."""
        touching = f"(and {self._has_sign(a - 1, {0})} {self._has_sign(log_a, {0})})"
        apart = f"(and {self._has_sign(a - 1, {-1, 1})} {self._has_sign(a - 1 - log_a, {1})})"
        return f"(or {touching} {apart})"

    def _related(self, ratio: Ratio) -> tuple[list[tuple[Ratio, set[int]]], list[int]]:
        """The facts and atoms that can bear on a ratio. All of them bear on a constant."""

        def inside(r: Ratio) -> set[int]:
            atoms = [self.algebra.atoms[g] for g in r.generators]
            inner = [a.argument for a in atoms if a.argument and not a.kind.startswith("sum")]
            inner += [a.root[1] for a in atoms if a.root and a.kind != "delta"]
            inner += [
                r for a in atoms if a.kind == "erfc" and a.argument for r in self._mills(a.argument)
            ]
            inner += [self.algebra.variable(PI) for a in atoms if a.kind == "atan"]
            return set(r.generators).union(*map(inside, inner))

        atoms, pending = inside(ratio), [(fact, inside(fact[0])) for fact in self.facts]
        facts = []
        while touching := [p for p in pending if p[1] & atoms or ratio.rational is not None]:
            pending = [p for p in pending if p not in touching]
            facts += [fact for fact, _ in touching]
            atoms = atoms.union(*(used for _, used in touching))
        return facts, sorted(atoms)

    def _has_sign(self, ratio: Ratio, signs: set[int]) -> str:
        """The assertion for Z3. Factors of known sign are left out, to keep the degree low."""
        if ratio.rational is not None:
            return str(bool(_sign(ratio.rational) & signs)).lower()
        scale, factors = ratio.factors()
        parts, lines = [_number(scale)], []
        for polynomial, power in factors:
            evident, written = self._evident(polynomial), _polynomial(polynomial)
            lines.append(_relation(written, evident - ({0} if power < 0 else set())))
            if evident in ({1}, {-1}):
                written = _number(Fraction(min(evident)))
            parts += [written] * (2 - power % 2)
        return f"(and {_relation('(* ' + ' '.join(parts) + ')', signs)} {' '.join(lines)})"

    def _meaning(self, generator: int) -> Iterator[str]:
        """What an atom's definition says directly."""
        atom, g = self.algebra.atoms[generator], Ratio.generator(generator)
        yield _relation(f"g{generator}", self._of_atom(generator))
        if atom.root:
            yield self._has_sign(g ** atom.root[0] - atom.root[1], {0})
        if atom.term.op == "index":
            yield self._has_sign(g - 1, {0, 1})
        if atom.term is PI:
            yield from self._enclosed(g, arb.pi())
        if (x := atom.argument) is None:
            return
        if x.rational is not None and atom.kind in ("exp", "log", "atan", "erfc"):
            yield from self._enclosed(g, getattr(arb(x.numerator.coeffs()[0]), atom.kind)())
        increasing = {"exp": (g - 1, x), "log": (g, x - 1), "atan": (g, x), "erfc": (-g + 1, x)}
        if atom.kind in increasing and not atom.root:
            for sign in (-1, 0, 1):
                left, right = (self._has_sign(side, {sign}) for side in increasing[atom.kind])
                yield f"(= {left} {right})"
        if atom.kind in ("log", "erfc"):
            yield self._has_sign(x if atom.kind == "log" else -g + 2, {1})
        if atom.kind == "atan":
            yield self._has_sign(self.algebra.variable(PI) ** 2 - g * g * 4, {1})
        if atom.kind == "sin":
            yield self._has_sign(-g * g + 1, {0, 1})

    def _enclosed(self, value: Ratio, enclosure: arb) -> Iterator[str]:
        if enclosure.is_finite() and 2**-1000 < abs(enclosure) < 2**1000:
            for end, signs in ((enclosure.lower(), {0, 1}), (enclosure.upper(), {-1, 0})):
                mantissa, exponent = end.man_exp()
                yield self._has_sign(value - int(mantissa) * Fraction(2) ** int(exponent), signs)

    def _bounds(self, used: list[int]) -> Iterator[str]:
        """Lemmas that cost more: tangent lines of the log, and the tail of erfc."""
        points = [(Ratio.of(1), Ratio.of(0))]  # (a, log a)
        for generator in used:
            atom, g = self.algebra.atoms[generator], Ratio.generator(generator)
            if (x := atom.argument) is None or atom.root:
                continue
            if atom.kind in ("exp", "log"):
                points.append((g, x) if atom.kind == "exp" else (x, g))
            if atom.kind == "erfc":
                # erfc(x) < exp(-x^2) / (x sqrt(pi)) for x > 0, and the same at -x.
                bell, root_pi = self._mills(x)
                for gap in (bell - root_pi * x * g, bell + root_pi * x * (-g + 2)):
                    yield self._has_sign(self.algebra.reduce(gap), {1})
        for first, second in combinations(points[:6], 2):
            for (a, log_a), (b, log_b) in ((first, second), (second, first)):
                yield self._below_tangent(a / b, log_a - log_b)

    def _mills(self, x: Ratio) -> tuple[Ratio, Ratio]:
        algebra = self.algebra
        return algebra.exp(-x * x), algebra.power(algebra.variable(PI), Ratio.of(1) / 2)


def _number(value: Fraction) -> str:
    size = f"(/ {abs(value.numerator)}.0 {value.denominator}.0)"
    return f"(- {size})" if value < 0 else size


def _polynomial(polynomial: Polynomial) -> str:
    terms = [
        f"(* {_number(coefficient)} {' '.join(f'g{g}' for g, k in monomial for _ in range(k))})"
        for monomial, coefficient in monomials(polynomial)
    ]
    return f"(+ {' '.join(terms)})"


def _relation(expression: str, signs: set[int]) -> str:
    for op, holds in RELATIONS.items():
        if holds == signs:
            return f"({ {'==': '=', '!=': 'distinct'}.get(op, op) } {expression} 0.0)"
    return "true" if signs else "false"


@lru_cache(maxsize=4096)
def _unsatisfiable(atoms: tuple[int, ...], lines: tuple[str, ...]) -> bool:
    check_time()
    solver = z3.Tactic("qfnra-nlsat").solver()
    solver.set("rlimit", Z3_WORK, "timeout", Z3_MILLISECONDS)
    declarations = "".join(f"(declare-const g{g} Real)" for g in atoms)
    solver.from_string(declarations + "".join(f"(assert {line})" for line in lines))
    return bool(solver.check() == z3.unsat)
