"""What each argument might be, the likeliest first: from docstrings, usage and names."""

from __future__ import annotations

import ast
import inspect
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from proofs.checker.discover import model_names, names
from proofs.checker.inputs import objectives, usage
from proofs.checker.inputs.routines import Routine, is_own, plain_function
from proofs.checker.inputs.specs import (
    Array,
    Constant,
    Container,
    Number,
    Path,
    Spec,
    Specs,
    constant,
)
from proofs.checker.inputs.written_shapes import D, H, K, N, entry_in_doc, size_of, written_shapes
from proofs.checker.load.assignments import moves, variables_in
from proofs.checker.load.submission import Submission

_IMAGE, _FILTER = (2, D, 6, 6), (4, D, 2, 2)
TINY = 1e-5  # a default up to this is a guard, which only works while it is small


def _layout(X: Any, w: Any, b: Any, y: Array, scores: Any) -> dict[str, Array]:
    return {"X": Array(X), "w": Array(w), "b": Array(b), "y": y, "scores": Array(scores)}


# The usual ways to shape a model's arrays.
LAYOUTS = (
    _layout((N, D), (D,), (), Array((N,), "binary"), (N,)),
    _layout((N, D), (D, K), (K,), Array((N,), "index", K), (N, K)),
    _layout((N, D), (D, K), (1, K), Array((N, K), "one-hot"), (N, K)),
    _layout((N, D), (D, 1), (), Array((N, 1), "binary"), (N, 1)),
    _layout((D, N), (1, D), (1, 1), Array((1, N), "binary"), (1, N)),
    _layout((D, N), (K, D), (K, 1), Array((K, N), "column one-hot"), (K, N)),
    _layout((D, N), (D, 1), (), Array((1, N), "binary"), (1, N)),
    _layout((N, D), (K, D), (K,), Array((N,), "index", K), (N, K)),
    _layout((N, D), (D, 1), (), Array((N,), "binary"), (N, 1)),
    _layout((D,), (K, D), (K,), Array((), "index", K), (K,)),
    _layout((D, 1), (K, D), (K, 1), Array((K, 1), "column one-hot"), (K, 1)),
    _layout((D, N), (K, D), (K, 1), Array((N,), "index", K), (K, N)),
    _layout(_IMAGE, _FILTER, (4,), Array((2, 6, 6), "index", D), _IMAGE),
    _layout((2, 6, 6, D), (2, 2, D, 4), (1, 1, 1, 4), Array((2, 6, 6, D), "binary"), (2, 6, 6, D)),
)
_COUNTS = {"n": N, "d": D, "classes": K, "hidden": H, "iterations": 1, "small": 2}
Shapes = Mapping[str, Sequence[int]]


class _Sampler:
    """A data set whose every method draws an index, as for negative sampling."""

    def __call__(self, *_: Any) -> int:
        return random.randrange(D)

    def __getattr__(self, name: str) -> _Sampler:
        if (
            name.startswith("_")
            or hasattr(np.ndarray, name)
            or name in ("detach", "named_parameters")
        ):
            raise AttributeError(name)
        return self


class Hints:
    """For the arguments of one routine. `roles` and `shapes` are the user's, and are kept to."""

    def __init__(self, routine: Routine, roles: Mapping[str, Any], shapes: Shapes) -> None:
        self.routine, self.roles, self.shapes = routine, roles, shapes
        self.options, self.choices = cache(self._options), cache(self._choices)
        self.role, self._is_count = cache(self._role), cache(self._counts)
        self._keys = cache(partial(usage.keys_of, routine))
        self._attributes = cache(partial(usage.attributes_of, routine))
        self._is_index = cache(partial(usage.is_an_index, routine))

    def is_settled(self, name: str) -> bool:
        name = name.lstrip(".")
        return name in self.shapes or not isinstance(self.roles.get(name, ""), str)

    def start(self, index: int, layout: Mapping[str, Array]) -> Specs:
        """A first guess at each argument that needs a value, or whose default hides something."""
        specs: Specs = {}
        for name, parameter in self.routine.parameters.items():
            if parameter.default is parameter.empty or self._is_varied(name, parameter.default):
                specs |= self.guess((index, name), layout)
        return specs

    def _is_varied(self, name: str, default: Any) -> bool:
        if self.is_settled(name) or isinstance(default, bool):
            return self.is_settled(name) or (not default and names.asks_for_derivatives(name))
        if default is None:
            roles = ("X", "y", "l2", "l1", *"b" * (not names.is_a_start(name, default)))
            return self.role(name) in roles and not self._is_count(name)
        if isinstance(default, np.ndarray):  # the script's own data, which may be large
            return self.role(name) in ("X", "y")
        if isinstance(default, int) and self._is_count(name):
            return default > 16 or self.role(name) == "iterations"
        return isinstance(default, int | float) or "float32" in str(default)

    def guess(self, path: Path, layout: Mapping[str, Array]) -> Specs:
        return self.filled(path, self._first(path, layout), layout)

    def filled(self, path: Path, spec: Spec, layout: Mapping[str, Array]) -> Specs:
        """With a guess at each item, if it is a container."""
        specs: Specs = {path: spec}
        if spec == Container("dataset"):
            specs[(*path, "label")] = layout["y"]
        elif spec == Container("dict"):
            for key in self._keys(_name(path)):
                specs |= self.guess((*path, key), layout)
        elif spec == Container("list"):
            role = self.role(_name(path)) or "w"
            specs |= {(*path, k): self._of_layer(role, k + 1, layout) for k in range(self._depth)}
        return specs

    def _role(self, name: str) -> str | None:
        given = self.roles.get(name)
        role = given if isinstance(given, str) else model_names.any_role_of(name)
        role = role or model_names.role_of_a_word(name)
        if name[0] in "bB" and model_names.layer_of(name) and not given:
            return "b"
        others = {model_names.any_role_of(other) for other in self.routine.parameters}
        labels = [other for other in self.routine.required if names.role_of(other) == "y"]
        if name == "y" and not given and any(other[0] not in "yY" for other in labels):
            return "scores"  # beside `t` or `targets`, it is the output
        if (
            role == "w"
            and not given
            and "X" not in others
            and "y" in others
            and others & {"scores", "outputs"}
        ):
            return "weights"  # of the samples
        has_weights = any(
            model_names.any_role_of(other) == "w" for other in self.routine.parameters
        )
        is_pointwise = not (has_weights or self.routine.maker or "@" in self.routine.words)
        return (
            "scores"
            if role == "outputs" or (role == "X" and is_pointwise and not self.multiplies)
            else role
        )

    @cached_property
    def multiplies(self) -> bool:
        return bool(self.routine.words & {"dot", "matmul", "mm", "einsum", "T"}) or any(
            isinstance(node, ast.MatMult) for node in self.routine.nodes
        )

    def _first(self, path: Path, layout: Mapping[str, Array]) -> Spec:
        name = _name(path)
        role, default = self.role(name), self._default(path)
        if not isinstance(given := self.roles.get(name, ""), str):
            return constant(given)
        if name in self.routine.called_parameters:
            return next(self._functions(name), Number())
        shape = self.shapes.get(name) or self._documented(layout).get(name)
        if shape is not None and (name in self.shapes or not isinstance(default, int | float)):
            return self._of_shape(name, tuple(shape))
        if default is False or "float32" in str(default):
            return constant(default is False or _float64(default))
        if self._annotation(name) in ("bool", "<class 'bool'>"):
            return constant(False)
        if self._keys(name) or (
            path[1].startswith(".") and self._is_subscripted(name) and role in (None, "cache")
        ):
            return Container("dict")
        if role in ("w", "b") and self._depth and usage.is_listed(self.routine, name):
            return Container("list")
        if self._attributes(name) & {"get_label", "label", "get_weight"} or (
            role == "dataset" and "get_label" in self.routine.words
        ):
            return Container("dataset")
        if "append" in self._attributes(name) and role not in layout:
            return constant([])  # a history
        if "shape" in names.words(name):
            return constant(layout["X"].shape[1:] or (D,))
        if choices := self.choices(name):
            return choices[0]
        if role is None and (count := usage.listed_sizes(self.routine, name)):
            return constant([D, *(H, 4, 6)[: count - 2], K])
        if self._is_count(name):
            return self._count(name, role, layout)
        if self._is_index(name) and role != "y" and len(path) > 2:
            return Array((N,), "index", 2)
        if (
            isinstance(default, int | float)
            or self._annotation(name) == "float"
            or role in ("l2", "l1", "C", "rate", "setting")
        ):
            return _setting(default, role)
        if role == "weights" and self.routine.own_name == "calc_ders_multi":
            return Number()  # CatBoost calls it for one sample
        if role == "weights":
            return Array(layout["y"].shape, "probability")
        if role in ("w", "b") and (number := model_names.layer_of(name)):
            return self._of_layer(role, number, layout)
        if len(path) > 2 and role in (None, "scores") and not self._is_subscripted(name):
            return Number()
        if role is None and self._is_index(name):
            return Array(self._index_shape(name, layout), "index", D)
        if role is None and usage.is_looked_up(self.routine, name) and self._has_batches(layout):
            return layout["w"]
        if role in (None, "scores") and self._is_a_layer_s_input(name):
            return layout["X"]
        is_array = role in layout or self._attributes(name) or not self._is_among_arrays(name)
        return layout.get(role or "", layout["scores"]) if is_array else Number()

    def _has_batches(self, layout: Mapping[str, Array]) -> bool:
        return layout in (LAYOUTS[2], LAYOUTS[7])  # the other layouts try a single index

    def _index_shape(self, name: str, layout: Mapping[str, Array]) -> tuple[int, ...]:
        """One index; or one for each sample, and perhaps several in the last, as negatives are."""
        indices = [own for own in self.routine.required if self._is_index(own)]
        has_several = layout["y"].kind == "one-hot" and indices[1:] and indices[-1] == name
        return (N, 4)[: 1 + bool(has_several)] if self._has_batches(layout) else ()

    @cached_property
    def _depth(self) -> int:
        """The number of layers, if it multiplies by matrices such as W[0] and W[1]; or else 0."""
        items = usage.multiplied_items(self.routine)
        weights = [item for item in items if self.role(ast.unparse(item.value)) == "w"]
        return count if 1 < (count := usage.numbered(weights)) < 6 else 0

    def _is_subscripted(self, name: str) -> bool:
        return not model_names.is_plural_of_sizes(name) and usage.is_subscripted(self.routine, name)

    def _annotation(self, name: str) -> str:
        return str(getattr(self.routine.parameters.get(name), "annotation", ""))

    def _is_a_layer_s_input(self, name: str) -> bool:
        maker = self.routine.maker
        return bool(maker and maker.required and self.routine.required == [name])

    def _is_among_arrays(self, name: str) -> bool:
        """Whether it is a constructor's, or comes after enough arrays for any model."""
        order = [*self.routine.parameters, name]
        return self.routine.is_class or order.index(name) >= 3

    def _default(self, path: Path) -> Any:
        parameter = self.routine.parameters.get(path[1]) if len(path) == 2 else None
        return parameter.default if parameter else inspect.Parameter.empty

    def _count(self, name: str, role: str | None, layout: Mapping[str, Array]) -> Spec:
        if model_names.is_plural_of_sizes(name):
            return constant([H, 4] if role == "hidden" else [D, H, 4, _outputs(layout)])
        order = [n for n in self.routine.parameters if self._is_count(n)]
        usual = (D, H, K)[order.index(name) % 3] if name in order else 2
        is_single = role == "classes" and _outputs(layout) == 1
        return constant(1 if is_single else _COUNTS.get(role or "", usual))

    def _of_shape(self, name: str, shape: tuple[int, ...]) -> Array:
        role, said = self.role(name), entry_in_doc(self.routine, name)
        if role == "y" or re.search(r"(?i)\b(ind(ex|ices)|integers?)\b", said):
            if self._is_index(name) or re.search(r"(?i)\b(ind(ex|ices)|integers?)\b|< ?C", said):
                return Array(shape, "index", D)
            return Array(shape, "binary")
        return Array(shape, "mask" if "bool" in said.lower() else "real")

    def _of_layer(self, role: str, number: int, layout: Mapping[str, Array]) -> Array:
        texts = (str(getattr(n, "id", getattr(n, "value", ""))) for n in self.routine.nodes)
        numbers = (model_names.layer_of(text) or 0 for text in texts if len(text) < 12)
        depth = max(number, self._depth, *numbers)
        sizes = [D, *(H, 4, 6, 8, 2)[: depth - 1], _outputs(layout)]
        inputs, outputs = sizes[min(number, len(sizes) - 1) - 1 :][:2]
        is_by_column = layout["X"].shape[0] == D
        if role == "b":
            column = (outputs, 1)[: len(layout["X"].shape)]
            return Array(column if is_by_column else (1, outputs)[-len(layout["b"].shape) :])
        is_flipped = is_by_column or layout["w"].shape == (K, D)
        return Array((outputs, inputs) if is_flipped else (inputs, outputs))

    def _options(self, path: Path) -> list[Spec]:
        """Everything else that is worth trying there."""
        name = _name(path)
        if self.is_settled(name):
            return []
        role = self.role(name)
        found: list[Spec] = [*self.choices(name), *(self._first(path, own) for own in LAYOUTS)]
        counts = [constant(size) for size in (D, K, H, N, 2, 1, 4)]
        if name in self.routine.called_parameters:
            return [*self._functions(name)]
        if isinstance(self._default(path), bool):
            return [constant(True), constant(False)]
        found += counts if self._is_count(name) else [Number(), Array((), "index", D)]
        for other in ("y", "w", "X", "scores", "b") if role is None else (role, "y", "X", "w"):
            found += [own[other] for own in LAYOUTS[:8] if other in own]
        found += [*counts, Container("dict"), Container("dataset"), Array((N, 4, D))]
        found += [constant(v) for v in ([D, H, K], (D,), (K,), None, True, [1, 0, 2])]
        if any(isinstance(node, ast.Subscript) for node in self.routine.nodes):  # it draws indices
            is_likely = self._attributes(name) or role == "dataset"
            found.insert(1 if is_likely else len(found), constant(_Sampler()))
        return list(dict.fromkeys(found))

    def _functions(self, name: str) -> Iterator[Spec]:
        """The author's, with those first whose parameters are most like what the call gives."""
        objects, given = self.routine.submission.objects, self.routine.called_parameters[name]

        def unlikeness(function: Any) -> tuple[bool, int, int, bool]:
            taken = function.__code__.co_varnames[: function.__code__.co_argcount]
            shared = sum(own in taken or own.partition("_")[0] in taken for own in given)
            is_another = objectives.order_of(name) != objectives.order_of(function.__name__)
            is_unpacked = usage.is_unpacked_in_two(self.routine, name)
            spare, parts = abs(len(taken) - len(given)), names.parts_of(function.__name__)
            return is_another and not is_unpacked, -shared, spare, not parts

        others = (
            f for f in objects.values() if inspect.isfunction(f) and f is not self.routine.target
        )
        functions: list[Any] = sorted(others, key=unlikeness)
        if any(moves(self.routine.node)) and "y" not in map(self.role, self.routine.parameters):
            known = objectives.known_for(name, usage.is_unpacked_in_two(self.routine, name))
            functions.insert(0 if len(given) == 1 else len(functions), known)
        return map(constant, functions)

    def _choices(self, name: str) -> list[Constant]:
        """The strings that it is compared with, and the keys of a table that it picks from."""
        found = []
        for node in self.routine.nodes:
            if isinstance(node, ast.Subscript) and getattr(node.slice, "id", None) == name:
                table = self.routine.submission.space.get(ast.unparse(node.value))
                found += [*table] if isinstance(table, dict) else []
            if isinstance(node, ast.Compare):
                texts = [n.value for n in ast.walk(node) if isinstance(n, ast.Constant)]
                variables = {v.lstrip(".") for v in variables_in(node)}
                if name in variables or (name in texts and isinstance(node.left, ast.Subscript)):
                    others = (n for side in node.comparators for n in ast.walk(side))
                    found += [getattr(n, "value", None) for n in others]
        return [constant(text) for text in dict.fromkeys(t for t in found if isinstance(t, str))]

    def _counts(self, name: str) -> bool:
        parameter = self.routine.parameters.get(name)
        if parameter and isinstance(parameter.default, float):
            return False
        is_an_integer = parameter and type(parameter.default) is int
        is_a_size = (self.routine.is_maker or is_an_integer) and model_names.is_a_size(name)
        is_first = not self.routine.is_maker and name == next(iter(self.routine.parameters), "")
        is_named = self.role(name) in _COUNTS and not (is_first and len(name) == 1)
        if is_named or model_names.is_plural_of_sizes(name) or is_a_size:
            return not self._attributes(name) and not self._is_subscripted(name)
        is_annotated = self._annotation(name) == "int" and parameter and parameter.default != 0
        return bool(
            self.routine.aliases(name) & usage.counted(self.routine) or is_annotated
        ) and not self._attributes(name)

    def _documented(self, layout: Mapping[str, Array]) -> dict[str, tuple[int, ...]]:
        """The shapes that the author gives. One symbol has one size, the layout's if that fits."""
        written, sizes = written_shapes(self.routine), dict[str, int]()
        shapes: dict[str, tuple[int, ...]] = {}
        for name in sorted(written, key=lambda name: self.role(name) != "X"):
            axes = written[name]
            usual = layout.get(self.role(name) or "", Array(())).shape
            usual = usual if len(usual) == len(axes) and 1 not in usual and not sizes else ()
            if len(axes) == 4:
                is_first, is_last = (
                    all(len(s) < 4 for s in shapes.values()),
                    re.match("(n_)?[Hhf]", axes[1]),
                )
                usual = LAYOUTS[-1 if is_last else -2]["X" if is_first else "w"].shape
            shapes[name] = tuple(size_of(axis, sizes, usual[i:]) for i, axis in enumerate(axes))
        return shapes


def _instance(owner: Any) -> Spec | None:
    with suppress(Exception):
        return constant(owner())
    return None


def objects_with(submission: Submission, attribute: str) -> list[Spec]:
    """The author's functions and plain objects that have an attribute, such as activations."""
    known = [
        value
        for value in submission.space.values()
        if inspect.isclass(value) or inspect.isfunction(value)
    ]
    functions = [
        constant(f)
        for f in known
        if inspect.isfunction(f) and is_own(f) and f.__code__.co_argcount == 1
    ]
    owners = (
        c
        for c in known
        if inspect.isclass(c)
        and (f := plain_function(inspect.getattr_static(c, attribute, None)))
        and is_own(f)
    )
    return [
        *filter(None, (_instance(owner) for owner in owners)),
        *functions * (attribute == "__call__"),
    ]


def _setting(default: Any, role: str | None) -> Number:
    if role == "rate":
        return Number(1e-4)  # so that a step follows the gradient at its start
    is_number = isinstance(default, int | float) and default
    if is_number and (0 < abs(default) <= TINY or (abs(default) >= 1 and role not in ("l2", "l1"))):
        return Number(default * 1.45)  # never the default, nor under it: an exponent's domain
    return Number(TINY / 1000 if role == "setting" and not is_number else Number.size)


def _float64(default: Any) -> Any:
    return __import__(str(default).partition(".")[0]).float64 if "torch" in str(default) else float


def _outputs(layout: Mapping[str, Array]) -> int:
    return K if K in layout["scores"].shape else 1


def _name(path: Path) -> str:
    return next(key for key in reversed(path) if isinstance(key, str)).lstrip(".")
