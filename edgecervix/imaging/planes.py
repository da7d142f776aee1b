"""From the planes of a decoded video frame to BGR pixels."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

from edgecervix.core.types import Array, Image, Size
from edgecervix.imaging.hdr import is_wide, to_standard
from edgecervix.imaging.sampling import INTERLACED_FROM, shrink

_PLANAR = re.compile(r"yuvj?4\d\dp(?:(\d+)le)?")
BT601, _FULL_RANGE = 6, 2  # FFmpeg's numbers
# The shares of red and blue in luma, for BT.709, FCC, SMPTE 240M and BT.2020. Any other is taken as BT.601.
_LUMA_SHARES = {1: (0.2126, 0.0722), 4: (0.30, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}


@dataclass(frozen=True)
class Coding:
    """How YUV stands for colours."""

    colourspace: int = BT601
    full_range: bool = False

    @classmethod
    def of(cls, frame: Any) -> "Coding":
        full_range = frame.color_range == _FULL_RANGE or frame.format.name.startswith("yuvj")
        return cls(frame.colorspace if frame.colorspace in _LUMA_SHARES else BT601, full_range)


@cache
def yuv_to_bgr(coding: Coding) -> Array:
    """For cv2.transform, on values of 0 to 255."""
    red, blue = _LUMA_SHARES.get(coding.colourspace, (0.299, 0.114))
    luma, chroma, black = (1, 1, 0) if coding.full_range else (255 / 219, 255 / 224, 16)
    to_blue, to_red, green = 2 * (1 - blue), 2 * (1 - red), 1 - red - blue
    linear = np.array([[1, to_blue, 0], [1, -blue * to_blue / green, -red * to_red / green], [1, 0, to_red]])
    linear *= [luma, chroma, chroma]
    return np.column_stack([linear, -linear @ [black, 128, 128]]).astype(np.float32)


@cache
def bgr_to_yuv(coding: Coding) -> Array:
    return np.linalg.inv(np.vstack([yuv_to_bgr(coding), [0, 0, 0, 1]]))[:3]


def planes_of(frame: Any, bits: int = 8) -> list[Array]:
    """Views of the decoder's own memory, from which it predicts later frames: never write to them."""
    kind = np.uint8 if bits == 8 else np.uint16
    rows = ((plane, np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size).view(kind)) for plane in frame.planes)
    return [values[: plane.height, : plane.width] for plane, values in rows]


def deinterlace(array: Array) -> Array:
    """Keep the top field, and hold each row of the other between its neighbours. Edges that are still stay sharp."""
    whole, top = array.copy(), array[::2]
    below = np.concatenate([top[1:], top[-1:]])
    count = len(array) // 2
    whole[1::2] = np.minimum(np.maximum(array[1::2], np.minimum(top, below)[:count]), np.maximum(top, below)[:count])
    return whole


def video_pixels(frame: Any, size_wh: Size | None, *, interlaced: bool) -> Image:
    """At `size_wh`, or else as stored."""
    wide, planar = is_wide(frame.color_trc, frame.color_primaries), _PLANAR.fullmatch(frame.format.name)
    if planar and (size_wh or interlaced or wide):
        signal = _from_planes(frame, int(planar[1] or 8), size_wh, interlaced)
    else:
        pixels = frame.to_ndarray(format="bgra")  # FFmpeg's fastest conversion
        pixels = deinterlace(pixels) if interlaced else pixels
        signal = cv2.cvtColor(shrink(pixels, size_wh) if size_wh else pixels, cv2.COLOR_BGRA2BGR)
    if wide:
        return to_standard(signal, frame.color_trc, frame.color_primaries)
    return signal if signal.dtype == np.uint8 else cv2.convertScaleAbs(np.maximum(signal, 0))


def _from_planes(frame: Any, bits: int, size_wh: Size | None, interlaced: bool) -> Array:
    planes = planes_of(frame, bits)
    if interlaced:  # plane by plane, since the rows of chroma belong to the two fields in turn as well
        planes = [deinterlace(plane) for plane in planes]
    if size_wh:  # this spares converting two million pixels, of which the network reads few
        # Chroma is smooth, so plain interpolation will do; but of one field, as `shrink` reads luma.
        step = 2 if frame.height >= max(INTERLACED_FROM, 4 * size_wh[1]) else 1
        yuv = cv2.merge([shrink(planes[0], size_wh), *(cv2.resize(plane[::step], size_wh) for plane in planes[1:])])
    else:
        yuv = cv2.merge([cv2.resize(plane, (frame.width, frame.height)) for plane in planes])
    return cv2.transform(yuv if bits == 8 else yuv * np.float32(2 ** (8 - bits)), yuv_to_bgr(Coding.of(frame)))
