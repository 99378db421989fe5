"""`lossproof prove`."""

from __future__ import annotations

import sys
from typing import Annotated

from typer import Argument, Exit, Option

_STATUS = {"proved": 0, "refuted": 1, "undecided": 3}


def prove(
    source: Annotated[
        str,
        Argument(
            metavar="STATEMENT|FILE",
            help="A statement, a .tex, .md, .ipynb or .txt file, or - for standard input.",
        ),
    ],
    assume: Annotated[
        list[str] | None,
        Option(metavar="COND", help="A condition or a definition to hold throughout. Repeatable."),
    ] = None,
    json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Judge a statement, or find the wrong line in a written derivation."""
    from lossproof import proving

    if source == "-":
        text = proving.decoded(sys.stdin.buffer.read(proving.MAX_BYTES + 1), "the input")
        proof = proving.prove_derivation(text, "", assume or [])
    else:
        proof = proving.prove(source, assume=assume)
    print(proof.to_json() if json else proof)
    raise Exit(_STATUS[proof.verdict])
