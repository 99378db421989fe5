"""Tunes the collection of garbage, in the processes that are lossproof's own."""

import atexit
import gc

_ALLOCATIONS = 200_000  # between collections; Python's default is 700 or 2000


def collect_seldom() -> None:
    """Imports and proofs make many small objects that last, and visiting them frees nothing."""
    gc.set_threshold(_ALLOCATIONS)
    atexit.register(gc.freeze)  # or else the interpreter would visit them all as it exits
