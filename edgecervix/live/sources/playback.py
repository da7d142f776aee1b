"""A file or the demo as a source."""

from time import perf_counter, sleep

from edgecervix.formats.captures import SourceKind
from edgecervix.imaging.frames import Frame, Frames
from edgecervix.live.sources.base import SourceState
from edgecervix.live.sources.timing import Pace


class Playback:
    """A file or the demo: at its own pace for a viewer, and otherwise as fast as it is taken."""

    def __init__(self, kind: SourceKind, frames: Frames, *, paced: bool) -> None:
        self.kind, self.dropped = kind, 0
        self._frames, self._paced = frames, paced
        self._pace, self._ended = Pace(), False
        self._held: Frame | None = None
        self._origin: float | None = None

    def next(self, timeout_s: float) -> Frame | None:
        try:
            frame, self._held = self._held or next(self._frames), None
        except StopIteration:
            self._ended = True
            raise EOFError from None
        if frame is None:
            self.dropped += 1
            return None
        if self._paced and frame.seconds is not None:
            # After a delay it goes on from where it is, and does not rush to catch up.
            self._origin = max(self._origin or -1e18, perf_counter() - frame.seconds - 0.1 * (self._origin is not None))
            wait_s = self._origin + frame.seconds - perf_counter()
            sleep(min(max(wait_s, 0), timeout_s))
            if wait_s > timeout_s:
                self._held = frame
                return None
        frame.arrived = perf_counter()
        self._pace.add(frame.arrived)
        return frame

    def state(self) -> SourceState:
        return SourceState(self._pace.interval_s, ended=self._ended)

    def close(self) -> None:
        self._frames.close()
