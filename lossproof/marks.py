"""The results of a class, as a table, CSV, HTML, JUnit XML and Gradescope's JSON."""

from __future__ import annotations

import csv
import io
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from xml.etree import ElementTree

from proofs.checker.findings import TESTS, Finding, Report, printable

Reports = Mapping[str, Report]


def explained(findings: Iterable[Finding]) -> str:
    return printable("\n".join(line for finding in findings for line in finding.lines()))


def points(report: Report) -> dict[str, float]:
    """What each test is worth, out of 100. The mathematics carries most."""
    rest = {"is stable": 20.0, "has no side effects": 10.0}
    mathematics = [test for test in report.tests() if test not in rest]
    return dict.fromkeys(mathematics, (100 - sum(rest.values())) / len(mathematics)) | rest


def score(report: Report) -> float:
    worth = points(report)
    return round(sum(worth[test] for test, found in report.tests().items() if not found), 2)


def mistakes(report: Report) -> list[str]:
    return list(dict.fromkeys(finding.mistake or "unnamed" for finding in report.findings))


def summary(reports: Reports) -> str:
    counts = Counter(report.outcome for report in reports.values())
    return ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())[::-1])


def as_table(reports: Reports) -> str:
    rows = [("file", "result", "mark", "mistakes")] + [
        (name, r.outcome, f"{score(r):.0f}", r.refusal or ", ".join(mistakes(r)))
        for name, r in reports.items()
    ]
    first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
    lines = [f"{a:{first}}  {b:{second}}  {c:>4}  {d}".rstrip() for a, b, c, d in rows]
    return "\n".join(
        [*(printable(line.replace("\n", "?")) for line in lines), "", summary(reports)]
    )


def as_csv(reports: Reports) -> str:
    results = {name: report.tests() for name, report in reports.items()}
    tests = [test for test in TESTS if any(test in result for result in results.values())]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["file", "result", "mark", *tests, "mistakes", "main finding"])
    for name, report in reports.items():
        passed = [int(not results[name][test]) if test in results[name] else "" for test in tests]
        words = (name, " ".join(mistakes(report)), *(f.message for f in report.findings[:1]), "")
        name, named, main, *_ = map(_as_text, words)
        writer.writerow([name, report.outcome, f"{score(report):g}", *passed, named, main])
    return text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula."""
    return "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + printable(cell)


def as_junit(reports: Reports) -> str:
    root = ElementTree.Element("testsuites", name="lossproof check")
    for name, report in reports.items():
        name, tests = printable(name), report.tests()
        failures = sum(map(bool, tests.values()))
        suite = ElementTree.SubElement(
            root, "testsuite", name=name, tests=str(len(tests)), failures=str(failures), errors="0"
        )
        for test, findings in tests.items():
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=test)
            if findings:
                message, kind = printable(findings[0].message), findings[0].kind
                failure = ElementTree.SubElement(case, "failure", message=message, type=kind)
                failure.text = explained(findings)
    ElementTree.indent(root)
    return f"{ElementTree.tostring(root, encoding='utf-8', xml_declaration=True).decode()}\n"


def as_gradescope(reports: Reports) -> str:
    tests = [
        {
            "name": f"{printable(name)}: " * (len(reports) > 1) + test,
            "score": 0 if findings else round(points(report)[test], 4),
            "max_score": round(points(report)[test], 4),
            "status": "failed" if findings else "passed",
            "output": explained(findings),
            "output_format": "text",
            "visibility": "visible",
        }
        for name, report in reports.items()
        for test, findings in report.tests().items()
    ]
    return json.dumps({"tests": tests}, indent=1) + "\n"


def as_html(reports: Reports, is_page: bool) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("lossproof"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(str(value)),
        trim_blocks=True,
    )
    common = Counter(mistake for report in reports.values() for mistake in mistakes(report))
    return environment.get_template("check.html.jinja").render(
        reports=reports,
        is_page=is_page,
        summary=summary(reports),
        common=common.most_common(),
        score=score,
        mistakes=mistakes,
    )
