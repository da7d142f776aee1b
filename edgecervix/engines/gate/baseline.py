"""FP32's own accuracy, beside a fixed outline's. The gate cannot see a model that is wrong to begin with."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edgecervix.core.types import Mask
from edgecervix.data.dataset import Sample
from edgecervix.data.splits import shuffled
from edgecervix.engines.gate.images import JUDGED_WH, judged_mask
from edgecervix.imaging.images import read_header
from edgecervix.imaging.overlap import box_iou, box_of, dice
from edgecervix.inference.outliner import Outliner

_LEAST_LABELS, _MOST_LABELS = 3, 200
_FAR_BELOW = 0.15


@dataclass(frozen=True)
class OwnAccuracy:
    by_boxes: bool
    images: int
    fp32: float
    fixed: float  # of the mean of the other labels, which looks at no picture

    @property
    def far_below_fixed(self) -> bool:
        return self.fp32 < self.fixed - _FAR_BELOW

    def __str__(self) -> str:
        measure, labels = ("box IoU", "boxes") if self.by_boxes else ("Dice", "masks")
        return (
            f"FP32's own {measure} is {self.fp32:.3f} on {self.images} true {labels}."
            f" A fixed mask, their mean, scores {self.fixed:.3f}."
        )


def own_accuracy(fp32: Outliner, samples: Sequence[Sample]) -> OwnAccuracy | None:
    """By true masks, or else by true boxes. None where there are too few of either."""
    labelled = [sample for sample in shuffled(samples) if sample.has_truth]
    for by_boxes, label_of in ((False, judged_mask), (True, _filled_box)):
        truths: dict[Sample, Mask] = {}
        for sample in labelled:
            if len(truths) < _MOST_LABELS and (truth := label_of(sample)) is not None and truth.any():
                truths[sample] = truth
        if len(truths) >= _LEAST_LABELS:
            overlap, votes = _boxes_overlap if by_boxes else dice, np.sum(list(truths.values()), 0, np.int16)
            own = [overlap(fp32(fp32.read(sample.image), JUDGED_WH).mask, truth) for sample, truth in truths.items()]
            fixed = [overlap(2 * (votes - truth) >= len(truths) - 1, truth) for truth in truths.values()]
            return OwnAccuracy(by_boxes, len(truths), float(np.mean(own)), float(np.mean(fixed)))
    return None


def _filled_box(sample: Sample) -> Mask | None:
    if (box := sample.box()) is None:
        return None
    corners = np.rint(np.reshape(box, (2, 2)) * JUDGED_WH / read_header(sample.image).size_wh).astype(int)
    canvas = np.zeros(JUDGED_WH[::-1], np.uint8)
    return cv2.rectangle(canvas, corners[0].tolist(), (corners[1] - 1).tolist(), (1,), cv2.FILLED) > 0


def _boxes_overlap(one: Mask, other: Mask) -> float:
    return box_iou(box_of(one), box_of(other))
