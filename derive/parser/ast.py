"""A statement as it was typed, before its names have a meaning. `Syntax` adds these to `Term`:

op                         args                                 value
sub                        name, indices                        "^" or "_" for each index
apply                      function's name, arguments           the number of primes
Sum, Prod                  body, index, first, last, excluded
                           see `ranges` for other ranges, and for integrals
List                       entry, index, first, last            the number of columns, as for grid
gradient, hessian          body, variable
lim                        body, variable, point                the side: -1, 1, or 0 for both
argmax, maximum, ...       body, variables
evaluated                  body, variable, value
pick                       vector or matrix, indices
transpose, norm1, norm2, trace, diag, softmax, total, mean
times                                                           "·", "⊙" or "@", between factors
grid                       entries, row by row                  the number of columns; 0 for a list
collection                 the names in {x_i} or x_1, ..., x_n  its text
expected                   body, then any conditions            the subscript of the E
choice                     readings, the likeliest first
<, <=, >, >=               left, right                          the curved sign, if it was typed
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice, product

from derive.expr.term import Syntax, as_term, call, has, rewrite, subterms

UNSTATED, ONES, DOTS = Syntax("unstated"), Syntax("ones"), Syntax("dots")
BIG = ("Sum", "Prod", "List")
OPTIMA = ("argmax", "argmin")
DERIVATIVES = ("diff", "gradient", "hessian")
CURVED = {"⪰": ">=", "≻": ">", "⪯": "<=", "≺": "<"}
CHANCES = ("p", "q", "P", "Pr")  # the names of probabilities
MAX_READINGS = 8

Key = tuple[str, int]  # a name, and how many indices it was written with


@dataclass(frozen=True)
class Definition:
    head: Syntax
    body: Syntax

    @cached_property
    def name(self) -> Syntax:
        return self.head.args[0] if self.head.op == "apply" else self.head

    @property
    def parameters(self) -> tuple[Syntax, ...]:
        """The names that a call binds. That of the σ² in ℓ(μ, σ²) is σ."""
        written = self.head.args[1:] if self.head.op == "apply" else ()
        return tuple(part.args[0] if is_variance(part) else part for part in written)


def is_name(term: Syntax) -> bool:
    return term.op in ("sym", "sub")


def is_head(term: Syntax) -> bool:
    """Whether it can stand on the left of a definition: `p`, `p_i`, `h(x)`."""
    if term.op == "apply":
        fits = (is_head(a) or is_variance(a) or a.op == "collection" for a in term.args)
        return not term.value and all(fits)
    return is_name(term)


def is_variance(term: Syntax) -> bool:
    is_square = term.op == "pow" and term.args[1].rational == 2 and term.args[0].op == "sym"
    return is_square and term.args[0].value.startswith("sigma")


@lru_cache(maxsize=4096)
def base(name: Syntax) -> str:
    return str(name.value if name.op == "sym" else base(name.args[0]))


@lru_cache(maxsize=4096)
def key(name: Syntax) -> Key:
    name = name.args[0] if name.op == "apply" else name
    return base(name), max(len(name.args) - 1, 0)


def names_in(*terms: Syntax) -> Iterator[Syntax]:
    """The names of quantities, not of indices. The arguments of a function count."""
    for term in terms:
        if is_name(term):
            yield term
        else:
            yield from names_in(*(term.args[:1] if term.op in (*BIG, "pick") else term.args))


def is_weight(term: Syntax) -> bool:
    """Whether it is the factor that stands for the range of a sum, or for an integral's dx."""
    return term.op == "apply" and base(term).startswith("[")


def integrated(*terms: Syntax) -> set[Syntax]:
    """The variables of the integrals in them."""
    weights = filter(is_weight, subterms(*terms))
    return {weight.args[1] for weight in weights if base(weight).startswith("[∫")}


def is_curved(term: Syntax) -> bool:
    """Whether it is an inequality such as `A ⪰ B`."""
    return term.op in CURVED.values() and term.value in CURVED


def listing(term: Syntax) -> Syntax | None:
    """The entries that it lists, if it is like `(a, b)` or `(x_1, ..., x_n)ᵀ`."""
    inner = term.args[0] if term.op == "transpose" else term
    return inner if inner.op in ("grid", "List") else None


def root(inner: Syntax, degree: int) -> Syntax:
    """The real root of odd degree, which a negative number has too."""
    exponent = 1 / as_term(degree)
    return call("mul", call("sign", inner), call("pow", call("abs", inner), exponent))


def mentioned(*terms: Syntax) -> tuple[Syntax, ...]:
    """The names, calls, sums and products in the terms."""
    return tuple(part for part in subterms(*terms) if part.op in ("sym", "sub", "apply", *BIG))


def loose_indices(term: Syntax) -> set[Syntax]:
    """The index letters that no sum binds."""
    found = set[Syntax]().union(*map(loose_indices, term.args))
    if term.op in ("sub", "pick"):
        found |= {i for i in term.args[1:] if i.op == "sym"}
    if term.op == "diag" and len(found) == 1 and not has(term.args[0], "pick"):
        return set()  # diag(p_i) runs over i
    return (
        found.union(k for k in term.args[4:] if k.op == "sym") - {term.args[1]}
        if term.op in BIG
        else found
    )


def readings(term: Syntax) -> list[Syntax]:
    """The term with each choice made, the likeliest first."""
    choices = [part for part in subterms(term) if part.op == "choice"]
    if not choices:
        return [term]
    ways = [(0,) * len(choices), (1,) * len(choices)]
    ways += sorted(islice(product((0, 1), repeat=len(choices)), 64), key=sum)
    found = []
    for way in list(dict.fromkeys(ways))[:MAX_READINGS]:
        chosen, done = dict(zip(choices, way, strict=True)), dict[Syntax, Syntax]()
        for part in subterms(term):
            args = tuple(done[arg] for arg in part.args)
            done[part] = args[chosen[part]] if part in chosen else part.with_args(args)
        found.append(done[term])
    return list(dict.fromkeys(found))


def with_sums_extended(term: Syntax, outer: frozenset[Syntax] = frozenset()) -> Syntax:
    """The term with each sum and limit reaching as far as its author meant.

    A sum without brackets runs on over the later terms that use its index, a limit or a maximum
    over those that use its variable, and an argmax over all of them.

    `outer` are indices that have a meaning outside any sum.
    """

    def extend(part: Syntax) -> Syntax:
        for first, summand in enumerate(part.args if part.op == "add" else ()):
            for last in range(len(part.args) - 1, first, -1):
                wanted = loose_indices(part.args[last]) - outer
                if longer := _extended(summand, part.args[first + 1 : last + 1], wanted):
                    rest = (*part.args[:first], longer, *part.args[last + 1 :])
                    return extend(Syntax("add", rest)) if rest[1:] else longer
        return part

    return rewrite(term, extend)


def _extended(term: Syntax, more: tuple[Syntax, ...], wanted: set[Syntax]) -> Syntax | None:
    if term.op == "Sum" and term.args[0].op == "mul" and is_weight(term.args[0].args[0]):
        weight, summand = term.args[0].args
        plain = _extended(term.with_args((summand, *term.args[1:])), more, wanted)
        if not plain or integrated(weight):
            return None
        return term.with_args((call("mul", weight, plain.args[0]), *term.args[1:]))
    if term.op in ("mul", "neg"):
        last = _extended(term.args[-1], more, wanted)
        return last and term.with_args((*term.args[:-1], last))
    if term.op not in ("Sum", "lim", "maximum", "minimum", *OPTIMA, *DERIVATIVES):
        return None
    if term.op in OPTIMA:
        is_apart = has(more[-1], *OPTIMA)
        whole = with_sums_extended(Syntax("add", (term.args[0], *more)))
        return None if is_apart else term.with_args((whole, *term.args[1:]))
    body = _extended(term.args[0], more, wanted)
    if term.op in ("lim", "maximum", "minimum"):
        wanted = set() if has(more[-1], term.op) else set(names_in(more[-1]))
    if body is None and term.op not in DERIVATIVES and wanted.intersection(term.args[1:2]):
        body = Syntax("add", (term.args[0], *more))
    return body and term.with_args((body, *term.args[1:]))
