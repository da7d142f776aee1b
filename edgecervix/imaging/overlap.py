"""Overlap of masks and boxes."""

import cv2
import numpy as np

from edgecervix.core.types import Box, Mask


def dice(a: Mask, b: Mask) -> float:
    """Two empty masks agree, and score 1."""
    total = np.count_nonzero(a) + np.count_nonzero(b)
    return float(2 * np.count_nonzero(a & b) / total) if total else 1.0


def iou_from_dice(value: float) -> float:
    return value / (2 - value)


def box_of(mask: Mask) -> Box | None:
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return (x, y, x + width, y + height) if width else None


def box_iou(a: Box | None, b: Box | None) -> float:
    if a is None or b is None:
        return float(a is b)
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)
