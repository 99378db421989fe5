"""Time the whole course from an empty cache, and then each lesson in the terminal.

python benchmarks/lessons.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from proofs.lessons.course import PARTS


def seconds(folder, *arguments):
    """By the clock, and of processor time, for a whole process."""
    start, before = time.perf_counter(), os.times()
    subprocess.run(
        [sys.executable, "-m", "lossproof", "lesson", *arguments],
        cwd=folder,
        env=os.environ | {"LOSSPROOF_CACHE": folder},
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


def show(label, times):
    print("{}: {:.1f} s, {:.1f} s of processor time".format(label, *times), flush=True)


with tempfile.TemporaryDirectory() as folder:
    show("weight-flip, empty cache", seconds(folder, "weight-flip"))
with tempfile.TemporaryDirectory() as folder:
    show("book, site and notebooks, empty cache", seconds(folder, "--all", "-o", "course"))
    each = {name: seconds(folder, name) for name in PARTS}
    show("the median lesson", map(statistics.median, zip(*each.values(), strict=True)))
    slowest = max(each, key=lambda name: each[name][1])
    show(f"the slowest, {slowest}", each[slowest])
    show("every property", seconds(folder, "--all", "--test"))
