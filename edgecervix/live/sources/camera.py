"""A camera of any kind, read on its own thread."""

import threading
from collections.abc import Callable
from contextlib import closing

from edgecervix.core.errors import EdgeCervixError, InputError
from edgecervix.core.progress import Progress
from edgecervix.formats.captures import SourceKind
from edgecervix.imaging.frames import Frame, Frames
from edgecervix.live.sources.base import SourceState
from edgecervix.live.sources.timing import Pace

_RETRY_S = 0.2


class Camera:
    """Reads on a thread of its own, and reconnects for as long as it takes."""

    kind: SourceKind = "camera"

    def __init__(self, name: str, connect: Callable[[], Frames], say: Progress, *, wait_at_start: bool) -> None:
        self.dropped, self._pace = 0, Pace()
        self._name, self._connect, self._say, self._patient = name, connect, say, wait_at_start
        self._newest: Frame | None = None
        self._failure: EdgeCervixError | None = None
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._read, name="camera", daemon=True)
        self._thread.start()

    def next(self, timeout_s: float) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._failure, timeout_s)
            if self._failure:
                raise self._failure
            frame, self._newest = self._newest, None
            return frame

    def state(self) -> SourceState:
        return SourceState(self._pace.interval_s)

    def close(self) -> None:
        self._closed.set()
        self._thread.join(2)

    def _read(self) -> None:
        reported = False
        while not self._closed.is_set():
            failure: EdgeCervixError = InputError(f"Camera {self._name} stopped sending. Check its cable.")
            try:
                with closing(self._connect()) as frames:
                    for frame in frames:
                        if self._closed.is_set():
                            return
                        if reported:
                            self._say(f"Camera {self._name} is back")
                        self._patient, reported = True, False
                        self._offer(frame)
            except EdgeCervixError as error:
                failure = error
            except (
                Exception
            ) as error:  # whatever a driver raises, the reader must live on; its text may hold a password
                failure = InputError(f"Camera {self._name} failed with {type(error).__name__}. Check its cable.")
            if not self._patient:
                with self._changed:
                    self._failure = failure
                    self._changed.notify()
                return
            if not reported:
                self._say(f"{failure} Trying again until it answers.")
            reported = True
            self._closed.wait(_RETRY_S)

    def _offer(self, frame: Frame | None) -> None:
        if frame:
            self._pace.add(frame.arrived)
        with self._changed:
            self.dropped += frame is None or self._newest is not None
            self._newest = frame or self._newest
            self._changed.notify()
