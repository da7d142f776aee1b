"""One run of training on labels, whatever the network and whatever it starts from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import torch
from torch import nn

from edgecervix.core.progress import Progress, silent
from edgecervix.data.dataset import Sample
from edgecervix.formats.model import Model
from edgecervix.training.data.batches import Pool, samples_of
from edgecervix.training.loop import Schedule, fit
from edgecervix.training.method import GUIDED
from edgecervix.training.output import Output


@dataclass(frozen=True)
class Job:
    output: Output
    pools: Sequence[Pool]
    val: Sequence[Sample]
    schedule: Schedule


def run(job: Job, start: Callable[[], nn.Module], progress: Progress = silent, **notes: str | float) -> Model | None:
    """None in the extra processes of a run on several devices."""
    settings, samples = asdict(job.schedule) | notes, samples_of(job.pools)
    job.output.claim(settings, samples)
    torch.manual_seed(job.schedule.seed)
    network = start()
    if not fit(network, job.pools, job.val, job.schedule, job.output.folder):
        return None
    return finish(job, network, samples, settings, progress)


def finish(
    job: Job, network: nn.Module, samples: Sequence[Sample], notes: Mapping[str, Any], progress: Progress
) -> Model:
    behaviour = job.output.behaviour.model_copy(update={"zooms": job.schedule.behaviour.zooms})
    # No label may shape a label-free model, not even its `expected_dice`.
    held_out = () if job.output.recipe == GUIDED else job.val
    output = replace(job.output, behaviour=behaviour, held_out=held_out)
    return output.finish(network, job.schedule.size_wh, samples, notes, progress)
