"""How good a picture of the cervix is, and what would make it better."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edgecervix.core.choices import Choice
from edgecervix.core.types import Array, Image, Mask

WORKING_WH = (256, 192)
DETAIL_WH = (256, 256)  # the least to decode a picture at, either way up
# Set on real training images; docs/live-view.md has the rates.
BLURRED_BELOW = 0.48
_DARK_BELOW = 70 / 255
_GLARE_ABOVE = 0.08
_OFF_CENTRE = 0.18  # of the frame's width or height
_FAR_BELOW, _NEAR_ABOVE = 0.14, 0.85  # the outline's share of the frame
_BURNT_OUT = 245
_PATCH, _AROUND_PATCH = np.ones((3, 3), np.uint8), np.ones((13, 13), np.uint8)


class Hint(Choice):
    """In order of urgency."""

    TOO_DARK = "too_dark"
    NO_CERVIX = "no_cervix"
    CENTRE = "centre"
    CLOSER = "closer"
    BACK = "back"
    OUT_OF_FOCUS = "out_of_focus"
    GLARE = "glare"


@dataclass(frozen=True, slots=True)
class Quality:
    """Measured inside the outline, or in the middle of a picture that has none."""

    score: float  # 0 to 1. Blur, glare and darkness each halve it about where their hint starts. 0 with no cervix.
    sharpness: float  # fine detail over coarse detail, so that contrast and exposure cancel
    glare: float  # the share that is burnt out
    brightness: float  # 0 to 1, of the strongest channel, so that a green filter or iodine is not darkness
    hints: list[Hint]  # all that apply, the most urgent first


def quality(pixels: Image, region: Mask | None = None) -> Quality:
    """`region` is the cervix, at WORKING_WH."""
    small = cv2.resize(cv2.resize(pixels, (512, 384)), WORKING_WH, interpolation=cv2.INTER_AREA)
    cervix = region if region is not None and region.any() else None
    inside = (_middle() if cervix is None else cervix).view(np.uint8)
    blue, green, red = cv2.split(small)
    weakest, strongest = cv2.min(cv2.min(blue, green), red), cv2.max(cv2.max(blue, green), red)
    glare = cv2.mean((weakest >= _BURNT_OUT).view(np.uint8), inside)[0]
    brightness = cv2.mean(strongest, inside)[0] / 255
    # As white as this picture gets: what was burnt out stays lost when the picture is dimmed.
    white = (weakest >= int(cv2.erode(strongest, _PATCH).max()) * _BURNT_OUT // 255).view(np.uint8)
    sharpness, steadiness = _detail(small, inside, white)

    applies = {Hint.TOO_DARK: brightness < _DARK_BELOW, Hint.NO_CERVIX: cervix is None}
    score = 0.0
    if cervix is not None:
        applies |= {Hint.OUT_OF_FOCUS: sharpness < BLURRED_BELOW, Hint.GLARE: glare > _GLARE_ABOVE, **_framing(inside)}
        unburnt = 0.5 ** (cv2.mean(white, inside)[0] / _GLARE_ABOVE)
        score = _rising(sharpness * steadiness / BLURRED_BELOW, 6) * _rising(brightness / _DARK_BELOW, 3) * unburnt
    return Quality(score, sharpness, glare, brightness, [hint for hint in Hint if applies.get(hint)])


def _middle() -> Mask:
    region = np.zeros(WORKING_WH[::-1], bool)
    region[48:144, 64:192] = True
    return region


def _detail(small: Image, inside: Array, white: Array) -> tuple[float, float]:
    """The sharpness, and a factor that falls from 1 as motion wipes out the fine detail in one direction."""
    # The hard edge of a patch of glare is no sign of focus, as a pinpoint of light is.
    clear = cv2.subtract(inside, cv2.dilate(cv2.erode(white, _PATCH), _AROUND_PATCH))
    judged = clear if 20 * cv2.countNonZero(clear) > cv2.countNonZero(inside) else inside
    grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY).astype(np.float32)
    # The finest detail is left out: a sensor's noise would pass for it.
    crisp, soft, smooth = (cv2.GaussianBlur(grey, (size, size), sigma) for size, sigma in ((5, 0.8), (9, 1.5), (15, 3)))
    fine = cv2.subtract(crisp, soft)
    sharpness = cv2.norm(fine, cv2.NORM_L2, judged) / max(cv2.norm(soft, smooth, cv2.NORM_L2, judged), 1.0)
    dx, dy = cv2.Sobel(fine, -1, 1, 0, ksize=1), cv2.Sobel(fine, -1, 0, 1, ksize=1)
    xx, yy, xy = (cv2.mean(product, judged)[0] for product in (dx * dx, dy * dy, dx * dy))
    lopsided = min(1.0, math.hypot(xx - yy, 2 * xy) / (xx + yy or 1.0))
    return sharpness, ((1 - lopsided) / (1 + lopsided)) ** (1 / 8)


def _framing(inside: Array) -> dict[Hint, bool]:
    moments = cv2.moments(inside, binaryImage=True)
    area = moments["m00"]
    offset = max(abs(moments[key] / area / side - 0.5) for key, side in zip(("m10", "m01"), WORKING_WH, strict=True))
    share = area / inside.size
    return {Hint.CENTRE: offset > _OFF_CENTRE, Hint.CLOSER: share < _FAR_BELOW, Hint.BACK: share > _NEAR_ABOVE}


def _rising(ratio: float, steepness: int) -> float:
    """From 0 towards 1, and a half at a ratio of 1. It never flattens, so the better of two good pictures wins."""
    return ratio**steepness / (1 + ratio**steepness)
