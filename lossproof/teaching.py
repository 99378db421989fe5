"""`lossproof.lesson`: one lesson, or the whole course, judged and ready to print."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from derive import formats
from derive.document import Box, Document, Section, Step
from derive.errors import BadInput
from derive.formats.course import Chapter, book, chapter_page, contents_page
from derive.request import Request
from derive.variants import check_notation, in_notation, relabelled
from derive.variants import worksheet as as_worksheet
from lossproof import worker
from lossproof.files import write_files
from lossproof.lesson_sources import Source, found, module_of
from lossproof.modules import verifying
from proofs.lessons import course
from proofs.lessons.writing import Experiment, Lesson, Run

if TYPE_CHECKING:
    from lossproof.lesson_properties import PropertyReport

TIME_LIMIT = 120
SUFFIXES = {name: own[0] for name, own in formats.FORMATS.items()} | {"notebook": ".ipynb"}
Files = dict[Path, str]


def format_of(format: str | None, path: str | PathLike[str] | None) -> str:
    """The one that was named, or else the one that the path's suffix names."""
    suffix = Path(path or "").suffix.lower()
    format = format or ("notebook" if suffix == ".ipynb" else formats.format_for(suffix))
    if format not in SUFFIXES:
        raise BadInput(f"no format is called {format!r}; choose from {', '.join(SUFFIXES)}")
    return format


@dataclass(frozen=True, repr=False)
class Shown:
    """A document that displays itself."""

    document: Document

    def __repr__(self) -> str:
        return formats.render(self.document, "text")

    def _repr_html_(self) -> str:
        return formats.render(self.document, "html", fragment=True)


@dataclass(frozen=True, repr=False)
class Taught(Shown):
    lesson: Lesson
    theorems: dict[str, str]  # "proved", "cited" or "undecided", by name
    notation: str
    key: Document | None = None  # if this is a worksheet

    @property
    def verdict(self) -> str:
        """ "undecided" if any step is, and otherwise "proved", counting cited facts as given."""
        return "undecided" if "undecided" in self.theorems.values() else "proved"

    @property
    def steps(self) -> list[Step]:
        return self.document.steps

    @property
    def summary(self) -> str:
        counts = Counter(self.theorems.values())
        boxes = Counter(block.kind for block in self.document.blocks if isinstance(block, Box))
        parts = [
            (counts["proved"], "theorem{} proved"),
            (counts["cited"], "theorem{} on a cited fact"),
            (counts["undecided"], "theorem{} undecided"),
            (boxes["misconception"], "misconception{} refuted"),
        ]
        return ", ".join(f"{n} {words.format('s' * (n > 1))}" for n, words in parts if n)

    def render(self, format: str = "text") -> str:
        """As text, latex, markdown, html, json or notebook. A worksheet ends with its key."""
        document = self.document
        if self.key:
            answers = Section("Answers", self.key.sections[0].blocks)
            document = replace(
                document, sections=(replace(document.sections[0], title="Questions"), answers)
            )
        return self._rendered(document, format_of(format, None))

    def save(
        self, path: str | PathLike[str], format: str | None = None, *, force: bool = False
    ) -> list[Path]:
        """A worksheet's key, and Markdown's figures, go in files beside it."""
        format, path = format_of(format, path), Path(path)
        files = self.files(
            path / f"{self.lesson.name}{SUFFIXES[format]}" if path.is_dir() else path, format
        )
        write_files(files, force=force)
        return list(files)

    def files(self, path: Path, format: str) -> Files:
        pictures: Files = {}

        def picture(figure: Any) -> str:
            from urllib.parse import quote

            from derive.formats.figures import svg

            place = path.with_name(f"{path.stem}-{len(pictures) + 1}.svg")
            pictures[place] = svg(figure)
            return quote(place.name)

        if format == "markdown":
            from derive.formats import markdown

            text = markdown.render(self.document, picture)
        else:
            text = self._rendered(self.document, format)
        key = (
            {path.with_stem(f"{path.stem}-key"): self._rendered(self.key, format)}
            if self.key
            else {}
        )
        return {path: text, **key, **pictures}

    def _rendered(self, document: Document, format: str) -> str:
        if format != "notebook":
            return formats.render(document, format)
        from derive.formats import notebook

        if document is self.key:
            return notebook.render(document, [], [], [])
        is_ours = _is_ours(self.lesson)
        if not (is_ours or self.lesson.file):
            raise BadInput("a notebook loads its lesson, so write the lesson in a file of its own")
        source = self.lesson.name if is_ours else self.lesson.file
        opening = _OPENING.format(source, self.notation)
        return notebook.render(
            document, [("code", opening)], [*map(_cell, self._experiments)], _CLOSING
        )

    @property
    def _experiments(self) -> list[Run]:
        return [part.run for part in self.lesson.parts if isinstance(part, Experiment)]

    @property
    def helpers(self) -> dict[str, Any]:
        """The names that the experiments' code uses."""
        names = (name for run in self._experiments for name in run.__globals__.items())
        return {name: value for name, value in names if name[0] != "_" and value is not self.lesson}

    def run(self, experiment: Run) -> Shown:
        """What an experiment yields, such as one of this lesson's after you have changed it."""
        from proofs.lessons.composing import results_of

        blocks = results_of(experiment, self.lesson, module_of)
        return Shown(in_notation(Document("", (Section("", blocks),)), self.notation))

    def test(self, *, broken: bool = False) -> PropertyReport:
        """Run the theorems as properties on the generated code, or on code with a known fault."""
        from lossproof.lesson_properties import tested, tested_on_broken_code

        return (tested_on_broken_code if broken else tested)(self.lesson)


_OPENING = """import lossproof

taught = lossproof.lesson({!r}, notation={!r})  # judges every step again
globals().update(taught.helpers)  # the names that the experiments use
print(taught.summary)"""
_CLOSING = [
    (
        "markdown",
        "### The theorems as tests\n\nEach runs on generated code, at random values.",
    ),
    ("code", "taught.test()"),
]


def _cell(run: Run) -> str:
    source = textwrap.dedent(inspect.getsource(run))
    undecorated = re.sub(r"(?ms)\A.*?^def ", "def ", source)
    return f"{undecorated}\n\ntaught.run({run.__name__})"


@dataclass(frozen=True, repr=False)
class Course:
    """Lessons in order. Nothing is judged until they are printed."""

    lessons: tuple[Lesson, ...]
    title: str
    notation: str
    worksheet: bool
    progress: worker.Progress | None

    def __repr__(self) -> str:
        lines, last = [self.title], None
        for own in self.lessons:
            part = _part(own)
            lines += [*[f"\n{part}"] * (part != last), f"  {own.name:25}{own.title}"]
            last = part
        return "\n".join(lines)

    @cached_property
    def taught(self) -> list[Taught]:
        done = []
        for place, own in enumerate(self.lessons, start=1):
            done.append(_taught(own, self.notation, self.worksheet, None))
            self._remark(f"{place}/{len(self.lessons)} {own.name}: {done[-1].summary}")
        return done

    @property
    def verdict(self) -> str:
        return "proved" if all(own.verdict == "proved" for own in self.taught) else "undecided"

    def render(self, format: str = "text") -> str:
        """As one text: for LaTeX, a book."""
        if format_of(format, None) not in ("text", "markdown", "latex"):
            raise BadInput(
                f"as {format}, the course is a file for each lesson; name a folder for them"
            )
        if format != "latex":
            return "\n\n".join(own.render(format) for own in self.taught)
        return book(self.title, self._preface, self._chapters() + self._chapters(keys=True))

    def save(
        self, path: str | PathLike[str], format: str | None = None, *, force: bool = False
    ) -> list[Path]:
        """To a .tex or .txt file, or a folder, which by default gets book, site and notebooks."""
        path = Path(path)
        if path.suffix.lower() in (".tex", ".txt") and not path.is_dir():
            format = format_of(format, path)
            files = self._book(path) if format == "latex" else {path: self.render(format)}
        elif path.is_file() or (format_of(None, path) != "text" and not path.is_dir()):
            raise BadInput(
                f"the course goes to a folder, a .tex file or a .txt file, not to {path}"
            )
        else:
            files = {}
            for own in [format_of(format, None)] if format else ["latex", "html", "notebook"]:
                files |= self._files(
                    path / "notebooks" if own == "notebook" and not format else path, own
                )
        write_files(files, force=force)
        return list(files)

    def _files(self, folder: Path, format: str) -> Files:
        if format == "latex":
            return self._book(folder / "course.tex")
        files: Files = {}
        chapters = self._chapters()
        if format == "html":
            files[folder / "index.html"] = contents_page(self.title, self._preface, chapters)
        for place, own in enumerate(self.taught):
            path = folder / f"{own.lesson.name}{SUFFIXES[format]}"
            if format != "html":
                files |= own.files(path, format)
                continue
            self._remark(f"{place + 1}/{len(chapters)} drawing {path.name}")
            files[path] = chapter_page(chapters, place, "index.html")
            if own.key:
                files[path.with_stem(f"{path.stem}-key")] = formats.render(own.key, format)
        return files

    def _book(self, path: Path) -> Files:
        files = {path: book(self.title, self._preface, self._chapters())}
        if keys := self._chapters(keys=True):
            files[path.with_stem(f"{path.stem}-key")] = book(f"{self.title}: answers", (), keys)
        return files

    def _chapters(self, keys: bool = False) -> list[Chapter]:
        return [
            Chapter(_part(own.lesson), own.lesson.name, document, own.summary)
            for own in self.taught
            if (document := own.key if keys else own.document)
        ]

    @property
    def _preface(self) -> list[str]:
        return [*(map(relabelled, course.PREFACE) if self.notation == "theta" else course.PREFACE)]

    def _remark(self, text: str) -> None:
        if self.progress:
            self.progress(text)


def _is_ours(lesson: Lesson) -> bool:
    return lesson.name in course.PARTS and lesson is course.load(lesson.name)


def _part(lesson: Lesson) -> str:
    return course.PARTS.get(lesson.name, "Further lessons")


def lesson(
    source: Source | Iterable[Source] | None = None,
    *,
    notation: str = "w",
    worksheet: bool = False,
    title: str = course.TITLE,
    progress: worker.Progress | None = None,
) -> Any:
    """One lesson, from its name, its file or a `Lesson`. With several, or none, a `Course`.

    `notation` is "w" for w, x_i and n, or "theta" for θ, x^(i) and m. `title` is the course's.
    """
    check_notation(notation)
    if isinstance(source, str) or not isinstance(source, Iterable | None):
        return _taught(found(source), notation, worksheet, progress)
    lessons = tuple(map(found, course.PARTS if source is None else source))
    names = Counter(["index", *(own.name for own in lessons)])
    if clash := [name for name, count in names.items() if count > 1]:
        raise BadInput(f"two pages of the course would be called {clash[0]}")
    return Course(lessons, title, notation, worksheet, progress)


def _taught(
    own: Lesson, notation: str, worksheet: bool, progress: worker.Progress | None
) -> Taught:
    # On first use the code is verified in another process, while this one judges the proofs.
    with verifying(Request(own.loss), ["numpy"]) as verified:
        from proofs.lessons.composing import compose
        from proofs.lessons.judging import judged

        if _is_ours(own):  # these are known to finish, so they need no time limit
            verdicts = judged(own)
        else:
            verdicts = worker.run(
                "proofs.lessons.judging:judged", own.without_code(), seconds=TIME_LIMIT
            )

        waiting = [own.loss]

        def modules(loss: str) -> Any:
            if loss in waiting:
                waiting.clear()
                verified(
                    progress and (lambda text: progress(f"first use of the {loss} loss: {text}"))
                )
            return module_of(loss)

        composed = compose(own, verdicts, modules)
        waiting.clear()  # a slider may first want the code later, when that process has gone
    document = in_notation(composed.document, notation)
    document, key = as_worksheet(document) if worksheet else (document, None)
    return Taught(document, own, dict(composed.theorems), notation, key)
