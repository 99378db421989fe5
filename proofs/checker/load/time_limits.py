"""Limits on the time that someone's code may take."""

from __future__ import annotations

import gc
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

SECONDS, MEGABYTES = 30.0, 4096  # for one file, by default
CALL_SHARE = 1 / 6  # of a file's seconds, for any one call
_SHORT = 3.0  # seconds, in which little garbage can gather
_AGAIN = 0.2  # seconds between alarms, in case of a bare `except:`
OUT_OF_TIME = "the time for it ran out; allow more with --seconds"


class TooSlow(BaseException):
    """One step ran past its limit. Not an Exception, which the code might catch."""


class OutOfTime(BaseException):
    """The whole check ran past its limit."""


@contextmanager
def cpu_limit(seconds: float, whole: bool = False) -> Iterator[None]:
    """Processor time does not depend on the machine's load, so marks do not either."""
    if not hasattr(signal, "setitimer") or threading.current_thread() != threading.main_thread():
        yield
        return
    timer = signal.ITIMER_PROF if whole else signal.ITIMER_VIRTUAL
    alarm = signal.SIGPROF if whole else signal.SIGVTALRM

    def stop(_: int, frame: FrameType | None) -> None:
        # An exception there can leave the import lock held, which stops every other thread.
        if not (frame and frame.f_code.co_filename.startswith("<frozen importlib")):
            raise OutOfTime if whole else TooSlow

    before = signal.signal(alarm, stop)
    # In a large process, one collection of garbage would use up a short limit.
    pauses = gc.isenabled() and seconds <= _SHORT
    if pauses:
        gc.disable()
    outer, _ = signal.setitimer(timer, seconds, _AGAIN)
    try:
        yield
    finally:
        left, _ = signal.setitimer(timer, 0)
        signal.signal(alarm, before)
        if outer:  # a limit around this one goes on
            signal.setitimer(timer, max(outer - seconds + left, 1e-3), _AGAIN)
        if pauses:
            gc.enable()
