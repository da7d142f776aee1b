"""From a frame's pixels to the network's input."""

from functools import lru_cache

import cv2
import numpy as np

from edgecervix.core.types import Array, Image, Size

_SPARSE_FROM = 5  # frame rows to each of the network's


def doubled(size_wh: Size) -> Size:
    """The most detail that `shrink` can use."""
    return 2 * size_wh[0], 2 * size_wh[1]


def shrink(frame: Image, size_wh: Size, out: Image | None = None) -> Image:
    """Sample at twice the size, then average: it reads few of the frame's pixels and aliases little."""
    if frame.shape[1::-1] == size_wh:
        return cv2.resize(frame, size_wh, out)  # a copy; the two steps would blur it
    if len(frame) > _SPARSE_FROM * size_wh[1]:
        # Each row of a large frame waits for memory, and comes fastest when it is copied whole.
        rows = frame[_spread(size_wh[1], len(frame))]
        pairs = cv2.resize(rows, (2 * size_wh[0], size_wh[1]), interpolation=cv2.INTER_NEAREST_EXACT)
        return cv2.resize(pairs, size_wh, out)
    return cv2.resize(cv2.resize(frame, doubled(size_wh)), size_wh, out, interpolation=cv2.INTER_AREA)


@lru_cache(maxsize=8)
def _spread(count: int, length: int) -> Array:
    """The middles of `count` equal parts."""
    return (2 * np.arange(count) + 1) * length // (2 * count)
