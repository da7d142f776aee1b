"""Compares a candidate with FP32, on images that calibration did not use, in their own light and in others."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice

import cv2
import numpy as np

from edgecervix.backends.base import Runner
from edgecervix.core.types import Array, Image, Mask
from edgecervix.data.dataset import Sample
from edgecervix.engines.gate.choosing import distinct_cases
from edgecervix.engines.gate.lights import LIGHTS, relit
from edgecervix.engines.gate.settings import GateSettings
from edgecervix.engines.rewrite.calibration import Calibration
from edgecervix.formats.behaviour import Behaviour
from edgecervix.formats.gate import Comparison, Limits
from edgecervix.imaging.images import Picture
from edgecervix.imaging.outlines import PRESENCE_THRESHOLD
from edgecervix.imaging.overlap import dice
from edgecervix.imaging.result import Result
from edgecervix.inference.outliner import Outliner
from edgecervix.inference.self_test import PRESENCE_TOLERANCE

JUDGED_WH = (384, 384)  # Dice does not depend on a picture's shape, so all are judged at one size
RANKING_IMAGES = 16
_GATED_IN_EACH_LIGHT, _CALIBRATED_IN_EACH_LIGHT = 12, 6
_STEADY_DICE = 0.9
_KEPT_BYTES = 192 << 20  # of decoded pictures; the rest are decoded again for each candidate


@dataclass(frozen=True)
class Finding:
    """One picture's part in a comparison. It names a patient's file, so it goes into reports and no manifest."""

    sample: Sample
    light: str | None  # None for its own
    reference: Result
    result: Result | None  # None where the output is not finite
    agreement: float
    dice_drop: float | None

    def faults(self, limits: Limits) -> list[str]:
        if self.result is None:
            return ["not finite"]
        if self.light:
            return ["agreement"] * (self.agreement < limits.min_agreement_in_other_light)
        checks = {
            "found differs": self.result.found != self.reference.found,
            "agreement": self.agreement < limits.min_agreement,
            "Dice drop": (self.dice_drop or 0) > limits.max_dice_drop,
        }
        return [name for name, failed in checks.items() if failed]


@dataclass(frozen=True)
class _View:
    sample: Sample
    reference: Result
    packed_truth: Array | None = None
    light: str | None = None

    def truth(self) -> Mask | None:
        return None if self.packed_truth is None else np.unpackbits(self.packed_truth, axis=1).view(bool)


class _NotFiniteError(Exception):
    pass


class _Watched:
    """A runner that shows each input to `look`, and tells an output that is not finite from a device's error."""

    def __init__(self, runner: Runner, look: Callable[[Image], object] = lambda _: None) -> None:
        self._runner, self._look = runner, look
        self.image = runner.image

    def infer(self) -> tuple[Array, float]:
        self._look(self.image)
        logits, presence = self._runner.infer()
        with np.errstate(invalid="ignore", over="ignore"):
            if not math.isfinite(logits.sum() + presence):
                raise _NotFiniteError
        return logits, presence

    def close(self) -> None:
        self._runner.close()


class GateImages:
    """Divides samples, by case, into those that judge and those kept for calibration and for ranking layers."""

    def __init__(
        self,
        fp32: Runner,
        samples: Sequence[Sample],
        settings: GateSettings,
        *,
        calibrates: bool,
        behaviour: Behaviour | None = None,
    ) -> None:
        self._outliner, self._limits = Outliner(fp32, behaviour), settings.gate
        self._pictures: dict[Sample, Picture] = {}
        self._room = _KEPT_BYTES
        wanted = (settings.calibration or Calibration()).images if calibrates else RANKING_IMAGES
        cases = distinct_cases(samples, 2 * settings.gate_images + wanted, settings.gate, calibrates=calibrates)
        total = sum(map(len, cases))
        most = max(settings.gate.min_images, min(settings.gate_images, total - min(wanted, total // 2)))
        self.views: list[_View] = []
        self.spare: list[Sample] = []
        self.found_images = self.found_cases = 0
        for members in cases:
            if len(self.views) < most or not self.enough:
                self.views += (new := [self._view(sample) for sample in members])
                self.found_images += (found := sum(view.reference.found for view in new))
                self.found_cases += found > 0
            else:
                self.spare += members
        del self.spare[wanted:]
        self._relit = list(self._steady_views())

    @property
    def enough(self) -> bool:
        return self.found_images >= self._limits.min_images and self.found_cases >= self._limits.min_cases

    def spare_inputs(self, *, in_other_light: bool) -> Iterator[Image]:
        """All that the network is shown of the spare pictures, the crops of a second look included."""
        shown: list[Image] = []
        watched = _Watched(self._outliner.runner, lambda image: shown.append(image.copy()))
        outliner = Outliner(watched, self._outliner.behaviour)
        pictures: Iterator[Picture] = map(self._picture, self.spare)
        if in_other_light:
            lights = islice(cycle(LIGHTS), max(len(self.spare), _CALIBRATED_IN_EACH_LIGHT * len(LIGHTS)))
            # With as many pictures as lights, each would otherwise meet only one of them.
            samples = cycle(self.spare if len(self.spare) % len(LIGHTS) else self.spare[1:])
            pictures = (relit(self._picture(sample), light) for light, sample in zip(lights, samples, strict=False))
        for picture in pictures:
            _outline(outliner, picture)
            yield from shown
            shown.clear()

    def compare(self, candidate: Runner, ran_on: str) -> tuple[Comparison, list[Finding]]:
        """The findings come worst first. Other lights are tried only where the pictures' own passes."""
        outliner = Outliner(_Watched(candidate), self._outliner.behaviour)
        findings = [self._finding(outliner, view) for view in self.views]
        if not self._summary(findings, ran_on).failures(self._limits):
            findings += [self._finding(outliner, view) for view in self._relit]
        worst_first = sorted(findings, key=lambda f: (not f.faults(self._limits), f.agreement))
        return self._summary(findings, ran_on), worst_first

    def _summary(self, findings: Sequence[Finding], ran_on: str) -> Comparison:
        own = [(finding, finding.result) for finding in findings if finding.result and not finding.light]
        lights = {light: sorted(round(f.agreement, 6) for f in findings if f.light == light) for light in LIGHTS}
        return Comparison(
            ran_on=ran_on,
            images=len(self.views),
            synthetic_images=sum(view.sample.synthetic for view in self.views),
            found_images=self.found_images,
            found_cases=self.found_cases,
            not_finite=sum(finding.result is None for finding in findings),
            found_differs=sum(result.found != f.reference.found for f, result in own),
            agreements=sorted(round(f.agreement, 6) for f, result in own if result.found or f.reference.found),
            dice_drops=sorted(round(f.dice_drop, 6) for f, _ in own if f.dice_drop is not None),
            fp32_dice=self._fp32_dice,
            other_lights={light: agreements for light, agreements in lights.items() if agreements},
        )

    @cached_property
    def _fp32_dice(self) -> float | None:
        scores = [dice(_mask(view.reference), truth) for view in self.views if (truth := view.truth()) is not None]
        return float(np.mean(scores)) if scores else None

    def _finding(self, outliner: Outliner, view: _View) -> Finding:
        picture = self._picture(view.sample)
        result = _outline(outliner, relit(picture, view.light) if view.light else picture)
        if result is None:
            return Finding(view.sample, view.light, view.reference, None, 0.0, None)
        got, expected, truth = _mask(result), _mask(view.reference), view.truth()
        drop = None if truth is None else dice(expected, truth) - dice(got, truth)
        return Finding(view.sample, view.light, view.reference, result, dice(got, expected), drop)

    def _view(self, sample: Sample) -> _View:
        truth = judged_mask(sample) if sample.has_truth else None
        packed = np.packbits(truth, axis=1) if truth is not None and truth.any() else None
        return _View(sample, self._outliner(self._picture(sample), JUDGED_WH), packed)

    def _steady_views(self) -> Iterator[_View]:
        """Where a light upsets FP32 itself, its outline is no standard, and a sound engine may well draw another."""
        found = [view for view in self.views if view.reference.found]
        views = cycle(found)
        for light in LIGHTS:
            for view in islice(views, min(len(found), _GATED_IN_EACH_LIGHT)):
                result = self._outliner(relit(self._picture(view.sample), light), JUDGED_WH)
                sure = result.confidence >= PRESENCE_THRESHOLD + PRESENCE_TOLERANCE
                if sure and dice(_mask(result), _mask(view.reference)) >= _STEADY_DICE:
                    yield _View(view.sample, result, light=light)

    def _picture(self, sample: Sample) -> Picture:
        if (picture := self._pictures.get(sample)) is None:
            picture = self._outliner.read(sample.image)
            if picture.pixels.nbytes <= self._room:
                self._pictures[sample] = picture
                self._room -= picture.pixels.nbytes
        return picture


def judged_mask(sample: Sample) -> Mask | None:
    if (mask := sample.mask()) is None:
        return None
    return cv2.resize(mask.view(np.uint8), JUDGED_WH, interpolation=cv2.INTER_NEAREST_EXACT) > 0


def _outline(outliner: Outliner, picture: Picture) -> Result | None:
    try:
        return outliner(picture, JUDGED_WH)
    except _NotFiniteError:
        return None


def _mask(result: Result) -> Mask:
    """A result keeps its mask once asked for it; hundreds of kept masks would fill memory."""
    return replace(result).mask
