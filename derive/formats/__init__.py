"""A document in each format. To add one, write its module and name it in `FORMATS`."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from derive.errors import BadInput

if TYPE_CHECKING:
    from derive.document import Document

# Each module has a function `render`. The suffixes are those of the files it suits.
FORMATS = {
    "text": (".txt",),
    "latex": (".tex",),
    "markdown": (".md",),
    "html": (".html", ".htm"),
    "json": (".json",),
}
_WITH_FRAGMENTS = ("latex", "html")


def check_format(name: str, fragment: bool = False) -> None:
    if name not in FORMATS:
        raise BadInput(f"no format is called {name!r}; choose from {', '.join(FORMATS)}")
    if fragment and name not in _WITH_FRAGMENTS:
        raise BadInput(f"only {' and '.join(_WITH_FRAGMENTS)} have fragments, not {name}")


def format_for(suffix: str) -> str:
    return next((name for name, own in FORMATS.items() if suffix.lower() in own), "text")


def render(document: Document, name: str, fragment: bool = False) -> str:
    check_format(name, fragment)
    module = import_module(f"derive.formats.{name}")
    return (module.fragment if fragment else module.render)(document)
