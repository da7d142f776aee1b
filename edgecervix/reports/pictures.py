"""Thumbnails with labels and outlines drawn."""

from collections.abc import Sequence

import cv2
import numpy as np

from edgecervix.core.types import Image
from edgecervix.data.dataset import Sample
from edgecervix.imaging.images import encode_jpeg, encode_png, read_picture, size_of
from edgecervix.imaging.result import OUTLINE_BGR, Result

_LABEL_BGR = (255, 220, 0)
_TILE, _COLUMNS, _MOST_TILES = 200, 8, 160


def thumbnail(sample: Sample, side: int, result: Result | None = None, reference: Result | None = None) -> Image:
    """The result in green; the reference, or else the sample's label, in blue."""
    picture = read_picture(sample.image, (side // 2, side // 2))
    scale = side / max(picture.size_wh)
    size_wh = max(1, round(picture.size_wh[0] * scale)), max(1, round(picture.size_wh[1] * scale))
    image = cv2.resize(picture.pixels, size_wh, interpolation=cv2.INTER_AREA)
    if reference:
        image = reference.resized(size_wh).draw(image, _LABEL_BGR)
    elif (mask := sample.mask()) is not None:
        small = cv2.resize(mask.view(np.uint8), size_wh, interpolation=cv2.INTER_NEAREST_EXACT)
        cv2.drawContours(
            image, cv2.findContours(small, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, _LABEL_BGR, 1, cv2.LINE_AA
        )
    elif box := sample.box():
        x0, y0, x1, y1 = (round(value * scale) for value in box)
        cv2.rectangle(image, (x0, y0), (x1 - 1, y1 - 1), _LABEL_BGR)
    return result.resized(size_wh).draw(image, OUTLINE_BGR) if result else image


def contact_sheet(samples: Sequence[Sample], *, png: bool) -> bytes:
    """Up to 160 images, taken evenly."""
    shown = [
        samples[index] for index in np.linspace(0, len(samples) - 1, min(len(samples), _MOST_TILES)).round().astype(int)
    ]
    cell = _TILE + 20
    sheet = np.full((-(-len(shown) // _COLUMNS) * cell, min(len(shown), _COLUMNS) * _TILE, 3), 30, np.uint8)
    for number, sample in enumerate(shown):
        x, y, tile = number % _COLUMNS * _TILE, number // _COLUMNS * cell, thumbnail(sample, _TILE - 4)
        width, height = size_of(tile)
        sheet[y + 20 : y + 20 + height, x : x + width] = tile
        name = sample.image.name[-26:].encode("ascii", "replace").decode()
        cv2.putText(sheet, name, (x + 2, y + 15), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (230, 230, 230), 1, cv2.LINE_AA)
    return encode_png(sheet) if png else encode_jpeg(sheet, 90)
