"""Alters one expression of a forward pass, to find what a wrong backward pass differentiates.

An expression that is held at its value cuts a path of the chain rule. One that is replaced by its
tangent line, with another function's derivative, swaps an activation.
"""

from __future__ import annotations

import ast
import copy
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

import numpy as np

from proofs.checker.consistency.rewriting import HOOK, rewritten
from proofs.checker.consistency.trials import Trial
from proofs.checker.inputs.specs import as_array
from proofs.checker.load.assignments import variables_in

_SECONDS = 1.0


def _sigmoid_derivative(z: Any) -> Any:
    return 0.25 / np.cosh(z / 2) ** 2


# Each from an activation's input z and its output a.
_DERIVATIVES: dict[str, Callable[[Any, Any], Any]] = {
    "1": lambda z, a: 1 + 0 * z,
    "the sigmoid's": lambda z, a: _sigmoid_derivative(z),
    "tanh's": lambda z, a: 1 - np.tanh(z) ** 2,
    "the ReLU's": lambda z, a: 1.0 * (z > 0),
    "the sigmoid's, a(1 - a)": lambda z, a: a * (1 - a),
    "tanh's, 1 - a²": lambda z, a: 1 - a**2,
    "the sigmoid's at the output in place of the input": lambda z, a: _sigmoid_derivative(a),
    "tanh's at the output in place of the input": lambda z, a: 1 - np.tanh(a) ** 2,
    "z(1 - z), with the input in place of the output": lambda z, a: z * (1 - z),
    "1 - z², with the input in place of the output": lambda z, a: 1 - z**2,
    "the output itself": lambda z, a: a,
}


def alterations(
    trial: Trial, seed: int, is_reproduced: Callable[[int], bool]
) -> Iterator[tuple[str, str]]:
    """The name and the wording of each under which the claim is right."""
    deadline = time.process_time() + _SECONDS
    with _tapped(trial) as taps:
        trial.outputs(trial.point(seed), seed)
        taps.is_recording = False
        changes = [(k, text) for k in taps.activations() for text in _DERIVATIVES]
        for site, derivative in (*changes, *((k, "") for k in reversed(taps.seen))):
            taps.site, taps.derivative = site, derivative
            if time.process_time() > deadline:
                return
            if is_reproduced(seed):
                code, line = taps.sites[taps.site]
                what = f"{code} ({trial.routine.submission.parsed.place(line)})" if line else code
                if taps.derivative:
                    yield (
                        "wrong-activation",
                        f"takes the derivative of {what} to be {taps.derivative}",
                    )
                else:
                    yield (
                        "missing-path",
                        f"misses a path of the chain rule: it treats {what} as a constant",
                    )


class _Taps(ast.NodeTransformer):
    def __init__(self) -> None:
        self.sites: list[tuple[str, int]] = []
        self.seen: dict[int, list[tuple[Any, Any]]] = defaultdict(list)
        self.is_recording, self.is_in_the_file, self.turn = True, True, 0
        self.site, self.derivative = -1, ""  # with no derivative, the site is held constant
        self.variables: set[str] = set()

    def __call__(self, site: int, value: Any, argument: Any = None) -> Any:
        if self.is_recording and str(getattr(as_array(value), "dtype", "")) == "float64":
            self.seen[site].append((copy.deepcopy(value), copy.deepcopy(argument)))
        if self.is_recording or site != self.site:
            return value
        a, z = self.seen[site][self.turn % len(self.seen[site])]
        self.turn += 1
        return (
            a + _DERIVATIVES[self.derivative](z, a) * (argument - z)
            if self.derivative
            else copy.deepcopy(a)
        )

    def activations(self) -> list[int]:
        return [
            k
            for k, ((a, z), *_) in self.seen.items()
            if isinstance(z, np.ndarray) and np.shape(a) == z.shape
        ]

    def _tap(self, original: ast.expr, node: ast.expr, *argument: ast.expr) -> ast.expr:
        self.sites.append((ast.unparse(original)[:60], original.lineno * self.is_in_the_file))
        number = ast.Constant(len(self.sites) - 1)
        return ast.copy_location(
            ast.Call(ast.Name(HOOK, ast.Load()), [number, node, *argument], []), node
        )

    def visit(self, node: Any) -> Any:
        if not isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.BinOp):
            is_target = not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
            return node if is_target else self.generic_visit(node)
        used = {name for name in variables_in(node) if name in self.variables or name[0] == "."}
        if isinstance(node, ast.Name) or (
            isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"
        ):
            return self._tap(node, node) if used and isinstance(node.ctx, ast.Load) else node
        original, node = copy.deepcopy(node), self.generic_visit(node)
        if isinstance(original, ast.Call):
            arguments = [a for a in original.args if variables_in(a) & used]
            return (
                self._tap(original, node, *arguments)
                if len(arguments) == 1 and not isinstance(arguments[0], ast.Starred)
                else node
            )
        if isinstance(original, ast.BinOp) and len(used) == 1:
            return self._tap(
                original,
                node,
                ast.parse(
                    name.replace(".", "self.") if (name := used.pop()) else "", mode="eval"
                ).body,
            )
        return node


class _Forgetful(dict[Any, Any]):
    def __contains__(self, _: object) -> bool:
        return False


@contextmanager
def _tapped(trial: Trial) -> Iterator[_Taps]:
    taps, routines = _Taps(), trial.experiment.routines[: trial.forward + 1]
    functions = [f for routine in routines if not routine.is_class for f in routine.reached]
    submission, changes = trial.routine.submission, trial.changes

    def tapped(statement: ast.stmt, code: CodeType) -> ast.stmt:
        taps.variables = {*code.co_varnames} - {"self", "ctx"}
        taps.is_in_the_file = code.co_filename == submission.path
        return taps.visit(statement)

    try:
        trial.changes = _Forgetful()
        with rewritten(functions, submission, tapped, taps):
            yield taps
    finally:
        trial.changes = changes
