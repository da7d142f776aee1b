"""How long work tells its caller where it is. The text is for people: nothing may branch on it."""

from collections.abc import Callable

Progress = Callable[[str], None]


def silent(_: str) -> None:
    """The progress of callers who want none."""
