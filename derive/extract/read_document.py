"""A document as formulas that have been read, in the order in which they take effect."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from derive.errors import BadInput
from derive.expr.term import Syntax, call, is_condition, subterms
from derive.extract import prose_hints, summation_convention
from derive.extract.declarations import ROLES
from derive.extract.equations import CONDITION, RELATION, Aside, Formula, asides, formulas
from derive.extract.idioms import (
    respelled,
    with_breaks_joined,
    with_cases,
    with_iterates_named,
    with_limits,
)
from derive.extract.leftovers import at_the_ends, is_only_named, unread_relations
from derive.extract.markdown import HEADING
from derive.extract.math_delimiters import has_delimited_claims, passages, with_operators_inside
from derive.extract.plain_text import found_in
from derive.extract.side_conditions import in_order_of_effect, role_of
from derive.extract.source_map import Text, is_unclosed, outside_brackets
from derive.extract.visible_text import Place, Source, source_of
from derive.parser.ast import loose_indices, mentioned, readings, with_sums_extended
from derive.parser.conditions import Conditions
from derive.parser.infer_symbols import KNOWN_FUNCTIONS, MAX_LENGTH, Usage, bold_names, plain_names
from derive.parser.lexer import BRACED
from derive.parser.set_membership import MEMBERSHIP
from derive.parser.spellings import GREEK
from derive.parser.statement import read_expression

MAX_FORMULAS = 5000
_DOTS = r"\\[lcvh]?dots|\.\.\.?|[…⋯]"
_RANGE = (
    rf"[a-z\s,\\]+=\s*\d\s*(?:,\s*\d\s*)*(?:,|(?!(?:{_DOTS})$))\s*(?:{_DOTS}|:|to\b)"
    rf"(?:(?!{RELATION}).|=\s*\d\s*(?:,|{_DOTS}))*"
    r"|[01]\s*(?:\\leq?|<=?|≤)\s*[ijk]\s*(?:\\leq?|<=?|≤)\s*[a-zA-Z](?:_\w|_\{[^{}]*\})?"
)
_LIST = (  # a set, entries with dots among them, or a general entry
    rf"(?s)(?:\\left|\\big)?(?:\\?\{{.*\\\}}|[(\[].*[,;\s](?:{_DOTS})\s*[,;]"
    rf"|[(\[]?\s*\\begin\{{.?matrix.*(?:{_DOTS})).*|[(\[]\s*[a-z]_\{{\w,?\w\}}\s*[)\]]"
)
_ORDER = r"(?:\\mathcal\s*\{?O\}?|O|\\Omega)\s*(?:\\left|\\big)?\("  # of growth
_LAW = r"[A-Z]|[a-z]\}?(?:_\S+?)?\s*(?:\\left)?\("  # a distribution has a capital or parameters
_FUNCTION = "|".join(sorted({*KNOWN_FUNCTIONS, "frac", "sum"} - {*GREEK}))
_OPERATION = rf"[-+*/^!√]|\\?(?<![a-zA-Z])(?:{_FUNCTION})(?![a-zA-Z])"
_SENTENCE_END = rf"[.?!](?!\w)(?<!\.\w\.)|\n\s*\n(?=\s*[A-Z])|{HEADING}|\\item\b"


Leftover = tuple[str, Place]


@dataclass(frozen=True)
class Side:
    relation: str  # to the side before; the first has none
    place: Place
    readings: tuple[Syntax, ...] = ()  # the likeliest first
    text: str = ""
    problem: str = ""  # why there is no reading

    @property
    def is_list(self) -> bool:
        return bool(re.fullmatch(_LIST, self.text))


@dataclass
class Line:
    """A formula. It opens with a relation if it carries on an earlier one."""

    sides: list[Side]
    place: Place
    text: str
    conditions: Conditions = field(default_factory=Conditions)  # what it declares
    is_display: bool = False
    follows: bool = False  # an arrow stands before it
    leads_back: bool = False  # and it says that the line before follows from this one
    words: str = ""  # those that introduce it
    prose: str = ""  # all since the formula before
    remark: str = ""
    after: str = ""  # the words up to the next formula
    sentence: int = 0
    role: str = ""  # "explains", "restricts" or "justifies", if it stood after the line it serves
    declared: str = ""  # "premise", "definition" or "assume", by a comment
    is_declared_in_words: bool = False  # as by a "let" that stands directly before it
    subjects: tuple[Syntax, ...] = ()  # what it gives a set, a list or a law that is not read
    stated: str = ""  # the condition that it stands for, if that was put in words
    section: int = 0
    bold: frozenset[str] = frozenset()
    asides: list[Line] = field(default_factory=list)  # claims in or after it that are no lines
    is_doubtful: bool = False  # an aside that may not be mathematics at all

    @property
    def hints(self) -> prose_hints.Hints:
        return prose_hints.Hints(self.words, self.prose, self.remark, self.after)

    @property
    def continues(self) -> bool:
        return bool(self.sides and self.sides[0].relation)


@dataclass(frozen=True)
class Script:
    lines: list[Line]
    usage: Usage
    seen: tuple[Syntax, ...]
    suffix: str
    implies_sums: bool  # by Einstein's convention
    leftovers: list[Leftover]  # what may be a claim, but became no line
    vouched: frozenset[int]  # the lines of the file whose reading a comment confirms
    arrays: dict[str, int]  # the ranks that the prose may give letters
    functions: dict[str, set[str]]  # what the prose may say that a letter depends on
    has_entrywise_norms: bool  # by a comment


def read_script(content: str, suffix: str, assume: Sequence[str] = ()) -> Script:
    source = source_of(content, suffix)
    text = respelled(source.text)
    found = list(_items(text))
    items = [item for item in found if not isinstance(item, Aside)]
    items = with_cases(with_limits(with_breaks_joined(items)))
    written = [item for item in items if isinstance(item, Formula)]
    remarks = [item for item in found if isinstance(item, Aside)]
    orders = (f for f in written if f.sides[1:] and _is_an_order(f))
    remarks += [Aside(f.sides, f.text) for f in orders if not _is_of_a_word(f, written)]
    if (count := len(remarks) + sum(max(len(f.sides) - 1, 1) for f in written)) > MAX_FORMULAS:
        raise BadInput(f"a derivation may have {MAX_FORMULAS} formulas; this has {count}")
    texts = [item.text.chars for item in written if item.is_display or item.sides[1:]]
    reader = _Reader(source, Usage.of([*texts, *assume]))
    lines = reader.with_declarations(reader.lines(items, remarks))
    if not any(line.sides for line in lines):
        raise BadInput("found no formula to judge")
    terms = [term for line in lines for side in line.sides for term in side.readings[:1]]
    implies_sums = summation_convention.is_followed(terms)
    for line in lines if implies_sums else ():
        line.sides = [
            replace(
                side, readings=tuple(map(summation_convention.with_sums_written, side.readings))
            )
            for side in line.sides
        ]
    _mark_sections(lines, assume)
    read = [item.text for item in found if not isinstance(item, str)]
    leftovers = reader.leftovers(text, read, terms, written)
    return Script(
        in_order_of_effect(lines),
        reader.usage,
        mentioned(*terms),
        suffix,
        implies_sums,
        leftovers,
        reader.vouched(lines, leftovers),
        prose_hints.arrays_in(reader.prose),
        prose_hints.dependences_in(reader.prose),
        any(comment.kind == "entrywise" for comment in source.declarations),
    )


def _mark_sections(lines: list[Line], assume: Sequence[str]) -> None:
    """Gives each line its section and its bold letters.

    A letter is bold from its first bold use on, except in a chain that writes it plain throughout,
    since notes go back and forth between one feature and several.
    """
    bold, section = {name for text in assume for name in bold_names(text)}, 0
    starts = [k for k, line in enumerate(lines) if not (k and (line.continues or line.role))]
    for start, end in pairwise([*starts, len(lines)]):
        text = " ".join(line.text for line in lines[start:end])
        own = set(bold_names(text))
        bold |= own
        for line in lines[start:end]:
            section += HEADING in line.prose
            line.section, line.bold = section, frozenset(own | bold - plain_names(text))


def _items(text: Text) -> Iterator[Formula | Aside | str]:
    is_all_plain, chain = not has_delimited_claims(text), ""
    for whole in with_operators_inside(passages(text)):
        for passage in [whole] if whole.is_math else found_in(whole.text, is_all_plain):
            if passage.is_doubtful:
                yield from asides(passage)
            elif passage.is_math:
                goes_on = re.match(r"[\s&]*=", passage.text.chars)
                chain = (chain[:MAX_LENGTH] if goes_on else "") + passage.text.chars
                named = replace(passage, text=with_iterates_named(passage.text, chain))
                yield from (*formulas(named), *asides(named))
            else:
                yield passage.text.chars


class _Reader:
    def __init__(self, source: Source, usage: Usage) -> None:
        self.source, self.usage = source, usage
        self.free: frozenset[Syntax] = frozenset()  # the indices that the chain has left free
        self.mentions: list[Formula] = []
        self.stray: list[Text] = []  # mentions that may go on with the formula before
        self.prose = ""

    def leftovers(
        self, text: Text, read: list[Text], terms: list[Syntax], written: list[Formula]
    ) -> list[Leftover]:
        """At most one for each line of the file."""
        parts = set(subterms(*terms))
        mentions = (mention.text for mention in self.mentions if not _is_an_order(mention))
        found = self.stray + [m for m in mentions if not is_only_named(m, parts, self.usage)]
        unread = unread_relations(text, read, prose_hints.UNREAD_WORDS)
        by_line = {
            self._place(own).line: own
            for own in (*at_the_ends(text, written, prose_hints.LINKING), *unread, *found)
        }
        return [(" ".join(own.chars.split()), self._place(own)) for own in by_line.values()]

    def vouched(self, lines: list[Line], leftovers: list[Leftover]) -> frozenset[int]:
        """The lines of the file on which, by a comment, everything is meant as it is read."""
        places = [place for _, place in leftovers]
        places += [side.place for line in lines for side in line.sides]
        places += [own.place for line in lines for own in (line, *line.asides)]
        comments = (c for c in self.source.declarations if c.kind == "reading")
        starts = ((self.source.place(own.start).line, own.is_alone) for own in comments)
        return frozenset(
            min((p.line for p in places if p.line >= k and is_alone), default=k)
            for k, is_alone in starts
        )

    def lines(self, items: list[Formula | str], others: list[Aside]) -> list[Line]:
        lines: list[Line] = []
        starts: list[int] = []
        prose, sentence, said = "", 0, [""]
        for item in items:
            if isinstance(item, str):
                prose += item
                continue

            if _is_mention(item):
                is_stray = lines and not prose.strip() and re.match(r"\{?[-+^_]", item.text.chars)
                is_beside = prose.endswith("⟧ ")  # as in $a$ $⊥$ $b$
                self.stray += [item.text] * bool(is_stray or is_beside)
                prose += f"⟦{item.text.chars}⟧"
                self.mentions.append(item)
                continue
            remarks = " ".join(re.findall("⟪([^⟫]*)⟫", prose))
            prose = _tidied(prose)
            if lines and lines[-1].is_display and re.match(r"\s*[A-Z](?!ere\b)", prose):
                prose = f". {prose}"
            first, *later = re.split(_SENTENCE_END, prose)
            said[sentence] += first
            said += later
            sentence += len(later)
            line = self._line(item)
            spoken = [part for part in (first, *later) if re.search(r"[a-zA-Z]{2}", part)]
            is_listed = lines and not item.starts_row and re.fullmatch(r"\W*(?:and\W*)?", prose)
            line.words = lines[-1].words if is_listed and not later else "".join(spoken[-1:])
            # A display belongs to the sentence before it, even if that ends in a full stop.
            is_own = (
                line.is_display and later and not later[-1].strip() and not prose.startswith(". ")
            )
            line.prose, line.sentence = prose, sentence - bool(is_own and spoken)
            is_joined = lines and re.fullmatch(r"(?:[\s,]*and\s*)?", prose) and not item.starts_row
            line.is_declared_in_words = line.hints.declares or bool(
                is_joined and lines[-1].is_declared_in_words
            )
            line.role = role_of(line, item, lines[-1], bool(is_listed)) if lines else ""
            for earlier in lines[-1:]:
                earlier.remark, earlier.after = earlier.remark + remarks, prose
                if earlier.role == "restricts" and re.match(r"[\s,]*(?::|then\b|we\b)", prose):
                    earlier.role = ""  # it opens a case, rather than closing a formula
            said[sentence] += f"‹{item.text.chars}›"
            lines.append(line)
            starts.append(item.text.origins[0])
            prose = ""
        for aside in others if lines else ():
            own = lines[max(bisect_right(starts, aside.text.origins[0]) - 1, 0)]
            own.asides.append(self._aside(aside))
        for earlier in lines[-1:]:
            earlier.remark += " ".join(re.findall("⟪([^⟫]*)⟫", prose))
            earlier.after = _tidied(prose)
        first, *later = re.split(_SENTENCE_END, _tidied(prose))
        said[-1:] = [said[-1] + first, *later]
        self.prose = ". ".join(said)
        return self._with_stated(lines, said)

    def _with_stated(self, lines: list[Line], sentences: list[str]) -> list[Line]:
        """The lines, with each condition in words added at the start of its sentence."""
        counts = [0, *accumulate(sentence.count("⟦") for sentence in sentences)]
        for number, sentence in reversed(list(enumerate(sentences))):
            mentions = [own.text for own in self.mentions[counts[number] : counts[number + 1]]]
            position = next(
                (k for k, line in enumerate(lines) if line.sentence >= number), len(lines)
            )
            if position and prose_hints.EXPLAINS.match(sentence):
                position = max(k for k in range(position) if not lines[k].continues or not k)
            for name, pattern in dict.fromkeys(prose_hints.stated_in(sentence)) if lines else ():
                conditions, text = Conditions(), pattern.format(re.sub(r"^\{(.*)\}$", r"\1", name))
                try:
                    conditions.read(text, self.usage)
                except BadInput:
                    continue  # the mention was no name
                places = (self._place(own) for own in mentions if own.chars == name)
                place = next(places, lines[min(position, len(lines) - 1)].place)
                line = Line([], place, "", conditions, words=sentence, sentence=number, stated=text)
                lines.insert(position, line)
        return lines

    def with_declarations(self, lines: list[Line]) -> list[Line]:
        """The lines with each comment in effect, from its own line or else from the next."""
        for comment in self.source.declarations:
            place = self.source.place(comment.start)
            later = [k for k, line in enumerate(lines) if line.place.line >= place.line]
            position = min(later, default=len(lines))
            if comment.condition:
                conditions = Conditions()
                try:
                    conditions.read(comment.condition, self.usage)
                except BadInput as error:
                    raise BadInput(f"in the comment at line {place.line}: {error}") from None
                sentence = lines[min(position, len(lines) - 1)].sentence if lines else 0
                line = Line([], place, comment.condition, conditions, sentence=sentence)
                lines.insert(position, replace(line, declared="assume"))
            elif comment.kind in ROLES and (marked := [k for k in later if lines[k].sides]):
                own = [k for k in marked if lines[k].place.line == place.line]
                lines[own[-1] if own else marked[0]].declared = comment.kind
        return lines

    def _aside(self, aside: Aside) -> Line:
        """The aside as a line. The relation of `f = O(g)` is "O", and its side is g."""
        sides = list(aside.sides)
        for position, (relation, side) in enumerate(sides):
            if relation in ("", "==", "≈", "<=") and (order := re.match(_ORDER, side.chars)):
                relation = relation and ("Ω" if "Omega" in order[0] else "O")
                sides[position] = relation, side[order.end() - 1 :]
        line = self._line(Formula(tuple(sides), aside.text, is_display=False))
        return replace(line, is_doubtful=aside.is_doubtful)

    def _line(self, formula: Formula) -> Line:
        text = re.sub(r"\s+", " ", formula.text.chars)
        line = Line([], self._place(formula.text), text, is_display=formula.is_display)
        line.follows, line.leads_back = formula.follows, formula.leads_back
        right = formula.sides[-1][1].chars
        if re.fullmatch(_RANGE, text):
            return line  # it only lists indices
        is_member = outside_brackets(MEMBERSHIP.pattern, text)
        is_listed = outside_brackets(",", formula.sides[0][1].chars) and len(formula.sides) == 2
        if len(formula.sides) == 1 and (tilde := re.search(r"\\sim(?![a-z])|\s~\s", text)):
            is_a_law = re.search(_LAW, text[tilde.end() :])
            if not _is_worked_out(text[: tilde.start()]) or is_a_law:
                return self._about(line, text[: tilde.start()])
            return replace(line, sides=[Side("", line.place, (), text, "∼ is not judged")])
        is_a_sign = len(formula.sides) == 2 and re.fullmatch(r"(?:\\pm|±)\s*1", right)
        if (is_member and not formula.sides[1:]) or is_listed or is_a_sign:
            try:
                line.conditions.read(re.sub(r"=\s*(?:\\pm|±)\s*1", " in {-1, 1}", text), self.usage)
                return line
            except BadInput:
                subject = text[: is_member[0].start()] if is_member else ""
                if re.search(r"[^\W\d]", subject) and not _is_worked_out(subject):
                    return self._about(line, subject)  # a set that says nothing about numbers
                if is_member and not formula.sides[1:]:
                    return replace(
                        line, sides=[Side("", line.place, (), text, "the set is not known")]
                    )
        for relation, side in formula.sides:
            if is_member and (ending := outside_brackets(MEMBERSHIP.pattern, side.chars)):
                with suppress(BadInput):
                    line.conditions.read(side.chars, self.usage)
                side = side[: ending[0].start()]  # as in z = Xw ∈ R^n
            if side or relation:
                line.sides.append(self._side(relation, side or formula.text[-1:].saying(" ")))
        return line

    def _about(self, line: Line, subject: str) -> Line:
        """The line as saying something that is not read, of each thing that the subject lists."""
        listed = re.sub(rf"(?:{_DOTS})\s*,", "", subject)
        try:
            return replace(line, subjects=(read_expression(f"({listed})", self.usage),))
        except BadInput:
            return replace(line, sides=[Side("", line.place, (), line.text, "it is not read")])

    def _side(self, relation: str, text: Text) -> Side:
        shown = re.sub(r"\s+", " ", text.chars)
        try:
            term = read_expression(text.chars, self.usage)
        except RecursionError:
            return Side(relation, self._place(text), (), shown, "it is nested too deeply")
        except BadInput as error:
            found = re.match(r"at position (\d+): (.*)", str(error))
            offset = min(int(found[1]), len(text)) - 1 if found else 0
            problem = found[2] if found else str(error)
            return Side(relation, self._place(text[offset:]), (), shown, problem)
        term = with_sums_extended(term, self.free if relation else frozenset())
        self.free = frozenset(loose_indices(term)) | (self.free if relation else frozenset())
        term = call("indicator", term) if is_condition(term) else term
        return Side(relation, self._place(text), tuple(readings(term)), shown)

    def _place(self, text: Text) -> Place:
        return self.source.place(text.origins[0])


def _is_worked_out(subject: str) -> bool:
    """Whether it is an expression, which cannot be put in a set by declaring it to be."""
    labels = rf"_{BRACED}|\^\{{?(?:[(\[][^()\[\]]*[)\]]|\*|\\star|\\ast)\}}?"
    bare = re.sub(rf"{labels}|(?<=[a-df-zA-Z])\^\{{?[a-zA-Z]\b\}}?", "", subject)
    is_listed = outside_brackets(",", subject)  # as the samples z^1, ..., z^T are
    return bool(outside_brackets(_OPERATION, bare)) and not is_listed


def _tidied(prose: str) -> str:
    """The prose without its remarks, and with one space between words."""
    prose = re.sub(r"[ \t~]+", " ", re.sub("⟪[^⟫]*⟫", "", prose))
    return re.sub(r"(?<=[\w,⟧]) ?\n ?(?=[a-z⟦])", " ", prose)


def _is_an_order(formula: Formula) -> bool:
    return not formula.sides[2:] and bool(re.match(_ORDER, formula.sides[-1][1].chars))


def _is_of_a_word(order: Formula, formulas: list[Formula]) -> bool:
    """Whether it gives the order of something in words, such as "time", that no formula has."""
    subject = order.sides[0][1].chars
    others = (formula.text.chars for formula in formulas if not _is_an_order(formula))
    return subject.startswith(r"\text") and not any(subject in text for text in others)


def _is_mention(formula: Formula) -> bool:
    """Whether it is mathematics within a sentence that makes no claim."""
    chars = formula.text.chars
    if _is_an_order(formula):
        return True
    is_hidden = "=" in chars and is_unclosed(chars)  # so it is reported, rather than passed over
    return not (formula.is_display or is_hidden or outside_brackets(CONDITION, chars))
