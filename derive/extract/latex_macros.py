"""Expands the author's macros, and removes the commands that only change how a formula looks."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import product
from string import ascii_letters

from derive.errors import BadInput
from derive.extract.source_map import Text
from derive.parser.spellings import GREEK

MAX_DEPTH = 20
MAX_EXPANSIONS = 50_000
MAX_BODY = 20_000
MAX_UNCLOSED = 50


@dataclass(frozen=True)
class Macro:
    body: str
    count: int = 0
    default: str | None = None  # of an optional first argument


_LETTERS = [*ascii_letters, *(f"\\{name}" for name in (*GREEK, "Sigma"))]
_USUAL = {
    **dict.fromkeys(["nonumber", "notag", "checkmark", "qed", "qedhere", "noindent"], Macro("")),
    **dict.fromkeys(["square", "Box", "blacksquare", "footnotesize", "small", "hfill"], Macro("")),
    **dict.fromkeys(["label", "color", "vspace", "vphantom", "hphantom", "phantom"], Macro("", 1)),
    **dict.fromkeys(["eqref", "ref", "cite", "url"], Macro("", 1)),
    **dict.fromkeys(["framebox", "mathclap", "mathlarger"], Macro("#1", 1)),
    **dict.fromkeys(["boxed", "fbox", "ensuremath", "smash", "mathop", "mathrel"], Macro("#1", 1)),
    **dict.fromkeys(["cancel", "bcancel", "underline", "lefteqn", "Aboxed"], Macro("#1", 1)),
    **dict.fromkeys(["textcolor", "colorbox", "href"], Macro("#2", 2)),
    "cancelto": Macro(r"\underbrace{#2}_{= #1}", 2),
    **dict.fromkeys(["intertext", "shortintertext"], Macro(r"\\ \intertext{#1} \\", 1)),
    **dict.fromkeys(["nicefrac", "sfrac"], Macro(r"\frac{#1}{#2}", 2)),
    **dict.fromkeys(["alert", "structure", "only", "uncover", "visible", "hl"], Macro("#1", 1)),
    **dict.fromkeys(["pause", "onslide", "allowbreak", "displaybreak", "xspace"], Macro("")),
    "hspace": Macro(r"\quad ", 1),
    **dict.fromkeys(["huge", "Huge", "LARGE", "normalsize", "scriptsize", "tiny"], Macro("")),
    **{name: Macro(f"\\{name.lower()}") for name in ("Hat", "Bar", "Tilde", "Vec")},
    "mathbbm": Macro(r"\mathbb{#1}", 1),
    "mathscr": Macro(r"\mathcal{#1}", 1),
    "R": Macro(r"\mathbb{R}"),
    # The physics package.
    "pdv": Macro(r"\frac{\partial^{#1} #2}{\partial #3^{#1}}", 3, "1"),
    "dv": Macro(r"\frac{d^{#1} #2}{d #3^{#1}}", 3, "1"),
    "norm": Macro(r"\lVert #1 \rVert", 1),
    "abs": Macro(r"\lvert #1 \rvert", 1),
    "dd": Macro("d"),
    "grad": Macro(r"\nabla"),
    "vb": Macro(r"\mathbf{#1}", 1),
    "qty": Macro(""),
    # What these mostly mean where the file that defines them is not at hand.
    **dict.fromkeys(["bold", "vect", "matr", "mat"], Macro(r"\mathbf{#1}", 1)),
    **dict.fromkeys(["pd", "pder", "pderiv"], Macro(r"\frac{\partial #1}{\partial #2}", 2)),
    "given": Macro(r"\mid"),
    **{
        name: Macro(rf"\{font}{{{letter}}}")
        for font, prefixes in (("mathbf", "bold bf b vec v"), ("mathcal", "mc cal"))
        for prefix, letter in product(prefixes.split(), _LETTERS)
        if (name := prefix + letter.lstrip("\\")) not in ("beta", "bf", "bm", "vb", "vect")
    },
}
_DEFINITION = re.compile(
    r"\\(?P<how>(?:re)?newcommand|providecommand|g?def|DeclareMathOperator|DeclarePairedDelimiter)"
    r"\*?\s*\{?\s*\\(?P<name>[a-zA-Z]+|\d)\s*\}?"
    r"(?:\s*\[(?P<count>\d)\](?:\s*\[(?P<default>[^\]]*)\])?|(?P<listed>(?:#\d)+))?"
)
_COMMAND = re.compile(r"\\([a-zA-Z]+|.)")


def without_macros(text: Text) -> Text:
    text = text.sub(r"\\[bx]?cancel\s*(?=\{\s*(?:[=<>]|\\[lg]eq?)\s*\})", r"\not")
    return _Expander().expand(_with_operators_spelled(text), frozenset())


def _with_operators_spelled(text: Text) -> Text:
    """`\\pdv{z}` with one argument is the operator alone."""
    alone = r"\\p?dv(?:\[\d\])?(?=\{(?:[^{}]|\{[^{}]*\})*\}(?!\s*\{))"
    is_own = re.search(r"(?:command|def)\W*\\p?dv", text.chars)
    return text if is_own else text.sub(alone, lambda found: found[0] + "{}")


class _Expander:
    def __init__(self) -> None:
        self.macros = dict(_USUAL)
        self.expansions = self.unclosed = 0

    def expand(self, text: Text, within: frozenset[str]) -> Text:
        """The text with its macros expanded.

        A macro is left as it is within its own expansion, so none can recur for ever.
        """
        parts, position, scanned = [], 0, 0
        while command := _COMMAND.search(text.chars, scanned):
            scanned, name = command.end(), command[1]
            if definition := _DEFINITION.match(text.chars, command.start()):
                new, scanned = Text(), self._define(text, definition)
            elif name in self.macros and name not in within:
                new, scanned = self._call(text, command, within)
            else:
                continue
            parts += [text[position : command.start()], new]
            position = scanned
        return Text.joined([*parts, text[position:]])

    def _argument(self, text: Text, start: int) -> tuple[Text, int]:
        argument, end = text.argument(start)
        self.unclosed += end == start  # each costs a search to the end of the file
        if self.unclosed > MAX_UNCLOSED:
            raise BadInput(f"more than {MAX_UNCLOSED} macros have a brace that is never closed")
        return argument, end

    def _define(self, text: Text, found: re.Match[str]) -> int:
        body, end = self._argument(text, found.end())
        count = int(found["count"] or 0) or len(found["listed"] or "") // 2
        macro = Macro(body.chars, count, found["default"])
        if found["how"] == "DeclareMathOperator":
            macro = Macro(rf"\operatorname{{{body.chars}}}")
        elif found["how"] == "DeclarePairedDelimiter":
            closing, end = self._argument(text, end)
            macro = Macro(f"{body.chars} #1 {closing.chars}", 1)
        self.macros[found["name"]] = macro
        return end

    def _call(self, text: Text, command: re.Match[str], within: frozenset[str]) -> tuple[Text, int]:
        macro, here, end = self.macros[command[1]], text.group(command), command.end()
        self.expansions += 1
        end += bool(macro.count) and text.chars[end : end + 1] == "*"
        arguments = []
        if macro.default is not None:
            given = re.compile(r"\[([^\]]*)\]").match(text.chars, end)
            arguments.append(text.group(given, 1) if given else here.saying(macro.default))
            end = given.end() if given else end
        while len(arguments) < macro.count:
            argument, end = self._argument(text, end)
            arguments.append(argument)
        if len(within) > MAX_DEPTH or self.expansions > MAX_EXPANSIONS:
            raise BadInput(f"the macro {command[0]} expands too many times")
        arguments = [self.expand(argument, within) for argument in arguments]
        body = here.saying(macro.body).sub(r"\^\{#1\}" if _is_one(macro, arguments) else "(?!)")
        body = body.sub(r"#([1-9])", lambda m: Text.joined(arguments[int(m[1]) - 1 :][:1]))
        body = self.expand(body, within | {command[1]})
        if len(body) > MAX_BODY:
            raise BadInput(f"the macro {command[0]} expands to more than {MAX_BODY} characters")
        # A space keeps the last command of the expansion apart from a letter after it.
        is_glued = (
            text.chars[end : end + 1].isalpha() or text.chars[: command.start()][-1:].isalpha()
        )
        return (here.saying(" ") + body + " " if is_glued else body), end


def _is_one(macro: Macro, arguments: list[Text]) -> bool:
    """Whether an optional power, such as the order of a derivative, is 1 or absent."""
    return macro.default is not None and arguments[0].chars in ("1", "")
