"""Judges two clusters with no label: how sure they are, whether they have collapsed, and which is the cervix."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from edgecervix.core.types import Array, Image

_LEAST_SHARE = 0.05  # of the usual picture, for its smaller cluster
_CENTRE_SIGMA = 0.5  # of half the picture's side
_FULL_REDNESS = 0.15


@dataclass(frozen=True)
class Review:
    confidence: float
    collapsed: bool
    second_is_cervix: bool


def centre_distance(height: int, width: int) -> Array:
    """0 in the middle, and 1 in the middle of each edge."""
    down, across = ((np.arange(n, dtype=np.float32) + 0.5) * 2 / n - 1 for n in (height, width))
    return np.hypot(down[:, None], across)


def cervix_prior(image: Image) -> Array:
    """High where a pixel is central and tissue-coloured: redder than it is green."""
    green, red = image[..., 1].astype(np.float32), image[..., 2].astype(np.float32)
    tissue = np.clip((red - green) / (red + green + 1) / _FULL_REDNESS, 0, 1)
    return np.exp(-0.5 * (centre_distance(*tissue.shape) / _CENTRE_SIGMA) ** 2) * (0.5 + 0.5 * tissue)


def review(pairs: Iterable[tuple[Image, Array]]) -> Review:
    """From each picture and the probability of its second cluster."""
    rows = []
    for image, second in pairs:
        inside, prior = second > 0.5, cervix_prior(image)
        rows.append((np.maximum(second, 1 - second).mean(), inside.mean(), ((prior - prior.mean()) * inside).mean()))
    confidence, share, leaning = np.transpose(rows)
    # By picture: clusters that only sort whole pictures into two kinds have collapsed too.
    collapsed = not (np.isfinite(confidence).all() and np.median(np.minimum(share, 1 - share)) >= _LEAST_SHARE)
    return Review(float(confidence.mean()), collapsed, bool(leaning.sum() > 0))
