"""From a frame's pixels to the network's input."""

from functools import lru_cache

import cv2
import numpy as np

from edgecervix.core.types import Array, Image, Size

INTERLACED_FROM = 480  # rows; NTSC's, the fewest of any interlaced video
SPARSE_FROM = 8  # frame rows to each of the network's
SPARSE_UP_TO = 32_766  # pixels a side, the most that OpenCV 4 warps
_NEAREST = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP


def doubled(size_wh: Size) -> Size:
    """The most detail that `shrink` can use."""
    return 2 * size_wh[0], 2 * size_wh[1]


def shrink(frame: Image, size_wh: Size, out: Image | None = None) -> Image:
    """Each pixel of the result is the mean of samples from two rows and two columns, spread over its part of the frame.

    Of a frame that could be interlaced only the even rows are read: a mix of two fields would come out as stripes.
    """
    (width, height), rows = size_wh, len(frame)
    if rows >= max(INTERLACED_FROM, SPARSE_FROM * height) and max(frame.shape) <= SPARSE_UP_TO:
        # A warp reads only what it samples, in half the time that `cv2.resize` takes for the same.
        matrix = _to_middles(doubled(size_wh), (frame.shape[1], rows))
        samples = cv2.warpAffine(frame[::2], matrix, doubled(size_wh), None, _NEAREST, cv2.BORDER_REPLICATE)
    elif rows >= max(INTERLACED_FROM, 2 * height):
        samples = cv2.resize(frame[::2], doubled(size_wh))
    elif rows > 2 * height or frame.shape[1] > 2 * width:
        samples = cv2.resize(frame, doubled(size_wh))
    else:
        samples = frame  # interpolation alone reads every pixel of it
    return cv2.resize(samples, size_wh, out)


@lru_cache(maxsize=8)
def _to_middles(samples_wh: Size, frame_wh: Size) -> Array:
    """From a sample to the middle of its part of the frame, counted in even rows. Ties go right and down."""
    (across, down), (nudge_x, nudge_y) = np.divide(frame_wh, samples_wh), np.divide(0.25, samples_wh)
    return np.array([[across, 0, (across - 1) / 2 + nudge_x], [0, down / 2, (down - 1) / 4 + nudge_y / 2]])
