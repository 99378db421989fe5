"""`lossproof.build`: a handout, verified modules, their tests and a summary, in one folder."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from derive.document.nodes import Document
from derive.document.render import render
from derive.errors import BadInput, LossproofError
from derive.losses.spec_options import LossOptions
from derive.matrix.spec import MatrixRequest, Shapes
from lossproof._api.derive import Derivation, checked_handout
from lossproof._api.expressions import any_request, expression_tests, verified_expressions
from lossproof._api.generate import Generated
from lossproof._api.pytest_file import pytest_file
from lossproof._api.verified_modules import TIME_LIMIT, verifying
from lossproof._runtime import worker
from lossproof._runtime.atomic_write import write_files
from proofs.matrix.report import VerifiedExpression
from proofs.verify.accuracy_section import accuracy_section
from proofs.verify.report import VerifiedModule
from proofs.verify.summary import code_sections, handout_section

BACKENDS = ("numpy", "jax")
_OTHER_WAYS = "proofs.verify.other_ways:measured"
_WHILE_VERIFYING = 10  # seconds


@dataclass(frozen=True, repr=False)
class Build:
    derivation: Derivation
    modules: dict[str, Generated]  # by back end
    summary: Document
    files: list[Path]
    replaced: list[Path]  # those of the files that held something else before

    def __repr__(self) -> str:
        handout = self.derivation.document
        lines = [handout.title, f"handout: {handout.tally}", *map(repr, self.modules.values())]
        files = (f"{path}{' (replaced)' * (path in self.replaced)}" for path in self.files)
        return "\n  ".join(lines) + "\n" + "\n  ".join(["Wrote", *files])

    def _repr_markdown_(self) -> str:
        return render(self.summary, "markdown")


def build(
    loss: Any = None,
    output: str | PathLike[str] | None = None,
    *,
    shapes: Shapes | None = None,
    wrt: str | Iterable[str] | None = None,
    name: str | None = None,
    title: str | None = None,
    notation: str = "w",
    force: bool = False,
    progress: worker.Progress | None = None,
    **options: Unpack[LossOptions],
) -> Build:
    """Write a loss's files to a folder, by default build/NAME: all of them, or none.

    The files are named after `name`, which defaults to the catalogue's name, or to "custom".
    A typed loss takes its title from it too.
    """
    request = any_request(loss, shapes, wrt, **options)
    if name is not None and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,59}", name):
        raise BadInput(
            f"{name[:70]!r} cannot name a module; use a letter, then letters, digits or _"
        )
    if output is not None and Path(output).is_file():
        raise BadInput(f"{output} is a file; give the name of a folder")
    modules: Sequence[VerifiedModule | VerifiedExpression]
    if isinstance(request, MatrixRequest):
        stem = (name or request.name).replace("-", "_")
        handout = checked_handout(request, title, notation, progress)
        modules = expressions = verified_expressions(request, BACKENDS, progress)
        measured = on_page = tuple(module.section for module in expressions)
        tests = expression_tests(request, {f"{stem}_{own}.py": own for own in BACKENDS})
    else:
        with verifying(request, BACKENDS) as result:
            handout = checked_handout(request, title, notation, progress)
            # These are slow, and free while the code is verified.
            import_module("derive.document.render.svg_figures")
            others = None
            with suppress(LossproofError):  # the loss may be measurable only once it is narrowed
                others = worker.run(_OTHER_WAYS, request, handout.results, seconds=_WHILE_VERIFYING)
            modules = losses = result(progress)
        stem = (name or losses[0].name).replace("-", "_")
        verified = losses[0].narrowing.applied_to(request)
        if others is None or verified != request:
            others = worker.run(_OTHER_WAYS, verified, handout.results, seconds=TIME_LIMIT)
        measured = code_sections(losses, others)
        on_page = (accuracy_section(losses, others, plotted=True),)
        tests = pytest_file(request, {f"{stem}_{module.backend}.py": module for module in losses})

    if name and not title and modules[0].name == "custom":
        handout = replace(handout, title=re.sub("[-_]", " ", name[0].upper() + name[1:]))
    page = replace(handout, sections=(*handout.sections, *on_page))
    sections = (handout_section(handout), *measured)
    summary = Document(f"{handout.title}: what was verified", sections)
    sources = {f"{stem}_{module.backend}.py": module.source for module in modules}
    contents = {
        f"{stem}.tex": render(handout, "latex"),
        f"{stem}.html": render(page, "html"),
        **sources,
        f"test_{stem}.py": tests,
        f"{stem}_summary.md": render(summary, "markdown"),
    }
    folder = Path("build", stem) if output is None else Path(output)
    files = {folder / file_name: text for file_name, text in contents.items()}
    replaced = write_files(files, force=force)
    generated = {module.backend: Generated(module) for module in modules}
    return Build(Derivation(handout), generated, summary, list(files), replaced)
