"""Terms to text, in the order and with the names that the author used."""

from derive.printing.latex import latex
from derive.printing.text import plain, unicode

__all__ = ["latex", "plain", "unicode"]
