"""Finds mathematics that has no delimiters, by telling English words from names."""

from __future__ import annotations

import re
from collections.abc import Iterator

from derive.extract.equations import CONDITION, RELATION
from derive.extract.markdown import HEADING
from derive.extract.math_delimiters import Passage
from derive.extract.source_map import Text, is_unclosed, outside_brackets
from derive.parser.infer_symbols import KNOWN_FUNCTIONS, MAX_LENGTH
from derive.parser.spellings import GREEK

_SHORT_WORDS = "am an as at be by do eg go ie if in is it me my no of ok on or so to up us we"
_ENGLISH = {
    *_SHORT_WORDS.split(),
    *["and", "are", "but", "for", "get", "let", "now", "set", "the", "then", "thus", "when"],
}
_ENGLISH |= {
    *[
        "where",
        "with",
        "since",
        "hence",
        "gives",
        "have",
        "becomes",
        "equals",
        "therefore",
        "define",
        "use",
        "using",
    ]
}
_NAMES = {
    *GREEK,
    *KNOWN_FUNCTIONS,
    "sum",
    "prod",
    "lim",
    "argmax",
    "argmin",
    "const",
    "nabla",
    "grad",
}
# Letters and punctuation that no formula has, since they are neither plain Latin nor Greek.
_FOREIGN = (
    "À-ÖØ-öø-ų\u0400-\u1cff\u1e00-\u1eff\u2e80-\ud7ff\uf900-\ufeff\uff01\uff0c\uff1a\uff1b\uff1f"
)
_WORD = (
    rf"(?<![A-Za-z])[A-Za-z]{{2,}}[À-ÖØ-öø-ų][A-Za-zÀ-ÖØ-öø-ų]*|[{_FOREIGN}]+[a-z]*|"
    r"(?<![\w\\^'.])(?:i\.e\.|e\.g\.|w\.r\.t\.?"
    r"|[A-Za-z]{2,}(?:-[a-z]{2,}|['’](?:[st]|ll|re|ve))*(?![\w(^'\[]))"
)
_OPERATORS = "=+-−*/^<>≤≥≠·×_,|&≈"
_MARKER = r"[ \t]*(?:\(?(?:\d{1,3}|[a-h])\)|\[\d+\]|\d{1,3}[.:]|[-*•](?=.*=))[ \t]+(?![*/^+])"
_COMMENT = r"#|(?://|(?<!\d)%)(?! ?[\d(])|\s--\s|<--|(?<=\s\s)[(\[]\d+[)\]]\s*$|[✓✔∎]"
_COMMENT += r"|\s(?:<-+|←)\s(?=[a-z]+ [a-z]+|[a-z]{4,}\s*$)"
_IN_WORDS = (
    r"(?P<second>[sS]econd )?(?:partial )?(?P<what>[dD]erivative|[gG]radient|Hessian)"
    r" of (?P<body>\S+)"
    r"(?: (?:with respect to|w\.?r\.?t\.?) (?P<variable>\w+))?"
    r" *(?:=|is (?!.* = )(?![a-z]{3,} )(?=\S))"
)
_SUM_IN_WORDS = (
    r"\b(?:sum|SUM) (?:over|from) (?:all )?([a-z])\b"
    r"(?: ?(?:=|from) ?(\d) ?(?:to|\.\.+) ?(\w+))?(?: of\b)?"
)
_SPOKEN = {"times": " *", "plus": " +", "minus": " -", "divided by": " /", "squared": "^2"}
_SPOKEN |= {"cubed": "^3"}
_WORKED = r"(?:[\d)] ?[-+*^] ?\d+|(?:sqrt|log|ln|exp)\([\d.]+\)) = -?[\w(]"  # as in 2 + 2 = 4
_ONLY_IN_FORMULAS = r"\\(?:[dt]?frac|sqrt|sum|partial|nabla|cdot|log|exp)(?![a-zA-Z])"
_COMMAND = r"\\(?:begin|end)\{\w+\*?\}(?:\[[^\]]*\])?|\\[a-zA-Z]+\*?\[[^\]]*=[^\]]*\]"


def found_in(prose: Text, is_all_plain: bool) -> Iterator[Passage]:
    """The text as passages of prose and of mathematics, told apart by their look.

    Beside delimited mathematics, only a line with an equals sign is searched, and a formula is
    taken from among its words only if it holds a derivative, or gives a letter in terms of others.
    """
    prose = prose.sub(_COMMAND if not is_all_plain else "(?!)", " ")
    pending = Text()  # a formula that the next line may go on with
    for line, newline in prose.split(re.finditer("\n", prose.chars)):
        is_searched = is_all_plain or bool(re.search(r"[\w)}'′] ?= ?\S|^\s*=", line.chars))
        if len(line) > MAX_LENGTH:  # left whole, for the reader of formulas to refuse
            parts = [Passage(line, is_math="=" in line.chars, is_display=True)]
        else:
            is_searched &= is_all_plain or bool(newline) or not re.match(r"\s*=", line.chars)
            parts = list(_parts(line)) if is_searched else [Passage(line)]
            if is_all_plain:
                yield from _doubtful(_comment(line))
            elif not _stands_out(parts, line):
                yield from _doubtful(line)
                parts = [Passage(line)]
        formulas = [part.text for part in parts if part.is_math]
        if pending and formulas and parts[0].is_math and _goes_on(pending, formulas[0]):
            is_listing = pending.chars.endswith("]") and is_unclosed(pending.chars)
            parts[0] = Passage(pending + (", " if is_listing else " ") + formulas[0], True, True)
        else:
            yield from [Passage(pending, True, True)] if pending else []
            yield Passage(line.saying(newline))
        is_open = bool(parts) and parts[-1].is_math and parts[-1].is_display
        pending = parts.pop().text if is_open else Text()
        yield from parts
    yield from [Passage(pending, True, True)] if pending else []


def _comment(line: Text) -> Text:
    """What is said in a comment after a formula."""
    mark = re.search(_COMMENT, line.chars)
    return line[mark.end() :] if mark and line.chars[: mark.start()].strip() else Text()


def _doubtful(line: Text) -> Iterator[Passage]:
    """What looks like a relation in a line, or in the cells of a table, that is passed over."""
    borders = r"&|\\\\|;" + r"|\|" * line.chars.lstrip().startswith("|")
    for cell, _ in line.split(re.finditer(borders, line.chars)):
        if re.search(_ONLY_IN_FORMULAS, cell.chars):  # as \ensuremath leaves it
            for found_text, _ in cell.split(outside_brackets(_WORD, cell.chars)):
                yield Passage(found_text, is_math=True, is_doubtful=True)
        elif re.search(RELATION, cell.chars) and not re.search(r'["$@\\]', cell.chars):
            found = (part.text for part in _parts(cell) if part.is_math)
            found = (text for text in found if re.search(r"[-−+*/^(²·×]", text.chars))  # not words
            yield from (Passage(text, is_math=True, is_doubtful=True) for text in found)


def _stands_out(parts: list[Passage], line: Text) -> bool:
    if re.search(r'["{}$;#@\\]|^\s*\|', re.sub(r"[_^]\{[^{}]*\}", "", line.chars)):
        return False  # markup, a table or code
    is_alone = all(part.is_math for part in parts) and not re.fullmatch(
        r"[^=]*=[\s\d.]*", line.chars
    )
    return (
        is_alone
        or bool(re.search(_WORKED, line.chars))
        or bool(
            re.search(r"[d∂]\w+ ?/ ?[d∂]\w|\w['′]\(|∇|\b[a-zA-Z]'? = [-\d(]*[a-z]\b", line.chars)
        )
    )


def _goes_on(before: Text, line: Text) -> bool:
    is_unfinished = re.search(r"[-−+*/=(]\s*$", before.chars) or is_unclosed(before.chars)
    has_relation = outside_brackets(RELATION, line.chars)
    return bool(is_unfinished or re.match(r"\s*[-−+*/·×)\]]", line.chars)) and not has_relation


def _parts(line: Text) -> Iterator[Passage]:
    line = line.sub(rf"^({HEADING}?){_MARKER}", lambda found: found[1])
    line, remark = _without_remark(line.sub(_IN_WORDS, _in_symbols))
    line = line.sub(r"\bd2(\w+)/d(\w+?)(?:\^?2|²)", lambda m: f"d^2{m[1]}/d{m[2]}^2")
    line = line.sub(r"(?<![\w)])\((?:[^()]|\([^()]*\))*\)", lambda m: _unbracketed(line.group(m)))
    if "=" in line.chars:
        line = line.sub(
            _SUM_IN_WORDS, lambda m: f"sum_{{{m[1]}{f'={m[2]}..{m[3]}' if m[2] else ''}}} "
        )
        line = line.sub(rf"(?<=[\w)]) ({'|'.join(_SPOKEN)})\b(?!.* = )(?! [a-z]{{2,}} )", _spoken)
    has_cases = re.search(r"\bif\b.*\b(?:else|otherwise)\b", line.chars)
    marks = [
        mark
        for mark in outside_brackets(
            rf"{_WORD}|:(?!=)(?<!=:)|(?<=\S)[.?](?=\s|$)(?<!\.\.)|{HEADING}", line.chars
        )
        if _is_prose(mark) and not (has_cases and mark[0] in ("if", "else", "otherwise"))
    ]
    marks = [mark for mark in marks if not _is_within_formula(mark, marks)]
    pieces = list(line.split(marks))
    for position, (piece, mark) in enumerate(pieces):
        yield from [Passage(piece.saying(f" {mark} "))] if mark else []
        if formula := piece.strip(" \t,;"):
            is_last = not any(p.chars.strip() or m.isalpha() for p, m in pieces[position + 1 :])
            is_alone = not any(m.isalpha() for _, m in pieces)
            is_led = mark == ":" or mark.lower() in ("so", "then", "hence", "thus", "therefore")
            is_display = is_alone or (is_last and is_led and "=" in formula.chars)
            yield Passage(formula + remark if is_last else formula, True, is_display)


def _is_within_formula(mark: re.Match[str], marks: list[re.Match[str]]) -> bool:
    """Whether a word stands inside a formula.

    A lone word between two operands stays, to be reported, rather than cut a side short.
    """
    start = max((other.end() for other in marks if other.end() <= mark.start()), default=0)
    end = min((other.start() for other in marks if other.start() >= mark.end()), default=None)
    before, after = mark.string[start : mark.start()], mark.string[mark.end() : end]
    is_joined = re.search(r"=.*[\w)] $", before) and re.match(r" [\w(]", after) and "=" not in after
    return (
        bool(is_joined)
        and mark[0].isalpha()
        and mark[0].isascii()
        and mark[0].lower() not in _ENGLISH
    )


def _unbracketed(group: Text) -> Text:
    """Brackets around words are punctuation."""
    words = [m[0] for m in outside_brackets(_WORD, group.chars[1:-1]) if _is_prose(m)]
    is_prose = set(words) - {"if", "else", "for", "in", "and", "or", "to", "from"} or (
        words[:1] and group.chars[1:].startswith(words[0])
    )
    return group[:1].saying(" : ") + group[1:-1] + " : " if is_prose else group


def _spoken(found: re.Match[str]) -> str:
    """The sign for an operator in words, if it stands after an operand in a formula."""
    before = found.string[: found.start()].rpartition("=")
    is_formula = before[1] and not any(map(_is_prose, outside_brackets(_WORD, before[2])))
    return _SPOKEN[found[1]] if is_formula else found[0]


def _in_symbols(found: re.Match[str]) -> str:
    order = "^2" if found["second"] or found["what"].lower() == "hessian" else ""
    if found["variable"]:
        return f" d{order}({found['body']})/d({found['variable']}){order} ="
    return f" ∇{order} {found['body']} ="


def _without_remark(line: Text) -> tuple[Text, Text]:
    """The line, and what is said in a comment or in brackets at its end, as TeX would have it."""
    comment = re.search(_COMMENT, line.chars)
    if comment and not line.chars[: comment.start()].strip():
        return line[comment.end() :], Text()
    line = line[: comment.start()] if comment else line
    aside = re.search(r"(?<=\s)[(\[]((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)[)\]][\s.]*$", line.chars)
    if not aside or not re.search(rf"{RELATION}|[-+*/]", line.chars[: aside.start()]):
        return line, Text()
    inside, before = line.group(aside, 1), line.chars[: aside.start()]
    words = [word for word in outside_brackets(_WORD, inside.chars) if _is_prose(word)]
    is_apart = before.endswith(("  ", "\t")) and before.rstrip()[-1] not in _OPERATORS
    if not (words or (is_apart and re.search(rf"{CONDITION}|^[a-z]{{4,}}$", inside.chars))):
        return line, Text()
    said = Text.joined(p.saying(rf"\text{{ {m} }}" * bool(m)) + p for p, m in inside.split(words))
    return line[: aside.start()], said.saying(r" \quad (") + said + ")"


def _is_prose(mark: re.Match[str]) -> bool:
    word = mark[0]
    before, after = mark.string[: mark.start()].rstrip(), mark.string[mark.end() :].lstrip()
    if not (word.isascii() and word.isalpha()):
        return True
    if word == "in":
        return not re.match(r"[\[({]|R\b|ℝ", after)
    if word.lower() in _ENGLISH and not word.isupper():
        return not before.endswith(("*", "+", "/")) and not after.startswith(("*", "+", "/"))
    is_operand = before[-1:] in tuple(_OPERATORS.replace(",", "")) or after[:1] in tuple("=+*/^·×")
    if word in _NAMES:
        following = re.match(r"(?:[a-z]{3,}|of|is|to)\b(?![(_^])", after)
        is_before_words = following and following[0] not in _NAMES
        return not is_operand and (bool(is_before_words) or after[:1] in ("", ":", "."))
    is_operand |= bool(re.match(r"[-−<>] ", after))
    return not is_operand and len(word) > 2 and not re.fullmatch(r"d[A-Z]\w*", word)
