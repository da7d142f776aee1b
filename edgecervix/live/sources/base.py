"""What the frame loop asks of a source."""

from typing import Protocol

from edgecervix.formats.captures import SourceKind
from edgecervix.imaging.frames import Frame


class Source(Protocol):
    kind: SourceKind
    dropped: int

    def next(self, timeout_s: float) -> Frame | None:
        """None if no frame came in time. Raises EOFError at the end of a file."""

    def close(self) -> None: ...
