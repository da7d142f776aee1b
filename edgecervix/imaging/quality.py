"""How a picture looks inside a region: sharpness, glare and brightness."""

from typing import NamedTuple

import cv2
import numpy as np

from edgecervix.core.types import Image, Mask

WORKING_WH = (256, 192)
# Set on real training images; docs/live-view.md has the rates.
BLURRED_BELOW = 0.48
_BURNT_OUT = 245


class Quality(NamedTuple):
    sharpness: float  # fine detail over coarse detail, so that contrast and exposure cancel
    glare_share: float
    brightness: float  # of the strongest channel, so that a green filter or iodine is not darkness


def quality(pixels: Image, region: Mask | None = None) -> Quality:
    """`region` is of WORKING_WH. Without one, the middle of the picture is judged."""
    small = cv2.resize(cv2.resize(pixels, (512, 384)), WORKING_WH, interpolation=cv2.INTER_AREA)
    if region is None or not region.any():
        region = np.zeros(small.shape[:2], bool)
        region[48:144, 64:192] = True
    inside = region.view(np.uint8)
    blue, green, red = cv2.split(small)
    grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY).astype(np.float32)
    # The finest detail is left out: a sensor's noise would pass for it.
    crisp, soft, smooth = (cv2.GaussianBlur(grey, (size, size), sigma) for size, sigma in ((5, 0.8), (9, 1.5), (15, 3)))
    fine, coarse = cv2.norm(crisp, soft, cv2.NORM_L2, inside), cv2.norm(soft, smooth, cv2.NORM_L2, inside)
    burnt = (cv2.min(cv2.min(blue, green), red) >= _BURNT_OUT).view(np.uint8)
    strongest = cv2.max(cv2.max(blue, green), red)
    return Quality(fine / max(coarse, 1.0), cv2.mean(burnt, inside)[0], cv2.mean(strongest, inside)[0])
