"""A matrix expression's text as syntax. Its names are declared, so none is guessed at."""

from __future__ import annotations

import re
import string
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from derive.errors import BadInput
from derive.expr.term import Syntax, call, rewrite, symbol
from derive.matrix.notation.respelling import CALLS, respelt
from derive.parser.ast import BIG, base, is_name, readings, with_sums_extended
from derive.parser.infer_symbols import KNOWN_FUNCTIONS, LETTER_FUNCTIONS, MAX_LENGTH, Usage
from derive.parser.lexer import refuse_lost_backslashes, without_fonts
from derive.parser.spellings import canonical_name
from derive.parser.statement import read_expression
from derive.printing.statement_echo import shown

_WHERE = r"\b(?:where|with)\b(?!\()"
_HEAD = re.compile(
    r"\s*(?:\\(?:hat|tilde|bar|widehat|widetilde)\s*\{?\s*)?\\?(?P<stem>[A-Za-zΑ-ω][A-Za-z0-9]*)"
    r"(?P<scripts>(?:[\s}'′\u0300-\u036f₀-₉ₐ-ₜᵢⱼ]|[_^](?:\{[^{}=]*\}|\\?[A-Za-z0-9]+|\[\w\]))*)"
    r"(?P<arguments>\([^()=]*\))?\s*:?=(?!=)"
)


class Clause(NamedTuple):
    head: Syntax | None  # the name that it defines
    body: Syntax
    parameters: tuple[str, ...] = ()  # if it defines a function

    @property
    def name(self) -> str:
        return base(self.head) if self.head else ""


def spelling(name: str) -> str:
    """What all the spellings of a name share: W1, W_1, W_{1} and W^{[1]} are one name."""
    return re.sub(r"[_\[\]]", "", canonical_name(name).replace("Σ", "Sigma"))


def as_written(term: Syntax) -> str:
    return re.sub(r"[A-Z]{3,}(?=\()", lambda word: word[0].lower(), shown(term))[:80]


def called(term: Syntax, name: str) -> tuple[Syntax, ...]:
    """The arguments, if the term is a call of this name."""
    return term.args[1:] if term.op == "apply" and base(term.args[0]) == name else ()


def clauses(formula: str) -> list[str]:
    """The expression, and each definition or condition that stands before or after it."""
    if len(formula) > MAX_LENGTH:
        raise BadInput(f"a formula may have {MAX_LENGTH} characters; this one has {len(formula)}")
    refuse_lost_backslashes(formula)
    text = re.sub(r"\\text\s*\{[\s,]*(where|with|and)\s*\}", r" \1 ", formula)
    text = re.sub(r"\\q?quad|\\[;,!]", " ", text)
    text = re.sub(r"(?<![\w)}])<(?=\S)([^<>,=]+,[^<>=]+)(?<=\S)>", r"⟨\1⟩", text)
    main, *rest = re.split(_WHERE, text)
    main = re.sub(r"\n(?![^\n=]*=)|\band\b", lambda m: m[0].replace("\n", " "), main)
    found = [*separated(main, r"[,;\n]"), *(part for own in rest for part in separated(own))]
    return found or [formula]


def separated(text: str, between: str = r"[,;\n]|\band\b") -> Iterator[str]:
    depth = start = 0
    for mark in re.finditer(rf"([(\[{{⟨]|\\langle)|([)\]}}⟩]|\\rangle)|{between}|\Z", text):
        depth += bool(mark[1]) - bool(mark[2])
        if not mark[0] or not (depth or mark[2]):
            if text[start : mark.start()].strip():
                yield text[start : mark.start()].strip()
            start = mark.end()


def loose_letters(term: Syntax) -> set[Syntax]:
    """The letters in subscripts and in the limits of sums that no sum binds."""

    def letters(part: Syntax) -> set[Syntax]:
        own = part.args[1:] if part.op in ("sub", "apply") else part.args
        return {part} if part.op == "sym" else set[Syntax]().union(*map(letters, own))

    found = set[Syntax]().union(*map(loose_letters, term.args))
    if term.op in ("sub", "pick", *BIG):
        found = found.union(*map(letters, term.args[1:]))
    if term.op in (*BIG, "maximum", "minimum"):
        found -= {term.args[1]} if term.op in BIG else {*term.args[1:]}
    return found


class Reader:
    def __init__(self, texts: Sequence[str], inputs: Collection[str], sizes: Collection[str]):
        self.declared, self.sizes = {*map(spelling, (*inputs, *sizes))}, sizes
        heads = [head for text in texts if (head := self._head_of(text))]
        self.redefined = [
            h["stem"] for h in heads if h["arguments"] and h["stem"] in KNOWN_FUNCTIONS
        ]
        self.redefined = [word for word in self.redefined if word not in LETTER_FUNCTIONS]
        texts = [*map(self._with_own_functions, texts)]
        heads = [head for text in texts if (head := self._head_of(text))]
        bodies = " ".join(re.sub(f"^{_HEAD.pattern}", "", without_fonts(text)) for text in texts)
        own = (h["stem"] + "".join(re.findall(r"^_\w+", h["scripts"])) for h in heads)
        self.names = [*inputs, *own, *(head["stem"] for head in heads)]
        self.stems = {
            spelling(name.partition("_")[0]).rstrip(string.digits) for name in (*self.names, *sizes)
        }
        self.functions = {
            spelling(head["stem"])
            for head in heads
            if head["arguments"] and re.search(rf"{head['stem']}\S*\s*(\\left)?\(", bodies)
        } - self.declared
        self.names += [name.lower() for name in inputs if not name[1:]]  # x_i is a row of X
        texts = [*map(self._respelt, texts)]
        calls = {word for word in CALLS if any(word in text for text in texts)}
        usage = self.usage = Usage.of(texts)
        usage.starred = usage.glues_indices = False
        usage.words |= calls | {stem for stem in self.stems if stem[1:]}
        usage.letters |= {stem for stem in self.stems if not stem[1:]} | {"I"}
        usage.functions = calls | self.functions | ({"sigma", "phi", "Phi", "Gamma"} - self.stems)
        usage.heads, usage.bare = set(self.stems), self.stems - self.functions
        usage.indices = set(string.ascii_lowercase)
        usage.primes_transpose = usage.is_computed = True

    def _head_of(self, text: str) -> re.Match[str] | None:
        """The left side, unless the clause is a condition on an input, such as sum(p) = 1."""
        head = _HEAD.match(plain := without_fonts(text))
        is_of_input = head and spelling((head["arguments"] or "").strip("()")) in self.declared
        return None if head and is_of_input and plain[head.end() :].strip().isdigit() else head

    def _with_own_functions(self, text: str) -> str:
        """The text with new names for the known functions that it defines in its own way."""
        for word in self.redefined:
            text = re.sub(rf"\\?\b{word}\b", f"own{word}", without_fonts(text))
        return text

    def _respelt(self, text: str) -> str:
        return respelt(text, self.names, self.sizes)

    def clauses(self, texts: Sequence[str]) -> list[Clause]:
        """Each clause, with the subscripts that belong to a name, as in W_q, made part of it."""
        found, names = [*map(self._clause, texts)], set(self.declared)
        names |= {name.lower() for name in names if name.endswith(("hat", "bar", "tilde"))}
        while True:
            found = [c._replace(body=_with_names(c.body, names)) for c in found]
            heads = [clause.head and _head(clause) for clause in found]
            if (more := {spelling(base(head)) for head in heads if head}) <= names:
                return [c._replace(head=head) for c, head in zip(found, heads, strict=True)]
            names |= more

    def _clause(self, text: str) -> Clause:
        """The likeliest reading of a clause, which the handout and the module then show."""
        parameters: list[str] = []
        if head := self._head_of(text := self._with_own_functions(text)):
            plain = head.string
            parameters = [*map(spelling, re.findall(r"[^,;()]+", head["arguments"] or ""))]
            name = re.sub("['′]", "_new", plain[: head.end("scripts")])
            text = f"{name} = {plain[head.end() :]}"
        syntax = rewrite(read_expression(self._respelt(text), self.usage), _as_pick)
        found = readings(with_sums_extended(syntax))[0]
        if found.op == "==" and is_name(found.args[0]):
            return Clause(found.args[0], found.args[1], tuple(parameters))
        return Clause(None, found)


def _as_pick(term: Syntax) -> Syntax:
    if not (arguments := called(term, "ENTRY")):
        return term
    whole, *subscripts = arguments
    if not is_name(whole):
        return call("pick", whole, *subscripts)
    parts = (*(whole.args or [whole]), *subscripts)
    return Syntax("sub", parts, "_" * len(parts[1:]))


def _joined(name: Syntax, count: int) -> Syntax:
    """The name with its first subscripts made part of it."""
    own, rest = name.args[1 : count + 1], name.args[count + 1 :]
    stem = symbol("_".join([base(name), *filter(None, ["".join(str(k.value) for k in own)])]))
    return Syntax("sub", (stem, *rest), "_" * len(rest)) if rest else stem


def _with_names(term: Syntax, names: Collection[str]) -> Syntax:
    def rule(part: Syntax) -> Syntax:
        for count in range(len(part.args) - 1, 0, -1) if part.op == "sub" else ():
            is_plain = all(k.op in ("sym", "num") for k in part.args[1 : count + 1])
            if is_plain and spelling(base(_joined(part, count))) in names:
                return _joined(part, count)
        return part

    return rewrite(term, rule)


def _head(clause: Clause) -> Syntax:
    """The head, whose indices are the last subscripts that the body uses."""
    assert clause.head
    letters, loose = clause.head.args[1:], loose_letters(clause.body)
    first = len(letters)
    while first and letters[first - 1] in loose - {*letters[first:]}:
        first -= 1
    return _joined(clause.head, first)
