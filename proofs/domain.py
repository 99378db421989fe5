"""Finds where a formula is defined, and adds that to what is assumed."""

from __future__ import annotations

from dataclasses import replace

from derive.calculus import Need, needs
from derive.context import Context, Lowering
from derive.errors import BadInput
from derive.functions import in_primitives
from derive.loss import Loss
from derive.printing import plain
from derive.term import FALSE, Term, Z, as_term, call, connect, fold, negation, subterms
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
    found: list[Term] = []

    def so_far() -> Loss:
        return replace(loss, assumptions=(*stated, *presumed.values(), *found))

    _check_possible(so_far())
    density = () if loss.likelihood is None or loss.labels.name == "soft" else (loss.likelihood.density,)
    for term in (loss.formula, *(call("log", d) for d in density)):
        for need in Lowering(loss.context).lower(term)[1]:
            if not proves(need.condition, so_far().context.assuming(*need.guards)):
                found.append(_as_condition(need, loss))
                for name, sign in presumed.items():
                    strict = call(sign.op[0], *sign.args)
                    if found and found[-1].names == name.names and _equivalent(found[-1], sign, strict):
                        presumed[name] = strict
                        found.pop()
    _check_possible(so_far())
    return so_far()


def _equivalent(condition: Term, weak: Term, strict: Term) -> bool:
    """Whether `delta >= 0` and the condition come to `delta > 0`."""
    return proves(strict, Context((), (weak, condition))) and proves(condition, Context((), (strict,)))


def _as_condition(need: Need, loss: Loss) -> Term:
    if need.condition is FALSE:
        raise BadInput(
            "the formula's cases leave some values out; add an 'otherwise' case, "
            "or narrow the values with --labels or --assume"
        )
    if loss.is_multiclass:
        raise BadInput("a multi-class loss must be defined for all scores")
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


def off_kinks(loss: Loss) -> tuple[Term, ...]:
    """What must be assumed, beyond the domain, for the loss to be smooth in the score."""
    found: list[Term] = []
    for need in needs(in_primitives(loss.unfolded), Z):
        if not proves(need.condition, loss.context.assuming(*found, *need.guards)):
            found.append(_as_condition(need, loss))
    return tuple(found)


def restrictions(loss: Loss) -> tuple[Term, ...]:
    """The assumptions that an input can really break, which generated code must test."""
    label = loss.context.assumptions[: -len(loss.assumptions) or None]
    return tuple(
        assumption
        for position, assumption in enumerate(loss.assumptions)
        if all(part.op not in ("exp", "log", "erfc") for part in subterms(assumption))
        or find_counterexample(assumption, Context((), (*label, *loss.assumptions[:position])))
    )
