"""Finds inputs for a forward computation, and joins it to what may be its derivative."""

from __future__ import annotations

import ast
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import pairwise, permutations, product
from typing import Any

import numpy as np

from proofs.checker.consistency.purpose import claims_a_derivative, has_rules, is_a_hessian, wholes
from proofs.checker.consistency.trials import returned
from proofs.checker.demands import Demands
from proofs.checker.discover import names
from proofs.checker.inputs.earlier_calls import UNRELATED, candidates, kept_results, label
from proofs.checker.inputs.experiment import Experiment, Failure, Run, leaves
from proofs.checker.inputs.hints import LAYOUTS, D, H, Hints, K, N
from proofs.checker.inputs.moves import fitting_layouts, wirings
from proofs.checker.inputs.recorded import recorded_calls
from proofs.checker.inputs.repair_search import Search
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import (
    CONTINUOUS,
    GLOBALS,
    Array,
    Number,
    Result,
    Same,
    Spec,
    Specs,
    Upstream,
    as_array,
    constant,
    described,
)
from proofs.checker.inputs.written_shapes import written_shapes
from proofs.checker.load import script_loops
from proofs.checker.load.stand_ins import ACTIVATIONS
from proofs.checker.load.submission import Submission

_KEPT = 5  # ways of calling a forward computation
_OF_MATRICES = {"T", "transpose", "multiply"}


@dataclass
class Forward:
    """The ways found to run a routine, or a model and then its cost."""

    runs: list[tuple[Experiment, Run]] = field(default_factory=list)
    search: Search | None = None

    @property
    def gives_a_number(self) -> bool:
        """Whether one of its results may be a loss."""
        return any(a.size == 1 for e, run in self.runs for _, a in returned(run, e.last, 1))


class Partners:
    def __init__(
        self, submission: Submission, routines: Sequence[Routine], demands: Demands
    ) -> None:
        self.submission, self.routines, self.roles = submission, routines, demands.arguments
        self.hints = cache(lambda routine: Hints(routine, demands.arguments, demands.shapes))
        self._patience = 4 if any(r.library == "jax" for r in routines) else 1  # it compiles
        self.changes: dict[Any, Any] = {}  # of forward computations, which many trials share
        self.deadline = math.inf
        self._known: list[Specs] = []  # a name that suits one routine may suit the others
        self._proven: list[Experiment] = []
        self._forwards: dict[tuple[Routine, ...], Forward] = {}

    def search(self, starts: Iterator[Experiment], tries: int, **options: object) -> Search:
        seconds = min((0.1 + tries / 900) * self._patience, self.deadline - time.process_time())
        return Search(starts, self.hints, tries, seconds, lambda: self._made, **options)  # type: ignore[arg-type]

    def forward(self, *chain: Routine, tries: int = 900) -> Forward:
        known = self._forwards.get(chain)
        if known and (known.runs or not known.search or known.search.tries >= tries):
            return known
        starts = (
            self.joined(self.forward(*chain[:-1]), chain[-1])
            if chain[1:]
            else self.starts(chain[0])
        )
        found = self._forwards[chain] = Forward(search=(search := self.search(starts, tries)))
        partial: list[tuple[Experiment, Run]] = []
        for experiment, run in search:
            arrays = [a for _, a in returned(run, experiment.last, 1)]
            arrays = arrays or [as_array(run.result(p)) for p in kept_results(run, experiment.last)]
            result = run.results[-1]
            results = len(result) if isinstance(result, tuple | list) else 1
            is_whole = results >= chain[-1].most_results
            is_whole = is_whole and not all(a.size > 1 and np.all(a == 1) for a in arrays)
            if (
                arrays and not is_whole
            ):  # a flag or a label of None cut it short, or it has one class
                partial += [(experiment, run)] * all(np.isfinite(array).all() for array in arrays)
                search.rank = (-1,)
                if search.runs > 60:
                    break
            elif arrays and all(np.isfinite(array).all() for array in arrays):
                found.runs.append((experiment, run))
                search.rank, search.tries = (1,), min(search.tries, search.tried + 12)
            elif search.runs > 30 or (result is None and not arrays and search.runs > 3):
                break
            elif not arrays:
                search.rank = (-1,)
            if len(found.runs) >= (
                1 if experiment.library == "jax" else _KEPT
            ):  # it compiles for each
                break
        if "loss" in names.parts_of(chain[-1].own_name) and not found.gives_a_number:
            found.runs[:0] = [own for e, _ in found.runs[:1] for own in _with_a_setting(e)]
        for experiment, _ in found.runs[:1] if len(chain) == 1 else ():
            self._known.append(
                {p[1:]: s for p, s in experiment.specs.items() if p[0] == experiment.last}
            )
        found.runs = found.runs or partial[:_KEPT]
        return found

    def remember(self, agreeing: Experiment, forward: int) -> None:
        """Inputs on which a derivative agrees are the first to try for the rest of the file."""
        specs = {path: spec for path, spec in agreeing.specs.items() if path[0] <= forward}
        own = Experiment(agreeing.steps[: forward + 1], specs, agreeing.strangeness)
        self._proven.append(agreeing)
        if known := self._forwards.get(tuple(r for r in own.routines if not r.is_maker)):
            with suppress(Failure):
                others = [pair for pair in known.runs if pair[0].key != own.key]
                known.runs = [(own, own.run(own.values(0))), *others]

    def searched(self, routine: Routine) -> Search | None:
        return self._forwards.get((routine,), Forward()).search

    def starts(self, routine: Routine) -> Iterator[Experiment]:
        """From the names, in each usual layout; from the file's own calls; in any order."""
        blank = Experiment().then(routine)
        flags = [name for name, p in routine.parameters.items() if p.default is False]
        raised: Specs = {
            (blank.last, name): constant(True) for name in flags * (routine.most_results > 1)
        }
        made = blank.changed(self._filled(blank, 0, LAYOUTS[1]))
        if script_loops.is_one(routine.name):  # its only call says more than its names do
            yield from self._as_recorded(made)
        yield from (own.changed(raised) for own in self._as_proven(made))
        unknown = [*map(self.hints(routine).role, routine.required)].count(None)
        yield from self._for_each_feature(made) if has_rules(routine) else ()
        if unknown > 2 and self.hints(routine).multiplies and not written_shapes(routine):
            yield from (own.changed(raised) for own in self.rearranged(made))
        for layout in LAYOUTS if _takes_images(routine) else LAYOUTS[:-2]:
            yield (usual := blank.changed(self._filled(blank, 0, layout)))
            yield usual.changed(raised)
        positive = LAYOUTS[0] | {"y": replace(LAYOUTS[0]["y"], kind="probability")}
        yield blank.changed(self._filled(blank, 0, positive))  # a loss may divide by its labels
        for layout in (LAYOUTS[3], LAYOUTS[4]) if _multiplies_by_star(routine) else ():
            matrices = {role: replace(array, is_matrix=True) for role, array in layout.items()}
            yield blank.changed(self._filled(blank, 0, matrices))
        yield from self._unrolled(made)
        yield from self._as_recorded(made)
        for known in self._known + [specs for calls in self._calls.values() for specs in calls]:
            shared = {
                (blank.last, *p): s
                for p, s in known.items()
                if p[0] in routine.required and not self.hints(routine).is_settled(p[0])
                if p[0] not in written_shapes(routine)
            }
            yield from [made.changed(self._varied(shared, made))] * (len(shared) > 1)
        yield from self.rearranged(made) if unknown else ()

    def _as_proven(self, usual: Experiment) -> Iterator[Experiment]:
        """With the inputs of what it calls, or of its own object, where those have agreed."""
        routine = usual.routines[-1]
        for proven in (e for e in self._proven if any(map(routine.calls, e.routines))):
            has_its_maker = routine.maker is proven.routines[0]
            specs = {p: s for p, s in proven.specs.items() if has_its_maker and p[0] == 0}
            for name in (n for n in routine.required if not self.hints(routine).is_settled(n)):
                named = (p for p in proven.specs if p[0] >= 0 and p[1] in routine.aliases(name))
                for path in named:
                    spec = proven.specs[path]
                    spec = proven.specs[spec.path] if isinstance(spec, Same) else spec
                    if not isinstance(spec, Same | Result | Upstream):
                        specs[usual.last, name, *path[2:]] = spec
            yield from [usual.changed(specs, proven.strangeness)] * (len(specs) > 1)

    def _for_each_feature(self, usual: Experiment) -> Iterator[Experiment]:
        """With a number for each feature in the arrays after the first, as a layer's scales are."""
        hints = self.hints(usual.routines[-1])
        paths = [p for p, s in usual.specs.items() if isinstance(s, Array) and len(p) == 2]
        is_free = not any(hints.role(p[1]) == "y" or hints.is_settled(p[1]) for p in paths)
        if paths[2:] and is_free and not hints.multiplies:
            yield usual.changed(dict.fromkeys(paths, Array((D,))) | {paths[0]: Array((N, D))})

    def _as_recorded(self, usual: Experiment) -> Iterator[Experiment]:
        """With the arguments of the file's own first calls."""
        for number in (-1, 0):
            specs: Specs = {}
            for index, own in enumerate(usual.routines):
                calls = self._calls.get(getattr(own.function, "__qualname__", ""), [{}])
                specs |= {
                    (index, *path): spec
                    for path, spec in calls[number].items()
                    if not self.hints(own).is_settled(path[0])
                }
            yield usual.changed(self._varied(specs, usual))

    def rearranged(self, experiment: Experiment) -> Iterator[Experiment]:
        """With the arguments in every order of the usual roles, whatever their names suggest."""
        free = [
            path
            for path, spec in experiment.specs.items()
            if len(path) == 2 and path[0] >= 0 and isinstance(spec, Array | Number)
            if spec != Array((), "index", D)
            if path[1] in experiment.routines[path[0]].required or path[1].startswith(".")
            if not self.hints(experiment.routines[path[0]]).is_settled(path[1])
        ]
        for layout in LAYOUTS[:4] if len(free) <= 5 else ():
            for kind in dict.fromkeys([layout["y"].kind, "signs"][: 1 + (layout is LAYOUTS[0])]):
                y = replace(layout["y"], kind=kind)
                pools: list[list[Spec]] = [
                    [layout["w"], layout["X"], y, Number(), layout["b"]],
                    [layout["scores"], y, Number(), Number()],
                    [layout["X"], layout["w"], layout["b"]],
                ]
                for order in dict.fromkeys(
                    o for pool in pools for o in permutations(pool[: max(len(free), 2)], len(free))
                ):
                    yield replace(experiment, strangeness=1).changed(
                        dict(zip(free, order, strict=True))
                    )

    def rewired(self, experiment: Experiment) -> Iterator[Experiment]:
        """With an argument of the last call taken from elsewhere, such as the output."""
        with suppress(Failure):
            run = experiment.run(experiment.values(0), experiment.last - 1)
            for name in experiment.routines[-1].required:
                path = (experiment.last, name)
                yield from (
                    experiment.changed({path: wire})
                    for _, wire in wirings(experiment, run, path)[:6]
                )

    def _unrolled(self, experiment: Experiment) -> Iterator[Experiment]:
        """With the weights of layers of the given sizes in one vector, with biases and without."""
        specs, routine = experiment.specs, experiment.routines[-1]
        values = [getattr(spec, "value", None) for spec in specs.values()]
        lists = (v for v in values if isinstance(v, list) and {*map(type, v)} == {int})
        sizes = next(lists, [value for value in values if type(value) is int])
        for path in (p for p in specs if len(p) == 2 and self.hints(routine).role(p[1]) == "w"):
            for bias in (1, 0) if len(sizes) > 2 else ():
                length = sum((inputs + bias) * outputs for inputs, outputs in pairwise(sizes))
                yield experiment.changed({path: Array((length,))})

    def _varied(self, recorded: Specs, usual: Experiment) -> Specs:
        """A setting of 0 hides what it multiplies, and a long step leaves the gradient."""
        return {
            p: s
            for p, s in recorded.items()
            if p not in usual.specs
            or not (getattr(s, "value", 1) == 0 or names.any_role_of(str(p[-1])) == "rate")
        }

    def _filled(self, experiment: Experiment, first: int, layout: dict) -> Specs:
        specs: Specs = {}
        for index, routine in list(enumerate(experiment.routines))[first:]:
            specs |= self.hints(routine).start(index, layout)
            for name in routine.words & routine.submission.sizes.keys():
                specs |= self.hints(routine).guess((GLOBALS, name), layout)
        return specs

    def joined(self, forward: Forward, routine: Routine) -> Iterator[Experiment]:
        """Each way to run the forward computation, with a call that takes what it can from it."""
        for is_by_position in (False, True):
            for experiment, run in forward.runs:
                longer = experiment.then(routine)
                fresh = self._filled(
                    longer, experiment.last + 1, dict(fitting_layouts(experiment)[0])
                )
                fresh |= _namesakes(experiment, routine)
                wired = longer.changed(fresh).changed(self._wires(longer, run, is_by_position))
                yield from [wired, *self._with_labels_like_outputs(wired, run)]

    def _with_labels_like_outputs(self, experiment: Experiment, run: Run) -> Iterator[Experiment]:
        """A model that fixes its own number of outputs fixes the shape of the labels."""
        hints, last = self.hints(experiment.routines[-1]), experiment.last
        _, output = next(returned(run, run.experiment.last, 1), (None, np.zeros(())))
        for name in experiment.routines[-1].required if output.ndim == 2 else ():
            spec = experiment.specs.get((last, name))
            if isinstance(spec, Array) and hints.role(name) == "y" and not hints.is_settled(name):
                axes = {"one-hot": 1, "column one-hot": 0}
                kinds = (k for k, axis in axes.items() if np.allclose(output.sum(axis), 1))
                yield experiment.changed({(last, name): Array(output.shape, next(kinds, "binary"))})

    def _wires(self, experiment: Experiment, run: Run, is_by_position: bool) -> Specs:
        routine, index = experiment.routines[-1], experiment.last
        hints, wires = self.hints(routine), dict[tuple, object]()
        options = [
            (cost, (index, name), spec)
            for name in routine.parameters
            for cost, spec in candidates(experiment, run, (index, name))
            if cost < UNRELATED
            or (name in routine.required and hints.role(name) not in ("y", "rate", "l2"))
            if name in routine.required or cost < 0.7
        ]
        if {"outputs", "scores"} & {*map(hints.role, routine.required)}:  # so y is no output
            options = [o for o in options if hints.role(o[1][1]) != "y" or isinstance(o[2], Same)]
        if is_by_position:
            options = [
                (cost - UNRELATED * isinstance(spec, Same), p, spec) for cost, p, spec in options
            ]
        for _, path, spec in sorted(options, key=lambda option: option[0]):
            if path not in wires and spec not in wires.values():
                wires[path] = spec
        return wires  # type: ignore[return-value]

    @cached_property
    def _calls(self) -> dict[str, list[Specs]]:
        return recorded_calls(self.submission, self.routines)

    @cached_property
    def _made(self) -> list[Specs]:
        """The collections of weights that the file's own functions build from sizes alone."""
        found: list[Specs] = []
        for routine in self.routines:
            if (
                routine.maker
                or not 0 < len(routine.required) <= 4
                or routine.reached[2:]
                or not routine.words & {"randn", "rand", "zeros", "normal", "uniform"}
            ):
                continue
            count, blank = len(routine.required), Experiment().then(routine)
            for last in (1, K):
                sizes = [*(D, H, 4)[: count - 1], last]
                for values in ([[D, H, 4, last], *sizes[1:]], sizes, [D, *sizes[1:]]):
                    specs: Specs = {
                        (0, n): constant(v) for n, v in zip(routine.required, values, strict=False)
                    }
                    with suppress(Failure):
                        result = blank.changed(specs).run({}).results[0]
                        if isinstance(result, dict | list) and len(list(leaves(result, ()))) > 1:
                            made = {
                                p: Array(s.shape) if isinstance(s, Array) else s
                                for p, s in described(result, ())
                            }
                            found += [made] * (made not in found)
                            break
        return found

    @cached_property
    def activations(self) -> list[Routine]:
        """For a derivative whose function is imported."""
        return [Routine(f"the usual {name}", f, self.submission) for name, f in ACTIVATIONS.items()]

    def likely(self, derivative: Routine) -> list[Routine]:
        """The routines that it may be the derivative of, the likeliest first."""
        is_named = claims_a_derivative(derivative)
        others = [
            other
            for other in self.routines
            if other is not derivative and other.computes and not other.calls(derivative)
            if not names.trains(other.own_name) or names.claims_a_value(other.own_name)
            if names.may_differentiate(derivative.own_name, other.own_name)
            if other.maker in (None, derivative.maker)
            if is_named or not wholes(other, self.routines)
            if is_a_hessian(derivative) or not _gives_only_derivatives(other)
        ]
        return sorted(others, key=lambda other: -affinity(derivative, other, self.routines))


def _gives_only_derivatives(routine: Routine) -> bool:
    """As a booster's objective does."""
    results = [label(routine, (k,)) for k in range(routine.most_results)]
    return len(results) > 1 and all(map(names.claims_a_derivative, results))


def _namesakes(forward: Experiment, routine: Routine) -> Specs:
    """A global that the script left unset stands for the forward pass's argument of that name."""
    submission = routine.submission
    unset = (routine.words & {*submission.variables}) - submission.space.keys()
    arguments = (path for path in forward.specs if len(path) == 2 and path[0] >= 0)
    return {(GLOBALS, path[1]): Same(path) for path in arguments if path[1] in unset}


def with_other_labels(experiment: Experiment) -> Iterator[Experiment]:
    """With the labels in each other coding. Code is seldom right for all, and need not be."""
    for path, spec in experiment.specs.items():
        if isinstance(spec, Array) and spec.kind not in CONTINUOUS and spec.shape:
            kinds = ["signs", "binary", "real", "one-hot"][
                : 3 + (min(spec.shape) > 1 < len(spec.shape))
            ]
            yield from (
                experiment.changed({path: Array(spec.shape, k)}) for k in kinds if k != spec.kind
            )


def with_copies_of_a_sample(experiment: Experiment) -> Iterator[Experiment]:
    """With all samples alike, so that it does not matter which of them the code draws."""
    arrays = {p: s for p, s in experiment.specs.items() if isinstance(s, Array) and s.shape}
    roles = {path: names.any_role_of(str(path[-1]).lstrip(".")) for path in arrays}
    data = {path: spec for path, spec in arrays.items() if roles[path] in ("X", "y")}
    if {"X", "y"} <= {*roles.values()}:
        for count in set.intersection(*({*spec.shape} for spec in data.values())) - {1}:
            alike = {p: replace(s, alike_along=s.shape.index(count)) for p, s in data.items()}
            yield experiment.changed({**alike})


def _with_a_setting(experiment: Experiment) -> Iterator[tuple[Experiment, Run]]:
    """The runs in which a loss is one number, since an argument of no known name is one too."""
    for path, spec in experiment.specs.items():
        if len(path) == 2 and isinstance(spec, Array) and not names.any_role_of(path[1]):
            with suppress(Failure):
                other = experiment.changed({path: Number()})
                if (own := Forward([(other, other.run(other.values(0)))])).gives_a_number:
                    yield from own.runs


def with_several_outputs(experiment: Experiment) -> Iterator[Experiment]:
    """With a row for each sample, where flat scores and labels may have been taken for one."""
    arrays = {p: s for p, s in experiment.specs.items() if isinstance(s, Array) and s.shape}
    if len(arrays) == 2 and all(spec.shape == (N,) for spec in arrays.values()):
        kinds = {"binary": "one-hot", "probability": "simplex"}
        yield experiment.changed(
            {p: Array((N, K), kinds.get(s.kind, s.kind)) for p, s in arrays.items()}
        )


def with_one_hot_labels(experiment: Experiment) -> Iterator[Experiment]:
    """With labels shaped like a matrix of scores that they were only broadcast against."""
    arrays = {p: s for p, s in experiment.specs.items() if isinstance(s, Array) and s.shape}
    shapes = {s.shape for s in arrays.values() if len(s.shape) == 2 and min(s.shape) > 1}
    for path, spec in arrays.items():
        if spec.kind in ("binary", "signs") and len(arrays) == 2:
            for shape, kind in product(shapes - {spec.shape}, ("one-hot", "column one-hot")):
                yield experiment.changed({path: Array(shape, kind)})


def _multiplies_by_star(routine: Routine) -> bool:
    """Whether it may count on `np.matrix`, since it transposes and has no other matrix product."""
    products = routine.words & {"dot", "matmul", "einsum", "mat", "matrix", "asmatrix"}
    has_product = products or any(isinstance(node, ast.MatMult) for node in routine.nodes)
    return routine.library == "numpy" and not has_product and bool(routine.words & _OF_MATRICES)


def _takes_images(routine: Routine) -> bool:
    """Whether its code speaks of a third or a fourth axis."""
    tuples = (n for n in routine.nodes if isinstance(n, ast.Tuple) and len(n.elts) == 4)
    numbers = (n.value for n in routine.nodes if isinstance(n, ast.Constant))
    return any(tuples) or 3 in numbers or routine.library == "torch"


def affinity(derivative: Routine, forward: Routine, routines: Sequence[Routine]) -> float:
    """How much suggests that the two belong together."""
    own, other = names.subject_of(derivative.own_name), names.subject_of(forward.own_name)
    takes, gives = set(derivative.parameters), set(forward.parameters)
    wants_gradient = "hessian" in names.parts_of(derivative.own_name)
    is_a_derivative = names.claims_a_derivative(
        forward.own_name
    ) and not derivative.own_name.startswith(forward.own_name)
    is_a_pass = "back" in derivative.own_name.lower() and "forward" in forward.own_name.lower()
    kept = {node.attr for node in derivative.nodes if isinstance(node, ast.Attribute)}
    return (
        3 * (derivative.maker is not None and derivative.maker is forward.maker)
        + 4 * (len(own & other) + 0.1) / (len(own | other) + 0.1)
        + 2 * len(takes & gives) / max(len(takes | gives), 1)
        + 2 * names.claims_a_value(forward.own_name)
        + (3 if wants_gradient else -4) * is_a_derivative
        + is_a_pass
        + any(name[1:] in kept for name in forward.stored)
        + (len(takes) == len(gives)) / 2
        - 2
        * (names.has_another_job(forward.own_name) and not names.claims_a_value(forward.own_name))
        + 1 / (1 + abs(routines.index(derivative) - routines.index(forward) - 0.25))
    )
