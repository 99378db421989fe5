"""A `Program` as the text of a standalone module.

To add a back end, give it an entry in `BACKENDS` and a template that extends `module.py.jinja`.
"""

from numeric.emit.module import BACKENDS, emit, parameter_names

__all__ = ["BACKENDS", "emit", "parameter_names"]
