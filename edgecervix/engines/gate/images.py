"""Compares a candidate with FP32, on images that calibration did not use."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import cv2
import numpy as np

from edgecervix.backends.base import Runner
from edgecervix.core.errors import InputError
from edgecervix.core.types import Array, Image, Mask
from edgecervix.data.dataset import Sample
from edgecervix.data.splits import shuffled
from edgecervix.engines.gate.settings import GateSettings
from edgecervix.engines.rewrite.calibration import Calibration
from edgecervix.formats.gate import Comparison
from edgecervix.imaging.outlines import trace
from edgecervix.imaging.overlap import dice
from edgecervix.imaging.result import Result
from edgecervix.inference.outliner import Outliner

_JUDGED_WH = (384, 384)  # Dice does not depend on a picture's shape, so all are judged at one size
RANKING_IMAGES = 16


@dataclass(frozen=True)
class _Case:
    sample: Sample
    image: Image  # at the network's size
    reference: Result
    packed_truth: Array | None

    def truth(self) -> Mask | None:
        return None if self.packed_truth is None else np.unpackbits(self.packed_truth, axis=1).view(bool)


class GateImages:
    """Divides samples, by case, into those that judge and those kept for calibration and for ranking layers."""

    def __init__(self, fp32: Runner, samples: Sequence[Sample], settings: GateSettings, *, calibrates: bool) -> None:
        self._outliner = Outliner(fp32)
        least = settings.gate.min_images
        if len(samples) < least + calibrates:
            raise InputError(
                f"The gate needs {least} images that show a cervix{', and calibration more' if calibrates else ''};"
                f" the data has {len(samples)}. Give more images."
            )
        wanted = (settings.calibration or Calibration()).images if calibrates else RANKING_IMAGES
        most = max(least, min(settings.gate_images, len(samples) - min(wanted, len(samples) // 2)))
        self.cases: list[_Case] = []
        self.spare: list[Sample] = []
        found = 0
        for _, members in groupby(shuffled(samples), lambda sample: sample.group):
            if len(self.cases) < most or (found < least and len(self.cases) < 2 * settings.gate_images):
                new = [self._case(sample) for sample, _ in zip(members, range(settings.gate_images), strict=False)]
                self.cases += new
                found += sum(case.reference.found for case in new)
            else:
                self.spare += members
        del self.spare[wanted:]

    def spare_images(self) -> Iterator[Image]:
        return (self._outliner.read(sample.image).pixels for sample in self.spare)

    def compare(self, candidate: Runner, ran_on: str) -> Comparison:
        agreements, drops, references = [], [], []
        differs = broken = 0
        for case, result in zip(self.cases, self._results(candidate), strict=True):
            if result is None:
                broken += 1
                continue
            differs += result.found != case.reference.found
            expected = _fresh(case.reference).mask
            if result.found or case.reference.found:
                agreements.append(dice(result.mask, expected))
            if (truth := case.truth()) is not None:
                references.append(dice(expected, truth))
                drops.append(references[-1] - dice(result.mask, truth))
        return Comparison(
            ran_on=ran_on,
            images=len(self.cases),
            synthetic_images=sum(case.sample.synthetic for case in self.cases),
            found_images=sum(case.reference.found for case in self.cases),
            not_finite=broken,
            found_differs=differs,
            agreements=sorted(round(value, 6) for value in agreements),
            dice_drops=sorted(round(value, 6) for value in drops),
            fp32_dice=float(np.mean(references)) if references else None,
        )

    def worst(self, candidate: Runner, count: int) -> list[tuple[float, Sample, Result, Result]]:
        """The images that agree least with FP32: agreement, sample, FP32's result and the candidate's."""
        rows = [
            (dice(_fresh(result).mask, _fresh(case.reference).mask), case.sample, case.reference, result)
            for case, result in zip(self.cases, self._results(candidate), strict=True)
            if result is not None
        ]
        return sorted(rows, key=lambda row: row[0])[:count]

    def _results(self, runner: Runner) -> Iterator[Result | None]:
        for case in self.cases:
            runner.image[:] = case.image
            logits, presence = runner.infer()
            finite = math.isfinite(presence) and np.isfinite(logits).all()
            yield trace(logits, presence, _JUDGED_WH) if finite else None

    def _case(self, sample: Sample) -> _Case:
        reference = self._outliner(self._outliner.read(sample.image).pixels, _JUDGED_WH)
        truth = sample.mask() if sample.has_truth else None
        packed = None
        if truth is not None and truth.any():
            small = cv2.resize(truth.view(np.uint8), _JUDGED_WH, interpolation=cv2.INTER_NEAREST_EXACT)
            packed = np.packbits(small > 0, axis=1)
        return _Case(sample, self._outliner.runner.image.copy(), reference, packed)


def _fresh(result: Result) -> Result:
    """A result keeps its mask once asked for it; hundreds of kept masks would fill memory."""
    return Result(result.outline, result.confidence, result.size_wh)
