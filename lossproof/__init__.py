"""Derive a loss function's gradient, prove each step, and generate accurate code.

Each name is imported when it is first used, so that `import lossproof` costs nothing.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "derive.errors": ("BadInput", "LossproofError", "NotVerified", "Undecided"),
    "lossproof.building": ("Build", "build"),
    "lossproof.deriving": ("Derivation", "derive"),
    "lossproof.generating": ("Generated", "generate"),
    "lossproof.proving": ("Proof", "prove"),
    "lossproof.checking": ("Check", "as_tests", "check"),
    "lossproof.teaching": ("Course", "Taught", "lesson"),
    "lossproof.lesson_properties": ("PropertyReport", "tests_of"),
    "proofs.lessons.writing": ("Handout", "Lesson"),
    "derive.document": ("Figure", "Plot", "Series", "Slider", "Sliders", "Table"),
    "lossproof.estimators": ("LinearClassifier", "LinearRegressor"),
    "lossproof.boosting": ("boosting_objective",),
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'lossproof' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
