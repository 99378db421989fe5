"""Whether the objective is convex: a proof, a witness against it, or neither."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

from derive.document.nodes import (
    Block,
    Prose,
    Section,
    Step,
    Working,
    definition,
    listed,
    prose,
    report,
    say,
    stated,
)
from derive.expr.arrays import array
from derive.expr.context import Context
from derive.expr.term import ZERO, Term, Z, as_term, call, connect, substitute
from derive.handout.piece_joins import Join, rises
from derive.handout.symbols import Notation
from derive.handout.weight_derivatives import Hessians, off_kinks

_CONCLUSION = "The objective is convex, and any local minimum is a global one."
_PLAIN = 24  # a reader can see the sign of a formula up to this size


def convexity_section(notation: Notation, hessians: Hessians, joins: list[Join]) -> Section:
    if notation.analysis.convexity.verdict != "convex":
        return Section("Convexity", tuple(without_convexity(notation, notation.scalar)))
    kinks = [join for join in joins if not join.kink.is_smooth]
    blocks = [] if hessians.written is ZERO else _semidefinite(notation, hessians)
    if kinks:
        blocks.append(
            say("The derivative just before a kink is at most the derivative just after it.")
        )
        blocks += [stated(step) for kink in kinks for step in rises(kink, notation)]
    if kinks or hessians.written is ZERO:
        text = "So the derivative never falls, and the loss is convex in the score, which is "
        blocks.append(say(text + "linear in the weights and the intercept. {}", _CONCLUSION))
    else:
        text = "The intercept is the weight of a feature that is always 1, so this covers it too."
        joined = " The derivative does not jump where the pieces meet." if joins else ""
        blocks.append(say(text + "{} {}", joined, _CONCLUSION))
    return Section("Convexity", tuple(blocks))


def _semidefinite(notation: Notation, hessians: Hessians) -> list[Block]:
    n, X, i = notation.n, notation.X, notation.i
    v = array(notation.name("v", "u"), notation.d)
    h, H = hessians.definition.args[0], hessians.hessian.args[0]
    sign = Working(h, off_kinks(notation, hessians).defining(hessians.diagonal))
    sign.to(hessians.written, prose("definition of {}", h))
    sign.to(ZERO, _why_not_negative(notation, hessians.in_score), ">=")
    row = call("transpose", v)
    form = Working(call("matmul", row, H, v), hessians.algebra.assuming(call(">=", h, 0)))
    product = call("matmul", row, call("transpose", X), hessians.matrix, X, v)
    form.to(call("mul", 1 / n, product), prose("definition of {}", H))
    along = call("matmul", call("transpose", call("row", X, i)), v)
    form.to(notation.mean(h * along**2), prose("{} is diagonal", hessians.matrix))
    form.to(ZERO, "no term is negative", ">=")
    return [
        say("No sample's second derivative is negative."),
        sign.chain,
        report(
            "So the Hessian in the weights, {}, is positive semidefinite: it curves upward, or "
            "not at all, along any direction {}.",
            H,
            v,
        ),
        stated(definition(hessians.hessian, hessians.algebra), form),
    ]


def _why_not_negative(notation: Notation, hessians: Term) -> Prose:
    """The reason for its sign: the named quantities' ranges, if those are enough."""
    ranges = []
    for name in (d.args[0] for d in notation.definitions if d.args[0].value in hessians.names):
        options = (connect("and", call("<", 0, name), call("<", name, 1)), call(">", name, 0))
        ranges += [option for option in options if notation.proves(option, notation.scalar)][:1]
    given = Context((), (*notation.scalar.assumptions, *ranges))
    if ranges and notation.proves(call(">=", hessians, 0), given):
        return prose("since {}", listed([*map(notation.of_sample, ranges)]))
    if hessians.size > _PLAIN:
        return prose("by an argument that is too long to show")
    return prose("on every piece" if notation.analysis.off_kinks else "at every score")


def without_convexity(notation: Notation, context: Context, score: Prose = ()) -> list[Block]:
    """A witness, or the admission that there is none."""
    convexity, formula = notation.analysis.convexity, notation.analysis.scalar.unfolded
    defaults = " It is convex at the parameters' defaults." if convexity.at_defaults else ""
    evidence = convexity.evidence
    if evidence is None:
        text = "Convexity is undecided: neither a proof nor a counterexample was found.{}"
        return [say(text, defaults)]
    if evidence.op == ">":
        context = replace(context, assumptions=convexity.point)
        reason = "the loss halfway is above the chord"
        values = _rounded(": about {} against {}", convexity.sides)
    else:
        context, reason = context.assuming(*convexity.point), "a negative second derivative"
        values = _rounded(", about {}", convexity.sides[:1])
        evidence = evidence if score else substitute(evidence, {formula: notation.ell})
    # A witness speaks only for its own values of the parameters.
    verb = "can fail to be" if notation.analysis.loss.parameters else "is not"
    return [
        say(
            "The loss {} convex in {}, so a local minimum need not be a global one.{} At {}:",
            *(verb, score or prose("the score {}", Z), defaults, listed(convexity.point)),
        ),
        stated(Step(evidence, prose("{}{}", reason, values), context)),
    ]


def _rounded(template: str, numbers: tuple[float, ...]) -> Prose:
    """The numbers to three digits, or nothing if that does not tell them apart."""
    digits = [f"{number:.3g}" for number in numbers]
    if len(set(digits)) < len(digits) or not all(n == 0 or 1e-9 < abs(n) < 1e9 for n in numbers):
        return ()
    return prose(template, *(as_term(Fraction(text)) for text in digits))
