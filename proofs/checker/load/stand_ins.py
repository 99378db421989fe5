"""Stands in for what a file takes from its surroundings: plots, old NumPy, a course's sigmoid."""

from __future__ import annotations

import ast
import copy
import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from proofs.checker.load import python_2
from proofs.checker.load.statements import IMPORTS, bound, used
from proofs.checker.load.syntax import Parsed

_DRAWING = ("matplotlib", "mpl_toolkits", "pylab", "seaborn", "plotly", "IPython", "wandb")
_USUAL_IMPORTS = {
    "np": "import numpy as np",
    "math": "import math",
    "torch": "import torch",
    "nn": "from torch import nn",
    "F": "from torch.nn import functional as F",
}
_AN_ARRAY = np.zeros(())
# Methods of pandas before 1.0, of Python 2's dictionaries, and of tensors on a GPU.
_RENAMED = {"cuda": "cpu", "as_matrix": "to_numpy", "iteritems": "items", "itervalues": "values"}
OLD_NUMPY = {
    **{"float": float, "int": int, "object": object, "str": str, "complex": complex},
    **{"float_": np.float64, "longfloat": np.longdouble, "NaN": np.nan, "NAN": np.nan},
    **dict.fromkeys(("Inf", "Infinity", "infty", "PINF"), np.inf),
    **{"NINF": -np.inf, "mat": np.asmatrix, "math": math, "row_stack": np.vstack},
    **{"product": np.prod, "cumproduct": np.cumprod, "round_": np.round},
    **{"alltrue": np.all, "sometrue": np.any, "asscalar": lambda a: a.item()},
    "asfarray": lambda a, dtype=float: np.asarray(a, dtype),
}


def _sigmoid(z: Any) -> Any:
    return np.exp(-np.logaddexp(0, -z))


def _softmax(z: Any) -> Any:
    shifted = np.exp(z - np.max(z, axis=-1, keepdims=True))
    return shifted / shifted.sum(axis=-1, keepdims=True)


def _derivative(f: Any, x: Any, dx: float = 1.0, n: int = 1, **_: Any) -> Any:
    """As in SciPy up to 1.11."""
    return (
        (f(x + dx) - f(x - dx)) / (2 * dx) if n == 1 else (f(x + dx) - 2 * f(x) + f(x - dx)) / dx**2
    )


def _tanh(z: Any) -> Any:
    return np.tanh(z)


def _relu(z: Any) -> Any:
    return np.maximum(z, 0)


ACTIVATIONS = {"sigmoid": _sigmoid, "tanh": _tanh, "ReLU": _relu}
# For names whose import fails. The report says when one of the first two was needed.
ASSUMED = {"sigmoid": _sigmoid, "softmax": _softmax}
USUAL = ASSUMED | {
    "np": np,
    "xrange": range,
    "tqdm": lambda items, **_: items,
    "trange": range,
    "derivative": _derivative,
}


class Nothing:
    """Whatever is asked of it, it gives itself and draws nothing."""

    def __call__(self, *_: Any, **__: Any) -> Nothing:
        return self

    def __getattr__(self, name: str) -> Nothing:
        if name.startswith("__") or name in ("shape", "detach", "named_parameters"):
            raise AttributeError(name)
        return self

    def __iter__(self) -> Iterator[Nothing]:
        return iter((self, self))

    __getitem__ = __setitem__ = __call__


class Base:
    """In place of a base class that could not be imported."""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass


def lacking_base(base: ast.expr) -> ast.expr:
    return _Adapter().own("Base", base)


BUILT_IN = {  # into Python 2, and into Jupyter
    **{"xrange": range, "reduce": reduce, "long": int, "unicode": str, "basestring": str},
    "display": Nothing(),
}


def add_usual_imports(parsed: Parsed) -> None:
    """For a file with no import at all, which may be an excerpt from a longer program."""
    body = parsed.tree.body
    if not any(isinstance(node, IMPORTS) for node in ast.walk(parsed.tree)):
        lacking = used(parsed.tree) - {name for statement in body for name in bound(statement)}
        parsed.supplied = [name for name in _USUAL_IMPORTS if name in lacking]
        body[:0] = ast.parse(";".join(map(_USUAL_IMPORTS.__getitem__, parsed.supplied))).body


def drawing_names(statement: ast.stmt) -> dict[str, Nothing]:
    """What an import of a plotting library binds. It is slow, and has no bearing on a verdict."""
    if not isinstance(statement, IMPORTS):
        return {}
    modules = {
        (getattr(statement, "module", None) or a.name).partition(".")[0] for a in statement.names
    }
    is_drawing = modules <= {*_DRAWING} and "*" not in bound(statement)
    return dict.fromkeys(bound(statement) if is_drawing else (), Nothing())


def adapted(statement: ast.stmt) -> ast.stmt:
    """A copy that runs as it did under NumPy 1 or Python 2, and on the processor."""
    return ast.fix_missing_locations(_Adapter().visit(copy.deepcopy(statement)))


def as_number(value: Any, holder: Any = _AN_ARRAY) -> Any:
    """NumPy 1 took an array of one entry for a number, in `float` and as an entry of an array."""
    is_single = isinstance(value, np.ndarray) and value.size == 1 and isinstance(holder, np.ndarray)
    return value.flat[0] if is_single else value


class _Adapter(ast.NodeTransformer):
    def own(self, expression: str, place: ast.AST, module: str = __name__) -> ast.expr:
        """An expression in a module's names, which need no import in the author's."""
        node = ast.parse(f"__import__({module!r}, fromlist='_').{expression}", mode="eval").body
        for part in ast.walk(node):
            ast.copy_location(part, place)
        return node

    def _number(self, value: ast.expr, *holder: ast.expr) -> ast.expr:
        return ast.copy_location(
            ast.Call(self.own("as_number", value), [value, *holder], []), value
        )

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        node.value = "cpu" if node.value in ("cuda", "cuda:0") else node.value
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        # That class is for stopping a program, as the time limits do, and is not caught as a crash.
        node.id = "Exception" if node.id == "BaseException" else node.id
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if not hasattr(node, "is_classic"):
            return node
        divide = self.own("classic_quotient", node, python_2.__name__)
        return ast.copy_location(ast.Call(divide, [node.left, node.right], []), node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr == "saved_variables" and getattr(node.value, "id", "self") != "self":
            node.attr = "saved_tensors"  # of a context, as it was called up to PyTorch 0.3
        is_old = node.attr in OLD_NUMPY and getattr(node.value, "id", "") in ("np", "numpy")
        return self.own(f"OLD_NUMPY[{node.attr!r}]", node) if is_old else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and not node.args:
            node.func.attr = _RENAMED.get(node.func.attr, node.func.attr)
        is_of_math = getattr(getattr(node.func, "value", None), "id", "") == "math"
        takes_a_number = is_of_math or getattr(node.func, "id", "") in ("float", "int")
        if takes_a_number and len(node.args) == 1 and not isinstance(node.args[0], ast.Starred):
            node.args = [self._number(node.args[0])]
        for keyword in node.keywords:
            keyword.arg = "shape" if keyword.arg == "newshape" else keyword.arg
        return node

    def visit_Assign(self, node: ast.Assign | ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        *others, target = getattr(node, "targets", None) or [node.target]  # type: ignore[union-attr]
        if isinstance(target, ast.Subscript) and not others:
            if not any(isinstance(part, ast.Call) for part in ast.walk(target.value)):
                node.value = self._number(node.value, copy.deepcopy(target.value))
        return node

    visit_AugAssign = visit_Assign
