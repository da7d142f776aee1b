"""What the frame loop asks of a source."""

from dataclasses import dataclass
from typing import Protocol

from edgecervix.formats.captures import SourceKind
from edgecervix.imaging.frames import Frame

_LEAST_SILENCE_S, MISSED_FRAMES = 1.0, 2.5


@dataclass(frozen=True)
class SourceState:
    interval_s: float = 0.0  # the usual time between frames
    lagging: bool = False  # the frames that arrive are old, since the link is slower than the stream
    ended: bool = False  # no frame will come again

    @property
    def silent_after_s(self) -> float:
        """How long a gap between frames must be to mean that the signal is lost."""
        return max(_LEAST_SILENCE_S, MISSED_FRAMES * self.interval_s)


class Source(Protocol):
    kind: SourceKind
    dropped: int

    def next(self, timeout_s: float) -> Frame | None:
        """None if no frame came in time. Raises EOFError at the end of a file or a pipe."""

    def state(self) -> SourceState:
        """Cheap, and safe to call from any thread."""

    def close(self) -> None: ...
