"""`train unet`: the baseline of Guo et al. (2020). It learns from masks alone, and starts from random weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from edgecervix.core.progress import Progress
from edgecervix.training.method import (
    PAPER,
    QUICK,
    Method,
    Recipe,
    StepOptions,
    TrainingRequest,
)

if TYPE_CHECKING:
    from edgecervix.data.dataset import Sample
    from edgecervix.formats.model import Model


def _train(
    request: TrainingRequest[StepOptions], samples: Sequence[Sample], val: Sequence[Sample], progress: Progress
) -> Model | None:
    from edgecervix.networks.unet import PlainUNet
    from edgecervix.training.cross_dataset import pools_for, schedule_for, with_masks
    from edgecervix.training.job import Job, run
    from edgecervix.training.loop import Schedule
    from edgecervix.training.output import Output

    masked, width = with_masks(request, samples), 64 if request.recipe == PAPER else 16
    if len(masked) < len(samples):
        progress(f"unet does not learn from the {len(samples) - len(masked)} images with only a box.")
    quick = Schedule(1200, size=96, batch=8, learning_rate=3e-3, varied_share=0.5)
    job = Job(
        Output.of(request, [], [*val, *masked]), pools_for(request, masked), val, schedule_for(request, quick, masked)
    )
    return run(job, lambda: PlainUNet(width), progress, width=width)


UNET: Method = {QUICK: Recipe(_train, StepOptions), PAPER: Recipe(_train, StepOptions, splits_by_image=False)}
