"""From a model of the labels to the loss: product, log, negated mean."""

from __future__ import annotations

from dataclasses import replace

from derive.document import TRANSFORMED, Block, Section, Step, Working, listed, prose, say, stated
from derive.document import definition as defined
from derive.functions import log
from derive.handout.notation import Notation
from derive.likelihood import expand_logs, log_law, summands
from derive.rules import exchanged
from derive.term import ONE, ZERO, Term, Y, Z, add, call, cases, fold, substitute, subterms, symbol


def likelihood_section(notation: Notation) -> Section | None:
    likelihood = notation.loss.likelihood
    if likelihood is None:
        return None
    P, L = symbol(notation.name("P", "f")), symbol(notation.name("L", "Lambda"))
    model = call("==", P, likelihood.density)
    one = notation.scalar.defining(model)
    own = notation.of_sample(likelihood.density)
    product = call("==", L, call("prod", own, notation.i))
    context = notation.samples.defining(product)

    shown = notation.loss.definitions_in(notation.loss.formula)
    links = [d for d in notation.loss.definitions_in(likelihood.density) if d not in shown]
    kind = f"a {likelihood.name} distribution" if likelihood.name else "this distribution"
    is_discrete = notation.loss.labels.name in ("binary", "signed", "count")
    chance = "probability" if is_discrete or notation.loss.is_multiclass else "density"
    blocks: list[Block] = [
        say("Suppose that the label has {}, with {} {}.", kind, chance, P),
        stated(*(defined(d, one) for d in links), *_model_steps(notation, model)),
        say("The likelihood {} is the {} of all the labels together.", L, chance),
        stated(Step(product, prose("independent samples"), context, "assumption")),
        say("A long product is hard to differentiate, and underflows. Its log is a sum."),
    ]
    working = Working(log(L), context).to(log(product.args[1]), prose("definition of {}", L))
    while laws := {part: law for part in subterms(working.current) if (law := log_law(part))}:
        result = fold(exchanged(working.current, {part: law[1] for part, law in laws.items()}))
        reasons = list(dict.fromkeys(law[0] for law in laws.values()))
        working.to(result, listed(reasons) if len(reasons) == 1 else "laws of logarithms")

    fixed = [t for t in summands(-expand_logs(log(likelihood.density))) if not notation.moves(t)]
    constant = notation.of_sample(add(*fixed))
    constant = notation.mean(constant) if notation.i.value in constant.names else constant
    negated = -call("mul", 1 / notation.n, log(L))
    mean = Working(negated, context)
    mean.to(notation.mean(notation.of_sample(notation.formula)) + constant, "the sum above")
    mean.to(notation.J + constant, prose("definition of {}", notation.J))
    blocks += [working.chain, say("Its negated mean is the objective."), mean.chain]
    if constant is not ZERO:
        blocks[-2] = say("Its negated mean is the objective, plus what the weights cannot change.")

    weights = (notation.w, notation.b)
    t, optima = TRANSFORMED, [("argmax", L), ("argmax", log(L)), ("argmin", negated)]
    moves = [
        (log(t), prose("log is increasing, and {}", call(">", L, 0))),
        (-t / notation.n, prose("a negative factor reverses the order")),
        (t - constant, prose("the line above" if constant is ZERO else "drop the constant")),
    ]
    ends = [call(op, body, *weights) for op, body in (*optima, ("argmin", notation.J))]
    steps = [
        Step(call("==", before, after), reason, context, transform=transform)
        for before, after, (transform, reason) in zip(ends, ends[1:], moves, strict=False)
    ]
    blocks += [say("So the most likely weights are those with the least loss."), stated(*steps)]
    return Section("From likelihood to loss", tuple(blocks))


def _model_steps(notation: Notation, model: Term) -> list[Step]:
    """With two labels, the two probabilities come first, and then the formula that joins them."""
    assumed = Step(model, prose("the model"), notation.scalar, "assumption")
    if notation.loss.labels.values != (0, 1) or Z.value in model.names:
        return [assumed]
    P, density = model.args
    high, low = (fold(substitute(density, {Y: label})) for label in (ONE, ZERO))
    by_case = cases(high, call("==", Y, 1), low)
    joined = Working(by_case, notation.scalar).to(density, "put in each label")
    return [replace(assumed, claim=call("==", P, by_case)), *joined.steps]
