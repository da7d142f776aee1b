"""Thumbnails with labels and outlines drawn."""

import cv2
import numpy as np

from edgecervix.core.types import Image, Mask
from edgecervix.data.dataset import Sample
from edgecervix.imaging.images import Picture, read_picture, size_of
from edgecervix.imaging.result import OUTLINE_BGR, Result

_LABEL_BGR = (255, 220, 0)


def scaled(picture: Picture, side: int) -> Image:
    """In its true proportions, with this longer side."""
    scale = side / max(picture.size_wh)
    size_wh = max(1, round(picture.size_wh[0] * scale)), max(1, round(picture.size_wh[1] * scale))
    return cv2.resize(picture.pixels, size_wh, interpolation=cv2.INTER_AREA)


def draw_mask(image: Image, mask: Mask, colour_bgr: tuple[int, int, int] = OUTLINE_BGR) -> Image:
    """Every edge of the mask, holes and islands too, drawn onto the image itself."""
    small = cv2.resize(mask.view(np.uint8), size_of(image), interpolation=cv2.INTER_NEAREST_EXACT)
    edges = cv2.findContours(small, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(image, edges, -1, colour_bgr, 1, cv2.LINE_AA)


def thumbnail(sample: Sample, side: int, result: Result | None = None, reference: Result | None = None) -> Image:
    """The result in green; the reference, or else the sample's label, in blue."""
    picture = read_picture(sample.image, (side // 2, side // 2))
    image, scale = scaled(picture, side), side / max(picture.size_wh)
    size_wh = size_of(image)
    if reference:
        image = reference.resized(size_wh).draw(image, _LABEL_BGR)
    elif (mask := sample.mask()) is not None:
        draw_mask(image, mask, _LABEL_BGR)
    elif box := sample.box():
        x0, y0, x1, y1 = (round(value * scale) for value in box)
        cv2.rectangle(image, (x0, y0), (x1 - 1, y1 - 1), _LABEL_BGR)
    return result.resized(size_wh).draw(image, OUTLINE_BGR) if result else image
