"""The solution at hand: for further questions, and to stand in for a student's wrong helper."""

from __future__ import annotations

import inspect
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

from proofs.checker.inputs.experiment import CALL_SECONDS, leaves
from proofs.checker.inputs.hints import _Sampler
from proofs.checker.inputs.specs import Array, Constant, Spec, constant
from proofs.checker.load.plain_data import decoded, encoded
from proofs.checker.load.seeds import random_state, reseed, set_random_state
from proofs.checker.load.submission import MODULE
from proofs.checker.load.time_limits import TooSlow, cpu_limit
from proofs.checker.solution.key import GIVEN, Key, Question, is_same
from proofs.checker.solution.questions import Asker
from proofs.checker.solution.replay import as_tensors, outputs_in


@dataclass
class Help:
    """Answers a student's calls of some functions with the solution's results."""

    asker: Asker
    key: Key
    offered: Collection[str]
    library: str
    called: set[str] = field(default_factory=set)
    has_refused: str = ""  # a function that could not take the student's arguments
    is_tainted: bool = False  # a cache of the student's holds a value that the solution's does not

    def __call__(self, request: dict[str, Any]) -> Any:
        """None if the solution cannot take the arguments."""
        name = request["call"]
        with suppress(Exception, TooSlow), cpu_limit(6 * CALL_SECONDS):
            if name in self.offered:
                self.called.add(name)
                arguments, named = decoded(request["arguments"], self._resolve)
                arguments = as_tensors(arguments) if self.library == "torch" else arguments
                reseed()
                set_random_state(decoded(request["random"]))  # the caller may have drawn some
                result = self.asker.replay.resolve(f"{MODULE}:{name}")(*arguments, **named)
                caches = self.key.caches.get(name, [])
                if "own" in request:
                    own, after = decoded(request["own"], self._resolve)
                    kept = [own[cache[0]] if cache else own for cache in caches]
                    mended = [array for _, array in outputs_in(own, caches)]
                    self._compare([kept, after[: "." in name]], [result, arguments, named, mended])
                return encoded([result, arguments, caches, random_state()])
        self.has_refused = name
        return None

    def _compare(self, own: Any, right: Any) -> None:
        known = [array for part in right for _, array in leaves(part, ())]
        fresh = (array for _, array in leaves(own, ()) if array.dtype.kind == "f")
        self.is_tainted |= not all(any(is_same(a, other) for other in known) for a in fresh)

    def _resolve(self, name: str) -> Any:
        """Only the solution's classes, the made-up data set, and the functions on offer."""
        own = name.partition(":")[2]
        if own == _Sampler.__qualname__:
            return _Sampler
        found = self.asker.replay.submission.space.get(own)
        is_a_class = inspect.isclass(found) and found.__module__ == MODULE
        return found if is_a_class or own in self.offered else SimpleNamespace


def smaller(asker: Asker, key: Key, question: Question) -> Iterator[Question]:
    """The same question in sizes and numbers that can be worked by hand."""
    if (case := question.case).standing != GIVEN:
        return  # its sizes may be the point
    specs = asker.replay.experiment(case).specs
    sizes = sorted({n for array in question.values.values() for n in array.shape if n > 1})
    distinct = {size: 2 + place % 2 for place, size in enumerate(sizes[::-1])}
    for new in (dict.fromkeys(sizes, 2), {old: min(old, n) for old, n in distinct.items()}):
        own = replace(case, specs=encoded({p: _resized(s, new) for p, s in specs.items()}))
        for seed in range(2):
            if found := asker.question(
                own, key.caches.get(case.calls[-1].name, ()), seed, digits=1
            ):
                yield found


def _resized(spec: Spec, new: dict[int, int]) -> Spec:
    if isinstance(spec, Array):
        shape = tuple(new.get(size, size) for size in spec.shape)
        return replace(spec, shape=shape, bound=new.get(spec.bound, spec.bound))
    match spec:
        case Constant(size) if type(size) is int:
            return constant(new.get(size, size))
        case Constant(list(sizes)) if all(type(size) is int for size in sizes):
            return constant([new.get(size, size) for size in sizes])
    return spec
