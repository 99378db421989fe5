"""The derivation of a loss, section by section. Nothing here is judged yet."""

from __future__ import annotations

from derive.analysis import Analysis
from derive.document import Document, Section
from derive.handout import classes, model, sigmoid, slopes, weights
from derive.handout.convexity import convexity_section
from derive.handout.kinks import joins
from derive.handout.likelihood import likelihood_section
from derive.handout.notation import Notation
from derive.handout.penalties import penalty_section
from derive.handout.pieces import smooth_pieces
from derive.pieces import Prover


def handout(analysis: Analysis, proves: Prover, verifies: Prover | None = None) -> Document:
    """The provers only choose what to say, as in leaving out a case that cannot occur.

    `verifies` is as thorough as the judge will be, and is asked only what is likely to be true.
    """
    notation = Notation(analysis, proves, verifies or proves)
    calculus = classes.sections(notation) if analysis.loss.is_multiclass else _calculus(notation)
    sections = [
        model.model_section(notation),
        sigmoid.sigmoid_section(notation),
        likelihood_section(notation),
        *calculus,
        penalty_section(notation),
    ]
    return Document(analysis.loss.title, tuple(filter(None, sections)))


def _calculus(notation: Notation) -> list[Section]:
    pieces, meetings = smooth_pieces(notation), joins(notation)
    first, in_score = slopes.slope_section(notation, pieces, meetings)
    second, curving = slopes.curvature_blocks(notation, pieces)
    slope = weights.PerSample(notation, first, "g", "s")
    curvature = weights.Curvature(notation, second)
    return [
        in_score,
        weights.gradient_section(notation, slope),
        weights.hessian_section(notation, slope, curvature, curving),
        convexity_section(notation, curvature, meetings),
    ]
