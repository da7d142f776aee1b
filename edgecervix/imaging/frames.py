"""A frame as it arrived, turned into each form only when that form is asked for."""

from collections.abc import Generator
from dataclasses import dataclass, field
from functools import cache, cached_property
from time import perf_counter
from typing import Any

import cv2
import numpy as np
from PIL import Image as Pillow

from edgecervix.core.types import Image, Size
from edgecervix.imaging.images import Picture, decode_jpeg, encode_jpeg, encode_png, size_of, upright
from edgecervix.imaging.sampling import doubled, shrink

_EXIF_ORIENTATION = {0: 1, 90: 6, 180: 3, 270: 8}
_DETAIL_WH = 256, 256
_PLANAR = {f"yuv{full}{sampling}p" for full in ("", "j") for sampling in (420, 422, 444)}
_HUFFMAN_TABLES, _START_OF_SCAN = 0xC4, 0xDA


@dataclass
class Frame:
    content: Any  # JPEG bytes, a BGR array, PyAV's decoded frame, or a Picture
    rotation: int = 0  # clockwise degrees that make it upright
    seconds: float | None = None  # its place in a file
    arrived: float = field(default_factory=perf_counter)
    _pictures: dict[Size, Picture] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_jpeg(self) -> bool:
        return isinstance(self.content, bytes)

    def reduced(self, network_wh: Size) -> Picture:
        """The least that a network of this size can use."""
        return self._kept(doubled(network_wh) if self.is_jpeg else network_wh)

    def detailed(self) -> Image:
        """Enough to judge focus and glare by, whatever the network's size."""
        return self._kept(_DETAIL_WH).pixels

    def _kept(self, at_least_wh: Size) -> Picture:
        if at_least_wh not in self._pictures:
            self._pictures[at_least_wh] = self.picture(at_least_wh)
        return self._pictures[at_least_wh]

    def picture(self, at_least_wh: Size | None = None) -> Picture:
        """Upright, and reduced where that is cheaper. Raises ValueError if it is damaged."""
        sideways = self.rotation % 180 != 0
        least = at_least_wh[::-1] if at_least_wh and sideways else at_least_wh
        if self.is_jpeg:
            stored = decode_jpeg(self.content, least)
        elif isinstance(self.content, Picture):
            stored = self.content
        elif isinstance(self.content, np.ndarray):
            stored = Picture(self.content, size_of(self.content))
        else:
            stored = Picture(_video_pixels(self.content, least), (self.content.width, self.content.height))
        if not self.rotation:
            return stored
        pixels = upright(stored.pixels, _EXIF_ORIENTATION[self.rotation])
        return Picture(pixels, stored.size_wh[::-1] if sideways else stored.size_wh)

    @cached_property
    def jpeg(self) -> bytes:
        """A camera's own bytes, with what a browser needs to show them upright. Other frames are encoded."""
        if not self.is_jpeg:
            return encode_jpeg(self.picture().pixels)
        segments, scan = _segments(self.content)
        if not any(segment[1] == _HUFFMAN_TABLES for segment in segments):  # many USB cameras leave them out
            segments += _standard_tables()
        # The outline is for the frame as we turn it, so a camera's own word on orientation must go.
        segments = [segment for segment in segments if segment[4:8] != b"Exif"]
        return b"".join([b"\xff\xd8", _exif(self.rotation), *segments, scan])

    def untouched(self) -> tuple[str, bytes]:
        """A suffix and a file's content, with no second lossy encoding."""
        return (".jpg", self.jpeg) if self.is_jpeg else (".png", encode_png(self.picture().pixels))


Frames = Generator[Frame | None, None, None]  # None stands for a damaged frame


def _video_pixels(frame: Any, size_wh: Size | None) -> Image:
    if size_wh and frame.format.name in _PLANAR:
        # Shrinking the planes first spares converting two million pixels, of which the network reads few.
        luma, *chroma = (
            np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]
            for plane in frame.planes
        )
        planes = [shrink(luma, size_wh), *(cv2.resize(plane, size_wh) for plane in chroma)]
        return cv2.transform(cv2.merge(planes), _yuv_to_bgr(frame.colorspace, _full_range(frame)))
    pixels = frame.to_ndarray(format="bgra")
    return cv2.cvtColor(shrink(pixels, size_wh) if size_wh else pixels, cv2.COLOR_BGRA2BGR)


def _full_range(frame: Any) -> bool:
    return bool(frame.color_range == 2 or frame.format.name.startswith("yuvj"))


@cache
def _yuv_to_bgr(colourspace: int, full_range: bool) -> Any:
    red, blue = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}.get(colourspace, (0.299, 0.114))  # BT.709, 2020, 601
    luma, chroma, black = (1, 1, 0) if full_range else (255 / 219, 255 / 224, 16)
    to_blue, to_red, green = 2 * (1 - blue), 2 * (1 - red), 1 - red - blue
    linear = np.array([[1, to_blue, 0], [1, -blue * to_blue / green, -red * to_red / green], [1, 0, to_red]])
    linear *= [luma, chroma, chroma]
    return np.column_stack([linear, -linear @ [black, 128, 128]]).astype(np.float32)


def _segments(jpeg: bytes) -> tuple[list[bytes], bytes]:
    """The header's segments, and the rest."""
    segments, at = [], 2
    while (at := jpeg.index(b"\xff", at)) and jpeg[at + 1] != _START_OF_SCAN:
        if jpeg[at + 1] in (0x00, 0xFF):  # padding
            at += 1
            continue
        end = at + 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big")
        segments.append(jpeg[at:end])
        at = end
    return segments, jpeg[at:]


@cache
def _standard_tables() -> list[bytes]:
    """libjpeg writes the standard's own tables unless told to optimise."""
    segments, _ = _segments(encode_jpeg(np.zeros((16, 16, 3), np.uint8)))
    return [segment for segment in segments if segment[1] == _HUFFMAN_TABLES]


@cache
def _exif(rotation: int) -> bytes:
    if not rotation:
        return b""
    exif = Pillow.Exif()
    exif[0x0112] = _EXIF_ORIENTATION[rotation]
    return b"\xff\xe1" + (len(body := exif.tobytes()) + 2).to_bytes(2, "big") + body
