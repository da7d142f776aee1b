"""`review`: how a model does on a device's pictures, without labels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import cv2

from edgecervix.api import Segmenter
from edgecervix.batch.segmenting import Counted
from edgecervix.batch.sources import Source
from edgecervix.batch.videos import numbered
from edgecervix.core.errors import InputError
from edgecervix.core.parallel import in_order
from edgecervix.evaluation.statistics import Estimate, estimate
from edgecervix.formats.behaviour import Validation
from edgecervix.imaging.images import Picture
from edgecervix.imaging.quality import Quality

_LIKENESS_WH = 12, 12


@dataclass(frozen=True, slots=True)
class Seen:
    """All that is kept of one picture: under a kilobyte."""

    source: Source
    frame: int | None
    seconds: float | None
    found: bool
    expected_dice: float | None
    quality: Quality
    likeness: bytes  # a thumbnail, to tell near twins by

    @property
    def name(self) -> str:
        return self.source.name if self.frame is None else f"{self.source.name} at {self.seconds:.1f} s"

    @property
    def group(self) -> str:
        return f"case:{self.source.case}" if self.source.case else f"file:{self.source.name}"


@dataclass(frozen=True)
class Review:
    seen: list[Seen]  # the worst first
    errors: list[str]

    @property
    def calibrated(self) -> bool:
        return any(one.expected_dice is not None for one in self.seen)


@dataclass(frozen=True)
class Doubt:
    """The share of pictures with no outline, or with one as unsure as the worst tenth of the model's validation."""

    below: float  # of expected_dice
    here: Estimate
    at_validation: float
    clearly_more: bool


def review(sources: Sequence[Source], segmenter: Segmenter, counted: Counted) -> Review:
    """Of a video it takes a frame each second."""

    def outcomes() -> Iterator[list[Seen | str]]:
        yield from in_order(partial(_look, segmenter), (source for source in sources if not source.is_video))
        yield from (_look(segmenter, source) for source in sources if source.is_video)

    results = [one for outcome in counted(outcomes(), "Reviewing", len(sources)) for one in outcome]
    seen = [one for one in results if isinstance(one, Seen)]
    seen.sort(key=lambda one: (one.found, one.expected_dice or 0, one.quality.score))
    return Review(seen, [one for one in results if isinstance(one, str)])


def doubt(seen: Sequence[Seen], validation: Validation) -> Doubt:
    below, usual = validation.expected_dice_deciles[0], 1 - 0.9 * validation.found_share
    here = estimate([float((one.expected_dice or 0) < below) for one in seen], [one.group for one in seen])
    # The model's own figure comes from few pictures, and is itself uncertain.
    at_most = usual + 1.96 * math.sqrt(usual * (1 - usual) / max(1, validation.images))
    return Doubt(below, here, usual, here.low is not None and here.low > at_most)


def as_sources(seen: Sequence[Seen]) -> list[Source]:
    """Each file once, a video with just these frames."""
    ordered = sorted(seen, key=lambda one: (one.source.name, one.frame or 0))
    return [
        replace(source, frames=tuple(one.frame for one in its if one.frame is not None) or None)
        for source, its in groupby(ordered, lambda one: one.source)
    ]


def pictures(source: Source, segmenter: Segmenter) -> Iterator[tuple[int | None, float | None, Picture]]:
    """With each one's frame number and time, where it is from a video."""
    if not source.is_video:
        yield None, None, segmenter.read(source.path)
        return
    second = -1
    for shown in numbered(source.path, source.frames):
        if (source.frames or int(shown.seconds) != second) and (picture := shown.picture()):
            second = int(shown.seconds)
            yield shown.number, shown.seconds, picture


def _look(segmenter: Segmenter, source: Source) -> list[Seen | str]:
    outcomes: list[Seen | str] = []
    try:
        for number, seconds, picture in pictures(source, segmenter):
            result, likeness = segmenter(picture), _likeness(picture)
            look = result.quality(picture)
            outcomes.append(Seen(source, number, seconds, result.found, result.expected_dice, look, likeness))
    except InputError as error:
        outcomes.append(str(error))
    return outcomes


def _likeness(picture: Picture) -> bytes:
    sampled = cv2.resize(picture.pixels, (8 * _LIKENESS_WH[0], 8 * _LIKENESS_WH[1]))
    return cv2.resize(sampled, _LIKENESS_WH, interpolation=cv2.INTER_AREA).tobytes()
