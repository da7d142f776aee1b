"""From the network's map of logits to an outline."""

from functools import lru_cache

import contourpy
import cv2
import numpy as np

from edgecervix.core.types import Array, Mask, Size
from edgecervix.imaging.result import Result

PRESENCE_THRESHOLD = 0.5
MIN_AREA_SHARE = 0.002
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


def trace(logits: Array, presence: float, size_wh: Size, threshold: float = PRESENCE_THRESHOLD) -> Result:
    """One solid outline: the outer edge of the largest region, where the interpolated logits cross zero."""
    if presence < threshold:
        return Result(_NO_OUTLINE, presence, size_wh)
    padded = cv2.copyMakeBorder(logits, 2, 2, 2, 2, cv2.BORDER_REPLICATE).astype(np.float64)
    padded[:: len(padded) - 1] = padded[:, :: padded.shape[1] - 1] = _OUTSIDE
    # contourpy.contour_generator spends longer on checking its arguments than the tracing takes.
    generator = contourpy.SerialContourGenerator(*_grid(logits.shape), padded, None, **_TRACING)  # type: ignore[arg-type]
    rings = [np.asarray(ring[:-1], np.float32) for ring in generator.lines(0.0)]
    areas = [cv2.contourArea(ring) for ring in rings]
    if max(areas, default=0) < MIN_AREA_SHARE * logits.size:
        return Result(_NO_OUTLINE, presence, size_wh)
    scale, limit = _scaling(logits.shape, size_wh)
    outline = rings[areas.index(max(areas))] * scale
    outline -= 0.5
    return Result(np.minimum(np.maximum(outline, 0, out=outline), limit, out=outline), presence, size_wh)


@lru_cache(maxsize=8)
def _grid(map_hw: tuple[int, ...]) -> tuple[Array, Array]:
    """Where the padded map's values lie. Both rings of padding are on the frame's edge, and close the outline there."""
    ys, xs = (np.concatenate([[0, 0], np.arange(n) + 0.5, [n, n]]) for n in map_hw)
    x, y = np.meshgrid(xs, ys)
    return x, y


@lru_cache(maxsize=8)
def _scaling(map_hw: tuple[int, ...], size_wh: Size) -> tuple[Array, Array]:
    return np.divide(size_wh, map_hw[::-1]).astype(np.float32), np.array(size_wh, np.float32) - 1
