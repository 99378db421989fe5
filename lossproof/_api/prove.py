"""`prove`: judges a statement, or a written derivation line by line."""

from __future__ import annotations

import html
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from derive.errors import BadInput, Undecided
from derive.extract.declarations import shape_condition
from lossproof._runtime import worker
from proofs.derivation.result import UNSETTLED, Outcome, StepVerdict

if TYPE_CHECKING:
    from sympy import Basic

STATEMENT_SECONDS = 30
DERIVATION_SECONDS = 300  # by the clock; the limit on processor time comes first
LONG = 30  # steps, beyond which the wrong ones are listed first
MAX_PLACES = 10
MAX_BYTES = 20_000_000  # a notebook holds its pictures too

_FILE_NAME = re.compile(r"[^=<>≤≥]*\.(tex|md|markdown|txt|ipynb|pdf|docx?|py)", re.IGNORECASE)
_UNJUDGED: dict[Outcome, str] = {
    "definition": "definition",
    "given": "premise",
    "shown": "lone expression",
}
_COLOURS = {"proved": "#1a7f37", "refuted": "#cf222e"} | dict.fromkeys(UNSETTLED, "#9a6700")


@dataclass(frozen=True)
class Proof:
    """The verdict, and what was found about each step. A statement has one step."""

    steps: tuple[StepVerdict, ...]

    @property
    def verdict(self) -> Literal["proved", "refuted", "undecided"]:
        found = {step.verdict for step in self.steps}
        if "refuted" in found:
            return "refuted"
        return "proved" if "proved" in found and found.isdisjoint(UNSETTLED) else "undecided"

    @property
    def line(self) -> int | None:
        """The first wrong line of a derivation."""
        return next((step.line for step in self._wrong), None)

    @property
    def counterexample(self) -> dict[str, Any] | None:
        return next((step.counterexample for step in self._wrong), None)

    @property
    def _wrong(self) -> list[StepVerdict]:
        return [step for step in self.steps if step.verdict == "refuted"]

    def to_json(self) -> str:
        whole = {name: getattr(self, name) for name in ("verdict", "line", "counterexample")}
        return json.dumps(
            whole | {"steps": [*map(asdict, self.steps)]}, ensure_ascii=False, indent=1
        )

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def __repr__(self) -> str:
        if self.steps[0].line is None:
            step = self.steps[0]
            return "\n  ".join([f"{step.verdict}: {step.reading}", *_remarks(step)])
        width = max(len(step.place) for step in self.steps)

        def row(step: StepVerdict) -> str:
            first = f"{step.place:{width}}  {step.verdict:11} {step.reading}"
            return f"\n{'':{width + 14}}".join([first, *_remarks(step)])

        opening = [self._counts(), *map(row, self._wrong), ""] if len(self.steps) > LONG else []
        return "\n".join([*opening, *map(row, self.steps), "", self._summary()])

    def to_html(self) -> str:
        """A page that needs no network, with each formula typeset beside its verdict."""
        from jinja2 import Template

        page = (Path(__file__).parent / "templates/proof.html.jinja").read_text("utf-8")
        return Template(page, autoescape=True, trim_blocks=True).render(
            proof=self,
            summary=self._summary() if self.steps[0].line else self.verdict,
            counts=self._counts(),
            typeset=_typeset,
            remarks=_remarks,
        )

    def _counts(self) -> str:
        found = Counter(step.verdict for step in self.steps)
        counted: tuple[Outcome, ...] = ("refuted", "proved", *UNSETTLED)
        return ", ".join(f"{found[v]} {v}" for v in counted if found[v] or v in counted[:4])

    def _repr_html_(self) -> str:
        def row(step: StepVerdict) -> str:
            remarks = "".join(f"<br><small>{html.escape(text)}</small>" for text in _remarks(step))
            colour = _COLOURS.get(step.verdict, "gray")
            cells = [
                html.escape(step.place),
                f'<b style="color:{colour}">{step.verdict}</b>',
                f"<code>{html.escape(step.reading)}</code>{remarks}",
            ]
            style = "text-align:left;vertical-align:top"
            return "<tr>" + "".join(f'<td style="{style}">{cell}</td>' for cell in cells) + "</tr>"

        summary = f"<p>{html.escape(self._summary())}</p>" if self.steps[0].line else ""
        table = f"<table>{''.join(map(row, self.steps))}</table>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}{summary}</div>'

    def _summary(self) -> str:
        if self._wrong:
            first, *others = dict.fromkeys(step.place for step in self._wrong)
            also = f" (also wrong: {'; '.join(others)})" if others else ""
            return f"refuted: the first wrong step is at {first}{also}"
        if open_ := [step.place for step in self.steps if step.verdict in UNSETTLED]:
            open_ = list(dict.fromkeys(open_))
            more = len(open_) - MAX_PLACES
            places = "; ".join(open_[:MAX_PLACES]) + f"; and {more} more" * (more > 0)
            return f"undecided: no step was refuted, but these are not settled: {places}"
        count = sum(step.verdict == "proved" for step in self.steps)
        if not count:
            return "undecided: there are only definitions here, and no step to judge"
        held = "the one step holds" if count == 1 else f"all {count} steps hold"
        found = Counter(step.verdict for step in self.steps)
        kinds = [f"{n} {kind}{'s' * (n > 1)}" for v, kind in _UNJUDGED.items() if (n := found[v])]
        return f"proved: {held}" + f" (not judged: {', '.join(kinds)})" * bool(kinds)


def _typeset(step: StepVerdict) -> str:
    """The reading as MathML, or else as text, which the page escapes."""
    from derive.document.render.mathml import mathml
    from derive.printing.statement_latex import latex_of

    latex = None if step.verdict == "unread" else latex_of(step.reading)
    return mathml(latex, True) if latex else step.reading


def _remarks(step: StepVerdict) -> Iterator[str]:
    if step.detail and not (step.line and step.verdict == "proved" and step.detail[:3] == "by "):
        yield step.detail
    if step.slip:
        yield f"likely slip: {step.slip}"
    if step.correction:
        yield f"corrected: {step.correction}"
    if step.assumed:
        yield f"{'taking' if step.line else 'where'} {'; '.join(step.assumed)}"


def prove(
    source: str | os.PathLike[str] | Basic,
    *,
    assume: str | Iterable[str] | None = None,
    shapes: Mapping[str, str | Sequence[str | int]] | None = None,
    progress: Callable[[StepVerdict], None] | None = None,
) -> Proof:
    """Judge a statement such as `"sigmoid(-z) = 1 - sigmoid(z)"`, or a derivation.

    A derivation is a file (LaTeX, Markdown, a notebook or plain text), or text of several lines.
    `shapes` declares arrays, as `{"X": "n,d"}` does, and `progress` is given each step in turn.
    """
    conditions = [assume] if isinstance(assume, str) else list(assume or ())
    if not all(isinstance(condition, str) for condition in conditions):
        raise BadInput(f"each assumption must be text, such as '0 < p < 1', not {assume!r}")
    if not isinstance(shapes or {}, Mapping):
        raise BadInput(f"shapes must be a mapping, such as {{'X': 'n,d'}}, not {shapes!r}")
    for name, sizes in (shapes or {}).items():
        listed = ",".join(map(str, sizes)) if isinstance(sizes, tuple | list) else sizes
        conditions.append(shape_condition(f"{name}={listed}"))
    if type(source).__module__.startswith("sympy."):
        source = str(source)
    if not isinstance(source, str | os.PathLike):
        raise BadInput(f"expected a statement or a file's path, not {type(source).__name__}")
    if not isinstance(source, str) or os.path.exists(source) or _FILE_NAME.fullmatch(source):
        return prove_derivation(
            _text_of(Path(source)), Path(source).suffix.lower(), conditions, progress
        )
    if "\n" in source.strip():
        return prove_derivation(source, "", conditions, progress)
    try:
        task = "proofs.derivation.single_statement:findings"
        return Proof(worker.run(task, source, conditions, seconds=STATEMENT_SECONDS))
    except Undecided as limit:
        return Proof((StepVerdict("undecided", source.strip(), str(limit)),))


def prove_derivation(
    text: str, suffix: str, assume: list[str], progress: Callable[[StepVerdict], None] | None = None
) -> Proof:
    """The verdict on a document. If the work is cut short, the steps judged by then are kept."""
    judged: list[StepVerdict] = []

    def note(step: Any) -> None:
        judged.append(step)
        if progress:
            progress(step)

    task = "proofs.derivation.written_derivation:findings"
    try:
        return Proof(
            worker.run(task, text, suffix, assume, seconds=DERIVATION_SECONDS, progress=note)
        )
    except Undecided as limit:
        if not judged:
            raise
        judged.sort(key=lambda step: step.line or 0)
        rest = StepVerdict("undecided", "all that follows", str(limit), line=judged[-1].line)
        return Proof((*judged, rest))


def _text_of(path: Path) -> str:
    if os.path.isdir(path) or path.suffix.lower() == ".py":
        what = "a folder" if os.path.isdir(path) else "code"
        raise BadInput(f"{path} is {what}; give it to `lossproof check`")
    try:
        with path.open("rb") as file:
            return decoded(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def decoded(data: bytes, name: str) -> str:
    if len(data) > MAX_BYTES:
        raise BadInput(f"{name} is larger than {MAX_BYTES // 10**6} MB")
    if data.startswith((b"%PDF", b"PK\3\4", b"{\\rtf")):
        raise BadInput(f"{name} is not a text file; give the .tex, .md, .ipynb or .txt source")
    # JSON's rule tells UTF-8, UTF-16 and UTF-32 apart, with or without a byte-order mark. A stray
    # byte does no harm in prose, and in a formula it is reported.
    return data.decode(json.detect_encoding(data), errors="replace")
