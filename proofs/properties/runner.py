"""Runs a property under Hypothesis, in the same way for generated modules and for lessons."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.internal.conjecture import providers

from numeric.eval.arb import Array
from proofs.verify.cache import cache_folder

Draw = Callable[[st.SearchStrategy[Any]], Any]


def for_examples(check: Callable[[Draw], None], count: int, shrink: bool = True) -> None:
    """Calls `check` on seeded examples, which it draws, and raises what the simplest one raises.

    Hypothesis raises `Unsatisfiable` if no example meets the check's assumptions.
    """

    @settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        report_multiple_bugs=False,
    )
    @given(st.data())
    def example(data: st.DataObject) -> None:
        check(data.draw)

    with _storage_in_the_cache(), _no_constants_from_source():
        example()


def draw_array(draw: Draw, entries: st.SearchStrategy[Any], *shape: int) -> Array:
    size = math.prod(shape)
    return np.array(draw(st.lists(entries, min_size=size, max_size=size))).reshape(shape)


@contextmanager
def _storage_in_the_cache() -> Iterator[None]:
    """Even with no database, Hypothesis keeps files, by default in the working folder."""
    before: Any = storage_directory(intent_to_write=False)
    set_hypothesis_home_dir(cache_folder() / "hypothesis")
    try:
        yield
    finally:  # the user's own tests may run in this process
        set_hypothesis_home_dir(getattr(before, "path", before))  # Hypothesis 6.140 gives a Path


@contextmanager
def _no_constants_from_source() -> Iterator[None]:
    """Hypothesis parses each imported module outside site-packages, for numbers to try.

    That takes long, and makes the examples depend on how lossproof was installed. It has no
    setting, so a release that does it in another way is left alone.
    """
    names = vars(providers)
    before = {name: names[name] for name in names.keys() & {"_get_local_constants"}}
    if before and "Constants" in names:
        names.update(dict.fromkeys(before, names["Constants"]))  # which makes an empty pool
    try:
        yield
    finally:
        names.update(before)
