"""Loads the definitions in a file or a notebook, and leaves its script unrun."""

from __future__ import annotations
import __future__

import ast
import json
import re
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from derive.errors import BadInput
from proofs.checker.limits import TooSlow, cpu_limit
from proofs.checker.names import has_another_job, parts_of

MAX_BYTES = {".ipynb": 50_000_000, ".py": 1_000_000}
MODULE = "submission"
_STATEMENT_SECONDS = 2
_LAZY_ANNOTATIONS = __future__.annotations.compiler_flag
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_ATTACHES = re.compile(r"\.def[jv][jv]p\(")


@dataclass
class Submission:
    objects: Mapping[str, Any]
    is_chosen: bool = False  # the user named these, so none may be passed over
    docs: str = ""  # its docstring and comments
    code: str = ""
    strings: Sequence[str] = ()  # which may be the keys of a dictionary of weights
    failures: dict[str, str] = field(default_factory=dict)  # why a name could not be defined
    unread: list[str] = field(default_factory=list)  # notebook cells that are not Python

    @property
    def uses_jax(self) -> bool:
        return "jax" in sys.modules and (not self.code or "jax" in self.code)

    @property
    def containers(self) -> list[str]:
        """What to hand the numbers over in, the likeliest first."""
        if self.uses_jax:
            return ["jax", "numpy"] if ".at[" in self.code else ["numpy", "jax", "integer labels"]
        is_plain = self.code and not re.search(r"numpy|scipy|@", self.code)
        return ["lists", "numpy"] if is_plain else ["numpy", "integer labels", "lists"]

    @property
    def trains(self) -> bool:
        return bool(re.search(r"(?i)def \w*(fit|train|descent|loss|cost|grad)", self.code))


def load(target: str, chosen: Sequence[str]) -> Submission:
    """`target` is a path or the name of a module."""
    if not Path(target).is_absolute():
        try:
            module = import_module(target)
        except (Exception, SystemExit) as error:
            raise BadInput(f"cannot import {target}: {described(error)}") from None
        return Submission(_pick(vars(module), chosen, {}), is_chosen=True)
    path = Path(target)
    tree, comments, unread = _parse(path)
    module = sys.modules[MODULE] = ModuleType(MODULE)
    module.__file__ = target
    sys.path.append(str(path.parent))  # last, so that a neighbour cannot stand in for a library
    statements = list(_flattened(tree.body))
    roots = {name.partition(".")[0] for name in chosen} or _roots(statements)
    failures = _run(_needed(statements, roots), vars(module), target)
    names = chosen or [n for s in statements for n in _bound(s) if n in roots & vars(module).keys()]
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return Submission(
        _pick(vars(module), names, failures),
        bool(chosen),
        f"{ast.get_docstring(tree) or ''}\n{comments}",
        ast.unparse(tree),
        [text for text in constants if isinstance(text, str)],
        failures,
        unread,
    )


def described(error: BaseException) -> str:
    text = " ".join(str(error).split())[:200].rstrip(".")
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _pick(space: Mapping[str, Any], names: Sequence[str], failures: Mapping[str, str]) -> dict:
    for name in names:
        owner, _, method = name.partition(".")
        if owner not in space or (method and not hasattr(space[owner], method)):
            raise BadInput(
                f"{name} is not defined" + f": {failures.get(owner)}" * (owner in failures)
            )
    return {name: space[name.partition(".")[0]] for name in names}


def _parse(path: Path) -> tuple[ast.Module, str, list[str]]:
    limit = MAX_BYTES.get(path.suffix.lower(), MAX_BYTES[".py"])
    try:
        if path.stat().st_size > limit:
            raise BadInput(f"the file is larger than the limit of {limit // 10**6} MB")
        content = path.read_bytes()
        with warnings.catch_warnings(action="ignore"):
            if path.suffix.lower() == ".ipynb":
                return _parse_notebook(content)
            if (encoding := json.detect_encoding(content)) not in ("utf-8", "utf-8-sig"):
                content = content.decode(encoding).encode()  # as PowerShell's `>` writes it
            return ast.parse(content), _comments(content.decode(errors="replace")), []
    except OSError as error:
        raise BadInput(f"cannot read the file: {error.strerror}") from None
    except (SyntaxError, ValueError) as error:
        if isinstance(error, BadInput):
            raise
        if b"\0" in content:
            raise BadInput("the file is not UTF-8 text; save it as that") from None
        raise BadInput(f"the file is not valid Python: {_syntax(error)}") from None
    except (RecursionError, MemoryError):
        raise BadInput("the file is too deeply nested to read") from None


def _comments(text: str) -> str:
    return "".join(re.findall(r"(?m)^.*#.*\n", text))


def _syntax(error: Exception) -> str:
    return f"line {error.lineno}: {error.msg}" if isinstance(error, SyntaxError) else str(error)


def _parse_notebook(content: bytes) -> tuple[ast.Module, str, list[str]]:
    try:
        cells = [
            (number, "".join(cell["source"]))
            for number, cell in enumerate(json.loads(content)["cells"], 1)
            if cell["cell_type"] == "code"
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise BadInput(f"the file is not a Jupyter notebook: {described(error)}") from None
    body, unread = [], []
    for number, text in cells:
        without_magics = re.sub(r"(?m)^([ \t]*)(\w+ *= *)?(%%?[a-z]|!(?!=)).*$", r"\1pass", text)
        try:
            body += ast.parse(without_magics).body
        except SyntaxError as error:
            defined = re.findall(r"(?m)^(?:def|class) +(\w+)", text)
            problem = f"cell {number} is not valid Python: {_syntax(error)}"
            if any(parts_of(name) and not has_another_job(name) for name in defined):
                raise BadInput(problem) from None
            unread.append(problem)
    return ast.Module(body, []), "".join(_comments(text) for _, text in cells), unread


def _flattened(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """Without loops and the main block, which are a script's."""
    for statement in body:
        if isinstance(statement, ast.If) and "__name__" in _used(statement.test):
            yield from (s for s in statement.body if isinstance(s, _IMPORTS))
        elif not isinstance(statement, ast.For | ast.While):
            yield statement


def _used(node: ast.AST) -> set[str]:
    """The global names that a statement reads."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    names = set().union(*map(_used, ast.iter_child_nodes(node)))
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        inside = list(ast.walk(node))
        local = {n.arg for n in inside if isinstance(n, ast.arg)}
        local |= {n.id for n in inside if isinstance(n, ast.Name) and n.id not in names}
        return names - local | _used(node.args)
    return names


def _bound(node: ast.AST) -> list[str]:
    if isinstance(node, _DEFINITIONS):
        return [node.name]
    if isinstance(node, _IMPORTS):
        return [(alias.asname or alias.name).partition(".")[0] for alias in node.names]
    if isinstance(getattr(node, "ctx", None), ast.Store) and not isinstance(node, ast.Tuple):
        return [n.id for n in ast.walk(node) if isinstance(n, ast.Name)][:1]
    return [name for child in ast.iter_child_nodes(node) for name in _bound(child)]


def _roots(statements: Sequence[ast.stmt]) -> set[str]:
    """The names that might be worth checking."""
    roots = set()
    for statement in statements:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            names = _bound(statement)
            if len(names) == 1 and isinstance(statement.value, ast.Lambda | ast.Call | ast.Name):
                roots |= {
                    n for n in names if parts_of(n) or isinstance(statement.value, ast.Lambda)
                }
        elif isinstance(statement, (*_DEFINITIONS, ast.If, ast.Try)):
            nodes = [statement, *getattr(statement, "body", ())]
            roots |= {node.name for node in nodes if isinstance(node, _DEFINITIONS)} & set(
                _bound(statement)
            )
    classes = {s.name for s in statements if isinstance(s, ast.ClassDef)}
    return {name for name in roots if name in classes or not has_another_job(name)}


def _needed(statements: Sequence[ast.stmt], roots: set[str]) -> list[ast.stmt]:
    facts = [(s, set(_bound(s)), _used(s)) for s in statements]
    names, size = {*roots, "*", "annotations"}, 0
    # Bare calls are a script's, except those that extend the path or attach JAX derivatives.
    attaching = tuple(
        f"{s.name}("
        for s in statements
        if isinstance(s, ast.FunctionDef) and _ATTACHES.search(ast.unparse(s))
    )
    calls = {s: ast.unparse(s) for s in statements if isinstance(s, ast.Expr)}
    kept: set[ast.stmt] = {
        s
        for s, text in calls.items()
        if text.startswith(("sys.path.", *attaching)) or _ATTACHES.search(text)
    }
    while size < len(names) + len(kept):
        size = len(names) + len(kept)
        for statement, bound, used in facts:
            if statement in kept or bound & names:
                kept.add(statement)
                names |= used
    return [statement for statement in statements if statement in kept]


def _run(statements: Sequence[ast.stmt], space: dict[str, Any], filename: str) -> dict[str, str]:
    failures: dict[str, str] = {}
    for statement in statements:
        functions = {name: space[name] for name in _bound(statement) if callable(space.get(name))}
        is_import = any(isinstance(node, _IMPORTS) for node in ast.walk(statement))
        if isinstance(statement, ast.ClassDef):  # a course's base class is seldom handed in
            statement.bases = [
                base for base in statement.bases if not _used(base) & failures.keys()
            ]
        try:
            code = compile(ast.Module([statement], []), filename, "exec", _LAZY_ANNOTATIONS)
            with nullcontext() if is_import else cpu_limit(_STATEMENT_SECONDS):
                exec(code, space)
        except (Exception, SystemExit, TooSlow) as error:
            reason = f"line {statement.lineno} failed with {described(error)}"
            failures |= dict.fromkeys(_bound(statement), reason)
        # A script may reuse a function's name for its result, as in `cost = cost(w, X, y)`.
        space |= {name: f for name, f in functions.items() if not callable(space.get(name))}
    return {name: reason for name, reason in failures.items() if name not in space}
