"""What the reader made no line of, though it may claim something.

Every sign of a relation that a reader of the document sees must be in a formula that was read. A
formula within a sentence must be one symbol, a name, a number or a part of one that was read.
Whatever touches an end of an equation must be punctuation, a gap or a linking word.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator

from derive.errors import BadInput
from derive.expr.term import Syntax, subterms
from derive.extract.equations import RELATION, Formula
from derive.extract.source_map import Text, outside_brackets
from derive.parser.ast import is_head
from derive.parser.infer_symbols import Usage
from derive.parser.statement import read_expression

_OPTIONS = r"\\[a-zA-Z]+\*?(?:\{\w+\*?\})?\[[^\]]*=[^\]]*\]"
_BETWEEN_OPERANDS = (
    rf"(?<=[\w)\]}}|'′!%])(?!(?<=_\w)=)(?<!from \w)[ $]*(?!←|<- )"
    rf"(?P<sign>{RELATION}|∈)[ $]*(?=[-−\w(\[{{|‖√]|\.\d|\\[a-zA-Z|{{])"
)
_SEPARATOR = r",|\\times(?![a-z])|×"
_NOTHING = r"(?:[\s.]|\\[lc]?dots|…|\\[,;! ]|\\%)*"
# A sign, a script or the name of an operator, with nothing to act on.
_LONE_SYMBOL = r"(?:\\operatorname\*?\s*\{\w+\}|\\[a-zA-Z]+|[^\w\s]|[_^]\s*\{?\s*-?\w+)"
_SIGN_BEFORE = r"(?:[\d√−]|(?<![-\w])-|[√/×] )(?:\$|\\\()$"
_SIGN_AFTER = (
    r"(?: ?(?:\$\$?|\\[)\]]))?+(?:(?<=[$)\]])[\d!%^²³⁴-⁹]| (?:--|//|%) ?(?:\d|of \d)"
    r"|(?: #)? ?[-−+*/×÷·] ?(?:\d|[a-zA-Z]\b(?! [a-z])))"
)
_WORD_BEFORE = r"(?:(?<![\\{\w])([a-zA-Z]+)(?: | ?\} ?)|(?:^|\n) *- )$"
_WORD_AFTER = r"(?: |\s?(?:\\[,; ]\s?)?\\(?:text\w*|mbox)\{ ?)([a-zA-Z]+)"
_SUBJECT = r"(?s)|\\?[^\W\d]\w*['′]*(?:[_^]\S+)?(?:\([^()]*\))?|(?:[d∂∇]|\\frac|\\nabla).*"
_AROUND = 30  # characters that are shown on each side of a sign, less any part of a word


def unread_relations(text: Text, read: Iterable[Text], words: re.Pattern[str]) -> Iterator[Text]:
    """The surroundings of each sign that is in none of the formulas, and of words like one."""
    origins = {origin for formula in read for origin in formula.origins}
    text = text.sub(_OPTIONS, " ")
    signs = [found.start("sign") for found in re.finditer(_BETWEEN_OPERANDS, text.chars)]
    others = re.finditer(r"(?<=[\w)$] )[^\x00-\x7f](?= [-\w($])", text.chars)
    signs += [found.start() for found in others if _may_relate(found[0])]
    for sign in (*signs, *(found.start() for found in words.finditer(text.chars))):
        if text.origins[sign] not in origins:
            yield _around(text, sign)


def _may_relate(sign: str) -> bool:
    return unicodedata.category(sign) == "Sm" and sign not in "−×÷±∂∇∑∏√∞"


def at_the_ends(
    text: Text, formulas: Iterable[Formula], linking: re.Pattern[str]
) -> Iterator[Text]:
    """The surroundings of each end of an equation that may go on into what was taken for prose."""
    first = {origin: k for k, origin in reversed(list(enumerate(text.origins)))}
    last = {origin: k for k, origin in enumerate(text.origins)}
    for formula in (formula for formula in formulas if formula.sides[1:]):
        start, end = first.get(min(formula.text.origins)), last.get(max(formula.text.origins))
        if start is None or end is None:
            continue
        before, after = (
            text.chars[max(start - _AROUND, 0) : start],
            text.chars[end + 1 : end + _AROUND],
        )
        left, right = (side.chars for _, side in formula.sides[:2])
        is_named = re.fullmatch(_SUBJECT, left) and not (left and left in right)  # "loss L = ..."
        word = None if is_named else re.search(_WORD_BEFORE, before)
        if re.search(_SIGN_BEFORE, before) or (word and not linking.fullmatch(word[1] or "-")):
            yield _around(text, start)
        word = re.match(_WORD_AFTER, after)
        if re.match(_SIGN_AFTER, after) or (word and not linking.fullmatch(word[1])):
            yield _around(text, end)


def _around(text: Text, position: int) -> Text:
    """The whole words near a position, on its line."""
    start = text.chars.rfind("\n", 0, position) + 1
    line = text.chars[start:].partition("\n")[0]
    near = [
        word
        for word in re.compile(r"\S+").finditer(text.chars, start, start + len(line))
        if word.start() <= position < word.end()
        or position - _AROUND <= word.start() < word.end() <= position + _AROUND
    ]
    return text[near[0].start() : near[-1].end()] if near else text[position : position + 1]


def _is_outside(mark: re.Match[str], mention: Text) -> bool:
    """Whether the file has a delimiter on each side of the mark."""
    ends = (mark.start(), mark.end())
    return all(mention.origins[k] - mention.origins[k - 1] > 1 for k in ends)


def is_only_named(mention: Text, parts: set[Syntax], usage: Usage) -> bool:
    """Whether it only lists names, numbers, or some of the `parts` of the formulas."""
    if re.fullmatch(rf"[\s{{]*{_LONE_SYMBOL}[\s}}]*", mention.chars):
        return True
    # In `$a$ + $b$` the sign is prose, as it would be between two plain letters.
    marks = outside_brackets(rf"{_SEPARATOR}|(?<=.) \+ (?=.)", mention.chars)
    for item, _ in mention.split(m for m in marks if m[0] != " + " or _is_outside(m, mention)):
        if not re.fullmatch(_NOTHING, item.chars):
            try:
                term = read_expression(item.chars, usage)
            except (BadInput, RecursionError):
                return False
            is_known = term.rational is not None or is_head(term) or term in parts
            if not (is_known or (term.op == "choice" and parts.intersection(subterms(term)))):
                return False
    return True
