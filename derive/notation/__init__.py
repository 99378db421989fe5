"""Text to terms: plain mathematics, Python, SymPy, Unicode and LaTeX, through one grammar.

`lexer` turns every spelling into the same few tokens, `parser` builds terms from them, and
`reader` handles what surrounds a formula: its definitions and the limits. Nothing is evaluated.
"""

from derive.notation.reader import Reading, read_condition, read_formula, read_number
from derive.notation.vocabulary import CLASSES, LABEL_INDEX, canonical_name

__all__ = [
    "CLASSES",
    "LABEL_INDEX",
    "Reading",
    "canonical_name",
    "read_condition",
    "read_formula",
    "read_number",
]
