"""The `lossproof` command.

The commands parse arguments and print, and import the rest only when they run.
"""

from __future__ import annotations

import io
import os
import re
import signal
import sys
from contextlib import suppress
from importlib import import_module
from itertools import pairwise
from typing import Annotated, NoReturn

import typer

import lossproof
from derive.errors import for_the_user
from lossproof._runtime.garbage import collect_seldom

# Each command is the function of that name in one module of `lossproof.cli`.
_COMMANDS = {
    "build": "loss_commands",
    "derive": "loss_commands",
    "generate": "loss_commands",
    "losses": "loss_commands",
    "prove": "prove_command",
    "lesson": "lesson_command",
    "check": "check_commands",
    "exercise": "check_commands",
}
_OPTION = re.compile(r"-|--|--[a-z][a-z-]+(=.*)?|-h|-o[\w./~=-]*", re.DOTALL)
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


def main() -> None:
    collect_seldom()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Leaving by an exception removes drafts and ends workers.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        _run(_with_formulas_shielded(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        _leave(_PIPE_CLOSED)
    except OSError as error:
        _leave(2, str(error))
    except Exception as error:  # Python's own status, 1, would mean "refuted"
        explained = for_the_user(error)
        print(f"lossproof: {explained}", file=sys.stderr)
        sys.exit(explained.exit_status)


def _run(arguments: list[str]) -> None:
    try:
        _application(arguments[:1])(arguments, prog_name="lossproof")
    except SystemExit as leaving:
        if isinstance(leaving.__context__, BrokenPipeError):  # Typer makes this status 1
            raise leaving.__context__ from None
        raise
    finally:
        print(end="", flush=True)


def _leave(status: int, message: str = "") -> NoReturn:
    """At once: an orderly exit would try a broken stream again."""
    if message:
        with suppress(OSError):
            print(f"lossproof: {message}", file=sys.stderr, flush=True)
    os._exit(status)


def _with_formulas_shielded(arguments: list[str]) -> list[str]:
    """A leading space keeps `-y*log(p)` from being read as a run of short options."""

    def is_formula(word: str, before: str) -> bool:
        return word[:1] == "-" and not _OPTION.fullmatch(word) and before not in ("-o", "--output")

    return [" " * is_formula(word, before) + word for before, word in pairwise(["", *arguments])]


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"lossproof {lossproof.__version__}")
        raise typer.Exit


def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Derive a loss function's gradient, prove each step, and generate accurate code.

    Exit status: 0 proved or passed, 1 refuted or failed, 2 bad input, 3 undecided.
    """


def _application(wanted: list[str]) -> typer.Typer:
    application = typer.Typer(
        callback=_about,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [name for name in wanted if name in _COMMANDS] or _COMMANDS:
        module = import_module(f"lossproof.cli.{_COMMANDS[name]}")
        application.command(name)(getattr(module, name))
    return application
