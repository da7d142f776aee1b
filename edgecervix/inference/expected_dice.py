"""How good an outline probably is, from signs in the network's own map."""

import math

import cv2
import numpy as np

from edgecervix.core.types import Array
from edgecervix.formats.behaviour import DiceCalibration

_TINY = 1e-4


def signs(logits: Array, ring: Array, presence: float, *, zoomed: bool) -> dict[str, float]:
    """`ring` is the outline in shares of the map, and is not empty."""
    # Each cell's probability of lying on the other side of the outline is (1 - sure) / 2.
    sure = np.tanh(0.5 * logits)
    inside = np.count_nonzero(logits > 0)
    wrong = (logits.size - cv2.norm(sure, cv2.NORM_L1)) / 2
    area = cv2.contourArea(ring)
    return {
        "doubt": math.log(_TINY + wrong / (inside + (logits.size + cv2.sumElems(sure)[0]) / 2)),
        "absence": math.sqrt(max(0.0, 1 - presence)),
        "dents": 1 - area / cv2.contourArea(cv2.convexHull(ring)),
        "zoomed": float(zoomed),
    }


def expected_dice(calibration: DiceCalibration, seen: dict[str, float]) -> float:
    odds = calibration.bias + sum(weight * seen[name] for name, weight in calibration.weights.items())
    return 0.5 + 0.5 * math.tanh(0.5 * odds)
