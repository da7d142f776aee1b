"""The light and colour that a device will meet, whatever those of the pictures at hand."""

import cv2
import numpy as np

from edgecervix.imaging.images import Picture
from edgecervix.imaging.sampling import shrink

# The upper quartile of blue, green and red. These are levels, not gains, so dark or tinted pictures reach them too.
# "ordinary" and "bright" are about the median and the 95th percentile of the public colposcopy collections.
LIGHTS = {
    "ordinary light": (155, 140, 200),
    "bright light": (200, 185, 250),
    "dim light": (85, 77, 110),
    "warm light": (110, 135, 230),
    "cool light": (190, 145, 165),
    "a green filter": (105, 140, 50),
    "iodine's brown": (25, 58, 130),
}
_MOST_GAIN = 8


def relit(picture: Picture, light: str) -> Picture:
    levels = np.sort(shrink(picture.pixels, (20, 20)).reshape(400, 3), axis=0)[300]
    gains = np.minimum(LIGHTS[light] / np.maximum(levels, 1), _MOST_GAIN)
    table = np.rint(np.arange(256)[:, None, None] * gains).clip(0, 255).astype(np.uint8)
    finer = picture.finer
    return Picture(
        cv2.LUT(picture.pixels, table),
        picture.size_wh,
        (lambda size_wh: cv2.LUT(finer(size_wh), table)) if finer else None,
    )
