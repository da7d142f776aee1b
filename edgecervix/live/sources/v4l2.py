"""What Linux knows of a video device and OpenCV does not tell. The layouts are those of linux/videodev2.h."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from edgecervix.core.types import Size

_READ, _WRITE = 2, 1
# Each request's direction, number and layout.
_QUERYCAP = _READ, 0, "16s32s36xII12x"
_G_FMT = _READ | _WRITE, 4, "I0P4I184x"
_G_STD, _S_STD, _QUERYSTD = (_READ, 23, "Q"), (_WRITE, 24, "Q"), (_READ, 63, "Q")
_ENUMINPUT = _READ | _WRITE, 26, "I32s12xQ20x0Q"
_G_INPUT, _S_INPUT = (_READ, 38, "i"), (_READ | _WRITE, 39, "i")
_CROPCAP = _READ | _WRITE, 58, "I24x4I"

_CAPTURE_TYPE = 1
_CAPTURES, _CONVERTS, _NEEDS_A_PIPELINE = 0x1 | 0x1000, 0x4000 | 0x8000, 0x2000_0000  # bits of a node's capabilities
_INTERLACED_FIELDS = 4, 8, 9


@dataclass(frozen=True)
class Capabilities:
    driver: str
    card: str
    captures: bool  # from the world, and not from memory as a codec does
    needs_a_pipeline: bool


class Node:
    """Each call answers None, False or nothing where the driver lacks it."""

    def __init__(self, descriptor: int | None) -> None:
        self._descriptor = descriptor

    def capabilities(self) -> Capabilities | None:
        if not (answer := self._ask(_QUERYCAP)):
            return None
        driver, card, _, bits = answer
        captures = bool(bits & _CAPTURES) and not bits & _CONVERTS
        return Capabilities(_text(driver), _text(card), captures, bool(bits & _NEEDS_A_PIPELINE))

    def inputs(self) -> list[str]:
        names: list[str] = []
        for index in count():
            if not (answer := self._ask(_ENUMINPUT, index)):
                break
            names.append(_text(answer[1]))
        return names

    def input(self) -> int:
        return int((self._ask(_G_INPUT) or [0])[0])

    def select(self, index: int) -> bool:
        return index == self.input() or self._ask(_S_INPUT, index) is not None

    def follow_standard(self) -> Size | None:
        """On an analogue input, switch to PAL or NTSC as the signal has it, and give that standard's size."""
        if not (current := self._ask(_G_STD)) or not current[0]:
            return None
        if (sensed := self._ask(_QUERYSTD)) and sensed[0] and not sensed[0] & current[0]:
            self._ask(_S_STD, sensed[0])
        answer = self._ask(_CROPCAP, _CAPTURE_TYPE)
        return (answer[1], answer[2]) if answer else None

    def aspect(self) -> float | None:
        """The picture's width over its height, where the driver says that its pixels are not square."""
        _, width, height, pixel_height, pixel_width = self._ask(_CROPCAP, _CAPTURE_TYPE) or (0,) * 5
        if pixel_height == pixel_width or not width * height * pixel_height * pixel_width:
            return None
        return float(width * pixel_width / (height * pixel_height))

    def is_interlaced(self) -> bool:
        answer = self._ask(_G_FMT, _CAPTURE_TYPE)
        return answer is not None and answer[4] in _INTERLACED_FIELDS

    def _ask(self, request: tuple[int, int, str], first: int = 0) -> tuple[Any, ...] | None:
        """Every request here that takes an argument takes it as its first field."""
        if self._descriptor is None:
            return None
        import fcntl

        direction, number, layout = request
        argument = bytearray(struct.calcsize(layout))
        if direction & _WRITE:
            struct.pack_into(layout[0], argument, 0, first)
        try:
            fcntl.ioctl(self._descriptor, direction << 30 | len(argument) << 16 | ord("V") << 8 | number, argument)
        except OSError:
            return None
        return struct.unpack(layout, argument)


@contextmanager
def open_node(path: Path | None) -> Iterator[Node]:
    """It can be open beside OpenCV's. One that cannot be opened answers nothing."""
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK) if path else None
    except OSError:
        descriptor = None
    try:
        yield Node(descriptor)
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace").strip()
