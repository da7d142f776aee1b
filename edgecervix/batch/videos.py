"""The frames of a video, and the choice of its best."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from edgecervix.api import Segmenter
from edgecervix.core.errors import InputError
from edgecervix.imaging.frames import Frame
from edgecervix.imaging.images import Picture
from edgecervix.imaging.quality import Hint, Quality
from edgecervix.imaging.video import video_frames

_LEAST_GAP_S = 1.0
_GOOD, _USABLE = 0.8, 0.5  # of the best frame's merit
_FRAMING, _ILL_FRAMED = {Hint.CENTRE, Hint.CLOSER, Hint.BACK}, 0.8


class Numbered(NamedTuple):
    number: int  # from 0
    seconds: float  # from the video's start
    frame: Frame | None  # None where it is damaged

    def picture(self) -> Picture | None:
        """Upright and at full size. None if it is damaged."""
        try:
            return self.frame.picture() if self.frame else None
        except ValueError:
            return None


class Candidate(NamedTuple):
    number: int
    seconds: float
    merit: float


def numbered(path: Path, only: Collection[int] | None = None) -> Iterator[Numbered]:
    """All frames, or `only` those. Raises InputError for a video that is cut off, after the frames that it has."""
    last, seconds, whole = None if only is None else max(only, default=-1), 0.0, False
    with closing(video_frames(path)) as frames:
        for number, frame in enumerate(frames):
            seconds = (frame.seconds or 0.0) if frame else seconds
            whole = whole or frame is not None
            if only is None or number in only:
                yield Numbered(number, seconds, frame)
            if last is not None and number >= last:
                return
    if not whole:
        raise InputError(f"{path} holds no whole frame. Copy it again, or convert it to MP4.")


def candidates(path: Path, segmenter: Segmenter) -> Iterator[Candidate]:
    """The frames that show a cervix."""
    for number, seconds, frame in numbered(path):
        try:
            if frame and (result := segmenter(frame.reduced(segmenter.outliner.size_wh))).found:
                look = result.quality(Picture(frame.detailed(), result.size_wh))
                yield Candidate(number, seconds, _merit(look, result.expected_dice))
        except ValueError:  # a damaged JPEG
            continue


def _merit(look: Quality, expected_dice: float | None) -> float:
    """The score forgives a dim camera. Within one video a dimmer frame is a worse one, so brightness counts again."""
    framing = _ILL_FRAMED if _FRAMING.intersection(look.hints) else 1.0
    return look.score * look.brightness * framing * (1.0 if expected_dice is None else expected_dice)


def best_of(frames: Sequence[Candidate], count: int) -> list[int]:
    """The numbers of at most `count` frames, in order. Fewer are better than spoiled ones, or than twins."""
    ranked = sorted(frames, key=lambda frame: -frame.merit)
    usable = [frame for frame in ranked if frame.merit >= _USABLE * ranked[0].merit]
    good_seconds = len({int(frame.seconds) for frame in usable if frame.merit >= _GOOD * ranked[0].merit})
    # A choice rules out two gaps around it, so at least half of the good seconds stay open to the last.
    gap = max(_LEAST_GAP_S, good_seconds / (4 * count))
    chosen: list[Candidate] = []
    for frame in usable:
        if len(chosen) < count and all(abs(frame.seconds - other.seconds) >= gap for other in chosen):
            chosen.append(frame)
    return sorted(frame.number for frame in chosen)
