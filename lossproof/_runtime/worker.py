"""Runs work in a process of its own, so that a time limit holds even inside compiled code.

The process is a fresh interpreter, which works from Jupyter and needs no `__main__` guard.
"""

from __future__ import annotations

import gc
import json
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import IO, Any

from derive.errors import Undecided, for_the_user
from lossproof._runtime.garbage import collect_seldom
from lossproof._runtime.sibling_import import ROOT

Progress = Callable[[str], None]

_START = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
sys.path.insert(0, sys.argv[1])
from lossproof._runtime.worker import serve
serve(int(sys.argv[2]))
"""
_GRACE = 5  # seconds past the limit, after which a worker whose parent has gone ends itself
_LONGEST_MESSAGE = 50_000_000
_CHECKER = ("proofs.checker", "lossproof._grading")  # whose tasks run other people's code
_GLANCE = 0.1  # seconds between looks at the parent


class Ended(Undecided):
    """The process ended before it gave a result. A negative status is a signal's number."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        cause = " perhaps for lack of memory," if self.status else ""
        return f"the worker process ended early,{cause} with status {self.status}"


def run(task: str, *arguments: Any, seconds: float, progress: Progress | None = None) -> Any:
    """The result of `module:function`, called with the arguments and then `progress`."""
    with started(task, *arguments, seconds=seconds) as result:
        return result(progress)


@contextmanager
def started(
    task: str, *arguments: Any, seconds: float
) -> Iterator[Callable[[Progress | None], Any]]:
    """Lets the caller do something else before it asks for the result."""
    with _process((task, arguments, seconds, False), seconds) as (process, clock):
        with suppress(BrokenPipeError):
            assert process.stdin
            process.stdin.close()
        yield partial(_result, process, clock)


@contextmanager
def questioned(task: str, *arguments: Any, seconds: float) -> Iterator[Conversation]:
    """For a task that runs someone else's code. All that it sends is JSON, and never unpickled.

    Its last argument is a function that sends one message, and returns the next question.
    """
    with _process((task, arguments, seconds, True), seconds) as (process, clock):
        yield Conversation(process, clock)


@dataclass(frozen=True)
class Conversation:
    process: subprocess.Popen[bytes]
    clock: threading.Timer

    def ask(self, question: Any) -> Any:
        with suppress(OSError):  # it has ended, as listening will show
            assert self.process.stdin
            _send(self.process.stdin, question)
        return self.heard()

    def heard(self) -> Any:
        assert self.process.stdout
        if not (line := self.process.stdout.readline(_LONGEST_MESSAGE)):
            raise _why_ended(self.process, self.clock)
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case ["said", content]:
                    return content
                case ["error", str(reason)]:
                    raise Undecided(reason)
        raise Undecided("its process sent something that is not an answer")


@contextmanager
def _process(
    order: Any, seconds: float
) -> Iterator[tuple[subprocess.Popen[bytes], threading.Timer]]:
    command = [sys.executable, "-P", "-c", _START, str(ROOT), str(os.getpid())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin
        clock = threading.Timer(seconds, _kill, [process.pid, process.kill])
        clock.start()
        try:
            with suppress(BrokenPipeError):
                _send(process.stdin, order)
            yield process, clock
        finally:
            clock.cancel()
            _kill(process.pid, process.kill)
            with suppress(BrokenPipeError):  # closing would send the rest of the task
                process.stdin.close()


def _kill(pid: int, alone: Callable[[], None]) -> None:
    """A task that starts processes makes itself a group's leader, and they end with it."""
    with suppress(OSError, AttributeError):  # there is no such group, or this is Windows
        os.killpg(pid, signal.SIGKILL)
    alone()


def _result(
    process: subprocess.Popen[bytes], clock: threading.Timer, progress: Progress | None
) -> Any:
    while True:
        try:
            assert process.stdout
            kind, content = pickle.load(process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise _why_ended(process, clock) from None
        if kind == "error":
            raise content
        if kind == "result":
            return content
        if progress:
            progress(content)


def _why_ended(process: subprocess.Popen[bytes], clock: threading.Timer) -> Undecided:
    status = process.wait()
    clock.join(0.1)
    if clock.is_alive():
        return Ended(status)
    return Undecided(f"gave up at the time limit of {clock.interval:g} seconds")


def serve(parent: int) -> None:
    orders, channel = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # a library's printing must not reach the channel
    os.environ["JAX_PLATFORMS"] = "cpu"  # JAX would reserve most of a GPU that the parent may need
    is_questioned = False

    def say(kind: str, content: Any) -> None:
        if is_questioned:
            channel.write(f"{json.dumps([kind, content], default=str)}\n".encode())
            channel.flush()
        else:
            _send(channel, (kind, content))

    def exchange(content: Any) -> Any:
        say("said", content)
        return pickle.load(orders)

    try:
        task, arguments, seconds, is_questioned = pickle.load(orders)
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()
        if hasattr(signal, "alarm"):  # compiled code can keep that thread from running
            signal.alarm(math.ceil(min(seconds, 1e9)) + _GRACE)
        module, _, name = task.partition(":")
        usual = gc.get_threshold()
        collect_seldom()
        function = getattr(import_module(module), name)
        if module.startswith(_CHECKER):  # others' garbage may be large, and memory is limited
            gc.freeze()
            gc.set_threshold(*usual)
        last = exchange if is_questioned else partial(say, "progress")
        outcome = "result", function(*arguments, last)
    except Exception as error:
        outcome = "error", for_the_user(error)
    try:
        say(*outcome)
    except BrokenPipeError:  # the parent has gone
        _kill(os.getpid(), lambda: None)
    os._exit(0)


def _send(channel: IO[bytes], message: Any) -> None:
    channel.write(pickle.dumps(message))
    channel.flush()


def _end_with(parent: int) -> None:
    """Not by reading standard input: on Windows, a waiting read makes `import numpy` hang."""
    if sys.platform == "win32":  # where an orphan keeps its parent's number
        import _winapi

        with suppress(OSError):  # it has gone already
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent)
            _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
    else:
        while os.getppid() == parent:
            threading.Event().wait(_GLANCE)
    _kill(os.getpid(), lambda: os._exit(1))
