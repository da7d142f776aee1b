"""Motion JPEG in a stream of bytes. Cheap cameras bend the multipart rules, so pictures are found by their markers."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

MAX_FRAME_BYTES = 64 << 20
READ_BYTES = 1 << 20
_SCAN = 0xDA
_START, _END_OR_START = re.compile(b"\xff\xd8\xff"), re.compile(b"\xff[\xd8\xd9]")
_MARKER = re.compile(b"\xff[\xc0-\xcf\xd8-\xfe]")  # all but those that stand within a scan
_TIMESTAMP = re.compile(rb"(?i)X-Timestamp: *(\d{1,12}\.\d+)")  # as mjpg-streamer, µStreamer and ESP32 boards send it


class Part(NamedTuple):
    jpeg: bytes | None  # None for one that was cut short
    start: int  # its place in the stream
    end: int
    sent: float | None  # by the camera's clock


def parts(read: Callable[[int], bytes]) -> Iterator[Part]:
    """Each JPEG as soon as its last byte is there. It ends with the stream, or when no picture comes of 64 MB."""
    buffer, passed = bytearray(), 0

    def fill(length: int) -> None:
        while len(buffer) < length:
            if len(buffer) > MAX_FRAME_BYTES or not (more := read(READ_BYTES)):
                raise EOFError
            buffer.extend(more)

    def find(pattern: re.Pattern[bytes], at: int) -> int:
        while not (found := pattern.search(buffer, at)):
            at = max(at, len(buffer) - 2)
            fill(len(buffer) + 1)
        return found.start()

    try:
        while True:
            start = find(_START, 0)
            at = find(_MARKER, start + 2)
            # The header's segments are stepped over, since a thumbnail in one has markers of its own.
            while buffer[at + 1] not in (0xD8, 0xD9, _SCAN):
                fill(at + 4)
                at = find(_MARKER, at + 2 + int.from_bytes(buffer[at + 2 : at + 4], "big"))
            at = find(_END_OR_START, at)
            whole = buffer[at + 1] == 0xD9
            end, stamp = at + 2 * whole, _TIMESTAMP.search(buffer, 0, start)
            sent = float(stamp[1]) if stamp else None
            yield Part(bytes(buffer[start:end]) if whole else None, passed + start, passed + end, sent)
            del buffer[:end]
            passed += end
    except EOFError:
        return
