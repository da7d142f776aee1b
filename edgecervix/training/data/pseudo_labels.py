"""Masks for images that have only a box, or nothing. They are model-labelled, and never scored against."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from edgecervix.core.types import Box, Mask, Size
from edgecervix.data.dataset import Sample
from edgecervix.imaging.images import Header, read_header
from edgecervix.imaging.outlines import trace
from edgecervix.imaging.overlap import box_iou, dice
from edgecervix.imaging.result import Result
from edgecervix.inference.outliner import Outliner

_SURE = 0.9  # presence, and agreement with the mirror image, for an outline to become a label
_JUDGED_WH = (128, 128)
_NEAR_THE_BOX = 0.55


def fitted_to(box: Box, size_wh: Size, guess: Result | None) -> Result:
    """Stretch a guess to fill a true box. Where there is none, or it is far off, take a rounded box."""
    if guess and box_iou(guess.box, box) >= _NEAR_THE_BOX:
        unit = (guess.outline - guess.outline.min(0)) / np.ptp(guess.outline, axis=0).clip(1e-3)
    else:
        circle = np.array(cv2.ellipse2Poly((0, 0), (1000, 1000), 0, 0, 360, 5)) / 1000
        unit = 0.5 + 0.5 * np.sign(circle) * np.abs(circle) ** 0.85
    return Result((box[:2] + unit * (np.subtract(box[2:], box[:2]) - 1)).astype(np.float32), 1.0, size_wh)


def box_as_mask(sample: Sample, model: Outliner | None = None) -> Sample:
    """For training with no true masks: boxes alone would let the outline take any shape that spans them."""
    if (box := sample.box()) is None:
        return sample
    size_wh = read_header(sample.image).size_wh
    guess = model(model.read(sample.image)) if model else None
    return model_labelled(sample, fitted_to(box, size_wh, guess))


def self_labelled(sample: Sample, model: Outliner) -> Sample | None:
    """None where the model is unsure."""
    pixels = model.read(sample.image).pixels
    plain = model(pixels, _JUDGED_WH)
    logits, presence = model.maps(pixels[:, ::-1])
    mirrored = trace(logits[:, ::-1].copy(), presence, _JUDGED_WH)
    if not plain.found or min(plain.confidence, presence, dice(plain.mask, mirrored.mask)) < _SURE:
        return None
    return model_labelled(sample, plain)


def model_labelled(sample: Sample, result: Result) -> Sample:
    return replace(sample, mask_from=partial(_mask, result), box_from=None, model_labelled=True)


def _mask(result: Result, header: Header) -> Mask:
    return result.resized(header.size_wh).mask
