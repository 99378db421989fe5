"""The solution without its answers, for students to fill in."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from proofs.checker.inputs.specs import Path
from proofs.checker.load.statements import IMPORTS, bound, flattened, needed, used
from proofs.checker.load.syntax import Parsed
from proofs.checker.solution.answer_regions import (
    answer_regions,
    has_answer,
    lines_of,
    without_answers,
)
from proofs.checker.solution.key import Key


def starter_of(parsed: Parsed, key: Key) -> str:
    """It keeps docstrings, signatures, constructors and what those need, imports and constants.

    A definition whose answers are bracketed by comments keeps all the rest of its text.
    """
    tree, tops = parsed.tree, {name.partition(".")[0] for name in key.questions}
    texts: dict[ast.stmt, str] = {}
    regions, statements = answer_regions(parsed.text), [*flattened(tree.body)]
    for index, s in enumerate(statements):
        if tops & {*bound(s)} or has_answer(s, regions):
            statements[index] = _around_answers(s, parsed, key, texts) or _blanked(s, key)
    heirs = {name: [name] for name in tops}
    for index, base in reversed([*enumerate(statements)]):  # an answer may be inherited
        if isinstance(base, ast.ClassDef) and base.name in heirs:
            for name in (name for parent in base.bases for name in used(parent)):
                heirs.setdefault(name, []).extend(heirs[base.name])
            if base.name not in tops:
                body = [*_members(base, key, f"{heirs[base.name][0]}.")] or [ast.Pass()]
                statements[index] = copy.copy(base)
                vars(statements[index])["body"] = body
    read = set().union(*(used(s) for s in tree.body if tops & {*bound(s)}))
    kept = {
        *needed(statements, tops),
        *(s for s in statements if _is_plain(s) and {*bound(s)} & read),
    }
    docstring = tree.body[: ast.get_docstring(tree) is not None]
    head = [s for s in statements if s in kept and not hasattr(s, "body")]
    text = ast.unparse(ast.Module([*docstring, *(s for s in head if not used(s) & tops)], []))
    rest = (s for s in statements if s in kept and (hasattr(s, "body") or used(s) & tops))
    definitions = (texts.get(statement) or ast.unparse(statement) for statement in rest)
    return "\n\n\n".join(filter(None, [text, *definitions])) + "\n"


def _around_answers(
    statement: ast.stmt, parsed: Parsed, key: Key, texts: dict[ast.stmt, str]
) -> ast.stmt | None:
    """A definition without its bracketed answers, if each of its marked functions has one."""
    regions, own = answer_regions(parsed.text), lines_of(statement)
    name = getattr(statement, "name", "")
    members = [s for s in ast.walk(statement) if isinstance(s, ast.FunctionDef)]
    asked = [s for s in members if {name, f"{name}.{s.name}"} & key.questions.keys()]
    asked = [statement] if statement in asked else asked
    is_inside = any(s.lineno in region for s in (statement, *asked) for region in regions)
    if is_inside or not all(has_answer(s, regions) for s in (statement, *asked)):
        return None
    # The comment that closes the last answer lies after the definition's last statement.
    last = max([own.stop, *(region.stop + 1 for region in regions if own[-1] in region)])
    text = without_answers(parsed.text.split("\n"), regions, range(own.start, last))
    with suppress(SyntaxError):
        texts[blanked := ast.parse(text).body[0]] = text
        return blanked
    return None


def _is_plain(statement: ast.stmt) -> bool:
    is_constant = isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Constant)
    return is_constant or isinstance(statement, IMPORTS)


def _blanked(statement: ast.stmt, key: Key, owner: str = "") -> ast.stmt:
    fields: dict[str, Any]
    if isinstance(statement, ast.ClassDef):
        inner = statement.name + "." * (statement.name not in key.questions)
        fields = {"body": [*_members(statement, key, inner)] or [ast.Pass()]}
    elif isinstance(statement, ast.FunctionDef):
        name = owner + statement.name
        told = _docstring(statement, name, key)
        stub = ast.parse("raise NotImplementedError").body
        fields = {"body": [ast.Expr(ast.Constant(told))] * bool(told) + stub}
    else:  # a function that is assigned, as a lambda is
        if not (name := next((name for name in bound(statement) if name in key.questions), "")):
            return statement
        arguments = ", ".join(key.questions[name][0].case.calls[-1].parameters)
        return _blanked(ast.parse(f"def {name}({arguments}): pass").body[0], key)
    return type(statement)(**vars(statement) | fields)


def _members(owner: ast.ClassDef, key: Key, prefix: str) -> Iterator[ast.stmt]:
    methods = {s.name: s for s in owner.body if isinstance(s, ast.FunctionDef)}
    given = ["__init__"] * ("__init__" in methods)
    for name in given:
        called = {n.attr for n in ast.walk(methods[name]) if isinstance(n, ast.Attribute)}
        given += [n for n in called & methods.keys() - {*given} if prefix + n not in key.questions]
    for statement in owner.body:
        if not isinstance(statement, ast.FunctionDef) or statement.name in given:
            yield statement
        elif prefix + statement.name in key.questions or not prefix.endswith("."):
            yield _blanked(statement, key, prefix)


def _docstring(function: ast.FunctionDef, name: str, key: Key) -> str:
    """The solution's own, with the order of several results if it does not speak of them."""
    own = ast.get_docstring(function, clean=False)
    if not own:
        return _results(name, key)
    paths = key.questions[name][0].labels if name in key.questions else ()
    places = {p[1] for p in paths if isinstance(p[0], int) and p[1:] and isinstance(p[1], int)}
    if len(places) < 2 or "return" in own.lower():
        return own
    indent = " " * (function.col_offset + 4)
    return f"{own.rstrip()}\n\n{indent}{_results(name, key, 'Returns a tuple of')}\n{indent}"


def _results(name: str, key: Key, returns: str = "Returns") -> str:
    if name not in key.questions:
        return ""
    first = key.questions[name][0]
    items: dict[Path, list[str]] = {
        cache: ["a cache"] for cache in key.caches.get(name, ()) if cache
    }
    kept = [label for path, label in first.labels.items() if not isinstance(path[0], int)]
    for path, label in ((p, label) for p, label in first.labels.items() if label not in kept):
        plain = "an array" if first.expected[path].ndim else "a number"
        place = path[1:2] if path[1:] and isinstance(path[1], int) else ()
        items.setdefault(place, []).append(
            plain if "result" in label and "'" not in label else label
        )
    returned = [
        own[0] if len(own) == 1 else f"{{{', '.join(own)}}}"
        for _, own in sorted(items.items(), key=str)
    ]
    sentences = [(returns, returned), ("Sets", kept)]
    return " ".join(f"{verb} {', '.join(names)}." for verb, names in sentences if names)
