"""`train edgenet`: on masks and boxes, or on masks from the guide."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from edgecervix.core.progress import Progress
from edgecervix.training.label_free.plan import GuidedOptions
from edgecervix.training.method import (
    GUIDED,
    QUICK,
    EncoderWeights,
    Method,
    Recipe,
    StepOptions,
    TrainingRequest,
)

if TYPE_CHECKING:
    from edgecervix.data.dataset import Sample
    from edgecervix.formats.model import Model


_STEPS = 4000
WIDE_SHARE, CUT_WEIGHT = 0.2, 1.5


@dataclass(frozen=True)
class EdgeNetOptions(StepOptions):
    encoder_weights: EncoderWeights = None


@dataclass(frozen=True)
class GuidedEdgeNetOptions(EdgeNetOptions, GuidedOptions):
    pass


def _train(
    request: TrainingRequest[EdgeNetOptions], samples: Sequence[Sample], val: Sequence[Sample], progress: Progress
) -> Model | None:
    from edgecervix.networks.edgenet import ENCODER
    from edgecervix.training.data.batches import pools_of
    from edgecervix.training.data.pseudo_labels import box_as_mask
    from edgecervix.training.job import Job, run
    from edgecervix.training.label_free.guided import guide_ancestor, guided_samples
    from edgecervix.training.loop import Schedule
    from edgecervix.training.output import Output
    from edgecervix.training.pretrained import ancestor, pretrained_edgenet

    options, notes = request.options, {}
    ancestry, gate_on = [ancestor(ENCODER, options.encoder_weights)], [*val, *samples]
    if isinstance(options, GuidedOptions):
        ancestry, gate_on, notes = [guide_ancestor(options), *ancestry], [*samples], {"cervix_share": options.share}
        samples = guided_samples(options, samples, progress)
    elif not any(sample.mask_from for sample in samples):
        samples = list(map(box_as_mask, samples))
    output = Output.of(request, ancestry, gate_on, tells_other_scenes=True)
    job = Job(
        output,
        pools_of(samples),
        val,
        replace(Schedule(_STEPS, wide_share=WIDE_SHARE, cut_weight=CUT_WEIGHT), **options.schedule()),
    )
    return run(job, lambda: pretrained_edgenet(options.encoder_weights), progress, **notes)


EDGENET: Method = {
    QUICK: Recipe(_train, EdgeNetOptions, size_multiple=32),
    GUIDED: Recipe(_train, GuidedEdgeNetOptions, label_free=True, size_multiple=32),
}
