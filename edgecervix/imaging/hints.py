"""One hint at a time for whoever holds the colposcope."""

from collections.abc import Callable

import cv2

from edgecervix.core.choices import Choice
from edgecervix.core.types import Image
from edgecervix.imaging.quality import BLURRED_BELOW, WORKING_WH, quality
from edgecervix.imaging.result import Result

_DARK_BELOW = 70
_GLARE_ABOVE = 0.08
_OFF_CENTRE = 0.18  # of the frame's width or height
_FAR_BELOW, _NEAR_ABOVE = 0.14, 0.85  # the outline's share of the frame
_EVERY_SECONDS, _AGREEING = 0.15, 3


class Hint(Choice):
    """In order of urgency."""

    TOO_DARK = "too_dark"
    NO_CERVIX = "no_cervix"
    CENTRE = "centre"
    CLOSER = "closer"
    BACK = "back"
    OUT_OF_FOCUS = "out_of_focus"
    GLARE = "glare"


def hints(pixels: Image, result: Result) -> list[Hint]:
    small = result.resized(WORKING_WH)
    look = quality(pixels, small.mask)
    applies = {Hint.TOO_DARK: look.brightness < _DARK_BELOW, Hint.NO_CERVIX: not result.found}
    if result.found:
        moments = cv2.moments(small.outline)
        area = moments["m00"] or 1.0
        share = area / (WORKING_WH[0] * WORKING_WH[1])
        offset = max(
            abs(moments[key] / area / side - 0.5) for key, side in zip(("m10", "m01"), WORKING_WH, strict=True)
        )
        applies |= {
            Hint.CENTRE: offset > _OFF_CENTRE,
            Hint.CLOSER: share < _FAR_BELOW,
            Hint.BACK: share > _NEAR_ABOVE,
            Hint.OUT_OF_FOCUS: look.sharpness < BLURRED_BELOW,
            Hint.GLARE: look.glare_share > _GLARE_ABOVE,
        }
    return [hint for hint in Hint if applies.get(hint)]


class HintSteadier:
    """Changes its hint only when several looks in a row agree, so that it can be read."""

    def __init__(self) -> None:
        self._shown: Hint | None = None
        self._recent: list[Hint | None] = []
        self._looked = -_EVERY_SECONDS

    def update(self, pixels: Callable[[], Image], result: Result, now: float) -> Hint | None:
        """`pixels` is called only when it is time to look."""
        # The words must never contradict the outline.
        contradicts = (
            self._shown is not None
            and self._shown is not Hint.TOO_DARK
            and result.found == (self._shown is Hint.NO_CERVIX)
        )
        if contradicts or now - self._looked >= _EVERY_SECONDS:
            self._looked = now
            self._recent = [*self._recent[1 - _AGREEING :], next(iter(hints(pixels(), result)), None)]
            if contradicts or len(set(self._recent)) == 1:
                self._shown = self._recent[-1]
        return self._shown
