"""Whether a proof rests on a guess.

The reader may guess in order to find a proof. The step is then tried again in each rival reading,
and is called proved only if it holds in all of them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from derive.errors import BadInput
from derive.expr.term import Syntax, subterms, symbol
from derive.parser.ast import BIG, base, is_name, names_in
from derive.parser.elaborate.environment import Environment
from derive.printing.statement_echo import shown
from proofs.derivation.obligations import obligation_for

AS_READ = "it holds only as it is read here; if that is what is meant, add {reading}"
_COUNTS = {*"NKT"}
_VECTORS = {*"uvwx", "theta", "beta"}


class Rival(NamedTuple):
    environment: Environment
    problem: str  # what to say if the step does not hold there


def first_failure(rivals: Iterable[Rival], holds: Callable[[Environment], bool]) -> str:
    return next((rival.problem for rival in rivals if not holds(rival.environment)), "")


def in_other_shapes(
    terms: Sequence[Syntax], environment: Environment, mentioned: frozenset[str] = frozenset()
) -> Iterator[Rival]:
    """The readings in which letters that were taken for numbers are vectors or matrices.

    `mentioned` are the letters that the prose has beside a word such as "vector".
    """
    parts = list(subterms(*environment.with_bodies(terms)))
    guessed = environment.ranks_for(terms)
    fixed = {part.args[3] for part in parts if part.op in BIG}
    fixed |= {part.args[0] for part in parts if part.op == "apply"}
    divisors = (part.args[1] for part in parts if part.op == "div")
    fixed |= {n for d in divisors for n in (d, *d.args * (d.op in ("add", "mul", "pow")))}
    numbers = {
        name
        for name in names_in(*environment.with_bodies(terms))
        if all(k.op == "num" for k in name.args[1:]) and name not in fixed
        if not (
            environment.namesakes(name) or guessed.rank(name) or _is_a_number(name, environment)
        )
    }
    capitals = {n for n in numbers if base(n)[0].isupper() and base(n)[0] not in _COUNTS}
    dotted = {
        name
        for part in parts
        if part.op == "mul"
        for pair in zip(part.args, part.args[1:], part.args[2:], strict=False)
        if pair[1].value == "·" and all(is_name(t) and base(t) in _VECTORS for t in pair[::2])
        for name in pair[::2]
    }
    said = {name for name in numbers if base(name) in mentioned}
    small = said - capitals
    tried = []
    for names, rank in ((capitals, 2), (dotted & numbers, 1), (small, 1), (said, 2)):
        if (len(names) > 1 or names & said) and (names, rank) not in tried:
            tried.append((names, rank))
            ranks = {_key(name): rank for name in names}
            rival = replace(environment, ranks={**ranks, **environment.ranks})
            if _makes_sense(terms, rival):
                listed = ", ".join(sorted(map(shown, names)))
                kind = ("vectors", "matrices")[rank - 1]
                problem = f"it is true of numbers, but was not proved of {kind}"
                yield Rival(rival, f"{problem}; for numbers, add {{assume {listed} in R}}")


def _key(name: Syntax) -> str:
    return base(name) + (name.value if name.args else "")


def _is_a_number(name: Syntax, environment: Environment) -> bool:
    """Whether the author said so, or bounded it as only a number is bounded."""
    bounds = (a for a in environment.assumptions if a.op in ("<", "<=", ">", ">=", "or"))
    return base(name) in environment.reals or symbol(base(name)) in names_in(*bounds)


def _makes_sense(terms: Sequence[Syntax], environment: Environment) -> bool:
    try:
        return not obligation_for(terms, environment).elaborated.doubts
    except BadInput:
        return False
