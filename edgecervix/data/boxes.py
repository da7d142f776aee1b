"""Weaker labels from stronger ones: boxes from masks, and boxes drawn too wide."""

from dataclasses import replace

import numpy as np

from edgecervix.core.types import Box
from edgecervix.data.dataset import Sample
from edgecervix.imaging.images import Header
from edgecervix.imaging.overlap import box_of

_MOST_RANDOM_PIXELS = 35


def boxes_only(sample: Sample) -> Sample:
    """An empty mask stays, since it says that there is no cervix."""
    mask = sample.mask()
    if mask is None or (box := box_of(mask)) is None:
        return sample
    return replace(sample, mask_from=None, box_from=lambda _: box)


def relaxed(sample: Sample, pixels: str, seed: int) -> Sample:
    """A box-only label, wider on each side by a number of the image's own pixels, or by a `random` 0 to 35."""
    if (tight := sample.box_from) is None or sample.mask_from:
        return sample
    rng = np.random.default_rng([seed, *sample.name.encode(errors="replace")])
    margin = int(rng.integers(_MOST_RANDOM_PIXELS + 1)) if pixels == "random" else int(pixels)

    def wide(header: Header) -> Box:
        (x0, y0, x1, y1), (width, height) = tight(header), header.size_wh
        return max(0, x0 - margin), max(0, y0 - margin), min(width, x1 + margin), min(height, y1 + margin)

    return replace(sample, box_from=wide)
