"""`lossproof.derive`: a handout in which every step has been judged."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from derive import formats
from derive.document import Document, Step
from derive.request import Request
from lossproof import worker
from lossproof.files import write_files
from lossproof.requests import LossOptions, as_request

TIME_LIMIT = 120


@dataclass(frozen=True, repr=False)
class Derivation:
    document: Document

    @property
    def verdict(self) -> str:
        """ "proved" if every step that is a claim was proved, and otherwise "undecided"."""
        return self.document.verdict

    @property
    def steps(self) -> list[Step]:
        return self.document.steps

    def render(self, format: str = "text", *, fragment: bool = False) -> str:
        """As text, latex, markdown, html or json. A fragment is for pasting into a document."""
        return formats.render(self.document, format, fragment)

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """In the format that the file's suffix names."""
        write_files({Path(path): self.render(formats.format_for(Path(path).suffix))}, force=force)

    def __repr__(self) -> str:
        return self.render()

    def _repr_markdown_(self) -> str:
        return self.render("markdown")


def derive(
    loss: Any = None, *, progress: worker.Progress | None = None, **options: Unpack[LossOptions]
) -> Derivation:
    """Derive a loss's gradient and Hessian, and judge each step.

    `loss` is a catalogue name, a formula in z and y, or a SymPy expression.
    """
    return derivation(as_request(loss, **options), progress)


def derivation(request: Request, progress: worker.Progress | None) -> Derivation:
    task = "proofs.steps:checked_handout"
    return Derivation(worker.run(task, request, seconds=TIME_LIMIT, progress=progress))
