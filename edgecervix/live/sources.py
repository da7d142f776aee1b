"""Where the frame loop gets its frames. A camera keeps only its newest; a file loses none."""

import threading
from collections.abc import Callable
from contextlib import closing
from itertools import count
from pathlib import Path
from time import perf_counter, sleep
from typing import Protocol

from edgecervix.backends.base import Progress
from edgecervix.core.captures import SourceKind
from edgecervix.core.errors import EdgeCervixError, InputError
from edgecervix.core.images import encode_jpeg
from edgecervix.core.types import Size
from edgecervix.data.clips import FPS, phantom_clip
from edgecervix.live.config import StreamConfig
from edgecervix.live.devices import Frames, NetworkCamera, UsbCamera, public_name, video_frames
from edgecervix.live.frames import Frame
from edgecervix.live.read_ahead import read_ahead

_RETRY_S = 0.2


class Source(Protocol):
    kind: SourceKind
    dropped: int

    def next(self, timeout_s: float) -> Frame | None:
        """None if no frame came in time. Raises EOFError at the end of a file."""

    def close(self) -> None: ...


class Camera:
    """Reads on a thread of its own, and reconnects for as long as it takes."""

    kind: SourceKind = "camera"

    def __init__(self, name: str, connect: Callable[[], Frames], say: Progress, *, wait_at_start: bool) -> None:
        self.dropped = 0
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
        with self._changed:
            self.dropped += frame is None or self._newest is not None
            self._newest = frame or self._newest
            self._changed.notify()


class Playback:
    """A file or the demo: at its own pace for a viewer, and otherwise as fast as it is taken."""

    def __init__(self, kind: SourceKind, frames: Frames, *, paced: bool) -> None:
        self.kind, self.dropped = kind, 0
        self._frames, self._paced = frames, paced
        self._held: Frame | None = None
        self._origin: float | None = None

    def next(self, timeout_s: float) -> Frame | None:
        try:
            frame, self._held = self._held or next(self._frames), None
        except StopIteration:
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
        return frame

    def close(self) -> None:
        self._frames.close()


def open_camera(config: StreamConfig, say: Progress, *, wait_at_start: bool) -> Camera:
    name = config.camera or ""
    device = NetworkCamera(config) if "://" in name else UsbCamera(config, say)
    return Camera(public_name(name), device.frames, say, wait_at_start=wait_at_start)


def open_video(path: Path, rotation: int, *, paced: bool) -> Playback:
    return Playback("video", video_frames(path, rotation), paced=paced)


def skim_video(path: Path, rotation: int, network_wh: Size) -> Playback:
    """For a file that is neither shown nor saved: of each frame, only what the network needs is kept."""
    return Playback("video", read_ahead(video_frames(path, rotation), network_wh), paced=False)


def open_demo(rotation: int, *, paced: bool) -> Playback:
    clip = phantom_clip()
    frames = (Frame(encode_jpeg(clip.frame(number)), rotation, number / FPS) for number in count())
    return Playback("demo", frames, paced=paced)
