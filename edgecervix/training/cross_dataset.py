"""What the three methods of Guo et al. (2020) share: the paper's schedule, and how datasets are mixed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median_low
from typing import Any

from edgecervix.core.errors import InputError
from edgecervix.data.dataset import Sample
from edgecervix.imaging.images import read_header
from edgecervix.networks.rcnn import RCNN
from edgecervix.training.data.batches import SCENE_SHARE, Pool
from edgecervix.training.loop import Schedule, fit
from edgecervix.training.method import PAPER, TrainingRequest

PAPER_SCHEDULE = Schedule(180_000, size=532, batch=2, learning_rate=1e-3, varied_share=0, sgd=True)
_SECOND_STAGE_SHARE = 0.5  # of the first one's steps


def schedule_for(request: TrainingRequest[Any], quick: Schedule, samples: Sequence[Sample]) -> Schedule:
    if request.recipe == PAPER:
        # A static graph has one shape, so the paper's "keep the aspect ratio" becomes the usual ratio of the data.
        sizes = (read_header(sample.image).size_wh for sample in samples)
        quick = replace(PAPER_SCHEDULE, aspect=median_low(width / height for width, height in sizes))
    return replace(quick, **request.options.schedule())


def pools_for(request: TrainingRequest[Any], samples: Sequence[Sample], *, scenes: bool = False) -> list[Pool]:
    """The paper draws every image alike. The quick recipe draws every dataset alike, so that none is drowned."""
    if request.recipe == PAPER:
        return [Pool(samples, 1)]
    names = dict.fromkeys(sample.dataset for sample in samples)
    pools = [Pool([sample for sample in samples if sample.dataset == name], 1) for name in names]
    return [*pools, Pool([], SCENE_SHARE * len(pools))] if scenes else pools


def with_masks(request: TrainingRequest[Any], samples: Sequence[Sample]) -> list[Sample]:
    if masked := [sample for sample in samples if sample.mask_from]:
        return masked
    raise InputError(f"{request.method} needs some masks, and these images have only boxes. Try train edgenet.")


def fit_mask_head(network: RCNN, pools: Sequence[Pool], val: Sequence[Sample], first: Schedule, folder: Path) -> bool:
    network.detector.requires_grad_(False)
    return fit(network, pools, val, replace(first, steps=max(1, round(first.steps * _SECOND_STAGE_SHARE))), folder)
