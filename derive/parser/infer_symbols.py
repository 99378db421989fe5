"""How an author uses words, gathered from all their formulas before any one is read."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial, reduce

from derive.errors import BadInput
from derive.expr.term import Syntax, as_term, call
from derive.parser.ast import UNSTATED, root
from derive.parser.lexer import Token, scan
from derive.parser.spellings import BUILDERS, GREEK, Builder, canonical_name, with_index_letters
from derive.parser.token_groups import closing, outside_groups, pairs_in, without_idle_braces

MAX_LENGTH = 4000
_ONLY_IN_LOSSES = ("S", "I", "Rational", "psi")


def _inner(a: Syntax, b: Syntax) -> Syntax:
    return call("mul", Syntax("transpose", (a,), "inner"), b)


def _norm(a: Syntax, order: Syntax | None = None) -> Syntax:
    if order is not None and order.rational not in (1, 2):
        raise TypeError
    return Syntax(
        f"norm{order.value if order else 2}",
        (a,),
        "2" if order is not None and order.value == 2 else None,
    )


def _derivative(body: Syntax, first: Syntax, *more: Syntax) -> Syntax:
    """A repeated derivative. As in SymPy, a number repeats the variable before it."""
    variables: list[Syntax] = []
    for item in (
        part for arg in (first, *more) for part in (arg.args if arg.op == "tuple" else [arg])
    ):
        if item.op == "num" and not (variables and item.value in range(1, 9)):
            raise TypeError
        variables += variables[-1:] * int(item.value - 1) if item.op == "num" else [item]
    return reduce(partial(call, "diff"), variables, body)


def _unary(op: str) -> Builder:
    return lambda a: call(op, a)


KNOWN_FUNCTIONS: dict[str, Builder] = {
    **{name: build for name, build in BUILDERS.items() if name not in _ONLY_IN_LOSSES},
    **{op: _unary(op) for op in ("transpose", "trace", "softmax", "mean")},
    "tr": _unary("trace"),
    "Tr": _unary("trace"),
    "diag": lambda *entries: call("diag", call("tuple", *entries) if entries[1:] else entries[0]),
    "norm": _norm,
    "inner": _inner,
    "dot": lambda a, b: call("mul", a, Syntax("times", (), "·"), b),
    "inv": lambda a: call("pow", a, -1),
    "det": _unary("det"),
    "logdet": lambda a: call("log", call("det", a)),
    "solve": lambda a, b: call("mul", call("pow", a, -1), b),
    # NumPy's, which are no powers of a matrix.
    "square": lambda a: Syntax("pow", (a, as_term(2)), "entrywise"),
    "power": lambda a, b: Syntax("pow", (a, b), "entrywise"),
    "cbrt": lambda x: root(x, 3),
    "tan": lambda x: call("div", call("sin", x), call("cos", x)),
    "cot": lambda x: call("div", call("cos", x), call("sin", x)),
    "csc": lambda x: call("div", 1, call("sin", x)),
    "elu": lambda x: call("cases", x, call(">", x, 0), call("exp", x) - 1),
    "sec": lambda x: call("div", 1, call("cos", x)),
    "logsumexp": lambda z: call("log", call("total", call("exp", z))),
    "Rational": lambda a, b: call("div", a, b),
}
KNOWN_FUNCTIONS |= dict.fromkeys(["diff", "Derivative", "derivative", "jacobian"], _derivative)
KNOWN_FUNCTIONS["Softmax"] = KNOWN_FUNCTIONS["softmax"]
KNOWN_FUNCTIONS["gradient"] = lambda body, variable=UNSTATED: call("gradient", body, variable)
KNOWN_FUNCTIONS["hessian"] = lambda body, variable=UNSTATED: call("hessian", body, variable)

# Letters that are functions only where the author puts a bracket or a prime after them.
LETTER_FUNCTIONS = {"sigma", "phi", "Phi", "Gamma", "gamma"}
OF_CHANCE = {"Var", "Cov", "Corr", "var", "cov", "std"}  # functions that are not evaluated
_COMMON_NAMES = {"eps", "lr", "lam", "lmbda", "loss", "cost", "obj", "reg", "pred", "const", "Pr"}
_COMMON_NAMES |= {"Sigma", "y_hat", "y_bar", "w_hat", "∂", "∞", "𝟙", "limit", "top"}
_COMMON_NAMES |= {"True", "False", "𝔼", "varsigma", "Psi", "Xi", "Pi", *OF_CHANCE}
SHORT_WORDS = ("in", "id", "kl", "ce", "ls", "lr", "ml", "tr", "te")  # as in W_in and L_ce
USUAL_FUNCTIONS = {*"fghFGJLPQR", "ell", "Pr", "loss", "cost"}
_BOLD = (
    r"\\(?:mathbf|bold(?:symbol)?|bm|pmb|vec|overrightarrow|bf)(?![a-zA-Z])[\s{]*(?:\\hat[\s{]*)?"
    r"(\\[a-zA-Z]+|[a-zA-Z](?![a-z]{2}))"
)
_SCRIPT = r"(?:\^\{?(?:T|\\top)\}?)?(?:[_ᵢⱼₖₙ]|⁽|\^\{?\s*(?:\\left)?\()"
# A primed letter that is a derivative's variable, an index, or the last of some arguments.
_PRIMED_VARIABLE = r"(?:\\partial|∂|_\{|[a-z}]\s*,(?=[^()]*'\s*\)))\s*(?:\\(?:\w+\{)?)?([a-z])\}?'"
_PLAIN_PER_TYPESET = 25  # a stray command does not make plain text TeX
_SIMPLE = ("WORD", "LETTER", "SUBSCRIPT", "SAMPLE", "COMMA", "ACCENT", "BAR", "OPEN", "CLOSE")


@dataclass
class Usage:
    tex: bool = False  # letters side by side are a product, and a bare subscript is one letter
    starred: bool = False  # products are written with *
    primes_transpose: bool = False  # as in X'X
    glues_indices: bool = False  # xi and yi are x_i and y_i
    is_computed: bool = False  # so no unknown weight can stand for the range of a sum
    words: set[str] = field(default_factory=lambda: {*GREEK, *_COMMON_NAMES})
    letters: set[str] = field(default_factory=set)  # those seen alone
    heads: set[str] = field(default_factory=set)  # names seen alone on the left of =
    functions: set[str] = field(default_factory=lambda: set(OF_CHANCE))
    bare: set[str] = field(default_factory=set)  # names seen with no bracket after them
    called: set[str] = field(default_factory=set)  # names whose bracket could hold arguments
    primed_variables: set[str] = field(default_factory=set)  # the z of ∂l/∂z′
    by_entry: set[str] = field(default_factory=set)  # functions defined as s(z)_i = ...
    indices: set[str] = field(default_factory=lambda: set("ijk"))
    layers: set[str] = field(default_factory=set)  # the l of an author who writes a^(l-1)
    in_two_faces: set[str] = field(default_factory=set)  # L, if one formula has both L and ℒ
    # By a function's name and number of arguments: the signs that first stood between them.
    punctuation: dict[tuple[str, int], str] = field(default_factory=dict)
    brackets: dict[tuple[object, ...], str] = field(default_factory=dict)  # each pair's first
    intervals: set[tuple[object, ...]] = field(default_factory=set)  # pairs whose brackets matter
    bold: set[str] = field(default_factory=set)
    curved: set[str] = field(
        default_factory=set
    )  # I and the capitals beside a ⪰, if any is written

    @staticmethod
    def of(formulas: Sequence[str]) -> Usage:
        usage = Usage()
        formulas = [text[:MAX_LENGTH] for text in formulas]
        typeset = sum(bool(re.search(r"\\[a-zA-Z]", text)) for text in formulas)
        usage.tex = typeset > len(formulas) // _PLAIN_PER_TYPESET
        for text in formulas:
            usage.starred |= bool(re.search(r"[\w)]\s*\*\s*[\w(]", text))
            usage.primes_transpose |= bool(re.search(r"X\}?(?:['′]|\^\{?\\prime)", text))
            if re.search(r"\\(?:succ|prec)|[⪰≽≻⪯≼≺]", text):
                usage.curved |= {"I", *re.findall("[A-Z]", text)}
            usage.bold.update(bold_names(text))
            upright = r"\\(?:text\w*|mathrm|mathit|operatorname\*?)\s*\{\s*([a-zA-Z]{2,})\s*\}"
            usage.words |= {word for word in re.findall(upright, text) if word[0] != "d"}
            with suppress(BadInput):  # it is reported when the formula is read
                tokens = without_idle_braces(list(scan(text, statement=True)))
                usage._learn(tokens)
                usage._learn_pairs(tokens)
                faces = {(t.value, typeface(text, t)) for t in tokens if t.kind == "WORD"}
                usage.in_two_faces |= {word for word, face in faces if face and (word, "") in faces}
            usage.primed_variables.update(re.findall(_PRIMED_VARIABLE, text))
        usage.functions |= usage.called - usage.bare - {head.rstrip("_") for head in usage.heads}
        usage.functions |= {"psi"} - usage.heads if "Gamma" in usage.functions else set()
        has_sums = any(re.search(r"[sS]um|[Σ∑]", text) for text in formulas)
        usage.glues_indices = has_sums and not usage.tex
        last = r"(?:dots|\.\.\.|[…⋯])[^,]*?,?[^,]*?[_^]\{?\(?([a-zA-Z])\b"
        usage.indices |= {letter for text in formulas for letter in re.findall(last, text)}
        # The c of s_c is an index for an author who also writes s_j.
        usage.indices |= _letters_of_entries(formulas, usage.indices)
        pairs = set(re.findall(r"([a-zA-Z])\}?_\{?([a-z])\b", " ".join(formulas)))
        indexed = {name for name, letter in pairs if letter in usage.indices}
        usage.indices |= {
            letter for name, letter in pairs if name in indexed and letter in "cltrnmopq"
        }
        usage.indices |= set(re.findall(r"\)_([c-df-w])\b(?!\w)", " ".join(formulas)))  # (x_i)_p
        return usage

    def counters(self, text: str) -> set[str]:
        """The letters that are indices as superscripts. A layer is one only in a sum over it."""
        summed = re.findall(r"(?:sum|prod|[Σ∑∏])(?:\\limits)?\s*_[\s{]*\\?([a-zA-Z]+)", text)
        return self.indices - (self.layers - set(summed))

    def _learn(self, tokens: list[Token]) -> None:
        for position, token in enumerate(tokens):
            rest = tokens[position + 1 : position + 40]
            if token.kind == "BIG" and token.value in ("Sum", "Prod"):
                written = next((t.value for t in rest[:5] if t.kind == "SUBSCRIPT"), "")
                limits = with_index_letters(re.sub(r"\\(?:in|[lgn]eq?)(?![a-z])", "~", written))
                if letters := re.match(r"(?:1[~<≤]=?|\()?([a-zα-ωℓ](?:,[a-zα-ωℓ])*)", limits):
                    self.indices |= set(map(canonical_name, letters[1].split(",")))
                self.indices |= set(re.findall(r"(?:\\neq?\s+|≠\s*|!=\s*)([a-z])", written))
            if token.kind == "SAMPLE" and re.search("[-+]", token.value):
                self.layers.add(re.split("[-+]", token.value)[0])
            if token.value in ("gradient", "∂") and _opens_with_a_call(rest):
                self.functions.add(next(t.value for t in rest if t.kind == "WORD"))
            if token.kind in ("WORD", "LETTER"):
                is_first = position == 0 or _opens(tokens[position - 1])
                is_first |= position == 1 and tokens[0].value == "-" and token.value.isupper()
                self._learn_word(token.value, rest, is_first)
                if position and tokens[position - 1].kind == "RELATION" and _has_entry(rest):
                    self.by_entry.add(token.value)
                    self.functions.add(token.value)

    def _learn_pairs(self, tokens: list[Token]) -> None:
        """Notes the pairs that may be intervals: `(0, 1)` and `[0, 1]` are two, but one vector."""
        for opening, ends in pairs_in(tokens):
            if self.brackets.setdefault(ends, opening.value) != opening.value:
                self.intervals.add(ends)

    def _learn_word(self, word: str, rest: list[Token], is_first: bool) -> None:
        if len(word) == 1:
            self.letters.add(word)
        name = word
        while rest and rest[0].kind in ("SUBSCRIPT", "SAMPLE"):
            name, rest = f"{word}_", rest[1:]
        kinds = [token.kind for token in rest] + [""] * 3
        if kinds[0] == "PRIME":
            is_called = [t.value for t in rest[:4] if t.kind != "PRIME"][:1] in (["("], ["["])
            self.functions |= {word} if is_called or word in USUAL_FUNCTIONS else set()
        elif kinds[0] == "OPEN" and rest[0].value == "(" and "CLOSE" in kinds:
            inside = rest[1 : closing(rest, 0)]
            inside, length = _without_variance(inside), len(inside)
            is_simple = all(t.kind in _SIMPLE and t.value != word for t in inside)
            is_simple &= all(t.value != "(" for t in inside)
            is_head = is_first and kinds[length + 2] == "RELATION"
            is_listed = any(t.kind in ("COMMA", "BAR", "RELATION") for t in inside[:3])
            is_number = [t.kind for t in inside] == ["VALUE"]
            is_value = is_number and word in USUAL_FUNCTIONS  # f(0)
            is_called = is_value or (is_simple and (is_head or word in USUAL_FUNCTIONS))
            has_commas = any(t.kind == "COMMA" for t in outside_groups(inside))
            is_called |= has_commas or _is_conditional(inside)
            is_word = len(word) > 1 and word not in GREEK and word not in KNOWN_FUNCTIONS
            is_name = sum(t.kind in ("WORD", "LETTER") for t in inside) == 1 and is_simple
            is_name |= is_number and name == word and word not in ("e", "pi")
            if is_word or (is_name and kinds[length + 2] != "TRANSPOSE") or word in "fgO":
                self.called.add(word)
            if (
                is_first
                and is_simple
                and kinds[length + 2 : length + 4] == ["SUBSCRIPT", "RELATION"]
            ):
                self.by_entry.add(word)
                is_called = True
            if is_called or word in LETTER_FUNCTIONS:
                self.functions.add(word)
            elif is_listed and len(word) == 1 and inside[0].kind != "BAR" and inside[1:]:
                self.functions |= {word} if inside[1].kind != "OPEN" and word in "pPfq" else set()
            if ((is_simple and is_head) or (has_commas and word.isupper())) and self._is_whole(
                word
            ):
                self.words.add(word)
        elif name == word:
            self.bare.add(word)
        if is_first and kinds[0] == "RELATION" and rest[0].value == "==":
            self.heads.add(name)
            if self._is_whole(word):
                self.words.add(word)

    def _is_whole(self, word: str) -> bool:
        """Whether a word is one name, as in `loss =` and `MSE =`, but not `ab =` and `Xw =`."""
        is_glued = any(word.endswith(name) for name in ("log", "ln", "exp", "sigma"))
        return not is_glued and (len(word) > 2 or (word.isupper() and word != "XW"))


def typeface(text: str, letter: Token) -> str:
    """What sets ℒ apart from L, or ϕ from φ, if anything."""
    written, before = (
        text[letter.start : letter.end],
        text[max(letter.start - 12, 0) : letter.start],
    )
    if written == "ℒ" or re.search(r"\\(?:math)?(?:cal|scr)[\s{]*$", before):
        return "script"
    if font := re.search(r"\\math(sf|tt)[\s{]*$", before):
        return font[1]
    return "var" if written in ("ϵ", "ϕ", "ϑ") or re.match(r"\\var(?!sigma|tri)", written) else ""


def _opens_with_a_call(tokens: list[Token]) -> bool:
    """Whether they open as those after the ∇ of `∇C(W)` do: a letter, then a name in brackets."""
    kinds = " ".join(t.value if t.kind == "OPEN" else t.kind for t in tokens[:8])
    return bool(re.match(r"(SUBSCRIPT )?WORD \( WORD (SUBSCRIPT |SAMPLE )*CLOSE", kinds))


def _is_conditional(arguments: list[Token]) -> bool:
    """Whether they are like those of π(a | s), with one bar between two of them."""
    bars = [k for k, token in enumerate(arguments) if token.kind == "BAR"]
    return len(bars) == 1 and 0 < bars[0] < len(arguments) - 1


def _has_entry(tokens: list[Token]) -> bool:
    """Whether they open as those after the s of `s(z)_i =` do."""
    return [t.kind for t in tokens[:5]] == ["OPEN", "WORD", "CLOSE", "SUBSCRIPT", "RELATION"]


def _letters_of_entries(formulas: Sequence[str], indices: set[str]) -> set[str]:
    """The p and q of X_{pq}, for an author who also writes X_{ij}."""
    entries = set(re.findall(r"([a-zA-Z])\}?_\{([a-eh-w]),? ?([a-eh-w])\}", " ".join(formulas)))
    tables = {name for name, *pair in entries if set(pair) <= indices}
    tables |= {name for name, *pair in entries if set(pair) & set("ijk") and name in "wW"}
    pairs = (pair for name, *pair in entries if name in tables)
    return {letter for pair in pairs if "".join(pair) not in SHORT_WORDS[:2] for letter in pair}


def plain_names(text: str, with_stems: bool = True) -> set[str]:
    """The small letters that are not bold, marked as by `bold_names`."""
    rest = re.sub(rf"{_BOLD}|\\(?:text|mathrm|begin|end)\s*\{{[^{{}}]*\}}", " ", text)
    found = re.findall(rf"(\\[a-z]+|[a-zα-ω])[\s}}]*({_SCRIPT})?", rest)
    names = ((canonical_name(letter), script) for letter, script in found)
    return {own for name, script in names for own in (name + _mark(script), name)[: 1 + with_stems]}


def _mark(script: str | None) -> str:
    return "_^"[script[-1] in "(⁽"] if script else ""


def bold_names(text: str) -> Iterator[str]:
    """Each letter, and `x_` or `x^` if x_i or x^(i) is bold.

    Beside a bold t, a plain t_n is a number.
    """
    for found in re.finditer(rf"(?:{_BOLD}|([\U0001d400-\U0001d7cb]))[\s}}]*({_SCRIPT})?", text):
        if found[1] or "BOLD" in unicodedata.name(found[2], ""):
            name = canonical_name(found[1] or unicodedata.normalize("NFKC", found[2]))
            yield from (name, name + _mark(found[3]))


def _without_variance(arguments: list[Token]) -> list[Token]:
    """The arguments without the square in ℓ(μ, σ²)."""
    ends = [k for k, token in enumerate(arguments) if token.value == "sigma"]
    is_squared = ends and [token.kind for token in arguments[ends[-1] + 1 :]] == ["POWER", "VALUE"]
    return arguments[:-2] if is_squared else arguments


def _opens(token: Token) -> bool:
    return token.kind in ("COMMA", "NEWLINE") or token.value in ("where", "with", "and")
