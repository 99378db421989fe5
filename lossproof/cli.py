"""The `lossproof` command."""

from __future__ import annotations

import io
import os
import re
import sys
from importlib import import_module
from itertools import pairwise

import typer

from derive.errors import LossproofError

# Each command is the function of that name in one module of `lossproof.commands`.
_COMMANDS = {
    "build": "building",
    "derive": "building",
    "generate": "building",
    "losses": "building",
    "prove": "proving",
    "lesson": "teaching",
    "check": "checking",
    "exercise": "checking",
}
_OPTION = re.compile(r"-|--|--[a-z][a-z-]+(=.*)?|-h|-o[\w./~=-]*", re.DOTALL)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = _with_formulas_shielded(sys.argv[1:])
    try:
        try:
            _application(arguments[:1])(arguments, prog_name="lossproof")
        finally:
            sys.stdout.flush()
    except LossproofError as error:
        print(f"lossproof: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            print(f"lossproof: {error}", file=sys.stderr, flush=True)
        os._exit(2)  # an orderly exit would try the broken stream again


def _with_formulas_shielded(arguments: list[str]) -> list[str]:
    """A leading space keeps `-y*log(p)` from being read as a run of short options."""
    return [
        f" {word}" if word[:1] == "-" and not _OPTION.fullmatch(word) and before != "-o" else word
        for before, word in pairwise(["", *arguments])
    ]


def _application(wanted: list[str]) -> typer.Typer:
    application = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    @application.callback()
    def about() -> None:
        """Derive a loss function's gradient, prove each step, and generate accurate code.

        Exit status: 0 proved or passed, 1 refuted or failed, 2 bad input, 3 undecided.
        """

    for name in [name for name in wanted if name in _COMMANDS] or _COMMANDS:
        module = import_module(f"lossproof.commands.{_COMMANDS[name]}")
        application.command(name)(getattr(module, name))
    return application
