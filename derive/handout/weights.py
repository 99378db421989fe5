"""From derivatives in the score to the gradient, the Hessian and convexity in the weights."""

from __future__ import annotations

from dataclasses import replace

from derive.context import Context, array
from derive.document import (
    Block,
    Prose,
    Section,
    Step,
    Working,
    definition,
    listed,
    prose,
    say,
    stated,
)
from derive.handout.notation import Notation
from derive.term import ZERO, Term, Z, at, call, mul, rewrite, substitute


class PerSample:
    """A derivative in the score for each sample, with a name for use where it is long."""

    def __init__(self, notation: Notation, term: Term, *names: str) -> None:
        self.written, self.name = notation.of_sample(term), notation.name(*names)
        self.definition = call("==", at(self.name, notation.i), self.written)
        summands = self.written.args if self.written.op == "add" else (self.written,)
        self.is_short = all("at" in (part.op, (-part).op) for part in summands)
        self.entry = self.written if self.is_short else self.definition.args[0]
        self.vector = rewrite(
            self.entry, lambda t: array(t.value, notation.n) if t.op == "at" else t
        )


class Curvature(PerSample):
    def __init__(self, notation: Notation, term: Term) -> None:
        super().__init__(notation, term, "h", "c")
        self.matrix = array(notation.name("D", "S"), notation.n, notation.n)
        self.diagonal = call("==", self.matrix, call("diag", array(self.name, notation.n)))
        product = call("matmul", call("transpose", notation.X), self.matrix, notation.X)
        hessian = array(notation.name("H", "C"), notation.d, notation.d)
        self.hessian = call("==", hessian, call("mul", 1 / notation.n, product))
        # What is only matrix algebra holds for any curvatures.
        self.algebra = Context((self.diagonal, self.hessian), (call(">=", notation.n, 1),))


def _smooth(notation: Notation, *derivatives: PerSample) -> Context:
    context = notation.samples.defining(*(derivative.definition for derivative in derivatives))
    return context.assuming(*map(notation.of_sample, notation.analysis.off_kinks))


def gradient_section(notation: Notation, slope: PerSample) -> Section:
    context, mean, J = _smooth(notation, slope), notation.mean, notation.J
    (z, _), ell = notation.score.args, notation.of_sample(notation.ell)
    w, x, b = notation.weight(notation.j), notation.x(notation.j), notation.b
    apart = " Suppose that no sample's score lies at a kink." if notation.analysis.off_kinks else ""
    blocks: list[Block] = [say("Each score is linear in the weights and the intercept.{}", apart)]
    blocks.append(
        stated(
            Working(call("diff", z, w), context).to(x, prose("only one term contains {}", w)),
            Working(call("diff", z, b), context).to(mul(), prose("definition of {}", z)),
            *([] if slope.is_short else [definition(slope.definition, context, "the slope")]),
        )
    )
    in_weight = Working(call("diff", J, w), context).to(mean(call("diff", ell, w)), "sum rule")
    in_weight.to(mean(call("diff", ell, z) * call("diff", z, w)), "chain rule")
    in_weight.to(mean(slope.entry * x), "both from above")
    in_intercept = Working(call("diff", J, b), context)
    in_intercept.to(mean(call("diff", ell, z) * call("diff", z, b)), "sum and chain rules")
    in_intercept.to(mean(slope.entry), "both from above")
    matrix = call(
        "mul", 1 / notation.n, call("matmul", call("transpose", notation.X), slope.vector)
    )
    together = Working(call("gradient", J, notation.w), context)
    together.to(matrix, prose("entry {} is the sum above", notation.j))
    blocks += [
        say("The chain rule carries each sample's slope back to them."),
        stated(in_weight, in_intercept),
        say("With a vector for each quantity, one entry to a sample, this is a matrix product."),
        together.chain,
    ]
    return Section("The gradient", tuple(blocks))


def hessian_section(
    notation: Notation, slope: PerSample, curvature: Curvature, in_score: list[Block]
) -> Section:
    J, mean = notation.J, notation.mean
    h, (z, _) = curvature.definition.args[0], notation.score.args
    context = _smooth(notation, slope, curvature).defining(curvature.diagonal)
    w_j, w_k = notation.weight(notation.j), notation.weight(notation.other_j)
    x_j, x_k = notation.x(notation.j), notation.x(notation.other_j)

    def second(first: Term, then: Term) -> Working:
        return Working(call("diff", call("diff", J, first), then), context)

    entries = second(w_j, w_k).to(call("diff", mean(slope.entry * x_j), w_k), "the gradient")
    entries.to(mean(mul(h, call("diff", z, w_k), x_j)), "sum and chain rules")
    entries.to(mean(mul(h, x_j, x_k)), prose("{}", call("==", call("diff", z, w_k), x_k)))
    with_intercept = second(w_j, notation.b).to(mean(h * x_j), "in the same way")
    intercept = second(notation.b, notation.b).to(mean(h), "in the same way")
    together = Working(call("hessian", J, notation.w), context)
    row = call("row", notation.X, notation.i)
    outer = call("matmul", row, call("transpose", row))
    together.to(mean(h * outer), "each entry is the sum above").context = curvature.algebra
    together.to(curvature.hessian.args[1], prose("{} is diagonal", curvature.matrix))
    return Section(
        "The Hessian",
        (
            say("Differentiate the slope once more, to get the curvature in the score."),
            *in_score,
            say("Put the samples' curvatures on the diagonal of a matrix."),
            stated(
                definition(curvature.definition, context), definition(curvature.diagonal, context)
            ),
            say("The chain rule then gives the second derivatives in the weights."),
            stated(entries, with_intercept, intercept, together),
        ),
    )


def convexity_section(notation: Notation, curvature: Curvature) -> Section:
    convexity = notation.analysis.convexity
    if convexity.verdict != "convex":
        return Section("Convexity", tuple(without_convexity(notation, notation.scalar)))
    n, X, i = notation.n, notation.X, notation.i
    v = array(notation.name("v", "u"), notation.d)
    context = _smooth(notation, curvature).defining(curvature.diagonal)
    h = curvature.definition.args[0]
    sign = Working(h, context).to(curvature.written, prose("definition of {}", h))
    sign.to(ZERO, "at every score" if not notation.analysis.off_kinks else "on every piece", ">=")
    row = call("transpose", v)
    H = curvature.hessian.args[0]
    form = Working(call("matmul", row, H, v), curvature.algebra.assuming(call(">=", h, 0)))
    product = call("matmul", row, call("transpose", X), curvature.matrix, X, v)
    form.to(call("mul", 1 / n, product), prose("definition of {}", H))
    along = call("matmul", call("transpose", call("row", X, i)), v)
    form.to(notation.mean(h * along**2), prose("{} is diagonal", curvature.matrix))
    form.to(ZERO, "no term is negative", ">=")
    kinks = " At each kink the slope can only rise." if notation.analysis.pieces.kinks else ""
    return Section(
        "Convexity",
        (
            say("No sample's curvature is negative."),
            sign.chain,
            say("So the Hessian {} is positive semidefinite: for any direction {},", H, v),
            stated(definition(curvature.hessian, curvature.algebra), form),
            say(
                "The intercept is the weight of a feature that is always 1, so this covers it too."
                "{} The objective is convex, and any local minimum is a global one.",
                kinks,
            ),
        ),
    )


def without_convexity(notation: Notation, context: Context, score: Prose = ()) -> list[Block]:
    """A witness, or the admission that there is none."""
    convexity, formula = notation.analysis.convexity, notation.analysis.scalar.unfolded
    defaults = " It is convex at the parameters' defaults." if convexity.at_defaults else ""
    if convexity.evidence is None:
        text = "Convexity is undecided: neither a proof nor a counterexample was found.{}"
        return [say(text, defaults)]
    is_chord = convexity.evidence.op == ">"
    context = context.assuming(*convexity.point)
    evidence = convexity.evidence
    if is_chord:
        context = replace(context, assumptions=convexity.point)
        reason = "the loss halfway is above the chord"
    else:
        reason = "negative curvature"
        evidence = evidence if score else substitute(evidence, {formula: notation.ell})
    return [
        say(
            "The loss is not convex in {}, so a local minimum need not be a global one.{} At {}:",
            *(score or prose("the score {}", Z), defaults, listed(convexity.point)),
        ),
        stated(Step(evidence, prose(reason), context)),
    ]
