"""Steadies an outline over frames: the last estimate is moved with the camera, then blended with the new one."""

from functools import lru_cache

import cv2
import numpy as np

from edgecervix.core.types import Array, Size
from edgecervix.imaging import zoom
from edgecervix.imaging.images import Picture
from edgecervix.imaging.outlines import PRESENCE_THRESHOLD, WHOLE, largest_ring
from edgecervix.imaging.overlap import box_iou
from edgecervix.imaging.result import Result
from edgecervix.inference.outliner import Look, Outliner

_SIDE = 128  # motion is estimated at this size
_GRID = np.stack(np.meshgrid(*[np.linspace(0.22, 0.78, 4) * _SIDE] * 2), -1).reshape(-1, 1, 2).astype(np.float32)
_FLOW_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02)
_NEW_SHARE = 0.2  # of each frame in the estimate, where the scene only moved
# Mean grey levels by which the moved last frame misses the new one: up to the first it is noise, past the second a cut.
_CALM, _CUT = 2.0, 12.0
_STILL_PIXELS = 0.1
_STILL = np.eye(2, 3)
_HOLD_THRESHOLD = 0.25  # once found, presence must fall this low to be lost
_PRESENCE_SHARE = 0.4
_WHOLE_FRAME_EVERY = 15  # frames
_SAME_PLACE = 0.4  # IoU of two crops


class Tracker:
    """Follows a small cervix in a crop that it keeps, so that most frames take one pass of the network."""

    def __init__(self, outliner: Outliner) -> None:
        self._outliner = outliner
        self.reset()

    def reset(self) -> None:
        self._grey: Array | None = None
        self._logits: Array = np.zeros(0, np.float32)
        self._presence, self._found, self._size_wh = 0.0, False, (0, 0)
        self._crop, self._frames_in_crop = WHOLE, 0

    def __call__(self, picture: Picture) -> Result:
        outliner = self._outliner
        outliner.start_timing()
        look = self._steadied(self._look(picture), picture.size_wh)
        result = outliner.result(look, picture.size_wh, _HOLD_THRESHOLD if self._found else PRESENCE_THRESHOLD)
        self._found = result.found
        return result

    def _look(self, picture: Picture) -> Look:
        outliner, kept = self._outliner, self._crop
        if kept is not WHOLE and picture.size_wh == self._size_wh and self._may_stay(picture):
            look = outliner.look(picture, kept)
            if look.presence >= PRESENCE_THRESHOLD and len(look.ring) and zoom.suits(kept, zoom.bounds(look.ring)):
                return look._replace(crop=kept)
        return outliner.best_look(picture)

    def _may_stay(self, picture: Picture) -> bool:
        """Now and then the whole frame is seen, in case a larger cervix has come into view outside the crop."""
        self._frames_in_crop += 1
        if self._frames_in_crop % _WHOLE_FRAME_EVERY:
            return True
        wanted = self._outliner.closer(self._outliner.look(picture), picture.size_wh)
        return wanted is not None and box_iou(wanted, self._crop) > _SAME_PLACE

    def _steadied(self, look: Look, size_wh: Size) -> Look:
        (logits, presence, _, crop), image = look, self._outliner.runner.image
        grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        same_view = size_wh == self._size_wh and crop == self._crop
        motion, mismatch = _motion(self._grey, grey) if self._grey is not None and same_view else (None, _CUT)
        if motion is None or mismatch >= _CUT:
            self._logits, self._presence, self._found = logits.copy(), presence, False
        else:
            share = _NEW_SHARE + (1 - _NEW_SHARE) * max(0.0, (mismatch - _CALM) / (_CUT - _CALM))
            self._logits = cv2.addWeighted(_moved(self._logits, motion, logits), 1 - share, logits, share, 0)
            self._presence += max(share, _PRESENCE_SHARE) * (presence - self._presence)
        self._grey, self._size_wh, self._crop = grey, size_wh, crop
        return Look(self._logits, self._presence, largest_ring(self._logits), crop)


def _motion(before: Array, after: Array) -> tuple[Array | None, float]:
    """The affine map between two frames, and how badly it explains the second."""
    moved, tracked, _ = cv2.calcOpticalFlowPyrLK(
        before, after, _GRID, _GRID.copy(), winSize=(16, 16), maxLevel=1, criteria=_FLOW_CRITERIA
    )
    good = tracked.ravel().view(bool)
    start, end = _GRID[good], moved[good]
    matrix: Array | None = _STILL
    if len(start) >= 6 and 2 * np.count_nonzero(np.abs(end - start).sum(2) > _STILL_PIXELS) > len(start):
        matrix, _ = cv2.estimateAffine2D(start, end, ransacReprojThreshold=0.7, maxIters=30, refineIters=3)
        if matrix is None:
            return None, _CUT
        before = cv2.warpAffine(before, matrix, (_SIDE, _SIDE), after.copy(), borderMode=cv2.BORDER_TRANSPARENT)
    return matrix, cv2.norm(before, after, cv2.NORM_L1) / after.size


def _moved(logits: Array, matrix: Array, fresh: Array) -> Array:
    """What comes into view is taken from the new frame."""
    if matrix is _STILL:
        return logits
    (to_map, from_map), size_wh = _map_scaling(logits.shape), logits.shape[::-1]
    on_map = to_map[:, :2] @ matrix @ from_map
    on_map[:, 2] += to_map[:, 2]
    return cv2.warpAffine(logits, on_map, size_wh, fresh.copy(), borderMode=cv2.BORDER_TRANSPARENT)


@lru_cache(maxsize=8)
def _map_scaling(map_hw: tuple[int, ...]) -> tuple[Array, Array]:
    """From the grey picture's pixels to the map's, as two rows, and back, as three."""
    y, x = np.divide(map_hw, _SIDE)
    to_map = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
    return to_map[:2], np.linalg.inv(to_map)
