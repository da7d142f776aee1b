"""Writing video: a file with outlines drawn, and an exam's recording."""

import os
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2

from edgecervix.core.errors import EdgeCervixError
from edgecervix.core.files import replacing, sync_folder
from edgecervix.core.images import size_of
from edgecervix.live.board import View

_TICK = Fraction(1, 90_000)
_MILLISECOND = Fraction(1, 1000)
_MOST_WAITING_FRAMES = 30
_SYNC_EVERY_S = 1.0


@contextmanager
def outlined_video(path: Path) -> Iterator[Callable[[View], None]]:
    """Yields what writes each view to an H.264 MP4. The file appears only once it is whole."""
    import av

    with replacing(path) as partial, av.open(str(partial), "w", format="mp4") as container:
        stream: Any = container.add_stream("libx264", rate=30, options={"preset": "ultrafast", "crf": "20"})
        codec = stream.codec_context
        codec.time_base, codec.thread_type, codec.pix_fmt = _TICK, "SLICE", "yuv420p"
        codec.colorspace, codec.color_range = 6, 1  # OpenCV's BT.601, limited range
        origin, last_tick = 0.0, -1

        def write(view: View) -> None:
            nonlocal origin, last_tick
            if view.result is None:
                raise EdgeCervixError(f"The engine failed, so {path} was not written. Rebuild it, and try again.")
            image = view.result.draw(view.frame.picture().pixels)
            seconds = view.frame.arrived if view.frame.seconds is None else view.frame.seconds
            if last_tick < 0:
                origin, (codec.width, codec.height) = seconds, (side + side % 2 for side in size_of(image))
            if any(odd := [side % 2 for side in size_of(image)]):  # H.264 needs even sides
                image = cv2.copyMakeBorder(image, 0, odd[1], 0, odd[0], cv2.BORDER_REPLICATE)
            planes: Any = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
            frame = av.VideoFrame.from_numpy_buffer(planes, format="yuv420p")
            frame.time_base = _TICK
            frame.pts = last_tick = max(last_tick + 1, round((seconds - origin) / _TICK))
            container.mux(stream.encode(frame))

        yield write
        if last_tick < 0:
            raise EdgeCervixError(f"No frame arrived, so {path} was not written. Check the source.")
        container.mux(stream.encode(None))


class Recorder:
    """Motion JPEG in Matroska, synced each second: it needs no index, so it plays up to a power cut."""

    def __init__(self, path: Path, has_room: Callable[[], bool]) -> None:
        self.failed = False
        self._path, self._has_room = path, has_room
        self._waiting: queue.Queue[View | None] = queue.Queue()
        self._thread = threading.Thread(target=self._write, name="recorder", daemon=True)
        self._thread.start()

    def add(self, view: View) -> None:
        """Never waits: a slow disk costs frames of the recording, not of the picture."""
        if not self.failed and self._waiting.qsize() < _MOST_WAITING_FRAMES:
            self._waiting.put(view)

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join()

    def _write(self) -> None:
        import av

        options = {"cluster_time_limit": "500", "flush_packets": "1"}
        try:
            with (
                os.fdopen(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", buffering=0) as file,
                av.open(file, "w", format="matroska", container_options=options) as container,
            ):
                sync_folder(self._path.parent)
                stream: Any = container.add_stream("mjpeg", rate=30)
                origin, synced, last_tick = 0.0, 0.0, -1
                while view := self._waiting.get():
                    if last_tick < 0:
                        origin, codec = view.frame.arrived, stream.codec_context
                        codec.pix_fmt, (codec.width, codec.height) = "yuvj420p", view.size_wh
                    packet = av.Packet(view.frame.jpeg)
                    packet.stream, packet.time_base, packet.is_keyframe = stream, _MILLISECOND, True
                    packet.pts = packet.dts = last_tick = max(
                        last_tick + 1, round((view.frame.arrived - origin) * 1000)
                    )
                    container.mux(packet)
                    if view.frame.arrived - synced > _SYNC_EVERY_S:
                        os.fsync(file.fileno())
                        synced = view.frame.arrived
                        if not self._has_room():
                            self.failed = True
                            break
        except (OSError, av.FFmpegError):
            self.failed = True
