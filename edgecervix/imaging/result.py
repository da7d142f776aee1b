"""What one frame gave."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from edgecervix.core.errors import InputError
from edgecervix.core.types import Array, Image, Mask, Size
from edgecervix.imaging.crops import MARGIN, PixelBox, cut, pixels_of, square_around
from edgecervix.imaging.images import Picture, size_of
from edgecervix.imaging.quality import DETAIL_WH, WORKING_WH, Quality, quality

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
    def box(self) -> PixelBox | None:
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
        self._check_size(size_of(frame))
        return draw_on(frame.copy(), self, colour_bgr)

    def crop(self, frame: Image | Picture, size: int | None = None, margin: float = MARGIN) -> Image | None:
        """A square, undistorted BGR crop around the cervix, or None if none was found.

        `frame` is what the result came from; one from `decode` or `read` is decoded again as finely as the crop needs.
        `size` is the crop's side in pixels. Default: the picture's own scale.
        `margin` is added on each side, as a share of the cervix's longer side.
        Raises InputError for a frame of another size, or a size or margin out of range.
        """
        picture, square = self._picture(frame), self.crop_box(margin)
        return cut(picture, square, size) if square else None

    def crop_box(self, margin: float = MARGIN) -> PixelBox | None:
        """x0, y0, x1, y1 of `crop`. A square that is larger than the frame overhangs it, and is black there."""
        return square_around(box, self.size_wh, margin) if (box := self.box) else None

    def quality(self, frame: Image | Picture) -> Quality:
        """The score, sharpness, glare, brightness and hints of the frame that this result came from.

        Raises InputError for a frame of another size.
        """
        return quality(pixels_of(self._picture(frame), DETAIL_WH), self.resized(WORKING_WH).mask)

    def _picture(self, frame: Image | Picture) -> Picture:
        if not isinstance(frame, Picture):
            if not isinstance(frame, np.ndarray) or frame.dtype != np.uint8 or frame.shape[2:] != (3,):
                raise InputError("A frame must be uint8 of shape (height, width, 3). Pass the one that was outlined.")
            frame = Picture(frame, size_of(frame))
        self._check_size(frame.size_wh)
        return frame

    def _check_size(self, size_wh: Size) -> None:
        if size_wh != self.size_wh:
            raise InputError(
                f"This result is of a {self.size_wh[0]}×{self.size_wh[1]} frame, not {size_wh[0]}×{size_wh[1]}."
                " Use the frame that it came from, or result.resized((width, height))."
            )

    def _points(self) -> Array:
        return np.rint(self.outline).astype(np.int32)


def draw_on(canvas: Array, result: Result, colour: tuple[int, ...]) -> Array:
    """In place, on a picture or on one plane of it, at the result's size."""
    if result.found:
        points = np.rint(result.outline * (1 << _SUBPIXEL_BITS)).astype(np.int32)
        thickness = max(1, round(min(result.size_wh) / 400))
        cv2.polylines(canvas, [points], True, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
    return canvas
