"""`train` for the four label-free methods of Park et al. (2022), and the guided recipe of the shallow W-Net."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from edgecervix.core.progress import Progress
from edgecervix.training.label_free.plan import Clustering, GuidedOptions, WholeStep
from edgecervix.training.method import (
    GUIDED,
    PAPER,
    Method,
    Option,
    Options,
    Recipe,
    TrainingRequest,
)

if TYPE_CHECKING:
    from edgecervix.data.dataset import Sample
    from edgecervix.formats.model import Model


@dataclass(frozen=True)
class PaperOptions(Options):
    epochs: Annotated[int | None, Option("Epochs of the paper's recipe.", 1, 500)] = None


@dataclass(frozen=True)
class EncoderWeightedOptions(PaperOptions):
    encoder_epochs: Annotated[
        int | None, Option("The paper's i: epochs of the encoder alone, in each cycle.", 1, 500)
    ] = None
    whole_step: Annotated[WholeStep | None, Option("What the whole network's step spans.")] = None
    whole_encoder_rate: Annotated[float | None, Option("The encoder's learning rate in that step.", 0, 1)] = None


def _by_the_paper(
    request: TrainingRequest[PaperOptions], samples: Sequence[Sample], val: Sequence[Sample], progress: Progress
) -> Model | None:
    from edgecervix.training.label_free.clustering import train_clustering

    return train_clustering(request, samples, val, progress)


def _guided(
    request: TrainingRequest[GuidedOptions], samples: Sequence[Sample], val: Sequence[Sample], progress: Progress
) -> Model | None:
    from edgecervix.networks.wnet import wnet_encoder
    from edgecervix.training.data.batches import Pool
    from edgecervix.training.job import Job, run
    from edgecervix.training.label_free.clustering import DEPTHS
    from edgecervix.training.label_free.guided import guide_ancestor, guided_samples
    from edgecervix.training.loop import Schedule
    from edgecervix.training.output import Output

    options = request.options
    pools = [Pool(guided_samples(options, samples, progress), 1)]
    schedule = replace(Schedule(2400, size=48, batch=8, learning_rate=3e-3, varied_share=0.3), **options.schedule())
    job = Job(Output.of(request, [guide_ancestor(options)], samples), pools, val, schedule)
    return run(
        job, lambda: wnet_encoder(DEPTHS[Clustering.EW_WNET], per_picture=False), progress, cervix_share=options.share
    )


EW_WNET: Method = {
    GUIDED: Recipe(_guided, GuidedOptions, label_free=True),
    PAPER: Recipe(_by_the_paper, EncoderWeightedOptions, label_free=True),
}
CT_WNET = NCUT_WNET = FEATURE_CLUSTERING = {PAPER: Recipe(_by_the_paper, PaperOptions, label_free=True)}
