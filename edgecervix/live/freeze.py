"""Notices a camera that keeps sending the same picture."""

import cv2

from edgecervix.core.types import Image
from edgecervix.imaging.frames import Frame

FROZEN_AFTER_S = 3.0
# In mean grey levels. A video codec redraws a frozen picture a little differently between its key frames.
_BETWEEN_KEY_FRAMES, _WITHIN_A_GROUP = 0.3, 2.0


class FreezeWatch:
    def __init__(self) -> None:
        self._first: Image | None = None
        self._since = self._confirmed = 0.0

    def is_frozen(self, frame: Frame, pixels: Image) -> bool:
        first, key_frame = self._first, getattr(frame.content, "key_frame", None)
        same_size = first is not None and first.shape == pixels.shape
        change = cv2.norm(first, pixels, cv2.NORM_L1) / pixels.size if first is not None and same_size else float("inf")
        if change <= (0 if key_frame is None else _BETWEEN_KEY_FRAMES * key_frame):
            self._confirmed = frame.arrived
        elif key_frame is not False or change > _WITHIN_A_GROUP:
            self._first, self._since, self._confirmed = pixels, frame.arrived, frame.arrived
        return self._confirmed - self._since > FROZEN_AFTER_S
