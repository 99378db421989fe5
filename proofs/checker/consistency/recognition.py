"""Finds a usual loss inside any model, at scores that it computes on its way."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import permutations, product
from typing import Any

import numpy as np

from proofs.checker.consistency.comparison import Comparison
from proofs.checker.consistency.trials import IMPLIED, WEIGHTED, Autodiff, Trial, usual_losses
from proofs.checker.diagnose.reference_loss import ReferenceLoss
from proofs.checker.inputs.experiment import Experiment, Failure, Values, leaves, profiled
from proofs.checker.inputs.specs import Array, Number, Path
from proofs.checker.inputs.written_shapes import K, N
from proofs.checker.load.guard import harmless
from proofs.checker.load.submission import is_installed

# Each sample's term, from its scores and its label. They recognise a loss, and never measure one.
_ONE_SCORE: dict[str, Callable[[Any, Any], Any]] = {
    "logistic": lambda z, y: np.logaddexp(0, -np.where(y > 0, z, -z)),
    "squared": lambda z, y: (z - y) ** 2,
    "hinge": lambda z, y: np.maximum(0, 1 - np.where(y > 0, z, -z)),
    "perceptron": lambda z, y: np.maximum(0, -np.where(y > 0, z, -z)),
    "absolute": lambda z, y: abs(z - y),
    "poisson": lambda z, y: np.exp(z) - y * z,
}
_OF_OUTPUTS = {
    "squared error": "squared",
    "cross-entropy": "softmax",
    "binary cross-entropy": "logistic",
}


def _terms(z: Any, y: Any) -> Iterator[tuple[str, Any]]:
    """Each usual loss that the shapes allow."""
    for scores, labels in _by_entry(z, y):
        yield from ((name, loss(scores, labels)) for name, loss in _ONE_SCORE.items())
    for rows, classes in _by_class(z, y):
        yield "logistic", _ONE_SCORE["logistic"](rows, np.eye(rows.shape[1])[classes])
        margins = rows - rows[np.arange(len(rows)), classes][:, None]
        yield "softmax", np.logaddexp.reduce(margins, axis=1)
        yield "multiclass-hinge", np.maximum(0, 1 + margins).sum(axis=1) - 1


def _by_entry(z: Any, y: Any) -> Iterator[tuple[Any, Any]]:
    """Each score with its label, if they can be paired."""
    if z.squeeze().shape == y.squeeze().shape:
        yield z.ravel(), 1.0 * y.ravel()
    elif z.ndim == y.ndim and all(
        size in (1, own) for size, own in zip(y.shape, z.shape, strict=True)
    ):
        yield z.ravel(), 1.0 * np.broadcast_to(y, z.shape).ravel()


def _by_class(z: Any, y: Any) -> Iterator[tuple[Any, Any]]:
    """Each way to read scores as a row for each sample, with the index of its class."""
    for axis in range(z.ndim):
        rows = np.moveaxis(z, axis, -1).reshape(-1, z.shape[axis])
        if y.shape == z.shape and {*y.flat} == {0, 1} and np.all(y.sum(axis) == 1):
            yield rows, y.argmax(axis).ravel()
        elif (
            y.size == len(rows)
            and rows.shape[1] > 1
            and y.dtype != bool
            and np.all(y == y.round())
            and np.ptp(y) < rows.shape[1]
            and y.min() >= 0
        ):
            yield rows, (y.ravel() - max(y.max() + 1 - rows.shape[1], 0)).astype(int)


def linear_losses(held: Values, weights: Sequence[Path]) -> dict[Path, Any]:
    """The usual losses of a linear model, for each way to read a loop's variables as one."""
    if not 1 <= len(weights) <= 2:
        return {}
    w, b = [*sorted((held[path] for path in weights), key=lambda a: -a.size), np.zeros(())][:2]
    data = {path: array for path, array in held.items() if path not in weights and array.size > 3}
    found = {}
    for (first, X), (second, y) in product(data.items(), repeat=2):
        for turned, (design, own) in enumerate(product((X, X.T), (w.squeeze(), w.squeeze().T))):
            design = design.reshape(-1, 1) if w.size == 1 else design
            if (
                first != second
                and design.ndim == 2
                and design.shape[1] == len(own := np.atleast_1d(own))
                and len(design) in y.shape
            ):
                with suppress(ValueError):
                    for name, terms in _terms(
                        design @ own + b.ravel(), y if len(y) == len(design) else y.T
                    ):
                        found[name, first, second, turned] = terms.sum()
    return found


def network_losses(outputs: Values, labels: Values) -> dict[Path, Any]:
    """The usual losses of each array that a network computes, if it is shaped like the labels."""
    found = {}
    for (first, p), (second, y) in product(outputs.items(), labels.items()):
        if p.ndim == 2 and y.shape == p.shape[:1] and {*y} <= {*range(p.shape[1])}:
            y = np.eye(p.shape[1])[y.astype(int)]
        elif p.ndim == 2 and y.shape == p.shape[1:] and {*y} <= {*range(len(p))}:
            y = np.eye(len(p))[:, y.astype(int)]  # a column for each sample
        if p.size > 3 and p.squeeze().shape == y.squeeze().shape:
            for name, terms in usual_losses(p, y.reshape(p.shape)).items():
                found[_OF_OUTPUTS[name], first, second] = terms.sum()
    return found


def plain_output(comparison: Comparison) -> tuple[Trial, Path | None]:
    """The forward computation without random weights on its outputs, and its main output."""
    trial, links = comparison.trial, comparison.agreed + comparison.opposed
    if links and links[0].output[0] != IMPLIED and links[0].output != WEIGHTED:
        return trial, links[0].output
    steps, specs = trial.experiment.steps[: trial.forward + 1], trial.experiment.specs
    own = {path: spec for path, spec in specs.items() if path[0] <= trial.forward}
    plain = Trial(Experiment(steps, own), trial.forward, trial.roles)
    with suppress(Failure):
        return plain, next(iter(plain.outputs(plain.point(0), 0)), None)
    return plain, None


def loss_inside(comparison: Comparison, asked: ReferenceLoss | None) -> str | None:
    """The name of the loss that a model ends in. It is the one asked for, if any was."""
    with harmless():
        trial, output = plain_output(comparison)
        if not output or (comparison.trial.upstreams and len(trial.partner.required) < 2):
            return None
        return _inner_loss(trial, output, asked, order=int(comparison.trial.is_booster))


def couples_samples(comparison: Comparison) -> bool:
    """Whether a loss of scores and labels is no sum over the samples."""
    if not isinstance(comparison.trial, Autodiff):
        return False
    trial, output = plain_output(comparison)
    links = comparison.agreed + comparison.opposed
    if not (output and links and len(trial.partner.required) == 2) or comparison.trial.is_booster:
        return False
    path, specs = links[0].variable, trial.experiment.specs
    has_classes = bool(
        {"cross_entropy", "softmax", "log_softmax", "CrossEntropyLoss"} & trial.partner.words
    )
    flat = [p for p, s in specs.items() if isinstance(s, Array) and len(s.shape) == 1]
    if has_classes and path in flat and len(flat) == 2:
        # The search found one sample's scores, on which nothing can be coupled.
        path, labels = flat
        batch = trial.experiment.changed({path: Array((N, K)), labels: Array((N,), "index", K)})
        trial = Trial(batch, trial.forward, trial.roles)
    try:
        values = trial.point(0)
    except Failure:
        return False
    if (
        trial.role_of(path) == "w"
        or values[path].ndim < 1 + has_classes
        or len(np.atleast_1d(values[path])) < 2
    ):
        return False

    def loss(*rows: int) -> float:
        scores = values[path].copy()
        scores[[*rows]] *= 0.5
        return float(trial.outputs(values | {path: scores}, 0)[output].sum())

    with suppress(Failure):
        return abs(loss(0, 1) - loss(0) - loss(1) + loss()) > 1e-9 * abs(loss())
    return False


def focuses_the_mean(comparison: Comparison) -> bool:
    """Whether it is the focal loss's formula, applied to the mean of the cross-entropies."""
    trial, output = plain_output(comparison)
    specs = trial.experiment.specs

    def is_so(values: Values) -> bool:
        numbers = [1, 2, *(v for p, v in values.items() if isinstance(specs.get(p), Number))]
        arrays = [array for array in values.values() if array.size > 1]
        total = trial.outputs(values, 0)[output or ()].sum()
        for p, y in permutations(arrays, 2):
            terms = (t for z in _as_scores(p) for n, t in _terms(z, y) if n in _OF_OUTPUTS.values())
            for mean, gamma, alpha in product(map(np.mean, terms), numbers, numbers):
                if np.isclose(total, alpha * (1 - np.exp(-mean)) ** gamma * mean, 1e-5, 0):
                    return True
        return False

    with suppress(Failure, KeyError):
        return all(is_so(trial.point(seed)) for seed in range(2))
    return False


def _as_scores(array: Any) -> list[Any]:
    """Itself, and the scores behind it if it may hold probabilities."""
    is_positive = array.min() > 0
    return [array, np.log(array), np.log(array) - np.log1p(-array)] if is_positive else [array]


def ignores_a_label(comparison: Comparison) -> bool:
    """Whether a loss reads some of its labels, and not that of a sample whose inputs it reads."""
    trial, output = plain_output(comparison)
    specs = trial.experiment.specs.items()
    labels = next((p for p, s in specs if isinstance(s, Array) and s.kind == "index"), None)
    if not (output and labels) or comparison.trial.upstreams or trial.point(0)[labels].size < 3:
        return False

    def matters(path: Path, row: int, seed: int) -> bool:
        values = trial.point(seed)
        array = values[path].copy()
        array[row] = (array[row] + 1) % (array.max() + 1) if path == labels else 0.5 * array[row]
        before, after = (trial.outputs(v, seed)[output] for v in (values, values | {path: array}))
        return not np.array_equal(before, after)

    count = len(trial.point(0)[labels])
    rows = [p for p, array in trial.variables(0).items() if array.shape[:1] == (count,)]
    rows = [path for path in rows if trial.role_of(path) not in ("w", "b")]
    with suppress(Failure, KeyError):
        is_read = any(matters(labels, count // 2, seed) for seed in range(4))
        is_used = rows and matters(rows[0], count // 2, 0)
        return bool(is_used and not is_read and (matters(labels, 0, 0) or matters(labels, -1, 0)))
    return False


def _inner_loss(trial: Trial, output: Path, asked: ReferenceLoss | None, order: int) -> str | None:
    """The loss that an output is a multiple of, at some array that is computed on the way.

    A booster's output is that loss's derivative, of order 1.
    """
    ratios: list[dict[Any, float]] = []
    for seed in range(3):
        ratios.append({})
        for way, values in enumerate(_settings(trial, output, seed)):
            try:
                total, arrays = (
                    float(trial.outputs(values, seed)[output].sum()),
                    _intermediates(trial, values),
                )
            except (Failure, KeyError):
                continue
            specs = trial.experiment.specs
            labels = {
                p: y
                for p, y in values.items()
                if getattr(specs.get(p), "kind", "real") != "real" or trial.role_of(p) == "y"
            }
            numbers = [float(v) for p, v in values.items() if isinstance(specs.get(p), Number)]
            scores = {
                p: a
                for p, a in (values | arrays).items()
                if a.size > 1 and a.dtype.kind == "f" and p not in labels
            }
            for (place, array), (path, y) in product(scores.items(), labels.items()):
                for k, z in enumerate(_as_scores(array)):
                    found = _asked_terms(asked, order, z, y, numbers) if asked else _terms(z, y)
                    for j, (name, terms) in enumerate(found):
                        ratios[-1][name, way, place, path, k, j] = total / terms.sum()
    alike = (
        k
        for k, r in ratios[0].items()
        if np.isfinite(r) and r and all(np.isclose(o.get(k, 0), r, 1e-3, 0) for o in ratios)
    )
    return next((key[0] for key in alike), None)


def _asked_terms(
    asked: ReferenceLoss, order: int, z: Any, y: Any, numbers: Sequence[float]
) -> Iterator[tuple[str, Any]]:
    """With each setting of the code's for its parameter, and as a weight on the classes.

    A loss for two classes is extended to several through the margins of the true class.
    """
    pairs = [] if asked.per_class else list(_by_entry(z, y))
    for rows, classes in _by_class(z, y) if asked.per_class or asked.is_binary else ():
        if asked.per_class:
            with suppress(ValueError, IndexError):
                yield asked.name, asked(order, rows, classes, {})
            continue
        margins = (rows[np.arange(len(rows)), classes][:, None] - rows)[
            np.eye(rows.shape[1])[classes] == 0
        ]
        joint = -np.logaddexp.reduce(-margins.reshape(len(rows), -1), axis=1)
        pairs += [(own, np.ones(len(own))) for own in (margins, joint)]
    settings = [{}, *({name: number} for name in asked.parameters for number in numbers)]
    for (scores, labels), setting in product(pairs, settings):
        labels = np.where(labels > 0, *asked.labels) if asked.is_binary else 1.0 * labels
        terms = asked(order, scores, labels, setting)
        yield asked.name, terms
        for a in numbers if asked.is_binary else ():
            for weights in ((a, 1 - a), (1 - a, a), (a, 1), (a, a)):
                yield asked.name, terms * np.where(labels > 0, *weights)


def _settings(trial: Trial, output: Path, seed: int) -> Iterator[Values]:
    """Its inputs, and those without each penalty. A penalty does not depend on the labels."""
    values, specs = trial.point(seed), trial.experiment.specs
    yield values
    fresh = trial.experiment.values(seed + 1)
    labels = {
        p: y
        for p, y in fresh.items()
        if getattr(specs[p], "kind", "real") != "real" or trial.role_of(p) == "y"
    }
    settings = [path for path, spec in specs.items() if isinstance(spec, Number)]
    for off in dict.fromkeys(
        [(*settings,), *((path,) for path in settings[:3])] if settings else ()
    ):
        bare = values | dict.fromkeys(off, np.asarray(1e-9))
        with suppress(Failure, KeyError):
            on, without, other, other_without = (
                trial.outputs(own | changed, seed)[output].sum()
                for changed in ({}, labels)
                for own in (values, bare)
            )
            yield bare if np.isclose(on - without, other - other_without, rtol=1e-3) else values


def _intermediates(trial: Trial, values: Values) -> Values:
    """The arrays that the author's functions hold as they return."""
    found: Values = {}

    def record(frame: Any, event: str, _: Any) -> None:
        if event == "return" and not is_installed(frame.f_code.co_filename) and len(found) < 200:
            for name, value in frame.f_locals.items():
                arrays = leaves(value, (frame.f_code.co_name, name), depth=4)
                found.update(
                    (path, a.astype(float))
                    for path, a in arrays
                    if a.dtype.kind == "f" and a.size > 1
                )

    trial.experiment.run(values, trial.forward, invoke=partial(profiled, record))
    return found
