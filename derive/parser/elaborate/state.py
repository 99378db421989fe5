"""What is collected while one claim is elaborated."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from derive.errors import Unclear
from derive.expr.tensor import Sizes, Tensor
from derive.expr.term import TRUE, Syntax, Term, has, subterms
from derive.parser.ast import Definition, loose_indices
from derive.parser.elaborate.environment import Environment
from derive.parser.infer_shapes import Ranks
from derive.printing.statement_echo import shown

MAX_SIZE = 20_000


@dataclass(frozen=True)
class Bindings:
    """What the index letters and the parameters stand for, at one place in a formula."""

    indices: Mapping[Syntax, Term] = field(default_factory=dict)
    arguments: Mapping[Syntax, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class UnknownCall:
    function: str
    arguments: tuple[Tensor, ...]
    orders: tuple[int, ...]  # the positions of the arguments in which it is differentiated
    indices: tuple[Term, ...]  # those that are free in the arguments


def with_arguments(bindings: Bindings, arguments: Mapping[Syntax, Tensor]) -> Bindings:
    return replace(bindings, arguments={**bindings.arguments, **arguments})


class Elaboration:
    """The other modules are functions of this. They recur through `value`, which applies `rule`."""

    def __init__(
        self,
        environment: Environment,
        ranks: Ranks,
        terms: Sequence[Syntax],
        rule: Callable[[Elaboration, Syntax, Bindings], Tensor],
    ) -> None:
        self.rule, self.claim = rule, next(iter(terms), TRUE)
        self.environment, self.ranks, self.sizes = environment, ranks, Sizes()
        unused = environment.overreaching(terms) if environment.assumptions else []
        self.assumptions = [a for a in environment.bearing_on(terms) if a not in unused]
        self.parts = list(subterms(*environment.with_bodies([*terms, *self.assumptions])))
        self.loose = set[Syntax]().union(*map(loose_indices, [*terms, *self.assumptions]))
        self.has_inequality = any(has(term, "<", "<=", ">", ">=", "!=") for term in terms)
        self.equations: list[Term] = []
        self.defined: dict[Definition, Tensor] = {}
        self.axes: dict[tuple[str, int, int], Term] = {}
        # A whole array's declared lengths, each with its own and whether the declaration is old.
        self.declared: list[tuple[str, Term, bool]] = []
        self.letters: dict[Syntax, Term] = {}  # the indices that no sum binds
        self.unstated: list[tuple[Syntax, Term]] = []  # a sum's letter, and its size
        self.unknown: dict[str, str] = {}  # values that are not worked out, and why
        self.calls: dict[str, UnknownCall] = {}  # by the name of the quantity that stands for each
        self.listed: dict[
            Syntax, list[Syntax]
        ] = {}  # arguments that only say what a name depends on
        self.conventions: list[str] = []  # how sizes and norms that nobody stated were read
        self.fixed_sizes: list[Term] = []
        self.granted: list[Term] = []  # what provisos and adjectives say of determinants
        self.doubts = [f"it is not clear for which entries {shown(case)}" for case in unused]
        self.provisos: list[str] = []

    def value(self, term: Syntax, bindings: Bindings) -> Tensor:
        tensor = self.rule(self, term, bindings)
        if tensor.entry.size > MAX_SIZE:
            raise Unclear(f"this has more than {MAX_SIZE} symbols once it is written out")
        return tensor
