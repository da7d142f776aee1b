"""From the network's map of logits to an outline."""

from functools import lru_cache

import contourpy
import cv2
import numpy as np

from edgecervix.core.types import Array, Box, Mask, Size
from edgecervix.imaging.result import Result

PRESENCE_THRESHOLD = 0.5
MIN_AREA_SHARE = 0.002
WHOLE: Box = (0.0, 0.0, 1.0, 1.0)
_OUTSIDE = -1e4
_NO_OUTLINE = np.empty((0, 2), np.float32)
_TRACING = {
    "corner_mask": False,
    "line_type": contourpy.LineType.Separate,
    "fill_type": contourpy.FillType.OuterOffset,
    "quad_as_tri": False,
    "z_interp": contourpy.ZInterp.Linear,
}


def probabilities(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def raw_mask(logits: Array, size_wh: Size) -> Mask:
    """The thresholded map, holes and islands included, as papers score it."""
    return cv2.resize(logits, size_wh) > 0


def largest_ring(logits: Array) -> Array:
    """The outer edge of the largest region, where the interpolated logits cross zero. Empty where there is none.

    Its points are x and y in shares of the map, from 0 to 1.
    """
    padded = cv2.copyMakeBorder(logits, 2, 2, 2, 2, cv2.BORDER_REPLICATE).astype(np.float64)
    padded[:: len(padded) - 1] = padded[:, :: padded.shape[1] - 1] = _OUTSIDE
    # contourpy.contour_generator spends longer on checking its arguments than the tracing takes.
    generator = contourpy.SerialContourGenerator(*_grid(logits.shape), padded, None, **_TRACING)  # type: ignore[arg-type]
    rings = [np.asarray(ring[:-1], np.float32) for ring in generator.lines(0.0)]
    areas = [cv2.contourArea(ring) for ring in rings]
    return rings[areas.index(max(areas))] if max(areas, default=0) >= MIN_AREA_SHARE else _NO_OUTLINE


def in_pixels(ring: Array, size_wh: Size, crop: Box = WHOLE) -> Array:
    """A ring of the map of `crop`, which is in shares of the frame, as an outline in the frame's pixels."""
    scale, offset, limit = _scaling(size_wh, crop)
    outline = ring * scale
    outline += offset
    return np.minimum(np.maximum(outline, 0, out=outline), limit, out=outline)


def trace(logits: Array, presence: float, size_wh: Size) -> Result:
    """One solid outline from a map of the whole frame."""
    ring = largest_ring(logits) if presence >= PRESENCE_THRESHOLD else _NO_OUTLINE
    return Result(in_pixels(ring, size_wh), presence, size_wh)


@lru_cache(maxsize=8)
def _grid(map_hw: tuple[int, ...]) -> tuple[Array, Array]:
    """Where the padded map's values lie. Both rings of padding are on the frame's edge, and close the outline there."""
    ys, xs = (np.concatenate([[0, 0], np.arange(n) + 0.5, [n, n]]) / n for n in map_hw)
    x, y = np.meshgrid(xs, ys)
    return x, y


@lru_cache(maxsize=8)
def _scaling(size_wh: Size, crop: Box) -> tuple[Array, Array, Array]:
    size, near, far = np.array([size_wh, crop[:2], crop[2:]], np.float32)
    return (far - near) * size, near * size - 0.5, size - 1
