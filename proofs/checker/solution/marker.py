"""Decides which of a student's functions are right, and charges each fault where it is made."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from proofs.checker.consistency.derivative_mistakes import is_close
from proofs.checker.inputs.experiment import STATE
from proofs.checker.report.findings import KINDS, Report
from proofs.checker.solution.answers import Answer, Helpers, Sitting
from proofs.checker.solution.faults import fault, finding, named, shapes, small_faults
from proofs.checker.solution.key import GRADIENT, GUESSED

Outcome = tuple[list[Answer], Answer | None]  # the right answers, up to the first that is not


class Marker:
    def __init__(self, sitting: Sitting) -> None:
        self.sitting, self.key, self.result = sitting, sitting.key, Report()
        self.unmatched: list[str] = []  # the functions that are wrong, absent or in doubt

    def report(self, found: dict[str, Any]) -> Report:
        """`found` says which functions the file defines, and which it fails to."""
        result, functions = self.result, [*self.key.questions]
        result.imports = [*map(str, found["imports"])]
        result.notes = [str(note) for note in found["notes"]]
        if not {*functions} & {*found["defined"], *found["broken"]}:
            reason = f"it defines none of the functions asked for, such as {functions[0]}"
            return replace(Report.refused(reason, "no-functions"), imports=result.imports)
        for name in functions:
            if name in found["broken"]:
                result.unchecked[name] = str(found["broken"][name])
            elif name not in found["defined"]:
                result.findings.append(finding(name, "error", "missing", "is not defined"))
            elif self._is_right(name, name in found["stubs"]):
                continue
            self.unmatched.append(name)
        result.findings.sort(key=lambda found: KINDS.index(found.kind))
        return result

    def _is_right(self, name: str, is_stub: bool) -> bool:
        result = self.result
        right, wrong = self.sitting.answers(name, Helpers())
        if wrong and self.unmatched and not is_stub:
            right, wrong = self._with_right_helpers(name, wrong)
        if wrong and is_stub:
            result.findings.append(finding(name, "error", "no-result", "is not written yet"))
        elif wrong and (doubt := self._doubt(wrong)):
            result.unchecked[name] = doubt
            return False
        elif wrong:
            result.findings.append(fault(self.sitting, wrong))
        elif refused := next(
            (a for a in right if a.is_declined and a.question.case.is_needed), None
        ):
            result.unchecked[name] = (
                f"it gives no result when {refused.question.case.setting}, though the solution "
                "does; that is a fault only if the assignment asks for it"
            )
            return False
        else:  # callers inherit a small fault, so each kind is reported once
            declined = [answer for answer in right if answer.is_declined]
            result.notes += [
                f"{name} gives no result when {answer.question.case.setting}, which costs nothing"
                for answer in declined[:1]
            ]
            for small in small_faults(self.sitting, [a for a in right if not a.is_declined]):
                result.findings += [small] * all(
                    f.mistake != small.mistake for f in result.findings
                )
        result.checked[name], result.witnesses[name] = [name], "against the solution"
        return not wrong

    def _with_right_helpers(self, name: str, wrong: Answer) -> Outcome:
        """Tries a function again, on the solution's results for the functions before it.

        A cache may be laid out in the solution's way or in the student's own, so both are tried.
        """
        needed = self.key.needs[name]
        if not self.sitting.solution():
            first = next((own for own in self.unmatched if own in needed), None)
            return [], replace(
                wrong, doubt=f"it needs {first}, so mend that first"
            ) if first else wrong
        steps = {call.name for call in wrong.question.case.calls}
        earlier = [*self.key.questions][: [*self.key.questions].index(name)]
        offered = [
            own for own in earlier if own in self.unmatched or not ("." in own or own in steps)
        ]
        tried, called = [], set[str]()
        for helpers in (Helpers((*offered,)), Helpers((*self.unmatched,), keeps_caches=True)):
            right, still = self.sitting.answers(name, helpers)
            called |= {own for a in (*right, still) if a and a.help for own in a.help.called}
            used = [own for own in self.unmatched if own in {*called, *needed}]
            if not called:
                return [], wrong
            if not still:
                culprits = " and ".join(used) or "a function that it calls"
                self.result.notes.append(f"{name} loses nothing for its use of {culprits}")
                return right, None
            if still.help and still.help.has_refused and not wrong.error:
                return [], replace(
                    wrong, doubt=f"it needs {still.help.has_refused}, so mend that first"
                )
            tried.append(still)
        if own_fault := self._own_fault(tried[0], tried[1], used):
            return [], own_fault
        doubt = (
            f"it takes its cache from {used[0]}, which is not right, so its own part is not known"
        )
        return [], replace(wrong, doubt=doubt)

    def _own_fault(self, whole: Answer, mixed: Answer, used: list[str]) -> Answer | None:
        """An answer that is wrong although all that the function was handed was right.

        `whole` had the solution's caches, and `mixed` the student's, which may hold wrong values.
        """
        steps = {call.name for call in whole.question.case.calls}
        has_a_cache = any("." in own or own in steps & self.key.caches.keys() for own in used)
        if whole.outputs and not has_a_cache:
            return whole
        is_clean = mixed.help and mixed.help.called and not mixed.help.is_tainted
        asked = (question for own in used for question in self.key.questions[own])
        is_clean = is_clean and not any(q.is_random for q in asked)  # its draws may be others
        if not used or is_clean or (whole.error and whole.error == mixed.error):
            return mixed
        if self.sitting.follows_own_forward(whole.question):
            return None  # its cache may mean something else than the solution's
        return whole if whole.outputs and self._is_explained(whole) else None

    def _doubt(self, answer: Answer) -> str | None:
        """Why a different answer may yet be a right one."""
        question, case = answer.question, answer.question.case
        asked = [q for q in self.key.questions[question.function] if not q.is_extreme]
        others = [q for q in asked if q.case.is_other_rank != case.is_other_rank]
        if others and not case.setting:
            if not any(self.sitting.answer(other, answer.helpers).wrong for other in others):
                both = f"{shapes(others[0])}, but not for {shapes(question)}"
                return f"it is right for {both}; say which is meant with --shape"
        if answer.error and not (case.is_attested or answer.is_unavoidable):
            return (
                f"{answer.error}, on inputs that were guessed ({shapes(question)}); "
                "call it in the solution's main block, or give --shape"
            )
        if answer.doubt or answer.error:
            return answer.doubt
        is_all_cache = () in self.key.caches.get(question.function, ())
        for path in (path for path in answer.wrong if answer.outputs[path] is None):
            is_kept = path[0] == STATE or any(str(key).startswith(".") for key in path)
            if is_all_cache or is_kept or path[-1] in self.key.carried.get(question.function, ()):
                return f"it does not keep {question.labels[path]} where the solution does"
        if _stops_elsewhere(answer):
            return "it holds other arguments constant than the solution, which may only be data"
        if case.standing == GUESSED and not self._is_explained(answer):
            return f"it differs from the solution only when {case.setting}, which may be allowed"
        pairs = [(answer.outputs[path], question.expected[path]) for path in answer.wrong]
        is_shaped = all(got is not None and got.shape == right.shape for got, right in pairs)
        is_slight = is_shaped and all(is_close(1.0 * got, 1.0 * right) for got, right in pairs)
        if is_slight and question.case.links and self.sitting.follows_own_forward(question):
            return "it differs slightly, but is right for its own forward pass; look at any epsilon"
        if question.is_random and is_shaped and not self._is_explained(answer):
            return (
                "it differs from the solution, but may only draw its random numbers in another way"
            )
        return None

    def _is_explained(self, answer: Answer) -> bool:
        """Whether a known mistake gives exactly these numbers, which no accident would."""
        names = (mistake.name for _, mistake in named(self.sitting, answer, answer.wrong))
        return any(name not in (None, "wrong-shape", "transposed") for name in names)


def _stops_elsewhere(answer: Answer) -> bool:
    """Whether it stops a gradient that the solution stops, and differs only in stopping others."""
    due = {p: a for p, a in answer.question.expected.items() if p[0] == GRADIENT}
    agreed = {bool(array.any()) for path, array in due.items() if path not in answer.wrong}
    return agreed == {True, False} and all(
        path in due and due[path].any() != answer.outputs[path].any() for path in answer.wrong
    )
