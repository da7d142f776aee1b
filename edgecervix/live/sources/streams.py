"""Video in a plain stream of bytes, from a pipe, a TCP port or an HTTP answer. Its kind is told by its content."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from edgecervix.core.errors import InputError
from edgecervix.imaging.decoding import decode, video_stream
from edgecervix.imaging.frames import Frame, Frames
from edgecervix.imaging.pyav import import_av
from edgecervix.live.sources import mjpeg
from edgecervix.live.sources.timing import Backlog

Read = Callable[[int], bytes]

# Probing would only delay the picture, and so would working out timestamps.
PROMPT = {"probesize": "32", "analyzeduration": "1", "fpsprobesize": "0", "fflags": "-genpts"}
# Where each kind can be joined, by FFmpeg's name for it. A TCP server may be in the middle of a picture.
_JOINS = re.compile(
    rb"(?P<matroska>\A\x1a\x45\xdf\xa3)"
    rb"|(?P<mpegts>(?:\x47.{187}){4}\x47)"
    rb"|(?P<mjpeg>\xff\xd8\xff[\xc0\xc4\xdb\xdd\xe0-\xef\xfe\xff])"
    rb"|(?P<h264>\0\0\x01[\x27\x47\x67][\x42\x4d\x58\x64\x6e\x7a\xf4])"
    rb"|(?P<hevc>\0\0\x01\x40\x01.{2}\xff\xff)",
    re.DOTALL,
)
_BARE = "h264", "hevc"
_LONGEST_JOIN_BYTES, _MOST_SEARCHED_BYTES = 1024, 16 << 20


def stream_frames(read: Read, backlog: Backlog, name: str) -> Frames:
    """`read` returns what has arrived, as soon as any has, and nothing at the end."""
    kind, head = _join(read, name)

    def replayed(most: int) -> bytes:
        nonlocal head
        data, head = head[:most], head[most:]
        return data or read(most)

    if kind == "mjpeg":
        for part in mjpeg.parts(backlog.metered(replayed)):
            backlog.picture_at(part.start, part.end)
            yield Frame(part.jpeg, seconds=part.sent) if part.jpeg else None
    elif kind:
        yield from _decoded(kind, _Unseekable(backlog.metered(replayed)), backlog, name)


def _join(read: Read, name: str) -> tuple[str | None, bytes]:
    """The stream's kind, and what was read from the first place at which it can be joined."""
    head, searched, ended = bytearray(), 0, False
    while not ended and len(head) < _MOST_SEARCHED_BYTES:
        head += (more := read(mjpeg.READ_BYTES))
        ended = not more
        if len(head) > _LONGEST_JOIN_BYTES or ended:  # with less, MPEG-TS would pass for the H.264 within it
            if found := _JOINS.search(head, searched):
                return found.lastgroup, bytes(head[found.start() :])
            searched = max(0, len(head) - _LONGEST_JOIN_BYTES)
    if not head:
        return None, b""
    raise InputError(
        f"Camera {name} sends no MJPEG, H.264 or H.265 that can be joined."
        " Choose one of these, with headers before each key frame (rpicam-vid --inline)."
    )


class _Unseekable:
    """A file for FFmpeg. An error is kept for later, since it cannot pass through FFmpeg unchanged."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self.error: Exception | None = None

    def read(self, most: int) -> bytes:
        try:
            return b"" if self.error else self._read(most)
        except Exception as error:
            self.error = error
            return b""


def _decoded(kind: str, file: _Unseekable, backlog: Backlog, name: str) -> Frames:
    av = import_av()
    options = PROMPT if kind in _BARE else PROMPT | {"probesize": str(1 << 20)}  # for the table of contents
    try:
        with av.open(file, "r", format=kind, container_options=options, buffer_size=mjpeg.READ_BYTES) as container:
            stream = video_stream(container, f"Camera {name}")
            packets = _measured(container.demux(stream), backlog) if kind in _BARE else container.demux(stream)
            for frame in decode(stream, packets, f"Camera {name}", live=True):
                if file.error:  # the rest was held back by the parser while the camera stalled, and is old
                    break
                if frame and kind in _BARE:
                    frame.seconds = None  # any that FFmpeg gives is made up
                yield frame
    except av.FFmpegError as error:
        raise file.error or InputError(f"Camera {name} sends damaged video: {error.strerror}.") from None
    if file.error:
        raise file.error


def _measured(packets: Iterator[Any], backlog: Backlog) -> Iterator[Any]:
    end = 0
    for packet in packets:
        backlog.picture_at(end, end + packet.size)
        end += packet.size
        yield packet
