"""An author's modules that a course's site has renamed, or that a notebook's cells write."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location, spec_from_loader
from types import ModuleType
from typing import Any

from proofs.checker.load.statements import IMPORTS, bound, is_main_block

_WRITES = re.compile(r"\s*%%(?:writefile|file) +(?P<adds>-a +|--append +)?(?:\./)?(\w+)\.py *\n")
Statements = list[ast.stmt]


def make_importable(modules: Mapping[str, str | Statements], file: str = "") -> None:
    """Each from its path, or its statements in a file. They hide no library."""
    if modules:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder(modules, file))


def library_at(name: str) -> str | None:
    """The file of a module on the path. A bare folder, which some wheels leave behind, is none."""
    return getattr(PathFinder.find_spec(name), "origin", None)


@dataclass(frozen=True)
class _Finder:
    modules: Mapping[str, str | Statements]
    file: str

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:  # type: ignore[override]
        if name not in self.modules or library_at(name) not in (None, self.file):
            return None
        if isinstance(source := self.modules[name], str):
            return spec_from_file_location(name, source)
        return spec_from_loader(name, self)  # type: ignore[arg-type]

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        tree = ast.Module([*self.modules[module.__name__]], [])  # type: ignore[list-item]
        exec(compile(tree, self.file, "exec"), vars(module))


def record_written(cell: str, lines_before: int, modules: dict[str, Statements]) -> bool:
    """Adds the module that a `%%writefile` cell writes, if it writes one."""
    if not (found := _WRITES.match(cell)):
        return False
    earlier = modules.pop(found[2], []) * bool(found["adds"])
    try:
        tree = ast.parse("\n" * (lines_before + found[0].count("\n")) + cell[found.end() :])
    except (SyntaxError, ValueError):
        return False
    modules[found[2]] = earlier + tree.body
    return True


def with_imported(body: Statements, modules: Mapping[str, Statements]) -> Statements:
    """A notebook's statements with those of the written modules that it imports, as its own work.

    A module that defines a name which the notebook also does stays apart, and is only imported.
    """
    waiting, joined = dict(modules), set[str]()
    while name := next((name for name in imported(body) if name in waiting), None):
        own = [statement for statement in waiting.pop(name) if not is_main_block(statement)]
        if _defined(own).isdisjoint(_defined(body)):
            body, joined = sorted(body + own, key=lambda s: s.lineno), joined | {name}
    return [new for statement in body for new in _in_place_of(statement, joined)]


def imported(body: Statements) -> Iterator[str]:
    for node in (node for statement in body for node in ast.walk(statement)):
        if isinstance(node, IMPORTS):
            yield from (getattr(node, "module", None) or alias.name for alias in node.names)


def _defined(body: Statements) -> set[str]:
    return {name for s in body if not isinstance(s, IMPORTS) for name in bound(s)}


def _in_place_of(statement: ast.stmt, joined: set[str]) -> Statements:
    """Of an import from a module that was joined, only the new names remain."""
    if not (isinstance(statement, ast.ImportFrom) and statement.module in joined):
        return [statement]
    renamed = "; ".join(f"{a.asname} = {a.name}" for a in statement.names if a.asname)
    return ast.parse("\n" * (statement.lineno - 1) + renamed).body
