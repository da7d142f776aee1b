"""Tells a video file whose copy stopped early from a whole one. FFmpeg reads both to their end without a word."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, Literal

_MATROSKA, _MP4, _AVI = "matroska", "mov", "avi"
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")  # names the part of the header that has the size
_WITH_A_DURATION = _MATROSKA, "flv", "asf", "mxf"  # for the others, FFmpeg works one out from what is there
_SLACK_S = 0.5
_BLANK_BYTES, _LONGEST_PAGE_BYTES = 512, 1 << 16


class Tally:
    """Counts a container's packets, to hold them to what its headers promise."""

    def __init__(self, path: Path, container: Any, video: Any) -> None:
        self._kind, self._video = container.format.name.partition(",")[0], video
        guessed = getattr(container, "duration_estimation_method", None) == "bitrate"
        self._promised_s = (container.duration or 0) / 1e6 if self._kind in _WITH_A_DURATION and not guessed else 0
        self._frames, self._end_s, self._longest_gap_s, self._torn = 0, 0.0, 0.0, False
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            promised = _PROMISED_BYTES[self._kind](file, size) if self._kind in _PROMISED_BYTES else None
            file.seek(max(0, size - _BLANK_BYTES))
            # A download may reserve the whole file before it fills it. Some containers end in padding, though.
            blank = self._kind not in (_MP4, "asf", "dv") and not any(file.read())
        # A recording that was never closed promises no length, and so is whole up to its last frame.
        self.open_ended = self._kind == _MATROSKA and promised is None
        self._lacks_bytes = promised is not None and (promised > size or blank)

    def add(self, packet: Any) -> None:
        if packet.size:
            self._frames += packet.stream.index == self._video.index
            self._torn = packet.is_corrupt
            if self._promised_s and packet.pts is not None:
                end_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                self._longest_gap_s = max(self._longest_gap_s, end_s - self._end_s)
                self._end_s = max(self._end_s, end_s)

    def shortfall(self, *, ends_damaged: bool) -> str | None:
        """What is missing, in words, once every packet is added."""
        if self._promised_s - self._end_s > _SLACK_S + self._longest_gap_s:
            return f"it holds {self._end_s:.1f} of its {self._promised_s:.1f} seconds"
        promised = self._video.frames
        # An AVI counts the empty slots of dropped frames too, and an MP4 the frames that an edit has trimmed off.
        if self._frames < promised - 1 and (self._lacks_bytes or self._kind not in (_AVI, _MP4)):
            return f"it holds {self._frames} of its {promised} frames"
        if self._lacks_bytes and not (self._kind == _AVI and 0 < promised <= self._frames):  # it needs no index
            return "its end is missing"
        return "its last frames are damaged" if (ends_damaged or self._torn) and not self.open_ended else None


def _end_of_boxes(file: BinaryIO, size: int) -> int:
    at = 0
    while at < size:
        file.seek(at)
        head = file.read(16)
        length = _number(head[8:]) if _number(head[:4]) == 1 else _number(head[:4])
        # Some phones add data of their own after the last box.
        if length < 8 or (at + length > size and head[4:8] not in (b"mdat", b"moof", b"moov")):
            break
        at += length
    return at


def _end_of_chunks(file: BinaryIO, size: int) -> int:
    at = 0
    while at < size:
        file.seek(at)
        name, length = file.read(4), _number(file.read(4), "little")
        if name != b"RIFF" or length in (0, 0xFFFFFFFF):  # the latter were written to a pipe
            break
        at += 8 + length
    return at


def _end_of_segment(file: BinaryIO, _: int) -> int | None:
    """A Matroska file is two elements, a header and a segment: each a 4-byte name, a length, and a body."""
    end = 0
    for _ in range(2):
        file.seek(end + 4)
        head = file.read(8) or b"\xff"
        width = 9 - head[0].bit_length()  # a length's leading zeros say how many bytes it has
        unknown = (1 << 7 * width) - 1
        if (length := _number(head[:width]) & unknown) == unknown:
            return None
        end += 4 + width + length
    return end


def _size_in_properties(file: BinaryIO, _: int) -> int | None:
    file.seek(0)
    found, rest = file.read(_LONGEST_PAGE_BYTES).partition(_ASF_PROPERTIES)[1:]
    return _number(rest[24:32], "little") if found else None


def _end_of_pages(file: BinaryIO, size: int) -> int:
    """An Ogg page has a table of its pieces' lengths, and a flag if it is the last."""
    file.seek(max(0, size - _LONGEST_PAGE_BYTES))
    page = file.read().rpartition(b"OggS")[2]
    count = _number(page[22:23])
    return size - len(page) + 23 + count + sum(page[23 : 23 + count]) + (not _number(page[1:2]) & 4)


def _end_of_trailer(file: BinaryIO, size: int) -> int:
    file.seek(size - 1)
    return size + (file.read() != b";")


def _in_units_of(*lengths: int) -> Callable[[BinaryIO, int], int]:
    return lambda _, size: min(-(-size // length) * length for length in lengths)


# For each container, by FFmpeg's name: how long a file's own structure says that it is, given how long it is.
_PROMISED_BYTES: dict[str, Callable[[BinaryIO, int], int | None]] = {
    _MP4: _end_of_boxes,
    _AVI: _end_of_chunks,
    _MATROSKA: _end_of_segment,
    "asf": _size_in_properties,
    "ogg": _end_of_pages,
    "gif": _end_of_trailer,
    "mpegts": _in_units_of(188, 192, 204),
    "dv": _in_units_of(120_000, 144_000),
}


def _number(data: bytes, order: Literal["big", "little"] = "big") -> int:
    return int.from_bytes(data, order)
