"""JPEG's harmless quirks, told apart from missing data.

libjpeg reports only its first complaint, so a harmless one could hide a grave one. The quirks are therefore taken
out, and what remains must decode without complaint.
"""

import re
from collections.abc import Callable
from math import ceil

from edgecervix.core.types import Image

Decoder = Callable[[bytes, bool], Image]  # the data, and whether to stop at a complaint

_START, _END = b"\xff\xd8", b"\xff\xd9"
_SEQUENTIAL, _RESTART_INTERVAL, _START_OF_SCAN, _JFIF, _ADOBE = (0xC0, 0xC1), 0xDD, 0xDA, 0xE0, 0xEE
_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_SCAN_END = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_RESTART = re.compile(rb"(\xff[\xd0-\xd7])")
# More spare bytes than these, unless all are alike, mean that the decoder lost its place and finished early.
# libjpeg adds up those of several restart intervals.
_FEW_SPARE = re.compile(r"\b(?:[1-8]|\d\d?(?=.*0xd[0-7])) extraneous bytes before marker 0x(\w\w)")


def segments(jpeg: bytes) -> tuple[list[bytes], bytes]:
    """The header's segments without any bytes between them, and the rest, which begins with the first scan's."""
    found: list[bytes] = []
    at = 2
    while marker := _SEGMENT.search(jpeg, at):
        if jpeg[marker.start() + 1] == _START_OF_SCAN:
            return found, jpeg[marker.start() :]
        at = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2], "big")
        found.append(jpeg[marker.start() : at])
    raise ValueError("it ends before its picture begins")


def decode_despite(complaint: ValueError, jpeg: bytes, decode: Decoder) -> Image:
    """Decode a picture that strict decoding refused. Raises ValueError unless all of its data is there."""
    if _spare_before(complaint) == "d9":
        return decode(jpeg, False)
    header, rest = segments(jpeg)
    head = _START + b"".join(map(_tidied, header))
    frame = next((segment for segment in header if segment[1] in _SEQUENTIAL), b"")
    in_one_scan = len(frame) > 9 and rest[4:5] == frame[9:10]
    pieces = [rest]
    if in_one_scan:
        length = 2 + int.from_bytes(rest[2:4], "big")
        head += rest[: length - 3] + b"\x00\x3f\x00"  # some phones leave these three at zero
        end = _SCAN_END.search(rest, length)
        pieces = [*map(_unpadded, _RESTART.split(rest[length : end.start() if end else None])), _END]
    try:
        return decode(head + b"".join(pieces), True)
    except ValueError as error:
        if (marker := _spare_before(error)) == "d9":
            return decode(head + b"".join(pieces), False)
        if not (marker and in_one_scan and len(pieces) == 2 * _intervals(header, frame)):
            raise
        # Spare bytes lie before restart markers. An interval that lacks data would read on into what follows it.
        one, other = (decode(head + (filler * 8).join(_paired(pieces)), False) for filler in (b"\x00", b"\xaa"))
        if (one != other).any():
            raise ValueError("part of its data is missing") from error
        return one


def _spare_before(complaint: ValueError) -> str | None:
    return match[1] if (match := _FEW_SPARE.search(str(complaint))) else None


def _tidied(segment: bytes) -> bytes:
    """Of the applications' segments, only two bear on the pixels: they say what the colours mean."""
    if segment[1] == _JFIF and segment[4:9] == b"JFIF\0":
        return b"\xff\xe0\x00\x10JFIF\0\x01\x01\0\0\x01\0\x01\0\0"
    if segment[1] == _ADOBE:
        return segment if segment[15:16] <= b"\x02" else b""
    return segment if segment[1] < _JFIF else b""


def _unpadded(data: bytes) -> bytes:
    """Without a closing run of equal bytes, but for two, which may be data. A run in place of data leaves a gap."""
    data = data.rstrip(b"\xff")
    return data[: len(data.rstrip(data[-1:])) + 2]


def _paired(pieces: list[bytes]) -> list[bytes]:
    """Each interval's data, with the marker that comes before it."""
    return [pieces[0], *(b"".join(pieces[at : at + 2]) for at in range(1, len(pieces), 2))]


def _intervals(header: list[bytes], frame: bytes) -> int:
    length = next((int.from_bytes(s[4:6], "big") for s in reversed(header) if s[1] == _RESTART_INTERVAL), 0)
    height, width = (int.from_bytes(frame[at : at + 2], "big") for at in (5, 7))
    factors = frame[11::3] if frame[9] > 1 else b"\x11"
    across, down = max(factor >> 4 for factor in factors), max(factor & 15 for factor in factors)
    return ceil(ceil(width / (8 * across)) * ceil(height / (8 * down)) / length) if length else 1
