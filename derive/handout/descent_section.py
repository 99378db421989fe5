"""The closing section: the update rule of gradient descent, and one step of it in numbers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from derive.document.figures import Numbers
from derive.document.nodes import (
    Block,
    Chain,
    Section,
    Step,
    Table,
    definition,
    prose,
    report,
    say,
    stated,
)
from derive.expr.term import Term, Y, Z, as_term, at, call, connect, index, symbol
from derive.handout.loss_plots import Evaluator, defaults, in_domain
from derive.handout.symbols import Notation
from derive.parser.spellings import CLASSES, LABEL_INDEX
from derive.printing.text import typeset_numbers

_FEATURES = np.array([[1.0, 2], [2, -1], [-1, 1]])
_WEIGHTS = np.array([[0.5, 0, -0.5], [-0.25, 0.5, 0]])  # a column for each class
_LABELS = {"binary": (0, 1, 1), "signed": (-1, 1, 1), "soft": (0.25, 1, 0.5), "class": (2, 1, 3)}
_OTHER_LABELS = (1, 3, 2)
# Scales for the weights, and intercepts, to try until every score is in the domain.
_STARTS = ((1, 0.25), (1, 2), (0.2, 0.5), (1, -2), (1, 20), (1, -20))
_RATES = (0.5, 0.1, 0.01, 0.001)


def descent_section(
    notation: Notation, gradient: Section, derivative: Term, evaluate: Evaluator | None
) -> Section:
    """`gradient` is the section that found it, and `derivative` is the loss's in a score."""
    eta = symbol(notation.name("eta", "alpha", "epsilon"))
    proviso = " A sample at a kink uses the value that was chosen for it there."
    blocks: list[Block] = [
        say(
            "Gradient descent repeats one step: it moves the weights against the gradient of {}, "
            "and the intercept likewise. The learning rate {} sets the length of the step.{}",
            *(notation.J, call(">", eta, 0)),
            proviso * any(not kink.is_smooth for kink in notation.analysis.pieces.kinks),
        ),
        stated(*_updates(notation, gradient, eta)),
    ]
    example = _Example(notation, derivative, evaluate).blocks(eta) if evaluate else []
    return Section("The update rule" + ", and an example" * bool(example), (*blocks, *example))


def _updates(notation: Notation, gradient: Section, eta: Term) -> Iterator[Step]:
    """The rule for the weights and for the intercept, from the last line of each one's chain."""
    results, wanted = {}, None
    for left, _, _, step in (r for b in gradient.blocks if isinstance(b, Chain) for r in b.rows()):
        results[wanted := left or wanted] = step
    intercept = notation.b
    if notation.loss.is_multiclass:
        intercept = at(intercept.value, index("k", CLASSES))
    for op, old in (("gradient", notation.w), ("diff", intercept)):
        yield update(derivative := call(op, notation.J, old), results[derivative], eta)


def update(derivative: Term, result: Step, eta: Term) -> Step:
    """The rule for the variable of a derivative, from the step that ends in its formula."""
    old = derivative.args[1]
    rule = call("==", Term("updated", (old,)), old - eta * result.claim.args[1])
    return definition(rule, result.context, prose("a step against {}", derivative))


@dataclass
class _Example:
    """Three samples with two features. Weights are a column for each score, as in softmax."""

    notation: Notation
    derivative: Term
    evaluate: Evaluator

    def __post_init__(self) -> None:
        self.loss = self.notation.loss
        self.y = np.array(_LABELS.get(self.loss.labels.name, _OTHER_LABELS))
        self.classes = _WEIGHTS.shape[1] if self.loss.is_multiclass else 1

    def inputs(self, z: Numbers) -> dict[Term, Numbers]:
        if not self.loss.is_multiclass:
            return {Z: z[:, 0], Y: self.y, **defaults(self.loss)}
        scores = {at("z", as_term(k + 1)): column for k, column in enumerate(z.T)}
        return {CLASSES: self.classes, LABEL_INDEX: self.y, **scores, **defaults(self.loss)}

    def losses(self, z: Numbers) -> Numbers:
        """Each sample's loss, or NaN outside the domain."""
        inputs = self.inputs(z)
        is_defined = in_domain(self.loss, self.evaluate, inputs)
        return np.where(is_defined, self.evaluate(self.loss.unfolded, inputs), np.nan)

    def derivatives(self, z: Numbers) -> Numbers:
        """The derivative in each score, or NaN at a kink."""
        if self.loss.is_multiclass:
            each = ({index("k", CLASSES): k + 1} for k in range(self.classes))
            return np.transpose([self.evaluate(self.derivative, self.inputs(z) | k) for k in each])
        off_kinks = self.loss.context.unfold(connect("and", *self.notation.analysis.off_kinks))
        is_smooth, values = (self.evaluate(t, self.inputs(z)) for t in (off_kinks, self.derivative))
        return np.where(is_smooth == 1, values, np.nan)[:, None]

    def blocks(self, eta: Term) -> list[Block]:
        """The first start and rate at which a step visibly lowers the objective, if one does."""
        for (scale, intercept), rate in product(_STARTS, _RATES):
            w = scale * _WEIGHTS[:, : self.classes]
            b = np.full(self.classes, 0 if self.loss.is_multiclass else intercept)
            z = _FEATURES @ w + b
            losses, g = self.losses(z), self.derivatives(z)
            dw, db = _FEATURES.T @ g / len(g), g.mean(axis=0)
            new_w, new_b = w - rate * dw, b - rate * db
            if not np.isfinite([losses.sum(), g.sum()]).all():
                continue
            before, after = losses.mean(), self.losses(_FEATURES @ new_w + new_b).mean()
            if after < before and _number(after) != _number(before):
                return [
                    self.opening(w, b),
                    self.table(z, losses, g),
                    self.gradient(before, dw, db),
                    report(
                        "A step with {} leads to {}, and {} falls to {}.",
                        prose("{} = {}", eta, _number(rate)),
                        *(self.model(new_w, new_b), self.notation.J, _number(after)),
                    ),
                ]
        return []

    def model(self, w: Numbers, b: Numbers) -> tuple[str | Term, ...]:
        joint = "with the rows" if self.loss.is_multiclass else "="
        weights = (self.notation.w, joint, self.rows(w))
        return prose("{} = {} and {} {} {}", self.notation.b, _vector(b), *weights)

    def rows(self, w: Numbers) -> str:
        return " and ".join(map(_vector, w)) if self.loss.is_multiclass else _vector(w[:, 0])

    def opening(self, w: Numbers, b: Numbers) -> Block:
        values = (prose(", {} = {}", name, _number(v)) for name, v in defaults(self.loss).items())
        return report(
            "For an example, take three samples with two features{}{}, and no penalty. Start from "
            "{}. The numbers are computed from the formulas above, and rounded.",
            " and three classes" * self.loss.is_multiclass,
            tuple(part for value in values for part in value),
            self.model(w, b),
        )

    def table(self, z: Numbers, losses: Numbers, g: Numbers) -> Table:
        plural = "s" * self.loss.is_multiclass
        header = ("features", "label y", f"score{plural} z", "loss", f"derivative{plural} in z")
        rows = zip(_FEATURES, self.y[:, None], z, losses[:, None], g, strict=True)
        return Table(header, tuple(tuple(map(_vector, row)) for row in rows))

    def gradient(self, objective: float, dw: Numbers, db: Numbers) -> Block:
        J, is_matrix = self.notation.J, self.loss.is_multiclass
        return report(
            "The mean of the losses is {} = {}. Each sample's features times its derivative{}, "
            "averaged, give {} {} {}. The mean of the derivatives alone, {}, is the {} in {}.",
            *(J, _number(objective), "s" * is_matrix, call("gradient", J, self.notation.w)),
            *("with the rows" if is_matrix else "=", self.rows(dw), _vector(db)),
            *("gradient" if is_matrix else "derivative", self.notation.b),
        )


def _number(value: float) -> str:
    """Three decimals, or three digits if the number is too small or too large for that."""
    if value and not 0.01 <= abs(value) < 1e5:
        return typeset_numbers(f"{value if abs(value) > 1e-15 else 0:.3g}")
    return typeset_numbers(f"{round(value, 3) + 0.0:.3f}".rstrip("0").rstrip("."))


def _vector(values: Iterable[float]) -> str:
    numbers = [_number(float(value)) for value in values]
    return f"({', '.join(numbers)})" if numbers[1:] else numbers[0]
