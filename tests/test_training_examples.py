"""Runs the examples about training, and the code in docs/training.md."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_code_in_the_manual_runs():
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/training.md").read_text("utf-8"), re.S
    )
    names = {}
    exec("\n".join(blocks), names)
    assert ((names["p"] > 0.5) == names["y"]).mean() > 0.95


@pytest.mark.slow
def test_a_typed_focal_loss_trains_on_imbalanced_data(capsys):
    runpy.run_path(str(ROOT / "examples/focal_boosting.py"))
    chance, *boosted = map(float, re.findall(r"precision (\S+)", capsys.readouterr().out))
    assert len(boosted) == 2
    assert chance < 0.05
    assert min(boosted) > 0.8
