"""What a back end must say: how its code is spelt, and how its modules are called."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar

import numpy as np

from numeric.eval.arb import Array
from numeric.eval.floats import FUNCTIONS
from numeric.stabilise.helper import Helper

# A module's function, as a function of one value for each parameter and then of its arrays.
Parametrised = Callable[..., Any]


class Backend:
    """An array library that lossproof writes modules for.

    The defaults suit a library that behaves as NumPy does.
    """

    name: str  # of the package, of lossproof's extra for it, and of its template
    title: str
    namespace: str  # what its modules call their array namespace

    # Its functions cannot branch on values, so a bad value gives NaN where others raise.
    is_traced = False
    # It is given the derived derivatives, in place of those that it would work out itself.
    has_autodiff = False
    # Its kernels take one sample at a time, so they branch with `if` and not with `where`.
    is_scalar = False
    compiles_each_shape = False
    # Its modules have type annotations. Without them, a signature fits on one line.
    is_annotated = True
    takes_ordinary_forms = False  # as `Program.ordinary` gives them
    # It runs one operation at a time, so it gains by a short form for ordinary scores.
    takes_short_form = False

    # Its names for those of NumPy's functions that it calls something else.
    spellings: ClassVar[Mapping[str, str]] = {}
    own_functions: tuple[str, ...] = ()  # those that its template defines
    # Stand-ins for those of its functions that are not accurate enough.
    replacements: ClassVar[Mapping[str, Callable[[], Helper]]] = {}
    fence: str | None = None  # keeps its compiler from turning a/b/c into a/(b c)

    # Writing its code

    @property
    def where(self) -> str:
        return f"{self.namespace}.where"

    def spelt(self, function: str) -> str:
        """The library's name for one of NumPy's functions."""
        return self.spellings.get(function, f"{self.namespace}.{function}")

    def constant(self, number: str, like: str) -> str:
        """Code for a number in the type of an array."""
        return f"{like}.dtype.type({number})"

    def as_number(self, mask: str, like: str) -> str:
        """Code for a mask that may be added to or taken from an array."""
        return mask

    def as_row(self, values: str) -> str:
        """Code for a vector that is to broadcast against a matrix's rows."""
        return values

    def beside(self, array: str, like: str) -> str:
        """Code for an array that may have been a plain number, on the device of another."""
        return array

    def arange(self, count: str, like: str) -> str:
        """Code for the integers below a count, on the device of an array."""
        return f"{self.namespace}.arange({count})"

    def lower_triangle(self, count: str, like: str) -> str:
        """Code for the rows and columns of a square matrix's lower triangle."""
        return f"np.tri({count}).nonzero()"  # a third of the time of np.tril_indices

    def library_function(self, op: str) -> str:
        """The library's name for an operation of `Term`."""
        return self.spelt(FUNCTIONS[op][0])

    def function(self, op: str) -> str:
        """The name by which kernels call an operation: the module's own, if it has one."""
        return f"_{op}" if op in self.own_functions else self.library_function(op)

    def over_classes(self, function: str, values: str) -> str:
        """Code that reduces the first axis of an array with "add" or "maximum"."""
        return f"{self.namespace}.{function}.reduce({values})"

    # Calling its modules

    def double_precision(self) -> AbstractContextManager[Any]:
        """A context in which float64 stays float64."""
        return nullcontext()

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function as its users would run it."""
        return function

    def from_numpy(self, value: Any) -> Any:
        """An argument in the form that the module takes."""
        return value

    def to_numpy(self, result: Any) -> Any:
        """A result as NumPy arrays, within the same tuples."""
        if isinstance(result, tuple):
            return tuple(map(self.to_numpy, result))
        return np.asarray(result)

    def over_parameters(
        self, function: Parametrised, parameters: Sequence[Array], *arrays: Array
    ) -> Array:
        """The function's result for each row, where each row has parameters of its own."""
        settings, groups = np.unique(np.column_stack(parameters), axis=0, return_inverse=True)
        order = np.argsort(groups.ravel(), kind="stable")
        parts = np.split(order, np.cumsum(np.bincount(groups.ravel()))[:-1])
        results = [
            self.to_numpy(function(values, *(self.from_numpy(array[rows]) for array in arrays)))
            for values, rows in zip(settings, parts, strict=True)
        ]
        return np.concatenate(results)[np.argsort(order)]
