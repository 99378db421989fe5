"""Loads the definitions in a file or a notebook, and leaves its script unrun."""

from __future__ import annotations

import ast
import builtins
import copy
import math
import re
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from derive.errors import BadInput
from proofs.checker.load import neighbours, script_loops, stand_ins
from proofs.checker.load.execution import compiled, described, run
from proofs.checker.load.own_modules import make_importable
from proofs.checker.load.statements import (
    DEFINITIONS,
    IMPORTS,
    bound,
    factory,
    flattened,
    functions,
    is_main_block,
    needed,
    roots,
    used,
    worth_running,
)
from proofs.checker.load.syntax import Parsed, parse
from proofs.checker.load.time_limits import CALL_SHARE, SECONDS

MODULE = "submission"
_USES_FRAMES = re.compile(
    r"pandas|\.(values\b(?!\()|i?loc\b|to_numpy|iterrows|itertuples|columns|apply\(|drop\()"
)
_INSTALLED = (
    *("<frozen", "<string>", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")),
    *(str(Path(__file__).parents[2]), str(Path(np.__file__).parents[1])),
)
_SMALL = 5000  # entries in a global array that may be a model's weights


@cache
def is_installed(filename: str) -> bool:
    """Whether code from this file is a library's, and not the author's."""
    is_compiled = filename.endswith((".pyx", ".pxd"))  # Cython's frames give no full path
    return filename.startswith(_INSTALLED) or "site-packages" in filename or is_compiled


@dataclass
class Submission:
    objects: Mapping[str, Any]
    is_chosen: bool = False  # the user named these, so none may be passed over
    call_seconds: float = SECONDS * CALL_SHARE
    path: str = ""
    parsed: Parsed = field(default_factory=Parsed)
    failures: dict[str, str] = field(default_factory=dict)  # why a name could not be defined
    space: dict[str, Any] = field(default_factory=dict)
    definitions: dict[Any, Any] = field(default_factory=dict)  # the syntax of each code object
    doubted: set[str] = field(default_factory=set)  # they may be derivatives, whatever their names
    deadline: float = math.inf  # in processor time, after which nothing more is searched for
    spent: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by function

    @property
    def name(self) -> str:
        return Path(self.path).stem

    @cached_property
    def data(self) -> dict[str, Any]:
        """Its small global arrays."""
        arrays = {name: v for name, v in self.space.items() if isinstance(v, np.ndarray)}
        return {name: array for name, array in arrays.items() if array.size <= _SMALL}

    @cached_property
    def variables(self) -> set[str]:
        """The globals that its script assigns."""
        script = (s for s in self._statements if not isinstance(s, IMPORTS + DEFINITIONS))
        shared = (n for n in ast.walk(self.parsed.tree) if isinstance(n, ast.Global))
        return {name for s in script for name in bound(s)}.union(*(n.names for n in shared))

    def is_undefined(self, name: str) -> bool:
        """Whether nothing in the file, and nothing that it imports, could define a name."""
        known = {*self.failures, *(name for s in self._statements for name in bound(s))}
        is_run = re.search(r"(?m)^\s*%(run|pylab|store|load)\b", self.parsed.text)
        is_hidden = "*" in self.failures or is_run or self.parsed.unread or not self.path
        return not (is_hidden or name in known | self.variables or hasattr(builtins, name))

    @property
    def assumed(self) -> list[str]:
        """The functions that could not be imported, and were taken to be the usual ones."""
        return [name for name, usual in stand_ins.ASSUMED.items() if self.space.get(name) is usual]

    @property
    def _statements(self) -> list[ast.stmt]:
        body = self.parsed.tree.body
        return [inner for s in body for inner in (s.body if is_main_block(s) else [s])]  # type: ignore[attr-defined]

    @property
    def script(self) -> list[CodeType]:
        """Its definitions, and the statements that lead to its calls of them."""
        statements = [s for s in self._statements if not isinstance(s, IMPORTS)]
        defined = {name for s in statements if isinstance(s, DEFINITIONS) for name in bound(s)}
        defined |= {name for s in statements if used(s) & defined for name in bound(s)}  # objects
        calling = [s for s in statements if isinstance(s, DEFINITIONS) or used(s) & defined]
        kept = {*calling, *needed(statements, set().union(*map(used, calling)))}
        return [compiled(s, self.path, self.parsed) for s in statements if s in kept]

    @cached_property
    def factories(self) -> dict[str, tuple[Any, list[FunctionType]]]:
        """For each function or method with inner ones: what makes those, and a likeness of each."""
        found = {}
        statements = [*flattened(self.parsed.tree.body)]
        outers = [(f.name, f) for f in functions(statements)]
        for owner in (s for s in statements if isinstance(s, ast.ClassDef)):
            outers += [(f"{owner.name}.{f.name}", f) for f in functions(owner.body)]
        for name, outer in outers:
            if name.partition(".")[0] in self.objects and (made := factory(outer)):
                with suppress(Exception):
                    code = compiled(made[0], self.path, self.parsed)
                    exec(code, self.space, local := dict[str, Any]())
                    inner = [self._likeness(node) for node in made[1]]
                    found[name] = local[outer.name], inner
        return found

    def _likeness(self, node: ast.FunctionDef) -> FunctionType:
        """It has the inner function's signature and code, but not its surroundings."""
        arguments = copy.copy(node.args)
        arguments.defaults = [
            d if isinstance(d, ast.Constant) else ast.Constant(None) for d in arguments.defaults
        ]
        bare = copy.copy(node)
        bare.decorator_list, bare.args = [], arguments
        exec(
            compiled(ast.fix_missing_locations(bare), self.path, self.parsed),
            self.space,
            local := dict[str, Any](),
        )
        self.definitions[local[node.name].__code__] = node
        return local[node.name]

    @cached_property
    def code(self) -> str:
        """Without comments, and spaced in one way."""
        return ast.unparse(self.parsed.tree)

    @cached_property
    def docs(self) -> str:
        return f"{ast.get_docstring(self.parsed.tree) or ''}\n{self.parsed.comments}"

    @cached_property
    def strings(self) -> list[str]:
        """They may be the keys of a dictionary of weights."""
        constants = (n.value for n in ast.walk(self.parsed.tree) if isinstance(n, ast.Constant))
        return [text for text in constants if isinstance(text, str)]

    @property
    def imports(self) -> list[str]:
        return self.parsed.imports

    @property
    def undefined(self) -> dict[str, str]:
        """Its functions that did not come to exist, with the reasons."""
        names = (s.name for s in self._statements if isinstance(s, DEFINITIONS))
        failed = {name: self.failures[name] for name in names if name in self.failures}
        return failed | self.parsed.broken

    @cached_property
    def sizes(self) -> dict[str, str]:
        """The globals that its script measures from its data, each with the code that does so."""
        assignments = [s for s in self.parsed.tree.body if isinstance(s, ast.Assign)]
        values = {name: ast.unparse(s.value) for s in assignments for name in bound(s)}
        return {n: v for n, v in values.items() if re.search(r"^len\(|\.shape(\[.\])?$|\.size$", v)}

    @property
    def has_functions(self) -> bool:
        return bool(self.objects or re.search(r"\b(def|lambda)\b", self.parsed.text))

    @property
    def uses_jax(self) -> bool:
        return "jax" in sys.modules and (not self.code or "jax" in self.code)

    @cached_property
    def containers(self) -> list[str]:
        """What to hand the numbers over in, the likeliest first."""
        if self.uses_jax:
            return ["jax", "numpy"] if ".at[" in self.code else ["numpy", "jax", "integer labels"]
        is_plain = self.code and not re.search(r"numpy|scipy|@", self.code)
        usual = ["lists", "numpy"] if is_plain else ["numpy", "integer labels", "lists"]
        return usual + ["pandas", "pandas throughout"] * self.uses_frames

    @cached_property
    def uses_frames(self) -> bool:
        return bool(_USES_FRAMES.search(self.code) and find_spec("pandas"))


def load(
    target: str,
    chosen: Sequence[str],
    seconds: float = SECONDS,
    root: str | None = None,
    with_script: bool = True,
) -> Submission:
    """`target` is an absolute path or the name of a module. It imports nothing above `root`.

    `with_script` counts the script's training loop among its functions.
    """
    path, call_seconds = Path(target), seconds * CALL_SHARE
    if not path.is_absolute():
        try:
            module = import_module(target)
        except (Exception, SystemExit) as error:
            raise BadInput(f"cannot import {target}: {described(error)}") from None
        return Submission(_pick(vars(module), chosen, {}), True, call_seconds)
    parsed = parse(path)
    if with_script and not chosen:
        stand_ins.add_usual_imports(parsed)
        script_loops.add_functions(parsed.tree)
    make_importable(parsed.written, target)
    module = sys.modules[MODULE] = ModuleType(MODULE)
    module.__file__, elsewhere = target, dict[str, str]()
    module.__package__ = neighbours.package_of(path, root, call_seconds / 2, elsewhere)
    statements = list(flattened(parsed.tree.body))
    wanted = {name.partition(".")[0] for name in chosen} or roots(statements)
    kept = needed(statements, wanted) if chosen else worth_running(statements, wanted)
    failures = run(kept, vars(module), parsed, call_seconds / 2, stand_ins.USUAL)
    left_out = (name for s in statements if isinstance(s, IMPORTS) for name in bound(s))
    failures = {
        n: "it was not imported" for n in left_out if n not in vars(module) and n != "*"
    } | failures
    defined = wanted & vars(module).keys()
    names = chosen or [n for s in statements for n in bound(s) if n in defined]
    objects = _pick(vars(module), names, failures)
    # What a neighbour could not define may be why a name is undefined, there or here.
    failures = {name: why for name, why in elsewhere.items() if name not in vars(module)} | failures
    return Submission(objects, bool(chosen), call_seconds, target, parsed, failures, vars(module))


def chosen_in(submission: Submission, names: Sequence[str]) -> dict[str, Any]:
    """The functions and classes that have or hold these names. Raises `BadInput` for a lack."""
    found = _pick(submission.space, names, submission.failures)
    return {name.partition(".")[0]: owner for name, owner in found.items()}


def _pick(space: Mapping[str, Any], names: Sequence[str], failures: Mapping[str, str]) -> dict:
    for name in names:
        owner, _, method = name.partition(".")
        if owner not in space or (method and not hasattr(space[owner], method)):
            raise BadInput(
                f"{name} is not defined" + f": {failures.get(owner)}" * (owner in failures)
            )
    return {name: space[name.partition(".")[0]] for name in names}
