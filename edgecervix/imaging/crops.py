"""Square crops around the cervix, for a classifier."""

import math

import cv2

from edgecervix.core.errors import InputError
from edgecervix.core.sizes import MAX_SIDE
from edgecervix.core.types import Image, Size
from edgecervix.imaging.images import Picture, size_of

MARGIN = 0.25  # chosen on validation data by tools/studies/crops.py
_MOST_MARGIN = 1.0

PixelBox = tuple[int, int, int, int]


def check_margin(margin: float) -> None:
    if not 0 <= margin <= _MOST_MARGIN:
        raise InputError(f"A margin of {margin:g} is not from 0 to {_MOST_MARGIN:g}. For a tenth, write 0.1.")


def square_around(box: PixelBox, size_wh: Size, margin: float) -> PixelBox:
    """The least square that holds what the picture has of the box and its margin.

    It lies within the picture where it fits. Where it does not, it overhangs both edges alike.
    """
    check_margin(margin)
    extra = round(margin * max(box[2] - box[0], box[3] - box[1]))
    spans = [(max(0, box[axis] - extra), min(size_wh[axis], box[axis + 2] + extra)) for axis in (0, 1)]
    side = max(end - start for start, end in spans)
    x0, y0 = (
        (length - side) // 2 if side > length else min(max(0, (start + end - side) // 2), length - side)
        for (start, end), length in zip(spans, size_wh, strict=True)
    )
    return x0, y0, x0 + side, y0 + side


def cut(picture: Picture, square: PixelBox, size: int | None) -> Image:
    """The square, `size` pixels wide or at full size, and black beyond the picture. Decodes no more than it needs."""
    side, (width, height) = square[2] - square[0], picture.size_wh
    if size is None:
        size = side
    elif not 1 <= size <= MAX_SIDE or size != int(size):
        raise InputError(f"A crop's size must be a whole number of pixels, from 1 to {MAX_SIDE}, not {size}.")
    share = min(1.0, size / side)
    pixels = pixels_of(picture, (math.ceil(width * share), math.ceil(height * share)))
    (width, height), scales = size_of(pixels), [a / b for a, b in zip(size_of(pixels), picture.size_wh, strict=True)]
    x0, y0, x1, y1 = (round(edge * scale) for edge, scale in zip(square, 2 * scales, strict=True))
    x0, y0 = min(x0, width - 1), min(y0, height - 1)
    part = pixels[max(0, y0) : max(y1, y0 + 1), max(0, x0) : max(x1, x0 + 1)]
    top, bottom, left, right = (max(0, over) for over in (-y0, y1 - height, -x0, x1 - width))
    padded = cv2.copyMakeBorder(part, top, bottom, left, right, cv2.BORDER_CONSTANT)
    return cv2.resize(padded, (int(size),) * 2, interpolation=cv2.INTER_AREA if len(padded) > size else cv2.INTER_CUBIC)


def pixels_of(picture: Picture, least_wh: Size) -> Image:
    """The picture's pixels, decoded again if they are fewer than `least_wh`."""
    width, height = size_of(picture.pixels)
    enough = width >= least_wh[0] and height >= least_wh[1]
    return picture.pixels if enough or picture.finer is None else picture.finer(least_wh)
