"""Reads the ways of saying which code is to be checked."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from derive.errors import BadInput

MAX_FILES = 5000
_SUFFIXES = (".py", ".ipynb")
_NOT_HOMEWORK = re.compile(r"\..*|__\w+__(\.py)?|__MACOSX|venv|site-packages|conftest\.py")
_NAME = r"[^\W\d]\w*(\.[^\W\d]\w*)*"


@dataclass(frozen=True)
class Target:
    name: str
    location: str = ""  # an absolute path, or the name of a module
    chosen: tuple[str, ...] = ()
    objects: Mapping[str, Any] = field(default_factory=dict)


def read_target(target: Any, pattern: str | None = None) -> tuple[list[Target], bool]:
    """What to check, and whether it is a folder."""
    if not isinstance(target, str | os.PathLike):
        objects = _named(target)
        return [Target(", ".join(objects), objects=objects)], False
    text, chosen = os.fspath(target), ()
    place, colon, names = text.rpartition(":")
    if colon and not os.path.exists(text) and re.fullmatch(rf"{_NAME}(, ?{_NAME})*", names):
        text, chosen = place, tuple(name.strip() for name in names.split(","))  # type: ignore[assignment]
    path = Path(text)
    if text and os.path.isdir(text):
        files = _files(path, pattern)
        return [
            Target(f.relative_to(path).as_posix(), os.path.abspath(f), chosen) for f in files
        ], True
    if pattern:
        raise BadInput(f"a pattern chooses files in a folder, but {text} is not one")
    if os.path.isfile(text):
        return [Target(path.name, os.path.abspath(path), chosen)], False
    if chosen and re.fullmatch(_NAME, text) and path.suffix not in _SUFFIXES:
        return [Target(text, text, chosen)], False
    raise BadInput(f"there is no file or folder {text!r}")


def _named(target: Any) -> dict[str, Any]:
    if isinstance(target, Mapping):
        named = {str(name): value for name, value in target.items()}
    else:
        named = {}
        for item in target if isinstance(target, list | tuple) else [target]:
            name = getattr(getattr(item, "func", item), "__name__", type(item).__name__)
            named[name + f" {len(named) + 1}" * (name in named)] = item
    if not named or not all(map(callable, named.values())):
        raise BadInput(f"expected a path, functions or classes to check, not {target!r:.80}")
    return named


def _files(folder: Path, pattern: str | None) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not _NOT_HOMEWORK.fullmatch(name)]
        for path in (Path(parent, name) for name in names if not _NOT_HOMEWORK.fullmatch(name)):
            if path.suffix.lower() in _SUFFIXES and path.is_file() and path.match(pattern or "*"):
                found.append(path)
        if len(found) > MAX_FILES:
            raise BadInput(f"{folder} holds more than {MAX_FILES} files; choose some by --pattern")
    if not found:
        raise BadInput(f"{folder} holds no .py or .ipynb file" + f" like {pattern}" * bool(pattern))
    return sorted(found)
