"""What has been defined and assumed so far."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from derive.expr.functions import DEFINITIONS, PRIMITIVES
from derive.expr.term import Syntax, substitute, subterms, symbol
from derive.parser.ast import BIG, Definition, base, is_head, is_name, key, loose_indices, names_in
from derive.parser.conditions import Conditions
from derive.parser.infer_shapes import Ranks

_ACCENTS = ("hat", "bar", "tilde", "star", "script", "var")


@dataclass(frozen=True)
class Environment:
    definitions: tuple[Definition, ...] = ()
    assumptions: tuple[Syntax, ...] = ()
    particular: frozenset[Syntax] = frozenset()  # cases such as y_i = 1, which may be of one i
    symmetric: frozenset[str] = frozenset()  # matrices
    diagonal: frozenset[str] = frozenset()
    definite: frozenset[str] = frozenset()  # the names in what is said to be at least semidefinite
    strictly_definite: frozenset[str] = frozenset()
    rows: frozenset[str] = frozenset()  # vectors that are not columns
    reals: frozenset[str] = frozenset()  # said to take any real value, whatever their letter
    classes: tuple[Syntax, ...] = ()  # the indices that are said to be the true class
    seen: tuple[Syntax, ...] = ()  # the names and calls that the author uses
    ranks: Mapping[str, int] = field(default_factory=dict)  # as declared
    sizes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    old_sizes: frozenset[str] = frozenset()  # names whose lengths were declared long before
    bold: frozenset[str] = frozenset()
    curved: frozenset[str] = frozenset()  # capitals beside a ⪰, though the steps keep only ≥
    # How one vector's derivative in another is laid out. "transposed" makes ∂(Xw)/∂w be Xᵀ, not X,
    # and "entrywise" makes ∂σ(z)/∂z a vector.
    layout: str = "jacobian"
    has_entrywise_norms: bool = False  # the author says that ‖A‖₁ sums over all entries
    is_literal: bool = False  # nothing may be guessed: no size, range, layout or second reading

    def ranks_for(self, terms: Sequence[Syntax]) -> Ranks:
        everything = [*terms, *self.bearing_on(terms)]
        square = [name for name in self.symmetric | self.diagonal if name[0].isupper()]
        square += ["I"] * bool(self.curved)
        ranks = {name: 2 for name in square if not self.definition(symbol(name))}
        return Ranks(
            everything,
            self.reached(everything),
            {**ranks, **self.ranks},
            self.bold,
            self.curved,
            self.rows,
        )

    def reached(self, terms: Sequence[Syntax]) -> list[Definition]:
        bodies = set(self.with_bodies(terms))
        return [d for d in self.definitions if d.body in bodies]

    @property
    def heads(self) -> list[Syntax]:
        return [definition.name for definition in self.definitions]

    def defining(self, new: Definition) -> Environment:
        """The environment with a new definition for the old. H(p) and H(p, q) may both stand."""
        kept = [
            old
            for old in self.definitions
            if _identity(old.name) != _identity(new.name)
            or (old.parameters and new.parameters and len(old.parameters) != len(new.parameters))
        ]
        return replace(self, definitions=(*kept, new))

    def declaring(self, conditions: Conditions) -> Environment:
        """The environment with some conditions.

        `p = σ(z)` defines p, unless p has a meaning already. `y = 1` only assumes.
        """
        environment = replace(
            self,
            ranks={**self.ranks, **conditions.ranks},
            sizes={**self.sizes, **conditions.sizes},
            diagonal=self.diagonal.union(conditions.diagonal),
            definite=self.definite.union(conditions.definite),
            strictly_definite=self.strictly_definite.union(conditions.strictly_definite),
            rows=self.rows.union(conditions.rows),
            reals=self.reals.union(conditions.reals),
            classes=(*conditions.classes, *self.classes),
        )
        for term in conditions.expanded(self.seen):
            new = Definition(*term.args) if term.op == "==" and is_head(term.args[0]) else None
            if (
                new is None
                or environment.definition(new.name)
                or environment.depends(new.body, new.name)
                or (new.head.value in ("i", "j", "k") and new.body.value in ("i", "j", "k", "y"))
            ):
                environment = environment.assuming(term)
            else:
                environment = (
                    environment.defining(new)
                    if new.body.names or new.parameters
                    else environment.assuming(term)
                )
        return environment

    def assuming(self, *conditions: Syntax) -> Environment:
        environment = self
        for condition in conditions:
            match condition:
                case Syntax("and", parts):
                    environment = environment.assuming(*parts)
                case Syntax(
                    "==", (Syntax("transpose", (a,)), b) | (b, Syntax("transpose", (a,)))
                ) if a is b and a.op == "sym":
                    environment = replace(environment, symmetric=environment.symmetric | {a.value})
                case _ if condition not in environment.assumptions:
                    environment = replace(
                        environment, assumptions=(*environment.assumptions, condition)
                    )
        return environment

    def definition(self, name: Syntax, called: bool = False, count: int = 0) -> Definition | None:
        """The definition of this name, or of its family. `h(x)` may abbreviate `h_θ(x)`."""
        latest = self.definitions[::-1]
        found = [d for d in latest if d.name is name] or [
            d for d in latest if _identity(d.name) == key(name)
        ]
        if called and not found and name.op == "sym":
            found = [d for d in latest if d.parameters and self._is_short_for(name, d)]
            found = found if len({d.name for d in found}) == 1 else []
        fitting = [d for d in found if count and len(d.parameters) == count]
        return next(iter(fitting + found), None)

    def _is_short_for(self, name: Syntax, definition: Definition) -> bool:
        """Whether one of the two only leaves out a subscript, as h does for h_θ."""
        short, long = sorted((str(name.value), base(definition.name)), key=len)
        label = long.removeprefix(f"{short}_")
        if short == long or label == long or label in _ACCENTS:
            return short == long
        return name.value == short or label in _letters_through(self.definitions, definition.body)

    def namesakes(self, name: Syntax) -> list[Definition]:
        """The definitions of a name with any number of indices. G may be defined by its g_ik."""
        general = [d for d in self.definitions if _identity(d.name) == key(d.name)]
        found = [d for d in general if base(d.name) == base(name)]
        found = found or [d for d in self.definitions if d.name is name]
        if not found and name.op == "sym" and name.value.isupper():
            return [d for d in general if key(d.name) == (name.value.lower(), 2)]
        return found

    def is_built_in(self, name: Syntax) -> bool:
        return name.value in (*DEFINITIONS, *PRIMITIVES)

    def with_bodies(self, terms: Iterable[Syntax]) -> list[Syntax]:
        """The terms, and the bodies of all the definitions that they use."""
        found = list(terms)
        seen = set(found)
        for term in found:
            for name in dict.fromkeys(names_in(term)):
                bodies = [body for body in self._bodies(name) if body not in seen]
                found += bodies
                seen.update(bodies)
        return found

    def _bodies(self, name: Syntax) -> list[Syntax]:
        if name not in self._looked_up:
            own = self.definition(name, called=True)
            alike = [d for d in self.definitions if d.name is own.name] if own else None
            self._looked_up[name] = [d.body for d in alike or self.namesakes(name)]
        return self._looked_up[name]

    @cached_property
    def _looked_up(self) -> dict[Syntax, list[Syntax]]:
        return {}

    def variables(self, definition: Definition | None) -> tuple[Syntax, ...]:
        """What a defined name is a function of."""
        if definition is None or definition.parameters:
            return definition.parameters if definition else ()
        return self.free_names(definition.body)

    def free_names(self, term: Syntax) -> tuple[Syntax, ...]:
        """The undefined quantities that it comes down to."""
        inside = self.with_bodies([term])
        names = dict.fromkeys(names_in(*inside))
        called = {t.args[0] for t in subterms(*inside) if t.op == "apply"}
        return tuple(n for n in names if not self.namesakes(n) and n not in called)

    def depends(self, term: Syntax, name: Syntax) -> bool:
        own = {_identity(name)}
        if key(name)[1] == 2 and base(name).islower():  # a_ij is an entry of A
            own.add((base(name).upper(), 0))
        return any(_identity(n) in own for n in names_in(*self.with_bodies([term])))

    def bearing_on(self, terms: Sequence[Syntax]) -> list[Syntax]:
        """The assumptions that share a name with the terms, or with one that does."""
        reached, found = self.letters(terms), list[Syntax]()
        while more := [a for a in self.assumptions if a not in found and self._touches(a, reached)]:
            found += more
            reached |= self.letters(more)
        return [a for a in self.assumptions if a in found]

    def overreaching(self, terms: Sequence[Syntax]) -> list[Syntax]:
        """The conditions that are about one entry of an array, of which the terms have others too.

        Beside a sum up to n, `x_n > 0` is about the last entry.
        """
        last = {t.args[3] for t in subterms(*self.with_bodies(terms)) if t.op in BIG}
        return [
            case
            for case in self.assumptions
            for entry in names_in(case)
            if (own := loose_indices(entry) & loose_indices(case))
            if (case in self.particular or own & last) and self._has_others(terms, entry, case)
        ]

    def _has_others(self, terms: Sequence[Syntax], entry: Syntax, case: Syntax) -> bool:
        """Whether the terms have other entries, but for those that ∂/∂w_j drops where w_j > 0."""
        if case.op != "==":
            own = (t for t in subterms(*terms) if t.op == "diff" and t.args[1] is entry)
            dropped = dict.fromkeys(own, entry)
            terms = [substitute(term, dropped) for term in terms]
        inside = self.with_bodies(terms)
        sums = (t for t in subterms(*inside) if t.op in BIG)
        is_summed = any(t.args[1] in entry.args and entry in names_in(t) for t in sums)
        return is_summed or bool({n for n in names_in(*inside) if base(n) == base(entry)} - {entry})

    def _touches(self, assumption: Syntax, reached: set[str]) -> bool:
        """Whether it shares a quantity. One about the y_k does not bear on all that has a k."""
        own = {base(name) for name in names_in(*self.with_bodies([assumption]))}
        own |= {letter.lower() for letter in own & {*"XYWA"}}
        return not own or bool(own & reached)

    def letters(self, terms: Sequence[Syntax]) -> set[str]:
        parts = list(subterms(*self.with_bodies(terms)))
        bound = {part.args[1] for part in parts if part.op in BIG}
        letters = {base(part) for part in parts if is_name(part) and part not in bound}
        return letters | {letter.lower() for letter in letters & {*"XYWA"}}


@lru_cache(maxsize=4096)
def _identity(name: Syntax) -> object:
    """A name's family: `p_i` and `p_k` share one, but `p_1` and `p_y` stand alone."""
    return key(name) if all(k.op == "sym" and k.value != "y" for k in name.args[1:]) else name


def _letters_through(definitions: Sequence[Definition], term: Syntax) -> set[str]:
    """The letters in a term, and in the definitions of those letters."""
    letters = set(map(base, names_in(term)))
    while (
        more := {base(n) for d in definitions if base(d.name) in letters for n in names_in(d.body)}
        - letters
    ):
        letters |= more
    return letters
