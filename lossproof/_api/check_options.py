"""Reads the options that say what code's arguments are, and which convention it must keep to."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from derive.errors import BadInput
from proofs.checker.discover.names import ROLES
from proofs.verify.report import VerifiedModule

_SIZES, _MOST_ENTRIES = (7, 3, 5, 9, 4, 6, 2, 8), 1_000_000


def convention_from(typed: Mapping[str, str]) -> dict[str, str]:
    if not typed:
        return {}
    from proofs.checker.diagnose.conventions import validated

    return validated(typed)


def roles_of(typed: Mapping[str, Any], module: VerifiedModule) -> dict[str, Any]:
    """Each argument's role, or else the number to give it."""
    if not typed:
        return {}
    from proofs.checker.diagnose.reference_loss import ReferenceLoss

    roles = {role: role for role in ROLES} | {p: f"={p}" for p in ReferenceLoss(module).parameters}

    def meant(name: str, value: Any) -> Any:
        if str(value) in roles:
            return roles[value]
        with suppress(ValueError, TypeError):
            if math.isfinite(number := json.loads(str(value).lower())):
                return number
        known = ", ".join(roles)
        raise BadInput(f"the argument {name} cannot be {value!r}; give a number or one of {known}")

    return {name: meant(name, value) for name, value in typed.items()}


def shapes_of(typed: Mapping[str, str | Sequence[int | str]]) -> dict[str, tuple[int, ...]]:
    """Each named size is a small number of its own, which no size that is written out has."""
    sizes: dict[str, int] = {}
    written = {int(n) for n in re.findall(r"\b[0-9]{1,4}\b", str([*typed.values()]))}
    unused = [size for size in (*_SIZES, *range(10, 30)) if size not in written] or _SIZES

    def size(name: str, axis: str) -> int:
        if axis.isidentifier():
            return sizes.setdefault(axis, unused[len(sizes) % len(unused)])
        if not (axis.isdecimal() and len(axis) < 5 and int(axis)):
            raise BadInput(f"the shape of {name} has {axis!r}; give names or sizes, as in n,3")
        return int(axis)

    shapes = {}
    for name, shape in typed.items():
        axes = shape.strip("()[], ").split(",") if isinstance(shape, str) else map(str, shape)
        shapes[name] = tuple(size(name, axis.strip()) for axis in axes if axis)
        if len(shapes[name]) > 8 or math.prod(shapes[name]) > _MOST_ENTRIES:
            raise BadInput(f"{name} may have at most 8 axes and {_MOST_ENTRIES:,} entries")
    return shapes
