"""Words an error that a submission raised, and tells whether any input could have avoided it."""

from __future__ import annotations

import ast
import traceback
from types import ModuleType

from proofs.checker.load.execution import described
from proofs.checker.load.impossible_calls import is_impossible
from proofs.checker.load.submission import MODULE, Submission


def line_of(error: BaseException) -> int | None:
    """The last line of the submission that was running."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_globals.get("__name__") == MODULE]
    return lines[-1] if lines else None


def explained(error: BaseException, submission: Submission) -> str:
    """As in "raises KeyError: 'W1' at line 3"."""
    failures, line = submission.failures, line_of(error)
    if isinstance(error, NameError) and (
        why := failures.get(error.name or "") or failures.get("*")
    ):
        return f"raises {described(error)} ({why})"
    return f"raises {described(error)}" + (f" at {submission.parsed.place(line)}" if line else "")


def is_unavoidable(error: BaseException, submission: Submission) -> bool:
    """Whether it says something about the code, and nothing about the inputs or this machine."""
    if isinstance(error, UnboundLocalError):
        return _is_read_first(
            error, submission
        )  # or else an option had a value that no branch expects
    if isinstance(error, NameError):
        return submission.is_undefined(error.name or "") and line_of(error) is not None
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        return error.obj.__name__ == "math"  # a library may have had the name in another version
    if isinstance(error, AttributeError) and isinstance(error.obj, super):
        return not submission.failures  # unless a base class could not be imported
    if isinstance(error, TypeError) and "'tuple' object is not callable" in str(error):
        line = line_of(error) or 1
        nodes = (n for n in ast.walk(submission.parsed.tree) if isinstance(n, ast.Call))
        return any(n.lineno == line and getattr(n.func, "attr", "") == "shape" for n in nodes)
    if isinstance(error, TypeError):
        return is_impossible(error, submission)
    is_an_exit = isinstance(error, SystemExit | RecursionError | EOFError)
    return is_an_exit and not _is_conditional(error, submission)


def _is_conditional(error: BaseException, submission: Submission) -> bool:
    """Whether the function that raised it has a branch, which another input might take."""
    line = line_of(error) or 0
    functions = (n for n in ast.walk(submission.parsed.tree) if isinstance(n, ast.FunctionDef))
    around = (f for f in functions if f.lineno <= line <= (f.end_lineno or 0))
    return any(isinstance(node, ast.If | ast.Match) for f in around for node in ast.walk(f))


def _is_read_first(error: UnboundLocalError, submission: Submission) -> bool:
    """Whether a variable is read before every line of its function that assigns it."""
    line, name = line_of(error) or 0, str(error).split("'")[1:2]
    functions = (n for n in ast.walk(submission.parsed.tree) if isinstance(n, ast.FunctionDef))
    for function in (f for f in functions if f.lineno <= line <= (f.end_lineno or 0)):
        stores = (n for n in ast.walk(function) if isinstance(n, ast.Name) and [n.id] == name)
        first = min((n.lineno for n in stores if isinstance(n.ctx, ast.Store)), default=0)
        return first >= line
    return False
