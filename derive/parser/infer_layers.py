"""What is said of layer l holds of each: from z^[l] = W^[l] a^[l-1] comes z^[l+1]."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from derive.expr.term import Syntax, rewrite, symbol
from derive.parser.ast import Definition, base, names_in
from derive.parser.elaborate.environment import Environment

_ROUNDS = 2  # a^[l+1] needs z^[l+1], and each layer would need the one before it for ever
_LABEL = re.compile(r"_\[([a-zA-Z]*)([-+]?\d+)?\]")


def with_other_layers(environment: Environment, terms: Sequence[Syntax]) -> Environment:
    """The environment with a definition for each layer that the terms mention."""
    for _ in range(_ROUNDS):
        names = dict.fromkeys(names_in(*environment.with_bodies(terms)))
        wanted = dict.fromkeys(base(name) for name in names if not environment.namesakes(name))
        general = environment.definitions
        for new in (new for name in wanted for new in _for_layer(name, general)):
            if not environment.depends(new.body, new.name):
                environment = environment.defining(new)
    return environment


def are_numbered(names: Iterable[Syntax]) -> bool:
    """Whether each is of a layer such as 2 or l + 1, to which a formula for layer l applies.

    The last layer, L, may be an exception, and a name with no layer may be something else.
    """
    labels = (_LABEL.search(base(name)) for name in names)
    return all(label and not label[1].isupper() for label in labels)


def without_layer(name: str) -> str:
    return _LABEL.sub("", name)


def _for_layer(name: str, definitions: Sequence[Definition]) -> Iterator[Definition]:
    wanted = _LABEL.search(name)
    for definition in definitions:
        own, parts = _LABEL.search(base(definition.name)), (definition.head, definition.body)
        if not (own and own[1] and without_layer(own.string) == without_layer(name)):
            continue
        if not wanted:  # the author has begun to leave the layer out
            if own[1].islower():
                yield Definition(*(_unlabelled(part, own[0]) for part in parts))
            continue
        shift = int(wanted[2] or 0) - int(own[2] or 0)
        is_general = own[1].islower() or own[1] == wanted[1]  # the last layer, L, may differ
        if is_general and wanted[0] != "_[0]":  # which is the input
            yield Definition(*(_shifted(part, own[1], wanted[1], shift) for part in parts))


def _unlabelled(term: Syntax, label: str) -> Syntax:
    return rewrite(term, lambda t: symbol(t.value.replace(label, "")) if t.op == "sym" else t)


def _shifted(term: Syntax, old: str, new: str, shift: int) -> Syntax:
    def label(found: re.Match[str]) -> str:
        offset = int(found[2] or 0) + shift
        written = f"{new}{offset:+}".removesuffix("+0") if new else str(offset)
        return f"_[{written}]" if found[1] == old else found[0]

    return rewrite(term, lambda t: symbol(_LABEL.sub(label, t.value)) if t.op == "sym" else t)
