"""How a statement is shown must read back as what was meant."""

import pytest

from derive.printing.statement_latex import latex_of
from proofs.derivation.single_statement import judge_statement


@pytest.mark.parametrize(
    ("statement", "reading", "latex"),
    [
        (r"\|R\|_F^2 = tr(R^T R)", "‖R‖_F² = tr(Rᵀ R)", r"\rVert_F"),
        ("norm(R)^2 = tr(R^T R)", "‖R‖_F² = tr(Rᵀ R)", r"\rVert_F"),
        ("‖R w‖^2 = w^T R^T R w", "‖R w‖₂² = wᵀ Rᵀ R w", r"\rVert_2"),
    ],
)
def test_only_a_vector_has_its_norm_shown_with_a_2(statement, reading, latex):
    step = judge_statement(statement)
    assert (step.verdict, step.reading) == ("proved", reading)
    assert latex in latex_of(reading)


def test_a_norm_of_unknown_shape_gains_no_subscript():
    assert latex_of("‖R‖") == r"\lVert R \rVert"


@pytest.mark.parametrize(
    "reading",
    [
        "Xᵀ (A ⊙ B) = (Xᵀ A) ⊙ B",
        "Xᵀ (C (A ⊙ B)) = (Xᵀ C A) ⊙ B",
        "A ⊙ (Xᵀ B/2) = (A ⊙ Xᵀ) B/2",
        "Xᵀ (A ⊙ B/2) = (Xᵀ A) ⊙ B/2",
        "Xᵀ (y/p) = Xᵀ y/p",
        "uᵀ (v w) = (uᵀ v) w",
        "Xᵀ ((A/2) ⊙ B) C = Xᵀ C",
    ],
)
def test_brackets_within_a_product_are_kept(reading):
    assert judge_statement(reading).reading == reading
    assert latex_of(reading)


def test_latex_keeps_them_too():
    assert r"(A \, \odot \, B)" in latex_of("Xᵀ (A ⊙ B)")
