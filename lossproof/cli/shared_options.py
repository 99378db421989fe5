"""Options and output that several commands share."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from derive.errors import BadInput

if TYPE_CHECKING:
    from derive.losses.spec_options import LossOptions

Labels = Annotated[
    str | None,
    Option(
        metavar="SET",
        help="binary, soft, signed, count, positive, distribution or real (the default).",
    ),
]
Params = Annotated[
    list[str] | None,
    Option("--param", metavar="NAME=VALUE", help="A parameter and its default. Repeatable."),
]
Assume = Annotated[
    list[str] | None, Option(metavar="CONDITION", help='Such as "gamma >= 0". Repeatable.')
]
Link = Annotated[
    str | None, Option(metavar="FORMULA", help="From score to prediction: a name or a formula.")
]
Likelihood = Annotated[
    str | None, Option(metavar="DENSITY", help="A distribution or a density, in place of LOSS.")
]
Scores = Annotated[
    list[str] | None,
    Option("--score", metavar="NAME", help="A score, in place of z. Repeatable, in order."),
]
Data = Annotated[
    list[str] | None,
    Option(metavar="NAME[=SET]", help="A further input of each sample. Repeatable."),
]
Shape = Annotated[
    list[str] | None,
    Option("--shape", metavar="NAME=n,d", help="An input of a matrix expression. Repeatable."),
]
Wrt = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Differentiate a matrix expression in this input. Repeatable."),
]
Force = Annotated[
    bool, Option("--force", help="Replace files that lossproof did not write, or that were edited.")
]


def loss_options(
    labels: Labels,
    params: Params,
    assume: Assume,
    link: Link,
    likelihood: Likelihood,
    scores: Scores,
    data: Data,
) -> LossOptions:
    values: dict[str, str] = {}
    for given in params or ():
        name, equals, value = (part.strip() for part in given.partition("="))
        if not equals:
            raise BadInput(f"--param needs a default value, as in --param {name}=2")
        if name in values:
            raise BadInput(f"the parameter {name} is given twice")
        values[name] = value
    return {
        "labels": labels,
        "params": values,
        "assume": assume,
        "link": link,
        "likelihood": likelihood,
        "scores": scores,
        "data": data,
    }


def declared_shapes(given: list[str] | None) -> dict[str, str]:
    shapes: dict[str, str] = {}
    for declaration in given or ():
        name, equals, sizes = (part.strip() for part in declaration.partition("="))
        if not equals:
            raise BadInput(f"--shape needs sizes, as in --shape {name}=n,d")
        if shapes.setdefault(name, sizes) != sizes:
            raise BadInput(f"{name} is given two shapes")
    return shapes


def remark(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
