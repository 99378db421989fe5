"""Splits text into tokens, mapping every spelling of an operator to one."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Any

from derive.errors import bad_notation
from derive.expr.term import as_term
from derive.parser.spellings import canonical_name

MAX_DIGITS = 40
MAX_DECIMAL_EXPONENT = 100
MAX_BRACKETS = 30


@dataclass(frozen=True)
class Token:
    kind: str
    value: Any
    start: int
    end: int


_SKIPPED = r"""[\s\u200b-\u200d\u2060-\u2064\ufeff$~]|\\[,;:!\ \[\]()]
    |\\(?:left|right)(?:\.|(?![a-zA-Z]))|\\(?:[bB]igg?[lrm]?|q?quad|displaystyle|limits)(?![a-zA-Z])
    |\\(?:begin|end)\{(?:equation|displaymath)\*?\}|\.\s*\$*\s*$
    |(?:(?:np|numpy|jnp|jax|nn|math|sp|sym|sympy|scipy|special|stats|norm|torch|tf|F)\.)+
        (?=[a-zA-Z]{2}|[eE]\b)"""

# γ₊ is a name, though m₊ is max(0, m).
_AFTER_GREEK = "(?:(?<=[αβγλ])|(?<=alpha)|(?<=beta)|(?<=gamma)|(?<=lambda))"

# In order of precedence. A pair gives the token's value too.
_SPELLINGS: list[tuple[str, str | tuple[str, str]]] = [
    (r"[^\S\n]*\n\s*", "NEWLINE"),
    (_SKIPPED, "skip"),
    (r"&\s*\\\\(?=\s*\\quad)", "skip"),  # a row of cases goes on in the next line
    (r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+−]?\d+)?", "NUMBER"),
    (r"\\begin\{d?cases\*?\}", ("OPEN", "cases")),
    (r"\\end\{d?cases\*?\}", ("CLOSE", "cases")),
    (r"\\\\(?:\[\d\w*\])?", "ROW"),
    (r"\\?[(\[{]|\\lbrace", "OPEN"),
    (r"\\?[)\]}]|\\rbrace", "CLOSE"),
    (r"(?:\\sum|sum|[∑Σ])(?:\\limits)?_(?:\{\s*(?P<i>\w)\s*(?:=\s*1\s*)?\}|(?P<j>\w))"
     r"(?:\^(?:K|C|\{[KC]\}))?", "SUM"),
    (r"\\[dtc]?frac(?![a-zA-Z])", "FRAC"),
    (r"\\sqrt(?=\[)", "ROOT"),
    (r"√", ("WORD", "sqrt")),
    (r"(?:\\math(?:bb|bf|ds)\s*(?:\{[1I]\}|[1I])|[𝟙𝕀])_?|1_(?=\{)", ("WORD", "indicator")),
    (r"\\(?:wide)?hat\s*(?:\{\s*\\?(?P<hat>[a-zA-Z]+)\s*\}|\\?(?P<bare_hat>[a-zA-Z]))", "HAT"),
    (rf"{_AFTER_GREEK}(?:_\+|_\{{\+\}}|₊)", ("SUBSCRIPT", "plus")),
    (r"_[-−](?![\w\\])|_\{[-−]\}|₋", ("SUBSCRIPT", "minus")),
    (r"[_^](?:\+(?!\s*\d)|\{\+\})|[₊⁺](?![⁰¹²³⁴-⁹])", "POSITIVE_PART"),
    (r"\*\*|\^", "POWER"),
    (r"[⁰¹²³⁴-⁹⁻⁺ⁿᶻʸᵞᵖ]+", "SUPERSCRIPT"),
    (r"_(?:[a-zA-Z0-9]+|\{\s*[a-zA-Z0-9]+\s*\})|[₀-₉ₐ-ₜᵢⱼ]+", "SUBSCRIPT"),
    (r"<=|[≤⩽]|\\le(?:q(?:slant)?)?(?![a-zA-Z])", ("RELATION", "<=")),
    (r">=|[≥⩾]|\\ge(?:q(?:slant)?)?(?![a-zA-Z])", ("RELATION", ">=")),
    (r"!=|≠|\\neq?(?![a-zA-Z])", ("RELATION", "!=")),
    (r"==?|:=", ("RELATION", "==")),
    (r"<|\\lt(?![a-zA-Z])", ("RELATION", "<")),
    (r">|\\gt(?![a-zA-Z])", ("RELATION", ">")),
    (r"\+", ("SIGN", "+")),
    (r"[-−‐-—]", ("SIGN", "-")),
    (r"[*·⋅×∙∗]|\\(?:cdot|times|ast)(?![a-zA-Z])", "TIMES"),
    (r"[/÷∕⁄]|\\div(?![a-zA-Z])", "OVER"),
    (r"\\\||[|‖∣]|\\[lr]?[vV]ert|\\mid", "BAR"),
    (r"[,;]", "COMMA"),
    (r"&", "AMPERSAND"),
    (r"∧|\\land|\\wedge", ("WORD", "and")),
    (r"∨|\\lor|\\vee", ("WORD", "or")),
    (r"!", "FACTORIAL"),
    (r"[½⅓⅔¼¾]", "VULGAR"),
    (r"\\[a-zA-Z]+|[Α-ωϵϕϑµℓŷ∆]", "SYMBOL"),
    (r"[a-zA-Z][a-zA-Z0-9]*", "WORD"),
]  # fmt: skip

BRACED = r"\{(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\})*\}"
_END = "(?![a-zA-Z])"
# A superscript that counts samples or layers, and what may follow it within the same braces.
_LAYER = r"(?:[lL]|\\ell)(?:\s*[-+]\s*\d)?"
_LABEL = (
    rf"\[\s*(?:\w|\\ell|\\tau)(?:\s*[-+]\s*\d)?\s*\]|\(\s*(?:\w|\\tau|{_LAYER})\s*(?:\\right)?\)"
)
_TRANSPOSE = rf"T|⊤|\\top|\\intercal|\\(?:T|tp|tr|tran|trans|transpose){_END}"
_AFTER_LABEL = r"T|\\top|\\intercal|\\prime|'|\d"
# Statements may use these too, and they come first.
_OF_STATEMENTS: list[tuple[str, str | tuple[str, str]]] = [
    ((
        r"\\(?:boldsymbol|bm|pmb|vec|bf|rm|it|cal|sf|mathbin|(?:text|script)style|[lL]arge"
        rf"|(?:no|display)limits|(?:thin|en)?space){_END}|\u20d7|\\>"
    ), "skip"),
    (rf"\\(?:over|choose){_END}", "INFIX"),
    (r"\\%", "PERCENT"),
    (r"\\mathbb\s*(?:\{\s*E\s*\}|E)|𝔼", ("WORD", "𝔼")),
    (r"\\mathbb\s*(?:\{\s*P\s*\}|P)|ℙ", ("WORD", "P")),
    (rf"\\(?:(?:var)?triangle|bigtriangleup){_END}", ("WORD", "Delta")),
    (rf"\^\s*\{{\s*-\s*(?:{_TRANSPOSE})\s*\}}", "INVERSE_TRANSPOSE"),
    (rf"(?:\\right|\\[bB]igg?r?)?\s*(?:\||\\r?vert)\s*_(?=\{{[^{{}}]*=){BRACED}", "EVALUATED"),
    (rf"\\(?:sum|Sigma(?=_\{{?[ijk])){_END}|∑|Σ(?!\^|⁻)|[sS]um(?=[_ᵢⱼₖ(\s])", ("BIG", "Sum")),
    (rf"\\(?:prod|Pi(?=_)){_END}|[∏Π]|[pP]rod(?:uct)?(?=[_(\s])", ("BIG", "Prod")),
    (rf"\\int{_END}|∫", ("BIG", "integral")),
    (rf"\\?lim{_END}", ("BIG", "lim")),
    (rf"\\?arg(?:\s|\\[,!;])*\\?max{_END}", ("BIG", "argmax")),
    (rf"\\?arg(?:\s|\\[,!;])*\\?min{_END}", ("BIG", "argmin")),
    (r"\\?max(?=(?:\\limits)?_)", ("BIG", "maximum")),
    (r"\\?min(?=(?:\\limits)?_)", ("BIG", "minimum")),
    (rf"\\succeq{_END}|[⪰≽]", ("RELATION", "⪰")),
    (rf"\\succ{_END}|≻", ("RELATION", "≻")),
    (rf"\\preceq{_END}|[⪯≼]", ("RELATION", "⪯")),
    (rf"\\prec{_END}|≺", ("RELATION", "≺")),
    (r"1(?=\\\{)", ("WORD", "indicator")),
    (r"\\tag\s*\d+", "skip"),
    (r"∛", ("WORD", "cbrt")),
    (rf"\\(?:nabla|(?:big)?triangledown){_END}|∇|(?:\\partial|∂)(?=_)", ("BIG", "gradient")),
    (r"(?:grad|nabla)(?=_\{?\w+\}?(?:\(|\s+[\w(|‖])|\s+[A-Zfℓ])", ("BIG", "gradient")),
    (r"grad(?=\()", ("WORD", "gradient")),
    (r"D(?=\[.*,)", ("WORD", "diff")),
    (rf"\\?partial{_END}|∂|\\part{_END}", ("WORD", "∂")),
    (r"(?:\\math(?:bb|bf|ds)\s*(?:\{1\}|1)|𝟙)(?!\s*(?:\\left|_?[\[({]|\\\{))", ("WORD", "𝟙")),
    (r"\\mathbf\s*(?:\{I\}|I)|\\mathbb\s*\{I\}(?=_\{[a-z, ]+\}(?!\())", ("WORD", "I")),
    (r"\\mathbb\s*(?:\{I\}|I)(?!\s*(?:\\left|\\[bB]ig|_?\s*(?:[\[({]|\\\{)))", ("WORD", "I")),
    (rf"\\math(?:bf|cal(?=\{{\s*\S+\s*[_^])){_END}(?!\s*\{{?1)", "skip"),
    (rf"\\(?:wide)?hat{_END}", ("ACCENT", "hat")),
    (rf"\\(?:bar|overline){_END}", ("ACCENT", "bar")),
    (rf"\\(?:wide)?tilde{_END}", ("ACCENT", "tilde")),
    (rf"\\dot{_END}", ("ACCENT", "'")),
    (rf"\\ddot{_END}", ("ACCENT", "''")),
    (rf"\\(?:newline|cr){_END}", "ROW"),
    (r"\u0302", ("SUBSCRIPT", "hat")),
    (r"[\u0304\u0305]", ("SUBSCRIPT", "bar")),
    (r"ȳ", ("WORD", "y_bar")),
    (r"ŵ", ("WORD", "w_hat")),
    (r"\^\s*(?:\{\s*(?:\*|\\star|\\ast)\s*\}|\*|\\star|\\ast)", ("SUBSCRIPT", "star")),
    (r"\*(?=\s*(?:[=),]|$))", ("SUBSCRIPT", "star")),
    (r"_\s*\*|\^(?:-(?=\s*(?:[-+=),]|\\[lg]e|$))|\{-\})", "MARK"),
    (rf"\^\s*(?:\{{(?:\s|\\!)*(?:{_TRANSPOSE})\s*\}}|{_TRANSPOSE})", "TRANSPOSE"),
    (r"\^\{\s*new\s*\}", ("SUBSCRIPT", "new")),
    (r"\^\{\s*old\s*\}", ("SUBSCRIPT", "old")),
    (r"[ᵀ⊤]|\.T\b", "TRANSPOSE"),
    ((
        rf"\^\s*\{{\s*(?:\\left)?(?P<label>{_LABEL})\s*"
        rf"(?P<after>\^?\s*(?:{_AFTER_LABEL}|\{{(?:{_AFTER_LABEL})\}}))?\s*\}}"
        r"|\^\([ijk]\)|⁽.⁾|\^\[\w+(?:[-+]\d)?\]"
    ), "SAMPLE"),
    (r"\.(?=[\s}]*\\(?:\\|end))", "skip"),
    (r"['′’]|(?:\^\s*)?\\prime", ("PRIME", "'")),
    (r"(?<=[a-zA-Z)}])\.(?=\\(?![,;! ])|[a-zA-Z(])", ("TIMES", "·")),
    (r"″", ("PRIME", "''")),
    (r"\^\s*\{(?:\s*\\prime|\s*')+\s*\}", "PRIME"),
    (rf"_\s*(?!\{{\+\}}){BRACED}|_\s*\\[a-zA-Z]+|_\s*[Α-ω∞]|_\([^()]*\)", "SUBSCRIPT"),
    (r"_(?:\s*[a-zA-Z0-9](?=[a-zA-Z]_|\\)|\s+[a-zA-Z0-9]+)", "SUBSCRIPT"),
    (r"\\\||‖|∥|\\[lr]?Vert|\|\|", ("BAR", "‖")),
    (rf"\\langle{_END}|⟨", ("OPEN", "⟨")),
    (rf"\\rangle{_END}|⟩", ("CLOSE", "⟩")),
    (rf"[·⋅∙•]|\\(?:cdotp?|bullet|centerdot){_END}", ("TIMES", "·")),
    (rf"[⊙∘]|\\(?:odot|circ){_END}", ("TIMES", "⊙")),
    (r"@|\{@\}", ("TIMES", "@")),
    (rf"×|\\times{_END}", ("TIMES", "×")),
    (rf"\\inf(?:ty|in){_END}|∞|(?:oo|inf(?:inity|ty)?){_END}", ("WORD", "∞")),
    (rf"\\(?:to|rightarrow){_END}|→|->", "ARROW"),
    (rf"\\(?:[lcvdh]?dots[bc]?){_END}|\.\.\.?|[…⋯]", "DOTS"),
    (rf"\\(?:equiv|triangleq|coloneqq|doteq){_END}|[≡≔≜]", ("RELATION", "==")),
    (r"\\[dt]?binom", ("FRAC", "binom")),
    (r"\\begin\{[pb]?matrix\}", ("OPEN", "matrix")),
    (r"\\end\{[pb]?matrix\}", ("CLOSE", "matrix")),
    (r"\\lbrack", ("OPEN", "[")),
    (r"\\rbrack", ("CLOSE", "]")),
    (r"\d+(?=\.\.)|\d+(?=e[-+−]?\d*[a-zA-Z^])", "NUMBER"),
    (r"[ℒ\U0001d400-\U0001d7cb]", "STYLED"),
    (r"[⁰¹²³⁴-⁹⁻⁺ⁿᶻʸᵞᵖˣᵏᵃᵇᵗ]+", "SUPERSCRIPT"),
]  # fmt: skip


@cache
def _table(statement: bool) -> tuple[re.Pattern[str], list[str | tuple[str, str]]]:
    patterns, entries = zip(*(_OF_STATEMENTS if statement else []), *_SPELLINGS, strict=True)
    either = "|".join(f"(?P<t{k}>{pattern})" for k, pattern in enumerate(patterns))
    return re.compile(either, re.VERBOSE), list(entries)


_FONT = re.compile(
    r"\\(?:text(?:rm|it|tt|sf)?|mbox|math(?:rm|it|cal|sf|tt|scr|normal)|cal|operatorname\*?)\s*\{([^{}]*)\}"
    r"|\\math(?:rm|it|cal|sf)\s+([a-zA-Z])"
)
BOLD = re.compile(
    r"\\(?:mathbf|bold(?:symbol)?|bm|pmb|vec|overrightarrow|textbf)\s*\{([\\a-zA-Z\s]+|0)\}"
    r"|\{\\bf\s+(\\?[a-zA-Z]+)\}"
)
_ESCAPED = re.compile(
    r"[\a\x08\v][a-z]+|\f(?:rac|orall)|\nabla|\r(?:ight|ho|angle|[vV]ert)"
    r"|\t(?:heta|au|imes|ext|op|anh|ilde|frac)(?![a-z])"
)
_PARTNERS = {
    "matrix": "matrix",
    "⟨": "⟩",
    "(": ")",
    "[": "]",
    "{": "}",
    "\\lbrace": "\\rbrace",
    "cases": "cases",
}


def number(spelling: str) -> Fraction | None:
    """A decimal as an exact fraction, unless it is past the limits."""
    digits, _, exponent = spelling.lower().replace("−", "-").partition("e")
    if len(digits) > MAX_DIGITS or len(exponent) > 4:
        return None
    if abs(int(exponent or 0)) > MAX_DECIMAL_EXPONENT:
        return None
    return Fraction(digits) * Fraction(10) ** int(exponent or 0)


def tokenize(text: str, statement: bool = False) -> list[Token]:
    refuse_lost_backslashes(text)
    return _match_brackets(text, list(scan(text, statement)))


def refuse_lost_backslashes(text: str) -> None:
    r"""Refuses text whose backslashes Python has taken for escapes.

    In a Python string that is not raw, `\frac` is a form feed and `rac`.
    """
    if lost := _ESCAPED.search(text):
        letter = "abtnvfr"[ord(lost[0][0]) - ord("\a")]
        problem = f'Python took the start of \\{letter}{lost[0][1:]} as an escape; write r"..."'
        raise bad_notation(text, lost.start(), problem)


def without_fonts(text: str) -> str:
    """`\\text{if}` as `if`, padded so that every position stays where it was."""
    for font in (BOLD, _FONT):
        text = font.sub(lambda m: f"{m[m.lastindex or 0]} ".rjust(len(m[0])), text)
    return text


def scan(text: str, statement: bool = False) -> Iterator[Token]:
    source, position, digits_owed = without_fonts(text), 0, 0
    pattern, entries = _table(statement)
    is_after_a_sign = False
    while position < len(source):
        found = pattern.match(source, position)
        if found is None:
            problem = f"{text[position]!r} has no meaning in a formula"
            if text[position] == "\ufffd":
                problem = "this character is not UTF-8; save the file as UTF-8"
            raise bad_notation(text, position, problem)
        entry = entries[int(str(found.lastgroup)[1:])]
        kind, value = entry if isinstance(entry, tuple) else (entry, found[0])
        end = found.end()
        if is_after_a_sign and kind == "SUBSCRIPT" and re.fullmatch("_[a-zA-Z]{2,}", value):
            value, end = value[:2], position + 2  # TeX takes one letter from \sum_kx
        if kind != "skip":
            is_after_a_sign = kind == "BIG" and source[position] in "\\∫" and value != "gradient"
        is_single = (kind == "NUMBER" and value[0] != ".") or (kind == "WORD" and entry == "WORD")
        if is_single and digits_owed and text[position] == source[position]:  # \frac12
            value, end = value[0], position + 1
        if kind != "skip":
            digits_owed = 2 if kind == "FRAC" else max(0, digits_owed - 1) * is_single
            yield from _plain_tokens(text, found, Token(kind, value, position, end))
        position = end


def _plain_tokens(text: str, found: re.Match[str], token: Token) -> Iterator[Token]:
    def made(kind: str, value: Any = None) -> Token:
        return replace(token, kind=kind, value=value)

    plain = unicodedata.normalize("NFKC", token.value)
    match token.kind:
        case "NUMBER":
            value = number(token.value)
            if value is None:
                problem = (
                    f"a number may have {MAX_DIGITS} digits, "
                    f"and a power of ten up to {MAX_DECIMAL_EXPONENT}"
                )
                raise bad_notation(text, token.start, problem)
            yield made("VALUE", as_term(value))
        case "VULGAR":
            yield made("VALUE", as_term(Fraction(plain.replace("⁄", "/"))))
        case "SUPERSCRIPT":
            raised = [made(t.kind, t.value) for t in scan(plain)]
            yield from (made("POWER"), made("OPEN", "{"), *raised, made("CLOSE", "}"))
        case "SUBSCRIPT":
            inner = plain.removeprefix("_").strip()
            yield made("SUBSCRIPT", (inner[1:-1] if inner[0] in "{(" else inner).strip())
        case "MARK":
            yield made("SUBSCRIPT", "*") if "*" in plain else made("SAMPLE", "-")
        case "SAMPLE":
            label = unicodedata.normalize("NFKC", found["label"] or plain)
            yield made("SAMPLE", re.sub(r"\\right|[^\w+-]", "", label))
            if after := (found["after"] or "").strip("^{} "):
                spelled = "'" if after in ("'", "\\prime") else f"^{{{after}}}"
                yield from (made(t.kind, t.value) for t in scan(spelled, statement=True))
        case "INVERSE_TRANSPOSE":
            yield from (made(t.kind, t.value) for t in scan("^T^{-1}", statement=True))
        case "STYLED":
            yield made("WORD", canonical_name(plain))
        case "SUM":
            yield made("SUM", found["i"] or found["j"])
        case "HAT":
            yield made("WORD", canonical_name(found["hat"] or found["bare_hat"]) + "_hat")
        case "SYMBOL" | "WORD":
            # \gamma is a letter; only SymPy's gamma(x) is the function.
            name = canonical_name(token.value)
            yield made("LETTER" if token.kind == "SYMBOL" and name == "gamma" else "WORD", name)
        case "OPEN" | "CLOSE" if len(token.value) == 2:
            yield made(token.kind, token.value[1])
        case _:
            yield token


def _match_brackets(text: str, tokens: list[Token]) -> list[Token]:
    """Check the brackets, and tell each bar whether it opens, closes or means `or`."""
    stack: list[Token] = []
    result: list[Token] = []
    for token in tokens:
        if token.kind == "BAR":
            token = replace(token, kind=_bar_kind(token, result, stack))
        if token.kind == "WORD" and token.value == "|":
            token = replace(token, value="or")
        if token.kind in ("OPEN", "BAR"):
            stack.append(token)
            if len(stack) > MAX_BRACKETS:
                problem = f"brackets may be nested {MAX_BRACKETS} deep"
                raise bad_notation(text, token.start, problem)
        elif token.kind == "END_BAR":
            stack.pop()
        elif token.kind == "CLOSE":
            if not stack:
                problem = f"this {token.value!r} closes nothing; remove it or add its partner"
                raise bad_notation(text, token.start, problem)
            if _PARTNERS.get(stack[-1].value) != token.value:
                break
            stack.pop()
        if token.kind != "NEWLINE" or not stack:
            result.append(token)
    if stack:
        opening = stack[-1].value
        problem = f"this {opening!r} is never closed; add {_PARTNERS.get(opening, opening)!r}"
        raise bad_notation(text, stack[-1].start, problem)
    return result


ENDS_OPERAND = {"VALUE", "WORD", "LETTER", "CLOSE", "END_BAR", "SUBSCRIPT", "POSITIVE_PART"}
ENDS_OPERAND |= {"FACTORIAL", "TRANSPOSE", "SAMPLE", "PRIME"}


def _bar_kind(bar: Token, before: list[Token], stack: list[Token]) -> str:
    if not before or before[-1].kind not in ENDS_OPERAND:
        return "BAR"
    if stack and stack[-1].kind == "BAR" and (stack[-1].value == "‖") == (bar.value == "‖"):
        return "END_BAR"
    return "WORD" if _ends_in_comparison(before) else "BAR"


def _ends_in_comparison(tokens: list[Token]) -> bool:
    """Whether the last thing is a comparison in round brackets, as SymPy writes before `|`."""
    depth = 0
    for token in reversed(tokens) if tokens[-1].value == ")" else ():
        depth += (token.kind == "CLOSE") - (token.kind == "OPEN")
        if depth == 0 or (depth == 1 and token.kind == "RELATION"):
            return depth == 1
    return False
