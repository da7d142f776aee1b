"""What one frame gave."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from edgecervix.core.errors import InputError
from edgecervix.core.types import Array, Image, Mask, Size

# Green: no tissue, stain or acetowhite lesion has this colour.
OUTLINE_BGR = (80, 255, 0)
UNSURE_BELOW = 0.85  # of expected_dice
_SUBPIXEL_BITS = 4


@dataclass(frozen=True, eq=False)
class Result:
    """The cervix in one frame. It owns its data, so it stays valid after later calls."""

    outline: Array  # (N, 2) float32 x, y in the frame's pixels; empty if not found
    confidence: float  # 0 to 1, that a cervix is in view
    size_wh: Size
    expected_dice: float | None = None  # 0 to 1, how good the outline probably is; None without a calibration

    @property
    def found(self) -> bool:
        return len(self.outline) > 0

    @property
    def box(self) -> tuple[int, int, int, int] | None:
        """x0, y0, x1, y1, such that `frame[y0:y1, x0:x1]` holds the whole mask."""
        if not self.found:
            return None
        x, y, width, height = cv2.boundingRect(self._points())
        return x, y, x + width, y + height

    @cached_property
    def mask(self) -> Mask:
        canvas = np.zeros(self.size_wh[::-1], np.uint8)
        if self.found:
            cv2.fillPoly(canvas, [self._points()], (1,))
        return canvas.view(bool)

    def resized(self, size_wh: Size) -> "Result":
        """The same region in a resized frame."""
        outline = (self.outline + 0.5) * np.divide(size_wh, self.size_wh) - 0.5
        return replace(self, outline=outline.clip(0, np.subtract(size_wh, 1)).astype(np.float32), size_wh=size_wh)

    def draw(self, frame: Image, colour_bgr: tuple[int, int, int] = OUTLINE_BGR) -> Image:
        """Return a copy of the frame with a thin, unfilled outline."""
        if frame.shape[1::-1] != self.size_wh:
            raise InputError(
                f"This result is of a {self.size_wh[0]}×{self.size_wh[1]} frame, not {frame.shape[1]}×{frame.shape[0]}."
                " Draw it on the frame that it came from, or use result.resized((width, height))."
            )
        canvas = frame.copy()
        if self.found:
            points = np.rint(self.outline * (1 << _SUBPIXEL_BITS)).astype(np.int32)
            thickness = max(1, round(min(self.size_wh) / 400))
            cv2.polylines(canvas, [points], True, colour_bgr, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
        return canvas

    def _points(self) -> Array:
        return np.rint(self.outline).astype(np.int32)
