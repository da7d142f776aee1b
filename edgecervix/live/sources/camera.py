"""A camera of any kind, read on its own thread."""

import threading
from contextlib import closing, suppress
from time import perf_counter
from typing import Protocol

from edgecervix.core.errors import EdgeCervixError, InputError
from edgecervix.core.progress import Progress
from edgecervix.formats.captures import SourceKind
from edgecervix.imaging.frames import Frame, Frames
from edgecervix.imaging.pyav import NoPyAVError
from edgecervix.live.sources.base import SourceState
from edgecervix.live.sources.settings import CameraSettings
from edgecervix.live.sources.timing import LAG_S, Backlog, Pace

_RETRY_S, _RETRY_LOGIN_S = 0.2, 10.0
_SLOW_STARTER_KEPT_S = 30.0
_REMIND_S = 600.0


class LoginError(InputError):
    """Cameras lock an account that is tried too often."""


class Device(Protocol):
    name: str  # it may be printed
    can_reconnect: bool  # without harm to whatever sends the frames
    ends: bool  # when its frames stop, they never come again

    def frames(self, pace: Pace, backlog: Backlog) -> Frames:
        """Those of one connection, each with the camera's own time in `seconds` if it gives one."""


class Camera:
    """Reads on a thread of its own, and reconnects for as long as it takes."""

    kind: SourceKind = "camera"

    def __init__(self, device: Device, settings: CameraSettings, say: Progress, *, wait_at_start: bool) -> None:
        self.dropped = 0
        self._device, self._settings, self._say = device, settings, say
        self._patient, self._seen = wait_at_start, False
        self._reported: set[str] = set()  # in this outage
        self._pace, self._lagging, self._warned = Pace(), False, -_REMIND_S
        self._newest: Frame | None = None
        self._end: EdgeCervixError | EOFError | None = None
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._read, name="camera", daemon=True)
        self._thread.start()

    def next(self, timeout_s: float) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._end, timeout_s)
            if self._end and not self._newest:
                raise self._end
            frame, self._newest = self._newest, None
            return frame

    def state(self) -> SourceState:
        return SourceState(self._pace.interval_s, self._lagging, isinstance(self._end, EOFError) and not self._newest)

    def close(self) -> None:
        self._closed.set()
        self._thread.join(2)

    def _read(self) -> None:
        name = self._device.name
        while not self._closed.is_set():
            failure: EdgeCervixError | EOFError
            try:
                if self._follow():
                    continue
                failure = InputError(f"Camera {name} stopped sending. Check its cable.")
                if self._device.ends:
                    failure = EOFError() if self._seen else InputError(f"Camera {name} ended with no whole frame.")
            except EdgeCervixError as error:
                failure = error
            except Exception as error:  # whatever a driver raises, the reader must live on
                # Its text may hold a password.
                failure = InputError(f"Camera {name} failed with {type(error).__name__}. Check its cable.")
            self._lagging = False
            if self._device.ends or isinstance(failure, NoPyAVError) or not (self._patient or self._seen):
                with self._changed:
                    self._end = failure
                    self._changed.notify()
                return
            if (text := str(failure)) not in self._reported:
                self._say(f"{text} Trying again until it answers.")
                self._reported.add(text)
            self._closed.wait(_RETRY_LOGIN_S if isinstance(failure, LoginError) else _RETRY_S)

    def _follow(self) -> bool:
        """Hand on one connection's frames. True if it was left by choice."""
        backlog, opened, first = Backlog(), perf_counter(), None
        with closing(self._device.frames(self._pace, backlog)) as frames:
            for frame in frames:
                if self._closed.is_set():
                    return True
                if frame is None:
                    self._offer(None)
                    continue
                lagging = backlog.age_s(frame.seconds, frame.arrived) > LAG_S
                if lagging:
                    self._warn(frame.arrived)
                    # A new connection has no queue. But if it is slow to start, a late picture beats none.
                    if first and self._device.can_reconnect:
                        quick = first - opened < self.state().silent_after_s
                        if quick or frame.arrived - first > _SLOW_STARTER_KEPT_S:
                            return True
                if self._reported:
                    self._say(f"Camera {self._device.name} is back")
                    self._reported.clear()
                first, self._lagging, self._seen = first or frame.arrived, lagging, True
                self._pace.add(frame.arrived)
                frame.seconds = None  # a camera's clock starts again with each connection
                self._offer(_as_configured(frame, self._settings))
        return False

    def _warn(self, now: float) -> None:
        if now - self._warned > _REMIND_S:
            self._warned = now
            self._say(
                f"Camera {self._device.name} sends more than its link or this device can carry, so the picture lags."
                + (" Reconnecting whenever it does." if self._device.can_reconnect else "")
                + " Lower the camera's size, rate or quality."
            )

    def _offer(self, frame: Frame | None) -> None:
        with self._changed:
            self.dropped += frame is None or self._newest is not None
            self._newest = frame or self._newest
            self._changed.notify()


def _as_configured(frame: Frame, settings: CameraSettings) -> Frame:
    frame.rotation = (frame.rotation + settings.rotation) % 360
    if settings.interlaced is not None:
        frame.interlaced = settings.interlaced
    if settings.aspect:
        with suppress(ValueError):  # a damaged JPEG, which the frame loop counts
            width, height = frame.stored_wh()
            frame.pixel_aspect = round(settings.aspect * height) / width
    return frame
