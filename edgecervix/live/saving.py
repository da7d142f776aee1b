"""`stream --save`: a video with the outlines drawn."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edgecervix.core.errors import EdgeCervixError
from edgecervix.core.files import replacing
from edgecervix.core.hardware import usable_cores
from edgecervix.core.types import Array, Image, Size
from edgecervix.imaging.frames import Frame
from edgecervix.imaging.hdr import is_wide
from edgecervix.imaging.images import size_of
from edgecervix.imaging.planes import Coding, bgr_to_yuv, planes_of
from edgecervix.imaging.pyav import import_av
from edgecervix.imaging.result import OUTLINE_BGR, Result, draw_on
from edgecervix.live.board import View

_TICK = Fraction(1, 90_000)
_MOST_THREADS = 4  # each holds frames of its own


@contextmanager
def outlined_video(path: Path, cut_short: Callable[[], bool] = lambda: False) -> Iterator[Callable[[View], None]]:
    """Yields what writes each view to an H.264 MP4. The file appears only once it is whole."""
    av = import_av()

    @contextmanager
    def writing() -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise EdgeCervixError(
                f"{path} was not written: {error.strerror}. Free some space, or name a file on another disk."
            ) from error

    def write(view: View) -> None:
        if view.result is None:
            raise EdgeCervixError(f"The engine failed, so {path} was not written. Rebuild it, and try again.")
        with writing():
            encoder.add(view.frame, view.result)

    with replacing(path) as partial:
        container = av.open(str(partial.absolute()), "w", format="mp4")
        try:
            encoder = _Encoder(container)
            yield write
            if cut_short():
                raise EdgeCervixError(f"Stopped before the video's end, so {path} was not written. Run it again.")
            if encoder.last_tick < 0:
                raise EdgeCervixError(f"No frame arrived, so {path} was not written. Check the source.")
            with writing():
                container.mux(encoder.stream.encode(None))
                container.close()
        finally:
            with suppress(av.FFmpegError):  # after a failure, which is the one to report
                container.close()


class _Encoder:
    """The first frame sets the video's size and its coding of colours."""

    def __init__(self, container: Any) -> None:
        self.stream = container.add_stream("libx264", rate=30, options={"preset": "ultrafast", "crf": "20"})
        self.last_tick = -1
        self._container, self._origin, self._coding, self._size_wh = container, 0.0, Coding(), (0, 0)

    def add(self, frame: Frame, result: Result) -> None:
        seconds, coding = frame.arrived if frame.seconds is None else frame.seconds, _coding_as_stored(frame)
        if self.last_tick < 0:
            self._origin = seconds
            self._start(result.size_wh, coding or Coding())
        if coding == self._coding and result.size_wh == self._size_wh:
            planes = _drawn_on_planes(frame, result, coding)
        else:
            planes = _to_planes(_fitted(frame.picture().pixels, result, self._size_wh), self._coding)
        encoded = import_av().VideoFrame.from_numpy_buffer(planes.reshape(-1, self._size_wh[0]), format="yuv420p")
        encoded.time_base = _TICK
        encoded.pts = self.last_tick = max(self.last_tick + 1, round((seconds - self._origin) / _TICK))
        self._container.mux(self.stream.encode(encoded))

    def _start(self, size_wh: Size, coding: Coding) -> None:
        codec = self.stream.codec_context
        self._coding, self._size_wh = coding, _even(size_wh)
        codec.width, codec.height = self._size_wh
        # With threads by frame, encoding goes on while the next frame is outlined.
        codec.time_base, codec.pix_fmt = _TICK, "yuv420p"
        codec.thread_type, codec.thread_count = "FRAME", min(usable_cores(), _MOST_THREADS)
        codec.colorspace, codec.color_range = coding.colourspace, 1 + coding.full_range


def _even(size_wh: Size) -> Size:
    """As H.264 needs."""
    return size_wh[0] + size_wh[0] % 2, size_wh[1] + size_wh[1] % 2


def _coding_as_stored(frame: Frame) -> Coding | None:
    """None unless the encoder can take the frame's planes as they are, which spares converting them twice."""
    stored = frame.content
    if isinstance(stored, bytes | np.ndarray) or stored.format.name not in ("yuv420p", "yuvj420p"):
        return None
    as_shown = frame.is_plain and not frame.rotation and not is_wide(stored.color_trc, stored.color_primaries)
    return Coding.of(stored) if as_shown else None


def _drawn_on_planes(frame: Frame, result: Result, coding: Coding) -> Array:
    planes = planes_of(frame.content)
    joined, start = np.empty(sum(plane.size for plane in planes), np.uint8), 0
    for plane, value in zip(planes, bgr_to_yuv(coding) @ [*OUTLINE_BGR, 1], strict=True):
        (canvas := joined[start : start + plane.size].reshape(plane.shape))[:] = plane
        draw_on(canvas, result.resized(size_of(plane)), (round(value),))
        start += plane.size
    return joined


def _fitted(image: Image, result: Result, size_wh: Size) -> Image:
    """With its outline. A picture of another size keeps its proportions, between black bars."""
    border = cv2.BORDER_REPLICATE
    if _even(size_of(image)) != size_wh:
        scale, border = min(np.divide(size_wh, size_of(image))), cv2.BORDER_CONSTANT
        width, height = (max(1, round(side * scale)) for side in size_of(image))
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
        result = result.resized((width, height))
    image, (across, down) = result.draw(image), np.subtract(size_wh, size_of(image)).tolist()
    if across or down:
        return cv2.copyMakeBorder(image, down // 2, down - down // 2, across // 2, across - across // 2, border)
    return image


def _to_planes(image: Image, coding: Coding) -> Array:
    if coding == Coding():  # the only one that OpenCV's fast conversion knows
        return cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
    luma, *chroma = cv2.split(cv2.transform(image, bgr_to_yuv(coding)))
    halves = (cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for plane in chroma)
    return np.concatenate([luma, *halves], axis=None)
