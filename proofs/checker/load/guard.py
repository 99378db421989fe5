"""Keeps code that is called on made-up inputs from writing files, connecting or starting programs.

It prevents accidents, such as a call of `save_model`. It is no security sandbox.
"""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

_IS_ON = ContextVar("guard", default=False)
_REFUSED = {
    *("os.remove", "os.rename", "os.rmdir", "os.mkdir", "os.chdir", "os.system", "os.exec"),
    *("os.fork", "os.kill", "subprocess.Popen", "shutil.rmtree", "shutil.copyfile", "shutil.move"),
    *("socket.connect", "socket.getaddrinfo", "socket.bind", "builtins.input"),
    "builtins.breakpoint",
}


@contextmanager
def harmless() -> Iterator[None]:
    _install()
    token, opener = _IS_ON.set(True), builtins.open
    builtins.open = partial(_opened, opener)
    try:
        yield
    finally:
        builtins.open = opener
        _IS_ON.reset(token)


def _opened(opener: Any, file: Any, mode: str = "r", *rest: Any, **named: Any) -> Any:
    """What is saved is discarded, so that a loop with checkpoints or a log goes on."""
    is_discarded = _IS_ON.get() and isinstance(file, str | os.PathLike) and {*mode} & {*"wa"}
    return opener(os.devnull if is_discarded else file, mode, *rest, **named)


@cache
def _install() -> None:
    sys.addaudithook(_refuse)


def _refuse(event: str, details: Any) -> None:
    writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR) and details[0] != os.devnull
    # A made-up number is taken for a file descriptor, and reading one may wait for ever.
    is_a_number = event == "open" and not isinstance(details[0], str | bytes | os.PathLike)
    if (writes or is_a_number or event in _REFUSED) and _IS_ON.get():
        raise PermissionError(f"{event} is not allowed on made-up inputs")
