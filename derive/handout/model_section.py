"""The opening section: what the loss is for, its formula and domain, and the objective."""

from __future__ import annotations

from collections.abc import Sequence

from derive.document.figures import Figure
from derive.document.nodes import (
    Block,
    Prose,
    Section,
    Working,
    definition,
    listed,
    prose,
    report,
    say,
    stated,
)
from derive.expr.context import Context
from derive.expr.term import Y, Z, as_term, at, call, index
from derive.handout.purposes import purpose_of
from derive.handout.symbols import Notation
from derive.parser.spellings import CLASSES, LABEL_INDEX
from derive.printing.text import typeset_numbers

_LABELS = {"real": "a real number", "count": "a count, or any other number from 0 up"}
_USES = {
    **dict.fromkeys(("binary", "signed"), "telling two classes apart"),
    "class": "choosing one of several classes",
    "soft": "predicting a probability",
    "count": "predicting a count or an amount",
    "positive": "predicting a positive amount",
}


def model_section(notation: Notation, figures: Sequence[Figure] = ()) -> Section:
    loss, scalar = notation.loss, notation.scalar
    if loss.is_multiclass:
        opening = say(
            "There are {} classes, numbered from 1. The model gives a sample a score {} for each "
            "class {}. The sample's label {} is the number of its true class, and its loss is",
            *(call(">=", CLASSES, 2), at("z", k := index("k", CLASSES)), k),
            LABEL_INDEX,
        )
    else:
        opening = say(
            "The model gives each sample a score {}. The sample has a label {}, which is {}, and "
            "its loss is",
            Z,
            Y,
            _LABELS.get(loss.labels.name, typeset_numbers(loss.labels.words)),
        )
    written = (call("==", notation.ell, loss.formula), *loss.definitions_in(loss.formula))
    blocks: list[Block] = [
        _purpose(notation),
        opening if loss.is_multiclass else opening.assuming(loss.context),
        stated(*(definition(e, scalar) for e in written)),
    ]
    own = {d.args[0] for d in loss.definitions}
    helpful = [
        Working(d.args[0], loss.context).to(d.args[1], "the sigmoid")
        if d.args[0] in own
        else definition(d, scalar)
        for d in notation.definitions
        if d not in loss.definitions
    ]
    if notation.formula is not loss.formula:
        as_typed = Context((*notation.definitions, written[0]), scalar.assumptions)
        helpful.append(Working(notation.ell, as_typed).to(notation.formula, "the same loss"))
    blocks += [say("It helps to write"), stated(*helpful)] if helpful else []
    blocks += _conditions(notation)
    return Section(
        "The loss",
        (
            *blocks,
            *figures,
            say(
                "The data are a matrix {}, with a row for each of {} samples and a column for each "
                "of {} features: {} is feature {} of sample {}. A subscript {} marks any quantity "
                "of that sample. {} The objective {} is the mean loss.",
                *(notation.X, notation.n, notation.d, notation.x(notation.j), notation.j),
                *(notation.i, notation.i, _linear_model(notation), notation.J),
            ),
            stated(
                *(definition(e, notation.samples) for e in (notation.score, notation.objective))
            ),
        ),
    )


def _linear_model(notation: Notation) -> Prose:
    if not notation.loss.is_multiclass:
        text = (
            "A linear model has a weight {} for each feature, in a vector {}, and an intercept {}."
        )
        return prose(text, notation.weight(notation.j), notation.w, notation.b)
    k = index("k", CLASSES)
    return prose(
        "A linear model has a weight {} for each feature and class, in a matrix {}, and an "
        "intercept {} for each class.",
        *(notation.weight(notation.j, k), notation.w, at(notation.b.value, k)),
    )


def _purpose(notation: Notation) -> Block:
    loss = notation.loss
    if purpose := purpose_of(loss):
        return report(purpose) if "=" in purpose else say(purpose)
    use = _USES.get(loss.labels.name, "predicting a number")
    return say(f"This loss is for {use}. Training looks for the model whose mean loss is least.")


def _effects(notation: Notation) -> list[Prose]:
    """What raising each parameter does to the loss, as far as that can be proved."""
    loss, sentences = notation.loss, []
    for name in loss.parameters:
        rate = call("diff", loss.unfolded, name)
        context = loss.context.assuming(*notation.analysis.off_kinks)
        for sign, verb in ((">=", "lowers"), ("<=", "raises")):
            if notation.proves(call(sign, rate, 0), context):
                sentences.append(prose("A larger {} never {} the loss.", name, verb))
                break
    return sentences


def _conditions(notation: Notation) -> list[Block]:
    loss = notation.loss
    on_scores = [a for a in loss.assumptions if "z" in a.names]
    others = [a for a in loss.assumptions if "z" not in a.names]
    defaults = [call("==", name, as_term(value)) for name, value in loss.parameters.items()]
    sentences = [
        prose(template, listed(terms))
        for template, terms in (
            ("Its domain is the scores with {}.", on_scores),
            ("Throughout, assume {}.", others),
            ("The generated code defaults to {}.", defaults),
        )
        if terms
    ]
    sentences += [] if purpose_of(loss) or loss.is_multiclass else _effects(notation)
    return [say(" ".join(["{}"] * len(sentences)), *sentences)] if sentences else []
