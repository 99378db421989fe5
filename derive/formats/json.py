"""A document's steps as data."""

from __future__ import annotations

import json
from typing import Any

from derive.document import Chain, Document, Paragraph, Step, within
from derive.formats.text import words
from derive.printing import latex, unicode


def render(document: Document) -> str:
    sections = [
        {
            "title": section.title,
            "text": [words(b.text) for b in blocks if isinstance(b, Paragraph)],
            "steps": [_step(s) for b in blocks if isinstance(b, Chain) for s in b.steps],
        }
        for section in document.sections
        for blocks in [list(within(section.blocks))]
    ]
    data = {"title": document.title, "verdict": document.verdict, "sections": sections}
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def _step(step: Step) -> dict[str, Any]:
    return {
        "claim": unicode(step.claim),
        "latex": latex(step.claim),
        "reason": words(step.reason),
        "status": step.status,
        "detail": step.detail,
        "conditions": [*map(unicode, step.conditions)],
    }
