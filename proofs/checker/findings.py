"""What a check found, as plain data."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any

KINDS = ("error", "wrong-value", "side-effect", "unstable")  # the gravest first
PARTS = ("loss", "gradient", "hessian", "prediction", "training")
CORE = set(PARTS) - {"prediction"}
_GOES_WITHOUT_SAYING = (("sign", "loss"), ("factor", "1"))
TESTS = ("code runs", *(f"{part} is right" for part in PARTS), "is stable", "has no side effects")


@dataclass(frozen=True)
class Example:
    inputs: dict[str, Any]
    got: Any
    expected: Any


@dataclass(frozen=True)
class Finding:
    kind: str
    mistake: str | None
    message: str
    part: str | None = None
    example: Example | None = None
    lesson: str | None = None
    function: str | None = None

    def lines(self) -> list[str]:
        lines = [f"{self.message}."]
        if self.example:
            inputs = (f"{name} = {shown(value)}" for name, value in self.example.inputs.items())
            got, expected = self.example.got, self.example.expected
            digits = next((k for k in (6, 12) if shown(got, k) != shown(expected, k)), 17)
            lines.append(f"  with {', '.join(inputs)}")
            lines.append(f"  yours {shown(got, digits)}, expected {shown(expected, digits)}")
        if self.lesson:
            lines.append(f"  see: lossproof lesson {self.lesson}")
        return lines


def shown(value: Any, digits: int = 6) -> str:
    if isinstance(value, list):
        items = [shown(item, digits) for item in value[:12]]
        return f"[{', '.join(items)}{', ...' * (len(value) > 12)}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {shown(item, digits)}' for key, item in value.items())}}}"
    return f"{value + 0.0:.{digits}g}" if isinstance(value, float) else str(value)


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    convention: dict[str, str] = field(default_factory=dict)
    checked: dict[str, list[str]] = field(default_factory=dict)  # each function, with its parts
    notes: list[str] = field(default_factory=list)
    refusal: str | None = None  # why there is no verdict on the code's mathematics
    conventions: dict[str, dict[str, str]] = field(default_factory=dict)  # by each group's loss

    @staticmethod
    def failure(mistake: str | None, message: str) -> Report:
        return Report([Finding("error", mistake, message)])

    @staticmethod
    def too_slow(seconds: float) -> Report:
        return Report.failure("too-slow", f"it runs past the limit of {seconds:g} seconds")

    @staticmethod
    def refused(reason: str) -> Report:
        return Report([Finding("error", "nothing-checked", reason)], refusal=reason)

    @staticmethod
    def from_data(data: dict[str, Any]) -> Report:
        findings = [
            Finding(**entry | {"example": entry["example"] and Example(**entry["example"])})
            for entry in data["findings"]
        ]
        return replace(Report(**data), findings=findings)

    @property
    def verdict(self) -> str:
        return "failed" if self.findings else "passed"

    @property
    def outcome(self) -> str:
        return "not checked" if self.refusal else self.verdict

    @property
    def parts(self) -> list[str]:
        found = {part for parts in self.checked.values() for part in parts}
        return [part for part in PARTS if part in found | {f.part for f in self.findings}]

    def tests(self) -> dict[str, list[Finding]]:
        """The findings under the names that marks are given for. Code that broke earns none."""
        errors = [f for f in self.findings if f.kind == "error"]
        wrong = [f for f in self.findings if f.kind in ("error", "wrong-value")]
        tests = {
            f"{part} is right": [f for f in wrong if f.part in (part, None)] for part in self.parts
        }
        return (tests or {"code runs": errors}) | {
            name: errors + [f for f in self.findings if f.kind == kind]
            for name, kind in (("is stable", "unstable"), ("has no side effects", "side-effect"))
        }

    def as_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "convention": self.convention,
            "findings": [asdict(finding) for finding in self.findings],
            "checked": self.checked,
            "notes": self.notes,
        }

    def text(self, name: str) -> str:
        lines = []
        for finding in self.findings:
            first, *rest = finding.lines()
            lines += [f"{name}: {first}", *rest]
        lines += [f"{name}: {self.outcome}", *(f"  {line}" for line in self.facts())]
        return printable("\n".join(lines)) + "\n"

    def facts(self) -> list[str]:
        lines = [f"checked: {', '.join(self.checked)}"] * bool(self.checked)
        stated = [fact for fact in self.convention.items() if fact not in _GOES_WITHOUT_SAYING]
        if stated:
            lines.append(f"convention: {', '.join(map(' = '.join, stated))}")
        return lines + [f"note: {note}" for note in self.notes]

    def headline(self, name: str) -> str:
        return printable(f"{name}: {self.outcome}")

    def refused_as(self, name: str) -> str:
        return printable(f"{name}: {self.refusal}")


def printable(text: str) -> str:
    """A submission chooses its names and error messages, which must not steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
