"""Which names are vectors or matrices. Nobody says so, but `w^T x` and `‖Xw - y‖` show it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from derive.expr.term import Syntax, has, subterms
from derive.parser.ast import (
    BIG,
    DERIVATIVES,
    ONES,
    UNSTATED,
    Definition,
    base,
    is_curved,
    is_head,
    is_name,
    is_weight,
    key,
    loose_indices,
    names_in,
)
from derive.printing.statement_echo import shown

# A form says whether something has several rows, and whether several columns.
Form = tuple[bool, bool]
SCALAR, COLUMN, ROW, MATRIX = (False, False), (True, False), (False, True), (True, True)

_USUALLY_SCALAR = {*"nmtcNCLKJT", "lambda", "alpha", "eta", "gamma", "sigma", "tau", "rho", "lr"}
_USUALLY_VECTOR = {*"xwuvh", "theta", "beta", "mu", "phi"}
_REDUCING = ("norm1", "norm2", "trace", "det", "total", "mean", "pick")


def _letter(name: Syntax) -> str:
    return base(name).partition("_")[0]


def _is_capital(term: Syntax) -> bool:
    is_bare = term.op == "sym" and _letter(term)[0].isupper()
    return is_bare and _letter(term) not in {*_USUALLY_SCALAR, "Y"}


def _is_table(name: Syntax) -> bool:
    return base(name)[0].isupper() and len(symbolic_indices(name)) == len(name.args[1:]) == 2


def rank_key(name: Syntax) -> str:
    """How its rank is declared: `x`, or `x_` and `x^` for x_i and x⁽ⁱ⁾."""
    return base(name) + (name.value if name.args else "")


def symbolic_indices(name: Syntax) -> tuple[Syntax, ...]:
    return tuple(i for i in name.args[1:] if i.op != "num")


class Ranks:
    def __init__(
        self,
        terms: Sequence[Syntax],
        definitions: Iterable[Definition],
        declared: Mapping[str, int],
        bold: Iterable[str] = (),
        curved: Iterable[str] = (),
        rows: Iterable[str] = (),
    ) -> None:
        self.definitions = {key(d.head): d for d in definitions}
        self.declared, self.rows = declared, set(rows)
        self.ranks: dict[object, int] = {}
        self.open: set[Definition] = set()
        self.forms: dict[Syntax, Form] = {}
        everything = [*terms, *(d.body for d in self.definitions.values())]
        names = [part for part in subterms(*everything) if is_name(part)]
        self.indexed = {base(name) for name in names if symbolic_indices(name)}
        self.listed = {name for name, count in self.definitions if count}  # defined entry by entry
        self.tables = {base(name).upper() for name in names if len(symbolic_indices(name)) == 2}
        self.loose = {base(name) for term in everything for name in _as_numbers(term)}
        parameters = {p for d in self.definitions.values() for p in d.parameters[:-1]}
        for name in names:
            if name in parameters and _letter(name) in "ypz":
                continue
            if _letter(name) in bold and not (name.op == "sub" and _letter(name) in "ypz"):
                if name.op == "sym" or (len(name.args) == 2 and _letter(name) + name.value in bold):
                    self._mark(name, MATRIX if _is_capital(name) else COLUMN)
            if _is_table(name) and name.args[0] in names_in(*terms):
                self._mark(name.args[0], MATRIX)
        parts = list(subterms(*everything))
        inverted = {t.args[0] for t in parts if t.op == "pow" and t.args[1].rational == -1}
        for name in inverted & {t.args[0] for t in parts if t.op == "abs"}:  # |A| A⁻¹
            if _is_capital(name) and key(name) not in self.definitions:
                self._mark(name, MATRIX)
        self._settle(everything)
        # A capital that is ordered by definiteness is a matrix, even if nothing else shows it.
        if ordered := [n for n in names if _is_capital(n) and n.value in curved]:
            for name in ordered:
                if not any(self.form(name)):
                    self.demand(name, MATRIX)
            self._settle(everything)

    def _settle(self, terms: Sequence[Syntax]) -> None:
        for _ in range(8):
            before = dict(self.ranks)
            self.forms.clear()
            for term in terms:
                self.form(term)
            if before == self.ranks:
                break

    def rank(self, name: Syntax) -> int:
        """How many more indices an undefined name takes."""
        if name.op == "sym":
            return self.declared.get(name.value, self.ranks.get(name, 0))
        if name in self.ranks:
            return self.ranks[name]
        # Beside a vector x, x_j is one of its entries unless it is itself used as a vector.
        if name.value == "_" and self.rank(name.args[0]) == 1:
            return 0
        return self.declared.get(
            f"{base(name)}{name.value}", self.ranks.get((base(name), name.value), 0)
        )

    def described(self) -> list[str]:
        """The guesses in words, such as "w, x are vectors"."""
        found = []
        for rank, one, many in (
            (1, "is a vector", "are vectors"),
            (2, "is a matrix", "are matrices"),
        ):
            names = [n for n in self.ranks if isinstance(n, Syntax) and self.rank(n) == rank]
            found += [f"{', '.join(map(shown, names))} {many if names[1:] else one}"] * bool(names)
        return found

    def _mark(self, name: Syntax, form: Form) -> None:
        if sum(form) > self.rank(name):
            self.ranks[name] = sum(form)
            if name.op == "sub":
                self.ranks[base(name), name.value] = sum(form)
            self.forms.clear()

    def form(self, term: Syntax) -> Form:
        if term not in self.forms:
            self.forms[term] = self._form(term)
        return self.forms[term]

    def _form(self, term: Syntax) -> Form:
        match term:
            case Syntax("sym" | "sub"):
                if definition := self.definitions.get(key(term)):
                    return self._of_body(definition)
                return (SCALAR, ROW if base(term) in self.rows else COLUMN, MATRIX)[
                    min(self.rank(term), 2)
                ]
            case Syntax("grid", entries):
                return len(entries) > term.value, term.value > 1
            case Syntax("List", (entry, *_)):
                return MATRIX if any(self.form(entry)) else ROW if term.value > 1 else COLUMN
            case _ if term.op == "collection" or is_weight(term):
                return SCALAR
            case Syntax("apply", (name, *arguments)):
                return self._of_call(self.definitions.get(key(name)), arguments)
            case Syntax("transpose", (a,)):
                self.demand(a, insist=True)
                return self.form(a)[::-1]
            case Syntax("diag", (a,)) if loose_indices(a) and not loose_indices(term):
                self.form(a)
                return MATRIX
            case Syntax(op, (a, *_)) if op in (*_REDUCING, "diag", "softmax"):
                if op == "trace" and not any(self.form(a)) and has(a, "transpose"):
                    return SCALAR  # of a number, such as wᵀ A w
                is_matrix = op in ("trace", "det") or term.args[2:] or term.value == "F"
                self.demand(a, MATRIX if is_matrix else None, insist=True)
                return SCALAR if op in _REDUCING else MATRIX if op == "diag" else COLUMN
            case Syntax("mul", factors):
                return self._of_product(factors)
            case Syntax(op, (body, variable)) if op in DERIVATIVES:
                if variable.op == "sym" and variable.value in self.indexed - self.loose:
                    self._mark(variable, COLUMN)
                if variable.op == "sym" and variable.value in self.tables:
                    self._mark(variable, MATRIX)
                inner, outer = self.form(body), self.form(variable)
                if variable is UNSTATED and op != "diff":
                    named = (
                        self.definitions.get(key(body))
                        if is_head(body) or body.op == "apply"
                        else None
                    )
                    is_several = op == "gradient" and named and named.parameters[1:]
                    outer = COLUMN if any(self.ranks.values()) or is_several else SCALAR
                is_square = any(outer) and (any(inner) or op == "hessian")
                return MATRIX if is_square else max(inner, outer)
            case Syntax(op, (body, *_)) if op in (
                *BIG,
                "lim",
                "evaluated",
                "choice",
                "argmin",
                "argmax",
            ):
                return self.form(body)
        widest = max(map(self.form, term.args), default=COLUMN if term is ONES else SCALAR)
        if is_curved(term):
            for name in filter(_is_capital, names_in(term)):
                if not any(self.form(name)):
                    self.demand(name, MATRIX)
        if any(widest) and term.op in ("add", "=="):
            for part in term.args:
                if not (part.value == "b" and term.op == "add"):  # the intercept in Xw + b
                    self.demand(part, widest)
        return widest

    def _of_body(self, definition: Definition) -> Form:
        if definition in self.open:
            return SCALAR
        self.open.add(definition)
        for parameter in definition.parameters:
            inside = {base(name) for name in _as_numbers(definition.body)}
            is_indexed = any(
                t.op == "sub" and t.args[0] is parameter and symbolic_indices(t)
                for t in subterms(definition.body)
            )
            if is_indexed and parameter.value not in inside | self.loose:
                self._mark(parameter, COLUMN)
        form = self.form(definition.body)
        self.open.remove(definition)
        return form

    def _of_call(self, definition: Definition | None, arguments: list[Syntax]) -> Form:
        forms = [*map(self.form, arguments)]
        if definition is None:
            return max(forms, default=SCALAR) if len(forms) == 1 else SCALAR
        result = self._of_body(definition)
        takes_vectors = False
        for parameter, argument in zip(definition.parameters, arguments, strict=False):
            if any(form := self.form(parameter)) and form != result:
                takes_vectors = True
                self.demand(argument, form, insist=is_name(argument))
        return result if takes_vectors or not definition.parameters else max(forms, default=result)

    def _of_product(self, signed: tuple[Syntax, ...]) -> Form:
        for left, sign, right in zip(signed, signed[1:], signed[2:], strict=False):
            is_pair = is_name(left) and is_name(right) and sign.value == "·"
            if is_pair and {_letter(left), _letter(right)} <= _USUALLY_VECTOR:
                if COLUMN in (self.form(left), self.form(right)) or self._shows_vectors(
                    left, right
                ):
                    self.demand(left)
                    self.demand(right)
            elif sign.value in ("⊙", "@") and sign.op == "times":
                self.demand(left)
                self.demand(right)
        factors = [factor for factor in signed if factor.op != "times"]
        is_dotted = any(factor.op == "times" and factor.value in "·@" for factor in signed)
        result, is_outer = SCALAR, False
        for position, factor in enumerate(factors):
            later = [*map(self.form, factors[position + 1 :])]
            inner = factor.args[0] if factor.op == "pow" else factor
            # A letter such as C is a number only as the first factor.
            is_capital = _is_capital(inner) or (
                inner.op == "sym"
                and inner.value in tuple("CKLN")
                and position > 0
                and factor is inner
                and _is_capital(factors[position - 1])
            )
            if is_capital and (result[1] or any(form[0] for form in later)):
                self.demand(inner, MATRIX, insist=True)
            elif result[1] and not any(map(any, later)):
                if not is_outer or (is_name(factor) and _letter(factor) in _USUALLY_VECTOR):
                    self.demand(factor)
            form = self.form(factor)
            is_outer = (result, form) == (COLUMN, ROW) or (is_outer and not any(form))
            if result == form == COLUMN:
                result = SCALAR if is_dotted else COLUMN
            elif any(form):
                result = (result[0], form[1]) if any(result) else form
        return result

    def _shows_vectors(self, *names: Syntax) -> bool:
        """Whether an index shows one of them to be a vector, as `w_j` does for `w · x`."""
        return any(name.op == "sym" and name.value in self.indexed - {"x"} for name in names)

    def demand(self, term: Syntax, form: Form | None = None, insist: bool = False) -> None:
        """Make the term a vector or a matrix, if one of its names can be."""
        if any(self.form(term)) and not (form == MATRIX and term.op == "sym"):
            return
        match term:
            case Syntax("sym" | "sub") if definition := self.definitions.get(key(term)):
                if definition not in self.open:
                    self.open.add(definition)
                    self.demand(definition.body, form)
                    self.open.remove(definition)
            case Syntax("sym" | "sub"):
                letter = _letter(term)
                is_likely = (
                    letter in _USUALLY_VECTOR if term.op == "sub" else letter not in _USUALLY_SCALAR
                )
                if (
                    insist
                    or letter in self.listed
                    or (is_likely and (form != MATRIX or _letter(term)[0].isupper()))
                ):
                    self._mark(term, form or (MATRIX if _is_capital(term) else COLUMN))
            case Syntax("mul", factors):
                if not any(any(self.form(factor)) for factor in factors):
                    likely = [f for f in factors if is_name(f) and _letter(f) in _USUALLY_VECTOR]
                    for factor in (*likely[::-1], *factors[::-1]):
                        self.demand(factor, form)
                        if any(self.form(factor)):
                            break
            case Syntax("add", parts):
                if not any(any(self.form(t)) for t in subterms(*parts) if is_name(t)):
                    for part in parts:
                        self.demand(part, form)
            case Syntax("apply", (name, argument)) if key(name) not in self.definitions:
                self.demand(argument, form)
            case Syntax(op, (first, *_)) if op not in (
                *_REDUCING,
                *DERIVATIVES,
                "apply",
                "grid",
                "List",
            ):
                self.demand(first, form)


def _as_numbers(term: Syntax) -> Iterable[Syntax]:
    """Bare names that stand in arithmetic, not just as an argument or a variable."""
    if term.op == "sym":
        yield term
    elif term.op in (*DERIVATIVES, *BIG):
        yield from _as_numbers(term.args[0])
    elif term.op not in ("sub", "apply"):
        for arg in term.args:
            yield from _as_numbers(arg)
