"""Cuts a passage of mathematics into formulas and the words between them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from derive.errors import BadInput
from derive.extract.math_delimiters import DISPLAYS, Passage, passages
from derive.extract.source_map import Text, is_unclosed, outside_brackets
from derive.parser.infer_symbols import MAX_LENGTH
from derive.parser.lexer import BRACED

MAX_PASSAGE = 50_000
_END = "(?![a-zA-Z])"
_ARROW = rf"<=+>|=+>|[⇒⇔⟹⟺∴]|\\(?:implies|iff|therefore|(?:Long|Left|Right)\w*arrow){_END}"
_BACK_ARROW = r"<=+>|[⇔⟺]|\\(?:iff|(?:Longl|L)eft\w*arrow|(?:long)?leftrightarrow)"
_WEAK_ARROW = rf"-+>|[→⟶]|\\(?:to|(?:long)?(?:left)?rightarrow){_END}"
_SIGNS = {
    "=!": r"≟",  # is required to equal
    ":=": rf": ?=|[≔≜]|\\(?:coloneqq|triangleq|doteq){_END}",
    "←": rf"←|<-(?![^ ])|\\(?:(?:long)?leftarrow|gets){_END}",
    "<=": rf"<=(?!>)|[≤⩽⪯]|\\(?:le(?:q(?:slant)?)?|preceq){_END}",
    ">=": rf">=|[≥⩾⪰≽]|\\(?:ge(?:q(?:slant)?)?|succeq){_END}",
    "!=": rf"!=(?<![\w)]!=)|≠|\\neq?{_END}",
    "≈": rf"≈|≃|~=|\\(?:approx|simeq){_END}",
    "∝": rf"∝|\\propto{_END}",
    "==": rf"==?:?(?!>)|≡|\\(?:equiv|eqqcolon){_END}",
    "<": rf"<(?![=-])|≺|\\(?:lt|prec){_END}",
    ">": rf"(?<![=-])>|≻|\\(?:gt|succ){_END}",
}
RELATION = "|".join(_SIGNS.values())
CONDITION = rf"{RELATION}|∈|\\in{_END}|\bin\b|\\sim{_END}"
_WIDE = rf"(?:\\q?quad{_END}|(?:(?:\\[;:, ]|~)\s*){{2,}}|&)"
_WORDS = (
    rf"\\(?:text(?:rm|it|bf|normal)?|mbox|intertext|tag\*?)\s*{BRACED}|\\forall{_END}|∀|\\because"
)
_WORKS_OUT = r"(?:'|\\partial|\\frac\{d|\\nabla)[^=]*="  # a derivative, which is no mere setting
_LINKING = r"if|for|when|where|with|since|because|as|using|assuming|given"
_CONNECTIVE = rf"\W*(?:{_LINKING}|and|so|or|then|thus|hence|let|but|i\.e|s\.t)\b"
_BRACED_ROWS = r"(?s)\\left\s*\\(?:\{|lbrace)\s*\\begin\{(\w+)\}(?:\{[rcl]+\})?"
_BRACED_ROWS += r"(.*?)\\end\{\1\}\s*\\right\s*\."
_BRACKETED_ARRAY = r"(?s)(?:\\left\s*)?[(\[]\s*\\begin\{array\}\s*\{[^{}]*\}"
_BRACKETED_ARRAY += r"((?:(?!\\begin\{array).)*?)\\end\{array\}\s*(?:\\right\s*)?[)\]]"
# Braces around a sized bracket or a subscript, and a box of text that holds only a formula.
_IDLE = r"\\[bB]igg?[lrm]?\s*\{\s*(\\?[^\w\s])\s*\}|\{\s*(_\w|_\{[^{}]*\})\s*\}"
_IDLE += r"|\\(?:text|mbox)\s*\{\s*\$([^$]*)\$\s*\}"
_SHAPE = r"\s*\(?\s*([a-zA-Z\d]\s*(?:\\times|×)\s*[a-zA-Z]|[a-zA-Z]\s*(?:\\times|×)\s*1)\s*\)?\s*"
# Words, or a tag such as (1).
_CAPTION = r"(?<![_^]\{)(?<![_^])\\(?:text|mbox|rm|substack|mathrm\{\w\w+\}(?!\())"
_CAPTION += r"|^[a-zA-Z]{3}[a-zA-Z\s-]*$|^\(\W*\w*\)$"
_NO_ROWS = r"\\begin\{(?P<grid>\w*cases|\w*matrix)\*?\}.*?\\end\{(?P=grid)\*?\}|\\substack" + BRACED


@dataclass(frozen=True)
class Formula:
    sides: tuple[tuple[str, Text], ...]  # each after its relation; the first has none
    text: Text
    is_display: bool
    follows: bool = False  # an arrow stands before it
    is_aside: bool = False  # it comments on the formula before it
    starts_row: bool = False
    leads_back: bool = False  # its arrow says that the formula before follows from it


@dataclass(frozen=True)
class Aside:
    """What may be a claim, though it is no line: a brace's label, a step's reason or a cell."""

    sides: tuple[tuple[str, Text], ...]
    text: Text
    is_doubtful: bool = False  # it may not be mathematics at all


def asides(passage: Passage) -> Iterator[Aside]:
    if passage.is_doubtful:
        for formula in formulas(passage):
            if isinstance(formula, Formula) and formula.sides[1:]:
                yield Aside(formula.sides, formula.text, is_doubtful=True)
        return
    text = passage.text
    for command in re.finditer(r"\\(?:under|over)(?:(brace)|set)", text.chars):
        first, end = text.argument(command.end())
        if command[1] and (script := re.compile(r"\s*[_^]").match(text.chars, end)):
            yield from _labelled(first, text.argument(script.end())[0])
        elif not command[1] and re.fullmatch(_SHAPE, first.chars):
            yield from _labelled(text.argument(end)[0], first)


def _labelled(part: Text, label: Text) -> Iterator[Aside]:
    """What a label says of a part of a formula, unless it is only a caption."""
    part, label = (_formula(_undecorated(text)) for text in (part, label))
    label = label.keeping(rf"^\\text\s*\{{\s*((?:{RELATION})[^{{}}]*)\}}$")
    if shape := re.fullmatch(_SHAPE, label.chars):
        whole = part + " ∈ R^{" + label.group(shape, 1) + "}"
    elif re.match(rf"{_WEAK_ARROW}|{CONDITION}", label.chars):
        whole = part + " " + label
    elif re.search(_CAPTION, label.chars):
        rest = label.sub(_WORDS).strip()
        if rest.chars == label.chars or not re.search(r"^\d|\d\s*[a-z\\(]|\w\s*[-+^]", rest.chars):
            return
        whole = part + " = " + rest
    else:
        whole = part + " = " + label
    if part and label:
        yield Aside(_sides(whole), whole)


def formulas(passage: Passage) -> Iterator[Formula | Aside | str]:
    if len(passage.text) > MAX_PASSAGE:
        raise BadInput(f"one display or line of mathematics may have {MAX_PASSAGE:,} characters")
    text = _undecorated(passage.text.sub(r"(?<=\\\\)\\+(?=\s)"))
    for row in _rows(text):
        yield from _row(row, passage.is_display)
        yield from ["."] if re.search(r"(?<![.t])\.[\s&]*$", row.chars) else []


def _undecorated(text: Text) -> Text:
    def marked_sign(found: re.Match[str]) -> Text | str:
        mark, sign = found[1], text.group(found, 2)[1:-1]
        if sign.chars.strip() == "=" and re.search(r"^\W*!|\b(?:set|want)\b", mark):
            return sign.saying("≟")
        if sign.chars.strip() == "=" and re.search(r"\bdef\b|\\(?:Delta|triangle)", mark):
            return sign.saying("≔")
        if re.search(r"\bnot?\b|\\not", mark):
            return text.group(found)
        is_limit = re.search(r"max|min|lim", sign.chars)
        is_sign = re.search(rf"{CONDITION}|{_ARROW}|{_WEAK_ARROW}", sign.chars)
        if is_limit:
            return sign + "_" + text.group(found, 1)
        is_caption = re.search(r"(?<![\\a-zA-Z])[a-zA-Z]{4}|\\times", mark)  # a word, or a shape
        return sign if is_sign else text.group(found, 2 if is_caption else 0)

    text = text.sub(rf"\\(?:overset|underset|stackrel)\s*({BRACED}|\S)\s*({BRACED})", marked_sign)
    while under := re.search(r"\\(?:under|over)brace", text.chars):
        inside, end = text.argument(under.end())
        if label := re.compile(r"\s*[_^]").match(text.chars, end):
            end = text.argument(label.end())[1]
        text = text[: under.start()] + inside.saying("{") + inside + "}" + text[end:]
    text = text.sub(
        _BRACED_ROWS,
        lambda m: text.group(m).saying(r"\begin{cases}") + text.group(m, 2) + r"\end{cases}",
    )
    text = text.sub(
        _BRACKETED_ARRAY,
        lambda m: text.group(m).saying(r"\begin{bmatrix}") + text.group(m, 1) + r"\end{bmatrix}",
    )
    text = text.sub(r"(?:\\doteq|≐)(?=[\s&]*-?\d*\.\d)", "≈")
    text = text.keeping(_IDLE).sub(rf"(?<==)\s*\\limits(?:\s*[_^]\s*{BRACED})+")
    text = text.sub(
        rf"\\(?:begin|end)\{{(?:{DISPLAYS}|array)\}}(?:\[[tbc]\]|\{{[rcl\d |]+\}})?", " "
    )
    text = text.sub(
        rf"\\x[rR]ightarrow((?:\[[^\]]*\])?{BRACED})",
        lambda found: " → " if re.search(_WEAK_ARROW, found[1]) else "⇒",
    )
    text = text.sub(
        r"(?<!\\)\{\s*\}(?![_^{])|\\(?:left|right)\.(?!.*\\right\|)|\\displaystyle", " "
    )
    text = text.sub(r"(?:\\in|∈)(?=\s*(?:\\[a-z]+\*?\{|\\)?arg)", "=")  # one of the optima
    text = text.keeping(r"(?<=\s)\{(=)\}|\\left\\\{(?=\s*\\begin\{\w*cases)()")
    return text.sub(r"(?<=[mdΣ∑∏])[_ ]([a-z]) ?= ?(\d)(?:\^|\.\.| to )(\w)\b", _braced_limits)


def _braced_limits(found: re.Match[str]) -> str:
    is_sum = re.search(r"(?:sum|prod|[Σ∑∏])$", found.string[: found.start()])
    return f"_{{{found[1]}={found[2]}}}^{found[3]} " if is_sum else found[0]


def _rows(text: Text) -> list[Text]:
    """The rows of a display. One that only carries on the row before is joined to it."""
    marks = re.finditer(
        rf"(?s){_NO_ROWS}|(?P<end>\\\\\*?(?:\[-?[\d.]+\w*\])?|\\newline|\\cr\b)", text.chars
    )
    rows: list[Text] = []
    for row, _ in text.split(mark for mark in marks if mark["end"]):
        start = re.sub(rf"^(?:\s|{_WIDE}|\\[,;! ])*", "", row.chars)
        before = _formula(rows[-1][-MAX_LENGTH:]).chars if rows else ""
        if dangling := re.search(rf"(?:{RELATION})$", before):
            if re.match(RELATION, start):  # the sign is written at both ends of the break
                rows[-1] = rows[-1][: rows[-1].chars.rindex(dangling[0])]
                dangling = None
        is_operator = re.match(r"[-−+*/·×)\]]|\\(?:times|cdot|right|[bB]igg?r?\s*[/)\]])", start)
        is_aligned = not re.match(r"\s*[-−]", row.chars) or not outside_brackets(RELATION, start)
        is_unfinished = re.search(r"(?:[-−+]|\\times|\\cdot)$", before) or is_unclosed(before)
        if (
            rows
            and not re.match(RELATION, start)
            and (dangling or is_unfinished or (is_operator and is_aligned))
        ):
            rows[-1] += row.sub(rf"^(?:\s|{_WIDE})*", " ")
        elif start:
            rows.append(row)
    return rows


def _row(row: Text, is_display: bool, is_aside: bool = False) -> Iterator[Formula | Aside | str]:
    if len(row) > 2 * MAX_LENGTH:  # too long to be read, as its reader will say
        yield Formula((("", row),), row, is_display=True)
        return
    row, remark = _without_remark(row)
    marks = outside_brackets(
        rf"{_WORDS}|{_ARROW}|{_WEAK_ARROW}|(?:{_WIDE}\s*)+|[,;]|:(?! ?=)", row.chars
    )
    start, arrow, is_first = 0, "", True
    for position, mark in enumerate([*marks, None]):
        if mark and not _separates(mark, row.chars[start : mark.start()], marks[position + 1 :]):
            continue
        if formula := _formula(row[start : mark.start() if mark else None]):
            is_own = is_display and not is_aside
            marked = bool(arrow), is_aside, is_first and is_own, bool(re.match(_BACK_ARROW, arrow))
            yield Formula(_sides(formula), formula, is_own, *marked)
            arrow, is_first = "", False
        if mark:
            start = mark.end()
            arrow = mark[0] if re.fullmatch(f"{_ARROW}|{_WEAK_ARROW}", mark[0]) else arrow
            if re.match(_WORDS, mark[0]):
                is_aside |= mark[0] == r"\because"
                is_aside |= not is_first and not re.match(
                    r"\W*(?:and|so|then|thus|hence)\b", _said(mark[0])
                )
                yield from _words(row.group(mark), is_aside)
    if remark:
        yield "" if re.match(rf"\s*(?:{_WORDS})", remark.chars) else " for "
        yield from _row(remark, False, is_aside=True)


def _without_remark(row: Text) -> tuple[Text, Text]:
    """The row, and what stands in brackets at its end, after a gap."""
    for gap in reversed(outside_brackets(rf"(?:{_WIDE}\s*)+", row.chars)):
        rest = row[gap.end() :].sub(rf"\\(?:left|right|[bB]igg?[lr]?){_END}").strip(" \t\n.,")
        is_bracketed = rest.chars[:1] in ("(", "[") and not outside_brackets(
            r"[^\s()\[\]]", rest.chars
        )
        is_remark = re.search(rf"{CONDITION}|{_WORDS}|^.[\d*]+.$", rest.chars)
        if (
            is_bracketed
            and is_remark
            and re.search(rf"(?:{RELATION})[\s&]*[^\s&]", row.chars[: gap.start()])
        ):
            return row[: gap.start()], rest[1:-1]
    return row, Text()


def _said(command: str) -> str:
    return (
        command.partition("{")[2][:-1]
        if "{" in command
        else "for all"
        if "b" not in command
        else "since"
    )


def _separates(mark: re.Match[str], before: str, later: list[re.Match[str]]) -> bool:
    after = mark.string[mark.end() :]
    if re.fullmatch(_ARROW, mark[0]):
        return True
    if re.match(_WORDS, mark[0]):
        said = _said(mark[0])
        is_apart = bool(re.search(rf"(?:{_WIDE}|,)\s*$", before)) and not _formula(Text.of(after))
        is_operand = re.search(rf"(?:{RELATION}|[-+_^]|\\cdot)[\s&]*$", before) or re.match(
            rf"[\s&]*(?:{RELATION})" if not _formula(Text.of(before)) else "(?!)", after
        )
        is_sentence: object = re.search(r"\S\s+\S|[(:]", said) or re.match(
            _CONNECTIVE, said.lower()
        )
        is_label = said[-1:] == " " and not _formula(Text.of(before)) and after.lstrip()[:1] != "("
        is_sentence = is_sentence or is_label or not said.isascii()
        is_name = is_operand and not said.rstrip().endswith(":") and "intertext" not in mark[0]
        return "tag" in mark[0][:5] or (bool(is_sentence or is_apart) and not is_name)
    has_left = bool(outside_brackets(CONDITION, before))
    if re.fullmatch(_WEAK_ARROW, mark[0]):
        return (has_left or not _formula(Text.of(before))) and bool(
            outside_brackets(RELATION, after)
        )
    words = next(
        (m.start() for m in later if re.match(f"{_WORDS}|{_ARROW}", m[0]) and " " in m[0]), None
    )
    is_within = re.search(rf"(?:{CONDITION}|[-+])[\s&]*$", before) or re.match(
        rf"[\s&]*(?:{CONDITION}|\+|\\times|\\cdot)", after
    )
    is_range = re.match(r"\s*(?:\d+\s*,\s*)?(?:\\[lc]?dots|\.\.|…)", after) or re.search(
        r"(?:dots|\.\.|…)\s*$", before
    )
    has_right = outside_brackets(CONDITION, mark.string[mark.end() : words])
    return has_left and bool(has_right) and not is_within and not (is_range and mark[0] == ",")


def _words(command: Text, is_aside: bool) -> Iterator[Formula | Aside | str]:
    """Words in a formula, which may themselves hold formulas."""
    if "{" not in command.chars:
        yield f" {_said(command.chars)} "
        return
    is_aside |= (is_a_tag := command.chars.startswith(r"\tag"))
    is_kept = not is_aside or re.match(rf"\W*(?:{_LINKING})\b", _said(command.chars).lower())
    before = ""
    for passage in passages(command[command.chars.index("{") + 1 : -1]):
        if passage.is_math:
            is_claim = not is_a_tag and re.search(_WORKS_OUT, passage.text.chars)
            if is_kept or is_claim:
                yield from _row(passage.text, False, is_aside)
            elif re.search(r"(?:^|,)\W*(?:at|if)\s*$", before):  # it says where, and is not used
                yield Aside((("", passage.text),), passage.text, is_doubtful=True)
            else:
                yield from asides(replace(passage, is_doubtful=True))
        else:  # a remark is about the step before it, so it is no cue for the next
            before = passage.text.chars
            yield f" {before} " if is_kept else f" ⟪{before}⟫ "


def _formula(text: Text) -> Text:
    spacing = rf"(?:[\s,;~$]|{_WIDE}|\\[,;:! ])+"
    text = text.sub(rf"(?s)({_NO_ROWS})|&", lambda found: text.group(found) if found[1] else " ")
    return text.sub(rf"^{spacing}|(?<![\s,;~$\\])(?:{spacing}|(?<![.t])\.)++$|(?<=\\ )\s*$").sub(
        r"^\.$"
    )


def _sides(formula: Text) -> tuple[tuple[str, Text], ...]:
    pieces = formula.split(outside_brackets(RELATION, formula.chars))
    return tuple(
        (
            next((sign for sign, form in _SIGNS.items() if re.fullmatch(form, mark)), ""),
            _formula(side),
        )
        for side, mark in pieces
    )
