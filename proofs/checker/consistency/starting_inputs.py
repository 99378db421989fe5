"""The first guesses at a routine's inputs, which the search then repairs."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import pairwise, permutations

from proofs.checker.consistency.purpose import has_rules
from proofs.checker.discover import model_names
from proofs.checker.inputs.experiment import Experiment, Failure, leaves
from proofs.checker.inputs.hints import LAYOUTS, D, H, Hints, K, N
from proofs.checker.inputs.recorded import recorded_calls
from proofs.checker.inputs.routines import Routine
from proofs.checker.inputs.specs import (
    GLOBALS,
    Array,
    Number,
    Path,
    Result,
    Same,
    Spec,
    Specs,
    Upstream,
    constant,
    described,
)
from proofs.checker.inputs.written_shapes import written_shapes
from proofs.checker.load import script_loops
from proofs.checker.load.submission import Submission

_OF_MATRICES = {"T", "transpose", "multiply"}


class Starts:
    def __init__(
        self, submission: Submission, routines: Sequence[Routine], hints: Callable[[Routine], Hints]
    ) -> None:
        self.submission, self.routines, self.hints = submission, routines, hints
        self.known: list[Specs] = []  # a name that suits one routine may suit the others
        self.proven: list[Experiment] = []  # on which a derivative agreed

    def of(self, routine: Routine) -> Iterator[Experiment]:
        """From the names, in each usual layout; from the file's own calls; in any order."""
        blank = Experiment().then(routine)
        flags = [name for name, p in routine.parameters.items() if p.default is False]
        raised: Specs = {
            (blank.last, name): constant(True) for name in flags * (routine.most_results > 1)
        }
        made = blank.changed(self.filled(blank, 0, LAYOUTS[1]))
        if script_loops.is_one(routine.name):  # its only call says more than its names do
            yield from self._as_recorded(made)
        yield from (own.changed(raised) for own in self._as_proven(made))
        unknown = [*map(self.hints(routine).role, routine.required)].count(None)
        yield from self._for_each_feature(made) if has_rules(routine) else ()
        if unknown > 2 and self.hints(routine).multiplies and not written_shapes(routine):
            yield from (own.changed(raised) for own in self.rearranged(made))
        for layout in LAYOUTS if _takes_images(routine) else LAYOUTS[:-2]:
            yield (usual := blank.changed(self.filled(blank, 0, layout)))
            yield usual.changed(raised)
        positive = LAYOUTS[0] | {"y": replace(LAYOUTS[0]["y"], kind="probability")}
        yield blank.changed(self.filled(blank, 0, positive))  # a loss may divide by its labels
        for layout in (LAYOUTS[3], LAYOUTS[4]) if _multiplies_by_star(routine) else ():
            matrices = {role: replace(array, is_matrix=True) for role, array in layout.items()}
            yield blank.changed(self.filled(blank, 0, matrices))
        yield from self._unrolled(made)
        yield from self._as_recorded(made)
        for known in self.known + [specs for calls in self.calls.values() for specs in calls]:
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
        for proven in (e for e in self.proven if any(map(routine.calls, e.routines))):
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
            yield usual.changed({p: Array((N, D) if p == paths[0] else (D,)) for p in paths})

    def _as_recorded(self, usual: Experiment) -> Iterator[Experiment]:
        """With the arguments of the file's own first calls."""
        for number in (-1, 0):
            specs: Specs = {}
            for index, own in enumerate(usual.routines):
                calls = self.calls_of(own) or [{}]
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

        def is_kept(path: Path, spec: Spec) -> bool:
            value = getattr(spec, "value", None)
            is_large = type(value) is int and value > 99 and usual.routines[path[0]].is_maker
            is_a_rate = model_names.any_role_of(str(path[-1])) == "rate"
            return path not in usual.specs or not (spec == constant(0) or is_a_rate or is_large)

        return {path: spec for path, spec in recorded.items() if is_kept(path, spec)}

    def filled(self, experiment: Experiment, first: int, layout: dict) -> Specs:
        specs: Specs = {}
        for index, routine in list(enumerate(experiment.routines))[first:]:
            specs |= self.hints(routine).start(index, layout)
            for name in routine.words & routine.submission.sizes.keys():
                specs |= self.hints(routine).guess((GLOBALS, name), layout)
        return specs

    def calls_of(self, routine: Routine) -> list[Specs]:
        return self.calls.get(getattr(routine.function, "__qualname__", ""), [])

    @cached_property
    def calls(self) -> dict[str, list[Specs]]:
        return recorded_calls(self.submission, self.routines)

    @cached_property
    def made(self) -> list[Specs]:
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
