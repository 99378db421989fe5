"""Plain text for pdflatex, which knows few characters beyond the Latin ones."""

from __future__ import annotations

import re

from derive.parser.spellings import GREEK

_SYMBOLS = {letter: f"\\{name}" for name, letter in GREEK.items()} | {
    **{"−": "-", "×": r"\times", "·": r"\cdot", "±": r"\pm", "→": r"\to", "∞": r"\infty"},
    **{"≤": r"\le", "≥": r"\ge", "≠": r"\ne", "≈": r"\approx", "‖": r"\|", "∇": r"\nabla"},
    **{"<": "<", ">": ">", "′": "'", "ᵀ": r"^\top", "†": r"\dagger", "✓": r"\checkmark"},
    **{"∂": r"\partial"},
}
_ESCAPES = str.maketrans(
    {c: f"\\{c}" for c in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "[": "{[}", "]": "{]}"}
    | {symbol: f"${{{command}}}$" for symbol, command in _SYMBOLS.items()}
)
_SCRIPTS = {"^": "⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "_": "₀₁₂₃₄₅₆₇₈₉₋"}
# What pdflatex would stop at. It is shown by its code, so that the document still compiles.
_UNKNOWN = re.compile("[^\\s -~¡-ĥĨ-ķĹ-ľŁ-ňŊ-ťŨ-ž‐-―‘’‚“”„‡•…‰‹›€™]")


def escape(text: str) -> str:
    text = text.translate(_ESCAPES)
    for mark, small in _SCRIPTS.items():
        text = re.sub(f"[{small}]+", rf"${mark}{{\g<0>}}$", text)
        text = text.translate(str.maketrans(small, "0123456789-"))
    return _UNKNOWN.sub(lambda letter: f"{{[}}U+{ord(letter[0]):04X}{{]}}", text)


def comment(declaration: str) -> str:
    """A comment for `lossproof prove`, to end a line. Its space stands for the line's break."""
    return f" % lossproof: {declaration}"
