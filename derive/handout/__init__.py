"""The derivation of a loss, section by section. Nothing here is judged yet."""

from __future__ import annotations

from derive.analysis import Analysis
from derive.document import Document
from derive.handout import classes, model, sigmoid, slopes, weights
from derive.handout.likelihood import likelihood_section
from derive.handout.notation import Notation
from derive.handout.penalties import penalty_section
from derive.pieces import Prover


def handout(analysis: Analysis, proves: Prover) -> Document:
    """The prover only chooses what to say, as in leaving out a case that cannot occur."""
    notation = Notation(analysis)
    if analysis.loss.is_multiclass:
        calculus = classes.sections(notation)
    else:
        pieces = slopes.smooth_pieces(notation, proves)
        first, in_score = slopes.slope_section(notation, pieces, proves)
        second, curving = slopes.curvature_section(notation, pieces)
        slope = weights.PerSample(notation, first, "g", "s")
        curvature = weights.Curvature(notation, second)
        calculus = [
            in_score,
            weights.gradient_section(notation, slope),
            weights.hessian_section(notation, slope, curvature, curving),
            weights.convexity_section(notation, curvature),
        ]
    sections = [
        model.model_section(notation),
        sigmoid.sigmoid_section(notation),
        likelihood_section(notation),
        *calculus,
        penalty_section(notation),
    ]
    return Document(analysis.loss.title, tuple(filter(None, sections)))
