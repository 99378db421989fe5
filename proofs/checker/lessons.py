"""Which lesson explains a finding. Every `see:` line comes from here."""

from __future__ import annotations

from dataclasses import replace

from proofs.checker.findings import Finding

_BY_MISTAKE = {
    "label-coding": "margin-form",
    "classes-swapped": "weight-flip",
    "not-symmetric": "weight-flip",
    "does-not-learn": "gradient-descent",
    "score-as-probability": "sigmoid-shape",
    "link-twice": "sigmoid-shape",
    "wrong-at-zero": "zero-weights",
    "missing-intercept": "hyperplane",
    "threshold": "threshold",
    "sample-weights": "imbalance",
    "class-weights": "imbalance",
    "penalty-form": "l1-versus-l2",
    "penalised-coordinates": "ridge",
    **dict.fromkeys(
        ("missing-penalty", "extra-penalty", "penalty-scale", "penalty-sign"),
        "regularization-strength",
    ),
}
_BY_PART = {"gradient": "gradient", "hessian": "convexity"}
# These explain the loss itself, so they suit only some losses.
_BY_LOSS = {
    "logistic": {"loss": "cross-entropy", "prediction": "sigmoid-shape"},
    "logistic-margin": {"loss": "margin-form", "prediction": "sigmoid-shape"},
    "softmax": {"loss": "cross-entropy"},
    "squared": {"loss": "least-squares"},
}
LESSONS = {
    lesson for table in (_BY_MISTAKE, _BY_PART, *_BY_LOSS.values()) for lesson in table.values()
}


def with_lesson(finding: Finding, loss: str) -> Finding:
    if finding.kind in ("error", "side-effect"):
        return finding
    by_part = _BY_PART | _BY_LOSS.get(loss, {})
    lesson = _BY_MISTAKE.get(finding.mistake or "") or by_part.get(finding.part or "")
    return replace(finding, lesson=lesson)
