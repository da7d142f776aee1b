"""From a frame's pixels to the network's input."""

from functools import lru_cache

import cv2
import numpy as np

from edgecervix.core.types import Array, Image, Size

INTERLACED_FROM = 480  # rows; NTSC's, the fewest of any interlaced video
SPARSE_FROM = 8  # frame rows to each of the network's


def doubled(size_wh: Size) -> Size:
    """The most detail that `shrink` can use."""
    return 2 * size_wh[0], 2 * size_wh[1]


def shrink(frame: Image, size_wh: Size, out: Image | None = None) -> Image:
    """Each pixel of the result is the mean of samples from two rows and two columns, spread over its part of the frame.

    Of a frame that could be interlaced only the even rows are read: a mix of two fields would come out as stripes.
    """
    (width, height), rows = size_wh, len(frame)
    if rows >= max(INTERLACED_FROM, SPARSE_FROM * height):
        # Each row of a large frame waits for memory, and comes fastest when it is copied whole.
        samples = cv2.resize(
            frame[_even_rows(2 * height, rows)], doubled(size_wh), interpolation=cv2.INTER_NEAREST_EXACT
        )
    elif rows >= max(INTERLACED_FROM, 2 * height):
        samples = cv2.resize(frame[::2], doubled(size_wh))
    elif rows > 2 * height or frame.shape[1] > 2 * width:
        samples = cv2.resize(frame, doubled(size_wh))
    else:
        samples = frame  # interpolation alone reads every pixel of it
    return cv2.resize(samples, size_wh, out)


@lru_cache(maxsize=8)
def _even_rows(count: int, length: int) -> Array:
    """The even rows nearest to the middles of `count` equal parts."""
    middles = (2 * np.arange(count) + 1) * length // (2 * count)
    return middles + middles % 2 * np.where(np.arange(count) % 2, -1, 1)
