"""The handout for a multi-class loss that has a term for each class."""

from __future__ import annotations

from derive.document.nodes import (
    Block,
    Document,
    Section,
    Step,
    Working,
    definition,
    listed,
    prose,
    say,
    stated,
)
from derive.expr.context import Context
from derive.expr.functions import log
from derive.expr.term import Term, as_term, at, call, substitute
from derive.handout.purposes import purpose_of
from derive.handout.step_rules import simplified
from derive.handout.symbols import Notation
from derive.losses.class_sums import ClassSum, K, L, M
from derive.parser.spellings import CLASSES, LABEL_INDEX


def class_sum_handout(notation: Notation, found: ClassSum) -> Document:
    """The handout, with no step judged yet."""
    loss, ell = notation.loss, notation.ell
    shares = (d.args[0].value for d in loss.definitions if _is_share(d, found, notation))
    p = next(shares, None) or notation.name("p", "q")
    a, c = notation.name("a", "f"), notation.name("h", "g")
    new = [d for d in found.definitions(p, a, c) if not loss.context.definition_of(d.args[0])]
    new[-2:] = (
        call("==", d.args[0], simplified(Working(d.args[1], Context()), d.args[1]).current)
        for d in new[-2:]
    )
    context = notation.scalar.defining(*new)
    z_k, z_l, p_k, p_l = at("z", K), at("z", L), at(p, K), at(p, L)
    total = Working(ell, context).to(call("sum", found.of_class(0, K, p_k), K), "term by term")
    spread = call("delta", K, L) - p_l
    first = call("diff", ell, z_k)
    through = call("sum", at(a, M) * call("diff", log(at(p, M)), z_k), M)
    gradient = Working(first, context).to(through, "chain rule")
    gradient.to(found.gradient(p, a), "the Jacobian")
    hessian = Working(call("diff", first, z_l), context)
    hessian.to(call("diff", gradient.current, z_l), "the gradient")
    hessian.to(found.hessian(p, a, c), "product and chain rules, and the Jacobian")
    in_scores = (
        say("The loss has a term for each class, which depends on that class's probability alone."),
        stated(*(definition(d, context) for d in new[:-2]), total),
        say(
            "Write {} and {} for that term's first and second derivatives in {}.",
            at(a, K),
            at(c, K),
            log(p_k),
        ),
        stated(*(definition(d, context) for d in new[-2:])),
        say("The Jacobian of the softmax carries them to the scores."),
        stated(
            Working(call("diff", p_k, z_l), context).to(found.rate * p_k * spread, "quotient rule"),
            Working(call("diff", log(p_k), z_l), context).to(found.rate * spread, "chain rule"),
        ),
        gradient.chain,
    )
    sections = (
        model_section(notation, context, found.is_one_hot),
        Section("The gradient in the scores", in_scores),
        Section("The Hessian in the scores", (hessian.chain,)),
        Section("Convexity", _convexity(notation, context, at(a, K), at(c, K))),
    )
    results = (loss.formula, gradient.current, hessian.current)
    return Document(loss.title, sections, tuple(map(context.unfold, results)))


def model_section(notation: Notation, context: Context, is_one_hot: bool) -> Section:
    loss, ell = notation.loss, notation.ell
    label = "one of them" if is_one_hot else "a row of probabilities"
    defaults = [call("==", name, as_term(value)) for name, value in loss.parameters.items()]
    written = (call("==", ell, loss.formula), *loss.definitions_in(loss.formula))
    model: list[Block] = [
        say(
            "A sample has a score for each of {} classes, and its label {} is {}. Its loss is",
            call(">=", CLASSES, 2),
            LABEL_INDEX,
            label,
        ).assuming(context.assuming(call(">=", CLASSES, 2))),
        stated(*(definition(equation, context) for equation in written)),
        *([say("Throughout, assume {}.", listed(loss.assumptions))] if loss.assumptions else []),
        *([say("The generated code defaults to {}.", listed(defaults))] if defaults else []),
    ]
    purpose = [say(words)] if (words := purpose_of(loss)) else []
    return Section("The loss", (*purpose, *model))


def _is_share(equation: Term, found: ClassSum, notation: Notation) -> bool:
    head = equation.args[0]
    if head.op != "at":
        return False
    claim = call("==", substitute(head, {head.args[0]: K}), found.probability(K))
    return notation.proves(claim, notation.scalar)


def _convexity(notation: Notation, context: Context, a: Term, c: Term) -> tuple[Block, ...]:
    if notation.analysis.convexity.verdict != "convex":
        return (say("Convexity is undecided: neither a proof nor a counterexample was found."),)
    signs = (call("<=", a, 0), call(">=", c, 0))
    return (
        stated(*(Step(sign, prose("for every class"), context) for sign in signs)),
        say(
            "So each term is a convex, falling function of a log-probability, which is concave "
            "in the scores. The loss is convex in them, and so in a linear model's weights."
        ),
    )
