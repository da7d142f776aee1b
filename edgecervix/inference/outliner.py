"""A runner with the path from pixels to outline around it."""

import math
from pathlib import Path
from time import perf_counter

from edgecervix.backends.base import Runner
from edgecervix.core.errors import EdgeCervixError
from edgecervix.core.types import Array, Image, Size
from edgecervix.formats.behaviour import Behaviour
from edgecervix.imaging.images import Picture, read_picture, size_of
from edgecervix.imaging.outlines import trace
from edgecervix.imaging.result import Result
from edgecervix.imaging.sampling import doubled, shrink


class Outliner:
    """For one thread at a time."""

    def __init__(self, runner: Runner, behaviour: Behaviour | None = None) -> None:
        self.runner, self.behaviour = runner, behaviour or Behaviour()
        self.size_wh = size_of(runner.image)
        self._marks = (0.0, 0.0, 0.0)

    def maps(self, pixels: Image) -> tuple[Array, float]:
        """The logit map, valid until the next call, and the presence score."""
        started = perf_counter()
        shrink(pixels, self.size_wh, self.runner.image)
        resized = perf_counter()
        logits, presence = self.runner.infer()
        self._marks = started, resized, perf_counter()
        if not math.isfinite(logits.sum() + presence):
            raise EdgeCervixError("The engine's output is not finite. Rebuild it with edgecervix build-engine.")
        return logits, presence

    def __call__(self, frame: Image | Picture, size_wh: Size | None = None) -> Result:
        """The result is at `size_wh`, or else at the frame's full size."""
        picture = frame if isinstance(frame, Picture) else Picture(frame, size_of(frame))
        return trace(*self.maps(picture.pixels), size_wh or picture.size_wh)

    def read(self, path: Path) -> Picture:
        """Decode no more of a file than the network can use."""
        return read_picture(path, doubled(self.size_wh))

    def stage_ms(self) -> dict[str, float]:
        """The stages of the call that has just returned."""
        started, resized, inferred = self._marks
        network = self.runner.stage_ms or {"network": (inferred - resized) * 1e3}
        return {"resize": (resized - started) * 1e3, **network, "outline": (perf_counter() - inferred) * 1e3}
