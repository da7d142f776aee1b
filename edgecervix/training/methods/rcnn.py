"""`train mask-rcnn` and `train maskx-rcnn`, after Guo et al. (2020)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Annotated

from edgecervix.core.choices import Choice
from edgecervix.core.errors import InputError
from edgecervix.core.progress import Progress
from edgecervix.training.method import (
    PAPER,
    QUICK,
    EncoderWeights,
    Method,
    Option,
    Recipe,
    StepOptions,
    TrainingRequest,
)

if TYPE_CHECKING:
    from edgecervix.data.dataset import Sample
    from edgecervix.formats.model import Model


class Backbone(Choice):
    RESNET18 = "resnet18"
    RESNET50 = "resnet50"
    RESNET101 = "resnet101"


class Stages(Choice):
    END_TO_END = "end-to-end"
    STAGE_WISE = "stage-wise"


@dataclass(frozen=True)
class RcnnOptions(StepOptions):
    encoder_weights: EncoderWeights = None
    backbone: Annotated[Backbone | None, Option("The ResNet under the pyramid.")] = None
    relax_boxes: Annotated[str | None, Option("Widen box-only labels by N pixels, or with 'random' by 0 to 35.")] = None

    def __post_init__(self) -> None:
        if self.relax_boxes is not None and not (self.relax_boxes == "random" or self.relax_boxes.isdecimal()):
            raise InputError(f"--relax-boxes {self.relax_boxes} is unclear. Give a number of pixels, or random.")


@dataclass(frozen=True)
class MaskXOptions(RcnnOptions):
    stages: Annotated[Stages | None, Option("How the mask head is learnt.")] = None


_BACKBONES = {PAPER: Backbone.RESNET50, QUICK: Backbone.RESNET18}


def _train(
    request: TrainingRequest[RcnnOptions], samples: Sequence[Sample], val: Sequence[Sample], progress: Progress
) -> Model | None:
    import torch

    from edgecervix.data.boxes import boxes_only, relaxed
    from edgecervix.networks.rcnn import RCNN, SHAPES, Detector, backbone_name
    from edgecervix.training.cross_dataset import fit_mask_head, pools_for, schedule_for, with_masks
    from edgecervix.training.job import Job, finish, run
    from edgecervix.training.loop import Schedule, fit
    from edgecervix.training.output import FIRST_STAGE, Output
    from edgecervix.training.pretrained import ancestor, loading

    options, masked, shape = request.options, with_masks(request, samples), SHAPES[request.recipe]
    backbone = options.backbone or _BACKBONES[request.recipe]
    stages = (options.stages if isinstance(options, MaskXOptions) else None) or Stages.END_TO_END
    quick = Schedule(1200, batch=8, learning_rate=1e-3, encoder_share=0.3, varied_share=0.5)
    schedule = replace(schedule_for(request, quick, samples), freeze_statistics=True)
    if options.relax_boxes:
        samples = [relaxed(sample, options.relax_boxes, options.seed) for sample in samples]
    ancestry = [ancestor(backbone_name(backbone), options.encoder_weights)]
    output = Output.of(request, ancestry, [*val, *samples], tells_other_scenes=request.recipe == QUICK)
    notes = {"backbone": backbone.value, "stages": stages.value, "relax_boxes": options.relax_boxes or "0"}

    def start() -> RCNN:
        with loading(backbone_name(backbone), options.encoder_weights):
            detector = Detector(backbone, shape, schedule.size_wh, True, options.encoder_weights)
        return RCNN(detector, shape, transfer=isinstance(options, MaskXOptions))

    if stages is Stages.END_TO_END:
        return run(Job(output, pools_for(request, samples, scenes=True), val, schedule), start, progress, **notes)

    settings = asdict(schedule) | notes
    output.claim(settings, samples)
    torch.manual_seed(schedule.seed)
    network, boxes = start(), pools_for(request, list(map(boxes_only, samples)), scenes=True)
    progress("Stage 1 of 2: the detector, on boxes")
    fit(network, boxes, [], schedule, request.out / FIRST_STAGE)
    progress("Stage 2 of 2: the mask head")
    if not fit_mask_head(network, pools_for(request, masked), val, schedule, request.out):
        return None
    return finish(Job(output, boxes, val, schedule), network, samples, settings, progress)


MASK_RCNN: Method = {QUICK: Recipe(_train, RcnnOptions), PAPER: Recipe(_train, RcnnOptions, splits_by_image=False)}
MASKX_RCNN: Method = {name: replace(recipe, options=MaskXOptions) for name, recipe in MASK_RCNN.items()}
