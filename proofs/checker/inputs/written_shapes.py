"""The shapes that an author writes down, in a docstring or as `n, d = X.shape`."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from functools import lru_cache

from proofs.checker.inputs.routines import Routine, definition
from proofs.checker.load.assignments import assignments

# The sizes differ, also from each other plus one, so that a shape says what an array is.
N, D, K, H = 7, 3, 5, 9
SIZES = (N, D, K, H, 4, 6, 2, 8)
_AXIS = r"(?:\w{1,3}|\(\w ?\+ ?1\))"


@lru_cache(maxsize=512)
def entry_in_doc(routine: Routine, name: str) -> str:
    """What the docstring says of an argument."""
    entry = (
        rf"(?m)^[\s\-*>#]*(?::\w+ )?`*{re.escape(name)}`*\s*(?::|--?|(?=\())(.*(?:\n(?!\s*[-:]|"
        rf"\s*\w+\s*(?::|--|\()).*)?)"
    )
    shape = r"\s*(?::|is|(?:of|has|with) shape)?\s+([(\[][\w ,+*]+[)\]])"
    inline = rf"(?<![\w.'])`*{re.escape(name)}`*{shape}"  # several may share a line
    found = re.search(entry, routine.doc) or re.search(inline, routine.doc)
    return found[1] if found else ""


@lru_cache(maxsize=512)
def written_shapes(routine: Routine) -> dict[str, list[str]]:
    """The axes of each argument, from `n, d = X.shape` and from the docstring."""
    written = {}
    for name in routine.parameters:
        said = entry_in_doc(routine, name)
        bracketed = re.search(r"[(\[]([^()\[\]]*,[^()\[\]]*)[)\]]|shape:? *[(\[](\w+)[)\]]", said)
        crossed = re.search(
            rf"(?<!\w)({_AXIS}(?: *[x×] +{_AXIS}| +[x×]{_AXIS})+|[A-Z]x[A-Z1])(?!\w)", said
        )
        if bracketed and not re.fullmatch(r"[-\d, ]+|.*(optional|tuple).*", bracketed[1] or "x"):
            written[name] = (bracketed[1] or bracketed[2]).split(",")
        elif crossed:
            written[name] = re.split(r" *[x×] *", re.sub("[()]", "", crossed[1]))
    for targets, value in assignments(definition(routine.function, routine.submission)):
        if isinstance(targets[0], ast.Tuple) and getattr(value, "attr", "") == "shape":
            name = ast.unparse(value.value)  # type: ignore[attr-defined]
            axes = [ast.unparse(axis) for axis in targets[0].elts]
            if name in routine.parameters and len(written.get(name, ())) < 3 < len(axes):
                written[name] = axes
    return {name: [a.strip() for a in axes if a.strip(" .")] for name, axes in written.items()}


def size_of(axis: str, sizes: dict[str, int], usual: Sequence[int]) -> int:
    """Of an axis written as `N`, `4H`, `n + 1` or `number of examples`."""
    if axis.isdecimal():
        return int(axis[:4])
    parts = re.fullmatch(r"(?:(\d) ?\*? ?)?(.*?)(?: ?\+ ?(\d))?", axis, re.DOTALL)
    assert parts
    unused = [size for size in SIZES if size not in sizes.values()]
    size = sizes.setdefault(parts[2], [*usual, *unused, 2][0])
    return int(parts[1] or 1) * size + int(parts[3] or 0)
