"""Scoring outlines against true labels."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edgecervix.core.types import Array, Box, Mask, Size
from edgecervix.data.dataset import Sample
from edgecervix.evaluation.statistics import Estimate, estimate
from edgecervix.imaging.images import Picture, read_header, size_of
from edgecervix.imaging.outlines import raw_mask
from edgecervix.imaging.overlap import box_iou, box_of, dice, iou_from_dice
from edgecervix.inference.outliner import Outliner

METRICS = ("dice", "iou", "box_iou")
MEAN_MASK_SIDE = 32
_MOST_SCORED_PIXELS = 16_000_000  # above this, finer pixels move a score only in its fourth decimal


@dataclass(frozen=True)
class Score:
    """One image. A picture with no cervix has no overlap to score: it only counts as found or not."""

    sample: Sample
    has_cervix: bool
    found: bool
    dice: float | None
    box_iou: float | None

    @property
    def iou(self) -> float | None:
        return None if self.dice is None else iou_from_dice(self.dice)

    @property
    def rejected(self) -> float | None:
        """For a picture with no cervix: 1 where it rightly got no outline."""
        return None if self.has_cervix else float(not self.found)

    @property
    def overlap(self) -> float | None:
        """The best measure that its label allows."""
        return self.box_iou if self.dice is None else self.dice


def scored_size(size_wh: Size) -> Size:
    step = math.ceil(math.sqrt(size_wh[0] * size_wh[1] / _MOST_SCORED_PIXELS))
    return max(1, size_wh[0] // step), max(1, size_wh[1] // step)


def true_mask(sample: Sample) -> Mask | None:
    """At the size at which it is scored."""
    return None if (mask := sample.mask()) is None else _at_size(mask, scored_size(size_of(mask)))


def _at_size(mask: Mask, size_wh: Size) -> Mask:
    if size_of(mask) == size_wh:
        return mask
    return cv2.resize(mask.view(np.uint8), size_wh, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)


def score(sample: Sample, predicted: Mask, truth: Mask | None) -> Score:
    """`predicted` covers the whole picture, at any size."""
    box, size_wh = box_of(predicted), size_of(predicted)
    truth = None if truth is None else _at_size(truth, size_wh)
    true_box = _box_at_size(sample, size_wh) if truth is None else box_of(truth)
    if true_box is None:
        return Score(sample, False, box is not None, None, None)
    return Score(
        sample, True, box is not None, None if truth is None else dice(predicted, truth), box_iou(box, true_box)
    )


def _box_at_size(sample: Sample, size_wh: Size) -> Box | None:
    if sample.box_from is None:
        return None
    header = read_header(sample.image)
    (x0, y0, x1, y1), (across, down) = sample.box_from(header), np.divide(size_wh, header.size_wh).tolist()
    return x0 * across, y0 * down, x1 * across, y1 * down


def predict(outliner: Outliner, sample: Sample, *, raw: bool = False) -> Mask:
    return predict_on(outliner, outliner.read(sample.image), raw=raw)


def predict_on(outliner: Outliner, picture: Picture, *, raw: bool) -> Mask:
    size_wh = scored_size(picture.size_wh)
    if raw:
        return raw_mask(outliner.maps(picture.pixels)[0], size_wh)
    result = outliner(picture)
    return (result if size_wh == result.size_wh else result.resized(size_wh)).mask


def score_samples(outliner: Outliner, samples: Iterable[Sample], *, raw: bool = False) -> list[Score]:
    return [score(s, predict(outliner, s, raw=raw), true_mask(s)) for s in samples if s.has_truth]


def mean_mask(samples: Iterable[Sample]) -> Array | None:
    """The share of true masks that cover each cell of a small grid. None where there are no masks."""
    total, count = np.zeros((MEAN_MASK_SIDE,) * 2, np.float32), 0
    for sample in samples:
        if sample.has_truth and (mask := sample.mask()) is not None and mask.any():
            total += cv2.resize(mask.view(np.uint8) * np.uint8(255), total.shape, interpolation=cv2.INTER_AREA)
            count += 1
    return total / (255 * count) if count else None


def fixed_mask(mean: Array, size_wh: Size) -> Mask:
    return raw_mask(mean - 0.5, size_wh)


def score_fixed(mean: Array, sample: Sample, truth: Mask | None) -> Score:
    return score(sample, fixed_mask(mean, scored_size(read_header(sample.image).size_wh)), truth)


def summarise(scores: Sequence[Score], metric: str) -> Estimate | None:
    scored = [s for s in scores if getattr(s, metric) is not None]
    return estimate([getattr(s, metric) for s in scored], [s.sample.group for s in scored]) if scored else None


def paired_gain(before: Sequence[Score], after: Sequence[Score], metric: str) -> Estimate | None:
    pairs = [(old, new) for old, new in zip(before, after, strict=True) if getattr(old, metric) is not None]
    gains = [getattr(new, metric) - getattr(old, metric) for old, new in pairs]
    return estimate(gains, [old.sample.group for old, _ in pairs]) if pairs else None


def summary_score(scores: Sequence[Score]) -> str:
    """One line: Dice on the images with masks, and box IoU on those with boxes."""
    dices = [s.dice for s in scores if s.dice is not None]
    boxes = [s.box_iou for s in scores if s.dice is None and s.box_iou is not None]
    parts = [f"{name} {np.mean(values):.4f}" for name, values in (("Dice", dices), ("box IoU", boxes)) if values]
    return ", ".join(parts) or "has nothing to score"
