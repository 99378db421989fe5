"""`lossproof check` and `lossproof exercise`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from derive.errors import BadInput
from lossproof.cli.shared_options import (
    Assume,
    Data,
    Force,
    Labels,
    Likelihood,
    Link,
    Params,
    Scores,
    Wrt,
    loss_options,
    remark,
)
from proofs.checker.load.time_limits import MEGABYTES, SECONDS
from proofs.checker.report.findings import Report

_LOSS = "A catalogue name or a formula. For a folder, the default is logistic."
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".pdf", ".docx")
_Arguments = Annotated[
    list[str] | None,
    Option(metavar="NAME=ROLE", help="Say what an argument is, such as A=X. Repeatable."),
]
_Shapes = Annotated[
    list[str] | None,
    Option(metavar="NAME=n,d", help="Give an argument's shape, such as W=d,k. Repeatable."),
]


def _file(what: str) -> object:
    return Option(metavar="FILE", help=f"Also write {what}.")


def check(
    targets: Annotated[
        list[str],
        Argument(
            metavar="FILE|DIR...",
            help="Code, notebooks, derivations, folders, a zip; FILE:FUNCTION or MODULE:FUNCTION.",
        ),
    ],
    loss: Annotated[str | None, Option("--loss", metavar="LOSS", help=_LOSS)] = None,
    like: Annotated[
        str | None, Option(metavar="REFERENCE.py", help="Mark against this solution.")
    ] = None,
    convention: Annotated[
        list[str] | None,
        Option(metavar="FACT=VALUE", help="Require one fact, such as reduction=mean. Repeatable."),
    ] = None,
    argument: _Arguments = None,
    shape: _Shapes = None,
    wrt: Wrt = None,
    points: Annotated[
        list[str] | None,
        Option(
            metavar="TEST=N",
            help="What a test is worth: loss, gradient, hessian, rest, stable, side-effects, "
            "derivation, or a function of the solution. "
            " With stable=0, instability is only advice. Repeatable.",
        ),
    ] = None,
    strict: Annotated[
        bool, Option("--strict", help="Require accuracy over the whole floating-point range.")
    ] = False,
    pattern: Annotated[
        str | None, Option(metavar="GLOB", help="In a folder, check only files like this.")
    ] = None,
    one_student: Annotated[
        bool, Option("--one-student", help="The folder is one person's work, not a class.")
    ] = False,
    seconds: Annotated[float, Option(help="Processor time for each file.")] = SECONDS,
    megabytes: Annotated[int, Option(help="Memory for each file.")] = MEGABYTES,
    json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
    csv: Annotated[Path | None, _file("the marks as CSV")] = None,
    html: Annotated[Path | None, _file("an HTML report")] = None,
    junit: Annotated[Path | None, _file("JUnit XML")] = None,
    gradescope: Annotated[Path | None, _file("Gradescope's results.json")] = None,
    feedback: Annotated[
        Path | None, Option(metavar="DIR", help="Also write a page for each student.")
    ] = None,
    force: Force = False,
    labels: Labels = None,
    params: Params = None,
    assume: Assume = None,
    link: Link = None,
    likelihood: Likelihood = None,
    scores: Scores = None,
    data: Data = None,
) -> None:
    """Test someone's loss and gradient, name the mistake, and mark a class.

    This runs the code. It is no security sandbox.
    """
    from lossproof._api.check import Check, check
    from lossproof._grading.marks import Row
    from lossproof._grading.students import page_name
    from lossproof._grading.targets import NothingThere
    from lossproof._runtime.atomic_write import refuse_foreign, write_files

    formats = [(csv, Check.to_csv), (html, Check.to_html), (junit, Check.to_junit)]
    asked = [(path, form) for path, form in [*formats, (gradescope, Check.to_gradescope)] if path]
    if len({path.resolve() for path, _ in asked}) < len(asked):
        raise BadInput("two reports were given the same file; give each its own")
    for path, _ in asked:
        if path.suffix.lower() in _NOT_TEXT:
            raise BadInput(f"{path}: reports are text, such as .csv or .html, not {path.suffix}")
    if not force:
        refuse_foreign(path for path, _ in asked)
    try:
        result = check(
            targets if targets[1:] else targets[0],
            loss,
            like=like,
            convention=_pairs("--convention", convention),
            arguments=_pairs("--argument", argument),
            shapes=_pairs("--shape", shape),
            wrt=wrt,
            points=_pairs("--points", points),
            strict=strict,
            pattern=pattern,
            one_student=one_student or bool(gradescope and not (csv or feedback)),
            seconds=seconds,
            megabytes=megabytes,
            progress=remark,
            allow_empty=True,  # a student whose file is unreadable still needs to be told
            **loss_options(labels, params, assume, link, likelihood, scores, data),
        )
    except NothingThere as error:
        absent = Check([Row(targets[0], "", Report.refused(str(error)))])
        if json:
            print(absent.to_json())
        if gradescope:
            write_files({gradescope: absent.to_gradescope()}, force=force)
        raise
    files = {path: form(result) for path, form in asked}
    if feedback:
        files |= {
            feedback / f"{page_name(name)}.html": page for name, page in result.feedback().items()
        }
    write_files(files, force=force)
    for path in filter(None, (csv, html, junit, gradescope, feedback)):
        remark(f"wrote {path}")
    if gradescope and len(result.student_marks) > 1:
        remark(f"{gradescope} takes all {len(result.reports)} files as one student's work")
    if json:
        print(result.to_json())
    result.raise_if_empty()
    if not json:
        print(result)
    raise Exit({"passed": 0, "partly checked": 3}.get(result.verdict, 1))


def exercise(
    loss: Annotated[
        str | None,
        Argument(metavar="LOSS|SOLUTION.py", help="A catalogue name, a formula, or your solution."),
    ] = None,
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="The folder to write to.")
    ] = Path("exercise"),
    argument: _Arguments = None,
    shape: _Shapes = None,
    wrt: Wrt = None,
    force: Force = False,
    labels: Labels = None,
    params: Params = None,
    assume: Assume = None,
    link: Link = None,
    likelihood: Likelihood = None,
    scores: Scores = None,
    data: Data = None,
) -> None:
    """Write a starter file for students, and the tests that their solution must pass."""
    from lossproof._api.exercise import exercise as write

    options = loss_options(labels, params, assume, link, likelihood, scores, data)
    loss = loss if loss or likelihood else "logistic"
    arguments, shapes = _pairs("--argument", argument), _pairs("--shape", shape)
    for path in write(
        loss,
        output,
        arguments=arguments,
        shapes=shapes,
        wrt=wrt,
        force=force,
        progress=remark,
        **options,
    ):
        remark(f"wrote {path}")


def _pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    pairs = [[part.strip() for part in text.partition("=")] for text in given or ()]
    for name, equals, _ in pairs:
        if not equals:
            raise BadInput(f"{flag} needs a name and a value, as in {flag} {name}=...")
    return {name: value for name, _, value in pairs}
