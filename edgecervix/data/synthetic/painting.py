"""Brush strokes shared by the synthetic pictures. Canvases are float32 BGR from 0 to 255."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from edgecervix.core.types import Array, Image, Size


def clouds(rng: np.random.Generator, size_wh: Size, cells: int | Size) -> Array:
    """Smooth noise of about unit spread, with this many bumps across."""
    across, down = (cells, max(2, cells * size_wh[1] // size_wh[0])) if isinstance(cells, int) else cells
    return cv2.resize(rng.standard_normal((down, across), np.float32), size_wh, interpolation=cv2.INTER_CUBIC)


def ramp(values: Array, width: float) -> Array:
    """0 well below zero, 1 well above it, and smooth over `width`."""
    t = np.clip(values / width + 0.5, 0, 1)
    return t * t * (3 - 2 * t)


def paint(canvas: Array, colour: ArrayLike, cover: Array) -> None:
    canvas += (np.asarray(colour, np.float32) - canvas) * cover[..., None]


def to_image(canvas: Array) -> Image:
    return np.clip(canvas, 0, 255).astype(np.uint8)
