"""Reads conditions: inequalities, membership of a set, and the shapes of arrays."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from derive.errors import BadInput
from derive.statement.phrases import read_expression
from derive.statement.syntax import INFINITY, UNSTATED, base, is_name, readings, with_sums_extended
from derive.statement.usage import Usage
from derive.term import Term, call, connect, is_condition, symbol

MEMBERSHIP = re.compile(r"\\in(?![a-zA-Z])|∈|\bin\b(?=\s*[\[({R])")
_REALS = r"(?:\\math\w+\s*\{?\s*([RNZ])\}?|\\([RNZ])|\\Re|\\reals|([ℝℕℤR]))"
_ADJECTIVES = {
    "positive": "{} > 0",
    "negative": "{} < 0",
    "nonnegative": "{} >= 0",
    "non-negative": "{} >= 0",
    "nonzero": "{} != 0",
    "non-zero": "{} != 0",
    "symmetric": "{0}^T = {0}",
    "binary": "{} in {{0, 1}}",
}
ADJECTIVE = "|".join([*_ADJECTIVES, "one-hot", "diagonal"])
_CLASS = symbol("k")


@dataclass
class Conditions:
    terms: list[Term] = field(default_factory=list)
    ranks: dict[str, int] = field(default_factory=dict)
    sizes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    one_hot: list[str] = field(default_factory=list)
    diagonal: list[str] = field(default_factory=list)
    is_set: bool = False  # it gives a name's whole range

    def expanded(self, seen: Sequence[Term]) -> list[Term]:
        """The terms, and what being one-hot means for a name with the indices it is seen with."""
        found = list(self.terms)
        for name in self.one_hot:
            entries = [t for t in seen if t.op == "sub" and base(t) == name]
            shapes = {t.value: t for t in entries} or {
                "_": Term("sub", (symbol(name), _CLASS), "_")
            }
            for entry in shapes.values():
                entry = entry.with_args(
                    (entry.args[0], *[symbol("i")] * len(entry.args[2:]), _CLASS)
                )
                found += [
                    call(">=", entry, 0),
                    call("==", call("Sum", entry, _CLASS, 1, UNSTATED), 1),
                ]
        return found

    def read(self, text: str, usage: Usage) -> None:
        for clause in clauses(text):
            self._read(clause, usage)

    def _read(self, text: str, usage: Usage) -> None:
        if described := re.fullmatch(rf"(.+?)\s+(?:is\s+|are\s+)?({ADJECTIVE})\s*", text):
            if described[2] in ("one-hot", "diagonal"):
                return (self.one_hot if described[2] == "one-hot" else self.diagonal).append(
                    base(_term(described[1], usage))
                )
            text = _ADJECTIVES[described[2]].format(described[1])
        subject, *rest = MEMBERSHIP.split(text, maxsplit=1)
        if rest:
            self.is_set = True
            for name in subject.split(","):
                self._member(_term(name, usage), rest[0].strip(" .,$"), usage)
            return
        listed = re.fullmatch(
            r"((?:[^<>=≤≥≠,()]+,)+)([^<>=≤≥≠,()]+?)((?:[<>≤≥≠!]|\\[gln]e).*)", text
        )
        names = [*listed[1].split(",")[:-1], listed[2]] if listed else []
        for one in [name + listed[3] for name in names] if listed else [text]:
            term = _term(one, usage)
            if not is_condition(term):
                raise BadInput(f"{one.strip()!r} is not a condition, such as 'gamma >= 0'")
            self.terms.append(term)

    def _member(self, name: Term, where: str, usage: Usage) -> None:
        where = re.sub(r"\\left|\\right|\\[,; ]", "", where)
        if space := re.fullmatch(rf"{_REALS}\s*(.*)", where):
            marks = space[4]
            if re.search(r"\+\+|>|^[_^]\{?\+|[₊⁺]|\\ge|≥", marks) or {"N", "ℕ"} & set(
                space.groups()
            ):
                is_strict = bool(re.search(r"\+\+|>|^\^|⁺", marks))
                self.terms.append(call(">" if is_strict else ">=", name, 0))
            if re.search(r"\^(?!\{?\+)|[ⁿᵈᵖᵐ]", marks) and is_name(name):
                sides = re.split(r"\\times|×|(?<=\w)\s*[x*]\s*(?=\w)", marks.strip("^{}() "))
                rank = sum(side.strip() != "1" for side in sides)
                self.sizes[base(name)] = tuple(s.strip() for s in sides if s.strip() != "1")
                self.ranks[base(name) + (name.value if name.op == "sub" else "")] = min(rank, 2)
        elif listed := re.fullmatch(r"\\?\{(.*?)\\?\}(\^.*)?", where):
            if not re.search(r"dots|\.\.|…", listed[1]):  # 1, ..., K only names a range
                spelled = re.sub(r"\\pm\s*1|±\s*1", "-1, 1", listed[1]).split(",")
                self.terms.append(
                    connect("or", *(call("==", name, _term(v, usage)) for v in spelled))
                )
        elif interval := re.fullmatch(r"([\[(\]])(.+),(.+)([\])\[])(\^.*)?", where):
            low, high = _term(interval[2], usage), _term(interval[3], usage)
            if low is not -INFINITY:
                self.terms.append(call("<=" if interval[1] == "[" else "<", low, name))
            if high is not INFINITY:
                self.terms.append(call("<=" if interval[4] == "]" else "<", name, high))
        else:
            raise BadInput(f"cannot read the set {where!r}; write it as [0, 1], {{0, 1}} or R^d")


def _term(text: str, usage: Usage) -> Term:
    return readings(with_sums_extended(read_expression(text, usage)))[0]


def clauses(text: str) -> list[str]:
    """Split at each comma or `and` that has a whole condition on both sides."""
    found, depth, start = [], 0, 0
    whole = re.compile(rf"[=<>≤≥≠∈]|\\(?:[lgn]eq?|in)(?![a-zA-Z])|\b(?:in|{ADJECTIVE})\b")
    for mark in re.finditer(r"\\[,;]|[(\[{)\]}]|[,;]|\band\b", text):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if not depth and mark[0] in (",", ";", "and"):
            if whole.search(text[start : mark.start()]) and whole.search(text[mark.end() :]):
                found.append(text[start : mark.start()])
                start = mark.end()
    return [clause.strip() for clause in (*found, text[start:])]
