"""A lesson as a document: its theorems judged, its misconceptions refuted, its experiments run."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from derive.document.figures import STYLES, Figure, Sliders
from derive.document.nodes import (
    Block,
    Box,
    Chain,
    Document,
    Paragraph,
    Prose,
    Section,
    Step,
    Table,
    listed,
    prose,
    say,
)
from derive.errors import BadInput, LossproofError, NotVerified
from derive.expr.context import Context
from derive.expr.term import RELATIONS, Syntax, Term, call, has, subterms
from derive.handout.glossary import in_a_sentence, meanings
from derive.parser.ast import Definition, base, loose_indices
from derive.parser.spellings import canonical_name
from derive.printing.text import typeset_numbers
from proofs.lessons.builtins import GENERATED
from proofs.lessons.dsl import Experiment, Handout, Lesson, Let, Misconception, Run, Theorem
from proofs.lessons.evaluate import LessonEvaluator, Names
from proofs.lessons.experiment_context import Lab, Modules
from proofs.lessons.links import REFERENCE, link
from proofs.lessons.prove_theorem import Argument, LessonVerdicts, ProofLine, scope_of
from proofs.lessons.scope import LessonReader, TheoremScope, typeset
from proofs.prover import Verdict

_CLEARLY = 1e-9  # how far a counterexample must be from holding, so that rounding is not its cause
_PUNCTUATION = re.compile(r"(\\in\b|∈|,|(?:\\left|\\right)?(?:[][()]|\\[{}]))")
_EXPLAINED = ("gradient", "hessian", "diag", "sign", "argmax")
_SPACED = {",": ", ", "∈": " ∈ ", "\\in": " ∈ "}


@dataclass(frozen=True)
class Composed:
    document: Document
    theorems: Mapping[str, str]  # the status of each


def compose(lesson: Lesson, verdicts: LessonVerdicts, modules: Modules) -> Composed:
    """Theorems come first, since they need no code and it may still be on its way."""
    writer = _LessonWriter(lesson, verdicts, modules)
    parts: dict[int, Sequence[Block]] = {}
    for place in sorted(range(len(lesson.parts)), key=lambda place: place not in verdicts.theorems):
        with lesson.naming(place):
            parts[place] = writer.blocks(place)
    body = [block for place in sorted(parts) for block in parts[place]]
    blocks = (*writer.opening(body), *body)
    return Composed(Document(lesson.title, (Section("", blocks),)), writer.statuses)


def results_of(run: Run, lesson: Lesson, modules: Modules) -> tuple[Block, ...]:
    return tuple(_LessonWriter(lesson, LessonVerdicts({}, {}), modules).results(run))


class _LessonWriter:
    def __init__(self, lesson: Lesson, verdicts: LessonVerdicts, modules: Modules) -> None:
        self.lesson, self.verdicts, self.modules = lesson, verdicts, modules
        lets = [part for part in lesson.parts if isinstance(part, Let)]
        self.definitions = [text for let in lets for text in let.definitions]
        self.statuses: dict[str, str] = {}
        self.scopes: list[TheoremScope] = []

    def words(self, text: str, values: Mapping[str, Any] | None = None) -> Prose:
        text, parts, start = " ".join(text.split()), list[str | Term](), 0
        for found in REFERENCE.finditer(text):
            parts += [*self.unlinked(text[start : found.start()], values), link(found, self.lesson)]
            start = found.end()
        return (*parts, *self.unlinked(text[start:], values))

    def unlinked(self, text: str, values: Mapping[str, Any] | None) -> Prose:
        pieces = re.split(r"(?<!\\)\$(.+?)\$", text)
        parts: list[str | Term] = []
        for place, piece in enumerate(pieces):
            if place % 2:
                parts += self.formula(piece)
            elif piece:
                quoted = piece.format_map(values) if values else piece
                parts.append(typeset_numbers(quoted).replace("\\$", "$"))
        return tuple(parts)

    def formula(self, text: str) -> Prose:
        """Prose also has intervals, pairs and sets, which are formulas between punctuation."""
        pieces = [piece.strip() for piece in _PUNCTUATION.split(text)]
        try:
            term = LessonReader(self.definitions, [text]).term(text)
            if not has(term, "grid"):
                return (typeset(term),)
        except BadInput:
            if not pieces[1:]:
                raise
        parts: list[str | Term] = []
        for place, piece in enumerate(pieces):
            if place % 2:
                parts.append(_SPACED.get(piece, piece[-1]))
            elif piece:
                parts += self.formula(piece)
        return tuple(parts)

    def paragraphs(self, text: str) -> list[Paragraph]:
        return [Paragraph(self.words(own)) for own in re.split(r"\n\s*\n", text) if own.strip()]

    def opening(self, body: Sequence[Block]) -> tuple[Block, ...]:
        """The motivation, and the vocabulary that the rest turned out to use."""
        used = {
            name: _defined(scope.used[name], (entry.words,))
            for scope in self.scopes
            for name, entry in scope.generated.items()
            if name in scope.used
        }
        steps = tuple(used[name] for name in GENERATED if name in used)
        names = {name for scope in self.scopes for name in scope.shapes}
        claims = (step.claim for step in (*steps, *Section("", tuple(body)).steps))
        signs = {term.op: term for term in subterms(*claims)}
        sentences = [
            "There are $n$ samples $x_i$, the rows of $X$, with features $x_ij$ and labels $y_i$."
            * ("X" in names),
            "A model has a weight $w_j$ for each of $d$ features, in the vector $w$"
            * ("w" in names)
            + (", and an intercept $b$." if "b" in names else ".") * ("w" in names),
            "The length of a vector $v$ is $‖v‖$." * ("norm2" in signs),
            "The sum of the absolute values of a vector's entries is $‖v‖_1$." * ("norm1" in signs),
            "The identity matrix is $I$." * ("I" in names),
            "A condition in brackets counts as 1 if it is true, and as 0 if not."
            * any(scope.has_indicators for scope in self.scopes),
        ]
        glossary = in_a_sentence(meanings(signs[op] for op in _EXPLAINED if op in signs))
        texts = [self.words(" ".join(sentences)), glossary, ("This lesson uses",) * bool(steps)]
        texts = [text for text in texts if text]
        setting: list[Block] = [say(" ".join(["{}"] * len(texts)), *texts)] * bool(texts)
        setting += [Chain(steps)] * bool(steps)
        return (*self.paragraphs(self.lesson.motivation), *setting)

    def blocks(self, place: int) -> Sequence[Block]:
        match part := self.lesson.parts[place]:
            case Let():
                steps = (
                    _defined(LessonReader(self.definitions).definition(text))
                    for text in part.definitions
                )
                return [*self.paragraphs(part.words), Chain(tuple(steps))]
            case Theorem():
                return list(self.theorem(part, *self.verdicts.theorems[place]))
            case Misconception():
                return [self.misconception(part, self.verdicts.misconceptions.get(place))]
            case Experiment():
                return [Box("experiment", part.heading, tuple(self.results(part.run)))]
        return self.paragraphs(part)

    def theorem(
        self, theorem: Theorem, claims: list[ProofLine], lines: list[ProofLine]
    ) -> Iterator[Block]:
        argument = Argument(self.lesson, theorem)
        self.scopes.append(argument.scope)
        statuses = {line.status for line in (*claims, *lines)}
        self.statuses[theorem.name] = min(statuses, key=("undecided", "cited", "proved").index)
        for name, fact in argument.facts.items():
            yield Box(
                "fact", f"Cited without proof: the {name}", (Paragraph(self.words(fact.words)),)
            )
        steps = [
            self.step(line._replace(reason=" and ".join(f"the {n}" for n in sorted(line.cites))))
            for line in claims
        ]
        steps = [replace(s, reason=("proved",)) if s.status == "proved" else s for s in steps]
        number = self.lesson.theorems.index(theorem) + 1
        scope = argument.scope
        conditions = prose(" Suppose that {}.", _stated(scope)) if scope.stated else ()
        opening = say("{}{}{}", self.words(theorem.words), _named(scope, "Let"), conditions)
        yield Box(
            "theorem",
            f"Theorem {number}. {theorem.title}",
            (opening, Chain(tuple(steps))),
            (self.lesson.name, theorem.name),
        )
        if isinstance(theorem.proof, Handout):
            yield Box("proof", "Derivation", _from_handout(theorem.proof))
        elif lines:
            yield Box("proof", "Proof", (Chain(tuple(map(self.step, lines))),))

    def step(self, line: ProofLine) -> Step:
        unnamed = [f"the {name}" for name in sorted(line.cites) if name not in line.reason]
        reason = prose(
            "{}{}", self.words(line.reason), prose(", using {}", listed(unnamed)) if unnamed else ()
        )
        return Step(typeset(line.claim), reason, Context(), status=line.status, detail=line.detail)

    def misconception(self, error: Misconception, verdict: Verdict | None) -> Box:
        scope = scope_of(self.lesson, error)
        claim, values = scope.claim(error.claim), None
        self.scopes.append(scope)
        if verdict:
            if verdict.status != "refuted":
                raise NotVerified(f"the misconception is {verdict.status}, not refuted")
            found = f" That is false: {verdict.detail}."
        else:
            lab = Lab(self.modules, self.lesson.loss)
            with _authors_code():
                at = error.at(lab) if callable(error.at) else error.at or {}
                values = _counterexample(claim, scope, at, lab)
            found = " That is false."
        conditions = prose(" whenever {}", _stated(scope)) if scope.stated else ()
        where = prose(", where {}", self.words(error.where)) if error.where else ()
        named = _named(scope, "Here")
        formal = say("In symbols, {}{}{}.{}{}", typeset(claim), conditions, where, named, found)
        said = Paragraph(prose("“{}”", self.words(error.said)))
        with _authors_code():
            truth = prose("{} {}", formal.text, self.words(error.truth, values))
        return Box("misconception", "Often said, and wrong", (said, Paragraph(truth)))

    def results(self, run: Run) -> Iterator[Block]:
        with _authors_code():
            returned = run(Lab(self.modules, self.lesson.loss)) or ()
            is_several = isinstance(returned, Iterable) and not isinstance(returned, str)
            results: list[Any] = list(returned) if is_several else [returned]
        for result in results:
            match result:
                case str():
                    yield from self.paragraphs(result)
                case Sliders(sliders, draw):
                    if not all(0 <= slider.start < len(slider.values) for slider in sliders):
                        raise BadInput("a slider must start at the place of one of its values")
                    yield Sliders(sliders, partial(_frame, draw))
                case Table(header, rows):
                    head, *body = (
                        tuple(typeset_numbers(str(c)) for c in r) for r in (header, *rows)
                    )
                    if not head or any(len(row) != len(head) for row in body):
                        raise BadInput("each row of a table must be as long as its header")
                    yield Table(head, tuple(body))
                case _:
                    yield _figure(result)


def _counterexample(
    claim: Syntax, scope: TheoremScope, at: Mapping[str, Any], lab: Lab
) -> dict[str, Any]:
    """The values with the claim's two sides, once they are seen to refute it."""
    names: dict[str, Any] = {name: np.asarray(value, float)[()] for name, value in at.items()}
    names |= {canonical_name(name): value for name, value in names.items()}  # λ is lambda
    for name, sizes in scope.shapes.items():
        names |= dict(zip(sizes, np.shape(names[name]), strict=True)) if name in names else {}
    evaluator = LessonEvaluator(scope, lab.code)
    with np.errstate(all="ignore"):
        try:
            if not all(evaluator.holds(c, names, 1e-7, strict=True) for c in scope.given):
                raise NotVerified("the counterexample does not meet the conditions")
            places = evaluator.each_index(claim, names)
            own = next((p for p in places if _fails(claim, p, evaluator)), None)
        except KeyError as missing:
            raise BadInput(f"the counterexample gives no value to {missing}") from None
        if own is None:
            raise NotVerified("the misconception holds at its counterexample")
        sides = [evaluator(side, own) for side in claim.args] if claim.op in RELATIONS else []
        names |= {base(d.head): evaluator(d.head, names) for d in scope.local if d.head.op == "sym"}
    return names | dict(zip(("left", "right"), sides, strict=False))


def _fails(claim: Syntax, names: Names, evaluator: LessonEvaluator) -> bool:
    """By more than rounding; or, for a strict inequality, by sides that are the same float."""
    is_tied = claim.op in ("<", ">") and np.any(
        evaluator(claim.args[0] - claim.args[1], names) == 0
    )
    return bool(is_tied) or not evaluator.holds_at(claim, names, _CLEARLY)


@contextmanager
def _authors_code() -> Iterator[None]:
    try:
        yield
    except LossproofError:
        raise
    except (Exception, SystemExit) as error:
        raise BadInput(f"its code raised {error!r}") from error


def _named(scope: TheoremScope, opening: str) -> Prose:
    definitions = [_defined(definition).claim for definition in scope.local]
    return prose(" {} {}.", opening, listed(definitions)) if definitions else ()


def _stated(scope: TheoremScope) -> Prose:
    """Those with an index come last, so that it is plain where "for all" ends."""
    plain = listed([typeset(c) for c in scope.stated if not loose_indices(c)])
    indexed = [condition for condition in scope.stated if loose_indices(condition)]
    letters = sorted(
        {letter for condition in indexed for letter in loose_indices(condition)}, key=repr
    )
    general = prose(
        "{} for all {}", listed([*map(typeset, indexed)]), listed([*map(typeset, letters)])
    )
    return prose("{}, and {}", plain, general) if plain and indexed else plain or general


def _defined(definition: Definition, reason: Prose = ()) -> Step:
    equation = typeset(call("==", definition.head, definition.body))
    return Step(equation, reason, Context(), "definition", status="definition")


def _frame(draw: Callable[..., Figure], *values: float) -> Figure:
    with _authors_code():
        return _figure(draw(*values))


def _figure(figure: object) -> Figure:
    if not isinstance(figure, Figure):
        raise BadInput(f"expected text, a Figure, Sliders or a Table, not {type(figure).__name__}")
    with _authors_code():
        if not figure.plots or not all(plot.series for plot in figure.plots):
            raise BadInput("a figure needs a plot, and a plot needs a series")
        for series in (series for plot in figure.plots for series in plot.series):
            if series.style not in STYLES:
                raise BadInput(
                    f"no style is called {series.style!r}; choose from {', '.join(STYLES)}"
                )
            x, y = (np.asarray(values, float) for values in (series.x, series.y))
            if x.ndim != 1 or x.shape != y.shape:
                raise BadInput(f"a series needs as many x as y, not shapes {x.shape} and {y.shape}")
        return replace(figure, caption=typeset_numbers(" ".join(figure.caption.split())))


@cache
def _handout(loss: str) -> Document:
    from derive.handout.outline import handout
    from derive.losses.spec import Request
    from proofs.analysis.loss_facts import analyse
    from proofs.prover import proves

    return handout(analyse(Request(loss)), proves)


def _from_handout(source: Handout) -> tuple[Block, ...]:
    from proofs.derivation.handout_steps import checked

    blocks = _handout(source.loss).section(source.section).blocks
    if source.chains:
        blocks = tuple(block for block in blocks if isinstance(block, Chain))[source.chains]
    return tuple(checked(Document("", (Section("", blocks),))).blocks)
