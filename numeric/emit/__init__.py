"""A `Program` as the text of a standalone module.

To add a back end, give it an entry in `BACKENDS` and a template that extends `module.py.jinja`.
"""

from numeric.emit.module import BACKENDS, emit, formula_text, parameter_names
from numeric.emit.python import WIDTH

__all__ = ["BACKENDS", "WIDTH", "emit", "formula_text", "parameter_names"]
