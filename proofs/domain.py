"""Finds where a formula is defined, and adds that to what is assumed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from derive.calculus import Need, needs
from derive.context import Context, Lowering
from derive.errors import BadInput
from derive.functions import in_primitives, log
from derive.loss import Loss
from derive.printing import plain
from derive.term import FALSE, Term, Z, add, as_term, call, connect, fold, negation, subterms
from proofs.prover import find_counterexample, proves
from proofs.prover.witness import find_example


def with_domain(loss: Loss) -> Loss:
    """A parameter about which nothing was assumed keeps the sign of its default."""
    mentioned = frozenset[str]().union(*(a.names for a in loss.assumptions))
    presumed = {
        name: call(">=" if value >= 0 else "<=", name, 0)
        for name, value in loss.parameters.items()
        if name.value not in mentioned
    }
    stated = [part for a in loss.assumptions for part in (a.args if a.op == "and" else (a,))]

    def assuming(*more: Term) -> Loss:
        return replace(loss, assumptions=(*stated, *presumed.values(), *more))

    _check_possible(assuming())
    terms = [loss.formula, *([log(loss.likelihood.density)] if loss.likelihood else [])]
    found = unmet(Lowering(loss.context).lower(add(*terms))[1], assuming().context)
    if loss.is_multiclass and any("z" in condition.names for condition in found):
        raise BadInput("a multi-class loss must be defined for all scores")
    for name, sign in presumed.items():
        strict = call(sign.op[0], *sign.args)
        if same := [c for c in found if c.names == name.names and _equivalent(c, sign, strict)]:
            presumed[name], found = strict, tuple(c for c in found if c not in same)
    _check_possible(assuming(*found))
    return assuming(*found)


def _equivalent(condition: Term, weak: Term, strict: Term) -> bool:
    """Whether `delta >= 0` and the condition come to `delta > 0`."""
    return proves(strict, Context((), (weak, condition))) and proves(
        condition, Context((), (strict,))
    )


def _as_condition(need: Need) -> Term:
    if need.condition is FALSE:
        raise BadInput(
            "the formula's cases leave some values out; add an 'otherwise' case, "
            "or narrow the values with --labels or --assume"
        )
    return fold(connect("or", *map(negation, need.guards), need.condition))


def _check_possible(loss: Loss) -> None:
    if find_example(loss.context) is None:
        conditions = "; ".join(map(plain, loss.context.assumptions))
        raise BadInput(f"found no values at which all of this holds: {conditions}")
    defaults = tuple(call("==", name, as_term(value)) for name, value in loss.parameters.items())
    for assumption in loss.assumptions:
        if proves(negation(assumption), Context((), defaults)):
            values = ", ".join(plain(d) for d in defaults if d.names <= assumption.names)
            raise BadInput(f"the loss needs {plain(assumption)}, which fails at {values}")


def unmet(required: Iterable[Need], context: Context) -> tuple[Term, ...]:
    """What must be assumed, beyond the context, for some needs to be met."""
    found: list[Term] = []
    for need in required:
        if not proves(need.condition, context.assuming(*found, *need.guards)):
            found.append(_as_condition(need))
    return tuple(found)


def off_kinks(loss: Loss) -> tuple[Term, ...]:
    return unmet(needs(in_primitives(loss.unfolded), Z), loss.context)


def restrictions(loss: Loss) -> tuple[Term, ...]:
    """The assumptions that an input can really break, which generated code must test."""
    label = loss.context.assumptions[: -len(loss.assumptions) or None]
    return tuple(
        assumption
        for position, assumption in enumerate(loss.assumptions)
        if all(part.op not in ("exp", "log", "erfc") for part in subterms(assumption))
        or find_counterexample(assumption, Context((), (*label, *loss.assumptions[:position])))
    )
