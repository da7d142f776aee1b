"""Measures a finished network on held-out images: the calibration of `expected_dice`, and its own usual figures."""

from collections.abc import Iterator, Sequence

import numpy as np

from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.core.types import Array
from edgecervix.data.dataset import Sample
from edgecervix.formats.behaviour import Behaviour, DiceCalibration, Validation
from edgecervix.formats.model import Model
from edgecervix.imaging.images import Picture
from edgecervix.imaging.overlap import dice
from edgecervix.inference.outliner import Outliner, signs_of
from edgecervix.training.data.batches import Examples, Pool

LEAST_MASKS = 5
_VIEWS_OF_EACH, _MOST_VIEWS = 40, 1200
_VIEW_WH = 256, 256
_RIDGE = 1e-4


def outliner_of(model: Model) -> Outliner:
    """Its FP32 graph."""
    return Outliner(OnnxRunner(model.graph), model.info.behaviour)


def measured(model: Model, held_out: Sequence[Sample]) -> Behaviour:
    """With too few true masks, the model keeps the calibration that it has, if any."""
    outliner = outliner_of(model)
    masked = [s for s in held_out if s.has_truth and (mask := s.mask()) is not None and mask.any()]
    if len(masked) >= LEAST_MASKS and (pairs := list(_signs_and_dice(outliner, masked))):
        outliner.behaviour = outliner.behaviour.model_copy(update={"dice_calibration": fit_calibration(pairs)})
    results = [outliner(outliner.read(sample.image)) for sample in held_out]
    expected = [result.expected_dice for result in results if result.expected_dice]
    if len(expected) < LEAST_MASKS:
        return outliner.behaviour
    deciles = np.percentile(expected, range(10, 100, 10)).round(4).tolist()
    usual = Validation(images=len(results), found_share=len(expected) / len(results), expected_dice_deciles=deciles)
    return outliner.behaviour.model_copy(update={"validation": usual})


def fit_calibration(pairs: Sequence[tuple[dict[str, float], float]]) -> DiceCalibration:
    """Logistic regression of Dice on the signs, by Newton's method."""
    names = list(pairs[0][0])
    inputs = np.array([[*seen.values(), 1.0] for seen, _ in pairs])
    dices, weights = np.array([value for _, value in pairs]), np.zeros(inputs.shape[1])
    for _ in range(25):
        guess: Array = 0.5 + 0.5 * np.tanh(0.5 * inputs @ weights)
        curvature = (inputs.T * guess * (1 - guess)) @ inputs / len(pairs) + _RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(curvature, inputs.T @ (dices - guess) / len(pairs) - _RIDGE * weights)
    *slopes, bias = weights.round(5).tolist()
    return DiceCalibration(weights=dict(zip(names, slopes, strict=True)), bias=bias)


def _signs_and_dice(outliner: Outliner, samples: Sequence[Sample]) -> Iterator[tuple[dict[str, float], float]]:
    """Half of the views are augmented, since held-out images alone show too few poor outlines to fit on."""
    count, wide = min(_MOST_VIEWS, _VIEWS_OF_EACH * len(samples)), 0.2 * outliner.behaviour.zooms
    views = Examples([Pool(samples, 1)], _VIEW_WH, 0, range(count), 0.5, wide)
    for number in range(count):
        view = views[number]
        image, label = np.asarray(view["image"]), np.asarray(view["label"])
        look = outliner.best_look(Picture(image, _VIEW_WH))
        if (result := outliner.result(look, _VIEW_WH)).found:
            yield signs_of(look), dice(result.mask, label > 127)
