"""The one family of exceptions that users see."""


class LossproofError(Exception):
    """Anything lossproof reports instead of a result."""

    exit_status = 2


class BadInput(LossproofError, ValueError):
    """The request cannot be read, or makes no sense."""


class NotVerified(LossproofError):
    """A step was refuted, or code failed its checks, so nothing was handed over."""

    exit_status = 1


class Undecided(LossproofError):
    """The work ran past a limit before it reached a verdict."""

    exit_status = 3


def bad_notation(text: str, position: int, problem: str) -> BadInput:
    """An error that points at a character of what the user typed."""
    start = max(0, position - 40)
    excerpt = "".join(c if c.isprintable() else " " for c in text[start : position + 40])
    caret = " " * (position - start) + "^"
    return BadInput(f"at position {position + 1}: {problem}\n  {excerpt}\n  {caret}")
