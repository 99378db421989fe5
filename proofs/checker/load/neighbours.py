"""Imports the author's other modules as leniently as the file itself is run.

They may be in Python 2, use an older NumPy, or load data that were not handed in.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from derive.errors import BadInput
from proofs.checker.load import stand_ins
from proofs.checker.load.execution import run
from proofs.checker.load.own_modules import library_at
from proofs.checker.load.statements import is_main_block
from proofs.checker.load.syntax import parse

_PACKAGE = "submission_package"
_DEPTH = 4  # the folders, from the file's own upwards, whose modules it may import
_PLUMBING = {name: f for name, f in stand_ins.USUAL.items() if name not in stand_ins.ASSUMED}


def package_of(path: Path, root: str | None, seconds: float, failures: dict[str, str]) -> str:
    """Makes a file's neighbours importable, and gives the name of its package.

    Nothing above `root` is. Each of their statements may take `seconds`, and `failures` is told
    what they could not define.
    """
    folders = [f for f in path.parents if root is None or f.is_relative_to(root)][:_DEPTH]
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _Finder)]
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder(folders, seconds, failures))
    name = ""
    for folder in reversed(folders):
        name = f"{name}.{folder.name.replace('.', '_')}" if name else _PACKAGE
        package = sys.modules[name] = ModuleType(name)
        package.__path__ = [str(folder)]
    return name


@dataclass
class _Finder:
    folders: list[Path]
    seconds: float
    failures: dict[str, str]
    owned: set[str] = field(default_factory=lambda: {_PACKAGE})

    def find_spec(self, name: str, path: Any = None, *_: Any) -> ModuleSpec | None:
        if path is None:
            if library_at(name):  # a neighbour hides none
                return None
            path = self._places(name)
        elif name.partition(".")[0] not in self.owned:
            return None
        if spec := PathFinder.find_spec(name, path):
            self.owned.add(name)
            if isinstance(spec.loader, SourceFileLoader):
                spec.loader = _Loader(name, spec.loader.path, self)
        return spec

    def _places(self, name: str) -> list[str]:
        """Its own folder, the packages that it is in, and what it adds to the path from there."""
        if not self.folders:
            return []
        own, top = self.folders[0], self.folders[-1]
        above = [folder.parent for folder in self.folders[:-1] if folder.name == name]
        entries = (Path(e.replace("\\", "/")) for e in sys.path if e and isinstance(e, str))
        added = ((own / entry).resolve() for entry in entries if not entry.is_absolute())
        return [*map(str, (own, *above, *(f for f in added if f.is_relative_to(top.resolve()))))]


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, finder: _Finder) -> None:
        super().__init__(name, path)
        self.finder = finder

    def exec_module(self, module: ModuleType) -> None:
        path, finder = Path(self.path), self.finder
        try:
            parsed = parse(path)
        except BadInput as error:
            raise ImportError(f"{path.name}: {error}") from None
        statements = [s for s in parsed.tree.body if not is_main_block(s)]
        failures = run(statements, vars(module), parsed, finder.seconds, _PLUMBING)
        finder.failures |= {name: f"in {path.name}, {why}" for name, why in failures.items()}
