"""What `track` gains and loses against `segmenter(frame)`, on simulated clips."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from edgecervix import Segmenter
from edgecervix.data.dataset import Sample
from edgecervix.data.synthetic.clips import Clip
from edgecervix.imaging.images import read_image
from edgecervix.imaging.overlap import dice

_FRAMES, _SETTLING = 40, 8


def real_clips(samples: Iterable[Sample], motion: float) -> Iterator[Clip]:
    for seed, sample in enumerate(samples):
        yield Clip(read_image(sample.image), sample.mask(), (640, 480), seed=seed, motion=motion, noise=4)


def _masks(segmenter: Segmenter, clip: Clip) -> tuple[list, list]:
    segmenter.reset()
    frames = [clip.frame(number) for number in range(_FRAMES)]
    return [segmenter(frame).mask for frame in frames], [segmenter.track(frame).mask for frame in frames]


def jitter_ratio(segmenter: Segmenter, clips: Iterable[Clip]) -> float:
    """Pixels that change sides from one frame to the next: tracked over untracked."""
    changes = np.zeros(2)
    for clip in clips:
        changes += [sum((a ^ b).sum() for a, b in pairwise(masks[_SETTLING:])) for masks in _masks(segmenter, clip)]
    return float(changes[1] / changes[0])


def motion_loss(segmenter: Segmenter, clips: Iterable[Clip]) -> float:
    """Dice against the true mask: untracked less tracked."""
    losses = []
    for clip in clips:
        for number, (plain, tracked) in enumerate(zip(*_masks(segmenter, clip), strict=True)):
            losses.append(dice(plain, truth := clip.mask(number)) - dice(tracked, truth))
    return float(np.mean(losses))
