"""Printing. Users' text is never read as markup, and a command is never wrapped, so that it can be copied."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO, TypeVar

if TYPE_CHECKING:
    from rich.console import Console

T = TypeVar("T")
_transcripts: list[list[str]] = []


def _printable(text: str) -> str:
    """A file's name may hold a terminal's escape codes, or letters that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "?", text).encode(encoding, "replace").decode(encoding)


@contextmanager
def transcript() -> Iterator[list[str]]:
    """Keeps what is said within the block, for a report to repeat."""
    lines: list[str] = []
    _transcripts.append(lines)
    try:
        yield lines
    finally:
        _transcripts.pop()


def _write(text: str, stream: TextIO) -> None:
    for lines in _transcripts:
        lines.append(text)
    # In one write, since a camera's thread speaks too, and its line must not land within another.
    print(f"{_printable(text)}\n", end="", file=stream, flush=True)


def say(text: str = "") -> None:
    _write(text, sys.stdout)


def complain(text: str) -> None:
    _write(text, sys.stderr)


def _console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=None if terminal else 200)


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.table import Column, Table

    grid = Table(*(Column(name, overflow="fold") for name in columns), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        grid.add_row(*("-" if cell is None else _printable(str(cell)) for cell in row))
    console = _console()
    with console.capture() as captured:
        console.print(grid)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


def latency_table(latency_ms: Mapping[str, Mapping[str, float]]) -> None:
    figures = ("p50", "p95", "p99", "max")
    rows = ([stage, *(f"{values[name]:.3f}" for name in figures)] for stage, values in latency_ms.items())
    table(["stage", *(f"{name} ms" for name in figures)], rows)


@contextmanager
def activity() -> Iterator[Callable[[str], None]]:
    """A spinner with the latest step, on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.text import Text

    with _console(stderr=True).status("") as status:
        yield lambda step: status.update(Text(step))


def counted(items: Iterable[T], label: str, total: int) -> Iterable[T]:
    """A progress bar, on a terminal."""
    if not sys.stderr.isatty():
        return items
    from rich.markup import escape
    from rich.progress import track

    return track(items, escape(label), total, console=_console(stderr=True), transient=True)
