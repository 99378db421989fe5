"""A formula's value in floating point, with generated code for each function that has any."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from derive.errors import BadInput
from derive.expr.functions import DEFINITIONS
from derive.expr.term import Syntax, Z, call, symbol
from derive.parser.ast import DERIVATIVES, base, loose_indices
from derive.printing.statement_echo import shown
from numeric.eval.floats import operate
from proofs.lessons.builtins import SIZES, Builtin
from proofs.lessons.scope import TheoremScope

# A value by name. Sizes are among them, and an index's value is under "#" and its letter.
Names = Mapping[str, Any]
Codes = Callable[[str], Any]  # a catalogue loss's generated module

_FAR = 2.0**40  # stands for infinity in a limit
_STEP = 2.0**-13  # of a central difference, which then errs by about 1e-8
_OF_ARRAYS: dict[str, Callable[..., Any]] = {
    "norm1": lambda a: np.abs(a).sum(),
    "norm2": lambda a: np.linalg.norm(a),
    "total": np.sum,
    "mean": np.mean,
    "trace": np.trace,
    "diag": np.diag,
    "softmax": lambda a: np.exp(a - a.max()) / np.exp(a - a.max()).sum(),
}


class _RowVector(np.ndarray):
    """A transposed vector."""


class LessonEvaluator:
    def __init__(self, scope: TheoremScope, codes: Codes) -> None:
        self.scope, self.codes = scope, codes
        self.called: set[str] = set()  # the generated functions

    def each_index(self, term: Syntax, names: Names) -> Iterator[Names]:
        """The names, with each value of the indices that no sum binds."""
        letters = sorted(letter.value for letter in loose_indices(term))
        for values in product(*(range(names[SIZES[letter]]) for letter in letters)):
            yield {**names, **{f"#{k}": value for k, value in zip(letters, values, strict=True)}}

    def holds(self, condition: Syntax, names: Names, slack: float, strict: bool = False) -> bool:
        """Whether a condition holds for all its indices, within a relative gap of `slack`.

        Rounding can make a strict inequality an equality, which fails only if `strict`.
        """
        return all(
            self.holds_at(condition, own, slack, strict)
            for own in self.each_index(condition, names)
        )

    def holds_at(self, condition: Syntax, names: Names, slack: float, strict: bool = False) -> bool:
        if condition.op in ("and", "or"):
            truths = (self.holds_at(part, names, slack, strict) for part in condition.args)
            return all(truths) if condition.op == "and" else any(truths)
        left, right = (self(side, names) for side in condition.args)
        gap = np.where(left == right, 0, left - right)
        room = slack * np.nan_to_num(1 + np.abs(left) + np.abs(right), posinf=1)
        if condition.op == "!=":
            return bool(np.any(np.abs(gap) > room if strict else ~np.isnan(gap)))
        if condition.op == "==":
            return bool(np.all(np.abs(gap) <= room))
        gap = -gap if condition.op[0] == "<" else gap
        return bool(np.all(gap > room if strict and len(condition.op) == 1 else gap >= -room))

    def __call__(self, term: Syntax, names: Names) -> Any:
        match term:
            case Syntax("sym" | "sub"):
                return self._named(
                    base(term), [names[f"#{k.value}"] for k in term.args[1:]], names, term
                )
            case Syntax("pick", (array, *letters)):
                return self(array, names)[tuple(names[f"#{k.value}"] for k in letters)]
            case Syntax("apply", (name, *arguments)):
                return self._applied(term, base(name), [self(a, names) for a in arguments], names)
            case Syntax("Sum" | "Prod", (body, letter, _, size)):
                values = (
                    self(body, {**names, f"#{letter.value}": k}) for k in range(names[size.value])
                )
                return reduce(operator.add if term.op == "Sum" else operator.mul, values)
            case Syntax("mul", factors):
                return reduce(_times, (self(f, names) for f in factors if f.op != "times"))
            case Syntax("transpose", (a,)):
                return _transposed(self(a, names))
            case Syntax(op, (body, variable)) if op in DERIVATIVES:
                return self._derivative(op, body, variable, names)
            case Syntax("lim", (body, variable, point)):
                place = self(point, names)
                near = (
                    np.sign(place) * _FAR
                    if np.isinf(place)
                    else place + (term.value or 1) / _FAR**0.6
                )
                value = self(body, {**names, variable.value: near})
                return np.where(np.abs(value) > _FAR**0.5, np.copysign(np.inf, value), value)[()]
            case Syntax("sigmoid", (a,)):
                return self(Syntax("apply", (symbol("sigma"), a), 0), names)
            case Syntax(op, (a,)) if op in _OF_ARRAYS:
                return _OF_ARRAYS[op](self(a, names))
        if (result := operate(term, lambda part: self(part, names))) is None:
            raise BadInput(f"a lesson cannot compute {shown(term)}")
        return result

    def _named(self, name: str, indices: list[int], names: Names, term: Syntax) -> Any:
        definition = self.scope.used.get(name)
        if name == "delta" and len(indices) == 2:
            return np.float64(indices[0] == indices[1])
        if (
            indices
            and SIZES[term.args[1].value] == "n"
            and self.scope.shapes.get(name.upper()) == "nd"
        ):
            return self(symbol(name.upper()), names)[tuple(indices)]
        if name in names or not definition:
            array = np.eye(names["d"]) if name == "I" else names[name]
        elif letters := [f"#{k.value}" for k in definition.head.args[1:]]:
            if len(indices) == len(letters):
                return self(definition.body, {**names, **dict(zip(letters, indices, strict=True))})
            size = names[SIZES[letters[len(indices)][1:]]]
            return np.array(
                [self._named(name, [*indices, k], names, definition.head) for k in range(size)]
            )
        else:
            array = self(definition.body, names)
        return array[tuple(indices)] if indices else array

    def _applied(self, term: Syntax, name: str, arguments: list[Any], names: Names) -> Any:
        if term.value:  # primes
            (place,), less = arguments, Syntax("apply", term.args, term.value - 1)
            return _central_difference(lambda z: self._applied(less, name, [z], names), place)
        if entry := self.scope.generated.get(name):
            return self._generated(entry, 0, arguments, names)
        if definition := self.scope.used.get(name):
            bound = dict(zip(map(base, definition.parameters), arguments, strict=True))
            return self(definition.body, {**names, **bound})
        if name in DEFINITIONS:  # such as Φ
            return self(call(name, Z), {**names, "z": arguments[0]})
        return names[shown(term)]  # a function that is not defined may have any values

    def _generated(self, entry: Builtin, order: int, arguments: list[Any], names: Names) -> Any:
        def named(name: str) -> Any:
            return self(symbol(name), names)

        function = entry.functions[order]
        self.called.add(function)
        keywords = {keyword: named(name) for keyword, name in entry.keywords.items()}
        inputs, module = entry.inputs(named, *arguments), self.codes(entry.loss)
        try:
            result = getattr(module, function)(*inputs, **keywords)
        except ValueError as error:
            raise BadInput(f"the generated {function} needs a condition: {error}") from None
        if function == "predict":
            return np.reshape(result, np.shape(arguments[0]))[()]
        return (
            result[0]
            if function == "gradient"
            else result[:-1, :-1]
            if function == "hessian"
            else result
        )

    def _derivative(self, op: str, body: Syntax, variable: Syntax, names: Names) -> Any:
        order = 1 + (op == "hessian")
        inner, twice = body, body.op == "diff" and body.args[1] is variable
        if twice:
            inner, order = body.args[0], order + 1
        if inner.op == "apply" and (entry := self.scope.generated.get(base(inner))):
            first, *others = inner.args[1:]
            if (
                first is variable
                and order < len(entry.functions)
                and base(first) not in map(base, self.scope.free(*others))
            ):
                return self._generated(
                    entry, order, [self(a, names) for a in inner.args[1:]], names
                )
        body = call("gradient", body, variable) if op == "hessian" else body
        array = np.array(self(symbol(base(variable)), names), float)

        def along(place: tuple[int, ...]) -> Any:
            def moved(value: float) -> Any:
                changed = array.copy()
                changed[place] = value
                return self(body, {**names, base(variable): changed[()]})

            return _central_difference(moved, array[place])

        chosen = tuple(names[f"#{k.value}"] for k in variable.args[1:])
        return (
            along(chosen)
            if len(chosen) == array.ndim
            else np.array([along((k,)) for k in range(len(array))])
        )


def _central_difference(function: Callable[[Any], Any], place: Any) -> Any:
    return (function(place + _STEP) - function(place - _STEP)) / (2 * _STEP)


def _transposed(value: Any) -> Any:
    if np.ndim(value) != 1:
        return np.transpose(value)
    return value.view(np.ndarray if isinstance(value, _RowVector) else _RowVector)


def _times(left: Any, right: Any) -> Any:
    is_row = isinstance(left, _RowVector)
    if not (np.ndim(left) and np.ndim(right)):
        return left * right
    if left.ndim == 1 and not is_row:
        return np.outer(left, np.asarray(right)) if isinstance(right, _RowVector) else left * right
    result = np.asarray(left) @ np.asarray(right)
    return result.view(_RowVector) if is_row and result.ndim else result
