"""Derive a loss function's gradient, prove each step, and generate accurate code.

`__init__.pyi` lists the public names. Each is imported when it is first used, so that
`import lossproof` costs nothing.
"""

import ast
from importlib import import_module
from pathlib import Path

from lossproof._runtime.sibling_import import import_siblings

__version__ = "0.5.0"

import_siblings()

_HOMES = {
    name.name: statement.module
    for statement in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(statement, ast.ImportFrom)
    for name in statement.names
}
__all__ = sorted(_HOMES)


def __getattr__(name):
    if name not in _HOMES:
        raise AttributeError(f"module 'lossproof' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__():
    return __all__
