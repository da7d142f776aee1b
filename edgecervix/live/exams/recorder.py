"""An exam's recording."""

import os
import queue
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from edgecervix.core.files import sync_folder
from edgecervix.core.types import Size
from edgecervix.imaging.images import encode_jpeg
from edgecervix.imaging.pyav import import_av
from edgecervix.live.board import Board, View

_MILLISECOND = Fraction(1, 1000)
_RATE = 30
_MOST_WAITING_FRAMES = 30
_SYNC_EVERY_S, _GAP_S = 1.0, 0.5
_DURATION_ELEMENT = b"\x44\x89\x88"  # Matroska's id for it, and a length of 8 bytes
_HEADER_BYTES = 1024


class Recorder:
    """Lasts from its start to its stop, and is black wherever the page had no picture."""

    def __init__(self, path: Path, board: Board, has_room: Callable[[], bool]) -> None:
        """Raises InputError where PyAV is not installed."""
        import_av()
        self.failed = False
        self._path, self._board, self._has_room = path, board, has_room
        self._started = self._stopped = perf_counter()
        self._waiting: queue.Queue[View | None] = queue.Queue()
        if view := board.current()[1]:
            self.add(view)
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def add(self, view: View) -> None:
        """Never waits: a slow disk costs frames of the recording, not of the picture."""
        if not self.failed and self._waiting.qsize() < _MOST_WAITING_FRAMES:
            self._waiting.put(view)

    def close(self) -> None:
        self._stopped = perf_counter()
        self._waiting.put(None)
        self._thread.join()

    def _run(self) -> None:
        try:
            if first := self._waiting.get():  # without a frame there is no file, rather than an empty one
                with _matroska(self._path, first.size_wh) as write:
                    for jpeg, time in self._frames(first):
                        write(jpeg, time - self._started)
                        if not self._has_room():
                            self.failed = True
                            break
        except Exception:  # whatever stopped it, the page must not go on saying "Recording"
            self.failed = True

    def _frames(self, first: View) -> Iterator[tuple[bytes, float]]:
        black = encode_jpeg(np.zeros((*first.size_wh[::-1], 3), np.uint8))
        jpeg, time = _upright_jpeg(first), first.frame.arrived
        if time - self._started > _GAP_S:
            yield black, self._started
        else:
            time = self._started
        while True:
            yield jpeg, time
            try:
                if (view := self._waiting.get(timeout=_GAP_S)) is None:
                    break
                jpeg, time = _upright_jpeg(view), view.frame.arrived
            except queue.Empty:
                jpeg, time = jpeg if self._board.current()[1] else black, perf_counter()
        if self._stopped - time > 2 / _RATE:
            yield jpeg, self._stopped - 1 / _RATE


def _upright_jpeg(view: View) -> bytes:
    """Many players heed neither EXIF nor a track's rotation, so a turned camera's frames are encoded again."""
    return encode_jpeg(view.frame.picture().pixels) if view.frame.rotation else view.frame.jpeg


@contextmanager
def _matroska(path: Path, size_wh: Size) -> Iterator[Callable[[bytes, float], None]]:
    """Motion JPEG, synced each second. It needs no index, so it plays up to a power cut."""
    av = import_av()

    # A frame reaches the file when the next begins. Without checksums, the header's duration can be kept up to date.
    options = {"cluster_time_limit": "0", "flush_packets": "1", "write_crc32": "0"}
    with (
        open(path, "x+b", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file,
        av.open(file, "w", format="matroska", container_options=options) as container,
    ):
        sync_folder(path.parent)
        container.metadata["DURATION"] = "00:00:00.001"  # makes FFmpeg write the element now, and not only at the end
        stream: Any = container.add_stream("mjpeg", rate=_RATE)
        stream.codec_context.pix_fmt, (stream.codec_context.width, stream.codec_context.height) = "yuvj420p", size_wh
        last_ms, synced_s = -1, 0.0

        def write(jpeg: bytes, seconds: float) -> None:
            nonlocal last_ms, synced_s
            packet, whole_ms = av.Packet(jpeg), last_ms + 1000 // _RATE
            packet.stream, packet.time_base, packet.is_keyframe = stream, _MILLISECOND, True
            packet.pts = packet.dts = last_ms = max(last_ms + 1, round(seconds * 1000))
            container.mux(packet)
            if seconds - synced_s >= _SYNC_EVERY_S:
                os.fsync(file.fileno())
                _write_duration(path, whole_ms)  # by name: it raises once the folder has been taken away
                synced_s = seconds

        yield write


def _write_duration(path: Path, milliseconds: int) -> None:
    with path.open("r+b") as file:
        file.seek(file.read(_HEADER_BYTES).index(_DURATION_ELEMENT) + len(_DURATION_ELEMENT))
        file.write(struct.pack(">d", milliseconds))
