"""A frame as it arrived, turned into each form only when that form is asked for."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from time import perf_counter
from typing import Any

import cv2
import numpy as np
from PIL import Image as Pillow

from edgecervix.core.types import Image, Size
from edgecervix.imaging.images import Picture, decode_jpeg, encode_jpeg, encode_png, size_of, upright
from edgecervix.imaging.jpeg import segments
from edgecervix.imaging.planes import deinterlace, video_pixels
from edgecervix.imaging.quality import DETAIL_WH
from edgecervix.imaging.sampling import doubled

_EXIF_ORIENTATION = {0: 1, 90: 6, 180: 3, 270: 8}
_EXIF_MIRRORED = {0: 2, 90: 7, 180: 4, 270: 5}
_HUFFMAN_TABLES, _STARTS_OF_FRAME = 0xC4, (0xC0, 0xC1, 0xC2, 0xC9, 0xCA)


@dataclass
class Frame:
    content: Any  # JPEG bytes, a BGR array, or PyAV's decoded frame
    rotation: int = 0  # clockwise degrees that make it upright
    seconds: float | None = None  # its place in a file
    arrived: float = field(default_factory=perf_counter)
    mirrored: bool = False  # left and right are swapped before it is turned
    pixel_aspect: float = 1.0  # a stored pixel's width over its height
    interlaced: bool = False
    _pictures: dict[Size, Picture] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_plain(self) -> bool:
        """But for its rotation, it is shown as it is stored."""
        return not (self.mirrored or self.interlaced or self.pixel_aspect != 1)

    @property
    def is_jpeg(self) -> bool:
        """Its own bytes can be shown and kept."""
        return isinstance(self.content, bytes) and self.is_plain

    def stored_wh(self) -> Size:
        """Without decoding it. Raises ValueError if a JPEG's header is damaged."""
        if isinstance(self.content, np.ndarray):
            return size_of(self.content)
        if not isinstance(self.content, bytes):
            return self.content.width, self.content.height
        start = next((segment for segment in segments(self.content)[0] if segment[1] in _STARTS_OF_FRAME), b"")
        width, height = int.from_bytes(start[7:9], "big"), int.from_bytes(start[5:7], "big")
        if not width * height:
            raise ValueError("it has no size")
        return width, height

    def reduced(self, network_wh: Size) -> Picture:
        """The least that a network of this size can use."""
        return self._kept(network_wh)

    def detailed(self) -> Image:
        """Enough to judge focus and glare by, whatever the network's size."""
        return self._kept(DETAIL_WH).pixels

    def _kept(self, at_least_wh: Size) -> Picture:
        if at_least_wh not in self._pictures:
            self._pictures[at_least_wh] = self.picture(at_least_wh)
        return self._pictures[at_least_wh]

    def picture(self, at_least_wh: Size | None = None) -> Picture:
        """As a player shows it, and reduced where that is cheaper. Raises ValueError if it is damaged."""
        pixels, (width, height) = self._stored(at_least_wh and self._turned(at_least_wh))
        shown_wh = max(1, round(width * self.pixel_aspect)), height
        if size_of(pixels) == (width, height) != shown_wh:
            pixels = cv2.resize(pixels, shown_wh, interpolation=cv2.INTER_CUBIC)
        # A copy's method: this frame keeps the picture, and a cycle would hold megabytes until a garbage collection.
        finer = None if size_of(pixels) == shown_wh else replace(self)._finer
        if self.rotation or self.mirrored:
            pixels = upright(pixels, (_EXIF_MIRRORED if self.mirrored else _EXIF_ORIENTATION)[self.rotation])
        return Picture(pixels, self._turned(shown_wh), finer)

    def _finer(self, at_least_wh: Size) -> Image:
        worth_reducing = np.less_equal(doubled(self._turned(at_least_wh)), self.stored_wh()).all()
        return self.picture(at_least_wh if worth_reducing else None).pixels

    def _turned(self, size_wh: Size) -> Size:
        return size_wh[::-1] if self.rotation % 180 else size_wh

    def _stored(self, at_least_wh: Size | None) -> tuple[Image, Size]:
        content = self.content
        if isinstance(content, bytes):
            # A reduced decoding would blend the two fields.
            decoded = decode_jpeg(content, None if self.interlaced else at_least_wh)
            pixels, size_wh = decoded.pixels, decoded.size_wh
        elif isinstance(content, np.ndarray):
            pixels, size_wh = content, size_of(content)
        else:
            return video_pixels(content, at_least_wh, interlaced=self.interlaced), self.stored_wh()
        return deinterlace(pixels) if self.interlaced else pixels, size_wh

    @cached_property
    def jpeg(self) -> bytes:
        """A camera's own bytes, with what a browser needs to show them upright. Other frames are encoded."""
        if not self.is_jpeg:
            return encode_jpeg(self.picture().pixels)
        header, scan = segments(self.content)
        if not any(segment[1] == _HUFFMAN_TABLES for segment in header):  # many USB cameras leave them out
            header += _standard_tables()
        # The outline is for the frame as we turn it, so a camera's own word on orientation must go.
        header = [segment for segment in header if segment[4:8] != b"Exif"]
        return b"".join([b"\xff\xd8", _exif(self.rotation), *header, scan])

    def untouched(self) -> tuple[str, bytes]:
        """A suffix and a file's content, with no second lossy encoding."""
        return (".jpg", self.jpeg) if self.is_jpeg else (".png", encode_png(self.picture().pixels))


Frames = Generator[Frame | None, None, None]  # None stands for a damaged frame


@cache
def _standard_tables() -> list[bytes]:
    """libjpeg writes the standard's own tables unless told to optimise."""
    header, _ = segments(encode_jpeg(np.zeros((16, 16, 3), np.uint8)))
    return [segment for segment in header if segment[1] == _HUFFMAN_TABLES]


@cache
def _exif(rotation: int) -> bytes:
    if not rotation:
        return b""
    exif = Pillow.Exif()
    exif[0x0112] = _EXIF_ORIENTATION[rotation]
    return b"\xff\xe1" + (len(body := exif.tobytes()) + 2).to_bytes(2, "big") + body
