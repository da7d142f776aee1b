"""A runner with the one path from pixels to outline around it."""

import math
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from edgecervix.backends.base import Runner
from edgecervix.core.errors import EdgeCervixError
from edgecervix.core.types import Array, Box, Image, Size
from edgecervix.formats.behaviour import Behaviour
from edgecervix.imaging import zoom
from edgecervix.imaging.images import Picture, read_picture, size_of
from edgecervix.imaging.outlines import PRESENCE_THRESHOLD, WHOLE, in_pixels, largest_ring
from edgecervix.imaging.result import Result
from edgecervix.imaging.sampling import shrink
from edgecervix.inference.expected_dice import expected_dice, signs

WORTH_A_LOOK = 0.02  # presence; from afar, the network doubts a cervix that it is sure of close up


class Look(NamedTuple):
    """One pass of the network over a part of the frame."""

    logits: Array
    presence: float
    ring: Array  # the largest region's edge in shares of the map, whatever the presence
    crop: Box = WHOLE  # in shares of the frame


class Outliner:
    """For one thread at a time."""

    def __init__(self, runner: Runner, behaviour: Behaviour | None = None) -> None:
        self.runner, self.behaviour = runner, behaviour or Behaviour()
        self.size_wh = size_of(runner.image)
        self.start_timing()

    def __call__(self, frame: Image | Picture, size_wh: Size | None = None) -> Result:
        """The result is at `size_wh`, or else at the frame's full size."""
        picture = frame if isinstance(frame, Picture) else Picture(frame, size_of(frame))
        self.start_timing()
        return self.result(self.best_look(picture), size_wh or picture.size_wh)

    def best_look(self, picture: Picture) -> Look:
        """The whole frame, or a crop where the cervix is small. The runner's input is left as that look saw it."""
        look = self.look(picture)
        if crop := self.closer(look, picture.size_wh):
            first, seen = look._replace(logits=look.logits.copy()), self.runner.image.copy()
            look = self.look(picture, crop)
            # A crop that cuts the region shows that the cervix is not small after all.
            if len(look.ring) and zoom.cuts(look.crop, zoom.bounds(look.ring)):
                self.runner.image[:] = seen
                return first._replace(presence=min(first.presence, look.presence))
            logits = zoom.fused(first.logits, look.logits, look.crop)
            return look._replace(logits=logits, ring=largest_ring(logits))
        return look

    def closer(self, whole: Look, size_wh: Size) -> Box | None:
        """The crop for a second look, where one is due."""
        if self.behaviour.zooms and whole.presence >= WORTH_A_LOOK and len(whole.ring):
            box = zoom.bounds(whole.ring)
            return zoom.crop_around(box, size_wh) if zoom.is_small(box) else None
        return None

    def look(self, picture: Picture, crop: Box = WHOLE) -> Look:
        """Its logits are valid until the next call."""
        pixels = picture.pixels
        if crop is not WHOLE:
            started = perf_counter()
            pixels, crop = zoom.cropped(picture, crop, self.size_wh)
            self._resizing += perf_counter() - started
        logits, presence = self.maps(pixels)
        return Look(logits, presence, largest_ring(logits), crop)

    def maps(self, pixels: Image) -> tuple[Array, float]:
        """The logit map, valid until the next call, and the presence score."""
        started = perf_counter()
        shrink(pixels, self.size_wh, self.runner.image)
        resized = perf_counter()
        logits, presence = self.runner.infer()
        self._resizing += resized - started
        self._inferring += perf_counter() - resized
        if not math.isfinite(logits.sum() + presence):
            raise EdgeCervixError("The engine's output is not finite. Rebuild it with edgecervix build-engine.")
        return logits, presence

    def result(self, look: Look, size_wh: Size, threshold: float = PRESENCE_THRESHOLD) -> Result:
        ring = look.ring if look.presence >= threshold else look.ring[:0]
        expected = None
        if calibration := self.behaviour.dice_calibration:
            expected = expected_dice(calibration, signs_of(look)) if len(ring) else 0.0
        return Result(in_pixels(ring, size_wh, look.crop), look.presence, size_wh, expected)

    def read(self, path: Path) -> Picture:
        """Decode no more of a file than the network can use."""
        return read_picture(path, self.size_wh)

    def start_timing(self) -> None:
        self._started, self._resizing, self._inferring = perf_counter(), 0.0, 0.0

    def stage_ms(self) -> dict[str, float]:
        """The stages of the call that has just returned."""
        rest = perf_counter() - self._started - self._resizing - self._inferring
        return {"resize": self._resizing * 1e3, "network": self._inferring * 1e3, "outline": rest * 1e3}


def signs_of(look: Look) -> dict[str, float]:
    return signs(look.logits, look.ring, look.presence, zoomed=look.crop is not WHOLE)
