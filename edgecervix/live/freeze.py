"""Notices a camera that keeps sending the same picture.

A live sensor's noise changes the whole picture, however still the scene. A frozen camera changes nothing, or only the
clock that it stamps on.
"""

import math

import cv2
import numpy as np

from edgecervix.core.types import Array, Image
from edgecervix.imaging.frames import Frame

FROZEN_AFTER_S = 3.0
# In mean grey levels. A video codec redraws a frozen picture a little differently between its key frames.
_BETWEEN_KEY_FRAMES, _WITHIN_A_GROUP = 0.3, 1.2
_SAMPLE_WH, _TILES_WH = (128, 128), (16, 16)
_STAMPED_TILES = 32  # a clock may cover an eighth of the picture
# Black and burnt-out parts have no noise, so they say nothing. Of the rest, there must be more than a caption.
_BLACK, _WHITE, _LEAST_LIT_TILES = 24, 250, 48


class FreezeWatch:
    def __init__(self) -> None:
        self._first: Image | None = None
        self._since = self._confirmed = 0.0

    def is_frozen(self, frame: Frame, pixels: Image) -> bool:
        sample = cv2.resize(pixels, _SAMPLE_WH, interpolation=cv2.INTER_NEAREST)
        change = math.inf if self._first is None else _change(self._first, sample)
        key_frame = getattr(frame.content, "key_frame", None)
        if change <= (0 if key_frame is None else _BETWEEN_KEY_FRAMES * key_frame):
            self._confirmed = frame.arrived
        elif key_frame is not False or change > _WITHIN_A_GROUP:
            self._first, self._since, self._confirmed = sample, frame.arrived, frame.arrived
        return self._confirmed - self._since > FROZEN_AFTER_S


def _change(before: Image, after: Image) -> float:
    """The mean difference in the lit tiles, but for those that changed most."""
    blue, green, red = _tiles(after).T
    lit = (np.maximum(np.maximum(blue, green), red) > _BLACK) & (np.minimum(np.minimum(blue, green), red) < _WHITE)
    if np.count_nonzero(lit) < _LEAST_LIT_TILES:
        return math.inf
    changes = np.sort(_tiles(cv2.absdiff(before, after)).sum(axis=1)[lit])
    return float(changes[:-_STAMPED_TILES].mean()) / 3


def _tiles(image: Image) -> Array:
    """The mean colour of each."""
    return cv2.resize(image.astype(np.float32), _TILES_WH, interpolation=cv2.INTER_AREA).reshape(-1, 3)
