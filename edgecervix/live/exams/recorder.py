"""An exam's recording."""

import os
import queue
import threading
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

from edgecervix.core.files import sync_folder
from edgecervix.live.board import View

_MILLISECOND = Fraction(1, 1000)
_MOST_WAITING_FRAMES = 30
_SYNC_EVERY_S = 1.0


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
